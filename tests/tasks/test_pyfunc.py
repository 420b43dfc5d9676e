import mlflow
import numpy as np
import pandas as pd
import pytest

from pdl_core import AutoDifferenceRegressor, save_model
from pdl_tasks.home import Home
from pdl_tasks.tracking import open_experiment, tracking_uri
from pdl_tasks.tracking.pyfunc import log_model


@pytest.mark.filterwarnings("ignore::pdl_core.data.InputNotice")
def test_a_logged_model_predicts_through_pyfunc(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"rooms": np.arange(20) % 7, "town": ["north", "south"] * 10})
    model = AutoDifferenceRegressor(random_state=0).fit(table, table["rooms"] + np.sin(np.arange(20)))
    save_model(model, tmp_path / "model.pdl")
    home = Home.at(tmp_path / "home")

    uri = log_model(tmp_path / "model.pdl", "houses", home.root)

    client, experiment_id = open_experiment(home, "houses")
    (run,) = client.search_runs([experiment_id])
    assert run.info.status == "FINISHED"
    assert run.data.metrics["cv_mae"] == pytest.approx(model.cv_scores_.loc["auto", "mae"])
    assert not list(home.root.rglob("*.pkl"))

    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(home))
    loaded = mlflow.pyfunc.load_model(uri)
    new = pd.DataFrame({"town": ["south", "west"], "rooms": [3, np.nan]})
    pd.testing.assert_frame_equal(loaded.predict(new), model.predict_table(new))
    pd.testing.assert_frame_equal(
        loaded.predict(new, params={"coverage": 0.5}), model.predict_table(new, 0.5)
    )
