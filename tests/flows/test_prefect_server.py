import json
import signal
import time
import urllib.request

import pytest

from pdl_flows.services.servers import free_port

pytestmark = [pytest.mark.servers, pytest.mark.xdist_group("faults")]
NO_MLFLOW = {"enabled": False}


def held_run(user, *arguments):
    user.configure(tracking=NO_MLFLOW)
    user.hold_after(1)
    run = user.start(*arguments)
    user.wait_until(lambda: len(user.fits()) == 2 or run.poll() is not None)
    assert run.poll() is None, run.communicate()
    return run


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_run_that_loses_its_prefect_server_still_reports_and_exits(user, blow):
    user.home = user.folder / "what? $HOME"
    run = held_run(user, "run", "exp.yaml", "--home", user.home)
    assert list(user.folder.rglob("prefect.db")) == [user.home / "prefect" / "prefect.db"]
    assert not (user.folder / "what").exists()
    user.prefect_process().send_signal(blow)
    user.release()
    out, err = user.finish(run)
    assert err.startswith("The Prefect server was lost") and len(err.splitlines()) == 1
    assert list(user.results()["status"]) == 6 * ["ok"]
    assert "Report:" in out and (user.home / "experiments/exp/report/index.html").exists()
    user.wait_until(lambda: not user.processes(), 15)


def test_a_run_goes_on_when_its_prefect_server_cannot_start(user):
    user.configure(data=["a.csv"], tracking=NO_MLFLOW)
    (user.home / "prefect").mkdir(parents=True)
    (user.home / "prefect" / "prefect.db").write_text(1000 * "not a database")
    _, err = user.pdlab("run", "exp.yaml")
    assert err.startswith("Going on without Prefect") and f"delete {user.home / 'prefect'}" in err
    assert list(user.results()["status"]) == 3 * ["ok"]


def test_sigterm_ends_a_run_whose_prefect_server_is_frozen(user):
    run = held_run(user, "run", "exp.yaml")
    user.prefect_process().suspend()
    run.terminate()
    started = time.monotonic()
    assert "Finished folds are kept" in user.finish(run, status=143)[1]
    assert time.monotonic() - started < 120  # Prefect alone would wait for six minutes
    assert list(user.results()["status"]) == ["ok"]
    user.wait_until(lambda: not user.processes(), 15)


def test_a_schedule_that_loses_its_server_finishes_its_run_and_says_so(user):
    serving = held_run(user, "schedule", "exp.yaml", "--interval", "10s", "--port", free_port())
    user.prefect_process().kill()
    user.release()
    _, err = serving.communicate(timeout=400)  # Prefect's runner prints its own failure too
    assert serving.returncode == 1 and "nothing more can be scheduled" in err.splitlines()[-1]
    assert (user.home / "experiments/exp/report/index.html").exists()
    user.wait_until(lambda: not user.processes(), 15)


def test_a_profile_names_the_server_and_its_ui(user, prefect_url):
    def use_profile(api_url):
        settings = f'PREFECT_API_URL = "{api_url}"\nPREFECT_UI_URL = "http://127.0.0.1:1/the-ui"'
        (user.folder / "prefect" / "profiles.toml").write_text(f'active = "lab"\n[profiles.lab]\n{settings}')

    (user.folder / "prefect").mkdir()
    use_profile(prefect_url)
    user.configure(name="by-profile", data=["a.csv"], tracking=NO_MLFLOW)
    assert "Prefect UI: http://127.0.0.1:1/the-ui\n" in user.pdlab("run", "exp.yaml")[0]
    assert not (user.home / "prefect").exists()
    query = json.dumps({"flow_runs": {"name": {"any_": ["by-profile"]}}}).encode()
    headers = {"Content-Type": "application/json"}
    with urllib.request.urlopen(
        urllib.request.Request(f"{prefect_url}/flow_runs/count", query, headers)
    ) as n:
        assert json.load(n) == 1

    use_profile(gone := f"http://127.0.0.1:{free_port()}/api")
    assert (
        f"Going on without Prefect: cannot reach the Prefect server at {gone}"
        in user.pdlab("run", "exp.yaml")[1]
    )
