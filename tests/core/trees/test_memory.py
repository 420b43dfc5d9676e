import tracemalloc

import numpy as np
import pytest
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)

from pdl_core.trees import NativePairModel, estimate_bytes, warm_up

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(150, 6)), RNG.normal(size=150)


def peak_bytes(estimator, *, keep_model):
    warm_up(estimator)
    model = NativePairModel(estimator)
    tracemalloc.start()
    try:
        model.fit(X, Y) if keep_model else model.fit_differences(X, Y, X[:2])
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "estimator",
    [
        ExtraTreesRegressor(20),
        RandomForestRegressor(10),
        GradientBoostingRegressor(n_estimators=5),
        HistGradientBoostingRegressor(max_iter=5),
    ],
    ids=lambda e: type(e).__name__,
)
@pytest.mark.parametrize("keep_model", [True, False])
def test_the_estimate_is_near_what_is_allocated(estimator, keep_model):
    estimate = estimate_bytes(estimator, len(X) ** 2, X.shape[1], keep_model=keep_model)
    assert 0.6 < estimate / peak_bytes(estimator, keep_model=keep_model) < 1.6


def test_dropping_trees_keeps_memory_flat():
    few, many = (peak_bytes(ExtraTreesRegressor(n), keep_model=False) for n in (3, 30))
    assert many < 1.1 * few


def test_a_hopeless_size_is_estimated_without_overflow():
    assert estimate_bytes(ExtraTreesRegressor(), np.int64(10**18), 20, keep_model=True) > 2400 * 10**18
