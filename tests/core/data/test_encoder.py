import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from pdl_core import InputError
from pdl_core.data import TableEncoder

pytestmark = pytest.mark.filterwarnings("ignore::pdl_core.data.InputNotice")
RAW = pd.DataFrame(
    {
        "town": ["b", "a", None, "a"],
        "rooms": pd.array([1, None, 3, 5], "Int64"),
        "lift": [True, False, True, False],
        "sold": pd.to_datetime(["2024-01-01", "2024-01-03", None, "2024-01-05"], utc=True),
        "text": ["1.5", "?", "2.5", "3.5"],
    }
)


def test_it_matches_scikit_learn_on_held_out_rows():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(50, 9, (60, 2)), columns=["u", "v"]).mask(random.random((60, 2)) < 0.2)
    table["c"] = pd.Categorical([*random.choice(list("abc"), 55), *"zzzzz"])
    reference = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), ["u", "v"]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["c"]),
    )
    encoder = TableEncoder().fit(table[:40])
    assert_allclose(
        encoder.transform(table[40:]), reference.fit(table[:40]).transform(table[40:]), atol=1e-12
    )
    assert encoder.feature_sources_ == ["u", "v", "c", "c", "c"]


def test_raw_frames():
    encoder = TableEncoder().fit(RAW)
    steps = np.sqrt(2) * np.array([-1, 0, 0, 1])
    expected = np.column_stack(
        [steps, [1, -1, 1, -1], steps, steps, [0, 0, 1, 0], [0, 1, 0, 1], [1, 0, 0, 0]]
    )
    assert_allclose(encoder.transform(RAW), expected)
    assert list(encoder.get_feature_names_out()) == [
        "rooms",
        "lift",
        "sold",
        "text",
        "town=",
        "town=a",
        "town=b",
    ]


def test_a_saved_encoder_matches_columns_by_name():
    encoder = TableEncoder().fit(RAW)
    state = json.loads(json.dumps(encoder.get_state()))
    shuffled = RAW[RAW.columns[::-1]].assign(extra=1)
    assert_array_equal(TableEncoder.from_state(state).transform(shuffled), encoder.transform(RAW))
    with pytest.raises(InputError, match="lacks the column 'lift'"):
        encoder.transform(RAW.drop(columns="lift"))
    with pytest.raises(InputError, match="damaged"):
        TableEncoder.from_state(state | {"statistics": [[1], [1], [1]]})


def test_the_most_frequent_levels_get_the_columns():
    table = pd.DataFrame({"c": ["x"] * 3 + ["y"] * 2 + list("abcde")})
    assert TableEncoder(max_levels=2).fit_transform(table).sum(axis=0).tolist() == [3, 2]


def test_bad_cells_are_named():
    with pytest.raises(InputError, match=r"column 'x', row 2: 'oops' is not a number.*category dtype"):
        TableEncoder().fit(pd.DataFrame({"x": [1, 2, "oops", 4]}))
    with pytest.raises(InputError, match="'x1' holds infinity"):
        TableEncoder().fit([[1, np.inf]])


@given(arrays(float, (8, 3), elements=st.floats(allow_infinity=False)))
def test_the_output_is_finite_for_any_numbers(X):
    assert np.isfinite(TableEncoder().fit(X[:4]).transform(X)).all()


def test_scikit_learns_estimator_checks():
    results = check_estimator(TableEncoder(), on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
