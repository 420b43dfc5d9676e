import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor

from pdl_core import PairwiseDifferenceRegressor as PDR
from pdl_core.pairwise import predict_once
from pdl_core.trees.rescaling import Rescaling

RNG = np.random.default_rng(0)
CAUSE, NOISE = RNG.random((2, 70))
DISGUISES = {
    "nano": CAUSE * 1e-9,
    "far below float32": CAUSE * 1e-60,
    "timestamps": 1.7e9 + 20 * CAUSE,
    "near one": 1 + 1e-9 * CAUSE,
    "decades": 10 ** (-14 + 8 * CAUSE),
    "nano with a code for unknown": np.append(-999, CAUSE[1:] * 1e-9),
}


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize(
    "params",
    [
        {"estimator": ExtraTreesRegressor(5)},
        {"estimator": ExtraTreesRegressor(10), "pairs": "local"},
        {"estimator": GradientBoostingRegressor(n_estimators=10, learning_rate=0.5), "engine": "sklearn"},
    ],
    ids=["native", "local", "sklearn"],
)
def test_a_feature_that_float32_would_lose_is_learned(disguise, params):
    X = np.column_stack([DISGUISES[disguise], NOISE])
    predicted = PDR(random_state=0, **params).fit(X[:50], CAUSE[:50]).predict(X[50:])
    assert np.abs(predicted - CAUSE[50:]).mean() < 0.4 * np.abs(CAUSE[50:] - 0.5).mean()


def test_one_pass_rescales_as_a_kept_model_does():
    X, forest = np.column_stack([CAUSE * 1e-9, NOISE]), ExtraTreesRegressor(2)
    Q = np.vstack([X[50:], [1e30, 0]])
    kept = PDR(forest, random_state=0).fit(X[:50], CAUSE[:50]).predict_per_anchor(Q)
    np.testing.assert_array_equal(
        predict_once(forest, X[:50], CAUSE[:50], Q, random_state=0).per_anchor, kept
    )


@pytest.mark.parametrize("n_rows", [2, 30, 20_000])
def test_ordinary_columns_are_left_alone(n_rows):
    rng = np.random.default_rng(n_rows)
    columns = [
        rng.normal(size=n_rows),
        rng.lognormal(0, 3, n_rows),
        rng.integers(1990, 2030, n_rows),
        rng.integers(2, size=n_rows),
        np.full(n_rows, 1e-12),
        rng.choice([0.1 + 0.2, 0.3, 0.5], n_rows),
        rng.choice([np.nan, 1.0, 2.0], n_rows),
    ]
    assert Rescaling.fit(np.column_stack(columns)) is None
