"""Workbooks, Parquet, ARFF, and real published files."""

import io
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import xlwt
from pandas.testing import assert_frame_equal
from scipy.io.arff import loadarff

from pdl_core import InputError, read_table
from tests.support.workbook import workbook

ROWS = [
    ["day", "town", "area", "price"],
    [datetime(2024, 2, 1), "Köln", 1.234, 5],
    [datetime(2024, 3, 1), "Ems", 2.5, 7],
]
TABLE = pd.DataFrame(ROWS[1:], columns=ROWS[0])


def test_xlsx_with_a_title_a_margin_and_a_sheet_of_notes(tmp_path):
    rows = [["Sales"], [], *([None, *row] for row in ROWS)]
    workbook(path := tmp_path / "book.xlsx", Notes=[["Read me"]], Data=rows)
    assert_frame_equal(read_table(path), TABLE)


def test_xls_whatever_its_name(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for i, row in enumerate(ROWS):
        for j, value in enumerate(row):
            sheet.write(i, j, value, xlwt.easyxf(num_format_str="DD/MM/YY" if j == 0 else "General"))
    book.save(path := tmp_path / "book.csv")
    assert_frame_equal(read_table(path), TABLE)


def test_a_choice_among_sheets_is_told_and_can_be_changed(tmp_path):
    workbook(path := tmp_path / "book.xlsx", First=ROWS, Second=[["a", "b"], [1, "oops"], [2, 3], [4, 5]])
    with pytest.warns(UserWarning, match="'First'.*::sheet=Second"):
        assert_frame_equal(read_table(path), TABLE)
    with pytest.raises(InputError, match="column 'b', row 2: 'oops'"):
        read_table(path, sheet="second")
    with pytest.raises(InputError, match="did you mean 'Second'"):
        read_table(path, sheet="Secnd")


def test_merged_cells_and_numbers_kept_as_text(tmp_path):
    book = workbook(
        path := tmp_path / "book.xlsx", Data=[["g", "x", "y"], ["a", 1.234, "2,5"], [None, 2.345, "3,5"]]
    )
    book["Data"].merge_cells("A2:A3")
    book.save(path)
    assert read_table(path).to_dict("list") == {"g": ["a", "a"], "x": [1.234, 2.345], "y": [2.5, 3.5]}


def test_a_stray_cell_far_away_is_refused_before_the_sheet_is_read(tmp_path):
    book = workbook(path := tmp_path / "book.xlsx", Data=ROWS)
    book["Data"]["ZZ1000000"] = "x"
    book.save(path)
    with pytest.raises(InputError, match="limit of 50,000,000 cells"):
        read_table(path)


def test_parquet_keeps_a_named_index_and_categories(tmp_path):
    table = TABLE.astype({"town": "category"})
    table.astype({"price": "Int8"}).set_index("day").to_parquet(path := tmp_path / "table.parquet")
    assert_frame_equal(read_table(path), table.astype({"price": float}))


def test_damaged_binary_files(write, tmp_path):
    workbook(tmp_path / "book.xlsx", Data=ROWS)
    for data in (
        TABLE.to_parquet(),
        (tmp_path / "book.xlsx").read_bytes(),
        b"\xd0\xcf\x11\xe0" + bytes(2000),
    ):
        with pytest.raises(InputError, match="damaged"):
            read_table(write(data[:-40]))


def test_arff(write):
    text = """% A comment
    @RELATION test
    @ATTRIBUTE 'floor area' REAL
    @attribute code{1,2,'a, b'}
    @attribute note string
    @attribute day date "yyyy-MM-dd"
    @data
    1.234, 1, 'it\\'s 5%', 2024-02-01  % another
    ,2.5,,'a, b',?,"2024-03-01"
    {2 word, 3 2024-04-01}
    ?, 2, two words, ?
    """
    expected = pd.DataFrame(
        {
            "floor area": [1.234, 2.5, 0, np.nan],
            "code": pd.Categorical(["1", "a, b", "1", "2"]),
            "note": pd.Categorical(["it's 5%", None, "word", "two words"]),
            "day": pd.to_datetime(["2024-02-01", "2024-03-01", "2024-04-01", None]),
        }
    )
    assert_frame_equal(read_table(write(text)), expected)
    with pytest.raises(InputError, match="row 12 has 2 values for 4 attributes"):
        read_table(write(text + "1,2"))
    with pytest.raises(InputError, match="row 3: the attribute is not"):
        read_table(write(text.replace("REAL", "relational")))


def test_every_published_arff_file_has_its_shape(shared_data):
    index = pd.read_csv(shared_data / "arff" / "INDEX.csv")
    assert len(index) == 57
    for entry in index.itertuples():
        assert read_table(shared_data / "arff" / entry.file).shape == (entry.rows, entry.columns), entry.file


def test_stray_commas_shift_no_value(shared_data):
    path = shared_data / "arff" / "chscase_census6.arff"
    tidy, _ = loadarff(io.StringIO(path.read_text().replace(",,", ",").replace("\n,", "\n")))
    np.testing.assert_array_equal(read_table(path), pd.DataFrame(tidy))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("raw/autoMPG6.dat", {"skiprows": 8, "header": None}),
        ("raw/forestfires.csv", {}),
        ("raw/qsar_fish_toxicity.csv", {"sep": ";", "header": None}),
        ("raw/winequality-red.csv", {"sep": ";"}),
        ("dnnr_base/yacht/yacht_hydrodynamics.data", {"sep": r"\s+", "header": None}),
        ("dnnr_base/airfoil/airfoil_self_noise.dat", {"sep": "\t", "header": None}),
        ("pmlb/561_cpu/561_cpu.tsv.gz", {"sep": "\t"}),
    ],
)
def test_published_tables_match_pandas_when_it_is_told_their_form(shared_data, name, options):
    expected = pd.read_csv(shared_data / name, **options)
    table = read_table(shared_data / name)
    assert_frame_equal(
        table, expected if "header" not in options else expected.set_axis(table.columns, axis=1)
    )
