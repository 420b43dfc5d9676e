"""The aggregation's MLflow runs: a summary per model x method, and the report."""

import math
import shutil
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from pdl_core.stats import AnalysisSettings
from pdl_tasks.digest import digest
from pdl_tasks.store import Experiment, Manifest
from pdl_tasks.tracking.connection import open_experiment
from pdl_tasks.tracking.ledger import Ledger, RunContent
from pdl_tasks.tracking.runs import versions, weighting_label

SUMMARY_METRICS = {
    "mean_rank": "mean_rank",
    "mean_rank_in_model": "mean_rank_in_model",
    "nmae": "nmae",
    "score": "mean_score",
    "wins": "wins",
    "n_datasets": "n_datasets",
}


def log_summary(
    experiment: Experiment, manifest: Manifest, summary: pd.DataFrame, settings: AnalysisSettings
) -> None:
    """Replace the summary runs whose figures have changed, and the report's run."""
    client, experiment_id = open_experiment(experiment.home, experiment.name)
    weightings = {name: v.weighting for unit in manifest.units for name, v in unit.methods.items()}
    ledger = Ledger(client, experiment_id, kind="summary")
    slots = set()
    for row in summary.to_dict("records"):
        model, method = row["model"], row["method"]
        params = {
            "model": model,
            "method": method,
            "weighting": weighting_label(method, weightings[method]),
            "metric": settings.metric,
        }
        metrics = [(name, float(row[column]), 0) for column, name in SUMMARY_METRICS.items()]
        metrics = [metric for metric in metrics if math.isfinite(metric[1])]
        slots.add(slot := digest(model, method))
        ledger.write(
            RunContent(f"{model} / {method}", slot, digest(params, metrics), params, metrics, versions())
        )
    ledger.keep_only(slots)

    def copy_report(folder: Path) -> None:
        shutil.copytree(experiment.report, folder / "report")
        shutil.copy(experiment.results, folder)

    page = (experiment.report / "index.html").read_text(encoding="utf-8")
    Ledger(client, experiment_id, kind="report").write(
        RunContent(
            "report", "report", digest(page), asdict(settings), [], versions(), write_artifacts=copy_report
        )
    )
