"""Error against time, from a finished experiment such as `pdlab run dnnr-tuned` or `pdlab run pmlb-tuned`.

Only the folds that every model and method has finished count, so a run that stopped at its budget is fair too.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

FOLD, ARM = ["dataset", "repeat", "fold"], ["model", "method"]


def shared_folds(results: pd.DataFrame) -> pd.DataFrame:
    done = results[results["status"] == "ok"]
    return done[done.groupby(FOLD)["status"].transform("size") == len(results[ARM].drop_duplicates())]


def main(
    name: str,
    home: Annotated[Path, typer.Option(envvar="PDLAB_HOME")] = Path("pdlab-home"),
    metric: str = "mae",
) -> None:
    """Print each dataset's error (mae or mse), then each arm's error and time over all datasets."""
    results = pd.read_parquet(home / "experiments" / name / "results.parquet")
    done = shared_folds(results)
    if done.empty:
        raise SystemExit("no fold has been finished by every model and method; see pdlab status")
    done = done.assign(seconds=done[["fit_seconds", "predict_seconds"]].sum(axis=1))
    errors, seconds = (done.pivot_table(column, "dataset", ARM) for column in (metric, "seconds"))
    summary = pd.DataFrame(
        {
            "error over the best": geometric_mean(errors.div(errors.min(axis=1), axis=0)),
            "mean rank": errors.rank(axis=1).mean(),
            "best on": errors.eq(errors.min(axis=1), axis=0).sum(),
            "seconds a fold": geometric_mean(seconds),
        }
    ).sort_values("error over the best")
    print(errors.T.loc[summary.index].to_string(float_format="{:.4g}".format), end="\n\n")
    print(summary.to_string(float_format="{:.3f}".format), end="\n\n")
    n_folds, n_begun = (len(table[FOLD].drop_duplicates()) for table in (done, results))
    print(f"{metric} on {len(errors)} datasets, from {n_folds} of the {n_begun} folds that were begun.")
    print(
        "Errors over the best, and seconds, are geometric means over the datasets. Seconds include the search."
    )


def geometric_mean(table: pd.DataFrame) -> pd.Series:
    return np.exp(np.log(table).mean())


if __name__ == "__main__":
    typer.run(main)
