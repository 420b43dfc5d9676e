"""Roles, the checks on the target, the fingerprint, and bringing new rows to a schema."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from pdl_core import InputError
from pdl_core.data import Dataset, DataSpec, Schema, load

N = 24
TABLE = pd.DataFrame(
    {
        "sample_id": np.arange(N) * 7 + 100,
        "code": [f"A{i:03}" for i in range(N)],
        "remark": [f"seen by the clerk on day {i % 12}" for i in range(N)],
        "area": np.linspace(10.5, 80, N).round(2),
        "zip": ["01067", "50667", "80331"] * 8,
        "wear": ["none", "some", "much", "Some"] * 6,
        "sold": pd.date_range("2024-01-01", periods=N, freq="5D").strftime("%d/%m/%Y"),
        "batch": np.repeat(["p", "q", "r", "s"], 6),
        "nothing": np.nan,
        "Price": np.arange(N) % 7 * 1.5,
    }
)
ROLES = {
    "nominal": ("zip",),
    "ordinal": {"wear": ("none", "some", "much")},
    "group": "batch",
    "target": "price",
}


@pytest.fixture
def load_table(write, tmp_path):
    return lambda table, **options: load(DataSpec(str(write(table.to_csv(index=False))), **options), tmp_path)


def test_columns_get_their_roles(load_table):
    dataset = load_table(TABLE, **ROLES)
    assert (dataset.name, dataset.target) == ("table", "Price")
    assert dataset.X.dtypes.astype(str).to_dict() == {
        "area": "float64",
        "zip": "category",
        "wear": "float64",
        "sold": "float64",
    }
    assert dataset.X["zip"][0] == "01067"
    assert dataset.X["wear"][:4].tolist() == [0, 1, 2, 1]
    assert dataset.X["sold"][:2].tolist() == [19723, 19728]
    assert dataset.groups.tolist() == np.repeat(range(4), 6).tolist()
    told = " ".join(dataset.notices)
    for phrase in (
        "'sample_id', which looks like an id",
        "'code', which looks like an id",
        "free text",
        "is empty",
    ):
        assert phrase in told


def test_columns_can_be_kept_and_dropped_in_the_source(write, tmp_path):
    path = write(TABLE.assign(area=["oops", *range(N - 1)]).to_csv(index=False))
    source = f"{path}::target=last::keep=sample_id::drop=area,zip,sold,batch::ordinal=wear:much,some,none"
    X = load(DataSpec(source), tmp_path).X
    assert list(X) == ["sample_id", "wear"] and X["wear"][0] == 2


def test_a_row_counter_is_an_id_unless_it_is_a_time_or_the_only_feature(load_table):
    table = pd.DataFrame({"n": range(1, N + 1), "day": range(1, N + 1), "target": TABLE["Price"]})
    assert list(load_table(table).X) == ["day"]
    assert list(load_table(table.drop(columns="day")).X) == ["n"]


def test_doubtful_features_get_a_notice(load_table):
    table = TABLE[["wear", "Price"]].assign(plot_id=np.arange(N) // 2)
    spelling, replicates = load_table(table, target="Price").notices
    assert "'some' is read as 'Some'" in spelling and "::group=plot_id" in replicates


def test_rows_without_a_target_are_dropped_and_counted(load_table):
    table = TABLE[["area", "Price"]].copy()
    table.loc[[0, 5], "Price"] = table.loc[1, "area"] = np.nan
    dataset = load_table(table, target="Price")
    assert len(dataset.y) == N - 2 and np.isnan(dataset.X["area"][0])
    assert dataset.notices == ("Left out 2 of 24 rows, which have no 'Price'.",)


def test_rows_without_a_result_stay_available_by_line(load_table):
    table = TABLE[["code", "area", "wear", "Price"]].astype({"Price": object})
    table.loc[[1, 4, 6, 9], "Price"] = table.loc[6, ["area", "wear"]] = None
    table.loc[9, "wear"] = "no level"
    dataset = load_table(table, target="Price", ordinal=ROLES["ordinal"])
    assert dataset.pending.to_dict("index") == {3: {"area": 13.52, "wear": 1}, 6: {"area": 22.59, "wear": 0}}
    assert dataset.row_name(1) == "row 4 (code A002)"
    assert load_table(TABLE, **ROLES).pending.shape == (0, 4)


def test_new_rows_have_lines_ids_and_the_target_in_its_unit(load_table, write):
    table = TABLE[["code", "area"]].assign(mass=[f"{k % 7} kg" for k in range(N)])
    schema = load_table(table, target="mass").schema
    rows = schema.read_rows(write("Batch 2\n\ncode,area,Mass\nB1,5.5,500 g\n\nB2,7,tbd\n", "new.csv"))
    assert [rows.row_name(j) for j in range(2)] == ["row 4 (code B1)", "row 6 (code B2)"]
    np.testing.assert_array_equal(rows.y, [0.5, np.nan])
    assert schema.read_rows(write("area,mass\n5.5,3 m\n", "new.csv")).y is None


def test_what_pdlab_wrote_is_no_feature_and_its_apostrophes_are_undone(load_table):
    groups = ["-OH", "'-OH", "=O"] * 8
    written = {
        "'-logP": TABLE["area"],
        "group": groups,
        "prediction": 1.5,
        "lower": 1,
        "upper": 2,
        "flag": "",
    }
    X = load_table(pd.DataFrame(written).assign(target=TABLE["Price"])).X
    assert list(X) == ["-logP", "group"] and X["group"].value_counts().to_dict() == {"-OH": 16, "=O": 8}


def test_a_slip_in_its_spelling_does_not_split_a_group(load_table):
    batches = ["lot a"] * 11 + ["Lot A"] + ["lot b"] * 12
    assert load_table(TABLE.assign(batch=batches), **ROLES).groups.tolist() == [0] * 12 + [1] * 12


@given(st.randoms(use_true_random=False), st.floats(1e-3, 1e3))
def test_copies_share_the_content_hash(random, unit):
    X = pd.DataFrame(
        {"a": np.arange(12.0) / 7, "b": [np.nan, 0.0, 3.0] * 4, "c": pd.Categorical([*"uv"] * 6)}
    )
    y = np.arange(12.0) % 5
    original = Dataset("one", X, y).content_hash
    rows, columns = random.sample(range(12), 12), random.sample(range(3), 3)
    copy = X.iloc[rows, columns].set_axis([*"pqr"], axis=1)
    assert Dataset("two", copy, unit * y[rows] + 32).content_hash == original
    swapped = X.copy()
    swapped.loc[2, ["a", "b"]] = X.loc[2, ["b", "a"]].tolist()
    others = [(X, np.roll(y, 1)), (X.assign(a=y), X["a"].to_numpy()), (X[1:], y[1:]), (swapped, y)]
    others += [(X.assign(a=np.roll(X["a"], 1)), y), (X.assign(c=pd.Categorical([*"uuv"] * 4)), y)]
    assert original not in {Dataset("other", *other).content_hash for other in others}


def test_without_a_header_the_last_column_is_the_target(write, tmp_path):
    dataset = load(DataSpec(str(write(TABLE[["area", "Price"]].to_csv(index=False, header=False)))), tmp_path)
    assert dataset.y.tolist() == TABLE["Price"].tolist() and "last column" in dataset.notices[0]
    assert dataset.schema.read_rows(write("12.5\n13\n", "new.txt")).X.to_dict("list") == {
        "column_1": [12.5, 13]
    }


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {"target": None}, "no target: name one"),
        (TABLE, {"target": "prize"}, "did you mean 'Price'"),
        (TABLE.assign(PRICE=1), {}, "could be 'Price' or 'PRICE'"),
        (TABLE.assign(Price=3), {}, "constant"),
        (TABLE.assign(Price=np.nan), {}, "has no values"),
        (TABLE.assign(Price=TABLE["batch"]), {}, "not numeric: column 'Price', row 2: 'p'"),
        (TABLE.assign(Price=TABLE["sold"]), {}, "not numeric"),
        (TABLE.assign(Price=[1, np.inf] * 12), {}, "column 'Price', row 3: the value is infinite"),
        (TABLE.assign(area=[1, 2, -np.inf] * 8), {}, "column 'area', row 4: the value is infinite"),
        (TABLE[:9], {}, "too few rows: 9"),
        (TABLE[["code", "Price"]], {}, "no feature columns.*'code'"),
        (TABLE, {"ordinal": {"wear": ("none", "some")}}, "row 4: 'much' is none of its declared levels"),
        (TABLE, {"drop": ("Price",)}, "cannot also be declared dropped"),
        (TABLE, {"drop": ("aera",)}, "did you mean 'area'"),
        (TABLE, {"group": "nothing"}, "no value in row 2"),
    ],
)
def test_an_unusable_table_gets_one_line(load_table, table, options, message):
    with pytest.raises(InputError, match=message) as error:
        load_table(table, **{"target": "price", **options})
    assert "\n" not in str(error.value)


def test_infinite_values_can_be_declared_missing(load_table):
    dataset = load_table(TABLE.assign(area=[1, 2, -np.inf] * 8), target="Price", missing=("inf", "-inf"))
    assert dataset.X["area"].isna().sum() == 8


def test_the_fingerprint_follows_the_content_only(load_table, tmp_path):
    first = load_table(TABLE, **ROLES).fingerprint
    TABLE.rename(columns={"area": "size"}).to_parquet(path := tmp_path / "other.parquet")
    assert load(DataSpec(str(path), **ROLES), tmp_path).fingerprint == first
    changes = [TABLE.assign(area=TABLE["area"] + 1e-9), TABLE.assign(batch=["p", "q"] * 12), TABLE[::-1]]
    assert first not in {load_table(table, **ROLES).fingerprint for table in changes}


def test_ordered_categories_are_ordinal(tmp_path):
    wear = pd.Categorical(TABLE["wear"].str.lower(), ["none", "some", "much"], ordered=True)
    pd.DataFrame({"wear": wear, "target": TABLE["Price"]}).to_parquet(path := tmp_path / "table.parquet")
    assert load(DataSpec(str(path)), tmp_path).X["wear"][:3].tolist() == [0, 1, 2]


@pytest.fixture
def schema(load_table):
    return Schema.from_dict(json.loads(json.dumps(load_table(TABLE, **ROLES).schema.to_dict())))


def test_a_saved_schema_gives_the_training_features_again(schema, load_table):
    assert_frame_equal(
        schema.apply(TABLE[TABLE.columns[::-1]].drop(columns="Price")), load_table(TABLE, **ROLES).X
    )


def test_one_new_row_follows_the_training_conventions(schema, write):
    rows = schema.read_rows(write("ZIP;sold;wear;area;extra\n01067;02/01/2024;;12,50;=1+1\n", "new.csv"))
    cells, X = rows.cells, rows.X
    assert cells.iloc[0].tolist() == ["01067", "02/01/2024", "", "12,50", "=1+1"]
    assert X.drop(columns="wear").iloc[0].tolist() == [12.5, "01067", 19724] and X["wear"].isna().all()


def test_new_rows_that_do_not_fit_are_refused(schema, write):
    with pytest.raises(InputError, match="lacks the columns 'zip', 'sold'"):
        schema.apply(TABLE.drop(columns=["zip", "sold"]))
    with pytest.raises(InputError, match="column 'area', row 2: 'big' is not a number"):
        schema.read_rows(write("zip,sold,wear,area\n1,2024-01-01,none,big\n", "new.csv"))
    with pytest.raises(InputError, match="thousands"):  # another delimiter, so perhaps another decimal mark
        schema.read_rows(write("zip;sold;wear;area\n1;2024-01-01;none;1,234\n", "new.csv"))
    with pytest.raises(InputError, match="version 3"):
        Schema.from_dict(schema.to_dict() | {"version": 3})


@pytest.mark.parametrize("form", ["{}k", "{}‰", "{}. März 2024"])
def test_repeated_numbers_in_an_unknown_form_get_a_notice(write, tmp_path, form):
    path = write("size,target\n" + "".join(f"{form.format(1 + row % 8)},{row}\n" for row in range(40)))
    (notice,) = load(DataSpec(str(path)), tmp_path).notices
    assert f"unknown form ({form.format(1)!r})" in notice and "::nominal=size" in notice
    assert not load(DataSpec(f"{path}::nominal=size"), tmp_path).notices


@pytest.mark.parametrize(("block", "is_told"), [(2, True), (8, True), (1, False)])
def test_values_written_once_for_each_block_get_a_notice(write, tmp_path, block, is_told):
    heads = [f"{'PdNiCu'[row % 3]},{20 + row % 7}" if row % block == 0 else "," for row in range(24)]
    rows = [f"{head},{row * 7 % 11},{row * 5 % 13}\n" for row, head in enumerate(heads)]
    dataset = load(DataSpec(str(write("metal,heat,time,target\n" + "".join(rows)))), tmp_path)
    assert dataset.X["heat"].count() == 24 // block
    assert ["empty in 'metal' and 'heat'," in notice for notice in dataset.notices] == [True] * is_told


@pytest.mark.parametrize(
    ("usual", "slip", "shown"),
    [
        ("m", "M", "'M' is read as 'm'"),
        ("Pd", "Pd.", "'Pd' and 'Pd.'"),
        ("Pd", "Ｐｄ", "'Ｐｄ' is read as 'Pd'"),
        ("K\xf6ln", "Ko\u0308ln", r"'Ko\u0308ln' is read as 'K\xf6ln'"),
    ],
)
def test_a_level_in_two_spellings_gets_a_notice(write, tmp_path, usual, slip, shown):
    levels = [usual, "other"] * 10 + [slip]
    path = write("kind,target\n" + "".join(f"{level},{row % 7}\n" for row, level in enumerate(levels)))
    (notice,) = load(DataSpec(str(path)), tmp_path).notices
    assert shown in notice
