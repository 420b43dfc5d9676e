import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1

from pdl_core import DNNRegressor
from pdl_core.outliers import WildCellWarning, find_code, find_wild_cells

X, y = make_friedman1(400, 5, noise=0.3, random_state=0)


def found(X, y):
    return [(cell.row, cell.column) for cell in find_wild_cells(X, y, list("abcde"))]


@pytest.mark.parametrize("n", [12, 60, 400])
@pytest.mark.parametrize("value", [999.0, -999.0, 1e9, 1.7e308])
def test_a_wild_cell_is_found_in_a_feature_and_in_the_target(n, value):
    features, target = X[:n].copy(), y[:n].copy()
    features[3, 1], features[4, 1], target[7] = value, np.nan, value
    assert found(features, target) == [(3, "b"), (7, None)]


def test_a_slipped_decimal_point_and_a_repeated_code_are_found():
    assert found(X, np.where(np.arange(400) == 5, 150, y)) == [(5, None)]
    assert found(X, np.where(np.arange(400) < 4, 99999, y)) == [(row, None) for row in range(4)]


def test_a_large_specimen_a_cluster_and_a_rare_level_are_data():
    features, target = X.copy(), y.copy()
    features[0, 0], target[0] = 9, 200
    assert found(features, target) == []
    assert found(X, np.where(np.arange(400) < 40, 99999, y)) == []
    assert found(np.eye(400, 5), y) == []


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.lognormal(0, 3, n),
        lambda rng, n: rng.pareto(1, n),
        lambda rng, n: rng.standard_t(2, n),
    ],
    ids=["lognormal", "Pareto", "Student"],
)
def test_heavy_tails_are_seldom_taken_for_errors(draw):
    rng = np.random.default_rng(0)
    assert np.mean([bool(found(X[:n], draw(rng, n))) for n in [30, 200] * 100]) <= 0.02


@pytest.mark.filterwarnings("ignore:Clipping")
@pytest.mark.parametrize("column", ["a", "target"])
def test_dnnr_fits_as_if_the_row_were_not_there_and_remembers_it(column):
    table = pd.DataFrame(X[:60], columns=list("abcde")).assign(target=y[:60])
    clean = table.drop(index=2)
    table.loc[2, column] = 1e9
    target = table.pop("target")
    with pytest.warns(WildCellWarning, match=r"position 2: .* is 1e\+09"):
        model = DNNRegressor(random_state=0, drop_wild=True).fit(table, target)
    queries = table[3:]
    without = DNNRegressor(random_state=0).fit(clean.drop(columns="target"), clean["target"])
    for one in (model, DNNRegressor.from_state(model.get_state())):
        np.testing.assert_array_equal(one.predict(queries), without.predict(queries))
        assert one.explain(queries).neighbors[:, 0].tolist() == list(range(3, 60))
        assert one.wild_cells_ == model.wild_cells_
    assert DNNRegressor(drop_wild=False).fit(table, target).wild_cells_ == []
    with pytest.warns(WildCellWarning, match="Kept 1 row"):
        bounded = DNNRegressor(random_state=0).fit(table, target)
    new = pd.DataFrame(X[60:], columns=table.columns)
    assert 2 in bounded.explain(new).neighbors
    errors = [np.abs(one.predict_flagged(new)[0] - y[60:]).mean() for one in (bounded, without)]
    assert errors[0] < 1.25 * errors[1]


@pytest.mark.parametrize(
    ("others", "repeated", "is_code"),
    [
        ((0, 5000), -999, True),
        ((-20, 35), -99.9, True),
        ((0, 12), -200, True),
        ((0, 12), -888, True),
        ((0, 12), -32768, True),
        ((20, 25), -78, False),
        ((20, 25), -196, False),
        ((0.1, 0.3), -4.36, False),
        ((18, 90), 999, True),
        ((99, 499), 999, False),
        ((1, 6), 99, False),
        ((1000, 1010), 0, False),
        ((-90, 90), -99, False),
    ],
)
def test_a_code_is_told_from_a_price_a_hit_and_a_zero(others, repeated, is_code):
    assert find_code(np.r_[np.linspace(*others, 20), [repeated] * 6]) == (repeated if is_code else None)
