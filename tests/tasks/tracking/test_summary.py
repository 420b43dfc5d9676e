import json
from xml.etree import ElementTree

import numpy as np
import pytest

from pdl_tasks.history import read_history, record_run
from pdl_tasks.tracking import embedded, open_experiment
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
    assert description.endswith("My own notes.") and description.count("The figures and the report") == 1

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
