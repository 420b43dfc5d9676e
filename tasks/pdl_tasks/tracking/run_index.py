"""Writing an MLflow run so that writing it again, after any interruption, makes no duplicate."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from pdl_tasks.digest import digest
from pdl_tasks.redaction import public_source, redact
from pdl_tasks.store import DatasetRecord
from pdl_tasks.tracking.connection import OWNER, MlflowExperiment
from pdl_tasks.tracking.trouble import watched

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import DatasetInput, Run

SLOT, KEY, DIGEST = "pdlab.slot", "pdlab.key", "pdlab.digest"
OUTDATED = "outdated"
"""The digest of a run that pdlab deleted."""
NOTE = "mlflow.note.content"
"""The tag that the UI shows as the description of a run or an experiment."""
PARENT, COLOUR = "mlflow.parentRunId", "mlflow.runColor"
MAX_PARAM_LENGTH = 500
MAX_TAG_LENGTH = 5000

Points = dict[tuple[str, int], float]
"""A run's metrics by name and step."""


@dataclass(frozen=True)
class RunContent:
    """All that one MLflow run holds."""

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

    @property
    def digest(self) -> str:
        return digest(self.key, self.params, self.metrics, self.failed, self.tags.get("error"))


class RunIndex:
    """An experiment's active runs of one kind, by slot: read from MLflow once, and kept up to date since."""

    def __init__(self, target: MlflowExperiment, kind: str) -> None:
        self._target, self._client, self._kind = target, target.client, kind
        self._runs: dict[str, Run] = {}
        for run in [run for run in target.runs(kind) if SLOT in run.data.tags]:
            if self._runs.setdefault(run.data.tags[SLOT], run) is not run:
                self._delete(run)  # a request that timed out, and was carried out twice

    def keep_only(self, keys: Mapping[str, str]) -> None:
        """Delete every run whose slot does not have its key in ``keys``."""
        for slot, run in list(self._runs.items()):
            if run.data.tags.get(KEY) != keys.get(slot):
                self._delete(self._runs.pop(slot))

    def replace_all(self, contents: list[RunContent]) -> dict[str, str]:
        """Make these the only runs, and return their ids by slot."""
        self.keep_only({content.slot: content.key for content in contents})
        return {content.slot: self.write(content) for content in contents}

    def nesting(self, slot: str) -> dict[str, str]:
        """The tags that put a run under this slot's, in its colour."""
        if (run := self._runs.get(slot)) is None:
            return {}
        return {PARENT: run.info.run_id} | {
            name: run.data.tags[name] for name in run.data.tags.keys() & {COLOUR}
        }

    def nest(self, nesting_of: Callable[[Mapping[str, str]], Mapping[str, str]]) -> None:
        """Give each run the tags that ``nesting_of`` derives from its parameters."""
        from mlflow.entities import RunTag

        for run in self._runs.values():
            if lacking := nesting_of(run.data.params).items() - run.data.tags.items():
                with watched(self._target.uri):
                    self._client.log_batch(run.info.run_id, tags=[RunTag(*tag) for tag in lacking])

    def has(self, content: RunContent) -> bool:
        """Whether MLflow holds all of ``content``."""
        tags = run.data.tags if (run := self._runs.get(content.slot)) else {}
        return tags.get(DIGEST) == content.digest and content.tags.keys() <= tags.keys()

    def write(self, content: RunContent) -> str:
        """Create or complete the slot's run, and return its id. Its digest is set last, and marks it as whole."""
        if not self.has(content):
            params = {name: redact(str(value))[:MAX_PARAM_LENGTH] for name, value in content.params.items()}
            with watched(self._target.uri):
                run, logged = self._run_for(content, params)
                self._runs[content.slot] = run
                _fill(self._client, run, content, params, logged)
                self._client.set_tag(run.info.run_id, DIGEST, content.digest)
            run.data.params.update(params)
            run.data.tags.update(content.tags | {DIGEST: content.digest})
        return self._runs[content.slot].info.run_id

    def _run_for(self, content: RunContent, params: dict[str, str]) -> "tuple[Run, Points]":
        """The slot's run if nothing in it contradicts ``content``, else a new one; and the metrics it has."""
        if run := self._runs.get(content.slot):
            run = self._client.get_run(run.info.run_id)
            history = (self._client.get_metric_history(run.info.run_id, name) for name in run.data.metrics)
            logged = {(point.key, point.step): point.value for points in history for point in points}
            if (
                run.data.tags.get(KEY) == content.key
                and all(run.data.params.get(name, value) == value for name, value in params.items())
                and all(
                    math.isclose(logged.get((name, step), value), value)
                    for name, value, step in content.metrics
                )
            ):
                return run, logged
            self._delete(run)
        tags = {"kind": self._kind, SLOT: content.slot, KEY: content.key, OWNER: self._target.owner}
        name = redact(content.name)
        return self._client.create_run(self._target.id, tags=tags | _safe(content.tags), run_name=name), {}

    def _delete(self, run: "Run") -> None:
        with watched(self._target.uri):
            if self._kind == "report":  # its address may have been copied, and MLflow shows deleted runs too
                self._client.update_run(run.info.run_id, name=f"OUTDATED {run.info.run_name}")
                self._client.set_tag(
                    run.info.run_id, NOTE, f"[See the current runs]({self._target.runs_page()})"
                )
            self._client.set_tag(run.info.run_id, DIGEST, OUTDATED)
            self._client.delete_run(run.info.run_id)


def _safe(tags: Mapping[str, str]) -> dict[str, str]:
    return {name: redact(value)[:MAX_TAG_LENGTH] for name, value in tags.items()}


def _fill(
    client: "MlflowClient", run: "Run", content: RunContent, params: dict[str, str], logged: Points
) -> None:
    """Log whatever the run lacks."""
    from mlflow.entities import Metric, Param, RunTag

    run_id = run.info.run_id
    note = {NOTE: content.describe(run_id)} if content.describe else {}
    tags = _safe(content.tags | note | {"mlflow.runName": content.name})
    tags |= {
        name: value for name, value in run.data.tags.items() if name.startswith("version.")
    }  # of its time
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
    if (data := content.dataset) and not (run.inputs and run.inputs.dataset_inputs):
        shape = data.n_rows, data.n_features
        client.log_inputs(run_id, [as_input(data.dataset, str(data.fingerprint), data.source, shape, "eval")])
    if content.write_artifacts:
        with TemporaryDirectory() as folder:
            content.write_artifacts(Path(folder))
            client.log_artifacts(run_id, folder)
    client.set_terminated(run_id, "FAILED" if content.failed else "FINISHED")


def as_input(
    name: str, fingerprint: str, source: str, shape: tuple[int | None, int | None], use: str
) -> "DatasetInput":
    """A table as a run's input. ``use`` is "training" or "eval"."""
    from mlflow.entities import Dataset, DatasetInput, InputTag

    dataset = Dataset(
        name=name,
        digest=fingerprint[:32],
        source_type="local",
        source=json.dumps({"uri": public_source(source)}),
        profile=json.dumps({"num_rows": shape[0], "num_features": shape[1]}),
    )
    return DatasetInput(dataset, [InputTag("mlflow.data.context", use)])
