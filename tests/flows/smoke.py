"""Every command once, for ``make test-lowest`` and ``make test-newest``. ``make test`` does not collect it."""

import signal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pdl_tasks.home import Home
from pdl_tasks.tracking import open_experiment


@pytest.fixture
def table(user):
    """The same table as a workbook, and as a German Excel saves a CSV."""
    table = pd.read_csv(user.folder / "a.csv").round(4).assign(Ort=["Köln", "Zürich", "Gießen", None] * 10)
    table.to_excel(user.folder / "book.xlsx", index=False)
    table.to_csv(user.folder / "text.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    return table


def test_a_run_reaches_the_report_and_mlflow(user, table, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    user.home = user.folder / "hôme? #1 100%25"
    user.env["PDLAB_HOME"] = str(user.home)
    models = ["ExtraTrees", "DecisionTree", "DNNR"]
    user.configure(
        data=["book.xlsx", "text.csv"], target="target", models=models, methods=["plain", "pdr", "pdr-L2"]
    )

    assert "MLflow" not in user.pdlab("run", "exp.yaml")[1]

    results = user.results()
    assert len(results) == 2 * 7 * 3 and (results["status"] == "ok").all()
    assert_allclose(results.loc["book", "mae"], results.loc["text", "mae"])
    assert results.xs("pdr", level="method")["r2"].mean() > 0  # better than the mean
    assert set(results.xs("pdr", level="method")["engine"]) == {"native"}
    assert sorted(user.folder.rglob("*.db")) == [
        user.home / "mlflow.db",
        user.home / "prefect" / "prefect.db",
    ]
    client, experiment_id = open_experiment(Home(user.home), "exp")
    logged = [run.data.metrics["mae"] for run in client.search_runs([experiment_id], "tags.kind = 'result'")]
    assert_allclose(sorted(logged), sorted(results["mae"].groupby(["dataset", "model", "method"]).mean()))
    assert "42 of 42 results" in user.pdlab("status", "exp")[0]

    ui = user.start("ui", "--port", 0)
    address = ui.stdout.readline().split()[2]
    assert "/#/experiments/1/runs/" in ui.stdout.readline()
    assert user.answers(address) and user.answers(f"{address}/api/2.0/mlflow/experiments/get?experiment_id=1")
    ui.send_signal(signal.SIGTERM)
    user.finish(ui)


def test_a_fitted_model_predicts(user, table):
    user.pdlab("fit", "text.csv", "--target", "target", "--out", "model.pdl", "--mlflow", "models")
    user.pdlab("predict", "model.pdl", "book.xlsx", "--out", "out.csv")
    assert np.corrcoef(pd.read_csv(user.folder / "out.csv")["prediction"], table["target"])[0, 1] > 0.9
