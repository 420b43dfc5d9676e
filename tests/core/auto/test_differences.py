from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from pdl_core import AutoDifferenceRegressor as Auto
from pdl_core import InputError, load_model

pytestmark = pytest.mark.filterwarnings("ignore::pdl_core.data.InputNotice")

rng = np.random.default_rng(0)
X = rng.uniform(0, 1, (1100, 3))
y = np.sin(7 * X[:, 0]) * np.cos(5 * X[:, 1]) + X[:, 2] + rng.normal(0, 0.05, 1100)
FROM, TO = X[100:600], X[600:]


@pytest.fixture(scope="module")
def model():
    return Auto.from_state(*Auto(random_state=0).fit(X[:100], y[:100]).get_state())


def test_it_is_the_difference_of_the_predictions_and_exactly_antisymmetric(model):
    forth, back = model.predict_difference(FROM, TO), model.predict_difference(TO, FROM)
    assert list(forth) == ["difference", "lower", "upper", "p_higher"]
    np.testing.assert_allclose(forth["difference"], model.predict(TO) - model.predict(FROM), atol=1e-9)
    np.testing.assert_array_equal(forth[["difference", "lower"]], -back[["difference", "upper"]])
    np.testing.assert_allclose(forth["p_higher"] + back["p_higher"], 1)


def test_equal_rows_differ_by_nothing(model):
    same = model.predict_difference(FROM, FROM)
    assert (set(same["difference"]), set(same["p_higher"])) == ({0}, {0.5})


def test_intervals_cover_and_are_narrower_for_neighbours(model):
    widths = []
    for to in (np.arange(600, 1100), 600 + KDTree(TO).query(FROM)[1]):
        table, truth = model.predict_difference(FROM, X[to]), y[to] - y[100:600]
        assert 0.83 < np.mean((table["lower"] <= truth) & (truth <= table["upper"])) < 0.98
        assert table["p_higher"].mean() == pytest.approx(np.mean(truth > 0), abs=0.06)
        assert np.mean(truth[table["p_higher"] > 0.9] > 0) > 0.85
        widths.append((table["upper"] - table["lower"]).mean())
    assert widths[1] < 0.8 * widths[0]


def test_one_row_is_compared_with_many_and_other_counts_are_refused(model):
    many = pd.DataFrame(TO[:3], index=[7, 8, 9])
    table = model.predict_difference(FROM[:1], many)
    pd.testing.assert_frame_equal(table, model.predict_difference(FROM[[0, 0, 0]], many))
    assert table.index.tolist() == model.predict_difference(many, FROM[:1]).index.tolist() == [7, 8, 9]
    with pytest.raises(InputError, match="2 rows with 3"):
        model.predict_difference(FROM[:2], many)


def test_a_model_of_the_first_version_flags_rows_and_saves_but_cannot_compare():
    sample = Path(__file__).parents[2] / "stored" / "model-1"
    old, rows = load_model(sample / "model.pdl"), pd.read_csv(sample / "predictions.csv")
    with pytest.raises(InputError, match="fit it again"):
        old.predict_difference(rows, rows)
    pd.testing.assert_frame_equal(
        Auto.from_state(*old.get_state()).predict_table(rows), old.predict_table(rows)
    )
    far = rows.assign(**{old.encoder_.feature_sources_[0]: 1e9})
    assert old.predict_table(far, flags=True)["flag"].str.contains("ran from").all()
