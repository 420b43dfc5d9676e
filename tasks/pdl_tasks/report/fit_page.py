"""One fitted model's page: a single file that needs nothing else."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from pdl_core.errors import InputError
from pdl_core.files import atomic_path

_OURS = b'<meta name="generator" content="pdlab">'


def check_fit_report_path(path: str | Path) -> None:
    """Raise ``InputError`` if writing a page there would replace anything but an earlier page."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the report a file's name, such as {path / 'fit.html'}")
    if path.exists():
        with path.open("rb") as file:
            start = file.read(1000)
        if start and _OURS not in start:
            raise InputError(f"{path} exists and is no pdlab report; give the report another name")


def write_fit_report(
    path: str | Path,
    model: Any,
    X: pd.DataFrame,
    y: ArrayLike,
    held_out: pd.DataFrame,
    *,
    title: str,
    target: str,
    coverage: float = 0.9,
    labels: Sequence[str] | None = None,
    to_check: Mapping[int, str] | None = None,
    notes: Sequence[str] = (),
) -> Path:
    """Write a page with predicted against true, residuals, coverage, effects and the rows to check.

    Parameters
    ----------
    model : TableRegressor
        Fitted on ``X`` and ``y``.
    held_out : DataFrame
        For each row of ``X``, in order, the cross-validated ``prediction``, ``lower`` and ``upper``; NaN where
        there is none.
    coverage : float
        The share that the intervals are meant to hold.
    labels : sequence of str, optional
        Each row's name, such as ``line 14``.
    to_check : mapping, optional
        By a row's position, why it is suspect.
    notes : sequence of str
        What was assumed in reading and fitting.
    """
    from pdl_tasks.analysis.fit import analyse_fit
    from pdl_tasks.report import markup  # Matplotlib is slow to import
    from pdl_tasks.report.blocks import Plot
    from pdl_tasks.report.figures.export import to_svg
    from pdl_tasks.report.figures.style import report_style
    from pdl_tasks.report.sections import fit as parts

    check_fit_report_path(path)
    fit = analyse_fit(model, X, y, held_out, target, coverage, labels, to_check or {})
    builders = {
        "Accuracy": parts.accuracy,
        "Coverage": parts.coverage,
        "Effects": parts.effects,
        "Rows to check": parts.rows_to_check,
    }
    with report_style():
        sections = {name: blocks for name, build in builders.items() if (blocks := list(build(fit)))}
        leaves = markup.leaves(block for blocks in sections.values() for block in blocks)
        svgs = {
            leaf.name: to_svg(leaf.figure, leaf.title, leaf.caption)
            for leaf in leaves
            if isinstance(leaf, Plot)
        }
    page = markup.fill(
        "fit.html", sections, svgs, title=title, fit=fit, shape=X.shape, notes=notes, links=False
    )
    try:
        with atomic_path(Path(path)) as scratch:
            scratch.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write the report to {path}: {error.strerror or error}") from error
    return Path(path)
