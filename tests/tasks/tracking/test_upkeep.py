"""Databases of earlier releases, damaged ones, and removal."""

import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from pdl_tasks.tracking import open_experiment
from pdl_tasks.tracking.publish import mlflow_state, remove_from_mlflow

STORED = Path(__file__).parents[2] / "stored"
NOTE = "mlflow.note.content"


@pytest.mark.parametrize("release", [1, 2])
def test_a_database_of_an_earlier_release_is_caught_up(lab, release):
    shutil.copytree(STORED / f"store-{release}", lab.experiment().folder)
    lab.home.mlflow_db.unlink()
    with closing(sqlite3.connect(lab.home.mlflow_db)) as database:
        dump = (STORED / f"mlflow-db-{release}" / "mlflow.sql.gz").read_bytes()
        database.executescript(gzip.decompress(dump).decode())
    client, experiment_id = open_experiment(lab.home, "lab")
    old = {run.info.run_id: run for run in client.search_runs([experiment_id], "tags.kind = 'result'")}

    assert lab.catch_up() is None
    outcome = lab.summarise()

    answer, *runs = client.search_runs([experiment_id])
    arms, results = runs[: len(old)], runs[len(old) :]
    assert answer.info.run_name == "Answer: lab"
    assert [run.data.params["method"] for run in arms] == list(outcome.summary["method"])
    assert {run.data.tags["mlflow.parentRunId"] for run in results} == {run.info.run_id for run in arms}
    assert sorted(run.data.metrics["mae"] for run in results) == sorted(
        r.data.metrics["mae"] for r in old.values()
    )
    assert len({run.data.params["weighting"] for run in results}) == len(set(outcome.summary["method"]))
    tags = client.get_experiment(experiment_id).tags
    assert not [name for name in tags if "ViewState" in name]
    assert len(tags[NOTE].splitlines()) == len(outcome.verdict) + 1


@pytest.mark.parametrize(
    "damage", [lambda whole: b"no database" * 99, lambda whole: whole[: len(whole) // 2]]
)
def test_a_damaged_database_is_set_aside_and_rebuilt(lab, damage, caplog):
    lab.run()
    lab.home.mlflow_db.write_bytes(damaged := damage(lab.home.mlflow_db.read_bytes()))
    assert lab.catch_up() is None
    (kept,) = lab.home.root.glob("mlflow-damaged-*.db")
    assert kept.read_bytes() == damaged and kept.name in caplog.text
    client, experiment_id = open_experiment(lab.home, "lab")
    assert len(client.search_runs([experiment_id])) == 2


def test_removal_takes_only_the_experiments_own_runs(lab):
    for name in ("lab", "other"):
        lab.run(name=name, tracking={"experiment": "lab"})
        lab.catch_up(name)
        lab.summarise(name)
    client, experiment_id = open_experiment(lab.home, "lab")
    state = mlflow_state(lab.experiment())
    remove_from_mlflow(lab.experiment("other"))
    assert mlflow_state(lab.experiment()) == state
    assert [run.data.tags["pdlab.experiment"] for run in client.search_runs([experiment_id])] == 5 * ["lab"]
    client.delete_run(client.search_runs([experiment_id])[-1].info.run_id)
    assert mlflow_state(lab.experiment()) != state
    remove_from_mlflow(lab.experiment("lab"))
    assert client.get_experiment(experiment_id).lifecycle_stage == "deleted"

    lab.catch_up()
    lab.summarise()
    assert len(client.search_runs([open_experiment(lab.home, "lab")[1]])) == 5
