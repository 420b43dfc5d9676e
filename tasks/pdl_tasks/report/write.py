"""Writing a report's folder."""

import json
import re
from pathlib import Path

from pdl_core.errors import InputError
from pdl_core.files import atomic_path
from pdl_tasks.analysis import Analysis
from pdl_tasks.report.table import to_csv

_MANIFEST = "pdlab-report.json"
_FORMAT_VERSION = 1
_OURS = re.compile(r"tables/\w+\.(csv|tex)|figures/\w+\.(svg|pdf|png|tex)")


def write_report(analysis: Analysis, out_dir: str | Path, title: str) -> Path:
    """Write the page, ``answers.csv``, ``ranks.csv``, ``pairwise.csv``, ``per_dataset.csv``, tables and figures.

    Tables and figures of an earlier report that this one lacks are removed; no other file is.

    Returns
    -------
    Path
        The page, ``index.html``.

    Examples
    --------
    >>> import pandas as pd
    >>> from pdl_tasks.report import analyse
    >>> scores = pd.DataFrame({"dataset": [*"aabb"], "model": ["Ridge", "KNN"] * 2, "mae": [1, 2, 30, 40]})
    >>> page = write_report(analyse(scores), "report", "Two tables")
    >>> pd.read_csv(page.with_name("ranks.csv"))["model"].tolist()
    ['Ridge', 'KNN']
    """
    from pdl_tasks.report.page import render  # Matplotlib is slow to import, and only this needs it

    frames = {
        "answers": analysis.answers,
        "ranks": analysis.summary,
        "pairwise": analysis.pairwise,
        "per_dataset": analysis.per_dataset,
    }
    out_dir = Path(out_dir)
    files = render(analysis, title, out_dir)
    files = {f"{name}.csv": to_csv(frame, analysis.settings) for name, frame in frames.items()} | files
    try:
        earlier = _listed_files(out_dir)
        _write_manifest(out_dir, earlier | set(files))  # an interrupted rewrite must not orphan a file
        for name, content in files.items():
            _write(out_dir / name, content)
        for name in earlier - set(files):
            (out_dir / name).unlink(missing_ok=True)
        _write_manifest(out_dir, set(files))
    except OSError as error:
        raise InputError(f"cannot write the report to {out_dir}: {error.strerror or error}") from error
    return out_dir / "index.html"


def main_pictures(out_dir: Path) -> list[Path]:
    """A written report's main figures, as PNG files; the answer's is the first."""
    names = sorted(_listed_files(out_dir), key=lambda name: (name != "figures/answer.png", name))
    return [out_dir / name for name in names if name.endswith(".png")]


def _listed_files(out_dir: Path) -> set[str]:
    try:
        names = json.loads((out_dir / _MANIFEST).read_text(encoding="utf-8"))["files"]
        return {name for name in names if _OURS.fullmatch(name)}
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def _write_manifest(out_dir: Path, names: set[str]) -> None:
    _write(
        out_dir / _MANIFEST, json.dumps({"format_version": _FORMAT_VERSION, "files": sorted(names)}, indent=1)
    )


def _write(path: Path, content: str | bytes) -> None:
    content = content.encode(errors="replace") if isinstance(content, str) else content
    if not (path.is_file() and path.read_bytes() == content):  # reading is quicker than a synced write
        with atomic_path(path) as scratch:
            scratch.write_bytes(content)
