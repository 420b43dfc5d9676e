"""A researcher's loop, whole command against whole command: a first run, one more weighting, and nothing to do.

    python benchmarks/fast_loop.py [--datasets 30] [--rows 50] [--repeats 5]

The datasets are the first Feynman problems. ExtraTrees runs the 14 default methods, with MLflow. The first run's
time grows with the square of the rows and the others' hardly at all, so few rows are the hardest case.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml
from common import parser

from pdl_core.data import DataSpec, expand

EXAMPLE = Path(__file__).parents[1] / "examples" / "weighting" / "mine.py"


def seconds_to_run(folder: Path, config: dict) -> float:
    (folder / "loop.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "pdl_flows.cli", "run", folder / "loop.yaml", "--home", folder / "home"]
    started = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def main() -> None:
    command = parser(__doc__, data=False)
    for name, default in (("datasets", 30), ("rows", 50), ("repeats", 5)):
        command.add_argument(f"--{name}", type=int, default=default)
    options = command.parse_args()
    problems = expand(DataSpec("suite:feynman"))[: options.datasets]
    config = {
        "data": [{"source": spec.source, "rows": options.rows} for spec in problems],
        "models": ["ExtraTrees"],
        "protocol": {"folds": 5, "repeats": options.repeats},
        "keep_per_anchor": True,
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copy(EXAMPLE, folder)
        first = seconds_to_run(folder, config)
        config["weightings"] = {"soft": {"use": "mine:softmin"}}
        added = seconds_to_run(folder, config)
        idle = seconds_to_run(folder, config)
        kept = sum(file.stat().st_size for file in folder.glob("home/experiments/loop/anchors/*/*"))
    print(f"{len(problems)} datasets of {options.rows} rows x ExtraTrees x {5 * options.repeats} folds")
    print(f"first run: {first:.1f} s, keeping {kept / 1e6:.1f} MB")
    print(f"one more weighting: {added:.1f} s, {added / first:.3f} of the first run")
    print(f"nothing to do: {idle:.1f} s")


if __name__ == "__main__":
    main()
