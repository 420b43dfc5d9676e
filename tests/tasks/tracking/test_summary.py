import json
from collections import defaultdict
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from pdl_conf import load_config
from pdl_core.data import load
from pdl_core.evaluation.fold import evaluate_fold
from pdl_tasks.history import read_history, record_run
from pdl_tasks.home import Home
from pdl_tasks.plan import make_plan
from pdl_tasks.store import Experiment
from pdl_tasks.tracking import embedded, open_experiment
from pdl_tasks.tracking.views import make_views
from pdl_tasks.tracking.weights_picture import weights_picture

NOTE = "mlflow.note.content"


def views_of(client, experiment_id):
    """The runs that each saved view shows, in its order, as the UI asks for them."""
    tags = client.get_experiment(experiment_id).tags
    shown = {}
    for name in sorted(name for name in tags if name.startswith("mlflow.sharedViewState.pdlab")):
        view = json.loads(tags[name])
        state = json.loads(view["state"])
        shown[view["name"]] = client.search_runs(
            [experiment_id], state["searchFilter"], order_by=[state["orderByKey"]]
        )
    return shown


def test_views_verdict_and_history_follow_the_experiment(lab):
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
        outcome = lab.summarise()
    lab.catch_up()

    views = views_of(client, experiment_id)
    assert [len(runs) for runs in views.values()] == [3, 4, 4, 4, 4]
    weightings = next(iter(views.values()))
    expected = (100 * (errors[1]["mae"] / errors[1]["mae"]["pdr"] - 1)).drop("plain").sort_values()
    assert [run.data.params["method"] for run in weightings] == list(expected.index)
    assert [run.data.metrics["error_change_vs_pdr_percent"] for run in weightings] == pytest.approx(
        list(expected)
    )
    run = next(run for run in weightings if run.info.run_name == "L2")
    metrics = run.data.metrics
    assert metrics["low_change_percent"] < expected["pdr-L2"] < metrics["high_change_percent"]
    assert 0 < metrics["p_value"] <= metrics["p_holm"] <= 1

    history = sorted(client.get_metric_history(run.info.run_id, "history_nmae"), key=lambda point: point.step)
    assert [point.value for point in history] == pytest.approx([table["nmae"]["pdr-L2"] for table in errors])
    finished = [time.timestamp() for time in sorted(set(read_history(lab.experiment()).arms["finished"]))]
    assert [point.timestamp / 1000 for point in history] == pytest.approx(finished, abs=0.001)

    description = client.get_experiment(experiment_id).tags[NOTE]
    assert description.startswith(outcome.markdown.splitlines()[0])
    assert description.endswith("My own notes.") and description.count("The main figures") == 1

    lab.run(methods=["plain"])
    lab.summarise()
    views = list(views_of(client, experiment_id))
    assert (views[0], len(views)) == ("All arms", 4)


def test_two_experiments_share_an_mlflow_experiment_of_another_name(lab):
    path = "/Users/me@example.org/pdl"
    for name, alpha in (("lab", 1), ("other", 50)):
        lab.run(
            name=name, models=[{"name": "Ridge", "params": {"alpha": alpha}}], tracking={"experiment": path}
        )
        assert (lab.catch_up(name), lab.summarise(name).tracking_error) == (None, None)
    assert embedded.find_experiment(lab.home, "lab") is None
    client, experiment_id = open_experiment(lab.home, path)
    assert len(client.search_runs([experiment_id])) == 2 * (2 + 2 + 1)
    shown = views_of(client, experiment_id)["One dataset, fold by fold (other)"]
    assert [run.data.params["model.alpha"] for run in shown] == ["50", "50"]


@pytest.mark.parametrize(
    ("rows", "weights", "words"),
    [
        (
            [3, 7, 8, 9],
            [0.25, 0.75, 0, 0],
            ["2 effective anchors of 4; 50% of the weight", "Heaviest rows: 7, 3"],
        ),
        ([0], [1.0], ["1 effective anchors of 1; 0% of the weight"]),
        (range(5000), np.full(5000, 1 / 5000), ["5000 effective anchors of 5000; 0%"]),
    ],
)
def test_the_picture_of_the_weights_states_its_figures(rows, weights, words):
    picture = weights_picture("<b>&", [(rows, weights)] * 25)
    text = "".join(ElementTree.fromstring(picture).itertext())
    assert all(phrase in text for phrase in ["<b>&", *words])
    assert "nan" not in picture and len(picture) < 25_000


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
    shown = next(iter(views_of(client, experiment_id).values()))
    assert {run.info.run_name for run in shown} == {"unweighted", "soft", "L2:l2=0.01", "L2:l2=1"}
    runs = {
        run.data.params["method"]: run.data
        for run in client.search_runs([experiment_id], "tags.kind = 'result'")
    }
    assert runs["pdr-soft"].params["method.power"] == "1.0"

    (report,) = client.search_runs([experiment_id], "tags.kind = 'report'")
    (lab.folder / "recorded_idea.py").unlink()
    (elsewhere := lab.folder / "elsewhere").mkdir()
    config = load_config(client.download_artifacts(report.info.run_id, "config.yaml", str(elsewhere)))
    again = Experiment(Home(elsewhere / "home").create(), config.name)
    scores = defaultdict(list)
    for work in make_plan(config, again).work:
        for job in work.jobs:
            for method, result in evaluate_fold(
                load(work.spec, again.home.data_cache), job.task
            ).methods.items():
                scores[method].append(result.scores["mae"])
    assert {name: np.mean(values) for name, values in scores.items()} == {
        name: run.metrics["mae"] for name, run in runs.items()
    }


@pytest.mark.parametrize(
    ("change", "high", "p", "heading"),
    [
        (-2.0, -1.0, 0.01, "Best: L2 −2.00%, p=0.01"),
        (-2.0, 1.0, 0.01, "Best: L2 −2.00%, disputed"),
        (-2.0, 1.0, 0.4, "Best: L2 −2.00%, p=0.4"),
        (0.5, 1.0, 0.01, "No weighting beats unweighted"),
    ],
)
def test_the_heading_claims_no_more_than_the_interval_shows(change, high, p, heading):
    arm = {"model": "m", "short_name": "L2", "weighted": True}
    arms = pd.DataFrame([arm | {"change_pct": change, "change_pct_high": high, "change_p_holm": p}])
    assert make_views(arms, arms[:0], "mae", None)[0].heading == heading
