"""What the pipeline itself costs: the paper's grid with a trivial model, through the real stack.

    python benchmarks/pipeline_overhead.py grid      # 231 x 7 x 25 folds without MLflow, beside a plain loop
    python benchmarks/pipeline_overhead.py mlflow    # MLflow's cost, and its overlap with real fits
    python benchmarks/pipeline_overhead.py workers   # two workers against one, on real folds

Every run is the real command, with its own Prefect server, Dask cluster and store.
"""

import contextlib
import sqlite3
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml
from common import parser

from pdl_conf import load_config
from pdl_core.data import load
from pdl_core.evaluation.fold import evaluate_fold
from pdl_flows.environment import set_defaults
from pdl_tasks.home import Home
from pdl_tasks.plan import make_plan
from pdl_tasks.store import Experiment
from pdl_tasks.tracking.mirror import Mirror

NO_MLFLOW = {"tracking": {"enabled": False}}


@dataclass
class Run:
    seconds: float
    """The whole command."""
    fold_seconds: float
    """From the first fold in the store to the last."""
    cpu_seconds: float
    """Of the flow process."""
    peak_bytes: int
    experiment: Experiment
    config: Path
    last_fold: float


def run(folder: Path, name: str, config: dict) -> Run:
    path = folder / f"{name}.yaml"
    path.write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "pdl_flows.cli", "run", path, "--home", folder / name]
    started, peak, cpu = time.perf_counter(), 0, 0.0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
        time.sleep(0.1)
    seconds = time.perf_counter() - started
    if process.returncode:
        sys.exit(f"the run failed with status {process.returncode}")
    experiment = Experiment(Home.at(folder / name), name)
    written = [file.stat().st_mtime for file in experiment.folds.folder.glob("*/*.zip")]
    return Run(seconds, max(written) - min(written), cpu, peak, experiment, path, max(written))


def generated(n_datasets: int, rows: int) -> list[dict]:
    return [{"source": "friedman1", "name": f"set{n}", "rows": rows, "seed": n} for n in range(n_datasets)]


def grid(folder: Path, n_datasets: int) -> None:
    models = [
        {
            "name": "sklearn.dummy:DummyRegressor",
            "label": f"m{n}",
            "params": {"strategy": "constant", "constant": n},
        }
        for n in range(7)
    ]
    result = run(
        folder,
        "grid",
        {"data": generated(n_datasets, 400), "models": models, "methods": ["plain"]} | NO_MLFLOW,
    )
    n_folds = n_datasets * 7 * 25
    plan = make_plan(load_config(result.config), Experiment(Home.at(folder / "loop"), "loop"))
    sample = [(load(work.spec, folder), job.task) for work in plan.work[:20] for job in work.jobs]
    started = time.perf_counter()
    for dataset, task in sample:
        evaluate_fold(dataset, task)
    loop_ms = 1000 * (time.perf_counter() - started) / len(sample)
    ms, cpu_ms = 1000 * result.seconds / n_folds, 1000 * result.cpu_seconds / n_folds
    print(f"{n_folds} folds in {result.seconds:.0f} s, start-up and report included: {ms:.1f} ms a fold")
    print(
        f"a plain loop over the same folds: {loop_ms:.1f} ms a fold; the pipeline takes {ms / loop_ms:.1f}x that"
    )
    print(f"flow process: {cpu_ms:.1f} ms of CPU a fold, peak {result.peak_bytes / 1e9:.2f} GB")


def mlflow(folder: Path) -> None:
    config = {"data": generated(4, 70), "models": ["ExtraTrees"], "cluster": {"workers": 1}}
    without = run(folder, "without", config | NO_MLFLOW)
    tracked = run(folder, "tracked", config)
    with sqlite3.connect(tracked.experiment.home.mlflow_db) as store:
        query = "select end_time from runs join tags using (run_uuid) where key = 'kind' and value = 'result'"
        ends = [end / 1000 for (end,) in store.execute(query)]

    manifest = without.experiment.manifest()
    manifest.tracking["enabled"] = True
    Mirror(without.experiment, manifest).finish()  # imports MLflow and sets up its store
    mirror = Mirror(without.experiment, manifest)
    started = time.perf_counter()
    mirror.add(manifest.units)
    mirror.finish()
    ms = 1000 * (time.perf_counter() - started) / len(ends)
    print(
        f"logging alone: {ms:.0f} ms for a run of 25 folds with artifacts, {ms * 14 / 25:.0f} ms a fold of 14 methods"
    )
    print(
        f"{sum(end < tracked.last_fold for end in ends)} of {len(ends)} runs were logged before the last fold ended"
    )
    print(f"folds took {tracked.fold_seconds:.1f} s with MLflow and {without.fold_seconds:.1f} s without")


def workers(folder: Path) -> None:
    config = {"data": generated(2, 250), "models": ["ExtraTrees"], "protocol": {"repeats": 6}} | NO_MLFLOW
    one, two = (run(folder, f"workers{n}", config | {"cluster": {"workers": n}}) for n in (1, 2))
    for what, slow, fast in (
        ("folds", one.fold_seconds, two.fold_seconds),
        ("command", one.seconds, two.seconds),
    ):
        print(f"{what}: {slow:.0f} s on one worker, {fast:.0f} s on two: {slow / fast:.2f}x")


if __name__ == "__main__":
    command = parser(__doc__, data=False)
    command.add_argument("part", choices=["grid", "mlflow", "workers"])
    command.add_argument("--datasets", type=int, default=231, help="of the grid")
    arguments = command.parse_args()
    set_defaults()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.part == "grid":
            grid(Path(scratch), arguments.datasets)
        else:
            {"mlflow": mlflow, "workers": workers}[arguments.part](Path(scratch))
