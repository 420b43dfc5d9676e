"""Tables and figures as LaTeX floats, each with a label and a caption that needs no page around it."""

import re
from collections.abc import Iterable

from pdl_tasks.report.blocks import Plot
from pdl_tasks.report.table import Table

_ROWS_PER_PAGE = 30
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*`"}  # else read as an argument of \\, or as a ligature
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''"}
    | {"±": r"$\pm$", "×": r"$\times$", "−": "$-$", "²": "$^2$", "½": "1/2", "–": "--", "…": r"\dots{}"}
    | {"≤": r"$\leq$", "≥": r"$\geq$", "ο": "o"}
    | {
        letter: f"$\\{name}$"
        for letter, name in zip(
            "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
            "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon "  # noqa: SIM905
            "phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega".split(),
            strict=True,
        )
    }
)


def table_float(table: Table, report: str, context: str) -> str:
    """The table for booktabs, shrunk to the line width if need be, and continued over several pages."""
    alignment = "".join(
        {"number": "r", "name": "l", "text": "p{9cm}"}[column.kind] for column in table.columns
    )
    head = [r"\toprule"]
    if table.groups:
        head.append(_row(rf"\multicolumn{{{span}}}{{c}}{{{_escape(name)}}}" for name, span in table.groups))
        head.append(_group_rules(table.groups))
    head += [_row(_escape(column.header) for column in table.columns), r"\midrule"]
    body = [
        _row(
            rf"\textbf{{{_escape(column.cells[row])}}}"
            if column.is_strong(row)
            else _escape(column.cells[row])
            for column in table.columns
        )
        for row in range(table.n_rows)
    ]
    continued = rf"\addtocounter{{table}}{{-1}}\caption[]{{{_escape(table.title)}, continued.}}"
    floats = [
        [
            r"\begin{table}",
            r"\centering",
            continued if start else _caption(table, "tab", report, context),
            r"\smallskip",
            _SHRINK_TO_FIT,
            rf"\begin{{tabular}}{{{alignment}}}",
            *head,
            *body[start : start + _ROWS_PER_PAGE],
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
        for start in range(0, len(body), _ROWS_PER_PAGE)
    ]
    return "% \\usepackage{booktabs,graphicx}\n" + "\n\\clearpage\n".join(map("\n".join, floats)) + "\n"


def figure_float(plot: Plot, report: str, context: str) -> str:
    """The float that includes the figure's PDF file."""
    lines = [
        r"% \usepackage{graphicx}",
        r"\begin{figure}",
        r"\centering",
        _SHRINK_TO_FIT,
        rf"\includegraphics{{figures/{plot.name}.pdf}}}}",
        _caption(plot, "fig", report, context),
        r"\end{figure}",
    ]
    return "\n".join(lines) + "\n"


def _caption(block: Table | Plot, kind: str, report: str, context: str) -> str:
    """The label holds the report's name, so that a paper can use two reports."""
    text = " ".join(filter(None, [f"{block.title}.", block.caption, context]))
    label = "-".join(re.findall("[a-z0-9]+", f"{report} {block.name}".lower()))
    return rf"\caption[{_escape(block.title)}]{{{_escape(text)}}}" + "\n" + rf"\label{{{kind}:{label}}}"


def _group_rules(groups: list[tuple[str, int]]) -> str:
    rules, column = [], 1
    for name, span in groups:
        rules += [rf"\cmidrule(lr){{{column}-{column + span - 1}}}"] if name else []
        column += span
    return "".join(rules)


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escape(text: str) -> str:
    printable = "".join(char if char.isprintable() else " " for char in text)
    return printable.replace("--", "-\0-").translate(_LATEX).replace("\0", "{}")
