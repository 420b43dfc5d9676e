"""The report's page."""

from html import escape

from pdl_tasks.report import words
from pdl_tasks.report.analysis import Analysis


def render(analysis: Analysis, title: str) -> dict[str, str]:
    """The page, by file name."""
    sentences = "".join(
        f"<p>{escape(text)}</p>" for text in [*analysis.verdict, words.rules(analysis.settings)]
    )
    head = f'<!doctype html><meta charset="utf-8"><title>{escape(title)}</title><h1>{escape(title)}</h1>'
    return {"index.html": head + sentences + analysis.summary.to_html(index=False)}
