"""What a run need not do again: other experiments' folds, loading data, the report. And when it must."""

import dataclasses
import json
import os
import shutil

import pandas as pd
import pytest

from pdl_tasks.planning import datasets
from pdl_tasks.planning.up_to_date import save_outcome
from pdl_tasks.reporting import report_experiment

NO_MLFLOW = {"tracking": {"enabled": False}}


def install(lab, monkeypatch, name, version):
    """Put a distribution's metadata ahead of any that is installed."""
    folder = lab.folder / f"site-{version}" / f"{name.replace('-', '_')}-{version}.dist-info"
    folder.mkdir(parents=True)
    (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    monkeypatch.syspath_prepend(folder.parent)


def due(plan):
    return {(job.task.model.name, method.name) for job in plan.jobs for method in job.task.methods}


def test_a_new_name_reuses_folds_and_kept_predictions_and_outlives_their_experiment(lab):
    lab.run(name="first", keep_per_anchor=True)
    first = lab.experiment("first").export().results
    more = {"methods": ["plain", "pdr-L2", "pdr"], "keep_per_anchor": True}
    plan = lab.run(**more)
    assert not plan.jobs and "Reusing 6 results from 'first'" in plan.notices
    shutil.rmtree(lab.experiment("first").folder)
    results = lab.experiment().export().results
    pd.testing.assert_frame_equal(results.query("method != 'pdr'").reset_index(drop=True), first)
    plan = lab.plan(**more | {"methods": ["pdr-InverseError"]})
    assert not plan.jobs and len(plan.rescoring) == 3


def test_another_experiments_failures_and_other_settings_are_not_reused(lab):
    too_many = [{"name": "KNN", "params": {"n_neighbors": 17}}, "Ridge"]
    lab.run(name="first", models=too_many, methods=["plain"])
    assert due(lab.plan(models=too_many, methods=["plain"])) == {("KNN", "plain")}
    assert len(lab.plan(methods=["plain"], protocol={"folds": 3, "repeats": 1, "seed": 1}).jobs) == 3


def test_a_new_version_of_a_library_recomputes_what_it_decides_and_says_why(lab, monkeypatch):
    (lab.folder / "boosted.py").write_text(
        "from sklearn.linear_model import Ridge\nclass Model(Ridge):\n    def unused(self): import rival\n"
    )
    grid = {"models": ["Ridge", "boosted:Model"], "methods": ["plain", "pdr"], "keep_per_anchor": True}
    install(lab, monkeypatch, "rival", "1.0")
    lab.run(**grid)
    install(lab, monkeypatch, "matplotlib", "99")
    assert not lab.plan(**grid).n_due
    install(lab, monkeypatch, "rival", "2.0")
    assert due(lab.plan(**grid, name="new")) == {("boosted:Model", "plain"), ("boosted:Model", "pdr")}
    assert lab.run(**grid).notices == [
        "Recomputing 6 results of boosted:Model: rival changed from 1.0 to 2.0"
    ]
    recorded = lab.experiment().export().results.groupby("model")["versions"].first().map(json.loads)
    assert recorded["boosted:Model"] == recorded["Ridge"] | {"rival": "2.0"}
    assert not lab.plan(**grid).n_due
    install(lab, monkeypatch, "scikit-learn", "98")
    assert len(due(lab.plan(**grid))) == 4


def test_a_dataset_is_loaded_again_only_when_its_bytes_change(lab, monkeypatch):
    loaded, load = [], datasets.load
    monkeypatch.setattr(datasets, "load", lambda spec, cache: loaded.append(spec.name) or load(spec, cache))
    first = lab.plan(data=["a.csv", "b.csv"]).manifest
    assert lab.plan(data=["a.csv", "b.csv"]).manifest == first and loaded == ["a", "b"]
    file = lab.folder / "b.csv"
    status = file.stat()
    file.write_text(file.read_text().replace("1", "2"))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))  # the same size and time
    changed = lab.plan(data=["a.csv", "b.csv"]).manifest
    assert loaded == ["a", "b", "b"] and changed.datasets["b"] != first.datasets["b"]


def test_a_folders_size_filter_follows_its_files(lab):
    (lab.folder / "sets").mkdir()
    for name in ("a.csv", "b.csv"):
        shutil.copy(lab.folder / name, lab.folder / "sets")
    assert list(lab.plan(data=["sets::min_rows=25"]).manifest.datasets) == ["a", "b"]
    pd.read_csv(lab.folder / "b.csv").head(20).to_csv(lab.folder / "sets" / "b.csv", index=False)
    for _ in range(2):
        assert list(lab.plan(data=["sets::min_rows=25"]).manifest.datasets) == ["a"]


def test_the_last_outcome_stands_until_anything_changes(lab):
    plan, experiment = lab.run(**NO_MLFLOW), lab.experiment()
    tables = experiment.export()
    outcome = report_experiment(experiment, {}, tables=tables)
    save_outcome(experiment, plan.inputs, tables, outcome)
    saved = lab.plan(**NO_MLFLOW).outcome
    for field in dataclasses.fields(outcome):
        then, now = getattr(outcome, field.name), getattr(saved, field.name)
        if isinstance(then, pd.DataFrame):
            pd.testing.assert_frame_equal(now, then, check_exact=True)
        else:
            assert now == then

    for change in ({"analysis": {"metric": "r2"}}, {"alerts": {"worse_by": 1}}, {"methods": ["plain"]}):
        assert lab.plan(**NO_MLFLOW, **change).outcome is None
    for file in (outcome.page, next(experiment.folds.folder.glob("*/*.zip"))):
        file.rename(lab.folder / "aside")
        assert lab.plan(**NO_MLFLOW).outcome is None
        (lab.folder / "aside").rename(file)
    with pytest.MonkeyPatch.context() as patch:
        install(lab, patch, "scikit-learn", "98")
        assert lab.plan(**NO_MLFLOW).outcome is None
    assert lab.plan(**NO_MLFLOW, budget="1h").outcome
    lab.write_table("a", seed=3)
    assert lab.plan(**NO_MLFLOW).outcome is None
