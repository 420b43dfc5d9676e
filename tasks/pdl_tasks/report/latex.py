"""Tables and figures as LaTeX floats, each with a label and a caption that needs no page around it."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

from pylatexenc.latexencode import unicode_to_latex

from pdl_tasks.report.blocks import Plot
from pdl_tasks.report.table import Table, TableColumn

# Widths are in characters of 8 pt type, about 4.1 pt each, in a 10 pt article.
_PAGE_WIDTH, _COLUMN_WIDTH, _GAP = 92, 54, 1.5
_LONGEST_LINE = {"name": 24, "number": 34, "text": 34}
_LINES_PER_FLOAT = 41
_COLUMN_INCHES = 3.6
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_SPECIAL = (
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*`"}  # else read as an argument of \\, or as a ligature
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''", "Π": r"$\Pi$"}
)
NEEDS_NO_PACKAGE = re.compile("(?![«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų])[¡-žΑ-ΡΣ-Ωα-ω–—‘’“”…‰′″⁰ⁱ⁴-₎€℃℉™←-↕∂∆∑−√∞≈≠≤≥]")
"""The characters whose commands in pylatexenc work in a bare document."""


def table_float(table: Table, report: str, context: str) -> str:
    """The table for booktabs, in 8 pt type that fits a 10 pt article of one column or two.

    A table that is too wide is cut into parts, which each repeat the names; one that is too long is continued.
    """
    parts = list(_parts(table))
    is_narrow = len(parts) == 1 and table.n_rows <= 20 and _width(table.columns) <= _COLUMN_WIDTH
    environment = "table" if is_narrow else "table*"
    floats: list[list[str]] = []
    room = 0
    for tabular, n_lines in (piece for part in parts for piece in _tabulars(part)):
        if n_lines > room:
            continued = rf"\addtocounter{{table}}{{-1}}\caption[]{{{_escape(table.title)}, continued.}}"
            caption = continued if floats else _caption(table, "tab", report)
            floats.append([r"\centering", caption, r"\footnotesize\setlength{\tabcolsep}{3pt}"])
            room = _LINES_PER_FLOAT
        floats[-1] += [r"\par\medskip", _SHRINK_TO_FIT, tabular + "}"]
        room -= n_lines
    floats[0].append(_note(context))
    texts = ("\n".join([rf"\begin{{{environment}}}", *lines, rf"\end{{{environment}}}"]) for lines in floats)
    between = "\n\\clearpage\n" if len(floats) > 4 else "\n"  # LaTeX can hold back only so many floats
    return "% \\usepackage{booktabs,graphicx}\n" + between.join(texts) + "\n"


def _parts(table: Table) -> Iterator[Table]:
    """The table with as many columns at a time as fit the page, keeping a group together where it fits."""
    n_names = max((n for n, c in enumerate(table.columns[:3], 1) if c.kind == "name"), default=1)
    names, rest = table.columns[:n_names], table.columns[n_names:]
    taken: list[TableColumn] = []
    for index, column in enumerate(rest):
        is_new_group = column.group and (not taken or taken[-1].group != column.group)
        group = [other for other in rest[index:] if other.group == column.group] if is_new_group else []
        following = group if group and _width(names + group) <= _PAGE_WIDTH else [column]
        if taken and _width(names + taken + following) > _PAGE_WIDTH:
            yield replace(table, columns=names + taken)
            taken = []
        taken.append(column)
    yield replace(table, columns=names + taken)


def _tabulars(table: Table) -> Iterator[tuple[str, int]]:
    """The table as tabulars that each fit a float, with their numbers of lines."""
    columns, widths = table.columns, [_column_width(column) for column in table.columns]
    sides = ["r" if column.kind == "number" else "l" for column in columns]
    head, start, rules = [rf"\begin{{tabular}}{{{''.join(sides)}}}", r"\toprule"], 0, ""
    if table.groups:
        cells = []
        for name, span in table.groups:
            lines = _wrap(name, int(sum(widths[start : start + span]) + _GAP * (span - 1)), False)
            cells.append(rf"\multicolumn{{{span}}}{{c}}{{{_stack(lines, 'c', 'b')}}}")
            rules += rf"\cmidrule(lr){{{start + 1}-{start + span}}}" if name else ""
            start += span
        head += [_row(cells), rules]
    headers = [_wrap(column.header, width) for column, width in zip(columns, widths, strict=True)]
    head += [_row(_stack(lines, side, "b") for lines, side in zip(headers, sides, strict=True)), r"\midrule"]
    body: list[str] = []
    n_lines = n_head = max(map(len, headers)) + bool(table.groups) + 1
    for row in range(table.n_rows):
        wrapped = [_wrap(column.cells[row], _LONGEST_LINE[column.kind]) for column in columns]
        if body and n_lines + max(map(len, wrapped)) > _LINES_PER_FLOAT:
            yield "\n".join([*head, *body, r"\bottomrule", r"\end{tabular}"]), n_lines
            body, n_lines = [], n_head
        cells = [_stack(lines, side, "t") for lines, side in zip(wrapped, sides, strict=True)]
        body.append(
            _row(rf"\textbf{{{x}}}" if c.is_strong(row) else x for x, c in zip(cells, columns, strict=True))
        )
        n_lines += max(map(len, wrapped))
    yield "\n".join([*head, *body, r"\bottomrule", r"\end{tabular}"]), n_lines


def _width(columns: list[TableColumn]) -> float:
    return sum(_column_width(column) + _GAP for column in columns)


def _column_width(column: TableColumn) -> int:
    """Capitals and signs count as one and a half characters. A long header wraps."""
    lines = (line for cell in set(column.cells) for line in _wrap(cell, _LONGEST_LINE[column.kind]))
    cells = (len(line) + sum(char.isupper() or char in "%±−+" for char in line) // 2 for line in lines)
    longest_word = max(map(len, column.header.split(" ")))
    return max(5, min(len(column.header), 9), min(longest_word, 17), *cells)


def _wrap(text: str, width: int, break_words: bool = True) -> list[str]:
    if len(text) <= width:
        return [text]
    return textwrap.wrap(text, width, break_long_words=break_words, max_lines=12, placeholder="…") or [""]


def _stack(lines: list[str], side: str, baseline: str) -> str:
    text = r"\\".join(map(_escape, lines))
    return (
        text
        if len(lines) == 1
        else rf"\begin{{tabular}}[{baseline}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"
    )


def figure_float(plot: Plot, report: str, context: str) -> str:
    """The float that includes the figure's PDF file."""
    environment = "figure" if plot.figure.get_figwidth() <= _COLUMN_INCHES else "figure*"
    lines = [
        r"% \usepackage{graphicx}",
        rf"\begin{{{environment}}}",
        r"\centering",
        _SHRINK_TO_FIT,
        rf"\includegraphics[height={min(plot.figure.get_figheight(), 5.5):.2f}in]{{figures/{plot.name}.pdf}}}}",
        _caption(plot, "fig", report),
        _note(context),
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def _caption(block: Table | Plot, kind: str, report: str) -> str:
    """The label holds the report's name, so that a paper can use two reports."""
    text = f"{block.title}. {block.caption}".strip()
    label = "-".join(re.findall("[a-z0-9]+", f"{report} {block.name}".lower()))
    return rf"\caption[{_escape(block.title)}]{{{_escape(text)}}}" + "\n" + rf"\label{{{kind}:{label}}}"


def _note(context: str) -> str:
    return rf"\par\medskip\parbox{{\linewidth}}{{\footnotesize {_escape(context)}}}"


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escape(text: str) -> str:
    text = unicodedata.normalize("NFC", text).replace("--", "-\0-")
    return "".join(map(_character, text))


@cache
def _character(char: str) -> str:
    if char == "\0":
        return "{}"
    if char.isascii() or not char.isprintable():
        return _SPECIAL.get(char, char if char.isprintable() else " ")
    if NEEDS_NO_PACKAGE.match(char):
        return _SPECIAL.get(char) or unicode_to_latex(char, replacement_latex_protection="braces-all")
    plain = unicodedata.normalize("NFKD", char).encode("ascii", "ignore").decode() or f"[U+{ord(char):04X}]"
    return (
        rf"\ifdefined\Umathcode {char}\else {_escape(plain)}\fi{{}}"  # only XeTeX and LuaTeX set any script
    )
