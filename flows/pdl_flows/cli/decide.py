"""``pdlab compare`` and ``pdlab suggest``: decisions from a saved model."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pdl_core.decisions.digits import to_error
from pdl_core.errors import InputError
from pdl_core.phrases import count
from pdl_flows.cli.output import new_table
from pdl_flows.cli.progress import working
from pdl_flows.cli.tables import (
    CoverageOption,
    CsvOutOption,
    ModelArgument,
    RowsArgument,
    TrustOption,
    check_csv_output,
    warnings_as_notices,
    write_csv,
)
from pdl_flows.terminal import console, notice, say

if TYPE_CHECKING:
    import pandas as pd

    from pdl_core.conformal import TableRegressor
    from pdl_core.data import Schema
    from pdl_core.data.rows import NewRows

SHOWN_ROWS, SHOWN_SUGGESTIONS = 15, 5  # The file has all.


def compare(
    model: ModelArgument,
    file: RowsArgument,
    out: CsvOutOption,
    baseline: Annotated[
        str | None,
        typer.Option(
            "--baseline",
            metavar="ROW",
            help="Compare every row with this one: its id, or its place in the table (default: 1, the first).",
        ),
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="COLUMN=VALUE",
            help="Compare every row with itself, with this value put in; repeatable.",
        ),
    ] = None,
    coverage: CoverageOption = 0.9,
    trust: TrustOption = None,
) -> None:
    """Predict by how much a change moves the target: difference, lower, upper and p_higher for every row."""
    from pdl_core.data.inputs import beside
    from pdl_core.decisions.constraints import read_values, split_values

    if changes and baseline is not None:
        raise InputError("give --baseline or --set, not both")
    check_csv_output(out, file, str(model))
    with warnings_as_notices(), working("Comparing"):
        loaded = _load(model, "compare", trust)
        schema = loaded.schema_
        rows = schema.read_rows(file)
        cells, X = rows.cells, rows.X
        if changes:
            start, end = X, X.copy()
            for name, value in read_values(schema, split_values(schema, changes, "--set")).items():
                end[name] = value
            change = f"each row with {', '.join(changes)}, less the row as it is"
        else:
            position = 0 if baseline is None else _find_row(cells, baseline, schema)
            if position not in X.index:
                raise InputError(f"--baseline {position + 1}: that row sums up others; give another")
            start, end = X.loc[[position]], X
            change = f"each row, less {rows.row_name(position)}"
        added = loaded.predict_difference(schema.show(start), schema.show(end), coverage)
        added = added.set_axis(X.index)
        table = beside(cells, added.reindex(cells.index))
    write_csv(table, out)
    _print_differences(rows, added, loaded.cv_scores_["mae"].iloc[0])
    written = count(added["difference"].count(), "difference")
    say(f"Wrote {written} with {coverage * 100:g}% intervals to {out}: {change}.")
    rises, falls = (added["lower"] > 0).sum(), (added["upper"] < 0).sum()
    say(f"The whole interval is above zero in {count(rises, 'row')}, and below in {falls:,}.")
    say("This is a prediction from the training table, not proof that the change causes it.")


def suggest(
    model: ModelArgument,
    out: CsvOutOption,
    candidates: Annotated[
        str | None,
        typer.Argument(
            metavar="[CANDIDATES]",
            help="A table to choose from. Without one, pdlab makes up rows like the training rows.",
        ),
    ] = None,
    n: Annotated[int, typer.Option("--n", metavar="N", help="How many experiments to suggest.")] = 5,
    maximize: Annotated[bool, typer.Option("--maximize", help="A higher target is better.")] = False,
    minimize: Annotated[bool, typer.Option("--minimize", help="A lower target is better.")] = False,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            "--vary",
            metavar="COLUMN=LOW:HIGH",
            help="A column's range, which may pass that of the training rows, or its levels as A:B:C; repeatable.",
        ),
    ] = None,
    fix: Annotated[
        list[str] | None,
        typer.Option("--fix", metavar="COLUMN=VALUE", help="The only value to try for a column; repeatable."),
    ] = None,
    coverage: CoverageOption = 0.9,
    seed: Annotated[int, typer.Option("--seed", metavar="S", min=0, help="Seeds the search.")] = 0,
    trust: TrustOption = None,
) -> None:
    """Choose the next experiments, each with its prediction, interval and chance of beating the best so far."""
    if maximize == minimize:
        raise InputError("say which way is better: give one of --maximize and --minimize")
    check_csv_output(out, str(model), *filter(None, [candidates]))

    from pdl_core.data.inputs import beside
    from pdl_core.decisions.constraints import as_cells, split_ranges, split_values
    from pdl_core.decisions.suggestion import best_so_far

    with warnings_as_notices(), working("Choosing"):
        loaded = _load(model, "suggest", trust)
        schema = loaded.schema_
        ranges, values = split_ranges(schema, vary or []), split_values(schema, fix or [], "--fix")
        ask = partial(loaded.suggest, n=n, maximize=maximize, coverage=coverage, vary=ranges, fix=values)
        if candidates is None:
            chosen = ask(seed=seed)
            names = [column.name for column in schema.features]
            cells = as_cells(schema, chosen.iloc[:, : len(names)].set_axis(names, axis=1))
        else:
            rows = schema.read_rows(candidates)
            chosen = ask(schema.show(rows.X))
            cells = rows.cells.loc[chosen.index]
        added = chosen[["prediction", "lower", "upper", "p_better"]]
        table = beside(cells, added)
    write_csv(table, out)
    _print_suggestions(cells, added, loaded.cv_scores_["mae"].iloc[0])
    say(f"Wrote {count(len(table), 'suggestion')} with {coverage * 100:g}% intervals to {out}.")
    say(
        f"p_better is the chance of beating the best result so far, {best_so_far(loaded.fitted_, maximize):.10g}."
    )


def _load(path: Path, command: str, trust: list[str] | None) -> "TableRegressor":
    from pdl_core import load_model
    from pdl_core.conformal import TableRegressor

    model = load_model(path, trust=trust or ())
    if not isinstance(model, TableRegressor):
        raise InputError(
            f"{command} needs a model with intervals, and {path} holds a bare {type(model).__name__}; "
            "use pdlab fit, or wrap it in ConformalRegressor"
        )
    return model


def _find_row(cells: "pd.DataFrame", wanted: str, schema: "Schema") -> int:
    """The position of the row with this number, or else with this text in a column that the model does not use."""
    others = cells.drop(
        columns=[schema.target, *(column.name for column in schema.features)], errors="ignore"
    )
    found = (others == wanted.strip()).any(axis=1).to_numpy().nonzero()[0]
    if wanted.isascii() and wanted.isdigit() and len(wanted) < 10 and 1 <= int(wanted) <= len(cells):
        if len(found) == 1 and (row := found[0] + 1) != int(wanted):
            notice(
                f"--baseline {wanted} is read as a place in the table. For the id {wanted}, give --baseline {row}."
            )
        return int(wanted) - 1
    if len(found) != 1:
        problem = f"{len(found):,} rows have that id" if len(found) else "no row has that number or id"
        raise InputError(f"--baseline {wanted}: {problem}; give a number from 1 to {len(cells):,}")
    return int(found[0])


def _print_differences(rows: "NewRows", added: "pd.DataFrame", error: float) -> None:
    table = new_table([""], list(added.columns))
    for position, *figures in added.iloc[:, :4].dropna().head(SHOWN_ROWS).itertuples():
        table.add_row(rows.row_name(position), *_texts(figures, error))
    console.print(table)


def _print_suggestions(cells: "pd.DataFrame", added: "pd.DataFrame", error: float) -> None:
    """The first few, a column each, as a lab notebook has them."""
    cells, added = cells.iloc[:SHOWN_SUGGESTIONS, :SHOWN_ROWS], added.iloc[:SHOWN_SUGGESTIONS]
    table = new_table(["Suggestion"], [str(place + 1) for place in range(len(added))])
    for name, texts in cells.items():
        table.add_row(name, *texts)
    table.add_section()
    for name, *texts in zip(added.columns, *(_texts(row, error) for row in added.to_numpy()), strict=True):
        table.add_row(name, *texts)
    console.print(table)


def _texts(figures: Sequence[float], error: float) -> list[str]:
    """An estimate, its bounds and a chance."""
    return [*(to_error(figure, error) for figure in figures[:-1]), f"{figures[-1]:.0%}"]
