"""The order of a budgeted run, and what its tables hold when it is cut short."""

import numpy as np
import pandas as pd
import pytest

from pdl_core.errors import InputError
from pdl_tasks import budget
from pdl_tasks.reporting import report_experiment

GRID = {
    "data": [{"source": "friedman1", "name": name, "rows": rows} for name, rows in (("a", 60), ("b", 20))],
    "models": ["Ridge", "KNN"],
    "protocol": {"folds": 2, "repeats": 2},
}
TIMES = ["fit_seconds", "predict_seconds"]


def order(plan):
    return [(job.task.repeat, one.dataset_model.dataset) for one in plan.batches() for job in one.jobs]


def test_every_first_repeat_comes_before_any_second_and_the_cheap_dataset_first(lab):
    assert order(lab.plan(**GRID, budget="1h")) == [(r, name) for r in (0, 1) for name in 4 * "b" + 4 * "a"]


def test_folds_that_failed_before_wait_for_the_others(lab):
    grid = GRID | {"models": [{"name": "KNN", "params": {"n_neighbors": 15}}], "budget": "1h"}
    lab.run(n_jobs=2, **grid)
    assert order(lab.plan(**grid)) == [(0, "a")] * 2 + [(1, "b")] * 2 + [(1, "a")] * 2 + [(0, "b")] * 2


def test_runs_cut_anywhere_report_whole_repeats_and_add_up_to_the_full_run(lab, other_lab):
    other_lab.run(**GRID)
    full, done = other_lab.experiment().export().results.drop(columns=TIMES), 0
    for n_jobs in np.diff([0, 3, 5, 8, 15, 16]):
        lab.run(n_jobs=n_jobs, **GRID, budget="1h")
        tables, done = lab.experiment().export(), done + n_jobs
        covered = [("b", 0), ("a", 0), ("b", 1), ("a", 1)][: done // 4]
        expected = full[full.set_index(["dataset", "repeat"]).index.isin(covered)].reset_index(drop=True)
        pd.testing.assert_frame_equal(tables.results.drop(columns=TIMES), expected, check_exact=True)
        assert tables.out_of_budget == (done < 16)


@pytest.mark.parametrize(
    ("seconds", "spent", "for_folds"), [(3600, 100, 3600 - 100 - 17), (3600, 4000, 15), (10, 20, 5)]
)
def test_folds_leave_time_for_the_report_but_always_get_some(monkeypatch, seconds, spent, for_folds):
    monkeypatch.setattr(budget.time, "monotonic", lambda: spent)
    assert budget.Budget(seconds, started=0).seconds_for_folds(10_000) == for_folds


def test_a_failure_counts_before_its_repeat_is_whole(lab):
    lab.run(n_jobs=1, **GRID | {"models": [{"name": "KNN", "params": {"n_neighbors": 15}}], "budget": "1h"})
    assert lab.experiment().export().results.empty
    assert report_experiment(lab.experiment(), {}).failures.total() == 1


def test_a_misspelt_arm_is_refused_in_an_unfinished_run(lab):
    lab.run(n_jobs=4, **GRID, budget="1h")
    with pytest.raises(InputError, match="Rigde"):
        report_experiment(lab.experiment(), {"against": "Rigde"})
