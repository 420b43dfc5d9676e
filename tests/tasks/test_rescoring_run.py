import os
import subprocess
import sys

from pdl_tasks.execution.reporter import report_in_child


def test_a_run_that_only_rescores_starts_no_server_and_a_child_can_write_its_report(lab):
    settings = {"keep_per_anchor": True, "tracking": {"enabled": False}}
    lab.run(**settings)
    lab.plan(**settings, methods=["plain", "pdr-L2", "pdr-InverseError"])
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT")}
    ran = subprocess.run(
        [sys.executable, "-m", "pdl_flows.cli", "run", "lab.yaml", "--home", "home"],
        cwd=lab.folder,
        env=env | {"PREFECT_HOME": str(lab.folder / "prefect")},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0 and "3/3 folds" in ran.stdout, ran.stdout + ran.stderr
    assert "Dask" not in ran.stdout and not lab.home.prefect.exists()

    experiment = lab.experiment()
    outcome = report_in_child(experiment, {"metric": "r2"}, experiment.export())
    assert outcome.metric == "r2" and set(outcome.summary["method"]) == {
        "plain",
        "pdr-L2",
        "pdr-InverseError",
    }
