from collections import defaultdict

import numpy as np
import pandas as pd
import pytest

from pdl_conf import load_config
from pdl_core.data import load
from pdl_core.evaluation.fold import evaluate_fold
from pdl_tasks.history import read_history, record_run
from pdl_tasks.home import Home
from pdl_tasks.planning.plan import make_plan
from pdl_tasks.store import Experiment
from pdl_tasks.tracking import open_experiment
from pdl_tasks.tracking.publish import mlflow_link, track_summary
from pdl_tasks.tracking.weights_picture import weights_picture

NOTE = "mlflow.note.content"


def top_level(client, experiment_id):
    """The runs that MLflow's default page lists, in its order."""
    return [run for run in client.search_runs([experiment_id]) if "mlflow.parentRunId" not in run.data.tags]


def test_arms_verdict_and_history_follow_the_experiment(lab):
    client, experiment_id = open_experiment(lab.home, "lab")
    client.set_experiment_tag(experiment_id, NOTE, "My own notes.")
    label = """Ann's "ridge\""""
    config = {
        "models": [{"name": "Ridge", "label": label}],
        "methods": ["plain", "pdr", "pdr-L2", "pdr-KMeansClusterCenters"],
    }
    errors = []
    for seed in (0, 5):
        lab.write_table("a", seed)
        lab.run(**config)
        results = lab.experiment().export().results
        record_run(lab.experiment(), results, 0.1)
        errors.append(results.groupby("method")[["mae", "nmae"]].mean())
        lab.catch_up()
        outcome = lab.summarise()
        if not seed:  # the user types into the verdict
            earlier, rest = client.get_experiment(experiment_id).tags[NOTE].split("\n", 1)
            client.set_experiment_tag(experiment_id, NOTE, f"{earlier} Look!\r\n{rest}")

    answer, *arms = top_level(client, experiment_id)
    assert answer.info.run_name == "Answer: lab" and answer.info.run_id in mlflow_link(lab.experiment())
    assert [run.data.params["method"] for run in arms] == list(outcome.summary["method"])
    for run in client.search_runs([experiment_id], "tags.kind = 'result'"):
        assert client.get_parent_run(run.info.run_id).data.params["method"] == run.data.params["method"]
    weightings = [run for run in arms if run.data.params["method"] != "plain"]
    expected = (100 * (errors[1]["mae"] / errors[1]["mae"]["pdr"] - 1)).drop("plain").sort_values()
    assert [run.data.params["method"] for run in weightings] == list(expected.index)
    assert [run.data.metrics["error_change_vs_pdr_percent"] for run in weightings] == pytest.approx(
        list(expected)
    )
    run = next(run for run in weightings if run.data.params["weighting"] == "L2")
    metrics = run.data.metrics
    assert metrics["low_change_percent"] < expected["pdr-L2"] < metrics["high_change_percent"]
    assert 0 < metrics["p_value"] <= metrics["p_holm"] <= 1

    history = sorted(client.get_metric_history(run.info.run_id, "history_nmae"), key=lambda point: point.step)
    assert [point.value for point in history] == pytest.approx([table["nmae"]["pdr-L2"] for table in errors])
    finished = [time.timestamp() for time in sorted(set(read_history(lab.experiment()).arms["finished"]))]
    assert [point.timestamp / 1000 for point in history] == pytest.approx(finished, abs=0.001)

    description = client.get_experiment(experiment_id).tags[NOTE]
    assert description.startswith(outcome.verdict[0][:20]) and earlier not in description
    assert "Look!" in description and answer.data.metrics["change_pct"] == outcome.answers["change_pct"][0]
    assert description.endswith("My own notes.") and description.count("See the answer") == 1

    lab.run(methods=["plain"], protocol={"folds": 2, "repeats": 1})
    lab.catch_up()
    track_summary(lab.experiment(), lab.summarise(), "http://me:secret@127.0.0.1:4200/runs/flow-run/1")
    kinds = [run.data.tags["kind"] for run in client.search_runs([experiment_id])]
    assert kinds == ["report", "summary", "result"]
    answer = top_level(client, experiment_id)[0]
    assert answer.data.tags["prefect.flow_run"] == "http://127.0.0.1:4200/runs/flow-run/1"


def test_two_experiments_share_an_mlflow_experiment_of_another_name(lab):
    path = "/Users/me@example.org/pdl"
    for name, alpha in (("lab", 1), ("other", 50)):
        lab.run(
            name=name, models=[{"name": "Ridge", "params": {"alpha": alpha}}], tracking={"experiment": path}
        )
        assert (lab.catch_up(name), lab.summarise(name).tracking_error) == (None, None)
    client, experiment_id = open_experiment(lab.home, path)
    assert len(client.search_runs([experiment_id])) == 2 * (2 + 2 + 1)
    assert (
        client.get_experiment_by_name("lab") is None and NOTE not in client.get_experiment(experiment_id).tags
    )


def test_the_picture_of_the_weights_is_relative_to_uniform():
    weights = pd.DataFrame({"repeat": 0, "fold": 0, "row": [3, 7, 8, 9], "weight": [0.25, 0.75, 0, 0]})
    (axes,) = weights_picture("$a_", weights).axes
    assert axes.get_title() == "$a_\n2 effective anchors of 4"
    assert list(axes.lines[0].get_ydata()) == [1, 3, 0, 0]


def test_the_config_in_mlflow_repeats_the_experiment_with_a_sweep_and_a_users_weighting(lab):
    (lab.folder / "recorded_idea.py").write_text(
        "def soft(evidence, power=1.0):\n    return 1 / (1 + evidence.errors) ** power\n"
    )
    weightings = {"soft": {"use": "recorded_idea:soft"}, "L2": {"l2": [0.01, 1]}}
    lab.run(
        methods=["pdr", "pdr-soft", "pdr-L2"],
        weightings=weightings,
        protocol={"folds": 2, "repeats": 1, "seed": 4},
    )
    assert (lab.catch_up(), lab.summarise().tracking_error) == (None, None)
    client, experiment_id = open_experiment(lab.home, "lab")
    runs = {
        run.data.params["method"]: run.data
        for run in client.search_runs([experiment_id], "tags.kind = 'result'")
    }
    assert runs["pdr-soft"].params["method.power"] == "1.0"

    (report,) = client.search_runs([experiment_id], "tags.kind = 'report'")
    (lab.folder / "recorded_idea.py").unlink()
    (elsewhere := lab.folder / "elsewhere").mkdir()
    (lab.folder / "a.csv").rename(elsewhere / "a.csv")
    config = load_config(client.download_artifacts(report.info.run_id, "config.yaml", str(elsewhere)))
    again = Experiment(Home(elsewhere / "home").create(), config.name)
    scores = defaultdict(list)
    for work in make_plan(config, again).pending:
        for job in work.jobs:
            for method, result in evaluate_fold(
                load(work.spec, again.home.data_cache), job.task
            ).methods.items():
                scores[method].append(result.scores["mae"])
    assert {name: np.mean(values) for name, values in scores.items()} == {
        name: run.metrics["mae"] for name, run in runs.items()
    }
