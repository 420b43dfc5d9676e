import re
import shutil
import signal
import sqlite3

import pandas as pd
import pytest

from pdl_flows.services.servers import free_port


def test_a_run_with_nothing_configured_from_plan_to_a_read_only_home(user):
    flags = [
        "--data",
        "a.csv",
        "--data",
        "b.csv",
        "--model",
        "ExtraTree",
        "--model",
        "KNN",
        "--name",
        "it's [b]",
    ]
    flags += ["--method", "plain", "--method", "pdr", "--method", "pdr-L2", "--folds", "3", "--workers", "2"]
    name = "it's [b]"
    assert "12 fold tasks: 0 done already, 12 to run" in user.pdlab("plan", *flags)[0]
    assert not (user.home / "experiments").exists()

    out, err = user.pdlab("run", *flags)
    assert err == ""
    assert "12/12 folds" in out and re.search(r"ExtraTree +pdr-L2", out)
    user.wait_until(lambda: not user.processes(), 10)
    results = user.results(name)
    assert len(results) == 2 * (3 + 1) * 3 and (results["status"] == "ok").all()
    report = user.home / "experiments" / name / "report"
    assert str(report / "index.html") in out
    means = results["mae"].groupby(["dataset", "model", "method"]).mean()
    expected = means.groupby("dataset").rank().groupby(["model", "method"]).mean()
    ranks = pd.read_csv(report / "ranks.csv").set_index(["model", "method"])["mean_rank"]
    assert ranks.to_dict() == pytest.approx(expected.to_dict())
    assert len(user.mlflow_runs(name)[1]) == 8
    with sqlite3.connect(user.home / "prefect" / "prefect.db") as prefect:
        assert prefect.execute("select state_name from flow_run").fetchall() == [("Completed",)]
        assert set(prefect.execute("select key from artifact")) == {("pdlab-summary",), ("pdlab-mlflow",)}

    shutil.rmtree(user.home / "prefect")
    written = (report / "index.html").stat().st_mtime_ns
    again = user.pdlab("run", *flags)[0]
    assert "12 done, 0 to run" in again and again.endswith(out[out.index("Report:") :])
    assert (report / "index.html").stat().st_mtime_ns == written
    assert not (user.home / "prefect").exists()  # nothing to fit, so no server

    with user.read_only_home():
        assert "finished; 24 of 24 results" in user.pdlab("status", name, "--check")[0]
        user.pdlab("report", name, "--out", "elsewhere")
        assert "read-only" in user.pdlab("status", name, "--accept", status=2)[1]
    assert (user.folder / "elsewhere" / "ranks.csv").read_text() == (report / "ranks.csv").read_text()


@pytest.mark.servers
def test_ui_serves_a_runs_experiment_until_it_is_stopped(served_user):
    user, port = served_user, free_port()
    user.configure(data=["a.csv"])
    user.pdlab("run", "exp.yaml")
    ui = user.start("ui", "--port", port)
    assert f"http://127.0.0.1:{port}" in ui.stdout.readline()
    assert "/#/experiments/1/runs/" in ui.stdout.readline()
    assert user.answers(f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get?experiment_id=1")
    ui.send_signal(signal.SIGTERM)
    user.finish(ui)
    user.wait_until(lambda: not user.processes(), 10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--model", "ExtraTreez"], "did you mean"),
        (["run", "--data", "absent.csv"], "absent.csv"),
        (["run", "--data", "a.csv", "--target", "price"], "price"),
        (["run", "--data", "a.csv", "--folds", "50"], "too few rows"),
        (["run", "--data", "a.csv", "--target", "u", "--target=v"], "both 'u' and 'v'"),
        (["run", "--folds", "many"], "--folds"),
        (["run", "--data", "a.csv", "--drop", "u"], "FILE::drop=VALUE"),
        (["run", "--budget", "soon"], "budget"),
        (["status", "nothing"], "no experiment 'nothing'"),
        (["report", "--table", "a.csv"], "--out"),
        (["schedule", "--cron", "every day"], "not a cron expression"),
        (["ui"], "holds no runs"),
    ],
)
def test_bad_input_is_one_line_and_starts_nothing(user, arguments, message):
    _, err = user.pdlab(*arguments, status=2)
    assert message in err and len(err.splitlines()) == 1
    assert not user.home.exists()


def test_anyones_table_of_scores_gets_a_report(user):
    rows = [
        (f"d{d}", "m", method, 0, f, d + f + cost)
        for d in range(6)
        for f in range(3)
        for method, cost in (("x", 1), ("y", 2))
    ]
    pd.DataFrame(rows, columns=["dataset", "model", "method", "repeat", "fold", "mae"]).to_csv(
        user.folder / "s.csv", index=False
    )
    user.pdlab("report", "--table", "s.csv", "--out", "out")
    assert list(pd.read_csv(user.folder / "out" / "pairwise.csv")["p_value"]) == pytest.approx([2 / 2**6])
