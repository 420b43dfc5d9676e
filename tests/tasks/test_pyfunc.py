import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import mlflow
import numpy as np
import pandas as pd
import pytest

from pdl_core import AutoDifferenceRegressor, InputError, load_model, save_model
from pdl_flows.cli.model import fit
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


def test_a_refused_login_is_one_line_and_the_model_is_kept(tmp_path, monkeypatch):
    class Refuses(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401)

    pd.DataFrame({"x": np.sin(range(12)), "y": np.cos(range(12))}).to_csv(tmp_path / "t.csv", index=False)
    with HTTPServer(("127.0.0.1", 0), Refuses) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(InputError, match=r"error code 401"):
            fit(
                str(tmp_path / "t.csv"),
                tmp_path / "m.pdl",
                ["y"],
                experiment="e",
                home=tmp_path,
                model="Ridge",
            )
        server.shutdown()
    assert load_model(tmp_path / "m.pdl").schema_.target == "y"
