"""An experiment's page, with the table and figure files that it links to."""

from collections.abc import Callable, Iterable
from pathlib import Path

from pdl_tasks.analysis import Analysis, words
from pdl_tasks.report import latex, markup
from pdl_tasks.report.blocks import Block, Plot
from pdl_tasks.report.context import context, terms
from pdl_tasks.report.figures.export import to_bytes, to_svg
from pdl_tasks.report.figures.style import report_style
from pdl_tasks.report.sections import accuracy, answer, costs, history, ranking, record, weighted_pdl
from pdl_tasks.report.table import Table, to_csv

_SECTIONS: dict[str, Callable[[Analysis], Iterable[Block]]] = {
    "Regressions": history.regressions,
    "The answers in numbers": answer.numbers,
    "Where it helps": answer.where_it_helps,
    "Ranking": ranking.overall,
    "By model": ranking.by_model,
    "Weighting anchors": weighted_pdl.weighting,
    "Learning differences": weighted_pdl.pairs,
    "By dataset": accuracy.by_dataset,
    "By family": ranking.by_family,
    "Cost": costs.cost,
    "Intervals": costs.prediction_intervals,
    "Data": record.datasets,
    "Left out": record.left_out,
    "Notes": record.notes,
    "Over time": history.over_time,
    "Changes since the previous run": record.changes,
}


def render(analysis: Analysis, title: str, folder: Path) -> dict[str, str | bytes]:
    """The content of ``index.html`` and of each file in ``tables/`` and ``figures/``, by relative path.

    A figure that ``folder`` already holds is not drawn again as PDF or PNG.
    """
    settings, svgs = analysis.settings, {}
    files: dict[str, str | bytes] = {}
    with report_style():
        sections = {name: blocks for name, build in _SECTIONS.items() if (blocks := list(build(analysis)))}
        opening: list[Block] = list(answer.figure(analysis))
        for block in markup.leaves(block for blocks in (opening, *sections.values()) for block in blocks):
            if block.data is not None:
                files[f"tables/{block.name}.csv"] = to_csv(block.data, settings)
            if isinstance(block, Table):
                files[f"tables/{block.name}.tex"] = latex.table_float(block, title, context(analysis))
            else:
                svg = to_svg(block.figure, block.title, f"{block.caption} {words.rules(settings)}")
                files |= _pictures(block, svg, folder)  # before the SVG file, which vouches for them
                files[f"figures/{block.name}.svg"] = svgs[block.name] = svg
                files[f"figures/{block.name}.tex"] = latex.figure_float(block, title, context(analysis))
    files["index.html"] = markup.fill(
        "report.html",
        sections,
        svgs,
        title=title,
        analysis=analysis,
        opening=opening,
        terms=terms(analysis),
        links=True,
    )
    return files


def _pictures(plot: Plot, svg: str, folder: Path) -> dict[str, bytes]:
    names = {f"figures/{plot.name}.{form}": form for form in ("pdf", "png")[: 2 if plot.is_main else 1]}
    try:
        if (folder / f"figures/{plot.name}.svg").read_bytes() == svg.encode(errors="replace"):
            return {name: (folder / name).read_bytes() for name in names}
    except OSError:
        pass
    return {name: to_bytes(plot.figure, form) for name, form in names.items()}
