"""Where everything lives under ``--home``."""

import os
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock

from pdl_core.errors import InputError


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
        """The given folder, else ``PDLAB_HOME``, else ``./pdlab-home``."""
        return cls(Path(folder or os.environ.get("PDLAB_HOME") or "pdlab-home").expanduser().resolve())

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
