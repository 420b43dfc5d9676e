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
        typer.Option(help="Anyone's scores: a row per dataset, arm and fold, or a column per arm."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the report's files.")] = None,
    metric: Annotated[
        str | None, typer.Option(help="The column to compare (default: the config's, or mae).")
    ] = None,
    higher_is_better: Annotated[
        bool | None, typer.Option("--higher-is-better/--lower-is-better", help="The metric's direction.")
    ] = None,
    alpha: Annotated[float | None, typer.Option(help="The significance level.")] = None,
    home: HomeOption = None,
) -> None:
    """Compute the statistics and write the report again, also while a run is unfinished."""
    if bool(names) == (table is not None):
        raise InputError("give an experiment's name, or --table SCORES.csv --out DIR")
    if out is None and (table or len(set(names or [])) > 1):
        raise InputError("give --out DIR for the report of a table or of several experiments")
    if out is not None and out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file, not a folder")
    given = {"metric": metric, "higher_is_better": higher_is_better, "alpha": alpha}
    overrides: dict[str, Any] = {key: value for key, value in given.items() if value is not None}

    from pdl_core.stats import AnalysisSettings
    from pdl_tasks.report import read_scores
    from pdl_tasks.reporting import report_experiment, report_scores, report_together
    from pdl_tasks.store import Experiment

    experiments = [Experiment(Home.at(home), name) for name in dict.fromkeys(names or [])]
    if out is None:
        outcome = _report_in_place(experiments[0], overrides)
    elif table is not None:
        settings = AnalysisSettings(**overrides)
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            scores = read_scores(table, settings)
        for warning in caught or []:
            notice(str(warning.message))
        outcome = report_scores(scores, settings, out, table.stem)
    elif len(experiments) == 1:
        outcome = report_experiment(experiments[0], overrides, out)
    else:
        outcome = report_together(experiments, overrides, out)
    print_outcome(outcome)


def _report_in_place(experiment: "Experiment", overrides: dict[str, Any]) -> "Outcome":
    from pdl_flows.aggregation import aggregation_flow
    from pdl_flows.services.prefect_api import run_flow

    experiment.manifest()  # refuses an unknown name
    if not experiment.writable:
        raise InputError(f"{experiment.folder} is read-only: give --out DIR")
    parameters = {"name": experiment.name, "home": str(experiment.home.root), "analysis": overrides}
    return run_flow(aggregation_flow, parameters, experiment.home, start_server=False)
