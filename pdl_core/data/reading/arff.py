"""Weka's ARFF format, dense or sparse, and KEEL's dialect of it.

The liac-arff package refuses the stray commas that Weka skips, KEEL's ranges, and date attributes.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from pdl_core.data.reading.arff_dates import iso_dates
from pdl_core.data.reading.grid import Row, collect
from pdl_core.data.spec import ReadOptions
from pdl_core.data.table import RawTable
from pdl_core.errors import InputError

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)")
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[^,\s]+")
_FIELD = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def is_arff(text: bytes) -> bool:
    lines = (line.strip() for line in io.BytesIO(text))
    first = next((line for line in lines if line and not line.startswith(b"%")), b"")
    return re.match(rb"(?i)@(relation|attribute)\b", first) is not None


class _Attribute(NamedTuple):
    name: str
    kind: str  # numeric, nominal, string or date
    zero: str  # what a sparse row means by leaving it out
    date_format: str = ""


def read_arff(text: bytes, options: ReadOptions) -> RawTable:
    """Read UTF-8 text. Nominal and string attributes get the category dtype; the others stay cells."""
    numbered = enumerate((line.strip() for line in io.TextIOWrapper(io.BytesIO(text), encoding="utf-8")), 1)
    lines = ((number, line) for number, line in numbered if line and not line.startswith("%"))
    attributes: dict[str, _Attribute] = {}
    target = None
    for number, line in lines:
        keyword = line.split()[0].lower()
        if keyword == "@data":
            break
        if keyword in ("@output", "@outputs"):
            target = line[len(keyword) :].strip()
        elif keyword == "@attribute":
            attribute = _attribute(number, line)
            if attributes.setdefault(attribute.name, attribute) is not attribute:
                raise InputError(f"row {number}: two columns are called {attribute.name!r}; rename one")
    frame = collect(_rows(lines, [attribute.zero for attribute in attributes.values()])).cells
    if frame.empty:
        raise InputError("the ARFF file has no rows after an @data line")
    frame = frame.set_axis(list(attributes), axis=1)
    for name, kind, _, date_format in attributes.values():
        if date_format:
            frame[name] = iso_dates(frame[name], date_format, options)
        if kind in ("nominal", "string") and not (kind == "string" and _holds_values(frame[name])):
            frame[name] = pd.Categorical(frame[name].mask(frame[name] == "?"))
    return RawTable(frame, target=target, options=replace(options, decimal=options.decimal or "."))


def _holds_values(cells: pd.Series) -> bool:
    """Whether a string attribute holds plain numbers or ISO dates only."""
    return bool(
        cells.str.fullmatch(r"[?]|-?[0-9]+([.][0-9]+)?").all()
        or cells.str.match(r"[?]$|[0-9]{4}-[0-9]{2}-[0-9]{2}").all()
    )


def _attribute(number: int, line: str) -> _Attribute:
    match = _ATTRIBUTE.fullmatch(line)
    kind = match and re.match(r"\{|numeric|real|integer|string|date", match[2].lower())
    if match is None or not kind:
        raise InputError(
            f"row {number}: the attribute is not numeric, nominal, string or date: {line[:60]!r}"
        )
    name = _unquote(match[1]).strip()
    if kind[0] == "{":
        return _Attribute(name, "nominal", next(iter(_tokens(match[2][1:].rpartition("}")[0])), "?"))
    if kind[0] == "date":
        declared = match[2][len("date") :].strip()
        quoted = re.match(_QUOTED, declared)
        return _Attribute(
            name, "date", "?", _unquote(quoted[0]) if quoted else declared.split("%")[0].strip()
        )
    return _Attribute(name, "string", "?") if kind[0] == "string" else _Attribute(name, "numeric", "0")


def _rows(lines: Iterator[tuple[int, str]], zeros: list[str]) -> Iterator[Row]:
    for number, line in lines:
        if line.startswith("{"):
            yield number, _sparse(number, line, zeros)
            continue
        cells = _tokens(line)  # as in Weka, any run of commas and blanks is one separator
        if len(cells) == len(zeros) + 1 and cells[-1].startswith("{"):  # the row's weight
            cells.pop()
        if len(cells) != len(zeros):
            by_commas = [_unquote(cell.strip()) or "?" for cell in _FIELD.findall(line)]
            if len(by_commas) != len(zeros):
                raise InputError(f"row {number} has {len(cells)} values for {len(zeros)} attributes")
            cells = by_commas
        yield number, cells


def _sparse(number: int, line: str, zeros: list[str]) -> list[str]:
    cells = zeros.copy()
    tokens = _tokens(re.sub(r"\}\s*(,\s*\{[^{}]*\}\s*)?(%.*)?$", "", line[1:]))
    try:
        for index, value in zip(tokens[::2], tokens[1::2], strict=True):
            cells[int(index)] = value
    except (ValueError, IndexError):
        raise InputError(
            f"row {number}: a sparse row must be pairs of an attribute's index and a value"
        ) from None
    return cells


def _tokens(line: str) -> list[str]:
    if not re.search("""['"%]""", line):
        return line.replace(",", " ").split()
    return [_unquote(token) for token in _TOKEN.findall(line) if not token.startswith("%")]


def _unquote(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
