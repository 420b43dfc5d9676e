import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.tree import ExtraTreeRegressor

from pdl_core.errors import InputError
from pdl_core.trees import NativePairModel

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(40, 15)), RNG.normal(size=40)


@pytest.fixture(scope="module")
def state():
    return NativePairModel(ExtraTreesRegressor(2, max_depth=4)).fit(X, Y).get_state()


def test_format_1_is_read():
    """Root: x_i - x_j <= 0 gives -1. Otherwise x_i <= 5 gives 2, and the rest 7. A second tree adds 2."""
    model = NativePairModel.from_state(
        {
            "version": np.array(1),
            "n_features": np.array(1),
            "n_splits": np.array([2, 0]),
            "splits": np.array([4 * 2 + 1, 4 * 0 + 3], np.uint8),
            "thresholds": np.array([0, 5], np.float32),
            "leaves": np.array([0, 1, 2, 1], np.uint8),
            "leaf_values": np.array([-1.0, 2.0, 7.0]),
        }
    )
    assert model.paired_differences([[1], [5], [6]], [[1], [0], [0]]).tolist() == [1, 4, 9]


def test_a_saved_forest_is_under_a_tenth_of_scikit_learns():
    i, j = np.divmod(np.arange(1600), 40)
    tree = ExtraTreeRegressor().fit(np.hstack([X[i], X[j], X[i] - X[j]]), Y[i] - Y[j])
    forest = NativePairModel(ExtraTreesRegressor(20)).fit(X, Y)
    assert len(pickle.dumps(forest)) < 20 * len(pickle.dumps(tree)) / 10


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("version", lambda a: a + 1, "format 3"),
        ("n_features", lambda a: a - 14, "column"),
        ("n_splits", lambda a: a + np.array([1, -1]), "form a tree"),
        ("n_splits", lambda a: -a, "size"),
        ("splits", lambda a: a | 3, "form a tree"),
        ("splits", lambda a: a.astype(float), "wrong type"),
        ("thresholds", lambda a: a[1:], "sizes disagree"),
        ("leaf_values", lambda a: a[:1], "no value"),
        ("leaf_values", lambda a: a * np.nan, "not finite"),
        ("leaf_values", lambda a: np.full_like(a, 1e308), "too large"),
        ("thresholds", lambda a: a.astype(np.float16), "wrong type"),
    ],
)
def test_damage_is_named(state, name, damage, message):
    with pytest.raises(InputError, match=message):
        NativePairModel.from_state(state | {name: damage(state[name])})


def test_a_missing_array_is_named(state):
    for name in state:
        with pytest.raises(InputError, match=f"{name} is missing"):
            NativePairModel.from_state({key: array for key, array in state.items() if key != name})


@settings(max_examples=200)
@given(
    name=st.sampled_from(["splits", "leaves", "n_splits"]), place=st.integers(0, 99), byte=st.integers(0, 255)
)
def test_a_changed_byte_is_refused_or_harmless(state, name, place, byte):
    damaged = state[name].copy()
    damaged.view(np.uint8)[place % damaged.nbytes] = byte
    try:
        model = NativePairModel.from_state(state | {name: damaged})
    except InputError:
        return
    assert np.abs(model.differences(X, X)).max() <= 2 * np.abs(state["leaf_values"]).max()
