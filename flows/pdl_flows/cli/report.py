"""``pdlab report``."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pdl_core.errors import InputError
from pdl_flows.cli.options import HomeOption
from pdl_flows.cli.output import print_outcome
from pdl_flows.terminal import notice
from pdl_tasks.home import Home

if TYPE_CHECKING:
    from pdl_tasks.reporting import Outcome
    from pdl_tasks.store import Experiment


def report(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME...", help="One or more experiments.")
    ] = None,
    table: Annotated[
        Path | None,
        typer.Option(
            help="Anyone's scores: a row per dataset, model and fold, or a column per model. With NAME, they are "
            "set beside the experiment's."
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the report's files.")] = None,
    compare: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ARM...",
            help='What is in question: a METHOD, a MODEL or "MODEL METHOD" (default: your own methods, or else '
            "the weightings).",
        ),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="ARM", help="What to compare it with (default: pdr-full, then pdr).")
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="A change within this counts as none (default: 0.01)."),
    ] = None,
    metric: Annotated[
        str | None, typer.Option(help="The column to compare (default: the config's, or mae).")
    ] = None,
    higher_is_better: Annotated[
        bool | None, typer.Option("--higher-is-better/--lower-is-better", help="The metric's direction.")
    ] = None,
    alpha: Annotated[float | None, typer.Option(help="The significance level.")] = None,
    folds: Annotated[
        int | None,
        typer.Option(help="Folds per repeat, for a table that numbers its splits straight through."),
    ] = None,
    home: HomeOption = None,
) -> None:
    """Answer a question about an experiment or a table of scores, and write the report. Fits nothing."""
    from pdl_core.stats import AnalysisSettings
    from pdl_tasks.reporting import report_experiment, report_scores, report_together
    from pdl_tasks.store import Experiment

    names = list(dict.fromkeys(names or []))
    if compare:  # in --compare A B, the parser takes B for an experiment
        arms = [name for name in names if not _is_experiment(name, home)]
        arms = arms[1:] if arms == names and not table else arms  # one must be meant as the experiment
        compare, names = [*compare, *arms], [name for name in names if name not in arms]
    if not names and table is None:
        raise InputError("give an experiment's name, or --table SCORES.csv --out DIR")
    if out is None and len(names) != 1:
        raise InputError("give --out DIR for the report of a table or of several experiments")
    if out is not None and out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file, not a folder")
    given: dict[str, Any] = {
        "metric": metric,
        "higher_is_better": higher_is_better,
        "alpha": alpha,
        "folds": folds,
    }
    given |= {"compare": compare or None, "against": against, "margin": margin}
    overrides: dict[str, Any] = {key: value for key, value in given.items() if value is not None}

    experiments = [Experiment(Home.at(home), name) for name in names]
    if out is None and table is None:
        print_outcome(report_in_place(experiments[0], overrides))
        return
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        if out and table and not experiments:
            outcome = report_scores(table, AnalysisSettings(**overrides), out, table.stem)
        elif out and len(experiments) > 1:
            outcome = report_together(experiments, overrides, out, table)
        else:
            outcome = report_experiment(experiments[0], overrides, out, published=table)
    for warning in caught or []:
        notice(str(warning.message))
    print_outcome(outcome)


def _is_experiment(name: str, home: HomeOption) -> bool:
    from pdl_tasks.store import Experiment

    try:
        return bool(Experiment(Home.at(home), name).manifest())
    except InputError:
        return False


def report_in_place(experiment: "Experiment", overrides: dict[str, Any]) -> "Outcome":
    """Rewrite the experiment's own report, and catch MLflow up."""
    from pdl_flows.aggregation import aggregation_flow
    from pdl_flows.services.prefect_api import run_flow

    experiment.manifest()  # refuses an unknown name
    if not experiment.writable:
        raise InputError(f"{experiment.folder} is read-only: give --out DIR")
    parameters = {"name": experiment.name, "home": experiment.home.address, "analysis": overrides}
    return run_flow(aggregation_flow, parameters, experiment.home, start_server=False)
