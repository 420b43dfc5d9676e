"""What every command shares: the terminal and the ``--home`` option."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

# Markup is off, so that a name such as "[red]" in a user's table is printed as it is.
console = Console(markup=False, emoji=False, highlight=False)
error_console = Console(stderr=True, markup=False, emoji=False, highlight=False)

HomeOption = Annotated[
    Path | None,
    typer.Option("--home", help="Folder for results and caches (default: PDLAB_HOME, or ./pdlab-home)."),
]


def notice(text: str) -> None:
    """Tell the user something on one line of standard error."""
    error_console.print(text, style="yellow", soft_wrap=True)
