"""What a cell means: each kind of writing, against the value worked out by hand."""

import csv
import re
import shlex
import warnings

import numpy as np
import pandas as pd
import pytest

from pdl_core import InputError, read_table
from pdl_core.data.reading.numbers import is_number, is_quantity
from pdl_core.data.reading.table_format import recorded
from pdl_core.data.reading.units import ratio

MANY = [f"{1 + k / 8}" for k in range(12)]


@pytest.fixture
def column(tmp_path):
    """Write cells as the column a, and return the path."""

    def write(cells):
        with (path := tmp_path / "cells.csv").open("w", encoding="utf-8", newline="") as file:
            rows = ([f"s{k % 2}", k * k + 0.5, cell] for k, cell in enumerate(cells))
            csv.writer(file).writerows([["site", "y", "a"], *rows])
        return path

    return write


def read(path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return read_table(path), " ".join(str(one.message) for one in caught)


@pytest.mark.parametrize(
    ("cells", "values", "unit", "notice"),
    [
        (["5mg", "10mg", "0", "2.5mg"], [5, 10, 0, 2.5], "mg", ""),
        (["1.5 mmol/L", "2 mmol/L"], [1.5, 2], "mmol/L", ""),
        (["3 µg/mL", "4µg/mL"], [3, 4], "μg/mL", ""),
        (["1e-3 mol L-1", "2e-3 mol L-1"], [0.001, 0.002], "mol L-1", ""),
        (["10²", "10⁻³", "10^12", "5"], [100, 0.001, 1e12, 5], None, ""),
        (["1.5×10⁻³ M", "2 x 10^2 M", "-3·10¹⁰ M"], [0.0015, 200, -3e10], "M", ""),
        (["2 m²", "3 m²"], [2, 3], "m2", ""),
        (["20°C", "-5 °C"], [20, -5], "°C", ""),
        (["5 wt%", "10wt%"], [5, 10], "wt%", ""),
        (["500 mg", "250 mg", "1.5 g"], [500, 250, 1500], "mg", "'1.5 g' is read as 1500 mg"),
        (["1 day", "2 days", "3 days", "1 week"], [1, 2, 3, 7], "days", "'1 week' is read as 7 days"),
        ([f"{k} widgets" for k in MANY], list(map(float, MANY)), "widgets", ""),
        (["1.5 ± 0.1", "-2±0.25", "3 +/- 1", "4"], [1.5, -2, 3, 4], None, "without the uncertainty"),
        (["(1.5 ± 0.1) g", "2 ± 0.2 g", "3 g ± 0.1 g"], [1.5, 2, 3], "g", "without the uncertainty"),
        (["$ 1,200.50", "$ -", "$   (3.00)"], [1200.5, 0, -3], "$", ""),
        (["12,50 €", "- €"], [12.5, 0], "€", ""),
        (["26:30:00", "0:00:01.5", "-1:00:00"], [95400, 1.5, -3600], "s", "is read as 95400 s"),
        (["1 day, 0:00:10", "0 days 01:00:00"], [86410, 3600], "s", "86410 s"),
        (["1h 30min", "45 min", "1:23.5"], [5400, 2700, 83.5], "s", "5400 s"),
        (["01", "02", "10", "01"], [1, 2, 10, 1], None, "if these are codes, add ::nominal=a"),
        (["1", "#SPILL!", "#NV", "#WERT!", "#Н/Д", "Err:502"], [1, *[np.nan] * 5], None, ""),
    ],
)
def test_numbers(column, cells, values, unit, notice):
    table, notices = read(column(cells))
    np.testing.assert_array_equal(table["a"].to_numpy(float), values)
    assert recorded(table).units.get("a") == unit
    assert notice in notices and bool(notice) == bool(notices)


@pytest.mark.parametrize(
    "cells",
    [
        ["Li", "Na", "K"],
        ["Na", "Na"],
        ["EU", "NA", "AS"],
        ["1st", "2nd", "3rd"],
        ["1A", "2A", "1B", "2B"],
        ["5mg", "10mg", "placebo"],
        ["<20", "20-30", ">30"],
        ["<=50K", ">50K"],
        ["1:10", "1:20"],
        ["2 bedrooms", "3 bedrooms"],
        ["#FF0000", "#1", "#ABC"],
    ],
)
def test_levels_stay_as_written(column, cells):
    table, notices = read(column(cells))
    assert table["a"].tolist() == cells and not notices


@pytest.mark.parametrize(
    "levels",
    [
        ["1. Yes", "2. No"],
        ["1. A", "2. A", "3. Rather not"],
        ["1 yes", "2 no", "9 refused"],
        ["0", "1", "2+"],
        [*map(str, range(10)), "10+"],
        ["1", "2a", "2b", "3"],
        ["1", "2", "3 or more"],
        ["0", "1", "2-4"],
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_labels_with_digits_are_categories(column, levels, step):
    cells = levels[::step] * 4
    table, notices = read(column(cells))
    assert table["a"].tolist() == cells and not notices


@pytest.mark.parametrize(
    "cells",
    [
        [*MANY, "2+"],
        [*MANY, "1.2.5", "1.2.5"],
        [*["5", "10", "20"] * 6, "1O"],
        [*["5", "10", "tbd"] * 6],
        [*["5", "10", "10 mg"] * 6],
        [*["5 pcs", "10 pcs"] * 6, "7 pc"],
    ],
)
def test_a_slip_among_numbers_is_still_refused(column, cells):
    with pytest.raises(InputError, match=f"'{re.escape(cells[-1])}' is not a number"):
        read(column(cells))


def test_a_gap_among_levels(column):
    assert read(column(["Europe", "NA", "#NV", "Asia"]))[0]["a"].isna().tolist() == [False, True, True, False]
    assert read_table(column(["Li", "Na"]), missing="Na")["a"].isna().tolist() == [False, True]


@pytest.mark.parametrize(("stray", "reason"), [("3 m", "do not convert"), ("tbd", "not a number like 12")])
def test_a_stray_cell_among_many_quantities_is_named(column, stray, reason):
    with pytest.raises(InputError, match=f"row 14: '{stray}'.*{reason}"):
        read_table(column([*(f"{k} mmol/L" for k in MANY), stray]))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "<0.05", "2.5", ">9", "3"], [[0.05, 9], [0.025, 9], [np.nan, np.nan]]),
        (["1.5", "<0,05", "2.5", "n.d.", "3"], [[0.05, np.nan], [0.025, np.nan], [np.nan, np.nan]]),
        (["<0.1", "<0.05", "2.5", "ND", "<0.1"], [[0.05, np.nan], [0.025, np.nan]]),
    ],
)
def test_each_advice_on_limits_works_when_pasted_into_a_shell(column, cells, expected):
    path = column(cells)
    try:
        message = read(path)[1]
    except InputError as error:
        message = str(error)
    choices = re.search("add (.*) after the file's name", message)[1].split(" or ")
    for choice, values in zip(choices, expected, strict=False):
        (source,) = shlex.split(f"{path}{choice}")
        assert not re.search("[<>]", re.sub("'[^']*'", "", choice))
        np.testing.assert_array_equal(read_table(source)["a"][[1, 3]], values)
    assert len(choices) >= len(expected)


@pytest.mark.parametrize(
    ("unit", "other", "factor"),
    [
        ("lb", "kg", 0.45359237),
        ("g/cm3", "kg/m³", 1000),
        ("mM", "mmol/L", 1),
        ("km/h", "m/s", 1 / 3.6),
        ("kWh", "MJ", 3.6),
        ("atm", "mbar", 1013.25),
        ("KG", "kg", 1),
        ("mM", "mm", None),
        ("°C", "K", None),
        ("mg/kg", "mg/L", None),
        ("mg/kg", "mL/L", None),
        ("$", "€", None),
    ],
)
def test_units(unit, other, factor):
    assert ratio(unit, other) == (factor and pytest.approx(factor))


def test_a_quantity_may_still_be_a_name():
    cells = ["400nm", "<0.05", "1.2 ± 0.1", "1:30:00", "2 mmol/L"]
    assert all(map(is_quantity, cells)) and not any(map(is_number, cells))
    assert not any(map(is_quantity, ["2nd", "1 Feb 2024", "x"]))


def test_the_record_of_units_follows_the_rows_but_not_a_conversion(column, tmp_path):
    table = read_table(column(["0 g", "500 g", "2000 g"]))
    assert recorded(table.drop(columns="y").iloc[1:]).units == {"a": "g"}
    assert recorded(table.assign(a=table["a"] / 1000)).units == {}
    table.to_parquet(tmp_path / "table.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "table.parquet"), table)


def test_a_footnote_mark_is_no_digit(column):
    with pytest.raises(InputError, match=r"row 14: '7\.5²' is not a number"):
        read(column([*MANY, "7.5²"]))
