"""The run that holds the report. ``pdlab ui`` opens the report's page in it, which starts with the answer.

That is an ordinary page of MLflow's, so its address holds all of its state.
"""

import hashlib
import json
import math
import shutil
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pandas as pd

from pdl_core import __version__
from pdl_tasks.digest import digest
from pdl_tasks.record import RECORD, public_record
from pdl_tasks.redaction import without_login
from pdl_tasks.reporting import Outcome
from pdl_tasks.store import Experiment
from pdl_tasks.store.tables import write_table
from pdl_tasks.tracking.connection import MlflowExperiment
from pdl_tasks.tracking.run_index import RunContent
from pdl_tasks.tracking.runs import public_choice, versions

ANSWER_METRICS = ("change_pct", "change_pct_low", "change_pct_high", "p_holm", "n_datasets")
"""The columns of ``answers.csv`` whose first row the run has as metrics."""


def as_markdown(text: str) -> str:
    """Text that Markdown shows as it is."""
    return "".join(f"&#{ord(c)};" if c in "\\`*_[]<>|&#!~\n" else c for c in text)


def row_metrics(row: Mapping[Any, Any], names: Mapping[str, str]) -> list[tuple[str, float, int]]:
    """A row's finite numbers under their ``names`` in MLflow. An interval without an upper end is left out."""
    values = {column: float(row.get(column, math.nan)) for column in names}
    if math.isinf(values["change_pct_high"]):
        del values["change_pct_low"]
    return [(names[column], value, 0) for column, value in values.items() if math.isfinite(value)]


def answer_run(
    experiment: Experiment,
    outcome: Outcome,
    target: MlflowExperiment,
    arm_ids: Mapping[str, str],
    prefect_run: str | None,
) -> RunContent:
    """It is replaced whenever the results, the record, the analysis or the arms' runs change."""
    tags = {"prefect.flow_run": without_login(prefect_run)} if prefect_run else {}

    def describe(run_id: str) -> str:
        links = [f"[Open the report]({target.report_page(run_id)})"]
        links += [f"[The run in Prefect]({address})" for address in tags.values()]
        paths = [f"report/{one.relative_to(outcome.page.parent).as_posix()}" for one in outcome.pictures[:1]]
        figure = [f"![The answer](get-artifact?{urlencode({'run_uuid': run_id, 'path': p})})" for p in paths]
        return "\n\n".join([" · ".join(links), as_markdown(" ".join(outcome.verdict)), *figure])

    # Not the report's page, whose words about the run before differ even when nothing was computed.
    files = [path for path in (experiment.results, experiment.folder / RECORD) if path.exists()]
    contents = [hashlib.sha256(path.read_bytes()).hexdigest() for path in files]
    params = asdict(outcome.settings)
    main: dict[Any, Any] = next(iter(outcome.answers.to_dict("records")), {})
    return RunContent(
        name=f"Answer: {experiment.name}",
        slot="report",
        key=digest(__version__, outcome.markdown, params, arm_ids, contents),
        params=params,
        metrics=row_metrics(main, {name: name for name in ANSWER_METRICS}),
        tags=versions() | tags | ({"answer": main["answer"]} if main else {}),
        write_artifacts=partial(_write_files, experiment),
        describe=describe,
    )


def _write_files(experiment: Experiment, folder: Path) -> None:
    shutil.copytree(experiment.report, folder / "report")
    if (record := experiment.folder / RECORD).exists():
        (folder / RECORD).write_text(public_record(record.read_text(encoding="utf-8")), encoding="utf-8")
    results = pd.read_parquet(experiment.results)
    if "params" in results:
        public = {
            text: json.dumps(public_choice(json.loads(text))) for text in results["params"].dropna().unique()
        }
        results["params"] = results["params"].map(public)
    write_table(results, folder / experiment.results.name)
