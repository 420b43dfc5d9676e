"""The papers' tables and the descriptive views, against the same figures worked with pandas and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pdl_tasks.analysis import analyse
from pdl_tasks.analysis.views import efficient


def test_table_1_counts_wins_and_significant_wins(make_scores):
    rows = make_scores(30, ("A", "B"), ("pdr", "plain"), repeats=5, step=0.06).eval("nmae = mae / 7")
    analysis = analyse(rows)
    table = analysis.contrasts["pdr_vs_plain"].table.set_index("model_a")
    for model, row in table.iterrows():
        pdr, plain = rows.loc[rows["model"] == model, "mae"].to_numpy().reshape(30, 2, 15).swapaxes(0, 1)
        test = stats.ttest_rel(pdr, plain, axis=1)
        corrected = 2 * stats.t.sf(np.abs(test.statistic) / np.sqrt(1 + 15 / 2), 14)
        wins = pdr.mean(axis=1) < plain.mean(axis=1)
        assert (row["wins_a"], row["wins_b"]) == (wins.sum(), (~wins).sum())
        assert row["paper_wins_a"] == (wins & (test.pvalue < 0.05)).sum() > 0
        assert row["corrected_wins_a"] == (wins & (corrected < 0.05)).sum() < row["paper_wins_a"]
        assert row["mean_nmae_a"] == pytest.approx(pdr.mean() / 7)
        assert row["sem_mae_b"] == pytest.approx(stats.sem(plain.mean(axis=1)))


def test_weightings_are_ranked_on_means_over_models(make_scores):
    rows = make_scores(12, ("A", "B"), ("pdr-full", "pdr-L2-cv", "pdr-L2", "pdr-KLD", "pdr"), step=0.1)
    analysis = analyse(rows)
    means = rows.pivot_table("mae", "dataset", "method")[["pdr-L2-cv", "pdr-L2", "pdr-KLD"]]
    found = {arm.method: rank for arm, rank in analysis.weightings.ranking.mean_ranks.items()}
    assert found == pytest.approx(means.rank(axis=1).mean().to_dict())
    assert set(analysis.contrasts["weighted_vs_pdr"].table["method_a"]) == {"pdr-L2"}


def test_a_large_family_decides_the_ranking_but_not_the_family_view(make_scores):
    rows = make_scores(13, methods=("x", "y"), noise=0)
    rows["family"] = rows["dataset"].where(rows["dataset"] > "d09", "generator")
    rows.loc[(rows["family"] != "generator") & (rows["method"] == "x"), "mae"] *= 2
    analysis = analyse(rows)
    assert analysis.family_ranks.iloc[0].tolist() == ["A", "x", pytest.approx(16 / 13), 7 / 4, 1, 2]
    assert analysis.pairwise["family_p_value"][0] == pytest.approx(stats.wilcoxon([-1, 2, 3, 4]).pvalue)


def test_feynman_share_by_noise_and_median_r2(make_scores):
    rows = make_scores(8, methods=("x",), repeats=1, folds=1)
    rows["r2"] = [1, 0.9995, 0.9991, 0.999, 0.9999, 0.9, 0.8, 0.7]
    datasets = rows[["dataset"]].assign(family="feynman", problem=[*"abcd"] * 2, noise=[0] * 4 + [0.01] * 4)
    analysis = analyse(rows, datasets=datasets)
    assert analysis.solved_share[["noise", "estimate"]].values.tolist() == [[0, 0.75], [0.01, 0.25]]
    assert analyse(rows.head(1), datasets=datasets).solved_share.empty
    assert analysis.median_r2["estimate"][0] == pytest.approx(0.99905)


def test_a_sweep_gives_curves(make_scores):
    rows = make_scores(8, noise=0)
    datasets = pd.DataFrame(
        {"dataset": rows["dataset"].unique(), "problem": "p", "train_size": range(80, 0, -10)}
    )
    analysis = analyse(rows, datasets=datasets)
    curve = analysis.learning_curves.query("method == 'y'")
    np.testing.assert_allclose(
        curve["score"], rows.query("method == 'y'").groupby("dataset")["mae"].mean()[::-1]
    )


def test_costs_intervals_and_weights(make_scores):
    rows = make_scores(2, methods=("pdr-L1",)).eval("interval_width = 4 * mae")
    rows = rows.assign(
        n_train=40, n_anchors=10, fit_seconds=2, predict_seconds=0.5, coverage=[0.8] * 6 + [1] * 6
    )
    analysis = analyse(rows, weights={("A", "pdr-L1"): np.array([0, 0, 0.2, 1, 30])})
    found = analysis.costs.loc[0, ["anchor_share", "seconds", "coverage", "coverage_min", "width_to_mae"]]
    assert found.tolist() == pytest.approx([0.25, 2.5, 0.9, 0.8, 4])
    assert analysis.costs[["fit_seconds", "predict_seconds"]].isna().all(axis=None)
    assert analysis.weight_shares.iloc[0, 2:].tolist() == [0.4, 0.2, 0.2, 0, 0.2]


def test_an_arm_is_efficient_unless_another_is_as_good_and_as_cheap():
    costs = pd.DataFrame({"from_best": [0, 0.1, 0.1, 0.3, 0.3], "seconds": [9, 5, 6, 1, 1]})
    assert efficient(costs, "seconds") == [True, True, False, True, True]
