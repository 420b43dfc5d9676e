"""The fast way to read a header row above nothing but plain numbers. It gives what the general reader gives."""

import csv
import re
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdl_core.data.reading.body import Body
from pdl_core.data.reading.grid import split_regular
from pdl_core.data.reading.header import TopRows
from pdl_core.data.reading.names import read_header
from pdl_core.data.reading.numbers import WITH_COMMA
from pdl_core.data.reading.summaries import find_summaries
from pdl_core.data.reading.table_format import TableFormat, record
from pdl_core.data.reading.values import SAMPLE_CELLS
from pdl_core.data.spec import ReadOptions
from pdl_core.data.table import RawTable

_MIN_ROWS = 10  # In fewer, the header weighs on the choice of the delimiter.


def read_plain(content: bytes, options: ReadOptions) -> RawTable | None:
    """The typed table, if commas or tabs separate its cells and nothing about it needs a notice; else None."""
    line, _, body = (content.replace(b"\r\n", b"\n") if b"\r" in content else content).partition(b"\n")
    head = line.decode("utf-8-sig", "surrogateescape")  # What is no UTF-8 is then not printable.
    delimiter = "\t" if "\t" in head else ","
    if not (
        head
        and _are_defaults(options, delimiter)
        and head.replace("\t", "").isprintable()
        and not re.match(r'[\s"]*([#<\[{@%]|sep=)', head)
        and not body.translate(None, b"0123456789.eE+-\n" + delimiter.encode())
    ):
        return None
    if (split := split_regular(body, delimiter)) is None:
        return None
    cells, width = split
    try:
        first = next(csv.reader([head], delimiter=delimiter, skipinitialspace=True, strict=True))
        values = cells.cast(pa.float64()).to_numpy().reshape(-1, width)
    except (csv.Error, pa.ArrowInvalid):
        return None
    if not (len(first) == width > 1 and len(values) >= _MIN_ROWS and np.isfinite(values).all()):
        return None
    options = replace(options, delimiter=delimiter)
    names = _names([name.strip() for name in first], cells, options)
    lines = np.arange(2, len(values) + 2)
    if names is None or _has_padded_number(body):
        return None
    if options.finds_extras and any(find_summaries(Body.of_numbers(lines, values))):
        return None
    frame = pd.DataFrame(dict(zip(names, _columns(values, cells), strict=True)), lines)
    options = replace(options, decimal=options.decimal or _decimal_mark(cells, values.shape))
    return RawTable(record(frame, TableFormat(options, {}, {})), options=options)


def _are_defaults(options: ReadOptions, delimiter: str) -> bool:
    """Whether the options say nothing that differs from what is found without them."""
    return (
        options.delimiter in (None, delimiter, "tab" if delimiter == "\t" else None)
        and (options.header, options.decimal, options.encoding)
        in [(h, d, None) for h in (None, 1) for d in (None, ".")]
        and options.skip in ((), ("none",))
        and not (options.missing or options.nominal or options.drop or options.smiles)
    )


def _names(first: list[str], cells: pa.Array, options: ReadOptions) -> list[str] | None:
    """The columns' names, if the first row is plainly the header."""
    top = TopRows.above_numbers(first, cells, options)
    if not (all(first) and top.words[0].any()):
        return None
    header = read_header(top, ())
    is_plain = header.start == 1 and not top.notices and len(set(header.names) - {""}) == len(first)
    return header.names if is_plain else None


def _has_padded_number(body: bytes) -> bool:
    """Whether a cell starts like 01, which may be a code."""
    text = np.frombuffer(b"\n" + body, np.uint8)
    starts_with_zero = (text[:-2] <= ord(",")) & (text[:-2] != ord("+")) & (text[1:-1] == ord("0"))
    return bool((starts_with_zero & (text[2:] >= ord("0")) & (text[2:] <= ord("9"))).any())


def _columns(values: np.ndarray, cells: pa.Array) -> list[np.ndarray]:
    """As `numbers.plain_numbers`: int64 for the columns that are written as whole numbers."""
    whole = np.flatnonzero(((values == np.floor(values)) & (np.abs(values) < 2**53)).all(axis=0))
    places = np.arange(values.size).reshape(values.shape)[:, whole]
    digits = pc.ascii_is_decimal(pc.ascii_ltrim(cells.take(places.ravel()), "+-"))
    integers = set(whole[digits.to_numpy(zero_copy_only=False).reshape(places.shape).all(axis=0)].tolist())
    return [column.astype(np.int64) if j in integers else column for j, column in enumerate(values.T)]


def _decimal_mark(cells: pa.Array, shape: tuple[int, ...]) -> Literal["."] | None:
    """As `values.with_conventions`: a point is proved by a cell in which it cannot separate thousands."""
    places = np.arange(len(cells)).reshape(shape)[:: shape[0] // SAMPLE_CELLS + 1]
    for rows in (places[:1], places):
        some = cells.take(rows.ravel())
        some = some.filter(pc.invert(pc.ascii_is_decimal(some)))
        if pc.any(pc.invert(pc.match_substring_regex(some, f"^(?:{WITH_COMMA})$"))).as_py():
            return "."
    return None
