from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scikit_posthocs
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from pdl_core.errors import InputError
from pdl_core.stats import AnalysisSettings
from pdl_tasks.analysis import analyse, best_on_dataset
from pdl_tasks.analysis import result as analysis_module

ARM = ["model", "method"]


def dataset_means(rows):
    return rows.groupby(["dataset", *ARM])["mae"].mean().unstack(ARM)


def said(analysis):
    return " ".join([*analysis.verdict, *analysis.remarks])


@pytest.mark.parametrize("n_datasets", [7, 20, 60])
def test_ranks_and_tests_across_datasets_match_the_libraries(make_scores, n_datasets):
    rows = make_scores(n_datasets, models=("A", "B"))
    analysis, means = analyse(rows.sample(frac=1, random_state=0)), dataset_means(rows)

    ranks = analysis.summary.set_index(ARM).loc[means.columns]
    np.testing.assert_allclose(ranks["mean_rank"], stats.rankdata(means, axis=1).mean(axis=0))
    np.testing.assert_allclose(ranks.loc["B", "mean_rank_in_model"], means["B"].rank(axis=1).mean())
    np.testing.assert_allclose(ranks["score"], means.mean())
    np.testing.assert_array_equal(ranks["wins"], means.eq(means.min(axis=1), axis=0).sum())
    assert analysis.summary["mean_rank"].is_monotonic_increasing
    assert analysis.ranking.friedman.p_value == pytest.approx(stats.friedmanchisquare(*means.T.values).pvalue)

    pairs = analysis.pairwise
    posthoc = scikit_posthocs.posthoc_wilcoxon(np.log(means).T.to_numpy(), p_adjust="holm").to_numpy()
    assert len(pairs) == 15
    for row in pairs.itertuples():
        a, b = (row.model_a, row.method_a), (row.model_b, row.method_b)
        logs = np.log(means[a] / means[b]).to_numpy()
        assert row.p_value == pytest.approx(stats.wilcoxon(logs).pvalue)
        assert row.p_holm == pytest.approx(posthoc[means.columns.get_loc(a), means.columns.get_loc(b)])
        averages = np.add.outer(logs, logs)[np.triu_indices(n_datasets)] / 2
        assert row.effect == pytest.approx(np.expm1(np.median(averages)))
        assert (row.effect_low * row.effect_high > 0) == (row.p_value < 0.05)
    within = pairs.query("model_a == model_b == 'B'")
    np.testing.assert_allclose(within["p_holm_in_model"], multipletests(within["p_value"], method="holm")[1])


def test_tests_within_datasets_use_matched_folds_and_each_datasets_fold_count(make_scores):
    rows = make_scores(3, folds=5).query("dataset != 'd00' or fold < 3").sample(frac=0.9, random_state=0)
    folds = rows.pivot(index=["dataset", "repeat", "fold"], columns="method", values="mae")
    table = analyse(rows).per_dataset
    assert len(table) == 9
    for row in table.itertuples():
        a, b = folds.loc[row.dataset, [row.method_a, row.method_b]].dropna().T.to_numpy()
        n, k = len(a), 3 if row.dataset == "d00" else 5
        t = (a - b).mean() / np.sqrt((1 / n + 1 / (k - 1)) * (a - b).var(ddof=1))
        assert (row.n_folds, row.mean_difference) == pytest.approx((n, (a - b).mean()))
        assert row.p_paper == pytest.approx(stats.ttest_rel(a, b).pvalue)
        assert row.p_corrected == pytest.approx(2 * stats.t.sf(abs(t), n - 1))


def test_repeated_hold_outs_are_corrected_by_their_sizes_or_by_the_setting(make_scores):
    rows = make_scores(1, repeats=6, folds=1)
    assert analyse(rows).per_dataset["p_corrected"].isna().all()
    by_sizes = analyse(rows.assign(n_train=80, n_test=20)).per_dataset["p_corrected"]
    assert by_sizes.notna().all()
    np.testing.assert_allclose(by_sizes, analyse(rows, AnalysisSettings(folds=5)).per_dataset["p_corrected"])


@pytest.mark.parametrize("score", [0.5, 0.0])
def test_all_scores_tied(make_scores, score):
    analysis = analyse(make_scores(12).assign(mae=score))
    assert analysis.summary["mean_rank"].tolist() == [2, 2, 2]
    assert analysis.pairwise[["p_value", "p_holm", "ties", "effect"]].values.tolist() == [[1, 1, 12, 0]] * 3
    assert (analysis.per_dataset[["p_paper", "p_corrected"]] == 1).all(axis=None)
    assert analysis.answers["answer"].tolist() == ["equivalent"]


def test_the_same_ranking_on_every_dataset(make_scores):
    analysis = analyse(make_scores(10, noise=0))
    assert analysis.summary["mean_rank"].tolist() == [1, 2, 3]
    np.testing.assert_allclose(analysis.pairwise["p_holm"], 3 * 2 / 2**10)
    assert analysis.summary["leader"].tolist() == [True, False, False]


def test_a_higher_is_better_metric_reverses_every_outcome(make_scores):
    rows = make_scores(10, noise=0).rename(columns={"mae": "r2"})
    analysis = analyse(rows, AnalysisSettings("r2"))
    assert analysis.summary["method"].tolist() == ["z", "y", "x"]
    assert analysis.summary[["wins", "from_best"]].iloc[0].tolist() == [10, 0]
    assert analysis.pairwise[["better", "wins_a"]].values.tolist() == [["a", 10]] * 3
    assert (analysis.per_dataset["mean_difference"] > 0).all()
    assert analysis.verdict[0].startswith("z is better than y: its R² is 0.0")


def test_alpha_and_the_tie_tolerance_decide(make_scores):
    rows = make_scores(10, noise=0)
    assert (analyse(rows, AnalysisSettings(alpha=0.001)).pairwise["better"] == "").all()
    assert analyse(rows, AnalysisSettings(tie_tolerance=0.1)).pairwise["ties"].tolist() == [10] * 3


def test_one_dataset_is_judged_on_its_folds(make_scores):
    analysis = analyse(make_scores(1, step=1, noise=0.01))
    assert analysis.ranking.friedman is None
    assert (
        analysis.answers["answer"].tolist() == ["better"] and " on the dataset d00 (" in analysis.verdict[0]
    )
    expected = multipletests(analysis.per_dataset["p_corrected"], method="holm")[1]
    np.testing.assert_allclose(analysis.ranking.against_first()["p_verdict"], expected[:2])


def test_a_constant_target_ties_by_mae_and_is_left_out_by_r2(make_scores):
    rows = make_scores(4, noise=0).eval("r2 = 1 - mae").eval("nmae = mae / 5")
    rows.loc[rows["dataset"] == "d00", ["mae", "r2", "nmae"]] = 0.0, np.nan, np.inf
    by_mae, by_r2 = analyse(rows), analyse(rows, AnalysisSettings("r2"))
    assert by_mae.summary["mean_rank"].tolist() == [1.25, 2, 2.75]
    assert np.isfinite(by_mae.summary["nmae"]).all()
    assert by_r2.summary["n_datasets"].tolist() == [3] * 3
    assert set(by_r2.left_out["dataset"]) == {"d00"}


def test_failing_on_the_hard_fold_earns_nothing_and_is_listed(make_scores):
    rows = make_scores(8, noise=0).assign(status="ok", error=None)
    rows.loc[rows["fold"] == 0, "mae"] *= 100
    rows.loc[(rows["fold"] == 0) & (rows["method"] == "z"), ["status", "error"]] = "failed", "out of memory"
    analysis = analyse(rows.query("not (dataset == 'd03' and method == 'y' and fold == 1 and repeat == 0)"))
    assert analysis.summary[["method", "mean_rank"]].values.tolist() == [["x", 1], ["y", 2], ["z", 3]]
    assert (analysis.per_dataset["mean_difference"] < 0).all()
    listed = analysis.left_out.groupby(["method", "status", "reason"])["n_folds"].sum().to_dict()
    assert listed == {("z", "failed", "out of memory"): 16, ("y", "missing", "no row for these folds"): 1}


def test_a_dataset_that_one_arm_lacks_still_ranks_the_others(make_scores):
    rows = make_scores(8).query("dataset != 'd00' or method != 'z'")
    analysis, means = analyse(rows), dataset_means(rows)
    expected = {a: 1 + sum((means[a] - means[b]).dropna().gt(0).mean() for b in means) for a in means}
    assert analysis.ranking.mean_ranks == pytest.approx(expected)
    assert sorted(analysis.pairwise["n_datasets"]) == [7, 7, 8]


def test_an_arm_that_barely_ran_is_tested_but_not_ranked(make_scores):
    analysis = analyse(make_scores(8).query("dataset == 'd00' or method != 'z'"), expected_rows=144)
    assert sorted(analysis.summary["method"]) == ["x", "y"]
    assert analysis.summary["n_datasets"].tolist() == [8, 8]
    assert analysis.pairwise["n_datasets"].tolist() == [8, 1, 1]
    assert "Not ranked, for too few results: A z" in said(analysis)
    assert "unfinished: 102 of 144" in said(analysis)


def test_an_arm_from_another_experiment_does_not_displace_the_rest(make_scores):
    rows, longer = make_scores(4), make_scores(20, models=("B",), methods=("x",))
    assert len(analyse(pd.concat([rows, longer])).summary) == 4
    apart = analyse(pd.concat([rows, longer.query("dataset > 'd03'")]))
    assert set(apart.summary["model"]) == {"A"}
    assert apart.pairwise["p_holm"].isna().sum() == 3


def test_overlapping_experiments_merge_unless_they_disagree(make_scores):
    rows = make_scores(3).assign(status="ok")
    merged = analyse(pd.concat([rows.assign(status="failed"), rows, rows]))
    pd.testing.assert_frame_equal(merged.pairwise, analyse(rows).pairwise)
    assert merged.left_out.empty
    with pytest.raises(InputError, match="two different scores for dataset 'd00'"):
        analyse(pd.concat([rows, rows.head(1).assign(mae=9.0)]))


def test_a_metric_that_was_not_recorded_is_refused(make_scores):
    with pytest.raises(InputError, match="unknown column 'nmae'"):
        analyse(make_scores(), AnalysisSettings("nmae"))


def test_a_large_run_keeps_the_pairs_that_share_something_or_include_the_best(make_scores, monkeypatch):
    monkeypatch.setattr(analysis_module, "_PER_DATASET_ROWS", 10)
    rows = make_scores(2, models=("A", "B", "C"), noise=0)
    arms = [(model, method) for model in "ABC" for method in "xyz"]
    expected = {a + b for a, b in combinations(arms, 2) if a == ("A", "x") or a[0] == b[0] or a[1] == b[1]}
    assert set(map(tuple, analyse(rows).per_dataset.iloc[:, 1:5].to_numpy())) == expected
    assert len(analyse(rows, AnalysisSettings(all_pairs=True)).per_dataset) == 2 * 36


def test_what_changed_since_the_previous_run(make_scores):
    rows = make_scores(3, noise=0).assign(status="ok")
    before = rows.query("method != 'x'").reset_index(drop=True)
    before.loc[0, "status"], before.loc[[1, 2], "mae"] = "failed", 0.001
    analysis = analyse(rows.query("dataset != 'd02'"), previous=before)
    changes = analysis.changes
    assert (changes.added, changes.repaired, changes.changed, changes.lost) == (12, 1, 2, 12)
    assert (changes.new_arms, changes.lost_datasets) == ([("A", "x")], ["d02"])
    assert not analyse(rows, previous=rows[::-1]).changes


def long(table, metric="mae"):
    """Rows from a table of datasets x models."""
    rows = pd.DataFrame(table).rename_axis("dataset").reset_index().melt("dataset", None, "model", metric)
    return rows.assign(method="plain", repeat=0, fold=0).astype({"model": str})


def test_scattered_gaps_do_not_cost_the_best_arms_their_place():
    scores = np.arange(1.0, 6) + np.random.default_rng(0).normal(0, 0.1, (30, 5))
    scores[np.arange(30), [0, 0, 1, 1, 2, 3] * 5] = np.nan
    analysis = analyse(long(pd.DataFrame(scores, columns=[*"ABCDE"])))
    assert analysis.summary[["model", "mean_rank"]].values.tolist() == [
        [m, r] for r, m in enumerate("ABCDE", 1)
    ]
    assert analysis.summary["n_datasets"].tolist() == [20, 20, 25, 25, 30]
    assert analysis.summary["score"].isna().all()


@settings(max_examples=6)
@given(
    st.integers(0, 1000),
    st.sampled_from([0.01, 1e-7, 1 / 3, 1e9 / 7]),
    st.sampled_from([1, 14]),
    st.booleans(),
)
def test_rescaling_the_metric_changes_no_p_value_or_rank(make_scores, seed, factor, n_datasets, signed):
    rows = make_scores(n_datasets, repeats=1)
    rows["mae"] = np.random.default_rng(seed).integers(0, 7, len(rows)) + (-3 if signed else 80)
    rows["family"] = rows["dataset"].str[-1]
    loss = AnalysisSettings("loss")
    whole, scaled = (analyse(rows.assign(loss=rows["mae"] * unit), loss) for unit in (1, factor))
    for table, columns in (
        ("summary", "method|rank|wins|near"),
        ("pairwise", "p_|better"),
        ("per_dataset", "^p_"),
    ):
        pd.testing.assert_frame_equal(
            *(getattr(a, table).filter(regex=columns) for a in (whole, scaled)), atol=0
        )


def test_one_dataset_has_one_test_for_the_verdict_the_figures_and_the_intervals(make_scores):
    rows = make_scores(1, methods=("pdr-L2", "pdr", "plain"), folds=5, noise=0.05, step=0)
    rows.loc[rows["method"] == "plain", "mae"] *= 2
    analysis = analyse(rows)
    assert analysis.ranking.indistinct_groups(3) == [(0, 1)]
    assert analysis.ranking.outcomes()[:, 2].tolist() == [1, 1, 0]
    pdr, plain = (rows.query("method == @name")["mae"].to_numpy() for name in ("pdr", "plain"))
    error = np.sqrt((1 / 10 + 1 / 4) * (plain - pdr).var(ddof=1))
    row = analysis.summary.set_index("method").loc["plain"]
    interval = np.array(stats.t.interval(0.95, 9, (plain - pdr).mean(), error))
    assert row[["change_pct_low", "change_pct_high"]].tolist() == pytest.approx(100 * interval / pdr.mean())
    assert row["change_p"] == pytest.approx(2 * stats.t.sf((plain - pdr).mean() / error, 9))


def test_own_splits_are_corrected_by_their_sizes_and_k_fold_by_its_folds(make_scores):
    rows = make_scores(3, methods=("x", "y"), repeats=1, folds=4).query("dataset != 'd02' or fold == 0")
    rows = rows.assign(n_train=20 + 20 * rows["fold"], n_test=20)
    datasets = pd.DataFrame({"dataset": ["d00", "d01", "d02"], "own_splits": [False, True, True]})
    found = analyse(rows, AnalysisSettings(folds=4), datasets=datasets).per_dataset["p_corrected"]
    gaps = -np.diff(rows["mae"][:16].to_numpy().reshape(2, 2, 4), axis=1)[:, 0]
    t = gaps.mean(axis=1) / np.sqrt((1 / 4 + np.array([1 / 3, 20 / 50])) * gaps.var(axis=1, ddof=1))
    np.testing.assert_allclose(found, [*2 * stats.t.sf(np.abs(t), 3), np.nan])


def test_the_best_arm_of_one_dataset(make_scores):
    rows = make_scores(2, step=1, noise=0.01)
    rows.loc[(rows["dataset"] == "d01") & (rows["method"] == "x"), "mae"] *= 99
    assert best_on_dataset(rows, "d01", AnalysisSettings())[:3] == ("A", "y", True)
    one_split = best_on_dataset(rows.query("repeat == fold == 0"), "d00", AnalysisSettings())
    assert one_split[:3] == ("A", "x", False)
    assert "undecided" in one_split.sentence
    with pytest.raises(InputError, match="'other' has no scores"):
        best_on_dataset(rows, "other", AnalysisSettings())


def test_the_best_mean_rank_is_no_lead_when_it_loses_head_to_head():
    """B is just ahead of A on most datasets, and last on the rest."""
    rows = [[2, 0.5 + n / 100, 3, 4, 5] for n in range(24)] + [
        [1, 1.1, 1.01, 1.02, 1.03 + n] for n in range(9)
    ]
    analysis = analyse(long(pd.DataFrame(rows, columns=[*"ABCDE"])))
    assert analysis.summary["model"][0] == "A" and not analysis.summary["leader"].any()
    assert analysis.verdict[0].startswith("A is worse than B")


@pytest.mark.parametrize("metric", ["mae", "r2"])
def test_each_arms_change_in_error_against_its_own_models_pdr(make_scores, metric):
    rows = make_scores(9, ("A", "B"), ("pdr-L2", "pdr", "plain")).eval("r2 = 1 - mae")
    rows = pd.concat([rows, rows.query("model == 'A' and method == 'plain'").assign(model="KNN")])
    table, b = analyse(rows, AnalysisSettings(metric)).summary.set_index(ARM), dataset_means(rows)["B"]
    found = table.loc["B"].loc[["pdr-L2", "plain"]]
    p = [stats.wilcoxon(np.log(b[method] / b["pdr"])).pvalue for method in found.index]
    np.testing.assert_allclose(
        found[["change_p", "change_p_holm"]].T, [p, multipletests(p, method="holm")[1]]
    )
    assert table.loc[("A", "pdr"), "change_pct"] == 0
    assert np.isnan(table.loc[("KNN", "plain"), "change_pct"])
