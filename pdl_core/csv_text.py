"""The apostrophe that keeps a CSV cell from running as a spreadsheet's formula."""

import re

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"\s*[+-]\s*[$€£¥]?[\d.,'’\s]*(\d[eE][+-]?\d+)?\s*[%$€£¥]?\s*")
GUARDED = r"(?s)^'\s*([=+\-@](?:.*[^'])?)$"
"""A cell that `as_text` wrote, with the text in group 1. One that also ends in an apostrophe is a quotation."""


def as_text(cell: str) -> str:
    """The cell, with an apostrophe before it if a spreadsheet would take it for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell


def unguarded(cell: str) -> str:
    """Undo `as_text`."""
    return re.sub(GUARDED, r"\1", cell) if cell.startswith("'") else cell
