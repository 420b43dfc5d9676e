"""``pdlab fit`` and ``pdlab predict``: one model for one table. Neither starts a server."""

from pathlib import Path
from typing import Annotated

import typer

from pdl_core.errors import InputError
from pdl_core.phrases import count
from pdl_flows.cli.fit_summary import print_summary
from pdl_flows.cli.options import HomeOption
from pdl_flows.cli.tables import (
    CoverageOption,
    CsvOutOption,
    ModelArgument,
    check_csv_output,
    check_output,
    read_rows,
    warnings_as_notices,
    write_csv,
)
from pdl_flows.terminal import console, notice, say
from pdl_tasks.home import Home


def fit(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A table, or a source such as pmlb:NAME.")],
    out: Annotated[Path, typer.Option("--out", metavar="MODEL", help="The model file to write.")],
    target: Annotated[
        str | None, typer.Option("--target", metavar="COLUMN", help="The column to predict.")
    ] = None,
    group: Annotated[
        str | None,
        typer.Option("--group", metavar="COLUMN", help="Hold out rows with equal values here together."),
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
        typer.Option("--mlflow", metavar="NAME", help="Also log the model to this MLflow experiment."),
    ] = None,
    home: HomeOption = None,
) -> None:
    """Fit one model with prediction intervals to a table, print its cross-validated error, and save it."""
    from pdl_core.auto import AutoDifferenceRegressor
    from pdl_core.data import DataSpec, load
    from pdl_core.saving import is_model_file, save_model

    check_output(out, file)
    if out.exists() and out.stat().st_size and not is_model_file(out):
        raise InputError(f"--out {out} would overwrite a file that is not a pdlab model; give another name")
    with warnings_as_notices():
        dataset = load(DataSpec(file, target=target, group=group), Home.at(home).data_cache)
        for text in dataset.notices:
            notice(text)
        rows, features = count(len(dataset.y), "row"), count(dataset.X.shape[1], "feature")
        say(f"Fitting {dataset.target!r} on {rows} and {features}.")
        with console.status("Cross-validating"):
            model = AutoDifferenceRegressor(n_jobs=workers or -1, random_state=seed, snap=snap)
            model.fit(dataset.X, dataset.y, dataset.groups, schema=dataset.schema)
        save_model(model, out)
        print_summary(model, dataset)
    say(f"Saved {out} ({out.stat().st_size / 1e6:.2g} MB).")
    if experiment is not None:
        from pdl_tasks.tracking.pyfunc import log_model

        say(f"Logged to MLflow as {log_model(out, experiment, home)}")


def predict(
    model: ModelArgument,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A table with the model's feature columns.")],
    out: CsvOutOption,
    coverage: CoverageOption = 0.9,
    explain: Annotated[
        bool,
        typer.Option("--explain", help="Add a column with each row's anchors: its nearest training rows."),
    ] = False,
) -> None:
    """Write a table's own columns, then prediction, lower and upper, for every row in order."""
    from pdl_core.auto.intervals import check_coverage
    from pdl_core.data.inputs import beside
    from pdl_core.saving import load_model

    check_coverage(coverage)
    check_csv_output(out, file, str(model))
    with warnings_as_notices():
        loaded = load_model(model)
        cells, rows = read_rows(loaded.schema_, file)
        added = loaded.predict_table(rows, coverage)
        if explain:
            anchors = loaded.explain(rows)
            added["anchors"] = (anchors["anchor"] + 1).astype(str).groupby(anchors["query"]).agg(" ".join)
        write_csv(beside(cells, added), out)
    say(f"Wrote {count(len(added), 'prediction')} with {coverage * 100:g}% intervals to {out}.")
