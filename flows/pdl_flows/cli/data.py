"""``pdlab data``: what there is, filling the cache, and how a table is understood."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column, Table

from pdl_core.data import DataSpec, expand, is_user_file, load
from pdl_core.data.sources import SOURCES, SUITES, find_members, load_table
from pdl_core.data.spec import with_inline_options
from pdl_core.errors import InputError
from pdl_core.phrases import count
from pdl_flows.cli.options import HomeOption, one_target
from pdl_flows.terminal import console, notice
from pdl_tasks.home import Home

if TYPE_CHECKING:
    import pandas as pd

    from pdl_core.data import Dataset, Schema

app = typer.Typer(help="List, fetch and inspect datasets.", no_args_is_help=True)

_SOURCE_HELP = (
    "A file, folder, openml:ID, pmlb:NAME, feynman:NAME or suite:NAME; or a preset or config, for its data."
)
TargetOption = Annotated[list[str] | None, typer.Option("--target", help="The column to predict.")]


@app.command("list")
def list_(
    source: Annotated[str | None, typer.Argument(help=_SOURCE_HELP)] = None, home: HomeOption = None
) -> None:
    """List the sources and suites, or the datasets in one of them."""
    if source is None:
        table = _table("Source", Column("Datasets", justify="right"), "What it is")
        for kind in SOURCES.values():
            table.add_row(kind.form, "", kind.about)
        for name, suite in SUITES.items():
            table.add_row(f"suite:{name}", str(len(suite.members(DataSpec(f"suite:{name}")))), suite.about)
        table.add_row("suite:ID", "", "An OpenML benchmark suite, by id or alias")
        console.print(table)
        return
    cache = Home.at(home).data_cache
    specs = _specs(f"suite:{source}" if source in SUITES and not Path(source).exists() else source, None)
    members = [member for spec in specs for member in find_members(spec, cache)]
    sizes = (Column("Rows", justify="right"), Column("Features", justify="right"))
    table = _table("Name", "Source", *sizes)
    for member in members:
        table.add_row(
            member.name,
            member.source,
            *("" if n is None else f"{n:,}" for n in (member.rows, member.features)),
        )
    console.print(table)
    console.print(count(len(members), "dataset"))


@app.command()
def fetch(
    sources: Annotated[list[str], typer.Argument(help=_SOURCE_HELP)],
    target: TargetOption = None,
    home: HomeOption = None,
) -> None:
    """Download datasets into the cache, and check that they load. Exit status 1 if some do not."""
    cache = Home.at(home).data_cache
    specs = [
        one
        for source in sources
        for spec in _specs(source, one_target(target))
        for one in expand(spec, cache)
    ]

    def report(spec: DataSpec) -> None:
        dataset = load(spec, cache)
        console.print(f"{dataset.name}: {_shape(dataset.X)}; {dataset.source}", soft_wrap=True)

    failures = _for_each(specs, report)
    console.print(
        f"{len(specs) - failures} of {count(len(specs), 'dataset')} ready. Cache: {cache}", soft_wrap=True
    )
    raise typer.Exit(1 if failures else 0)


@app.command()
def show(
    source: Annotated[str, typer.Argument(help=_SOURCE_HELP)],
    target: TargetOption = None,
    home: HomeOption = None,
) -> None:
    """Show each column's type and role as a run would understand them."""
    cache = Home.at(home).data_cache
    specs = [one for spec in _specs(source, one_target(target)) for one in expand(spec, cache)]
    raise typer.Exit(1 if _for_each(specs, lambda spec: _show_one(spec, cache)) else 0)


def _specs(source: str, target: str | None) -> list[DataSpec]:
    """The source itself, or the data of the preset or config that it names."""
    from pdl_conf import load_config, preset_names

    if source.endswith((".yaml", ".yml")) or (source in preset_names() and not Path(source).exists()):
        config = load_config(source, target=target)
        specs, target = list(config.data), config.target
    else:
        specs = [DataSpec(source)]
    return [with_inline_options(replace(spec, target=spec.target or target)) for spec in specs]


def _for_each(specs: list[DataSpec], action: Callable[[DataSpec], None]) -> int:
    """Returns the number of failures. As in a run, only a file that the user named ends the command."""
    failures = 0
    for spec in specs:
        try:
            action(spec)
        except InputError as error:
            if is_user_file(spec):
                raise
            notice(str(error))
            failures += 1
    return failures


def _show_one(spec: DataSpec, cache: Path) -> None:
    from pdl_core.data.roles import NoTargetError, assign_roles

    dataset = None
    try:
        dataset = load(spec, cache)
        schema, X, origin, notices = dataset.schema, dataset.X, dataset.source, list(dataset.notices)
    except NoTargetError:
        table = load_table(spec, cache)
        schema, assumed = assign_roles(table, spec, None)
        X, origin = schema.apply(table.frame), table.origin
        notices = [*table.notices, *assumed, "No target yet: name one with --target."]
    console.print(f"{spec.name}: {_shape(X)}", style="bold", soft_wrap=True)
    console.print(f"Source: {origin}", soft_wrap=True)
    console.print(_columns(schema, X, dataset))
    for text in notices:
        console.print(text, style="yellow", soft_wrap=True)
    console.print()


def _columns(schema: "Schema", X: "pd.DataFrame", dataset: "Dataset | None") -> Table:
    table = _table("Column", "Role", "Type", Column("Missing", justify="right"), "Values")
    for column in schema.columns:
        if column.name in X:
            values = X[column.name]
            shown = " < ".join(column.levels) or _values(values, column.role)
            table.add_row(column.name, "feature", column.role, f"{values.isna().sum():,}", shown)
        elif dataset is not None and column.role == "target":
            span = f"{dataset.y.min():.7g} to {dataset.y.max():.7g}"
            table.add_row(column.name, "target", "number", "0", span, style="bold")
        elif dataset is not None and dataset.groups is not None and column.role == "group":
            table.add_row(column.name, "group", "", "0", count(int(dataset.groups.max()) + 1, "group"))
        else:
            table.add_row(column.name, column.role, "", "", column.note, style="dim")
    return table


def _values(values: "pd.Series", kind: str) -> str:
    import numpy as np

    if values.isna().all():
        return ""
    if kind == "nominal":
        levels = values.value_counts().index
        return f"{count(len(levels), 'level')}: {', '.join(levels[:4])}{', ...' if len(levels) > 4 else ''}"
    if kind == "molecule":
        return count(values.nunique(), "molecule")
    if kind == "date":
        return " to ".join(str(np.datetime64(int(day // 1), "D")) for day in (values.min(), values.max()))
    return f"{values.min():.7g} to {values.max():.7g}"


def _table(*columns: Column | str) -> Table:
    folding = (Column(column, overflow="fold") if isinstance(column, str) else column for column in columns)
    return Table(*folding, box=None, pad_edge=False)


def _shape(X: "pd.DataFrame") -> str:
    return f"{count(len(X), 'row')}, {count(X.shape[1], 'feature')}"
