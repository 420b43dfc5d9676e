"""The page, with the table and figure files that it links to."""

import re
from collections.abc import Callable, Iterable, Iterator

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pdl_core import __version__
from pdl_core.phrases import count
from pdl_tasks.analysis import Analysis, words
from pdl_tasks.report.figures.style import report_style, to_svg
from pdl_tasks.report.sections import accuracy, ranking, record, weighted_pdl
from pdl_tasks.report.sections.blocks import Block, Group, Plot
from pdl_tasks.report.table import Table, to_csv, to_latex

_SECTIONS: dict[str, Callable[[Analysis], Iterable[Block]]] = {
    "Ranking": ranking.overall,
    "By model": ranking.by_model,
    "Learning differences": weighted_pdl.pairs,
    "Weighting anchors": weighted_pdl.weighting,
    "By dataset": accuracy.by_dataset,
    "By family": ranking.by_family,
    "Cost": accuracy.cost,
    "Intervals": accuracy.prediction_intervals,
    "Data": record.datasets,
    "Left out": record.left_out,
    "Notes": record.notes,
    "Changes": record.changes,
}
_MOST_ROWS = 500
_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(analysis: Analysis, title: str) -> dict[str, str]:
    """The text of ``index.html`` and of each file in ``tables/`` and ``figures/``, by relative path."""
    settings, files, drawings = analysis.settings, {}, {}
    with report_style():
        sections = {name: blocks for name, build in _SECTIONS.items() if (blocks := list(build(analysis)))}
        for block in _leaves(block for blocks in sections.values() for block in blocks):
            if block.data is not None:
                files[f"tables/{block.name}.csv"] = to_csv(block.data, settings)
            if isinstance(block, Table):
                files[f"tables/{block.name}.tex"] = to_latex(block, settings)
            else:
                svg = to_svg(block.figure, block.title, f"{block.caption} {words.rules(settings)}")
                files[f"figures/{block.name}.svg"], drawings[block.name] = svg, _inline(svg, block.name)
    files["index.html"] = _TEMPLATES.get_template("page.html").render(
        title=title,
        analysis=analysis,
        sections=sections,
        drawings=drawings,
        words=words,
        count=count,
        most_rows=_MOST_ROWS,
        version=__version__,
    )
    return files


def _leaves(blocks: Iterable[Block]) -> Iterator[Table | Plot]:
    for block in blocks:
        if isinstance(block, Group):
            yield from _leaves(block.blocks)
        elif not isinstance(block, str):
            yield block


def _inline(svg: str, name: str) -> Markup:
    """An SVG file as an element of the page, whose ids cannot clash with another figure's."""

    def rewrite(tag: re.Match[str]) -> str:
        text = re.sub(r'(?<=^<g) id="[^"]*"| xmlns(:\w+)?="[^"]*"', "", tag[0])
        return re.sub(r'( id="|href="#|url\(#)', rf"\g<1>{name}-", text)

    svg = re.sub(
        r"<metadata>.*?</metadata>|<title>.*?</title>", "", svg[svg.index("<svg") :], flags=re.DOTALL
    )
    return Markup(re.sub(r">\s+<", "><", re.sub(r"<[^>]+>", rewrite, svg)))  # Matplotlib has escaped all text
