"""What a section is made of."""

from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from pdl_tasks.report.table import Table


@dataclass(frozen=True)
class Plot:
    """A figure with its file's name and its caption; ``data`` is what it shows, if no table has that.

    The ``note`` is for the page alone. A figure that ``is_main`` is also saved as PNG, for MLflow.
    """

    name: str
    title: str
    caption: str
    figure: Figure
    data: pd.DataFrame | None = None
    note: str = ""
    is_main: bool = False


@dataclass(frozen=True)
class Group:
    """Blocks side by side or, given a ``summary``, folded away under it."""

    blocks: list["Block"]
    summary: str = ""


Block = str | Table | Plot | Group
