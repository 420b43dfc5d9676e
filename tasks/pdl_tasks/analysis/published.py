"""Someone else's scores set beside a run's."""

import warnings

import pandas as pd

from pdl_core.data.spec import name_key
from pdl_core.errors import InputError, unknown_name
from pdl_core.evaluation.results import SCORES
from pdl_core.phrases import count, listing
from pdl_tasks.analysis.grid import ARM, KEY, SPLIT


def beside(results: pd.DataFrame, table: pd.DataFrame, metric: str, source: str) -> pd.DataFrame:
    """A run's results, and the scores of ``table`` on the run's datasets.

    Unless the table has exactly the run's repeats and folds, its splits are taken to be others. Its mean on a
    dataset then stands in for each of the run's folds, marked ``is_mean``, and is tested only across datasets.
    A model that the run also has, or that has no name, is named after ``source``.

    Raises
    ------
    InputError
        If no dataset's name is in both, whatever its letter case, or the run does not have the metric.

    Warns
    -----
    UserWarning
        With the table's datasets that the run lacks.
    """
    if metric not in results:
        raise unknown_name("metric of the experiment", metric, [name for name in SCORES if name in results])
    ours = list(results["dataset"].unique())
    matched = table["dataset"].map(name_key).map({name_key(name): name for name in ours})
    strangers = table.loc[matched.isna(), "dataset"].unique()
    if matched.isna().all():
        raise InputError(
            f"{source} has no dataset of the experiment: it has {listing(strangers)}, and the experiment "
            f"has {listing(ours)}; give them the same names"
        )
    if len(strangers):
        lacking = f"{count(len(strangers), 'dataset')} that the experiment lacks"
        warnings.warn(f"{source}: Left out {lacking}: {listing(strangers)}.", stacklevel=2)
    titles = {model: f"{model} ({source})" for model in results["model"].unique()} | {"model": source}
    table = table.assign(dataset=matched, model=table["model"].replace(titles)).dropna(subset="dataset")
    splits = results.loc[results["dataset"].isin(table["dataset"]), SPLIT].drop_duplicates()
    if set(splits.itertuples(index=False)) != set(table[SPLIT].itertuples(index=False)):
        scored = table[table["status"] == "ok"] if "status" in table else table
        means = scored.groupby(["dataset", *ARM])[metric].mean().dropna().reset_index()
        table = splits.merge(means, on="dataset").assign(is_mean=True)[[*KEY, metric, "is_mean"]]
    return pd.concat([results, table], ignore_index=True)
