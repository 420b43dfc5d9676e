import clarabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog, minimize
from scipy.special import xlogy

from pdl_core import InputError
from pdl_core.pairwise import PAPER_WEIGHTINGS, WEIGHTINGS, check_weighting, learn_weights

PAPER = {
    "Optimize": {},
    "KLD": {"kld": 0.05},
    "L1": {"l1": 0.1},
    "L2": {"l2": 0.1},
    "L1L2": {"l1": 0.05, "l2": 0.025},
}


def residuals(m, k, seed=0, kind="plain"):
    """Anchors that share most of their error, as real ones do."""
    rng = np.random.default_rng(seed)
    R = rng.normal(size=(m, 1)) + 0.3 * rng.normal(size=k) + 0.4 * rng.normal(size=(m, k))
    if kind == "tied":
        return np.round(R)
    if kind == "duplicates":
        return R[rng.integers(m, size=m)][:, rng.integers(k, size=k)]
    if kind == "rank two":
        return rng.normal(size=(m, 1)) + rng.normal(size=k)
    if kind == "outlier":
        R[0] *= 1e4
    if kind == "interpolating":
        return R - 0.95 * R.mean(axis=1, keepdims=True)
    return R


KINDS = ["plain", "tied", "duplicates", "rank two", "outlier", "interpolating"]


def weigh(name, R, **params):
    anchors = np.random.default_rng(0).normal(size=(R.shape[1], 3))
    return learn_weights(name, R, np.zeros(len(R)), anchors, random_state=0, **params)


def objective(R, w, kld=0.0, l1=0.0, l2=0.0, formulation="paper"):
    divergence, size = xlogy(w, w * len(w)).sum(), w @ w
    if formulation == "pdll":
        divergence, size = divergence / len(w), np.sqrt(size)
    return np.abs(R @ w).mean() + np.abs(R.mean(axis=1)).mean() * (
        kld * divergence - l1 * w.max() + l2 * size
    )


def clarabel_weights(R, kld=0.0, l2=0.0, formulation="paper"):
    """Variables: w, |R w|, one bound for each w log w, and a bound for |w|."""
    m, k = R.shape
    uniform_loss, n = np.abs(R.mean(axis=1)).mean(), 2 * k + m + 1
    w, t, entropy, norm = np.split(np.eye(n), [k, k + m, n - 1])
    paper = formulation == "paper"
    cost = t.mean(axis=0) + uniform_loss * kld / (1 if paper else k) * entropy.sum(axis=0)
    rows, b = [w.sum(axis=0, keepdims=True), R @ w - t, -R @ w - t, -w], [1.0] + [0.0] * (2 * m + k)
    cones = [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(2 * m + k)]
    for i in range(k if kld else 0):
        rows.append(np.array([entropy[i], -w[i], np.zeros(n)]))
        b += [0.0, 0.0, 1.0]
        cones.append(clarabel.ExponentialConeT())
    if l2 and not paper:
        cost = cost + uniform_loss * l2 * norm[0]
        rows += [-norm, -w]
        b += [0.0] * (k + 1)
        cones.append(clarabel.SecondOrderConeT(k + 1))
    P = sparse.csc_matrix(2 * uniform_loss * l2 * paper * w.T @ w)
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    x = (
        clarabel.DefaultSolver(P, cost, sparse.csc_matrix(np.vstack(rows)), np.array(b), cones, settings)
        .solve()
        .x
    )
    weights = np.maximum(x[:k], 0)
    return weights / weights.sum()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(30, 70), (80, 9), (2, 15)])
@pytest.mark.parametrize(
    ("name", "formulation"),
    [("Optimize", "paper"), ("KLD", "paper"), ("L2", "paper"), ("KLD", "pdll"), ("L2", "pdll")],
)
def test_convex_weightings_reach_clarabels_optimum(name, formulation, shape, kind):
    R, terms = residuals(*shape, kind=kind), {**PAPER[name], "formulation": formulation}
    ours = objective(R, weigh(name, R, formulation=formulation), **terms)
    assert ours <= objective(R, clarabel_weights(R, **terms), **terms) + 1e-7 * np.abs(R).mean()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("l1", [0.1, 0.8])
def test_l1_is_the_best_of_every_choice_of_largest_anchor(l1, kind):
    m, k = 15, 20
    R = residuals(m, k, kind=kind)
    equalities = np.block([[R, -np.eye(m), np.eye(m)], [np.ones((1, k)), np.zeros((1, 2 * m))]])
    reward = l1 * np.abs(R.mean(axis=1)).mean()
    best = min(
        linprog(np.r_[-reward * row, np.full(2 * m, 1 / m)], A_eq=equalities, b_eq=np.eye(m + 1)[m]).fun
        for row in np.eye(k)
    )
    assert objective(R, weigh("L1", R, l1=l1), l1=l1) == pytest.approx(best, abs=1e-7 * np.abs(R).mean())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", PAPER)
def test_no_worse_than_slsqp(name, seed):
    R = residuals(20, 40, seed)
    plain_slsqp = minimize(
        lambda w: objective(R, np.maximum(w, 0), **PAPER[name]),
        np.full(40, 1 / 40),
        method="SLSQP",
        bounds=[(0, 1)] * 40,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
    )
    fast, option = (objective(R, weigh(name, R, solver=s), **PAPER[name]) for s in ("fast", "slsqp"))
    assert fast <= min(plain_slsqp.fun, option) + 1e-7
    assert option == pytest.approx(plain_slsqp.fun, rel=0.03)


def test_extreme_pruning_halves_until_a_tenth_of_the_anchors_remain():
    R = residuals(40, 50)
    halvings = (weigh("L1", R, l1=0.8 / 2**step) for step in range(13))
    expected = next(w for w in halvings if np.count_nonzero(w) >= 5)
    assert np.count_nonzero(weigh("L1", R, l1=0.8)) < 5
    np.testing.assert_allclose(weigh("ExtremeWeightPruning", R), expected, atol=1e-8)


def test_heuristics_by_hand():
    R = np.array([[1.0, -2.0, 4.0, 2.0], [-1.0, 2.0, 4.0, -2.0]])
    np.testing.assert_allclose(weigh("InverseError", R, epsilon=0), np.array([4, 2, 1, 2]) / 9)
    np.testing.assert_allclose(weigh("NegativeError", R), np.array([3, 2, 0, 2]) / 7)
    np.testing.assert_allclose(weigh("OrderedVoting", R), np.array([4, 2.5, 1, 2.5]) / 10)


def test_kmeans_keeps_the_middle_of_each_cluster():
    anchors = np.array([0, 1, 2, 50, 51, 52, 100, 101, 102.0])[:, None]
    weights = learn_weights("KMeansClusterCenters", None, None, anchors, random_state=0)
    np.testing.assert_allclose(weights, np.tile([0, 1 / 3, 0], 3))


@pytest.mark.parametrize("name", [name for name in WEIGHTINGS if WEIGHTINGS[name].needs_validation])
@pytest.mark.parametrize("column", [np.zeros(4), np.array([1.0, -2.0, 0.5, 3.0])])
def test_identical_anchors_get_uniform_weights(name, column):
    np.testing.assert_allclose(weigh(name, np.tile(column[:, None], 6)), 1 / 6)


@pytest.mark.filterwarnings("error")
@given(
    m=st.integers(1, 25),
    k=st.integers(1, 30),
    seed=st.integers(0, 999),
    kind=st.sampled_from(KINDS),
    scale=st.sampled_from([1e-200, 1e-9, 1.0, 1e9, 1e200]),
)
def test_weights_are_a_distribution_whatever_the_input(m, k, seed, kind, scale):
    R = residuals(m, k, seed, kind)
    for name in PAPER_WEIGHTINGS:
        weights = weigh(name, R * scale)
        assert weights.shape == (k,)
        assert weights.min() >= 0
        assert weights.sum() == pytest.approx(1)
        if name in PAPER:
            assert (
                objective(R, weights, **PAPER[name]) <= objective(R, np.full(k, 1 / k), **PAPER[name]) + 1e-6
            )


def test_unused_anchors_get_exactly_zero():
    weights = weigh("L2", residuals(40, 100))
    assert np.count_nonzero(weights) < 70
    assert weights[weights > 0].min() > 1e-7


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("l2", {}, "did you mean 'L2'"),
        ("KLD", {"kdl": 1}, "did you mean 'kld'"),
        ("L2", {"l2": -1}, "at least 0"),
        ("L2", {"l2": "0.1"}, "at least 0"),
        ("L2", {"solver": "SLSQP"}, "did you mean 'slsqp'"),
        ("KMeansClusterCenters", {"k": 2.5}, "whole number"),
        ("OrderedVoting", {"k": 2}, "no parameters"),
    ],
)
def test_bad_names_and_values_are_refused(name, params, message):
    with pytest.raises(InputError, match=message):
        check_weighting(name, params)
