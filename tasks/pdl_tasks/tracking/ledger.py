"""Writing an MLflow run so that writing it again, after any interruption, makes no duplicate."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

from pdl_tasks.digest import digest
from pdl_tasks.tracking.connection import runs_of_kind

SLOT, KEY, DIGEST = "pdlab.slot", "pdlab.key", "pdlab.digest"
MAX_PARAM_LENGTH = 500


@dataclass(frozen=True)
class RunContent:
    name: str
    slot: str
    """What the run is about. A slot has one active run."""
    key: str
    """What was computed. A run with another key is replaced, since MLflow's parameters cannot change."""
    params: Mapping[str, Any]
    metrics: list[tuple[str, float, int]]
    """Name, value and step."""
    tags: dict[str, Any] = field(default_factory=dict)
    failed: bool = False
    write_artifacts: Callable[[Path], None] | None = None


@dataclass
class _Entry:
    run_id: str
    key: str | None
    digest: str | None


class Ledger:
    """The runs of one kind in an experiment, as MLflow had them when this was made, kept up to date since."""

    def __init__(self, client: MlflowClient, experiment_id: str, kind: str) -> None:
        self._client, self._experiment_id, self._kind = client, experiment_id, kind
        self._entries: dict[str, _Entry] = {}
        twins = []
        for run in runs_of_kind(client, experiment_id, kind):
            tags = run.data.tags
            if tags.get(SLOT) in self._entries:  # a request that timed out, and was carried out twice
                twins.append(run.info.run_id)
            elif SLOT in tags:
                self._entries[tags[SLOT]] = _Entry(run.info.run_id, tags.get(KEY), tags.get(DIGEST))
        for run_id in twins:
            client.delete_run(run_id)

    def keep_only(self, slots: set[str]) -> None:
        for slot in self._entries.keys() - slots:
            self._client.delete_run(self._entries.pop(slot).run_id)

    def write(self, content: RunContent) -> None:
        """Create or complete the slot's run. Its digest is set last, and marks it as whole."""
        whole = digest(content.key, content.metrics, content.failed, content.tags.get("error"))
        entry = self._entries.get(content.slot)
        if entry and entry.digest == whole:
            return
        if entry and entry.key == content.key:
            run = self._client.get_run(entry.run_id)
            logged = {
                (name, metric.step)
                for name in run.data.metrics
                for metric in self._client.get_metric_history(entry.run_id, name)
            }
            if "error" in run.data.tags and "error" not in content.tags:
                self._client.delete_tag(entry.run_id, "error")
        else:
            if entry:
                self._client.delete_run(self._entries.pop(content.slot).run_id)
            tags = {"kind": self._kind, SLOT: content.slot, KEY: content.key}
            run = self._client.create_run(
                self._experiment_id, tags=tags | content.tags, run_name=content.name
            )
            entry = self._entries[content.slot] = _Entry(run.info.run_id, content.key, None)
            logged = set()
        self._client.log_batch(
            entry.run_id,
            metrics=[
                Metric(name, value, run.info.start_time, step)
                for name, value, step in content.metrics
                if (name, step) not in logged
            ],
            params=[
                Param(name, str(value)[:MAX_PARAM_LENGTH])
                for name, value in content.params.items()
                if name not in run.data.params
            ],
            tags=[
                RunTag(name, value)
                for name, value in content.tags.items()
                if run.data.tags.get(name) != value
            ],
        )
        if content.write_artifacts:
            with TemporaryDirectory() as folder:
                content.write_artifacts(Path(folder))
                self._client.log_artifacts(entry.run_id, folder)
        self._client.set_terminated(entry.run_id, "FAILED" if content.failed else "FINISHED")
        self._client.set_tag(entry.run_id, DIGEST, whole)
        entry.digest = whole
