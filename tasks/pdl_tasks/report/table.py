"""A table of the report, and its CSV form, in which users' names stay text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

import pandas as pd

from pdl_core.csv_text import as_text
from pdl_core.stats import AnalysisSettings
from pdl_tasks.analysis import words
from pdl_tasks.analysis.grid import ARM, Grid

_PAGE_CHARACTERS = 165


@dataclass(frozen=True)
class TableColumn:
    """Formatted cells under a header. Neighbours of one ``group`` share a second header above theirs."""

    header: str
    cells: Sequence[str]
    group: str = ""
    kind: str = "number"  # or "name", or "text" for what may wrap
    strong: Sequence[bool] = ()
    shade: Sequence[float] = ()  # from 0 to 1, on the page only

    def parts(self, row: int) -> tuple[str, str]:
        """A cell's value, and the spread or interval that follows it."""
        cell = self.cells[row]
        return (cell.value, cell.spread) if isinstance(cell, words.EstimateText) else (cell, "")

    def is_strong(self, row: int) -> bool:
        """Whether a cell is set in bold."""
        return row < len(self.strong) and bool(self.strong[row])


@dataclass(frozen=True)
class Table:
    """``columns`` are for readers, on the page and in LaTeX; ``data`` is the unrounded CSV.

    The ``caption`` must make sense in a paper. The ``note`` is for the page alone.
    """

    name: str
    title: str
    caption: str
    data: pd.DataFrame = field(repr=False)
    columns: list[TableColumn]
    note: str = ""

    @property
    def n_rows(self) -> int:
        """The number of formatted rows."""
        return len(self.columns[0].cells)

    @property
    def is_wide(self) -> bool:
        """Whether the page should save width by setting spreads and intervals on a second line."""
        return sum(max([7, *map(len, column.cells)]) + 2 for column in self.columns) > _PAGE_CHARACTERS

    @property
    def groups(self) -> list[tuple[str, int]]:
        """The upper header as (text, columns spanned); empty if no column has a group."""
        spans = [(name, len(list(run))) for name, run in groupby(column.group for column in self.columns)]
        return spans if any(name for name, _ in spans) else []


def arm_columns(rows: pd.DataFrame, suffix: str = "") -> list[TableColumn]:
    """The model and the method of each row; scores that are averaged over models have no model."""
    columns = [TableColumn(name.capitalize(), list(rows[name + suffix]), kind="name") for name in ARM]
    return [column for column in columns if any(column.cells)]


def shaded(header: str, ranks: pd.Series, group: str = "") -> TableColumn:
    """Mean ranks, darker where better."""
    shade = ((ranks.max() - ranks) / (ranks.max() - ranks.min())).fillna(0.0)
    cells = [words.fixed(rank) for rank in ranks]
    return TableColumn(header, cells, group, strong=list(shade > 1 - 1e-9), shade=list(shade))


def effect_column(grid: Grid, rows: pd.DataFrame, prefix: str = "", group: str = "") -> TableColumn:
    """The effects of a comparison's table, with their intervals."""
    values = rows[[f"{prefix}effect{end}" for end in ("", "_low", "_high")]]
    level = f" ({words.level(grid.settings)}\N{NO-BREAK SPACE}CI)" if values.iloc[:, 1].notna().any() else ""
    return TableColumn(
        words.effect_name(grid) + level, [words.effect(grid, *row) for row in values.to_numpy()], group
    )


def to_csv(data: pd.DataFrame, settings: AnalysisSettings) -> str:
    """The frame followed by the settings as columns, with nothing that a spreadsheet would run."""
    data = data.assign(
        metric=settings.metric,
        higher_is_better=settings.maximise,
        alpha=settings.alpha,
        tie_tolerance=settings.tie_tolerance,
    )
    for name in data.columns:
        if not pd.api.types.is_numeric_dtype(data[name]):
            data[name] = data[name].map({text: _cell(str(text)) for text in data[name].dropna().unique()})
    return data.rename(columns=_cell).to_csv(index=False, lineterminator="\n")


def _cell(text: str) -> str:
    return as_text(text.replace("\r", " "))
