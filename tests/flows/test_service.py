"""From an experiment to a registered model that ``mlflow models serve`` answers for."""

import json
import socket
import sys
import zipfile
from pathlib import Path

import mlflow
import pandas as pd
import pytest
import requests
from numpy.testing import assert_allclose

from pdl_core import InputError, load_model
from pdl_flows.cli.model import fit, predict

pytestmark = pytest.mark.servers

WEIGHTING = """
import numpy as np

def near(evidence, width=1.0):
    return lambda queries: np.exp(-abs(queries[:, :1] - evidence.anchors[:, 0]) / width)
"""


@pytest.fixture(scope="module")
def lab(new_user, tmp_path_factory):
    """After an experiment with a weighting of the user's, in which the table has a column to drop."""
    user = new_user(tmp_path_factory.mktemp("service"))
    (user.folder / "service_weights.py").write_text(WEIGHTING)
    table = pd.read_csv(user.folder / "a.csv").rename(columns={"target": "y"})
    table.assign(kind=["p", "q"] * 20, leak=table["y"]).to_csv(user.folder / "a.csv", index=False)
    user.configure(
        data=[{"source": "a.csv", "target": "y", "drop": ["leak"]}],
        models=[
            {"name": "ExtraTrees", "label": "Few", "params": {"n_estimators": 7}},
            {"name": "Ridge", "params": {"alpha": 1e6}, "methods": ["plain"]},
        ],
        methods=["pdr-L2", "pdr-near"],
        weightings={"L2": {"l2": 0.3}, "near": {"use": "service_weights:near", "width": 0.5}},
    )
    user.pdlab("run", "exp.yaml")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{user.home}/mlflow.db")
        patch.chdir(user.folder)
        yield user
    for server in user.servers:
        server.stop()


def test_from_takes_the_best_arm_with_its_parameters_and_reading(lab, capsys):
    fit("a.csv", Path("best.pdl"), origin="exp")
    results = lab.results().groupby(["model", "method"])["mae"].mean()
    model = load_model("best.pdl", trust=["service_weights"])
    said = " ".join(capsys.readouterr().out.split())
    assert " ".join(results.idxmin()) in said.replace(",", "")
    assert model.estimator_.estimator.n_estimators == 7 and "leak" not in model.encoder_.feature_sources_
    assert "Its lead is" in said

    fit("a.csv", Path("ridge.pdl"), origin="exp", model="Ridge")
    assert load_model("ridge.pdl").estimator_.alpha == 1e6
    with pytest.raises(InputError, match="did not run on this table"):
        fit("b.csv", Path("never.pdl"), origin="exp")


def served(lab, name):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = ["models", "serve", "-m", f"models:/{name}/1", "--env-manager", "local", "--port", port]
    path = f"{Path(sys.executable).parent}:{lab.env['PATH']}"
    lab.serve("mlflow", *arguments, MLFLOW_TRACKING_URI=mlflow.get_tracking_uri(), PATH=path)
    return f"http://127.0.0.1:{port}"


def test_registered_models_are_served(lab):
    arms = {
        "dnnr": {"model": "DNNR", "target": ["y"]},
        "weighted": {"origin": "exp", "method": "pdr-L2"},
        "own": {"origin": "exp", "method": "pdr-near"},
    }
    for name, options in arms.items():
        fit("a.csv" + "::drop=leak" * (name == "dnnr"), Path(f"{name}.pdl"), register=name, **options)
    addresses = {name: served(lab, name) for name in arms}  # in another folder, without the user's module

    new = pd.DataFrame({"kind": ["P", "q"], "u": [0.25, None], "v": [1, 0], "w": ["0.5", " 0.75"]})
    new.to_csv("new.csv", index=False)
    records = json.loads(new.to_json(orient="records"))
    bodies = [
        {"dataframe_split": json.loads(new.to_json(orient="split"))},
        {"dataframe_records": records},
        {"instances": records},
        {"inputs": records},
        {"inputs": {name: [row[name] for row in records] for name in new}},
    ]
    for name, address in addresses.items():
        predict(Path(f"{name}.pdl"), "new.csv", Path("out.csv"), trust=["service_weights"])
        expected = pd.read_csv("out.csv")[["prediction", "lower", "upper"]]
        lab.wait_until(lambda address=address: lab.answers(f"{address}/ping"))
        for body in bodies:
            reply = requests.post(f"{address}/invocations", json=body, timeout=240)
            assert reply.ok, reply.text
            assert_allclose(pd.DataFrame(reply.json()["predictions"]), expected, rtol=1e-12)
        for row, message in (
            ({"kind": "p"}, "lacks the columns 'u'"),
            (records[0] | {"u": "big"}, "'big' is not a number"),
        ):
            reply = requests.post(f"{address}/invocations", json={"dataframe_records": [row]}, timeout=240)
            assert reply.status_code == 400 and message in reply.json()["message"]

    client = mlflow.MlflowClient()
    version = client.get_model_version("weighted", "1")
    run = client.get_run(version.run_id)
    assert client.get_experiment(run.info.experiment_id).name == version.tags["experiment"] == "exp"
    assert (version.tags["method"], run.data.params["weighting.l2"]) == ("pdr-L2", "0.3")

    folder = Path(mlflow.artifacts.download_artifacts("models:/weighted/1"))
    logged = mlflow.pyfunc.load_model("models:/weighted/1")
    assert logged.metadata.get_input_schema().input_names() == ["u", "v", "w", "kind"]
    assert len(logged.predict(logged.input_example)) == 3
    ours, *others = (folder / "requirements.txt").read_text().splitlines()
    assert f"pandas=={pd.__version__}" in others
    with zipfile.ZipFile(folder / ours) as wheel:
        assert "pdl_tasks/tracking/pyfunc.py" in wheel.namelist()
