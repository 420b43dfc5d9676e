"""The answer and the top of the ranking as Markdown."""

import re

import pandas as pd

from pdl_tasks.analysis import Analysis, words
from pdl_tasks.analysis.answers import CHANGE
from pdl_tasks.analysis.verdict import named
from pdl_tasks.report.context import terms

_MOST_ROWS = 30


def summary_markdown(analysis: Analysis) -> str:
    """The open regressions, the verdict, the answers and the best arms, as GitHub-flavoured Markdown."""
    main, *others = map(_escape, analysis.verdict)
    paragraphs = [
        *(f"> {_escape(warning)}" for warning in analysis.warnings),
        " ".join([f"**{main}**", *others]),
        *map(_escape, analysis.remarks),
        _table(answer_columns(analysis), n_names=3),
        _table(key_columns(analysis), n_names=2),
        _escape(f"{terms(analysis)} {words.rules(analysis.settings)}"),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _table(columns: dict[str, list[str]], n_names: int) -> str:
    if not (rows := list(zip(*columns.values(), strict=True))):
        return ""
    lines = [f"| {' | '.join(map(_escape, row))} |" for row in (columns, *rows[:_MOST_ROWS])]
    lines.insert(1, "|" + "---|" * n_names + "--:|" * (len(columns) - n_names))
    return "\n".join(lines) + f"\n\nThe first {_MOST_ROWS} of {len(rows)} lines." * (len(rows) > _MOST_ROWS)


def answer_columns(analysis: Analysis) -> dict[str, list[str]]:
    """The answers as formatted cells, by heading."""
    grid, rows = analysis.grid, named(analysis.answers, analysis.grid)
    columns = {
        "Arm": list(rows["a"]),
        "Against": list(rows["b"]),
        "Answer": list(rows["answer"]),
        words.effect_name(grid): [words.effect(grid, *row) for row in rows[CHANGE].to_numpy() / 100],
        "p": [words.p_value(p) for p in rows["p_holm"]],
        "Wins": [f"{row.wins} of {row.n_datasets}" for row in rows.itertuples()],
        "Needed": ["" if pd.isna(n) else words.whole(n) for n in rows["datasets_needed"]],
    }
    return {header: cells for header, cells in columns.items() if any(cells)}


def key_columns(analysis: Analysis) -> dict[str, list[str]]:
    """The ranking's few columns for a terminal or a note: formatted cells by heading, the names first."""
    summary, ranking = analysis.summary, analysis.ranking
    columns = {
        "Model": summary["model"],
        "Method": summary["method"],
        "Mean rank": summary["mean_rank"].map(words.fixed),
    }
    if ranking.comparable_measure:
        columns[words.measure_header(ranking)] = ranking.comparable_scores.map(words.number)
    if analysis.gains:
        columns["Error vs PDR"] = (summary["change_pct"] / 100).map(words.signed_percent)
    columns["Wins"] = summary["wins"].map(str)
    return {heading: list(cells) for heading, cells in columns.items()}


def _escape(text: str) -> str:
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*_\[\]|$~#])", r"\\\1", text)
