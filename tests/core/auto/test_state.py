import numpy as np
import pytest

from pdl_core import AutoDifferenceRegressor as Auto


@pytest.fixture(scope="module")
def state():
    X = np.random.default_rng(0).lognormal(size=(15, 2))
    return Auto(random_state=0).fit(X, X.prod(axis=1)).get_state()


@pytest.mark.parametrize(
    "name",
    [
        "weights",
        "target",
        "calibration/mix",
        "calibration/ratios",
        "differences/ratios",
        "differences/scales",
        "range/ranges",
        "range/far",
        "kernel/parameters",
        "log-kernel/target",
        "dnnr/scales",
        "anchor_scores",
    ],
)
def test_impossible_values_of_the_right_shape_are_refused(state, name):
    header, arrays = state
    with pytest.raises(ValueError, match=r"range|impossible|negative"):
        Auto.from_state(header, {**arrays, name: -arrays[name]})


@pytest.mark.parametrize(
    "change",
    [
        {"levels": [2, 1]},
        {"target_limits": [1, 0]},
        {"training": {"wild_cells": [[15, None, 9, 0, 1]], "codes": [], "complete": [True, True]}},
    ],
)
def test_an_impossible_header_is_refused(state, change):
    with pytest.raises(ValueError, match=r"impossible|limit|range"):
        Auto.from_state(state[0] | change, state[1])
