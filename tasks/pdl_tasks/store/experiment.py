"""One experiment's folder."""

import contextlib
import fcntl
import json
import logging
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from pdl_conf.schema import check_name
from pdl_core.errors import InputError, unknown_name
from pdl_core.files import atomic_path
from pdl_tasks.home import Home
from pdl_tasks.s3.lease import Lease
from pdl_tasks.s3.working_copy import WorkingCopy
from pdl_tasks.store.folds import FoldStore
from pdl_tasks.store.manifest import Manifest, check_format
from pdl_tasks.store.tables import Tables, collect, write_table

logger = logging.getLogger(__name__)


class Experiment:
    """``plan.json``, ``folds/`` and ``history/`` are the store; every other file here is made from them.

    With a home on S3, the folder is a working copy. It is fetched now, and sent back while it is `held`.
    """

    def __init__(self, home: Home, name: str, *, fetch: bool = True) -> None:
        self.home = home
        self.name = check_name(name)
        self.folder = home.experiments / name
        self.folds = FoldStore(self.folder / "folds")
        self.report = self.folder / "report"
        self.results = self.folder / "results.parquet"
        self.history = self.folder / "history"
        self.finished = self.history / "finished.parquet"
        self.previous = self.history / "previous.parquet"
        self._plan = self.folder / "plan.json"
        # Fetching may replace the whole folder of a working copy.
        self._running = home.root / "locks" / f"{name}.running" if home.url else self.folder / ".running"
        self._copy = WorkingCopy(home, name) if home.url else None
        self.lease: Lease | None = None
        """While an experiment on S3 is `held`."""
        if fetch:
            self.fetch()

    def address_of(self, path: Path) -> str:
        """Where one of its files is for someone on another machine."""
        return f"{self.home.address}/{path.relative_to(self.home.root)}"

    @property
    def writable(self) -> bool:
        return os.access(self.folder, os.W_OK)

    def manifest(self) -> Manifest:
        """The plan of the latest run."""
        if not self._plan.exists():
            if self.folder.is_dir():
                raise InputError(f"experiment {self.name!r} has no plan yet: start it with pdlab run")
            names = self.home.experiment_names()
            if not names:
                raise InputError(f"no experiment {self.name!r}: {self.home.address} holds none (see --home)")
            raise unknown_name("experiment", self.name, names)
        self.check_format()
        try:
            return Manifest.model_validate_json(self._plan.read_bytes())
        except ValueError as error:
            raise InputError(
                f"{self._plan} is damaged; run the experiment again to restore it (finished folds are kept)"
            ) from error

    def check_format(self) -> None:
        """Refuse an experiment that a later release wrote."""
        try:
            version = int(json.loads(self._plan.read_bytes())["format_version"])
        except (OSError, ValueError, KeyError, TypeError):
            return
        check_format(version, self._plan)

    def write_plan(self, manifest: Manifest) -> None:
        with atomic_path(self._plan) as scratch:
            scratch.write_text(manifest.model_dump_json(), encoding="utf-8")

    def begin_run(self, manifest: Manifest) -> None:
        """Record the plan, and keep the last finished run's results to compare with."""
        self.write_plan(manifest)
        if self.finished.exists():
            self.finished.replace(self.previous)
        for leftover in self.folds.folder.glob("*/.*.part"):
            leftover.unlink()

    def end_run(self) -> None:
        with atomic_path(self.finished) as scratch:
            shutil.copyfile(self.results, scratch)

    def previous_results(self) -> pd.DataFrame | None:
        try:
            return pd.read_parquet(self.previous) if self.previous.exists() else None
        except (OSError, ValueError) as error:
            logger.warning(
                "%s is damaged (%s); the report compares with no earlier run", self.previous, error
            )
            return None

    def export(self) -> Tables:
        """Write ``results.parquet`` and ``datasets.parquet`` from the store, unless it is read-only."""
        tables = collect(self.manifest(), self.folds)
        if self.writable:
            write_table(tables.results, self.results)
            write_table(tables.datasets, self.folder / "datasets.parquet")
        return tables

    def reporting(self) -> contextlib.AbstractContextManager[Any]:
        """One report at a time."""
        return FileLock(self.folder / ".reporting") if self.writable else contextlib.nullcontext()

    @contextlib.contextmanager
    def held(self, seconds: float = 0) -> Iterator[None]:
        """Be its only writer, on any machine. Raises ``TimeoutError`` if another remains so for ``seconds``."""
        deadline = time.monotonic() + seconds
        with contextlib.ExitStack() as stack:
            stack.enter_context(FileLock(self._running, timeout=max(seconds, 0.2)))  # outlasts `is_running`
            if self._copy:
                lease = self._copy.new_lease()
                while not lease.acquire():
                    if time.monotonic() > deadline:
                        raise TimeoutError(f"another machine is running {self.name}")
                    time.sleep(1)
                stack.enter_context(self._copy.writing(lease))
                self.lease = lease
                stack.callback(setattr, self, "lease", None)
            yield

    def fetch(self) -> None:
        """Bring a working copy up to date, unless a run on this machine is writing it."""
        if self._copy:
            self._copy.fetch(unless=self._is_running_here)

    def send(self) -> None:
        """While `held`: send a working copy's changes now."""
        if self._copy and self.lease:
            self._copy.send(self.lease)

    def remove(self) -> None:
        """While `held`: delete all of its files."""
        if self._copy:
            self._copy.remove()
        else:
            shutil.rmtree(self.folder)

    def is_running(self) -> bool:
        return self._is_running_here() or bool(self._copy and self._copy.new_lease().is_held_elsewhere())

    def _is_running_here(self) -> bool:
        """Only reads the lock's file, so that it works on a read-only home."""
        try:
            with self._running.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False
