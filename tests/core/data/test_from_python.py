"""A table from Python is read as the command reads its file."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from pdl_core import InputError, read_table
from pdl_core.data import DataSpec, InputNotice, TableEncoder, keep_columns, load
from pdl_core.data.checks import check_row_order, validate_numbers
from pdl_core.data.spellings import aliases

pytestmark = pytest.mark.filterwarnings("ignore::pdl_core.data.InputNotice")
X = pd.DataFrame(
    {
        "no": range(1, 25),
        "sample": [f"S{k:02}" for k in range(24)],
        "dose": np.arange(24) % 5 / 2,
        "metal": ["Pd", "Co", "CO"] * 7 + ["pd ", "PD", "Pd"],
        "blank": np.nan,
    }
)


def test_python_and_a_file_give_the_same_features_and_notices(tmp_path):
    X.assign(target=np.arange(24) % 7).to_csv(tmp_path / "t.csv", index=False)
    dataset, encoder = load(DataSpec(str(tmp_path / "t.csv")), tmp_path), TableEncoder()
    with pytest.warns(InputNotice) as warned:
        matrix = encoder.fit_transform(X)
    assert list(encoder.get_feature_names_out()) == ["dose", "metal=CO", "metal=Co", "metal=Pd"]
    assert_array_equal(matrix, TableEncoder().fit_transform(dataset.X, schema=dataset.schema))
    assert [str(one.message) for one in warned] == encoder.notices_
    assert [text.split(";")[0] for text in encoder.notices_] == [
        text.split(";")[0] for text in dataset.notices
    ]
    assert "::" not in "".join(encoder.notices_) and "keep_columns" in encoder.notices_[0]


def test_a_column_that_read_table_was_told_is_nominal_stays_so(write):
    table = read_table(write("zip,y\n01067,1.5\nn/a,7\n50667,2\n"), nominal="zip")
    assert list(TableEncoder().fit(table).get_feature_names_out()) == ["y", "zip=", "zip=01067", "zip=50667"]


def test_new_rows_may_have_the_left_out_columns_or_not():
    encoder = TableEncoder()
    matrix = encoder.fit_transform(X)
    assert list(encoder.feature_names_in_) == list(X) and encoder.n_features_in_ == 5
    for rows in (X.assign(no=1), X[["metal", "dose"]], X.to_numpy(), pd.DataFrame(X.to_numpy())):
        assert_array_equal(encoder.transform(rows), matrix)


def test_kept_columns_and_an_arrays_numbers_are_used_as_they_are():
    encoder = TableEncoder().fit(keep_columns(X, "no", "metal")[2:])
    assert encoder.feature_sources_ == ["no", "dose", *["metal"] * 5]
    assert TableEncoder().fit_transform(X[["no", "dose", "blank"]].to_numpy()).shape == (24, 3)


@pytest.mark.parametrize(
    ("counts", "merged"),
    [
        ({"Pd": 9, "pd": 8, "PD": 7}, {"pd": "Pd", "PD": "Pd"}),
        ({"Ni": 9, "NI": 8, "No": 9, "NO": 8}, {"NI": "Ni", "NO": "No"}),
        ({"Water": 5, "WATER": 6, "Pd/C": 3, "Pd / C": 1}, {"Water": "WATER", "Pd / C": "Pd/C"}),
        ({"A": 30, "a": 1}, {"a": "A"}),
        ({"Co": 30, "CO": 1, "C O": 1, "CoCl2": 1, "COCl2": 1}, {"CO": "C O"}),
        ({"AA": 9, "Aa": 18, "aa": 9, "5 mM": 1, "5 mm": 9, "1 1/2": 4, "11/2": 1}, {}),
        ({"C1CCCCC1": 9, "c1ccccc1": 1}, {}),
    ],
)
def test_spellings_are_one_level_unless_both_are_real(counts, merged):
    assert aliases(counts) == merged


def test_a_target_in_another_order_is_refused():
    y = pd.Series(np.arange(24.0))
    with pytest.raises(InputError, match="same index in another order"):
        check_row_order(X[::-1], None, y)
    with pytest.raises(InputError, match="same index in another order"):
        validate_numbers(Ridge(), X[["dose"]], y[::-1])
    for rows, target in ((X[::-1], y[::-1]), (X[12:], y[:12]), (X[::-1], y.to_numpy())):
        assert_array_equal(validate_numbers(Ridge(), rows[["dose"]], target)[1], target)


def test_sparse_input_equals_dense():
    columns = make_column_transformer((OneHotEncoder(), ["sample"]), ("passthrough", ["dose"]))
    matrix = columns.fit_transform(X)
    assert sparse.issparse(matrix)
    dense = TableEncoder().fit_transform(matrix.toarray())
    assert_array_equal(make_pipeline(columns, TableEncoder()).fit(X).transform(X), dense)
    assert_array_equal(validate_numbers(Ridge(), matrix), matrix.toarray())
    with pytest.raises(InputError, match="more than 200,000,000 cells"):
        TableEncoder().fit(sparse.eye(20_000))


@pytest.mark.parametrize("cells", [X["metal"], X["metal"].astype("category"), pd.Timestamp("2024-01-01")])
def test_an_estimator_of_numbers_names_a_column_of_text_and_the_way_on(cells):
    with pytest.raises(
        InputError, match=r"Ridge takes only numbers, and column 'c' holds.*ConformalRegressor"
    ):
        validate_numbers(Ridge(), X[["dose"]].assign(c=cells), dtype=np.float64)


def test_rows_that_kept_their_header_unit_go_to_a_model_whose_table_lost_it(tmp_path):
    (tmp_path / "t.csv").write_text("mass,size\nkg,m\n" + "".join(f"{k + 0.5},{k % 4}\n" for k in range(20)))
    table = read_table(tmp_path / "t.csv")
    bare = pd.DataFrame(table.to_numpy(), columns=list(table))
    encoder = TableEncoder().fit(bare)
    with pytest.warns(InputNotice, match="'mass' had no unit in training"):
        assert_array_equal(encoder.transform(table), encoder.transform(bare))
    with pytest.raises(InputError, match="without a unit"):
        TableEncoder().fit(bare / 1000).transform(table)


def test_an_array_holds_an_ordinal_columns_levels_if_they_are_numbers():
    table = pd.DataFrame({"rpm": pd.Categorical([200, 50, 800] * 4, [50, 200, 800], ordered=True)})
    encoder = TableEncoder().fit(table)
    assert_array_equal(encoder.transform(table.to_numpy(float)), encoder.transform(table))


def test_ordinal_levels_may_differ_in_case_alone():
    table = pd.DataFrame({"gene": pd.Categorical(["aa", "Aa", "AA"] * 4, ["aa", "Aa", "AA"], ordered=True)})
    assert TableEncoder().fit_transform(table)[:3, 0] == pytest.approx(np.array([-1, 0, 1]) * 1.5**0.5)


def test_genotypes_stay_apart_and_numbered_names_do_not():
    assert aliases({"AABB": 9, "AaBb": 12, "aabb": 8}) == {}
    assert aliases({"P1": 9, "p1": 8}) == {"p1": "P1"}


def test_a_group_in_two_spellings_is_one_group_and_says_so(tmp_path):
    table = pd.DataFrame({"who": ["P1", "p1", "P2", "P3"] * 6, "x": X["dose"], "target": np.arange(24) % 7})
    table.to_csv(tmp_path / "t.csv", index=False)
    dataset = load(DataSpec(str(tmp_path / "t.csv"), group="who"), tmp_path)
    assert len(set(dataset.groups)) == 3 and "In 'who', 'p1' is the group 'P1'." in dataset.notices


@pytest.mark.parametrize(
    "added",
    [
        "difference lower upper p_higher",
        "prediction_input lower_input upper_input prediction lower upper p_better",
        "prediction lower_input upper_input difference lower upper p_higher",
    ],
)
def test_whatever_pdlab_wrote_is_no_feature(added):
    table = pd.DataFrame(
        np.random.default_rng(0).normal(size=(20, len(added.split()))), columns=added.split()
    )
    assert list(TableEncoder().fit(table.assign(dose=X["dose"])).get_feature_names_out()) == ["dose"]


def test_the_first_column_of_a_file_without_a_header_is_not_taken_for_an_index(tmp_path):
    (tmp_path / "t.csv").write_text("".join(f"{k * k + 7},{k % 4}.5\n" for k in range(20)))
    assert list(TableEncoder().fit(read_table(tmp_path / "t.csv")).get_feature_names_out()) == [
        "column_1",
        "column_2",
    ]
