"""Real processes for the pipeline's tests: the command itself, and the servers that it can be pointed at."""

import contextlib
import os
import subprocess
import sys
import time
import urllib.request
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import yaml

from pdl_flows.environment import DEFAULTS
from pdl_flows.services.servers import prefect_server
from pdl_tasks.home import Home
from pdl_tasks.processes import GuardedProcess

KEYS = ["dataset", "model", "method", "repeat", "fold"]
USER_MODELS = '''
import ctypes, os, signal, time
from pathlib import Path
from sklearn.linear_model import Ridge

class Noted(Ridge):
    """Leaves a line for each fit; waits while a file named hold exists and some fits are done."""
    def fit(self, X, y):
        log = Path(os.environ["FITS"], type(self).__name__)
        with log.open("a") as file:
            print(os.getpid(), os.getppid(), os.environ["OMP_NUM_THREADS"], file=file)
        while (hold := log.with_name("hold")).exists() and len(log.read_text().splitlines()) > int(hold.read_text()):
            time.sleep(0.05)
        self.misbehave()
        return super().fit(X, y)
    def misbehave(self): pass

class Raises(Noted):
    def misbehave(self): raise ValueError("no luck with " + os.environ["MY_TOKEN"])
class Hangs(Noted):
    def misbehave(self): ctypes.PyDLL(None).sleep(600)
class Crashes(Noted):
    def misbehave(self): ctypes.string_at(0)
class KillsItsWorker(Noted):
    def misbehave(self):
        os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(60)
'''


class User:
    """A working folder with two tables and some models, in which to run pdlab."""

    def __init__(self, folder):
        self.folder, self.home, self.fits_folder = folder, folder / "pdlab-home", folder / "fits"
        self.fits_folder.mkdir()
        self.servers = []
        self.host = []
        """The words before a command that put it on another host."""
        self.mark = uuid.uuid4().hex
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PREFECT", "MLFLOW", "PDLAB"))}
        self.env = inherited | {"TEST_MARK": self.mark, "FITS": str(self.fits_folder), "COLUMNS": "120"}
        self.env |= {"MY_TOKEN": "hunter2-hunter2", "PREFECT_HOME": str(folder / "prefect")}
        self.env.pop("OMP_NUM_THREADS", None)
        (folder / "mine.py").write_text(USER_MODELS)
        (folder / "tasks.py").write_text("raise SystemExit('the user has a tasks.py')")
        for seed, name in enumerate(("a", "b")):
            X = np.random.default_rng(seed).uniform(size=(40, 3))
            table = pd.DataFrame(X, columns=["u", "v", "w"]).assign(
                target=np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2]
            )
            table.to_csv(folder / f"{name}.csv", index=False)

    def configure(self, **keys):
        config = {"data": ["a.csv", "b.csv"], "models": ["mine:Noted"], "methods": ["plain"]}
        config |= {"protocol": {"folds": 3, "repeats": 1}, "cluster": {"workers": 1}} | keys
        (self.folder / "exp.yaml").write_text(yaml.safe_dump(config))

    def start(self, *arguments):
        return subprocess.Popen(
            [*self.host, sys.executable, "-P", "-m", "pdl_flows.cli", *map(str, arguments)],
            cwd=self.folder,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
        )

    def finish(self, process, status=0):
        out, err = process.communicate(timeout=900)
        assert process.returncode == status, out + err
        assert "Traceback" not in out + err, out + err
        return out, err

    def pdlab(self, *arguments, status=0):
        return self.finish(self.start(*arguments), status)

    def serve(self, module, *arguments, cwd=None, **env):
        return self.spawn([sys.executable, "-m", module, *arguments], cwd, **env)

    def spawn(self, command, cwd=None, **env):
        """Start a server, which the fixture stops."""
        (cwd := self.folder / (cwd or "servers")).mkdir(exist_ok=True)
        with (cwd / "output.log").open("ab") as log:
            env = self.env | DEFAULTS | env
            self.servers.append(
                GuardedProcess(list(map(str, command)), cwd=cwd, env=env, stdout=log, stderr=log)
            )
        return self.servers[-1]

    @contextlib.contextmanager
    def read_only_home(self):
        if os.geteuid() == 0:  # root writes anywhere, unless it gives up that right
            self.host = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
        subprocess.run(["chmod", "-R", "a-w", self.home], check=True)
        try:
            yield
        finally:
            self.host = []
            subprocess.run(["chmod", "-R", "u+w", self.home], check=True)

    def results(self, name="exp"):
        return (
            pd.read_parquet(self.home / "experiments" / name / "results.parquet").set_index(KEYS).sort_index()
        )

    def stored_folds(self, name="exp"):
        return len(list((self.home / "experiments" / name / "folds").glob("*/*.zip")))

    def fits(self, model="Noted"):
        """Process, parent and thread limit of each fit that has begun."""
        log = self.fits_folder / model
        return (
            [tuple(map(int, line.split())) for line in log.read_text().splitlines()] if log.exists() else []
        )

    def hold_after(self, n_fits):
        (self.fits_folder / "next").write_text(str(n_fits))
        (self.fits_folder / "next").replace(self.fits_folder / "hold")

    def release(self):
        self.hold_after(10**9)

    def processes(self):
        """Everything started from this folder that is still alive."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("TEST_MARK") == self.mark:
                    found.append(process)
        return found

    def prefect_process(self):
        """The server that pdlab started for itself."""
        (server,) = (p for p in self.processes() if "pdl_flows.services.prefect_process" in p.cmdline())
        return server

    def mlflow_runs(self, name="exp", uri=None):
        from mlflow import MlflowClient
        from mlflow.entities import ViewType

        client = MlflowClient(uri or f"sqlite:///{self.home}/mlflow.db")
        experiment_id = client.get_experiment_by_name(name).experiment_id
        return client, client.search_runs([experiment_id], "tags.kind = 'result'", ViewType.ALL)

    def files_with(self, text):
        return [
            path
            for path in Path(self.home).rglob("*")
            if path.is_file() and text.encode() in path.read_bytes()
        ]

    @staticmethod
    def wait_until(condition, seconds=600):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.1)

    @staticmethod
    def answers(url):
        with contextlib.suppress(OSError), urllib.request.urlopen(url, timeout=5):
            return True
        return False


@pytest.fixture(scope="session")
def new_user():
    return User


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path)
    yield user
    for process in user.processes():
        with contextlib.suppress(psutil.Error):
            process.kill()


@pytest.fixture(scope="session")
def prefect_url(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in DEFAULTS.items():
            patch.setenv(name, value)
        server = prefect_server(Home(tmp_path_factory.mktemp("prefect")))
    with server:
        server.wait_until_ready()
        yield f"{server.url}/api"


@pytest.fixture
def served_user(user, prefect_url):
    """A user with a Prefect server that runs already, which saves starting one for each run."""
    user.env["PREFECT_API_URL"] = prefect_url
    return user
