"""A user's weighting through the real command: the newcomer's page, and workers that lack the file."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import wilcoxon

from pdl_flows.services.servers import free_port

pytestmark = [pytest.mark.servers, pytest.mark.xdist_group("own-weighting")]
ROOT = Path(__file__).parents[2]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
IDEAS = """
def inverse(evidence):
    return 1 / (evidence.errors + 1e-4)

def other(evidence):
    return evidence.errors**-2
"""


def test_the_page_leads_from_a_function_to_a_significance_test(served_user, monkeypatch):
    user, example = served_user, ROOT / "examples" / "weighting"
    shutil.copytree(example, user.folder, dirs_exist_ok=True)
    monkeypatch.chdir(user.folder)
    files, said, names = [path.read_text() for path in example.glob("*.*")], [], {}
    page = (ROOT / "docs" / "tutorials" / "weighting.md").read_text()
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if language == "sh":
            commands = [shlex.split(line, comments=True)[1:] for line in block.splitlines()]
            # These two serve until they are stopped; test_ui.py and test_schedule.py run them.
            said += ["".join(user.pdlab(*one)) for one in commands if one[0] not in ("ui", "schedule")]
        elif language == "text":
            assert " ".join(block.split()).partition(":")[0] in " ".join(said[-1].split())
        elif not any(block in text for text in files):
            exec(block, names)

    planned, _, more, _ = said
    assert "Disk for per-anchor predictions" in planned
    assert "from the kept per-anchor predictions" in more
    results = user.results("softmin")
    assert set(results["status"]) == {"ok"}
    means = results["mae"].groupby(["dataset", "method"]).mean().unstack()
    assert set(means) == {"pdr-full", "pdr-soft", "pdr-short-full", "pdr-Adaptive-full"}
    (ours,) = names["answers"].query("method_a == 'pdr-short-full'")["p_value"]
    assert ours == pytest.approx(wilcoxon(np.log(means["pdr-short-full"] / means["pdr-full"])).pvalue)
    _, runs = user.mlflow_runs("softmin")
    logged = {run.data.params["method"] for run in runs if run.info.lifecycle_stage == "active"}
    assert logged == set(means)


def test_a_worker_with_another_scikit_learn_stops_the_run(served_user):
    user, port = served_user, free_port()
    (other := user.folder / "site" / "scikit_learn-0.1.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Metadata-Version: 2.1\nName: scikit-learn\nVersion: 0.1\n")
    address, path = f"tcp://127.0.0.1:{port}", f"{other.parent}:{user.env.get('PYTHONPATH', '')}"
    user.serve("dask", "scheduler", "--port", port, *LOOPBACK)
    user.serve("dask", "worker", address, "--nthreads", 1, "--no-nanny", *LOOPBACK, PYTHONPATH=path)
    user.configure(tracking={"enabled": False})
    assert "has scikit-learn 0.1" in user.pdlab("run", "exp.yaml", "--scheduler", address, status=1)[1]
    assert user.stored_folds() == 0


def test_workers_without_the_file_follow_an_edit(served_user):
    user, port = served_user, free_port()
    address, ideas = f"tcp://127.0.0.1:{port}", user.folder / "ideas.py"
    servers = [user.serve("dask", "scheduler", "--port", port, *LOOPBACK)]
    ideas.write_text(IDEAS)
    user.configure(
        models=["ExtraTree"],
        methods=["pdr-InverseError", "pdr-inverse", "pdr-other"],
        weightings={name: f"ideas:{name}" for name in ("inverse", "other")},
        tracking={"enabled": False},
    )
    run = user.start("run", "exp.yaml", "--scheduler", address)
    assert any("6 to run" in line for line in run.stdout)
    ideas.unlink()  # before there is a worker, so that none can have read it
    servers.append(
        user.serve("dask", "worker", address, "--nthreads", 1, "--no-nanny", *LOOPBACK, cwd="worker")
    )
    user.finish(run)
    before = user.results()[["mae", "fit_seconds"]].unstack("method")
    np.testing.assert_allclose(before["mae", "pdr-inverse"], before["mae", "pdr-InverseError"], rtol=1e-12)

    ideas.write_text(IDEAS.replace("1 / (evidence.errors + 1e-4)", "evidence.errors**-2"))
    said = "".join(user.pdlab("run", "exp.yaml", "--scheduler", address))
    assert "Recomputing 6 results of pdr-inverse: the source of ideas:inverse changed" in said
    after = user.results()[["mae", "fit_seconds"]].unstack("method")
    assert after["mae", "pdr-inverse"].equals(before["mae", "pdr-other"])
    assert after.drop(columns="pdr-inverse", level=1).equals(before.drop(columns="pdr-inverse", level=1))
