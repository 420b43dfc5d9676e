"""The verdict and the top of the ranking as Markdown."""

import re

from pdl_tasks.report import words
from pdl_tasks.report.analysis import Analysis

_TOP = 20


def summary_markdown(analysis: Analysis) -> str:
    """The verdict, the twenty best arms and the rules of comparison, as GitHub-flavoured Markdown."""
    headline, *others = map(_escape, analysis.verdict)
    lines = [f"**{headline}**", "", *(f"- {sentence}" for sentence in others), ""]
    if len(summary := analysis.summary):
        metric = _escape(words.metric_name(analysis.settings.metric))
        lines += [f"| Model | Method | Mean rank | Mean {metric} | Best on |", "|---|---|--:|--:|--:|"]
        lines += [
            f"| {_escape(row.model)} | {_escape(row.method)} | {row.mean_rank:.2f} "
            f"| {words.number(row.score)} | {row.wins} |"
            for row in summary.head(_TOP).itertuples()
        ]
        lines += ["", f"The best {_TOP} of {len(summary)} arms.", ""] if len(summary) > _TOP else [""]
    return "\n".join([*lines, _escape(words.rules(analysis.settings)), ""])


def _escape(text: str) -> str:
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*_\[\]|$~#])", r"\\\1", text)
