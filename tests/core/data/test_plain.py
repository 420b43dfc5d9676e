"""The fast ways of reading against the general one."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal

from pdl_core.data.reading.columns import with_types
from pdl_core.data.reading.delimited import _split
from pdl_core.data.reading.formats import parse_cells
from pdl_core.data.reading.grid import collect, collect_regular, split_regular
from pdl_core.data.reading.layout import ReadHints
from pdl_core.data.reading.plain import read_plain
from pdl_core.data.spec import ReadOptions

HEADERS = ["a,b,y", '"a","b, c", y', "400,410,y z", "\ufeff'-a,kg,%"]
FORMS = ["{:.0f}", "{:.3f}", "{:.1f}", "{:.0f}.0", "{:+.2e}", "{!r}", "-{:.0f}"]
ROWS = "".join(f"{k * 7 % 11},{k * k % 13}.5,{k * 5 % 17}\n" for k in range(12))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.sampled_from(HEADERS),
    st.lists(st.sampled_from(FORMS), min_size=3, max_size=3),
    st.sampled_from([",", "\t"]),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(0, 99),
)
def test_plain_numbers_read_as_the_general_reader_reads_them(header, forms, delimiter, end, seed):
    rows = np.random.default_rng(seed).uniform(1, 500, (14, 3)).tolist()
    lines = [header, *(",".join(map(str.format, forms, row)) for row in rows)]
    content = (end.join(lines) + end * (seed % 3)).replace(",", delimiter).encode()
    options = ReadOptions(header=1) if header.startswith("400") else ReadOptions()
    fast, general = (
        read_plain(content, options),
        with_types(parse_cells(content, options, ReadHints()), options),
    )
    assert_frame_equal(fast.frame, general.frame, check_exact=True)
    assert (fast.options, fast.frame.attrs, fast.notices) == (
        general.options,
        general.frame.attrs,
        general.notices,
    )


@pytest.mark.parametrize(
    "text",
    [
        f"a,b,y\n{ROWS}55,83,92\n",
        f"a,b,y\n{ROWS}01,2,3\n",
        f"a,b,y\n{ROWS}1,,3\n",
        f"a,b,y\n{ROWS}1,2\n",
        f"a,b,y\n{ROWS}\n1,2,3\n",
        f"a,a,y\n{ROWS}",
        f",b,y\n{ROWS}",
        f"# a,b,y\n{ROWS}",
        ROWS,
    ],
    ids=["total", "code", "gap", "short row", "empty line", "same name", "no name", "comment", "no header"],
)
def test_anything_else_is_left_to_the_general_reader(text):
    assert read_plain(text.encode(), ReadOptions()) is None
    assert read_plain(f"a,b,y\n{ROWS}".encode(), ReadOptions()) is not None


@given(st.lists(st.lists(st.text("aé1 \t\xa0;", max_size=3), min_size=2, max_size=2), min_size=1))
@settings(max_examples=30, deadline=None, derandomize=True)
def test_regular_lines_split_as_the_csv_module_splits_them(rows):
    text = "\n".join(["a,b", *map(",".join, rows)]).encode()
    fast, general = collect_regular(*split_regular(text, ",")), collect(_split(text, ","))
    assert_frame_equal(fast.cells, general.cells)
    assert_series_equal(fast.widths, general.widths)
