"""The questions of a report, their answers, and the sentences that give them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from pdl_core.errors import InputError
from pdl_core.evaluation.methods import Method, default_methods, method_table
from pdl_core.stats import AnalysisSettings
from pdl_tasks.analysis import analyse
from pdl_tasks.analysis.answers import answer
from pdl_tasks.analysis.grid import Grid, tidy
from pdl_tasks.analysis.published import beside
from pdl_tasks.analysis.ranking import rank_arms
from pdl_tasks.analysis.views import describe_datasets

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def means(n=20, noise=0.01, seed=0, **changes):
    """One score per dataset and method, whose error is so much above a common level. ``a_b`` is ``a-b``."""
    random = np.random.default_rng(seed)
    level = random.lognormal(0, 2, n)
    table = {
        name.replace("_", "-"): level * (1 + x) * random.lognormal(0, noise, n) for name, x in changes.items()
    }
    rows = (
        pd.DataFrame(table)
        .assign(dataset=[f"d{i:02}" for i in range(n)])
        .melt("dataset", None, "method", "mae")
    )
    return rows.assign(model="A", repeat=0, fold=0)


def asked(rows, **question):
    table = analyse(rows, AnalysisSettings(**question)).answers
    return [" ".join(row) for row in table.iloc[:, :4].to_numpy()]


def test_the_four_answers_with_holms_correction_among_the_questions():
    rows = pd.concat([means(noise=0.003, b=0, up=0.05, down=-0.05, near=0.004), means(noise=0.1, wild=0)])
    analysis = analyse(rows, AnalysisSettings(compare=["up", "down", "near", "wild"], against="b"))
    found, wide = analysis.answers, rows.pivot(index="dataset", columns="method", values="mae")
    assert found["answer"].tolist() == ["worse", "better", "equivalent", "undecided"]
    p = [stats.wilcoxon(np.log(wide[name] / wide["b"])).pvalue for name in found["method_a"]]
    np.testing.assert_allclose(found[["p_value", "p_holm"]].T, [p, multipletests(p, method="holm")[1]])
    np.testing.assert_allclose(found["change_pct"][:3], [5, -5, 0.4], atol=0.3)
    assert found["datasets_needed"].isna().tolist() == [True, True, True, False]
    assert analysis.verdict[0].startswith(
        f"up is worse than b: its MAE is {found['change_pct'][0]:.1f}% higher"
    )


def test_the_methods_imply_the_question():
    rows = means(pdr=0.1, pdr_full=0, pdr_L2=0.08, pdr_L2_cv=-0.05, plain=0.2, mine=0.3)
    assert asked(rows) == ["A mine A pdr-full", "A mine A pdr"]
    rows = rows.query("method != 'mine'")
    assert asked(rows) == [f"A {a} A {b}" for b in ("pdr-full", "pdr") for a in ("pdr-L2-cv", "pdr-L2")]
    assert analyse(rows).verdict[0].startswith("pdr-L2-cv, the best of 2 weightings, is better than pdr-full")
    assert asked(rows.query("method in ('pdr', 'pdr-full', 'plain')")) == ["A pdr-full A pdr"]


def test_weightings_of_all_rows_meet_pdr_full_and_those_of_local_pairs_meet_pdr_local():
    rows = means(pdr_full=0, pdr_Adaptive_full=-0.03, pdr_local=-0.1, pdr_Adaptive_local=-0.12)
    assert asked(rows) == ["A pdr-Adaptive-full A pdr-full", "A pdr-Adaptive-local A pdr-local"]


def test_what_a_method_does_comes_from_the_plan_and_never_from_its_name():
    methods = {"pdr": Method("pdr"), "pdr-L1": Method("pdr-L1", pairs=True)}
    methods["pdr-L2"] = Method("pdr-L2", pairs=True, weighting="L2")
    found = analyse(means(pdr=0, pdr_L1=0.1, pdr_L2=0.2), methods=methods).answers
    assert found[["method_a", "method_b"]].values.tolist() == [["pdr-L2", "pdr-L1"]]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ({"compare": "pdr", "against": "plain"}, ["all models pdr all models plain"]),
        ({"compare": "B", "against": "A"}, ["B all methods A all methods"]),
        ({"compare": "B plain", "against": "pdr"}, ["B plain B pdr"]),
        ({"compare": "mine:Model", "against": "A pdr"}, ["mine:Model plain A pdr"]),
        ({"compare": "mine:Model", "against": "B"}, ["mine:Model plain B plain"]),
        ({"against": "plain"}, ["all models pdr all models plain"]),
        ({"compare": "mine:Model"}, ["mine:Model plain A pdr", "mine:Model plain B pdr"]),
    ],
)
def test_a_declared_arm_is_a_method_a_model_or_both(make_scores, question, expected):
    rows = make_scores(8, ("A", "B", "mine:Model"), ("pdr", "plain"), step=0.2)
    assert asked(rows.query("model != 'mine:Model' or method == 'plain'"), **question) == expected


def test_a_question_about_no_arm_is_refused_and_one_about_a_failed_arm_says_so():
    rows = means(pdr=0, mine=0)
    with pytest.raises(InputError, match="did you mean 'mine'"):
        asked(rows, compare="mien")
    rows["status"] = np.where(rows["method"] == "mine", "failed", "ok")
    analysis = analyse(rows, AnalysisSettings(compare="mine", against="pdr"))
    assert analysis.answers.empty and "no fold has scores of both mine and pdr" in analysis.verdict[0]


def test_a_dataset_counts_once_however_many_models_ran_and_however_large_their_errors():
    one = means(5, pdr=0, pdr_L2=-0.1)
    rows = pd.concat(one.assign(model=f"M{n}", mae=one["mae"] * 10**n) for n in range(4))
    analysis, numbers = analyse(rows), ["change_pct", "p_value", "n_datasets", "answer"]
    pd.testing.assert_frame_equal(analysis.answers[numbers], analyse(one).answers[numbers])
    assert analysis.gains.by_method["change_pct"][0] == analysis.answers["change_pct"][0]
    rows.loc[(rows["model"] == "M3") & (rows["method"] == "pdr-L2"), "mae"] *= 1.2
    assert analyse(rows).answers["change_pct"][0] == pytest.approx(-5.8, abs=1)


def test_the_sizes_of_one_problem_count_once(make_scores):
    rows = make_scores(8, step=0.5)
    rows = rows.assign(problem="p", train_size=rows["dataset"].str[1:].astype(int))
    pd.testing.assert_frame_equal(analyse(rows).answers, analyse(rows.query("dataset == 'd07'")).answers)
    found = analyse(rows.assign(problem=rows["train_size"] // 2)).answers
    assert found[["n_datasets", "p_value", "answer"]].values.tolist() == [[4, 2 / 2**4, "undecided"]]


@settings(max_examples=5)
@given(st.integers(0, 1000), st.sampled_from([1, 7, 20]), st.sampled_from([1, 1000, 1 / 3]))
def test_rescaling_a_dataset_or_adding_a_copy_changes_nothing(seed, n, unit):
    rows = pd.concat(
        means(n, 0.05, seed + k, pdr=0, pdr_full=0, pdr_L2=-0.04).assign(fold=k) for k in range(3)
    )
    first = rows[rows["dataset"] == "d00"]
    units = dict(zip(rows["dataset"].unique(), np.random.default_rng(seed).lognormal(0, 9, n), strict=True))
    rescaled = rows.assign(mae=rows["mae"] * rows["dataset"].map(units))
    before, after = (
        analyse(rows),
        analyse(pd.concat([rescaled, first.assign(dataset="e", mae=first["mae"] * unit)])),
    )
    pd.testing.assert_frame_equal(before.answers, after.answers)
    pd.testing.assert_frame_equal(before.pairwise, after.pairwise)
    assert before.verdict == after.verdict and after.remarks == ["A copy counts once: e repeats d00."]
    assert "e" in set(after.per_dataset["dataset"])


def test_a_copy_in_another_order_is_known_by_its_hash_and_round_scores_are_no_copies():
    rows = means(7, a=0, b=0.1)
    datasets = pd.DataFrame({"dataset": rows["dataset"].unique(), "content_hash": [*"xxxxxyz"]})
    assert analyse(rows, datasets=datasets).answers["n_datasets"].tolist() == [3]
    assert analyse(means(7, noise=0, a=0, b=0.1, c=-0.1)).answers["n_datasets"].tolist() == [7]
    assert analyse(rows.assign(mae=[0.91] * 7 + [0.94] * 7)).answers["n_datasets"].tolist() == [7]


def test_an_error_of_zero_is_the_largest_win_and_two_of_them_tie():
    rows = means(15, noise=0.1, a=0, b=0.1)
    rows.loc[[0, 1, 16], "mae"] = 0
    a, b = rows["mae"].to_numpy().reshape(2, -1)
    found = analyse(rows).answers.iloc[0]
    assert found["p_value"] == pytest.approx(stats.wilcoxon([-99, 0, *np.log(a[2:] / b[2:])]).pvalue)
    assert found["n_datasets"] == 15 and -20 < found["change_pct"] < 0


def test_negated_errors_are_refused_unless_higher_is_said_to_be_better():
    rows = means(good=0, bad=0.5)
    negated = rows.assign(mae=-rows["mae"])
    for wrong in (negated, pd.concat([rows[:20], negated[20:]])):
        with pytest.raises(InputError, match="mae cannot be negative"):
            analyse(wrong)
    found = analyse(negated, AnalysisSettings(higher_is_better=True)).answers
    pd.testing.assert_frame_equal(found, analyse(rows).answers)


def test_one_dataset_is_answered_by_the_corrected_t_test_however_its_splits_are_numbered(make_scores):
    rows = make_scores(1, methods=("x", "y"), repeats=10, folds=10, step=0.05)
    found, (x, y) = analyse(rows).answers, rows["mae"].to_numpy().reshape(2, -1)
    error = np.sqrt((1 / 100 + 1 / 9) * (x - y).var(ddof=1))
    assert found["p_value"][0] == pytest.approx(2 * stats.t.sf(abs((x - y).mean()) / error, 99))
    interval = 100 * np.array(stats.t.interval(0.95, 99, (x - y).mean(), error)) / y.mean()
    np.testing.assert_allclose(found[["change_pct_low", "change_pct_high"]].iloc[0], interval)

    flat = rows.assign(fold=10 * rows["repeat"] + rows["fold"], repeat=0)
    pd.testing.assert_frame_equal(analyse(flat.assign(n_train=90, n_test=10)).answers, found)
    pd.testing.assert_frame_equal(analyse(flat, AnalysisSettings(folds=10)).answers, found)
    unsure = analyse(flat)
    assert unsure.answers["p_value"].isna().all() and "n_train and n_test" in unsure.remarks[0]


def test_a_trend_gets_a_sentence_only_when_it_is_significant():
    rows = means(pdr=0, pdr_L2=-0.1)
    datasets = pd.DataFrame(
        {"dataset": rows["dataset"].unique(), "n_rows": np.arange(50, 70), "n_features": 3}
    )
    assert len(analyse(rows, datasets=datasets).verdict) == 1
    rows.loc[20:, "mae"] *= np.linspace(1.1, 0.9, 20)
    analysis = analyse(rows, datasets=datasets)
    assert analysis.verdict[1] == "On datasets with more rows, pdr-L2 fares better against pdr."
    ratios = rows["mae"][20:].to_numpy() / rows["mae"][:20].to_numpy()
    assert analysis.questions.trends["p_holm"].tolist() == pytest.approx(
        [stats.kendalltau(range(20), ratios)[1]]
    )


def test_the_verdict_says_when_one_large_family_reverses_the_answer():
    rows = means(40, pdr=0, pdr_L2=-0.05)
    rows["family"] = rows["dataset"].where(rows["dataset"] < "d08", "generator")
    assert len(analyse(rows).verdict) == 1
    rows.loc[40:47, "mae"] *= 1.08
    main, by_family = analyse(rows).verdict
    assert main.startswith("pdr-L2 is better") and by_family.endswith("% higher instead.")


def test_a_budgeted_run_says_what_it_covers_within_five_sentences_and_90_words(make_scores):
    rows = make_scores(12, ("A", "B"), default_methods()).query(
        "dataset < 'd09' and (repeat == 0 or dataset < 'd02')"
    )
    datasets = pd.DataFrame({"dataset": [f"d{i:02}" for i in range(12)], "n_rows": 200 * np.arange(1, 13)})
    verdict = analyse(rows, datasets=datasets, expected_rows=2016).verdict
    assert verdict[1].endswith("from 1 to 2 repeats of 9 of the 12 datasets, of up to 1,800 rows.")
    assert len(verdict) <= 5 and len(" ".join(verdict).split()) <= 90


def test_published_means_meet_the_runs_means_and_have_no_test_over_folds(make_scores):
    rows, table = make_scores(8, methods=("pdr", "pdr-L2")), means(9, pdr=0, pdr_L2=1)
    with pytest.warns(UserWarning, match="1 dataset that the experiment lacks: D08"):
        both = beside(rows, table.assign(dataset=table["dataset"].str.upper()), "mae", "paper")
    analysis = analyse(both, AnalysisSettings(compare="A pdr", against="A (paper) pdr"))
    ours = rows.query("method == 'pdr'").groupby("dataset")["mae"].mean()
    assert analysis.answers["p_value"][0] == pytest.approx(
        stats.wilcoxon(np.log(ours / table["mae"][:8].values)).pvalue
    )
    tests = analysis.per_dataset
    assert tests["p_corrected"].notna().equals((tests["model_a"] == "A") & (tests["model_b"] == "A"))
    pd.testing.assert_frame_equal(analyse(both).answers, analyse(rows).answers)
    with pytest.raises(InputError, match="give them the same names"):
        beside(rows, table.assign(dataset="other"), "mae", "paper")


def simulate(n_reports, **options):
    """The answers of many reports. Only the scores differ between them, so the grid is laid out once."""
    rows = tidy(means(**options), AnalysisSettings())
    described = describe_datasets(None, rows)
    grid = Grid.from_rows(rows, AnalysisSettings(), method_table(), described)
    level = np.array([1 + options[arm.method.replace("-", "_")] for arm in grid.arms])
    random = np.random.default_rng(0)
    for _ in range(n_reports):
        grid.scores[:] = level * random.lognormal(0, options["noise"], grid.scores.shape)
        ranking = rank_arms(grid)
        yield set(answer(grid.select(ranking.arms), ranking, described).table["answer"])


@pytest.mark.parametrize(
    "arms", [("pdr", "pdr_full", "pdr_L1", "pdr_L2"), "abcde"], ids=["weightings", "best of five"]
)
def test_equal_arms_are_called_better_or_worse_in_at_most_5_percent_of_reports(arms):
    reports = simulate(100, n=15, noise=0.05, **dict.fromkeys(arms, 0))
    assert sum(bool(answers & {"better", "worse"}) for answers in reports) <= 5


def test_a_change_of_twice_the_margin_is_called_equivalent_in_at_most_5_percent_of_reports():
    reports = simulate(60, n=15, noise=0.012, pdr=0, pdr_L1=0.02, pdr_L2=-0.02)
    assert sum("equivalent" in answers for answers in reports) <= 3


@pytest.mark.parametrize("question", [{"against": "plain-full"}, {"compare": ["plain-full"]}])
def test_one_declared_method_is_one_question_over_all_models(question):
    rows = [means(seed=k, plain_full=0, pdr_local=-0.1).assign(model=name) for k, name in enumerate("ABC")]
    half = analyse(pd.concat(rows), AnalysisSettings(**question)).answers
    sides = {"compare": ["pdr-local"], "against": "pdr-local"} | question
    pd.testing.assert_frame_equal(half, analyse(pd.concat(rows), AnalysisSettings(**sides)).answers)
    assert len(half) == 1


def test_published_scores_do_not_enter_the_ranking_of_the_weightings():
    ours = pd.concat([means(pdr=0, pdr_L2=-0.1, pdr_KLD=-0.05).assign(fold=fold) for fold in (0, 1)])
    theirs = means(pdr=0, pdr_L2=0.5, pdr_KLD=-0.5).assign(model="B")
    assert analyse(beside(ours.assign(status="ok"), theirs, "mae", "paper")).weightings.models == ["A"]


def test_a_metric_that_only_the_published_table_has_is_refused():
    with pytest.raises(InputError, match="rmse"):
        beside(means(pdr=0), means(pdr=0).rename(columns={"mae": "rmse"}), "rmse", "paper")
