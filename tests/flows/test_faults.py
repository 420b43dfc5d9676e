import os
import signal

import pandas as pd
import pytest

pytestmark = [pytest.mark.servers, pytest.mark.xdist_group("faults")]
NO_MLFLOW = {"enabled": False}


def test_a_killed_run_resumes_to_the_same_scores(user, prefect_url):
    user.configure(models=["mine:Noted", "ExtraTree"], protocol={"folds": 3, "repeats": 2})
    user.hold_after(8)
    run = user.start("run", "exp.yaml")
    user.wait_until(lambda: len(user.fits()) == 9)
    assert "running" in user.pdlab("status", "exp")[0]
    user.pdlab("report", "exp")
    assert 8 <= len(user.results()) < 24
    run.kill()
    user.wait_until(lambda: not user.processes(), 15)
    assert "stopped before its end" in user.pdlab("status", "exp", "--check", status=1)[0]

    user.release()
    user.env["PREFECT_API_URL"] = prefect_url
    resumed = user.start("run", "exp.yaml")
    assert any("to run" in line for line in resumed.stdout)
    elsewhere = user.start("run", "exp.yaml", "--name", "whole", "--home", "other", "--workers", "2")
    user.finish(resumed)
    user.finish(elsewhere)
    assert len(user.fits()) == 12 + 1 + 12  # only the fit that was cut off is done twice
    whole = pd.read_parquet(user.folder / "other" / "experiments" / "whole" / "results.parquet")
    assert list(user.results()["mae"]) == list(whole["mae"])
    client, runs = user.mlflow_runs()
    assert len(runs) == 4
    for run in runs:
        assert sorted(m.step for m in client.get_metric_history(run.info.run_id, "fold_mae")) == list(
            range(6)
        )


def test_a_second_run_waits_and_signals_stop_both_with_their_folds_kept(served_user):
    user = served_user
    user.configure(tracking=NO_MLFLOW)
    user.hold_after(2)
    first = user.start("run", "exp.yaml")
    user.wait_until(lambda: user.stored_folds() == 2 and len(user.fits()) == 3)
    second = user.start("run", "exp.yaml")
    assert "waiting" in second.stderr.readline()

    user.hold_after(2)
    os.killpg(first.pid, signal.SIGINT)  # as Ctrl-C does
    assert "Finished folds are kept" in user.finish(first, status=130)[1]
    assert list(user.results()["status"]) == ["ok", "ok"]

    user.wait_until(lambda: len(user.fits()) == 4)
    second.terminate()
    assert "2 done, 4 to run" in user.finish(second, status=143)[0]
    user.wait_until(lambda: not user.processes(), 10)


def test_folds_that_raise_hang_or_crash_are_recorded_and_the_rest_go_on(served_user):
    user = served_user
    models = [f"mine:{name}" for name in ("Raises", "Hangs", "Crashes", "Noted")]
    user.configure(data=["a.csv"], models=models, fold_timeout=3, protocol={"holdout": 0.3, "repeats": 1})
    out, _ = user.pdlab("run", "exp.yaml", status=1)
    errors = user.results()["error"].droplevel(["dataset", "method", "repeat", "fold"])
    assert errors["mine:Raises"] == "ValueError: no luck with ***"
    assert "time limit of 3 s" in errors["mine:Hangs"] and "time limit" in out
    assert "Segmentation fault" in errors["mine:Crashes"]
    assert pd.isna(errors["mine:Noted"])
    assert [len(user.fits(name)) for name in ("Raises", "Hangs", "Crashes")] == [1, 1, 1]  # none is transient
    assert user.fits()[0][2] == 1  # threads
    assert user.files_with(user.env["MY_TOKEN"]) == []
    assert sorted(run.info.status for run in user.mlflow_runs()[1]) == 3 * ["FAILED"] + ["FINISHED"]


def test_a_weighting_that_crashes_in_a_fresh_fit_fails_alone(served_user):
    user = served_user
    (user.folder / "ideas.py").write_text("import os\ndef crash(evidence):\n    os.kill(os.getpid(), 9)\n")
    methods, once = ["plain", "pdr", "pdr-crash", "pdr-L2"], {"holdout": 0.3, "repeats": 1}
    user.configure(
        data=["a.csv"],
        methods=methods,
        weightings={"crash": "ideas:crash"},
        protocol=once,
        tracking=NO_MLFLOW,
    )
    out, _ = user.pdlab("run", "exp.yaml", status=1)
    failed = user.results().query("status != 'ok'")
    assert list(failed.index.get_level_values("method")) == ["pdr-crash"]
    assert "1/1 folds, 1 of 4 results failed" in out


def test_a_budget_ends_a_running_fold_and_the_next_run_goes_on(served_user):
    user = served_user
    user.configure(protocol={"folds": 2, "repeats": 2})
    user.hold_after(3)
    out, _ = user.pdlab("run", "exp.yaml", "--budget", "30s")
    n_done = user.stored_folds()  # three, unless the machine is very slow
    assert "Stopped at the budget" in out and n_done <= 3
    assert [key[0] for key in user.results().index] == ["a", "a"] * (n_done // 2)  # no half repeat
    assert "stopped at its budget" in user.pdlab("status", "exp", "--check")[0]
    user.wait_until(lambda: not user.processes(), 10)
    user.release()
    assert f"{n_done} done, {8 - n_done} to run" in user.pdlab("run", "exp.yaml", "--budget", "1h")[0]
    assert list(user.results()["status"]) == 8 * ["ok"]


def test_a_killed_run_has_not_stopped_at_its_budget(served_user):
    user = served_user
    user.configure()
    user.hold_after(1)
    run = user.start("run", "exp.yaml", "--budget", "1h")
    user.wait_until(lambda: len(user.fits()) == 2)
    run.kill()
    user.wait_until(lambda: not user.processes(), 15)
    assert "stopped before its end" in user.pdlab("status", "exp", "--check", status=1)[0]


def test_a_killed_worker_and_a_killed_fold_cost_no_result(served_user):
    user = served_user
    user.configure(tracking=NO_MLFLOW)
    user.hold_after(2)
    run = user.start("run", "exp.yaml")
    user.wait_until(lambda: len(user.fits()) == 3)
    os.kill(user.fits()[-1][1], signal.SIGKILL)
    user.wait_until(lambda: len(user.fits()) == 4)
    os.kill(user.fits()[-1][0], signal.SIGKILL)
    user.release()
    user.finish(run)
    assert list(user.results()["status"]) == 6 * ["ok"]


def test_a_fold_that_keeps_killing_its_dask_worker_fails_alone(served_user):
    user = served_user
    user.env["DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES"] = "0"
    models = ["mine:KillsItsWorker", "mine:Noted"]
    user.configure(data=["a.csv"], models=models, protocol={"holdout": 0.3, "repeats": 1}, tracking=NO_MLFLOW)
    user.pdlab("run", "exp.yaml", status=1)
    assert list(user.results()["status"]) == ["failed", "ok"]
    assert "KilledWorker" in user.results()["error"].iloc[0]
