"""A run with 200 folds stored and nothing to do: a home on S3 against a local one. Needs ``weed`` on the PATH.

python benchmarks/s3.py
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import yaml

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.seaweed import seaweed

CONFIG = {
    "data": [{"source": "friedman1", "name": f"set{n}", "rows": 100, "seed": n} for n in range(4)],
    "models": ["Ridge", "KNN"],
    "methods": ["plain"],
    "protocol": {"folds": 5, "repeats": 5},
    "tracking": {"enabled": False},
}


def main(folder: Path) -> None:
    (folder / "idle.yaml").write_text(yaml.safe_dump(CONFIG))
    with seaweed(folder) as variables:
        env = os.environ | variables | {"XDG_CACHE_HOME": str(folder / "cache")}

        def seconds(*arguments: str) -> float:
            command, started = [sys.executable, "-m", "pdl_flows.cli", *arguments], time.perf_counter()
            subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL)
            return time.perf_counter() - started

        local, remote = (
            ["run", "idle.yaml", "--home", "home"],
            ["run", "idle.yaml", "--home", "s3://runs/home"],
        )
        seconds(*local)
        seconds("experiments", "export", "idle", "--out", "idle.zip", "--home", "home")
        seconds("experiments", "import", "idle.zip", "--home", "s3://runs/home")
        seconds(*remote)
        times: dict[str, list[float]] = {
            "local": [],
            "S3, from an empty disk": [],
            "S3, with its working copy": [],
        }
        for _ in range(3):
            shutil.rmtree(folder / "cache")
            for found, arguments in zip(times.values(), (local, remote, remote), strict=True):
                found.append(seconds(*arguments))
    for name, found in times.items():
        print(
            f"{name}: {median(found):.2f} s, {median(found) / median(times['local']):.2f} times the local run"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
