"""From the store to the statistics and the report."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from pdl_core.arrays import FloatArray
from pdl_core.errors import InputError, unknown_name
from pdl_core.phrases import count, listing
from pdl_core.stats import AnalysisSettings
from pdl_tasks.analysis import BestArm, analyse, best_on_dataset, read_scores
from pdl_tasks.analysis.grid import ARM, KEY
from pdl_tasks.analysis.published import beside
from pdl_tasks.digest import digest
from pdl_tasks.history import read_history
from pdl_tasks.report import summary_markdown, write_report
from pdl_tasks.report.context import training_rows
from pdl_tasks.report.markdown import answer_columns, key_columns
from pdl_tasks.report.write import main_pictures
from pdl_tasks.store import DatasetRecord, Experiment, Manifest
from pdl_tasks.store.tables import Tables, collect


@dataclass(frozen=True)
class Outcome:
    """What a run or a report came to."""

    page: Path
    settings: AnalysisSettings
    summary: pd.DataFrame
    """The rows of ``ranks.csv``."""
    verdict: list[str]
    """The answer in at most five plain sentences, the main one first."""
    answers: pd.DataFrame
    """The rows of ``answers.csv``, the main question first."""
    markdown: str
    failures: Counter[str] = field(default_factory=Counter)
    """Rows without a score, by a line that names the arms, the datasets and the reason."""
    n_results: int = 0
    """All rows, with a score or without."""
    tracking_error: str | None = None
    """Why MLflow is behind the store."""
    columns: dict[str, list[str]] = field(default_factory=dict)
    """The ranking as text, by heading."""
    answer_columns: dict[str, list[str]] = field(default_factory=dict)
    """The answers as text, by heading."""
    remarks: list[str] = field(default_factory=list)
    """Which arms train on fewer rows, and what does not count towards the answer."""
    weightings: pd.DataFrame | None = None
    """With several learners: each method's change in error against unweighted PDR, over all of them."""
    pictures: list[Path] = field(default_factory=list)
    """The main figures, as PNG. If there are answers, theirs is the first."""
    warning: list[str] = field(default_factory=list)
    """The open regressions."""

    @property
    def metric(self) -> str:
        return self.settings.metric


def settings_of(manifest: Manifest, overrides: dict[str, Any]) -> AnalysisSettings:
    stored = manifest.analysis | ({"higher_is_better": None} if "metric" in overrides else {})
    if manifest.folds > 1 and stored.get("folds") is None:  # an unfinished run's rows would show fewer
        stored["folds"] = manifest.folds
    return replace(TypeAdapter(AnalysisSettings).validate_python(stored), **overrides)


def count_failures(results: pd.DataFrame) -> Counter[str]:
    """The rows without a score, by their reason. Reasons that differ only in their numbers are one."""
    bad = results[results["status"] != "ok"]
    kinds = bad["error"].map({text: re.sub(r"\d+", "", text) for text in bad["error"].unique()})
    failures: Counter[str] = Counter()
    for _, rows in bad.groupby(kinds):
        datasets, arms = rows["dataset"].unique(), []
        for model, methods in rows.groupby("model")["method"].unique().items():
            is_every = len(methods) == results.loc[results["model"] == model, "method"].nunique()
            arms.append(str(model) if is_every else f"{model} {listing(methods, most=3)}")
        where = listing(datasets) if len(datasets) <= 2 else count(len(datasets), "dataset")
        who = "" if (rows["status"] == "skipped").all() else f"{listing(arms, most=3)} on "
        failures[f"{who}{where}: {rows['error'].iloc[0]}"] = len(rows)
    return failures


def report_scores(
    results: pd.DataFrame | Path, settings: AnalysisSettings, out: Path, title: str, **context: Any
) -> Outcome:
    """Analyse a table of scores and write its report. ``context`` goes to ``analyse``."""
    analysis = analyse(results, settings, **context)
    page = write_report(analysis, out, title)
    return Outcome(
        page,
        settings,
        analysis.summary,
        analysis.verdict,
        analysis.answers,
        summary_markdown(analysis),
        n_results=analysis.n_rows,
        columns=key_columns(analysis),
        answer_columns=answer_columns(analysis),
        remarks=list(filter(None, [training_rows(analysis), *analysis.remarks])),
        weightings=analysis.gains.by_method if analysis.gains else None,
        pictures=main_pictures(out),
        warning=analysis.warnings,
    )


def report_experiment(
    experiment: Experiment,
    overrides: dict[str, Any],
    out: Path | None = None,
    tables: Tables | None = None,
    published: Path | None = None,
) -> Outcome:
    """Write the report from ``tables``, or else export them from the store, also while the experiment runs.

    ``published`` is a table of other scores to set beside the experiment's.
    """
    manifest = experiment.manifest()
    settings = settings_of(manifest, overrides)
    with experiment.reporting():
        return _report_tables(
            tables or experiment.export(),
            settings,
            out or experiment.report,
            experiment.name,
            published,
            _arms(manifest),
            methods=manifest.methods(),
            validation=manifest.protocol.get("validation"),
            previous=None if published else experiment.previous_results(),
            history=read_history(experiment),
        )


def report_together(
    experiments: Sequence[Experiment], overrides: dict[str, Any], out: Path, published: Path | None = None
) -> Outcome:
    """One report on several experiments, and on the ``published`` table of scores if there is one.

    A model whose results differ between them, by its class or its parameters, is named after each.
    """
    manifests = [experiment.manifest() for experiment in experiments]
    for experiment, manifest in zip(experiments[1:], manifests[1:], strict=True):
        if manifest.protocol | {"repeats": 0} != manifests[0].protocol | {"repeats": 0}:
            raise InputError(
                f"{experiments[0].name} and {experiment.name} differ in folds, seed or validation share, "
                "so their folds cannot be paired"
            )
    first: dict[str, DatasetRecord] = {}
    for record in (one for manifest in manifests for one in manifest.datasets.values() if one.fingerprint):
        other = first.setdefault(record.dataset, record)
        if other.fingerprint != record.fingerprint:
            raise InputError(f"dataset {record.dataset!r} has different content in these experiments")
        if other.replicates != record.replicates:
            raise InputError(
                f"these experiments split the repeated rows of {record.dataset!r} differently, so their folds "
                "cannot be paired"
            )
    ambiguous = _ambiguous_models(manifests)

    results, datasets, planned = [], [], set[tuple[str, str]]()
    weights: dict[tuple[str, str], FloatArray] = {}
    for experiment, manifest in zip(experiments, manifests, strict=True):
        tables = experiment.export()
        titles = {model: f"{model} ({experiment.name})" for model in ambiguous}
        results.append(tables.results.replace({"model": titles}))
        datasets.append(tables.datasets)
        planned |= {(titles.get(model, model), method) for model, method in _arms(manifest)}
        weights |= {(titles.get(model, model), method): w for (model, method), w in tables.weights.items()}
    missing = sum(m.n_rows - len(part) for m, part in zip(manifests, results, strict=True))
    merged = _best_of(results, KEY)
    together = Tables(merged, _best_of(datasets, ["dataset"]), weights, len(merged) + missing)
    title = " + ".join(experiment.name for experiment in experiments)
    methods = {name: method for manifest in manifests for name, method in manifest.methods().items()}
    settings, validation = settings_of(manifests[0], overrides), manifests[0].protocol.get("validation")
    return _report_tables(
        together, settings, out, title, published, planned, methods=methods, validation=validation
    )


def best_arm(
    experiment: Experiment, dataset: str, model: str | None = None, method: str | None = None
) -> BestArm:
    """The best arm on one of an experiment's datasets, and whether its lead is significant.

    With ``model`` or ``method``, only the arms that have it compete.
    """
    manifest = experiment.manifest()
    tables = collect(manifest, experiment.folds)
    rows = tables.results
    for column, name in (("model", model), ("method", method)):
        if name is not None:
            if name not in (known := sorted(rows[column].unique())):
                raise unknown_name(column, name, known)
            rows = rows[rows[column] == name]
    units = [unit for unit in manifest.units if unit.dataset == dataset and model in (None, unit.model)]
    planned = sum(
        len(manifest.splits_of(dataset)) for unit in units for name in unit.methods if method in (None, name)
    )
    return best_on_dataset(rows, dataset, settings_of(manifest, {}), tables.datasets, planned)


def _arms(manifest: Manifest) -> set[tuple[str, str]]:
    return {(unit.model, method) for unit in manifest.units for method in unit.methods}


def _ambiguous_models(manifests: list[Manifest]) -> set[str]:
    """The titles that stand for different things in these experiments."""
    meanings: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for unit in (unit for manifest in manifests for unit in manifest.units):
        meanings[unit.model, "settings"].add(digest(unit.params, unit.source, unit.revision))
        if unit.key:  # only the key tells which class a label stands for
            meanings[unit.model, "dataset", unit.dataset].add(unit.key)
        for name, variant in unit.methods.items():
            meanings[unit.model, "method", name].add(variant.key)
    return {model for (model, *_), found in meanings.items() if len(found) > 1}


def _best_of(tables: list[pd.DataFrame], keys: list[str]) -> pd.DataFrame:
    """One row per key, an ``ok`` one where there is one."""
    rows = pd.concat(tables, ignore_index=True).sort_values("status", key=lambda s: s != "ok", kind="stable")
    return rows.drop_duplicates(keys).sort_values(keys, ignore_index=True)


def _report_tables(
    tables: Tables,
    settings: AnalysisSettings,
    out: Path,
    title: str,
    published: Path | None,
    planned: set[tuple[str, str]],
    **context: Any,
) -> Outcome:
    results = tables.results
    if published:
        results = beside(results, read_scores(published, settings), settings.metric, published.stem)
    settings.check_arms(sorted(planned.union(results[ARM].drop_duplicates().itertuples(index=False))))
    outcome = report_scores(
        results,
        settings,
        out,
        title,
        datasets=tables.datasets,
        weights=tables.weights,
        expected_rows=tables.expected_rows + len(results) - len(tables.results),
        **context,
    )
    return replace(outcome, failures=count_failures(tables.every_row))
