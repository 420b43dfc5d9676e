"""No secret reaches MLflow, whatever it is called. Every value here is made up."""

import socket

import pandas as pd
import pytest
import yaml

from pdl_core.errors import InputError
from pdl_tasks.record import public_record
from pdl_tasks.redaction import scan
from pdl_tasks.tracking import open_experiment

MODULE = """
from sklearn.svm import SVR

{line}

class Remote(SVR):
    def __init__(self, options=None, other=None, kernel="rbf", C=1.0):
        super().__init__(kernel=kernel, C=C)
        self.options, self.other = options, other

    def fit(self, X, y):
        if self.C == 2:
            raise ValueError(self.options, self.other, globals().get(self.kernel.upper()))
        return super().fit(X, y)
"""


def logged(lab):
    """All that MLflow holds, as text."""
    files = [lab.home.mlflow_db, *(path for path in lab.home.mlflow_artifacts.rglob("*") if path.is_file())]
    tables = [pd.read_parquet(path).to_csv() for path in files if path.suffix == ".parquet"]
    return "".join([*(path.read_bytes().decode(errors="ignore") for path in files), *tables])


def test_text_that_nothing_marks_as_a_secret_stays_in_the_home(lab):
    (lab.folder / "unmarked.py").write_text(MODULE.format(line="POLY = 'FAKE-in-code'"))
    options = {"a": "FAKE-open-sesame", "b": ["X-Who: FAKE-2"], "c": "https://host.example/FAKE-3/x"}
    params = {"options": options, "other": "123456789", "kernel": "poly"}
    models = [
        {"name": "unmarked:Remote", "label": "works", "params": params},
        {"name": "unmarked:Remote", "label": "fails", "params": params | {"C": 2}},
        {"name": "unmarked:Remote", "label": "tuned", "grid": {"other": ["FAKE-four", "FAKE-five"]}},
    ]
    plan = lab.run(models=models, methods=["plain"])
    assert (lab.catch_up(), lab.summarise().tracking_error) == (None, None)

    assert "FAKE" not in logged(lab) and "123456789" not in logged(lab)
    assert yaml.safe_load(plan.record)["models"][0]["params"] == params  # pdlab fit --from needs them
    client, experiment_id = open_experiment(lab.home, "lab")
    (run,) = client.search_runs([experiment_id], "tags.kind = 'result' and params.model = 'fails'")
    assert (run.data.params["model.kernel"], run.data.params["model.C"]) == ("poly", "2")
    assert run.data.params["model.options"][3:] != run.data.params["model.other"][3:]
    assert "ValueError" in run.data.tags["error"]


@pytest.mark.parametrize(
    "options",
    [
        {"apiToken": "FAKE-word"},
        {"pwd": "FAKE"},
        {"dsn": "host=db password=FAKE-word"},
        {"headers": {"Authorization": "Bearer FAKE-word"}},
        "https://host.example/data?sig=FAKE",
        "postgresql://me:FAKE@db/x",
        "FAKE AKIA" + "ABCDEFGHIJKLMNOP",
    ],
)
def test_a_recognised_secret_is_not_in_the_home_either(lab, options):
    (lab.folder / "marked.py").write_text(MODULE.format(line="SERVICE_KEY = 'FAKE-1'"))
    plan = lab.plan(models=[{"name": "marked:Remote", "params": {"options": options}}], methods=["plain"])
    assert "FAKE" not in plan.record + plan.manifest.model_dump_json()
    assert yaml.safe_load(plan.record)["recorded"]["left_out"] == ["marked.py", "models[0].params.options"]


def test_only_code_and_hosts_leave_the_home(lab):
    source = '# FAKE-2\ndef flat(evidence, power=1):\n    """FAKE-3"""\n    return evidence.errors**power\n'
    (lab.folder / "commented.py").write_text(source)
    record = yaml.safe_load(lab.plan(weightings={"flat": "commented:flat"}, methods=["pdr-flat"]).record)
    assert record["recorded"]["modules"] == {"commented.py": source}
    record["data"].append({"source": "openml:1", "server": "https://me:FAKE@host.example:8/FAKE/api?k=FAKE"})
    public = yaml.safe_load(public_record(yaml.safe_dump(record)))
    code = "def flat(evidence, power=1):\n    return evidence.errors ** power\n"
    assert public["recorded"]["modules"] == {"commented.py": code}
    assert public["data"][1]["server"] == "https://host.example:8"


def test_a_secret_cannot_become_part_of_a_methods_name(lab):
    (lab.folder / "swept.py").write_text("def flat(evidence, token): return evidence.errors")
    with pytest.raises(InputError, match=r"weightings\.flat\.token seems to hold a secret"):
        lab.plan(weightings={"flat": {"use": "swept:flat", "token": ["FAKE-word"]}}, methods=["pdr-flat"])


def test_the_scan_never_verifies_a_secret_over_the_network(monkeypatch):
    from detect_secrets.settings import default_settings, get_settings

    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("it went online"))
    token = "xoxb-" + "1234567890-1234567890-abcdefghijklmnop"
    with default_settings():
        get_settings().filters["detect_secrets.filters.common.is_ignored_due_to_verification_policies"] = {}
        assert scan(f"x = '{token}'") and not scan(f"x = '{token}'  # pragma: allowlist secret")
