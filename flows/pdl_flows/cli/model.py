"""``pdlab fit`` and ``pdlab predict``: one model for one table. Neither starts a server."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pdl_core.errors import InputError
from pdl_core.phrases import count
from pdl_flows.cli.options import HomeOption
from pdl_flows.cli.output import new_table
from pdl_flows.terminal import console, notice, say
from pdl_tasks.home import Home

if TYPE_CHECKING:
    from pdl_core.auto import AutoDifferenceRegressor
    from pdl_core.data import Dataset

SHOWN_FEATURES = 10
SHOWN_ROWS = 5
_LABELS = {
    "auto": "Auto, the saved blend",
    "pdr": "  PDR on near pairs",
    "log-pdr": "  the same, on logs",
    "dnnr": "  DNNR",
    "linear": "  linear regression",
    "kernel": "  Gaussian process",
    "log-kernel": "  support vectors, on logs",
    "mean": "baseline: always the mean",
    "median": "baseline: always the median",
}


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
    from pdl_core.auto import AutoDifferenceRegressor, save_model
    from pdl_core.data import DataSpec, load

    _check_output(out, file)
    with _warnings_as_notices():
        dataset = load(DataSpec(file, target=target, group=group), Home.at(home).data_cache)
        for text in dataset.notices:
            notice(text)
        rows, features = count(len(dataset.y), "row"), count(dataset.X.shape[1], "feature")
        say(f"Fitting {dataset.target!r} on {rows} and {features}.")
        with console.status("Cross-validating"):
            model = AutoDifferenceRegressor(n_jobs=workers or -1, random_state=seed, snap=snap)
            model.fit(dataset.X, dataset.y, dataset.groups)
        _print_scores(model)
        _print_what_matters(model, dataset)
    model.schema_ = dataset.schema
    save_model(model, out)
    say(f"Saved {out} ({out.stat().st_size / 1e6:.2g} MB).")
    if experiment is not None:
        from pdl_tasks.tracking.pyfunc import log_model

        say(f"Logged to MLflow as {log_model(out, experiment, home)}")


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file that pdlab fit wrote.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="A table with the model's feature columns.")],
    out: Annotated[Path, typer.Option("--out", metavar="OUT.csv", help="The CSV file to write.")],
    coverage: Annotated[
        float,
        typer.Option("--coverage", metavar="SHARE", help="The share of true values that the intervals hold."),
    ] = 0.9,
    explain: Annotated[
        bool,
        typer.Option("--explain", help="Add a column with each row's anchors: its nearest training rows."),
    ] = False,
) -> None:
    """Write a table's own columns, then prediction, lower and upper, for every row in order."""
    from pdl_core.auto import load_model
    from pdl_core.auto.intervals import check_coverage
    from pdl_core.auto.spreadsheet import predict_file, write_csv

    check_coverage(coverage)
    _check_output(out, file, str(model))
    if out.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".tsv", ".gz"):
        raise InputError(f"--out {out}: predictions are written as CSV, so give it a name that ends in .csv")
    with _warnings_as_notices():
        table = predict_file(load_model(model), file, coverage, explain)
    write_csv(table, out)
    say(f"Wrote {count(len(table), 'prediction')} with {coverage * 100:g}% intervals to {out}.")


def _check_output(out: Path, *sources: str) -> None:
    """Refuse, before any work, a path that cannot be written or that would replace an input."""
    from pdl_core.data.spec import OPTION_MARK

    if out.exists():
        if not out.is_file():
            raise InputError(f"--out {out} is a folder or a device; give a file's name")
        for source in sources:
            path = os.path.expanduser(source.split(OPTION_MARK)[0])  # noqa: PTH111 (this never raises)
            if os.path.exists(path) and out.samefile(path):  # noqa: PTH110 (nor this)
                raise InputError(f"--out {out} would overwrite an input; give another name")
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"--out {out}: {folder} is not a folder that can be written to")


@contextmanager
def _warnings_as_notices() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: notice(str(message))
        yield


def _print_scores(model: "AutoDifferenceRegressor") -> None:
    table = new_table(["Cross-validated error"], ["MAE", "RMSE", "R²", "Share of blend"])
    for name, (mae, rmse, r2) in model.cv_scores_.iterrows():
        share = f"{model.member_weights_[name]:.0%}" if name in model.member_weights_ else ""
        table.add_row(
            _LABELS[name], _figure(mae), _figure(rmse), f"{r2:.3f}", share, style="bold" * (name == "auto")
        )
    console.print(table)
    if model.levels_ is not None:
        say(f"Predictions are one of the target's {len(model.levels_)} values; --no-snap allows any number.")
    errors = model.cv_scores_["mae"]
    if errors["auto"] > 0.97 * min(errors["mean"], errors["median"]):
        notice(
            "The model does little or no better than a constant: these columns say little about the target."
        )


def _print_what_matters(model: "AutoDifferenceRegressor", dataset: "Dataset") -> None:
    import numpy as np

    effects = model.feature_effects()
    table = new_table(["Feature"], ["Prediction moves by, when shuffled"])
    for name, effect in effects.head(SHOWN_FEATURES).items():
        table.add_row(name, _figure(effect))
    if len(effects) > SHOWN_FEATURES:
        table.add_row(f"{len(effects) - SHOWN_FEATURES} more", "less")
    console.print(table)

    table = new_table(["Most used anchor"], [dataset.target, "Rows it predicted", "Its MAE there"])
    for row, (uses, mae) in model.anchor_scores_.nlargest(SHOWN_ROWS, "uses").iterrows():
        table.add_row(f"row {row + 1}", f"{dataset.y[row]:.7g}", f"{uses:.0f}", _figure(mae))
    console.print(table)

    misses = np.nan_to_num(np.abs(model.cv_predictions_ - dataset.y))
    table = new_table(["Hardest to predict"], [dataset.target, "Predicted"])
    for row in np.argsort(-misses, kind="stable")[:SHOWN_ROWS]:
        table.add_row(f"row {row + 1}", f"{dataset.y[row]:.7g}", _figure(model.cv_predictions_[row]))
    console.print(table)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:#.4g}"
