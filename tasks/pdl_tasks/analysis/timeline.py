"""Each arm's error from run to run, and the regressions that are still open."""

from dataclasses import asdict, dataclass

import pandas as pd

from pdl_tasks.analysis.grid import ARM
from pdl_tasks.history import History


@dataclass(frozen=True)
class Timeline:
    """An experiment's history, as the report shows it.

    Attributes
    ----------
    measure : str
        What ``errors`` holds: the metric on a single dataset, else the mean NMAE over ``n_datasets``.
    errors : DataFrame
        ``run``, ``finished``, ``model``, ``method`` and ``score``, which is NaN where a fold failed.
    arms : DataFrame
        The latest run's arms, those that regressed first: ``first``, ``latest``, ``moved`` and ``regressed``.
    """

    measure: str
    n_datasets: int
    errors: pd.DataFrame
    arms: pd.DataFrame
    regressions: pd.DataFrame
    warnings: list[str]


def timeline(history: History) -> Timeline:
    """Follow the arms on the datasets that every run has, so that a new dataset does not look like a change."""
    scores = history.scores
    runs = scores.groupby("dataset")["run"].nunique()
    latest = scores[scores["run"] == scores["run"].max()]
    datasets = set(runs.index[runs == history.n_runs]) or set(latest["dataset"])
    measure, column = (history.metric, "score") if len(datasets) == 1 else ("nmae", "nmae")
    chosen = scores[scores["dataset"].isin(datasets)].astype({column: float})
    usable = chosen.groupby("dataset")[column].transform("count") > 0  # a constant target has no NMAE
    by_run = chosen[usable].groupby(["run", "finished", *ARM])[column]
    n_datasets = chosen.loc[usable, "dataset"].nunique()
    errors = by_run.mean().where(by_run.count() == n_datasets).rename("score").reset_index()

    regressions = pd.DataFrame([asdict(regression) for regression in history.regressions])
    regressed = {(regression.model, regression.method) for regression in history.regressions}
    now = errors[errors["run"] == scores["run"].max()].set_index(ARM)["score"]
    by_arm = errors.groupby(ARM)["score"]
    arms = pd.DataFrame({"first": by_arm.first(), "latest": now, "moved": by_arm.nunique() > 1}).loc[
        now.index
    ]
    arms = arms.assign(regressed=[arm in regressed for arm in arms.index]).reset_index()
    arms = arms.sort_values(
        ["regressed", "latest"], ascending=[False, True], kind="stable", ignore_index=True
    )
    return Timeline(measure, n_datasets, errors, arms, regressions, history.warning())
