"""What every command shares: the terminal and the ``--home`` option."""

from pathlib import Path
from typing import Annotated

import typer

from pdl_flows.terminal import console, notice

__all__ = ["HomeOption", "console", "notice"]

HomeOption = Annotated[
    Path | None,
    typer.Option("--home", help="Folder for results and caches (default: PDLAB_HOME, or ./pdlab-home)."),
]
