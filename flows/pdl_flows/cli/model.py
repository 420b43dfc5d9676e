"""``pdlab fit`` and ``pdlab predict``: one model for one table. Neither starts a server."""

from pathlib import Path
from typing import Annotated

import typer

from pdl_core.errors import InputError
from pdl_core.phrases import count
from pdl_flows.cli.options import HomeOption, one_target, option
from pdl_flows.cli.progress import working
from pdl_flows.cli.tables import (
    CoverageOption,
    CsvOutOption,
    ModelArgument,
    RowsArgument,
    TrustOption,
    check_csv_output,
    read_rows,
    warnings_as_notices,
    write_csv,
)
from pdl_flows.terminal import say
from pdl_tasks.home import Home


def fit(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A table, or a source such as pmlb:NAME.")],
    out: Annotated[Path, option("--out", "MODEL", "The model file to write.")],
    target: Annotated[list[str] | None, option("--target", "COLUMN", "The column to predict.")] = None,
    group: Annotated[
        str | None,
        option("--group", "COLUMN", "Hold out rows with equal values here together."),
    ] = None,
    snap: Annotated[
        bool,
        typer.Option(help="If the target takes few values, predict one of them where that lowers the MAE."),
    ] = True,
    seed: Annotated[
        int, typer.Option("--seed", metavar="S", min=0, max=2**32 - 1, help="Seeds the model.")
    ] = 0,
    workers: Annotated[
        int | None, typer.Option("--workers", metavar="N", min=1, help="Threads (default: one a core).")
    ] = None,
    experiment: Annotated[
        str | None,
        option("--mlflow", "NAME", "Also log the model to this MLflow experiment."),
    ] = None,
    home: HomeOption = None,
    model: Annotated[
        str | None, option("--model", "NAME", "Fit this model in place of Auto, as pdlab run names it.")
    ] = None,
    method: Annotated[
        str | None,
        option("--method", "NAME", "Its method, such as pdr-L2 (default: plain, the model alone)."),
    ] = None,
    origin: Annotated[
        str | None, option("--from", "EXPERIMENT", "Fit that experiment's best arm on this table.")
    ] = None,
    register: Annotated[
        str | None, option("--register", "NAME", "Add the model to MLflow's registry under this name.")
    ] = None,
    report: Annotated[
        Path | None, option("--report", "OUT.html", "Also write a page on its errors and effects.")
    ] = None,
    limits: Annotated[
        str | None,
        option(
            "--limits", "LOW:HIGH", "The target's limits, or none (default: 0: if it was never negative)."
        ),
    ] = None,
    replicates: Annotated[
        str | None, option("--replicates", "HOW", "Hold out rows with equal features together, or apart.")
    ] = None,
    keep_wild: Annotated[
        bool, typer.Option("--keep-wild", help="Keep the rows with what looks like a typing error.")
    ] = False,
) -> None:
    """Fit one model with prediction intervals to a table, print its cross-validated error, and save it."""
    from pdl_core.data import DataSpec
    from pdl_flows.cli.fitting import FitJob, read_settings

    spec = DataSpec(file, target=one_target(target), group=group)
    job = FitJob(file, out, report, Home.at(home), read_settings(snap, limits, replicates, keep_wild))
    with warnings_as_notices():
        job.check_outputs()
        dataset, choice = job.choose(spec, origin, model, method)
        if register is not None and experiment is None:
            experiment = (choice and choice.mlflow_name) or register
        if experiment is not None:
            from pdl_tasks.tracking.pyfunc import check_logging

            check_logging(job.home, experiment, register)
        fitted = job.fit(dataset, choice, seed, workers or -1)
        job.write_report(fitted, dataset, choice)
        job.describe(fitted, dataset, choice)
        if experiment is not None:
            job.log(dataset, choice, experiment, register)


def predict(
    model: ModelArgument,
    file: RowsArgument,
    out: CsvOutOption,
    coverage: CoverageOption = 0.9,
    explain: Annotated[
        bool,
        typer.Option("--explain", help="Add a column with each row's anchors: its nearest training rows."),
    ] = False,
    flags: Annotated[
        bool, typer.Option("--flags", help="Add a column that says why a row is unlike the training rows.")
    ] = False,
    trust: TrustOption = None,
) -> None:
    """Write a table's own columns, then prediction, lower and upper, for every row in order."""
    from pdl_core.auto import AutoDifferenceRegressor
    from pdl_core.conformal import for_tables
    from pdl_core.conformal.calibration import check_coverage
    from pdl_core.data.inputs import beside
    from pdl_core.saving import load_model

    check_coverage(coverage)
    check_csv_output(out, file, str(model))
    with warnings_as_notices(), working("Reading") as work:
        loaded = for_tables(load_model(model, trust=trust or ()))
        if explain and not isinstance(loaded, AutoDifferenceRegressor):
            raise InputError(f"--explain needs an Auto model, and {model} holds another")
        cells, X = read_rows(loaded.schema_, file)
        rows = loaded.schema_.show(X)
        work.begin("Predicting")
        added = loaded.predict_table(rows, coverage, flags, progress=work)
        if explain:
            anchors = loaded.explain(rows)
            named = (anchors["anchor"] + 1).astype(str).groupby(anchors["query"]).agg(" ".join)
            added["anchors"] = named.to_numpy()
        work.begin("Writing")
        write_csv(beside(cells, added.reindex(cells.index)), out)
    intervals = f" with {coverage * 100:g}% intervals" if added["lower"].notna().any() else ""
    say(f"Wrote {count(len(added), 'prediction')}{intervals} to {out}.")
