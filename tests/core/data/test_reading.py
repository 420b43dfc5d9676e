"""Text tables: every form gives the clean file's table, and every ambiguity a message."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from pdl_core import InputError, read_table
from pdl_core.data.reading import content

CLEAN = "area,town,price\n1234.5,Köln,250000\n80.25,Bad Ems,1999\n,Köln,-75\n64.0,Zürich,12\n"
TABLE = pd.DataFrame(
    {
        "area": [1234.5, 80.25, np.nan, 64.0],
        "town": ["Köln", "Bad Ems", "Köln", "Zürich"],
        "price": [250000, 1999, -75, 12],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def zipped(*files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number, data in enumerate(files):
            archive.writestr(f"{number}.csv", data)
    return buffer.getvalue()


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "whitespace": CLEAN.replace("\n,", "\nNA,").replace(",", "   ").replace("Bad Ems", '"Bad Ems"'),
    "decimal commas": GERMAN,
    "quoted decimal commas": CLEAN.replace("1234.5", '"1234,5"')
    .replace("80.25", '"80,25"')
    .replace("64.0", "64"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("250000", '"250,000"'),
    "thousands points": GERMAN.replace("1234", "1.234").replace("250000", "250.000").replace("1999", "1.999"),
    "thousands spaces": GERMAN.replace("1234", "1\u202f234").replace("250000", "250 000"),
    "thousands apostrophes": CLEAN.replace("250000", "250'000"),
    "money": CLEAN.replace("250000", '"$250,000"').replace("1999", "$1999").replace("-75", "($75)"),
    "minus sign": CLEAN.replace("-75", "−75"),
    "UTF-8 with BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 without BOM": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "DOS end mark": CLEAN + "\x1a",
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.strip(),
    "titles": "Sales, 2024\nExported 2024-05-01\n\n" + CLEAN,
    "padded titles": "Sales;;\nYear:;2024;\n;;\n" + GERMAN,
    "more titles than rows": "A study of things\n" * 7 + GERMAN,
    "comments": "# made by hand, twice\n" + CLEAN.replace("80.25", "# checked\n80.25"),
    "Excel's sep line": "sep=;\n" + GERMAN,
    "empty rows": "\n" + CLEAN.replace("\n80", "\n\n,,\n  \n80") + "\n\n",
    "empty columns": "".join("," + line.replace(",", ",,", 1) + ",\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n "),
    "repeated header": CLEAN.replace("64.0", "area,town,price\n64.0"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
    **{
        f"missing as {word}": CLEAN.replace("\n,", f"\n{word},")
        for word in ("NA", "n/a", "NaN", "null", "None", "?", "-", ".", "#N/A", "#DIV/0!")
    },
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_table(write, form):
    assert_frame_equal(read_table(write(FORMS[form])), TABLE)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (CLEAN + "Total,,251936\n", "row 6, which looks like a total"),
        (CLEAN + "\nSource: the land registry\n", "row 7, which looks like a note"),
        (CLEAN.replace("price\n", "price\nm²,,EUR\n"), "row 2, which looks like units"),
        ("flat,flat,deal\n" + CLEAN, "Took row 2 as the header"),
    ],
)
def test_rows_that_are_not_data_are_skipped_with_a_warning(write, text, warning):
    with pytest.warns(UserWarning, match=warning):
        assert_frame_equal(read_table(write(text)), TABLE)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("red,1\nblue,3\n", {"column_1": ["red", "blue"], "column_2": [1, 3]}),
        ("Title\n1,2.5\n4,5\n", {"column_1": [1, 4], "column_2": [2.5, 5]}),
        ("c;d;y\nu;v;1,5\nu;w;2,5\n", {"c": ["u", "u"], "d": ["v", "w"], "y": [1.5, 2.5]}),
        ("the room,y\nRoom 12,5\nRoom 14,6\n", {"the room": ["Room 12", "Room 14"], "y": [5, 6]}),
        ("1,5;2,5\n3,5;4\n", {"column_1": [1.5, 3.5], "column_2": [2.5, 4]}),
        ("1,5 2,5\n3,5 4,5\n", {"column_1": [1.5, 3.5], "column_2": [2.5, 4.5]}),
        ("a;y\n1.234;2,5\nnan;4\n", {"a": pytest.approx([1234, np.nan], nan_ok=True), "y": [2.5, 4]}),
        ("# x y\n1 2\n4 5\n", {"x": [1, 4], "y": [2, 5]}),
        ("my x\n1,5\n2\n", {"my x": [1.5, 2]}),
        ("0,1,2\n1.5,2,3\n", {"0": [1.5], "1": [2], "2": [3]}),
        ("land,2019,2020\nde,1,2\nfr,2,3\n", {"land": ["de", "fr"], "2019": [1, 2], "2020": [2, 3]}),
        ("400,410,420,y\n3,2,1,5\n", {"400": [3], "410": [2], "420": [1], "y": [5]}),
        ('"y"  "z"\n"a" 2 3\n"b" 4 5\n', {"row name": ["a", "b"], "y": [2, 4], "z": [3, 5]}),
        ("c,y\nNone,1\n#2,2\n-,3\n+,4\n", {"c": ["None", "#2", "-", "+"], "y": [1, 2, 3, 4]}),
        ("c,y\nAverage,1\nGood,2\nAverage,3\n", {"c": ["Average", "Good", "Average"], "y": [1, 2, 3]}),
        ('c,y\n"two\nlines, too",1\n5" pipe,2\n', {"c": ["two\nlines, too", '5" pipe'], "y": [1, 2]}),
        ("a,y\n5%,7 kg\n12.5%,8 kg\n", {"a": [0.05, 0.125], "y": [7, 8]}),
        ("a,y\nTRUE,1\nfalse,2\n", {"a": [True, False], "y": [1, 2]}),
    ],
)
def test_headers_and_cells_are_told_apart(write, text, expected):
    assert read_table(write(text)).to_dict("list") == expected


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-02-01", "2024-03-13"),
        ("01/02/2024", "13/03/2024"),
        ("2/1/24", "3/13/24"),
        ("1.2.2024", "13.3.2024"),
        ("1 Feb 2024", '"March 13, 2024"'),
        ("2024-02-01T02:00+02:00", "2024/03/13 12:00 AM"),
    ],
)
def test_dates(write, cells):
    table = read_table(write("day,y\n{},1\n{},2\n".format(*cells)))
    assert table["day"].tolist() == [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-03-13")]


@pytest.mark.parametrize(
    ("text", "message", "option", "first"),
    [
        ("a;y\n1.234;5\n2.345;6\n", "column 'a', row 2: .* thousands", "decimal=,", 1234),
        ("a;y\n1,234;5\n2,345;6\n", "column 'a', row 2: .* thousands", "decimal=,", 1.234),
        ('a,y\n"1,234",5\n"2,345",6\n', "column 'a', row 2: .* thousands", "decimal=.", 1234),
        ("a,y\n01/02/2024,1\n", "column 'a', row 2: .* month", "date_order=mdy", pd.Timestamp("2024-01-02")),
        ("T\n\na,y\n1,2\noops,4\n5,6\n", "column 'a', row 5: 'oops' is not a number", "missing=oops", 1),
        ("a,y\n01,2\n3O,4\n5,6\n", "column 'a', row 3: '3O' is not a number", "nominal=a", "01"),
        (
            "a,y\n1,2\n2,2\nlow,4\nlow,4\nlow,4\n",
            "column 'a', row 4: 'low' is not a number",
            "missing=low",
            1,
        ),
        ("c,a\nx,oops\nx,6\nz,9\nz,3\n", "column 'a', row 2: 'oops' is not a number", "missing=oops", "x"),
        ("1,oops,3\n4.2,5,6.1\n7.3,8,9\n", "row 1 could be a header, or data", "header=1", 4.2),
    ],
)
def test_an_ambiguity_names_its_place_and_the_option_that_settles_it(write, text, message, option, first):
    path = write(text)
    with pytest.raises(InputError, match=message) as error:
        read_table(path)
    assert f"::{option}" in str(error.value)
    assert read_table(f"{path}::{option}").iloc[0, 0] == first


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "empty"),
        (" \n\n", "empty"),
        (",,\n,,\n", "empty"),
        ("a,b\n", "a header and no rows"),
        (bytes(range(256)) * 4, "binary file"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary file"),
        (CLEAN.replace("Bad", "\x1b[1mBad") * 9, "row 3 has the control character"),
        ("<!DOCTYPE html>\n<html></html>", "HTML"),
        ('[{"a": 1, "b": 2}]', "JSON"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged or cut off"),
        (zipped(CLEAN, CLEAN), "holds 2 files"),
        ("a,a,y\n1,2,3\n", "two columns are called 'a'"),
        ("x,y\n1,2\n3,5,4\n1,2\n", "row 3 has 3 cells and the header has 2"),
        ("x,y,z\n1,2,3\n3,5,4\n1,2", "row 4 has 2 cells.*::skip=4 "),
        ("x,y,z\n1,2,3\n3,5,4\n7,1,2\n4\n1,2\n", "row 5 has 1 cell and.*::skip=5- "),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "row 1 has 2 names"),
        ('a,b,y\n1,"x,3\n2,z,4\n3,"w",5\n4,u,6\n', "row 2: a quotation mark"),
        ("a;y\n1,5;2\n2.5;3\n3,5;4\n", "row 3: '2.5' has another decimal mark"),
        ("a,y\n5%,1\n0.07,2\n8%,3\n", "row 3: '0.07' is not a number like"),
        ("a,y\n2024-02-30,1\n", "no date '2024-02-30'"),
        ("a,y\n2024-13-01,1\n", "no date '2024-13-01'"),
        ("a,y\n2024-02-01,1\nsoon,2\n", "row 3: 'soon' is not a date"),
    ],
)
def test_an_unusable_file_gets_one_line(write, data, message):
    with pytest.raises(InputError, match=message) as error:
        read_table(write(data))
    assert "table.csv" in str(error.value) and "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *(("cp1252", name) for name in ("café", "Größe", "m²", "año", "T °C")),
        ("cp1251", "температура"),
        ("cp932", "サンプルの温度"),
        ("gb18030", "样品编号"),
    ],
)
def test_a_legacy_encoding_is_guessed_and_named(write, encoding, name):
    path = write(
        (f"run,{name},y\n" + "".join(f"{i},{i * 1.5},{i % 7}\n" for i in range(30))).encode(encoding)
    )
    with pytest.warns(UserWarning, match=f"Guessed the encoding {encoding}, which gives '.*::encoding="):
        assert list(read_table(path)) == ["run", name, "y"]


@pytest.mark.filterwarnings("error")
def test_a_given_encoding_overrules_the_guess_and_late_letters_count(write):
    assert list(read_table(write("café,y\n1,2\n".encode("cp1252")), encoding="cp1251")) == ["cafй", "y"]
    assert read_table(write("c,y\n" + "plain,1\n" * 40_000 + "Köln,2\n"))["c"].iloc[-1] == "Köln"
    with pytest.raises(InputError, match="cannot be decoded"):
        read_table(write("café,y\n1,2\n".encode("cp1252")), encoding="utf-8")


def test_options_are_checked(write, tmp_path):
    path = write("a,b\nżółć,-999\nx,2\n".encode("cp1250"))
    table = read_table(path, encoding="cp1250", missing=-999)
    assert table["a"][0] == "żółć" and np.isnan(table["b"][0])
    assert list(read_table(path, drop="A", encoding="cp1250")) == ["b"]
    for options, message in [
        ({"decimals": ","}, "'decimal'"),
        ({"encoding": "zip"}, "encoding"),
        ({"header": 9}, "9"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(path, **options)
    with pytest.raises(InputError, match="no such file"):
        read_table(tmp_path / "absent.csv")


def test_limits_hold_also_after_decompression(write, monkeypatch):
    with (path := write("")).open("wb") as file:
        file.truncate(content.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 512 MiB"):
        read_table(path)
    with pytest.raises(InputError, match="10,001 columns"):
        read_table(write(("1," * 10_000 + "1\n") * 2))
    monkeypatch.setattr(content, "MAX_BYTES", 2**20)
    for data in (gzip.compress(b"1,2\n" * 2**19), zipped(b"1,2\n" * 2**19)):
        with pytest.raises(InputError, match="after decompression"):
            read_table(write(data))
    monkeypatch.setattr(content, "MAX_CELLS", 100)
    with pytest.raises(InputError, match="limit of 100 cells"):
        read_table(write("1 2\n" * 51))


@pytest.mark.filterwarnings("ignore:.*Guessed the encoding cp1252")
@settings(max_examples=100, phases=[Phase.generate])
@given(
    seed=st.integers(0, 2**31),
    kinds=st.lists(st.sampled_from(["whole", "fraction", "text", "date"]), min_size=1, max_size=4),
    n_rows=st.integers(4, 12),
    delimiter=st.sampled_from(",;\t "),
    marks=st.sampled_from([(".", ""), (",", ""), (".", ","), (",", "."), (",", "\u00a0"), (".", "'")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    missing=st.sampled_from(["", "NA", "N/A", "nan", "NULL", "?", "-"]),
    quirks=st.sets(
        st.sampled_from(["title", "no header", "empty row", "empty column", "spaces", "quotes", "gzip"])
    ),
)
def test_random_tables_come_back(
    tmp_path_factory, seed, kinds, n_rows, delimiter, marks, encoding, line_end, missing, quirks
):
    # Without a header, nothing tells "Köln 1,25" from "Room 1,25".
    assume(not (delimiter == " " and "," in marks and "no header" in quirks and "text" in kinds))
    random = np.random.default_rng(seed)
    draw = {
        "whole": lambda: random.integers(-(10**6), 10**6, n_rows) // 10 ** random.integers(6),
        "fraction": lambda: (random.normal(size=n_rows) * 10.0 ** random.integers(6)).round(2),
        "text": lambda: random.choice(["Köln", "a, b", "x;y", 'the "one"', "€ zone"], n_rows),
        "date": lambda: pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(2000, size=n_rows), "D"),
    }
    kinds = [*kinds, "fraction"]
    names = [f"column_{j + 1}" if "no header" in quirks else f"{kind} {j}" for j, kind in enumerate(kinds)]
    table = pd.DataFrame({name: draw[kind]() for name, kind in zip(names, kinds, strict=True)})
    gap = random.integers(n_rows)
    table[names[0]] = table[names[0]].mask(table.index == gap)

    def cell(value, kind):
        if pd.isna(value):
            return missing or ("NA" if delimiter == " " else "")
        if kind in ("text", "date"):
            return str(value).removesuffix(" 00:00:00")
        return f"{value:,.{2 if kind == 'fraction' else 0}f}".translate(
            {ord("."): marks[0], ord(","): marks[1]}
        )

    rows = [
        [cell(value, kind) for value, kind in zip(row, kinds, strict=True)] for row in table.to_numpy(object)
    ]
    rows = rows if "no header" in quirks else [names, *rows]
    if "spaces" in quirks:
        rows = [[f" {text} " for text in row] for row in rows]
    if "empty column" in quirks and delimiter != " ":
        rows = [[row[0], "", *row[1:], ""] for row in rows]
    if "empty row" in quirks:
        rows.insert(gap, [])
    if "title" in quirks:
        rows = [["Measurements, spring"], [], *rows]
    quoting = csv.QUOTE_ALL if "quotes" in quirks else csv.QUOTE_MINIMAL
    csv.writer(
        text := io.StringIO(), delimiter=delimiter, lineterminator=line_end, quoting=quoting
    ).writerows(rows)
    data = text.getvalue().encode(encoding)
    path = tmp_path_factory.getbasetemp() / "random.txt"
    path.write_bytes(gzip.compress(data, mtime=0) if "gzip" in quirks else data)
    assert_frame_equal(read_table(path), table, check_dtype=False, check_exact=True)
