"""What the pipeline itself costs. Every timed run is the real command, with its own servers and store."""

import contextlib
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import yaml
from common import DATA, run_part

from pdl_conf import load_config
from pdl_core.data import DataSpec, expand, load
from pdl_core.evaluation.fold import evaluate_fold
from pdl_flows.environment import set_defaults
from pdl_tasks.home import Home
from pdl_tasks.planning.plan import make_plan
from pdl_tasks.reporting import report_experiment
from pdl_tasks.store import Experiment
from pdl_tasks.tracking.mirror import Mirror

EXAMPLE = Path(__file__).parents[1] / "examples" / "weighting" / "mine.py"
NO_MLFLOW = {"tracking": {"enabled": False}}
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)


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


def run(name: str, config: dict) -> Run:
    path = FOLDER / f"{name}.yaml"
    path.write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "pdl_flows.cli", "run", path, "--home", FOLDER / name]
    started, peak, cpu = time.perf_counter(), 0, 0.0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
        time.sleep(0.1)
    seconds = time.perf_counter() - started
    if process.returncode:
        sys.exit(f"the run failed with status {process.returncode}")
    experiment = Experiment(Home.at(FOLDER / name), name)
    written = [file.stat().st_mtime for file in experiment.folds.folder.glob("*/*.zip")]
    return Run(seconds, max(written) - min(written), cpu, peak, experiment, path, max(written))


def generated(n_datasets: int, rows: int) -> list[dict]:
    return [{"source": "friedman1", "name": f"set{n}", "rows": rows, "seed": n} for n in range(n_datasets)]


def grid(n_datasets: int = 231) -> None:
    """The paper's grid of trivial models without MLflow, beside a plain loop."""
    models = [
        {
            "name": "sklearn.dummy:DummyRegressor",
            "label": f"m{n}",
            "params": {"strategy": "constant", "constant": n},
        }
        for n in range(7)
    ]
    result = run(
        "grid",
        {"data": generated(n_datasets, 400), "models": models, "methods": ["plain"]} | NO_MLFLOW,
    )
    n_folds = n_datasets * 7 * 25
    plan = make_plan(load_config(result.config), Experiment(Home.at(FOLDER / "loop"), "loop"))
    sample = [(load(folds.spec, FOLDER), job.task) for folds in plan.pending[:20] for job in folds.jobs]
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


def mlflow() -> None:
    """MLflow's cost, and its overlap with real fits."""
    config = {"data": generated(4, 70), "models": ["ExtraTrees"], "cluster": {"workers": 1}}
    without = run("without", config | NO_MLFLOW)
    tracked = run("tracked", config)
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


def workers() -> None:
    """Two workers against one, on real folds."""
    config = {"data": generated(2, 250), "models": ["ExtraTrees"], "protocol": {"repeats": 6}} | NO_MLFLOW
    one, two = (run(f"workers{n}", config | {"cluster": {"workers": n}}) for n in (1, 2))
    for what, slow, fast in (
        ("folds", one.fold_seconds, two.fold_seconds),
        ("command", one.seconds, two.seconds),
    ):
        print(f"{what}: {slow:.0f} s on one worker, {fast:.0f} s on two: {slow / fast:.2f}x")


def fast_loop(n_datasets: int = 30, rows: int = 50, repeats: int = 5) -> None:
    """A researcher's loop: a first run, one more weighting, and nothing to do.

    The datasets are the first Feynman problems. ExtraTrees runs the default methods, with MLflow. The first
    run's time grows with the square of the rows and the others' hardly at all, so few rows are the hardest case.
    """
    problems = expand(DataSpec("suite:feynman"))[:n_datasets]
    config = {
        "data": [{"source": spec.source, "rows": rows} for spec in problems],
        "models": ["ExtraTrees"],
        "protocol": {"folds": 5, "repeats": repeats},
        "keep_per_anchor": True,
    }
    shutil.copy(EXAMPLE, FOLDER)
    first = run("loop", config)
    config["weightings"] = {"soft": {"use": "mine:softmin"}}
    added, idle = (run("loop", config).seconds for _ in range(2))
    kept = sum(file.stat().st_size for file in first.experiment.folder.glob("anchors/*/*"))
    print(f"{len(problems)} datasets of {rows} rows x ExtraTrees x {5 * repeats} folds")
    print(f"first run: {first.seconds:.1f} s, keeping {kept / 1e6:.1f} MB")
    print(f"one more weighting: {added:.1f} s, {added / first.seconds:.3f} of the first run")
    print(f"nothing to do: {idle:.1f} s")


def idle(few: int = 20, many: int = 200, repeats: int = 5) -> None:
    """A run with nothing to do, on few and on many CSV files, with MLflow. Each is the best of three."""
    seconds = {}
    for n_files in (few, many):
        (folder := FOLDER / f"tables{n_files}").mkdir()
        for n in range(n_files):
            table = pd.DataFrame(np.random.default_rng(n).normal(size=(200, 6)), columns=[*"abcde", "target"])
            table.to_csv(folder / f"table{n}.csv", index=False)
        config = {"data": [str(folder)], "models": ["Ridge", "KNN"], "methods": ["plain"]}
        _, *again = (run(f"idle{n_files}", config | {"protocol": {"repeats": repeats}}) for _ in range(4))
        seconds[n_files], cpu = min(one.seconds for one in again), min(one.cpu_seconds for one in again)
        print(f"nothing to do on {n_files} datasets: {seconds[n_files]:.1f} s, {cpu:.1f} s of CPU")
    print(f"{many} take {seconds[many] / seconds[few]:.2f}x as long as {few}")


def tenth(
    data: Path = DATA, model: str = "ExtraTree", repeats: int = 5, workers: int = 2, home: Path = FOLDER
) -> None:
    """The paper's planned comparisons on the PMLB sets of up to 1,000 rows, in full and from a tenth of the cost.

    The tenth is the folds that come first under a budget, until their measured times add up to a tenth of all.
    With --home, the full run is kept and can go on.
    """
    from pdl_flows.benchmark import benchmark_flow  # after set_defaults

    config = {"extends": "wpdl-paper", "data": [f"{(data / 'pmlb').resolve()}::max_rows=1000"]}
    config |= {"models": [model], "protocol": {"repeats": repeats}} | NO_MLFLOW
    (path := FOLDER / "full.yaml").write_text(yaml.safe_dump(config))
    benchmark_flow.fn(str(path), str(home), workers=workers)
    full, part = Experiment(Home.at(home), "full"), Experiment(Home.at(FOLDER / "tenth").create(), "tenth")
    plan = make_plan(load_config(path, budget="1h"), part)
    plan.begin(part)
    places = [
        (one.dataset_model, job.task.repeat, job.task.fold) for one in plan.batches() for job in one.jobs
    ]
    costs = np.cumsum([full.folds.read(*place).seconds for place in places])
    for place in places[: (costs <= costs[-1] / 10).sum()]:
        part.folds.add(*place, full.folds.read(*place))
    print(
        f"The full run's folds took {costs[-1]:.0f} s. A tenth of that gives:",
        *report_experiment(part, {}).verdict,
    )
    table = pd.concat({"full": contrasts(full), "tenth": contrasts(part)}, axis=1)
    print(table.to_string(float_format="{:.3g}".format))
    agree = np.sign(table["full", "effect"]) == np.sign(table["tenth", "effect"])
    print(f"{agree.sum()} of {len(agree)} planned comparisons have the full run's sign")


def contrasts(experiment: Experiment) -> pd.DataFrame:
    names = ("pdr_vs_base", "pdr_vs_base_full", "weighted_vs_pdr", "weighted_vs_full")
    tables = pd.concat(pd.read_csv(experiment.report / "tables" / f"{name}.csv") for name in names)
    return tables.set_index(["method_a", "method_b"])[["effect", "p_holm"]]


if __name__ == "__main__":
    set_defaults()
    with SCRATCH:
        run_part(__doc__, grid, mlflow, workers, fast_loop, idle, tenth)
