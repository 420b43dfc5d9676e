import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

from pdl_core import PairwiseDifferenceRegressor as PDR
from pdl_core import load_model, save_model

VALUES, Y = make_friedman1(50, 5, random_state=0)
X = pd.DataFrame(VALUES * [1, 1, 1, 1e-9, 1], columns=list("abcde"))


@pytest.mark.parametrize("pairs", ["all", "local"])
@pytest.mark.parametrize(
    "params",
    [
        {"estimator": ExtraTreesRegressor(3), "weighting": lambda evidence: 1 / evidence.errors},
        {"estimator": HistGradientBoostingRegressor(max_iter=3), "pair_features": "difference"},
        {"estimator": ExtraTreesRegressor(2), "engine": "sklearn", "pair_features": "concatenation"},
        {"estimator": Ridge(), "weighting": "L2", "weighting_params": {"l2": np.float64(0.5)}},
    ],
)
def test_a_loaded_model_predicts_explains_and_learns_weights_as_before(tmp_path, pairs, params):
    model = PDR(pairs=pairs, random_state=0, **params).fit(X[:40], Y[:40])
    save_model(model, tmp_path / "m.pdl")
    loaded = load_model(tmp_path / "m.pdl")
    np.testing.assert_array_equal(loaded.predict(X, return_std=True), model.predict(X, return_std=True))
    pd.testing.assert_frame_equal(loaded.explain(X[:3]), model.explain(X[:3]))
    for each in (model, loaded):
        each.learn_anchor_weights(X[40:], Y[40:], "NegativeError")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(X[list("bacde")])


@pytest.fixture(scope="module")
def state():
    return PDR(ExtraTreesRegressor(2), pairs="local", random_state=0).fit(X, Y).get_state()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("weights", lambda a: 2 * a),
        ("indices", lambda a: a - 1),
        ("local/X", lambda a: a * np.nan),
        ("local/version", lambda a: a + 1),
        ("local/rows", lambda a: a[::-1]),
        ("local/of_row", lambda a: a + 1),
        ("local/weights", lambda a: 0 * a),
        ("local/spreads", lambda a: -a),
        ("local/relevance", lambda a: 0 * a),
        ("local/trend", lambda a: a * 1e300),
        ("local/reach", lambda a: 0 * a),
        ("local/stretch", lambda a: 100 * a),
        ("local/trees/n_features", lambda a: a + 1),
        ("local/trees/factors", lambda a: 0 * a),
    ],
)
def test_impossible_values_are_refused(state, name, damage):
    with pytest.raises(ValueError, match=r"range|sum|impossible|suit|format|damaged"):
        PDR.from_state(state | {name: damage(state[name])})
