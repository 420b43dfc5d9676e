"""The verdict with gaps, rounding, one dataset, own splits and methods of any name."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from pdl_core.errors import InputError
from pdl_core.evaluation.methods import Method
from pdl_core.stats import AnalysisSettings
from pdl_tasks.analysis import analyse, best_on_dataset


def long(table, metric="mae"):
    """Rows from a table of datasets x models."""
    rows = pd.DataFrame(table).rename_axis("dataset").reset_index().melt("dataset", None, "model", metric)
    return rows.assign(method="plain", repeat=0, fold=0).astype({"model": str})


def said(analysis):
    return " ".join(analysis.verdict)


def test_scattered_gaps_do_not_cost_the_best_arms_their_place():
    scores = np.arange(1.0, 6) + np.random.default_rng(0).normal(0, 0.1, (30, 5))
    scores[np.arange(30), [0, 0, 1, 1, 2, 3] * 5] = np.nan
    analysis = analyse(long(pd.DataFrame(scores, columns=[*"ABCDE"])))
    assert analysis.summary[["model", "mean_rank"]].values.tolist() == [
        [m, r] for r, m in enumerate("ABCDE", 1)
    ]
    assert analysis.summary["n_datasets"].tolist() == [20, 20, 25, 25, 30]
    assert analysis.summary["score"].isna().all()
    assert analysis.verdict[0].startswith("A plain ranks first of 5")


def test_an_unranked_arm_that_beats_the_first_leaves_no_leader():
    scores = pd.DataFrame(np.arange(1.0, 5) * np.arange(1, 31)[:, None], columns=[*"ZABC"])
    scores.loc[12:, "Z"] = np.nan
    analysis = analyse(long(scores))
    assert analysis.verdict[0].startswith("No arm leads")
    assert analysis.verdict[1].startswith(
        "Z plain (unranked, for too few results) is significantly better than A"
    )
    assert not analysis.summary["leader"].any()


def test_the_best_mean_rank_is_no_lead_when_it_loses_head_to_head():
    """B is just ahead of A on most datasets, and last on the rest."""
    rows = [[2, 0.5 + n / 100, 3, 4, 5] for n in range(24)] + [[1, 1.1, 1.01, 1.02, 1.03]] * 9
    analysis = analyse(long(pd.DataFrame(rows, columns=[*"ABCDE"])))
    assert analysis.summary["model"][0] == "A"
    assert "B plain is significantly better than A plain, which has the best mean rank" in analysis.verdict[1]
    assert "ranks first" not in said(analysis)


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.sampled_from([0.1, 0.3, 0.6]))
def test_with_random_gaps_the_leader_is_never_significantly_beaten(seed, most):
    random = np.random.default_rng(seed)
    scores = np.exp(random.normal(0, 0.2, 5) + random.normal(0, random.uniform(0.02, 0.5, 5), (30, 5)))
    scores[random.random((30, 5)) < random.uniform(0, most, 5) + 0.6 * (seed % 2) * np.eye(5)[0]] = np.nan
    analysis = analyse(long(scores))
    leaders = analysis.summary.query("leader")["model"]
    assert leaders.empty == analysis.verdict[0].startswith("No arm leads")
    for row in analysis.pairwise.query("p_holm < 0.05").itertuples():
        gaps = scores[:, int(row.model_a)] - scores[:, int(row.model_b)]
        a_is_worse = stats.wilcoxon(gaps[~np.isnan(gaps)], alternative="greater").pvalue < 0.5
        loser = row.model_a if a_is_worse else row.model_b
        assert loser not in set(leaders)
        assert f"{loser} plain" not in analysis.verdict[0]


@settings(max_examples=10)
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
    whole, scaled = analyse(rows), analyse(rows.assign(mae=rows["mae"] * factor))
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
    assert "needs several folds" in one_split.sentence
    with pytest.raises(InputError, match="'other' has no scores"):
        best_on_dataset(rows, "other", AnalysisSettings())


@pytest.mark.parametrize("metric", ["mae", "r2"])
def test_each_arms_change_in_error_against_its_own_learners_pdr(make_scores, metric):
    rows = make_scores(9, ("A", "B"), ("pdr-L2", "pdr", "plain")).eval("r2 = 1 - mae")
    rows = pd.concat([rows, rows.query("model == 'A' and method == 'plain'").assign(model="KNN")])
    analysis, means = (
        analyse(rows, AnalysisSettings(metric)),
        rows.pivot_table("mae", "dataset", ["model", "method"]),
    )
    table, b = analysis.summary.set_index(["model", "method"]), means["B"]
    found = table.loc["B"].loc[["pdr-L2", "plain"]]
    p = [stats.wilcoxon(b[method], b["pdr"]).pvalue for method in found.index]
    np.testing.assert_allclose(
        found["change_pct"], [100 * (stats.gmean(b[m] / b["pdr"]) - 1) for m in found.index]
    )
    np.testing.assert_allclose(
        found[["change_p", "change_p_holm"]].T, [p, multipletests(p, method="holm")[1]]
    )
    assert table.loc[("A", "pdr"), "change_pct"] == 0
    assert np.isnan(table.loc[("KNN", "plain"), "change_pct"])
    both = means["A"] + b
    pooled = analysis.gains.by_method.set_index("method").loc["plain", "change_pct"]
    assert pooled == pytest.approx(100 * (stats.gmean(both["plain"] / both["pdr"]) - 1))


def test_what_a_method_does_comes_from_its_facts_and_never_from_its_name(make_scores):
    methods = [
        Method("mine-cv", pairs=True, weighting="soft", use="mine:soft"),
        Method("ridge", pairs=True, weighting="L2"),
        Method("pdr-pure", pairs=True),
        Method("pdr"),
    ]
    rows = make_scores(8, methods=[method.name for method in methods], noise=0)
    analysis = analyse(rows, methods={method.name: method for method in methods})
    pairs = {
        name: c.table[["method_a", "method_b"]].values.tolist() for name, c in analysis.contrasts.items()
    }
    assert pairs == {
        "pdr_vs_plain": [["pdr-pure", "pdr"]],
        "weighted_vs_pdr": [["ridge", "pdr-pure"]],
        "own_vs_pdr": [["mine-cv", "pdr-pure"]],
    }
    assert "Among 2 weightings, mine-cv ranks first" in said(analysis)
    assert "The gain is significant for mine-cv and ridge" in said(analysis)
    assert not analyse(rows).contrasts


def test_a_finding_goes_by_the_ranks_in_the_table_and_says_where_the_sizes_disagree(make_scores):
    rows = make_scores(8, methods=("pdr-L2", "pdr-KLD", "pdr-full"), noise=0)
    assert "disagree" not in said(analyse(rows))
    rows.loc[(rows["dataset"] == "d00") & (rows["method"] == "pdr-full"), "mae"] /= 9
    finding = analyse(rows).judgement.findings["Do weights beat more rows?"]
    assert "ranks above pdr-full (no weights, no rows held out) for 2 of 2" in finding
    assert "The sizes of the differences disagree for 2: on average 0 of 2 are better" in finding


def test_the_verdict_says_when_large_targets_set_the_test_against_the_interval():
    plain = np.array([*range(1, 10), 1000, 2000, 3000], float)
    rows = long({"pdr": plain * ([0.8] * 9 + [1.01] * 3), "plain": plain})
    text = said(analyse(rows.assign(method=rows["model"], model="A")))
    assert "that is not significant (p = 0.677), although the interval excludes 0" in text
    assert "gives more weight to datasets with large targets" in text


def test_an_arm_that_wins_one_large_family_and_loses_the_others_does_not_lead(make_scores):
    rows = make_scores(40, methods=("x", "y"), noise=0, repeats=1)
    rows["family"] = rows["dataset"].where(rows["dataset"] < "d09", "generator")
    rows.loc[(rows["family"] != "generator") & (rows["method"] == "x"), "mae"] *= 1.05
    analysis = analyse(rows)
    assert analysis.summary["method"][0] == "x"
    assert analysis.verdict[0].startswith("No arm leads")
    assert "10 dataset families counts once, A y ranks first instead" in said(analysis)


def test_a_significant_loss_with_one_great_win_is_not_called_a_significant_gain(make_scores):
    rows = make_scores(20, methods=("pdr", "pdr-L2", "pdr-KLD"), noise=0, step=0.01)
    smallest = rows.groupby("dataset")["mae"].mean().idxmin()
    rows.loc[(rows["dataset"] == smallest) & (rows["method"] == "pdr-L2"), "mae"] /= 10
    analysis = analyse(rows)
    row = analysis.summary.set_index("method").loc["pdr-L2"]
    assert row["change_pct"] < 0 and row["change_p_holm"] < 0.05
    assert analysis.gains.significant == ["pdr-KLD"]
    assert "gain is significant" not in said(analysis)


def test_the_weightings_gain_is_that_of_the_learner_that_ran_them(make_scores):
    rows = make_scores(8, ("A", "B"), ("pdr-L2", "pdr-KLD", "pdr"), noise=0, step=0.1)
    rows = rows.query("model == 'B' or method != 'pdr-KLD'")
    rows.loc[(rows["model"] == "A") & (rows["method"] == "pdr-L2"), "mae"] /= 2
    analysis = analyse(rows)
    assert set(analysis.gains.overall["model"]) == {"B"}
    assert "Against pdr, its MAE is −18.1%" in said(analysis)  # exp(-0.2) - 1


def test_the_released_fields_of_an_analysis_keep_their_places(make_scores):
    analysis = analyse(make_scores())
    names = [field.name for field in dataclasses.fields(analysis)]
    assert names[:3] == ["settings", "summary", "grid"] and names[19:21] == ["n_rows", "expected_rows"]
    assert type(analysis)(*(getattr(analysis, name) for name in names[:21])).verdict == analysis.verdict
