import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow.artifacts import list_artifacts
from mlflow.entities import ViewType

from pdl_core.evaluation.results import FoldResult, MethodResult
from pdl_tasks.digest import digest
from pdl_tasks.home import Home
from pdl_tasks.tracking import open_experiment, tracking_uri
from pdl_tasks.tracking.runs import weighting_labels


def test_mlflow_mirrors_the_store_without_duplicates(lab):
    lab.home = Home(lab.home.root.rename(lab.folder / "my hôme? #1 100%25"))
    client, experiment_id = open_experiment(lab.home, "lab")

    def runs(kind="result", view=ViewType.ACTIVE_ONLY):
        return client.search_runs([experiment_id], f"tags.kind = '{kind}'", view)

    lab.run(first_folds=1)
    assert lab.catch_up() is None
    client.delete_tag(runs()[0].info.run_id, "pdlab.digest")  # as a crash in the middle leaves it
    assert lab.catch_up() is None
    lab.run()
    assert lab.catch_up() is None
    assert lab.catch_up() is None
    assert len(runs(view=ViewType.ALL)) == 2

    run = next(run for run in runs() if run.data.params["weighting"] == "L2")
    stored = lab.experiment().export().results.query("method == 'pdr-L2'")["mae"]
    history = sorted((m.step, m.value) for m in client.get_metric_history(run.info.run_id, "fold_mae"))
    assert history == list(enumerate(stored))
    assert (run.data.metrics["mae"], run.data.metrics["mae_sem"]) == pytest.approx(
        (stored.mean(), stored.sem())
    )
    assert {"dataset": "a", "model": "Ridge", "seed": "11"}.items() <= run.data.params.items()
    assert run.data.params["data_hash"] and run.data.tags["version.scikit-learn"]
    assert run.data.params["method.l2"] == "0.1"
    (source,) = run.inputs.dataset_inputs
    assert source.dataset.name == "a" and run.data.params["data_hash"].startswith(source.dataset.digest)
    folder = client.download_artifacts(run.info.run_id, "", str(lab.folder))
    predictions = pd.read_csv(f"{folder}/predictions.csv")
    errors = (predictions["prediction"] - predictions["truth"]).abs().groupby(predictions["fold"]).mean()
    assert list(errors) == pytest.approx(list(stored))
    assert list(pd.read_csv(f"{folder}/anchor_weights.csv").groupby("fold")["weight"].sum()) == pytest.approx(
        [1] * 3
    )
    assert "effective anchors of 14" in Path(folder, "anchor_weights.svg").read_text()

    for _ in range(2):
        outcome = lab.summarise()
    assert {run.data.params["method"]: run.data.metrics["mean_rank"] for run in runs("summary")} == dict(
        zip(outcome.summary["method"], outcome.summary["mean_rank"], strict=True)
    )
    assert (len(runs("summary", ViewType.ALL)), len(runs("report"))) == (2, 1)

    lab.summarise(metric="r2")
    assert [run.data.params["metric"] for run in runs("summary") + runs("report")] == ["r2"] * 3

    lab.run(models=[{"name": "Ridge", "params": {"alpha": 50}}])
    assert lab.catch_up() is None
    assert [run.data.params["model.alpha"] for run in runs()] == ["50", "50"]


def test_only_what_mlflow_lacks_is_written(lab):
    lab.run()
    lab.catch_up()
    client, experiment_id = open_experiment(lab.home, "lab")
    kept, lost = client.search_runs([experiment_id], "tags.kind = 'result'")
    client.delete_run(lost.info.run_id)
    lab.run(methods=["plain", "pdr-L2", "pdr-KLD"])
    lab.catch_up()
    after = {
        run.info.run_id: run.info.end_time
        for run in client.search_runs([experiment_id], "tags.kind = 'result'")
    }
    assert len(after) == 3 and after[kept.info.run_id] == kept.info.end_time


def test_a_run_of_the_first_release_is_completed_in_place(lab):
    lab.run(methods=["pdr-L2"])
    client, experiment_id = open_experiment(lab.home, "lab")
    unit = lab.experiment().manifest().units[0]
    tags = {"kind": "result", "pdlab.slot": digest("a", "Ridge", "pdr-L2"), "pdlab.digest": "as it was then"}
    tags["pdlab.key"] = digest(unit.key, unit.methods["pdr-L2"].key, 1, True)
    old = client.create_run(experiment_id, tags=tags, run_name="a / Ridge / pdr-L2").info.run_id
    lab.catch_up()
    (run,) = client.search_runs([experiment_id], run_view_type=ViewType.ALL)
    assert (run.info.run_id, run.info.run_name, len(run.inputs.dataset_inputs)) == (
        old,
        "pdr-L2 / Ridge / a",
        1,
    )


@pytest.mark.parametrize("named_in_the_environment", [False, True])
def test_a_copied_home_keeps_its_artifacts_and_leaves_the_original_alone(
    lab, named_in_the_environment, monkeypatch
):
    lab.run()
    lab.catch_up()
    client, experiment_id = open_experiment(lab.home, "lab")
    model = client.create_logged_model(experiment_id, "model")
    client.log_model_artifact(model.model_id, str(lab.folder / "a.csv"))
    client.create_registered_model("winner")
    client.create_model_version("winner", model.artifact_location)
    elsewhere = client.create_experiment("theirs", (lab.folder / "elsewhere").as_uri())
    original, lab.home = lab.home.root, Home(shutil.copytree(lab.home.root, lab.folder / "home 2"))
    before = {path: path.stat().st_mtime_ns for path in original.rglob("*")}
    if named_in_the_environment:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(lab.home))

    lab.run(methods=["plain", "pdr-L2", "pdr"])
    assert lab.catch_up() is None

    assert {path: path.stat().st_mtime_ns for path in original.rglob("*")} == before
    shutil.rmtree(original)
    client, _ = open_experiment(lab.home, "lab")
    runs = client.search_runs([experiment_id])
    assert len(runs) == 3
    assert all(
        "predictions.csv" in [file.path for file in client.list_artifacts(run.info.run_id)] for run in runs
    )
    for uri in (
        client.get_logged_model(model.model_id).artifact_location,
        client.get_model_version_download_uri("winner", "1"),
    ):
        assert [Path(file.path).name for file in list_artifacts(uri)] == ["a.csv"]
    assert client.get_experiment(elsewhere).artifact_location.endswith("/elsewhere")


def test_secrets_in_parameters_and_errors_stay_out_of_mlflow(lab, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2-hunter2")
    lab.run(first_folds=1, alerts={"notify": ["json://me:hunter2-hook@127.0.0.1:9/"]})
    unit = lab.experiment().manifest().units[0]
    failure = MethodResult(error="no luck with hunter2-hunter2 at https://me:hunter2-login@example.org")
    lab.experiment().folds.add(unit, 0, 1, FoldResult({"plain": failure}))
    assert lab.catch_up() is None
    stored = lab.home.mlflow_db.read_bytes()
    assert b"no luck with ***" in stored and b"hunter2" not in stored


def test_each_folds_tuned_choice_is_logged(lab):
    lab.run(
        models=[{"name": "KNN", "grid": {"n_neighbors": [1, 9], "weights": ["distance"]}}], methods=["plain"]
    )
    assert lab.catch_up() is None
    chosen = [json.loads(text) for text in lab.experiment().export().results["params"]]
    client, experiment_id = open_experiment(lab.home, "lab")
    (run,) = client.search_runs([experiment_id])
    history = sorted(
        (m.step, m.value) for m in client.get_metric_history(run.info.run_id, "tuned.n_neighbors")
    )
    assert history == list(enumerate(one["n_neighbors"] for one in chosen))
    logged = json.loads(
        Path(client.download_artifacts(run.info.run_id, "tuned.json", str(lab.folder))).read_text()
    )
    assert logged == [{"repeat": 0, "fold": fold} | one for fold, one in enumerate(chosen)]


def test_a_score_that_was_computed_anew_replaces_the_logged_one(lab):
    plan = lab.plan(methods=["plain"])
    plan.begin(lab.experiment())
    client, experiment_id = open_experiment(lab.home, "lab")
    versions = plan.manifest.units[0].versions_of("plain")
    for mae in (1.0, 2.0):
        shutil.rmtree(lab.experiment().folder / "folds", ignore_errors=True)
        result = MethodResult({"mae": mae}, {"predictions": np.zeros(1)}, versions=versions)
        fold = FoldResult({"plain": result}, {"test_rows": np.zeros(1), "truth": np.zeros(1)})
        lab.experiment().folds.add(plan.manifest.units[0], 0, 0, fold)
        assert lab.catch_up() is None
        (run,) = client.search_runs([experiment_id])
        assert run.data.metrics["mae"] == mae


def test_no_two_methods_share_a_weighting(lab):
    methods = ["plain", "pdr", "pdr-full", "pdr-local", "pdr-L2", "pdr-L2-cv", "pdr-Adaptive-full"]
    labels = weighting_labels(lab.plan(models=["ExtraTrees"], methods=methods).manifest)
    expected = ["none", "uniform", "pdr-full", "pdr-local", "L2", "pdr-L2-cv", "Adaptive"]
    assert labels == dict(zip(methods, expected, strict=True))
