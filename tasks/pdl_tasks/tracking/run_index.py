"""Writing an MLflow run so that writing it again, after any interruption, makes no duplicate."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from pdl_tasks.digest import digest
from pdl_tasks.redaction import redact
from pdl_tasks.store import DatasetRecord
from pdl_tasks.tracking.connection import Tracked
from pdl_tasks.tracking.trouble import watched

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import DatasetInput, Run

SLOT, KEY, DIGEST, OWNER = "pdlab.slot", "pdlab.key", "pdlab.digest", "pdlab.experiment"
NOTE = "mlflow.note.content"
"""The tag that the UI shows as the description of a run or an experiment."""
MAX_PARAM_LENGTH = 500
MAX_TAG_LENGTH = 5000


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
    dataset: DatasetRecord | None = None
    times: Mapping[tuple[str, int], int] = field(default_factory=dict)
    """Milliseconds since 1970 by metric and step, for values that are older than the run."""
    describe: Callable[[str], str] | None = None
    """From the run's id to its description."""


@dataclass
class _Entry:
    run_id: str
    key: str | None
    digest: str | None


class RunIndex:
    """The runs of one kind in an experiment, as MLflow had them when this was made, kept up to date since."""

    def __init__(self, tracked: Tracked, kind: str) -> None:
        self._tracked, self._kind = tracked, kind
        self._entries: dict[str, _Entry] = {}
        twins = []
        for run_id, tags in tracked.run_tags(kind):
            if SLOT not in tags or tags.get(OWNER, tracked.name) != tracked.owner:
                continue
            if tags[SLOT] in self._entries:  # a request that timed out, and was carried out twice
                twins.append(run_id)
            else:
                self._entries[tags[SLOT]] = _Entry(run_id, tags.get(KEY), tags.get(DIGEST))
        for run_id in twins:
            self._delete(run_id)

    def keep_only(self, slots: set[str]) -> None:
        for slot in self._entries.keys() - slots:
            self._delete(self._entries.pop(slot).run_id)

    def write(self, content: RunContent) -> str:
        """Create or complete the slot's run, and return its id. Its digest is set last, and marks it as whole."""
        whole = digest(
            content.key, content.params, content.metrics, content.failed, content.tags.get("error")
        )
        entry = self._entries.get(content.slot)
        if entry and entry.digest == whole:
            return entry.run_id
        client = self._tracked.client
        params = {name: redact(str(value))[:MAX_PARAM_LENGTH] for name, value in content.params.items()}
        with watched(self._tracked.uri):
            run = self._run_for(client, content, params)
            _fill(client, run, content, params)
            client.set_tag(run.info.run_id, DIGEST, whole)
        self._entries[content.slot].digest = whole
        return run.info.run_id

    def _run_for(self, client: "MlflowClient", content: RunContent, params: dict[str, str]) -> "Run":
        """The slot's run if it can be completed, and else a new one in its place."""
        if entry := self._entries.get(content.slot):
            if entry.key == content.key:
                run = client.get_run(entry.run_id)
                if all(run.data.params.get(name, value) == value for name, value in params.items()):
                    return run
            client.delete_run(self._entries.pop(content.slot).run_id)
        tags = {"kind": self._kind, SLOT: content.slot, KEY: content.key, OWNER: self._tracked.owner}
        run = client.create_run(
            self._tracked.experiment_id, tags=tags | _safe(content.tags), run_name=redact(content.name)
        )
        self._entries[content.slot] = _Entry(run.info.run_id, content.key, None)
        return run

    def _delete(self, run_id: str) -> None:
        client = self._tracked.client
        with watched(self._tracked.uri):
            client.delete_run(run_id)


def _safe(tags: Mapping[str, str]) -> dict[str, str]:
    return {name: redact(value)[:MAX_TAG_LENGTH] for name, value in tags.items()}


def _fill(client: "MlflowClient", run: "Run", content: RunContent, params: dict[str, str]) -> None:
    """Log whatever the run lacks."""
    from mlflow.entities import Metric, Param, RunTag

    run_id = run.info.run_id
    logged = {
        (name, old.step) for name in run.data.metrics for old in client.get_metric_history(run_id, name)
    }
    note = {NOTE: content.describe(run_id)} if content.describe else {}
    tags = _safe(content.tags | note | {"mlflow.runName": content.name})
    if "error" in run.data.tags and "error" not in tags:
        client.delete_tag(run_id, "error")
    client.log_batch(
        run_id,
        metrics=[
            Metric(name, value, content.times.get((name, step), run.info.start_time), step)
            for name, value, step in content.metrics
            if (name, step) not in logged
        ],
        params=[Param(name, value) for name, value in params.items() if name not in run.data.params],
        tags=[RunTag(name, value) for name, value in tags.items() if run.data.tags.get(name) != value],
    )
    if content.dataset and not (run.inputs and run.inputs.dataset_inputs):
        client.log_inputs(run_id, [_as_input(content.dataset)])
    if content.write_artifacts:
        with TemporaryDirectory() as folder:
            content.write_artifacts(Path(folder))
            client.log_artifacts(run_id, folder)
    client.set_terminated(run_id, "FAILED" if content.failed else "FINISHED")


def _as_input(record: DatasetRecord) -> "DatasetInput":
    from mlflow.entities import Dataset, DatasetInput, InputTag

    dataset = Dataset(
        name=record.dataset,
        digest=str(record.fingerprint)[:32],
        source_type="local",
        source=json.dumps({"uri": redact(record.source)}),
        profile=json.dumps({"num_rows": record.n_rows, "num_features": record.n_features}),
    )
    return DatasetInput(dataset, [InputTag("mlflow.data.context", "eval")])
