"""The columns' names and units, from a header of one row or of several."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pdl_core.data.reading.header import NO_UNIT, TopRows, is_rule, is_unit
from pdl_core.data.spec import settle


class Header(NamedTuple):
    """``start`` is the position of the first row of data. A table without a header has no names."""

    start: int
    line: int
    names: list[str]
    units: list[str]


def read_header(top: TopRows, expected: Sequence[str]) -> Header:
    """Find the header, and take in the rows that belong to it: groups above, and names or units below."""
    row, start = top.locate(expected)
    if row is None:
        return Header(start, 1, [], [])
    if top.options.header is None:
        row = _first_header_row(top, row)
    names, line = top.names(row), top.lines[row]
    units = [""] * len(names)
    for below in range(row + 1, min(row + 5, len(top.rows) - 1)):
        if not is_rule(top.rows[below]):
            if not top.is_more_header(below):
                break
            cells = ["" if NO_UNIT.fullmatch(cell) else " ".join(cell.split()) for cell in top.rows[below]]
            names += [""] * (len(cells) - len(names) if any(cells[len(names) :]) else 0)
            if _spans(names, cells):
                top.notices.append(f"Took the names from rows {line} and {top.lines[below]}.")
                names, units = _joined(names, cells[: len(names)])
            else:
                advice = settle(f"header={top.lines[below]}")
                top.notices.append(
                    f"Skipped row {top.lines[below]}, which looks like units; if it holds the names, {advice}."
                )
                units = cells
        start = max(start, below + 1)
    return Header(start, line, names, [re.sub(r"^[(\[](.*)[)\]]$", r"\1", unit) for unit in units])


def _first_header_row(top: TopRows, row: int) -> int:
    """Where names repeat or are lacking, the row of groups above them that tells the columns apart."""
    names = [name for name, used in zip(top.rows[row], top.used, strict=True) if used and name]
    for above in range(row - 1, max(row - 3, -1), -1):
        cells = top.rows[above]
        if not top.adjoins(above) or top.values[above].any() or top.words[above].sum() < 2:
            break
        gaps = top.words[above] & top.used & ~top.filled[row]
        # An index has no name either, and a title with a comma in it fills two cells.
        fills_a_gap = gaps[1:].any() or (gaps[0] and top.words[above, 2:].any())
        helps = fills_a_gap or len(set(names)) < len(names)
        if helps and _spans(cells, top.rows[above + 1]) and not any(cell.endswith(":") for cell in cells):
            return above
    return row


def _spans(upper: list[str], lower: list[str]) -> bool:
    """Whether some upper cell stands for several columns, so that it cannot be a name by itself."""
    names = [name for name in upper if name]
    after_a_name = range(upper.index(names[0]) if names else 0, min(len(upper), len(lower)))
    return len(set(names)) < len(names) or any(lower[j] and not upper[j] for j in after_a_name)


def _joined(upper: list[str], lower: list[str]) -> tuple[list[str], list[str]]:
    """The lower name, as a merged header shows it; with its group where it would not stand alone."""
    groups = list(upper)
    for j in range(1, len(groups)):
        if lower[j] and not groups[j] and lower[j - 1]:
            groups[j] = groups[j - 1]
    names, units = [], []
    for group, own in zip(groups, lower, strict=True):
        alone = bool(group) and groups.count(group) == 1
        if not own or own == group or (alone and is_unit(own)):
            names.append(group)
        else:
            names.append(f"{group} {own}".strip() if lower.count(own) > 1 or is_unit(own) else own)
        units.append(own if group and is_unit(own) else "")
    return names, units
