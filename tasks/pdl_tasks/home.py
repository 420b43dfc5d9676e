"""Where everything lives under ``--home``."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock

from pdl_core.errors import InputError
from pdl_tasks.digest import digest
from pdl_tasks.s3.bucket import Bucket, in_parallel


@dataclass(frozen=True)
class Home:
    """The folder that holds the stores, reports and caches."""

    root: Path
    """For a home on S3, its working copy on this machine."""
    url: str | None = None
    """``s3://BUCKET/PREFIX``, for a home on S3."""

    @property
    def address(self) -> str:
        """What to give as ``--home``."""
        return self.url or str(self.root)

    @classmethod
    def at(cls, folder: Path | str | None) -> "Home":
        """The given folder or ``s3://BUCKET/PREFIX``, else ``PDLAB_HOME``, else ``./pdlab-home``."""
        text = str(folder or os.environ.get("PDLAB_HOME") or "pdlab-home")
        if not re.match(r"\w+://|s3:/", text):
            return cls(Path(text).expanduser().resolve())
        scheme, *parts = filter(None, text.split("/"))
        if scheme != "s3:" or not parts or not re.fullmatch(r"\w[\w.-]*", parts[0]) or {".", ".."} & {*parts}:
            raise InputError("the home must be a folder, or an address such as s3://BUCKET/PREFIX")
        url = f"s3://{'/'.join(parts)}"
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().resolve()
        return cls(cache / "pdlab" / f"{parts[0]}-{digest(url, endpoint)[:8]}", url)

    def create(self) -> "Home":
        try:
            self.logs.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot use {self.root} as the home: {error.strerror}") from error
        return self

    def lock(self, purpose: str) -> BaseFileLock:
        """A lock between processes, which the system frees when its holder dies. A thread may nest it."""
        return FileLock(self.root / "locks" / f"{purpose}.lock", is_singleton=True)

    @property
    def data_cache(self) -> Path:
        return self.root / "data"

    @property
    def experiments(self) -> Path:
        return self.root / "experiments"

    def experiment_names(self) -> list[str]:
        """The most recently run first."""
        if self.url:
            bucket = Bucket(f"{self.url}/experiments")

            def planned(name: str) -> float:
                with bucket.get(f"{name}/plan.json") as reply:
                    return reply["LastModified"].timestamp() if reply else 0

            times = dict(zip(names := bucket.folders(), in_parallel(planned, names), strict=True))
            return sorted(filter(times.get, names), key=lambda name: -times[name])
        plans = sorted(self.experiments.glob("*/plan.json"), key=lambda plan: -plan.stat().st_mtime)
        return [plan.parent.name for plan in plans]

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def mlflow_db(self) -> Path:
        return self.root / "mlflow.db"

    @property
    def mlflow_artifacts(self) -> Path:
        return self.root / "mlartifacts"

    @property
    def prefect(self) -> Path:
        return self.root / "prefect"
