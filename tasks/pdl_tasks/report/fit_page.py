"""One fitted model's page: a single file that needs nothing else."""

from pathlib import Path
from typing import TYPE_CHECKING

from pdl_core.errors import InputError
from pdl_core.files import atomic_path

if TYPE_CHECKING:
    from pdl_tasks.analysis.fit import FitAnalysis

_OURS, _OF_A_FIT = b'<meta name="generator" content="pdlab">', b"<dt>Held out</dt>"


def check_fit_report_path(path: Path) -> None:
    """Raise ``InputError`` if writing a page there would replace anything but an earlier page of a fit."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the report a file's name, such as {path / 'fit.html'}")
    if path.exists():
        with path.open("rb") as file:
            start = file.read(1000)
            if start and not (_OURS in start and _OF_A_FIT in file.read()):
                raise InputError(f"{path} exists and is not the page of a fit; give the report another name")


def write_fit_report(path: Path, fit: "FitAnalysis") -> None:
    """Write a page with the errors, the intervals' coverage, the main effects and the rows to check."""
    from pdl_tasks.report import markup  # Matplotlib is slow to import
    from pdl_tasks.report.blocks import Plot
    from pdl_tasks.report.figures.export import to_svg
    from pdl_tasks.report.figures.style import report_style
    from pdl_tasks.report.sections import fit as parts

    check_fit_report_path(path)
    builders = {
        "Accuracy": parts.accuracy,
        "Coverage": parts.coverage,
        "Effects": parts.effects,
        "Rows to check": parts.rows_to_check,
        "Inside the model": parts.members,
    }
    with report_style():
        sections = {name: blocks for name, build in builders.items() if (blocks := list(build(fit)))}
        leaves = markup.leaves(block for blocks in sections.values() for block in blocks)
        svgs = {
            leaf.name: to_svg(leaf.figure, leaf.title, leaf.caption)
            for leaf in leaves
            if isinstance(leaf, Plot)
        }
    title, notes = f"{fit.dataset.name}: {fit.name}", [*fit.dataset.notices, *fit.model.notices_]
    page = markup.fill("fit.html", sections, svgs, title=title, fit=fit, notes=notes, links=False)
    try:
        with atomic_path(path) as scratch:
            scratch.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write the report to {path}: {error.strerror or error}") from error
