"""Keeping a CSV cell from running as a spreadsheet's formula."""

import re

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"\s*[+-]\s*[$€£¥]?[\d.,'’\s]*(\d[eE][+-]?\d+)?\s*[%$€£¥]?\s*")


def as_text(cell: str) -> str:
    """The cell, with an apostrophe before it if a spreadsheet would take it for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell
