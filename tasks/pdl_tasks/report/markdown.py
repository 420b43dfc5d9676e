"""The verdict and the top of the ranking as Markdown."""

import re

from pdl_tasks.analysis import Analysis, words
from pdl_tasks.analysis.findings import WHAT_CHANGED

_TOP = 20


def summary_markdown(analysis: Analysis, changes: bool = True) -> str:
    """The verdict, the twenty best arms and the rules of comparison, as GitHub-flavoured Markdown.

    Without ``changes``, the text does not depend on the previous run.
    """
    skipped = None if changes else analysis.judgement.findings.get(WHAT_CHANGED)
    headline, *others = (_escape(sentence) for sentence in analysis.verdict if sentence != skipped)
    lines = [line for warning in analysis.warnings for line in (f"> {_escape(warning)}", "")]
    lines += [f"**{headline}**", "", *(f"- {sentence}" for sentence in others), ""]
    if len(summary := analysis.summary):
        shown = key_columns(analysis)
        lines += [f"| {' | '.join(map(_escape, shown))} |", "|---|---|" + "--:|" * (len(shown) - 2)]
        rows = list(zip(*shown.values(), strict=True))[:_TOP]
        lines += [f"| {' | '.join(map(_escape, row))} |" for row in rows]
        lines += ["", f"The best {_TOP} of {len(summary)} arms.", ""] if len(summary) > _TOP else [""]
    return "\n".join([*lines, _escape(words.rules(analysis.settings)), ""])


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
