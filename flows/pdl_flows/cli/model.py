"""``pdlab fit`` and ``pdlab predict``: one model for one table. Neither starts a server."""

from pathlib import Path
from typing import Annotated

import typer

from pdl_flows.cli.options import HomeOption, one_target, option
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
from pdl_tasks.home import Home

WorkersOption = Annotated[
    int | None, typer.Option("--workers", metavar="N", min=1, help="Threads (default: one a core).")
]


def fit(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="A table, or a source such as pmlb:NAME. Options may follow, as in sales.csv::drop=note::time=day.",
        ),
    ],
    out: Annotated[Path, option("--out", "MODEL", "The model file to write.")],
    target: Annotated[list[str] | None, option("--target", "COLUMN", "The column to predict.")] = None,
    group: Annotated[
        str | None,
        option(
            "--group", "COLUMN", "Measure the error on new groups, which this column names (such as a batch)."
        ),
    ] = None,
    report: Annotated[
        Path | None,
        option("--report", "OUT.html", "Also write a page on the errors and on each column's effect."),
    ] = None,
    loss: Annotated[
        str | None,
        option(
            "--loss",
            "NAME",
            "What Auto aims at: absolute_error (the median) or squared_error (the mean). "
            "By default it is the median, unless the predictions' total would then be far off.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        option("--model", "NAME", "Fit this model in place of Auto, such as Ridge, DNNR or module:Class."),
    ] = None,
    method: Annotated[
        str | None,
        option("--method", "NAME", "How to use that model: plain (the default), pdr, pdr-L2 and so on."),
    ] = None,
    tune: Annotated[
        int | None,
        typer.Option(
            "--tune", metavar="TRIALS", min=1, help="Tune the parameters of --model with so many trials."
        ),
    ] = None,
    origin: Annotated[
        str | None,
        option(
            "--from", "EXPERIMENT", "Fit the model and method that did best on this table in that experiment."
        ),
    ] = None,
    limits: Annotated[
        str | None,
        option(
            "--limits",
            "LOW:HIGH",
            "Keep predictions within these, as in 0:100 or 0:, or give none. "
            "By default a target that was never negative stays so.",
        ),
    ] = None,
    replicates: Annotated[
        str | None,
        option(
            "--replicates",
            "HOW",
            "Hold out rows with equal features together, or apart (default: decided from the table).",
        ),
    ] = None,
    keep_wild: Annotated[
        bool,
        typer.Option(
            "--keep-wild", help="Let a value far from all others pull on the fit with its full size."
        ),
    ] = False,
    snap: Annotated[
        bool,
        typer.Option(
            help="If the target takes few values, let Auto predict one of them where that lowers the error."
        ),
    ] = True,
    seed: Annotated[
        int | None,
        typer.Option(
            "--seed",
            metavar="S",
            min=0,
            max=2**32 - 1,
            help="Seeds the folds and the model (default: 0, or the experiment's with --from).",
        ),
    ] = None,
    workers: WorkersOption = None,
    experiment: Annotated[
        str | None, option("--mlflow", "NAME", "Also log the model to this MLflow experiment.")
    ] = None,
    register: Annotated[
        str | None, option("--register", "NAME", "Also add the model to MLflow's registry under this name.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Fit one model with prediction intervals to a table, print its cross-validated error, and save it."""
    from pdl_core.data import DataSpec
    from pdl_flows.cli.fitting import FitJob, read_settings

    spec = DataSpec(file, target=one_target(target), group=group)
    job = FitJob(file, out, report, Home.at(home), read_settings(snap, limits, replicates, keep_wild, loss))
    with warnings_as_notices():
        job.check_outputs()
        dataset, choice = job.choose(spec, origin, model, method, tune)
        if register is not None and experiment is None:
            experiment = (choice and choice.mlflow_name) or register
        if experiment is not None:
            from pdl_tasks.tracking.pyfunc import check_logging

            check_logging(job.home, experiment, register)
        fitted = job.fit(dataset, choice, seed, workers or -1)
        job.describe(fitted)
        if experiment is not None:
            job.log(fitted, choice, experiment, register)


def predict(
    model: ModelArgument,
    file: RowsArgument,
    out: CsvOutOption,
    coverage: CoverageOption = 0.9,
    explain: Annotated[
        bool,
        typer.Option(
            "--explain",
            help="Add the training rows that each prediction starts from: their lines, ids and targets.",
        ),
    ] = False,
    flags: Annotated[
        bool, typer.Option("--flags", help="Add a column that says why a row is unlike the training rows.")
    ] = False,
    trust: TrustOption = None,
    workers: WorkersOption = None,
) -> None:
    """Write a table's own columns, then prediction, lower and upper. If it has the target, print the error."""
    from pdl_core.conformal import ConformalRegressor, for_tables
    from pdl_core.conformal.calibration import check_coverage
    from pdl_core.data.inputs import beside
    from pdl_core.saving import load_model
    from pdl_core.saving.models import is_ours
    from pdl_flows.cli.fit_predictions import predicted_columns, print_predictions

    check_coverage(coverage)
    check_csv_output(out, file, str(model))
    with warnings_as_notices(), working("Reading") as work:
        saved = load_model(model, trust=trust or ())
        estimator = saved.estimator_ if isinstance(saved, ConformalRegressor) else saved
        if is_ours(estimator) and "n_jobs" in estimator.get_params(deep=False):
            estimator.set_params(n_jobs=workers or -1)
        loaded = for_tables(saved)
        rows = loaded.schema_.read_rows(file)
        work.begin("Predicting")
        added = predicted_columns(loaded, rows, coverage, flags, explain, work)
        work.begin("Writing")
        write_csv(beside(rows.cells, added.reindex(rows.cells.index)), out)
    print_predictions(loaded, rows, added, coverage, out)
