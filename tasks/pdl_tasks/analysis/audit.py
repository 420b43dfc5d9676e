"""What could not be compared, and what differs from the previous run."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pdl_core.phrases import count, listing
from pdl_core.stats.paired import difference
from pdl_tasks.analysis.grid import ARM, KEY, Arm, Grid, tidy
from pdl_tasks.analysis.ranking import Ranking, rank_block
from pdl_tasks.analysis.views import describe_datasets

_LEFT_OUT = ["dataset", *ARM, "status", "reason"]


def left_out(rows: pd.DataFrame, grid: Grid) -> pd.DataFrame:
    """Folds without a score, counted by dataset, arm, status and reason.

    A fold is ``missing`` for an arm that has no row for it although another arm has.
    """
    unscored = rows[rows["status"] != "ok"]
    reason = unscored["error"].mask(unscored["error"] == "", unscored["note"])
    reason = reason.mask(unscored["status"] == "unscored", f"{grid.settings.metric} is empty or not finite")
    listed = unscored.assign(reason=reason).groupby(_LEFT_OUT).size().reset_index(name="n_folds")
    present = rows.groupby(["dataset", *ARM]).size().rename("present").reset_index()
    planned = pd.DataFrame({"dataset": grid.datasets, "planned": np.bincount(grid.dataset_of_split)})
    cells = planned.merge(grid.arm_frame(), how="cross").merge(present, how="left", on=["dataset", *ARM])
    cells["n_folds"] = (cells["planned"] - cells["present"].fillna(0)).astype(int)
    missing = cells[cells["n_folds"] > 0].assign(status="missing", reason="no row for these folds")
    return pd.concat([listed, missing[listed.columns]], ignore_index=True)


def unranked_folds(ranking: Ranking, grid: Grid) -> pd.DataFrame:
    """The datasets on which the ranking uses fewer folds than there are: ``n_folds`` and ``n_ranked``."""
    used = ranking.block.table(grid.settings.metric, "count").max(axis=1).fillna(0).to_numpy(int)
    table = pd.DataFrame(
        {"dataset": grid.datasets, "n_folds": np.bincount(grid.dataset_of_split), "n_ranked": used}
    )
    return table[table["n_ranked"] < table["n_folds"]].sort_values("n_ranked", kind="stable")


def run_notes(rows: pd.DataFrame) -> pd.DataFrame:
    """The notes on scored folds, such as why an engine fell back, counted by model."""
    noted = rows[(rows["status"] == "ok") & (rows["note"] != "")]
    counts = noted.groupby(["model", "note"])["dataset"].agg(n_datasets="nunique", n_rows="size")
    return counts.reset_index()


@dataclass(frozen=True)
class Changes:
    """This run against the previous one.

    Attributes
    ----------
    added, repaired, changed, lost : int
        Scores that are new, that had failed before, that have another value now, and that are gone.
    ranks : DataFrame
        ``model``, ``method``, ``mean_rank`` and ``previous_mean_rank`` of the arms ranked in either run.
    """

    added: int
    repaired: int
    changed: int
    lost: int
    new_datasets: list[str]
    lost_datasets: list[str]
    new_arms: list[Arm]
    lost_arms: list[Arm]
    ranks: pd.DataFrame

    def __bool__(self) -> bool:
        return bool(self.added or self.repaired or self.changed or self.lost)

    def describe(self) -> str:
        """The counts that are not zero, such as ``25 new scores and 1 repaired score``."""
        counts = {"new": self.added, "repaired": self.repaired, "changed": self.changed, "lost": self.lost}
        return listing(count(n, f"{kind} score") for kind, n in counts.items() if n)


def changes_since(previous: pd.DataFrame, rows: pd.DataFrame, grid: Grid, ranking: Ranking) -> Changes:
    """Compare the tidy ``rows`` with an earlier results frame, ranked by the same settings."""
    settings, metric = grid.settings, grid.settings.metric
    old_rows = tidy(previous if metric in previous else previous.assign(**{metric: np.nan}), settings)
    copies = set(rows["dataset"].unique()) - set(grid.datasets)
    counted = old_rows[~old_rows["dataset"].isin(copies)]
    old_grid = Grid.from_rows(counted, settings, grid.methods, describe_datasets(None, counted))
    old_block, _, old_means = rank_block(old_grid)
    now, before = (
        frame[KEY].astype(str).assign(**{name: frame[metric]})
        for name, frame in (("now", rows), ("before", old_rows))
    )
    both = now.merge(before, on=KEY, how="outer", indicator=True)
    has_now, had = both["now"].notna(), both["before"].notna()
    moved = difference(both["now"].to_numpy(), both["before"].to_numpy(), settings.tie_tolerance) != 0
    datasets, old_datasets = (set(both.loc[scored, "dataset"].unique()) for scored in (has_now, had))
    ranks = ranking.block.arm_frame().assign(mean_rank=ranking.means)
    ranks = ranks.merge(old_block.arm_frame().assign(previous_mean_rank=old_means), "outer", ARM)
    return Changes(
        added=int((has_now & (both["_merge"] == "left_only")).sum()),
        repaired=int((has_now & ~had & (both["_merge"] == "both")).sum()),
        changed=int((has_now & had & moved).sum()),
        lost=int((had & ~has_now).sum()),
        new_datasets=sorted(datasets - old_datasets),
        lost_datasets=sorted(old_datasets - datasets),
        new_arms=sorted(set(grid.arms) - set(old_grid.arms)),
        lost_arms=sorted(set(old_grid.arms) - set(grid.arms)),
        ranks=ranks.sort_values("mean_rank", kind="stable", ignore_index=True),
    )
