"""Sheets as people keep them: headers of several rows, notes, cover sheets, and advice that can be pasted."""

import re
import shutil
import subprocess
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from pdl_core import InputError, read_table
from pdl_core.data import DataSpec, load
from pdl_core.data.reading import read_cells
from pdl_core.data.spec import ReadOptions, listed, settle, with_inline_options
from tests.support.workbook import workbook

RANDOM = np.random.default_rng(5)
TABLE = pd.DataFrame(
    {
        "batch": [f"B{i}" for i in range(12)],
        "flour": ["rye", "wheat"] * 6,
        "heat": RANDOM.uniform(180, 240, 12).round(1),
        "rest": RANDOM.uniform(10, 60, 12).round(1),
        "rise": RANDOM.uniform(2, 9, 12).round(2),
    }
)
NAMES, ROWS = TABLE.to_csv(index=False).split("\n", 1)
CELLS = [list(TABLE), *TABLE.to_numpy().tolist()]


def beside(*box, start=0):
    lines = f"{NAMES}\n{ROWS}".splitlines()
    padding = "," * box[0].count(",")
    sides = [padding] * start + list(box) + [padding] * len(lines)
    return "".join(f"{line},{side}\n" for line, side in zip(lines, sides, strict=False))


FORMS = {
    "units that no list knows": (f"{NAMES}\n,,Grad,Minuten,Zoll\n{ROWS}", "units"),
    "units with dashes": (f"{NAMES}\n-,-,Réaumur,-,cubits\n{ROWS}", "units"),
    "dashes only": (f"{NAMES}\n-,-,-,-,-\n{ROWS}", "units"),
    "units beside a level": (f"{NAMES}\n,rye,Grad,Minuten,Zoll\n{ROWS}", "units"),
    "units that repeat": (f"{NAMES}\ntext,text,a.u.,a.u.,a.u.\n{ROWS}", "units"),
    "units in brackets": (f"{NAMES}\n[id],[type],[K],[min],[cm]\n{ROWS}", "units"),
    "units with a ratio": (f"{NAMES}\n,,K,min,1\n{ROWS}", "units"),
    "units under a title": (f"Bread, spring\n\n{NAMES}\n,,Grad,Minuten,Zoll\n{ROWS}", "units"),
    "units after an empty line": (f"{NAMES}\n\n,,Grad,Minuten,Zoll\n{ROWS}", "units"),
    "known units after an empty line": (f"{NAMES}\n\nid,type,K,min,cm\n{ROWS}", "units"),
    "units, double-spaced": (f"{NAMES}\nid,type,K,Minuten,Zoll\n{ROWS}".replace("\n", "\n\n"), "units"),
    "two rows": (f"batch,flour,Oven,,rise\n,,heat,rest,\n{ROWS}", "names from rows 1 and 2"),
    "two rows, the group repeated": (f"batch,flour,Oven,Oven,rise\n,,heat,rest,\n{ROWS}", "names from"),
    "two rows, mostly below": (f"batch,Recipe,,,Result\n,flour,heat,rest,rise\n{ROWS}", "names from"),
    "two rows, one with a unit": (f"batch,flour,Oven,,rise\n,,heat,rest,cm\n{ROWS}", "names from"),
    "two rows and units": (f"batch,flour,Oven,,rise\n,,heat,rest,\n,,K,min,cm\n{ROWS}", "names from|units"),
    "notes below": (f"{NAMES}\n{ROWS}\nSigned,,,,\n,,oven was cold,ask Jo,\n", "rows 15 and 16"),
    "notes directly below": (f"{NAMES}\n{ROWS}Some,,,,\n,,write,at the end,\n", "rows 14 and 15"),
    "a sentence below": (f"{NAMES}\n{ROWS}* baked in the old oven,,,,\n", "a note"),
    "keys and values below": (f"{NAMES}\n{ROWS}\nBaker:,Jo,,,\nHumidity,,41.5,,\n", "notes"),
    "a small table below": (f"{NAMES}\n{ROWS}\n,flour,price,,\n,rye,1.2,,\n,wheat,0.9,,\n", "notes"),
    "a box beside the header": (beside(",top,8.8", ",low,2.1"), "beside"),
    "a box with names": (beside(",Statistic,Value", ",top,8.8", ",low,2.1"), "beside"),
    "a box further down": (beside(",,mean", ",,5.5", start=4), "beside"),
    "a box that adjoins": (beside("top,8.8", "low,2.1", start=2), "beside"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_table_and_a_notice(write, form):
    text, notice = FORMS[form]
    path = write(text)
    with pytest.warns(UserWarning, match=notice):
        assert_frame_equal(read_table(path), TABLE)
    new_rows = read_cells(path, ReadOptions(), expected=list(TABLE), every_row=True).frame
    assert (list(new_rows), len(new_rows)) == (list(TABLE), 12)


def test_units_are_kept_and_names_that_repeat_take_their_group(write):
    table = read_cells(write(FORMS["units with dashes"][0]), ReadOptions())
    assert table.units == {"heat": "Réaumur", "rise": "cubits"}
    for header in (
        "batch,flour,Crust,,Crumb\n,,mean,sd,mean\n",
        ",,Crust,,Crumb\nbatch,flour,mean,sd,mean\n",
    ):
        frame = read_cells(write(header + ROWS), ReadOptions()).frame
        assert list(frame) == ["batch", "flour", "Crust mean", "sd", "Crumb mean"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "shape"),
    [
        (f"{NAMES}\n{ROWS}\nB12,,,,\nB13,rye,,,\n", (14, 5)),
        (f"{NAMES}\n{ROWS}\nlate one,spelt,200,,\n", (13, 5)),
        (f"{NAMES}\n{ROWS},,,,3.3\n", (13, 5)),
        (beside(",salt", ",1.5", ",2.5"), (12, 6)),
        (beside(",remark", ",burnt"), (12, 6)),
    ],
)
def test_rows_and_named_columns_with_gaps_are_data(write, text, shape):
    assert read_table(write(text)).shape == shape


def test_a_title_names_no_index_and_a_first_row_of_words_is_no_header(write):
    assert list(read_table(write("Bread, spring\n" + TABLE.to_csv()))) == ["column_1", *TABLE]
    assert len(read_table(write(f"{NAMES}\nB99,spelt,tbd,tbd,tbd\n{ROWS}"), missing="tbd")) == 13
    with pytest.raises(InputError, match="row 2: 'tbd' is not a number"):
        read_table(write(f"{NAMES}\nB99,spelt,tbd,tbd,tbd\n{ROWS}"))


def test_an_error_keeps_its_notices_and_their_advice_works(write, tmp_path):
    path = write("heat,rest,rise\nGrad,Minuten,Zoll\n" + TABLE.iloc[:, 2:].to_csv(index=False, header=False))
    with pytest.raises(InputError, match=r"unknown target column 'risen'.*Took row 2 .*::header=1 "):
        load(DataSpec(str(path), target="risen"), tmp_path)
    dataset = load(DataSpec(f"{path}::header=1", target="rise"), tmp_path)
    assert dataset.y.tolist() == TABLE["rise"].tolist()


@pytest.mark.parametrize(
    "below", ["id,Art,Grad,Minuten,Zoll", "\nid,Art,Grad,Minuten,Zoll", "a,b,oven,wait,height\n,,K,min,cm"]
)
def test_the_row_that_names_the_target_is_the_header(write, tmp_path, below):
    dataset = load(DataSpec(str(write(f"{NAMES}\n{below}\n{ROWS}")), target="Rise"), tmp_path)
    assert (list(dataset.X), dataset.y.tolist()) == (["flour", "heat", "rest"], TABLE["rise"].tolist())


def test_a_full_row_of_words_beyond_an_empty_line_is_offered_as_the_header(write):
    with pytest.warns(UserWarning, match="Took row 3 as the header.*::header=1 "):
        assert list(read_table(write("Bread,spring,Jo\n\nm,V,rise\n1,2,3\n4,5,7\n"))) == ["m", "V", "rise"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("error", ["#¡DIV/0!", "#Н/Д", "#ÉRTÉK!"])
def test_a_spreadsheet_error_in_the_first_column_starts_no_comment(write, error):
    assert read_table(write(f"a,b\n1,2\n{error},5\n4,3\n7,9\n"))["b"].tolist() == [2, 5, 3, 9]


def test_a_record_that_is_commented_out_gets_a_notice(write):
    path = write("a,b\n1,2\n#6,5\n# checked\n4,3\n7,9\n")
    with pytest.warns(UserWarning, match="Skipped row 3, which looks like a comment.*skip=none"):
        assert read_table(path)["b"].tolist() == [2, 3, 9]
    assert read_table(path, skip="none", nominal="a")["b"].tolist() == [2, 5, 3, 9]


def test_numbers_in_an_unknown_form_are_not_just_called_an_id(write, tmp_path):
    table = TABLE.assign(heat=[f"{i + 2}k" for i in range(12)])
    notices = load(DataSpec(str(write(table.to_csv(index=False))), target="rise"), tmp_path).notices
    assert ["unknown form" in notice for notice in notices] == [False, True]


@pytest.mark.skipif(shutil.which("sh") is None, reason="needs a shell")
@pytest.mark.parametrize("word", ["<0.05", "a,b", "it's", "$HOME *", "n. d.; (x)", "#1 \\ `ls`", "größer"])
def test_advice_survives_a_shell_and_adds_to_earlier_options(word):
    advice = re.fullmatch("add (.*) after the file's name", settle(listed("missing", word)))[1]
    command = ["sh", "-c", f"printf %s a.csv::missing=-1{advice}"]
    pasted = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for source in (pasted, f"a.csv::missing=-1{advice}"):
        assert with_inline_options(DataSpec(source)).missing == ("-1", word)


def test_a_limit_with_a_decimal_comma_is_one_item():
    assert with_inline_options(DataSpec("a::missing=<0,05,n.d.,-9,0")).missing == ("<0,05", "n.d.", "-9", "0")


@pytest.mark.parametrize(
    "cover",
    [
        [["Study", "Bread"], ["Year", 2024], ["Oven", 3], ["Baker", "Jo"]],
        [["column", "meaning", "unit"], *([name, "what it says", "none"] for name in TABLE)],
    ],
)
def test_a_cover_sheet_is_passed_over(tmp_path, cover):
    workbook(path := tmp_path / "book.xlsx", **{"About this": cover}, Runs=CELLS)
    with pytest.warns(UserWarning, match="Read the sheet 'Runs'.*::sheet='About this'"):
        table = read_table(path)
    assert_frame_equal(table, TABLE)


def test_the_sheet_is_the_one_with_the_wanted_columns(tmp_path):
    prices = [["week", "rye", "wheat"], *([i, 1 + i % 3, 2 + i % 5] for i in range(20))]
    workbook(path := tmp_path / "book.xlsx", Prices=prices, Runs=CELLS)
    assert len(load(DataSpec(str(path), target="Rise"), tmp_path).y) == 12
    assert list(read_cells(path, ReadOptions(), expected=["heat", "rest"]).frame) == list(TABLE)
    with pytest.raises(InputError, match=r"unknown target.*Read the sheet 'Prices'.*::sheet=Runs"):
        load(DataSpec(str(path), target="volume"), tmp_path)


def test_text_codes_and_durations_of_a_workbook(tmp_path):
    rows = [["oven", "time", "y"], ["07", timedelta(hours=26.5), 1], ["12", timedelta(seconds=90.5), 2]]
    workbook(path := tmp_path / "book.xlsx", Data=rows)
    with pytest.warns(UserWarning, match="'oven' holds text such as '07'|'time'"):
        table = read_table(path)
    assert table.to_dict("list") == {"oven": ["07", "12"], "time": [95400, 90.5], "y": [1, 2]}


@pytest.mark.parametrize(
    ("pattern", "cell", "moment"),
    [
        ("yy-MM-dd", "03-04-05", "2003-04-05"),
        ('"MM/dd/yyyy HH:mm"', '"04/05/2003 17:30"', "2003-04-05 17:30"),
        ("yyyyMMdd % compact", "20030405", "2003-04-05"),
        ("\"d MMM yy 'at' h a\"", "'5 Apr 03 at 5 PM'", "2003-04-05 17:00"),
        ("\"yyyy-MM-dd'T'HH:mm:ssZ\"", "2003-04-05T17:30:00+0200", "2003-04-05 15:30"),
    ],
)
def test_the_date_format_that_arff_declares_is_obeyed(write, pattern, cell, moment):
    text = f"@relation r\n@attribute day date {pattern}\n@attribute y real\n@data\n{cell},1\n?,2\n"
    assert read_table(write(text))["day"].tolist() == [pd.Timestamp(moment), pd.NaT]
    with pytest.raises(InputError, match="row 7: '31-31-31' is no date in the declared format"):
        read_table(write(text + "31-31-31,3\n"))


def test_a_row_is_named_by_its_line_and_its_id(write, tmp_path):
    text = f"Bread\n\n{NAMES}\nB99,rye,200,20,\n{ROWS}"
    dataset = load(DataSpec(str(write(text)), target="rise"), tmp_path)
    assert dataset.row_name(2) == "row 7 (batch B2)"
    assert load(DataSpec("friedman1", rows=20), tmp_path).row_name(2) == "row 3"
