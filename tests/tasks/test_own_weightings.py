"""A researcher's loop: a function in a file, the store, and an edit."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from pdl_conf import load_config
from pdl_core.errors import InputError
from pdl_tasks.execution.trial import try_weightings
from pdl_tasks.planning.plan import make_plan
from pdl_tasks.store.anchors import AnchorStore

MINE = """\
import os
import numpy as np
from helpers import EPSILON

def inverse(evidence):
    return 1 / (evidence.errors + EPSILON)

def soft(evidence, temperature=0.1):
    return np.exp(-evidence.errors / temperature)

def nearest(evidence):
    def score(queries):
        distances = ((queries[:, None] - evidence.anchors) ** 2).sum(axis=2)
        return distances == distances.min(axis=1, keepdims=True)
    return score

def raises(evidence):
    evidence.residuals[:] = evidence.anchors[:] = 0
    return 1 / 0

def crashes(evidence):
    os._exit(3)

def hangs(evidence):
    while True: pass

def ratio(A, B):
    return np.hstack([A - B, A * B])
"""
OWN_MODEL = """\
from sklearn.linear_model import Ridge

class Shifted(Ridge):
    def predict(self, X):
        return super().predict(X) + 1
"""


@pytest.fixture
def lab(lab):
    (lab.folder / "mine.py").write_text(MINE)
    (lab.folder / "helpers.py").write_text("EPSILON = 1e-4\n")
    (lab.folder / "own_model.py").write_text(OWN_MODEL)
    return lab


def using(*names, also=("pdr",), **keys):
    methods = [*also, *(f"pdr-{name}{ending}" for name in names for ending in ("", "-cv"))]
    return {"weightings": {name: {"use": f"mine:{name}"} for name in names}, "methods": methods} | keys


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def due(jobs):
    return Counter(method.name for job in jobs for method in job.task.methods)


def results(lab, name="lab"):
    return lab.experiment(name).export().results.set_index(["method", "fold"]).sort_index()


def scores(lab, name="lab"):
    return results(lab, name).drop(columns=["fit_seconds", "predict_seconds"])


def test_a_restated_weighting_gives_the_built_ins_scores_and_a_broken_one_fails_alone(lab):
    lab.run(**using("raises", "inverse", also=()), name="own")
    lab.run(methods=["pdr-InverseError", "pdr-InverseError-cv"])
    own, built_in = results(lab, "own"), results(lab)
    for ending in ("", "-cv"):
        np.testing.assert_allclose(
            own.loc[f"pdr-inverse{ending}", "mae"],
            built_in.loc[f"pdr-InverseError{ending}", "mae"],
            rtol=1e-12,
        )
        for error in own.loc[f"pdr-raises{ending}", "error"]:
            assert "mine.py, line 19: raises raised ZeroDivisionError" in error


def test_weights_may_depend_on_the_query(lab):
    """With a pair model that predicts no difference, the nearest anchor's prediction is 1-NN's."""
    no_difference = {"name": "sklearn.dummy:DummyRegressor", "methods": ["pdr-nearest"]}
    one_neighbour = {"name": "KNN", "params": {"n_neighbors": 1}, "methods": ["plain"]}
    lab.run(**using("nearest", models=[no_difference, one_neighbour]))
    table = results(lab)
    np.testing.assert_allclose(table.loc["pdr-nearest", "mae"], table.loc["plain", "mae"])
    assert set(table.loc["pdr-nearest", "n_anchors"]) == {1}


@pytest.mark.parametrize(
    ("file", "old", "new", "name"),
    [
        ("mine.py", "/ temperature", "* temperature", "soft"),
        ("mine.py", "temperature=0.1", "temperature=0.2", "soft"),
        ("helpers.py", "1e-4", "1e-1", "inverse"),
    ],
)
def test_an_edit_recomputes_its_rows_and_no_others_and_says_why(lab, file, old, new, name):
    config = using("inverse", "soft")
    lab.run(**config)
    before = results(lab)["mae"]
    edit(lab.folder / file, old, new)
    plan = lab.run(**config)
    assert due(plan.jobs) == {f"pdr-{name}": 3, f"pdr-{name}-cv": 3}
    assert plan.notices[0] == (
        f"Recomputing 6 results of pdr-{name} and pdr-{name}-cv: the source of mine:{name} changed"
    )
    changed = results(lab)["mae"] != before
    assert set(changed[changed].index.get_level_values("method")) == due(plan.jobs).keys()


def test_an_edited_class_or_pair_feature_is_computed_again(lab):
    models = ["own_model:Shifted", {"name": "Ridge", "pair_features": "mine:ratio"}]
    lab.run(models=models)
    edit(lab.folder / "mine.py", "A * B", "A + B")
    plan = lab.run(models=models)
    assert due(plan.jobs) == {"pdr-L2": 3}
    assert plan.notices == ["Recomputing 3 results of pdr-L2: the source of mine:ratio changed"]
    edit(lab.folder / "own_model.py", "+ 1", "+ 9")
    plan = lab.run(models=models)
    assert plan.notices == ["Recomputing 6 results of own_model:Shifted: the model's source changed"]
    assert results(lab).query("model != 'Ridge'").loc["plain", "mae"].min() > 7


def test_an_edit_after_planning_does_not_reach_the_run(lab):
    plan = lab.plan(**using("inverse"))
    edit(lab.folder / "helpers.py", "1e-4", "1e9")
    lab.plan(**using("inverse"))
    plan.jobs[0].task.code.activate()
    assert plan.jobs[0].task.methods[1].function.__globals__["EPSILON"] == 1e-4


def test_a_sweeps_arm_is_the_weighting_with_that_value(lab):
    plan = lab.run(methods=["pdr-L2"], weightings={"L2": {"l2": [0.01, 5]}})
    variants = plan.manifest.units[0].methods
    assert list(variants) == ["pdr-L2:l2=0.01", "pdr-L2:l2=5"]
    assert variants["pdr-L2:l2=5"].params.items() >= {"l2": "5", "solver": "fast"}.items()
    assert results(lab).groupby("method")["mae"].mean().nunique() == 2
    assert lab.plan(methods=["pdr-strong"], weightings={"strong": {"use": "L2", "l2": 5}}).jobs == []


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_kept_predictions_give_a_fresh_runs_results_without_a_fit(lab, other_lab):
    model = {"name": "MLP", "params": {"max_iter": 2, "hidden_layer_sizes": 4}, "grid": {"alpha": [1]}}
    common = {"models": [model], "protocol": {"folds": 2, "repeats": 1}}
    first = lab.run(methods=["pdr", "pdr-NegativeError-cv"], keep_per_anchor=True, **common)
    stated = float(first.disk_line().split("about ")[1].split()[0]) * 1e6
    assert stated == pytest.approx(AnchorStore(lab.experiment().folder).size(), rel=0.3)
    more = using("soft", "nearest", "raises", also=["pdr-L2", "pdr-L2-cv"], **common)
    plan = lab.run(**more, keep_per_anchor=True)
    assert not plan.needs_fitting and plan.n_due == 2
    other_lab.run(**more)
    pd.testing.assert_frame_equal(scores(lab), scores(other_lab), check_exact=True)


def test_kept_predictions_serve_only_their_own_pair_model(lab):
    lab.run(methods=["pdr"], keep_per_anchor=True)
    assert due(lab.plan(**using("soft")).jobs) == {"pdr-soft-cv": 3}
    other_features = [{"name": "Ridge", "pair_features": "difference"}]
    for change in ({"max_pairs": 50}, {"models": other_features}, {"data": ["b.csv"]}):
        assert lab.plan(**using("soft"), **change).rescoring == []


def test_a_damaged_kept_file_is_fitted_again(lab):
    lab.run(methods=["pdr"], keep_per_anchor=True)
    damaged = next(lab.experiment().folder.glob("anchors/*/0-1.zip"))
    damaged.write_bytes(damaged.read_bytes()[:-200])
    plan = lab.run(methods=["pdr", "pdr-InverseError"], keep_per_anchor=True)
    assert [job.task.fold for job in plan.jobs] == [1]


def test_in_the_fast_loop_a_weighting_that_crashes_or_hangs_fails_alone(lab):
    once = {"protocol": {"holdout": 0.3, "repeats": 1}, "keep_per_anchor": True, "fold_timeout": 2}
    lab.run(methods=["pdr"], **once)
    methods = ["pdr-soft", "pdr-crashes", "pdr-hangs", "pdr-InverseError"]
    assert not lab.run(**using("soft", "crashes", "hangs", **once) | {"methods": methods}).jobs
    errors = results(lab)["error"].droplevel("fold")
    assert errors[["pdr-soft", "pdr-InverseError"]].isna().all()
    assert errors["pdr-crashes"] == "the weighting's process died: it exited with status 3"
    assert "the weighting passed its time limit of 2 s" in errors["pdr-hangs"]


def test_a_weighting_is_tried_on_a_toy_table_before_the_run(lab):
    plan = lab.plan(**using("nearest", "soft") | {"methods": ["pdr-nearest-full", "pdr-soft-full"]})
    with pytest.raises(InputError, match=r"^pdr-soft-full: .*validation rows"):
        try_weightings(load_config(lab.folder / "lab.yaml"), plan)


def test_a_weighting_on_all_rows_is_scored_from_the_kept_fit_of_pdr_full(lab, other_lab):
    lab.run(methods=["pdr-full"], keep_per_anchor=True)
    more = using("nearest") | {"methods": ["pdr-full", "pdr-nearest-full"]}
    assert not lab.run(**more).needs_fitting
    other_lab.run(**more)
    pd.testing.assert_frame_equal(scores(lab), scores(other_lab), check_exact=True)
    assert not lab.experiment().manifest().methods()["pdr-nearest-full"].cross_fitted


def repeat(lab, folder):
    """Plan from the record alone."""
    folder.mkdir()
    record = shutil.copy(lab.experiment().folder / "config.yaml", folder)
    return make_plan(load_config(record), lab.experiment())


def test_the_record_alone_names_the_same_results(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    config = using("inverse", data=["a.csv::drop=u", {"source": "b.csv", "name": "c", "rows": 25}])
    config["weightings"] |= {"L2": {"l2": [1e-5, 1]}}
    models = ["own_model:Shifted", {"name": "KNN", "methods": ["plain"], "grid": {"p": [1, 2]}}]
    first = lab.run(**config | {"methods": ["pdr-inverse", "pdr-L2"], "models": models})
    for file in lab.folder.glob("*.py"):
        file.unlink()
    again = repeat(lab, lab.folder / "elsewhere")
    assert (again.manifest.units, again.jobs, again.notices) == (first.manifest.units, [], first.notices)

    (lab.folder / "helpers.py").write_text("EPSILON = 1\n")
    lab.write_table("a", seed=9)
    notices = "\n".join(repeat(lab, lab.folder / "later").notices)
    assert "Using helpers.py as recorded" in notices and "The data of a is not what" in notices


def test_the_record_holds_no_secret(lab):
    (lab.folder / "remote.py").write_text(
        "from sklearn.linear_model import Ridge\n"
        "API_KEY = 'secret-one'\n"
        "class Remote(Ridge):\n"
        "    def __init__(self, token=None, url=None): ...\n"
    )
    plan = lab.plan(
        models=[{"name": "remote:Remote", "params": {"token": "secret-two", "url": "x://me:secret-3@host"}}],
        methods=["plain"],
        alerts={"notify": ["json://127.0.0.1/secret-four"]},
        cluster={"type": "distributed:LocalCluster", "args": {"anything": "secret-five"}},
    )
    assert "secret-" not in plan.record + plan.manifest.model_dump_json()
    record = yaml.safe_load(plan.record)
    assert record["models"][0]["params"] == {}
    assert {"remote.py", "models[0].params.token"} <= set(record["recorded"]["left_out"])


def test_unrelated_data_is_announced_and_the_earlier_report_kept(lab):
    lab.run()
    lab.experiment().report.mkdir()
    (lab.experiment().report / "index.html").write_text("about a")
    lab.write_table("a", seed=7)
    assert lab.plan().notices == ["Recomputing 6 results of a: the data changed"]
    assert not lab.plan(data=["a.csv", "b.csv"]).earlier
    assert lab.plan(target="u").earlier
    (notice,) = lab.run(data=["b.csv"]).notices
    (kept,) = lab.experiment().folder.glob("earlier/*")
    assert "replaces the experiment 'lab'" in notice and str(kept) in notice
    assert (kept / "report" / "index.html").read_text() == "about a"
    assert "a.csv" in (kept / "config.yaml").read_text()


def test_each_dataset_has_its_own_folds(lab):
    table = pd.read_csv(lab.folder / "b.csv")
    table.assign(part=["train"] * 22 + ["test"] * 8).to_csv(lab.folder / "fixed.csv", index=False)
    table.assign(part=np.arange(30) % 5).to_csv(lab.folder / "labelled.csv", index=False)
    data = ["a.csv", "fixed.csv::split=part", "labelled.csv::split=part"]
    plan = lab.run(data=data, methods=["plain-full"], protocol={"folds": 3, "repeats": 2})
    tables = lab.experiment().export()
    sizes = tables.results.groupby("dataset")["n_test"].agg(list).to_dict()
    assert sizes == {"a": 6 * [10], "fixed": [8], "labelled": 5 * [6]}
    assert plan.n_folds == tables.expected_rows == 12
    assert plan.describe() == "3 datasets x 1 model x 1 to 6 folds"
    assert list(tables.datasets["own_splits"]) == [False, True, True]
    assert list(tables.datasets["family"]) == ["a", "fixed", "fixed"]


def test_results_of_store_1_are_reused_unless_their_scores_changed(lab):
    shutil.copytree(Path(__file__).parents[1] / "stored" / "store-1", lab.experiment().folder)
    config = {"data": [{"source": "friedman1", "rows": 30}], "protocol": {"folds": 2, "repeats": 1}}
    plan = lab.plan(**config, models=["ExtraTree", "KNN"])
    assert (plan.jobs, plan.notices) == ([], [])
    old = lab.experiment().manifest().methods()["pdr-L2"]
    assert (old.pairs, old.full, old.weighting) == (True, False, "L2")

    # These are the keys that release 0.1.0 gave them.
    released = {"pdr-L2-cv": "aa1faa6f3b863651f97e4394", "pdr-InverseError-cv": "5bd56f1f38fcb900cb561a31"}
    now = lab.plan(methods=list(released)).manifest.units[0].methods
    assert [now[name].key == key for name, key in released.items()] == [True, False]


@pytest.mark.parametrize(
    ("weightings", "message"),
    [
        ({"w": {"use": "mine:sofft"}}, "did you mean 'soft'"),
        ({"w": {"use": "absent:soft"}}, "No module named 'absent'"),
        ({"w": {"use": "mine:EPSILON"}}, "is not a function"),
        ({"w": {"use": "random:soft"}}, "cannot have a library's name"),
        ({"w": {"use": "mine.soft"}}, 'takes "module:function"'),
        ({"w": {"use": "mine:soft", "temprature": 1}}, "did you mean 'temperature'"),
        ({"w": {"use": "mine:ratio"}}, "missing a required argument: 'B'"),
        ({"w": {"use": "typo:f"}}, "typo.py, line 2"),
        ({"w": {"use": "quits:f"}}, "quits.py, line 2: SystemExit"),
        ({"w": {"temperature": 1}}, "needs use"),
        ({"L2": {"use": "mine:soft"}}, "built-in"),
        ({"full": {"use": "mine:soft"}}, "cannot name a weighting"),
        ({"w-cv": {"use": "mine:soft"}}, "cannot name a weighting"),
        ({"L2": {"l2": [1, -1]}}, "at least 0"),
        ({"L2": {"l2": []}}, "0 arms"),
        ({"L1L2": {"l1": list(range(50)), "l2": list(range(50))}}, "2,500 arms"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(lab, weightings, message):
    (lab.folder / "typo.py").write_text("\ndef f(:\n")
    (lab.folder / "quits.py").write_text("import sys\nsys.exit()\n")
    with pytest.raises(InputError, match=message):
        lab.plan(weightings=weightings)


def test_an_own_weighting_runs_by_default_and_may_be_named_by_its_file(lab):
    (lab.folder / "ideas").mkdir()
    (lab.folder / "ideas" / "first.py").write_text("def f(evidence): ...")
    (lab.folder / "c.yaml").write_text("data: a.csv\nmodels: Ridge\nweightings: {w: 'ideas/first.py:f'}")
    config = load_config(lab.folder / "c.yaml")
    assert len(config.methods) == 15 and config.methods_of(config.models[0])[-1].use == "first:f"
    assert "add pdr-w to methods" in lab.plan(weightings={"w": "mine:soft"}).notices[0]
