"""What MLflow knows of a registered model."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from sklearn.linear_model import Ridge

from pdl_core import ConformalRegressor, InputError, save_model
from pdl_core.data import DataSpec, load
from pdl_flows.environment import DEFAULTS
from pdl_tasks.tracking import open_experiment
from pdl_tasks.tracking.pyfunc import Logging, log_model


class Remote(Ridge):
    def __init__(self, apiToken=None):
        super().__init__()
        self.apiToken = apiToken


def test_a_version_is_registered_with_its_scores_table_and_only_the_clean_modules_it_needs(lab, caplog):
    data = load(DataSpec(str(lab.folder / "a.csv")), lab.home.data_cache)
    model = ConformalRegressor(Ridge(), random_state=7).fit(data.X, data.y)
    save_model(model, path := lab.folder / "m.pdl")
    sources = {"mine.py": "import keys, lab.tools", "keys.py": "pwd = 'FAKE-1'", "unused.py": "X = 'FAKE-2'"}
    sources |= {"lab/__init__.py": "", "lab/tools.py": ""}
    params = {"alpha": "1.0", "note": "FAKE-3"}
    uri, version = Logging(path, lab.home, ["mine"], params=params, sources=sources, dataset=data).run(
        "e", "houses"
    )

    client, _ = open_experiment(lab.home, "e")
    logged = client.get_logged_model(uri.removeprefix("models:/"))
    assert version == "models:/houses/1"
    assert json.loads(logged.tags["mlflow.modelVersions"]) == [{"name": "houses", "version": 1}]
    assert {m.key: m.value for m in logged.metrics}["cv_mae"] == model.cv_scores_["mae"].iloc[0]
    assert {"seed": "7", "dataset": "a", "n_rows": "30", "alpha": "1.0"}.items() <= logged.params.items()
    assert logged.params["note"].startswith("***")
    (code,) = lab.home.mlflow_artifacts.rglob("code")
    assert {file.relative_to(code) for file in code.rglob("*.py")} == set(
        map(Path, ["mine.py", "lab/__init__.py", "lab/tools.py"])
    )
    assert "keys.py seems to hold a secret" in caplog.text


def test_a_model_with_a_secret_parameter_is_not_logged(lab):
    data = load(DataSpec(str(lab.folder / "a.csv")), lab.home.data_cache)
    save_model(ConformalRegressor(Remote("FAKE-word")).fit(data.X, data.y), lab.folder / "m.pdl", trust="*")
    with pytest.raises(InputError, match="apiToken seems to hold a secret"):
        log_model(lab.folder / "m.pdl", "e", lab.home.root, trust="*")


def test_a_request_that_meets_a_429_is_sent_again(lab, monkeypatch):
    replies = [
        (429, {}),
        (404, {"error_code": "RESOURCE_DOES_NOT_EXIST"}),
        (429, {}),
        (200, {"experiment_id": "5"}),
    ]

    class Busy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = replies.pop(0)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_POST(self):
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Busy) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv(name := "MLFLOW_HTTP_REQUEST_MAX_RETRIES", DEFAULTS[name])
        assert open_experiment(lab.home, "e")[1] == "5"
        server.shutdown()
