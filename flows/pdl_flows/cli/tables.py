"""From a file of new rows to a model's input, and from its output to a file."""

import csv
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pdl_core.csv_text import as_text
from pdl_core.errors import InputError
from pdl_core.files import atomic_path
from pdl_flows.terminal import notice

if TYPE_CHECKING:
    import pandas as pd

ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that pdlab fit wrote.")]
RowsArgument = Annotated[
    str, typer.Argument(metavar="FILE", help="A table with the model's feature columns.")
]
CsvOutOption = Annotated[Path, typer.Option("--out", metavar="OUT.csv", help="The CSV file to write.")]
TrustOption = Annotated[
    list[str] | None,
    typer.Option(
        "--trust",
        metavar="MODULE",
        help="Let the model import and run this module, if it was fitted with code from there; repeatable.",
    ),
]
CoverageOption = Annotated[
    float,
    typer.Option(
        "--coverage", metavar="SHARE", help="The share of true values that the intervals should hold."
    ),
]


def write_csv(table: "pd.DataFrame", path: Path) -> None:
    """Write UTF-8 CSV. Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    columns = [_cells(column) for _, column in table.items()]
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(chain([map(as_text, table)], zip(*columns, strict=True)))


def _cells(column: "pd.Series") -> list[object]:
    """A column as it is written. Text that starts with a letter or a digit is no formula, and is passed over."""
    cells = column.to_numpy(object, na_value="", copy=True)
    if column.dtype.kind not in "biuf":
        doubtful = ~column.astype("string").str.match("[0-9A-Za-z]", na=True).to_numpy(bool)
        cells[doubtful] = [as_text(cell) if isinstance(cell, str) else cell for cell in cells[doubtful]]
    return list(cells)


def check_csv_output(out: Path, *sources: str) -> None:
    """`check_output` for a table that will be written as CSV."""
    from pdl_core.saving import is_model_file

    check_output(out, *sources)
    if out.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".tsv", ".gz"):
        raise InputError(f"--out {out}: the table is written as CSV, so give it a name that ends in .csv")
    if is_model_file(out):
        raise InputError(f"--out {out} would overwrite a model; give another name")


def check_output(out: Path, *sources: str, flag: str = "--out") -> None:
    """Refuse, before any work, a path that cannot be written or that would replace an input."""
    from pdl_core.data.spec import OPTION_MARK

    if out.exists():
        if not out.is_file():
            raise InputError(f"{flag} {out} is a folder or a device; give a file's name")
        for source in sources:
            path = os.path.expanduser(source.split(OPTION_MARK)[0])  # noqa: PTH111 (this never raises)
            if os.path.exists(path) and out.samefile(path):  # noqa: PTH110 (nor this)
                raise InputError(f"{flag} {out} would overwrite an input; give another name")
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{flag} {out}: {folder} is not a folder that can be written to")


@contextmanager
def warnings_as_notices() -> Iterator[None]:
    """Print each warning as a notice, once however many calls give it."""
    shown: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            notice(str(message))

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield
