import json
import shutil

import pytest
import yaml

from pdl_core.errors import InputError
from pdl_core.evaluation.models import MODELS


def missing(plan):
    return sorted(
        (folds.dataset_model.dataset, folds.dataset_model.model, method.name)
        for folds in plan.pending
        for job in folds.jobs
        for method in job.task.methods
    )


def test_order_paths_and_workers_do_not_matter(lab):
    lab.run(data=["a.csv", "b.csv"], models=["Ridge", "KNN"])
    (lab.folder / "moved").mkdir()
    shutil.move(lab.folder / "a.csv", lab.folder / "moved")
    again = lab.plan(
        data=["b.csv", "moved/a.csv"],
        models=["KNN", "Ridge"],
        methods=["pdr-L2", "plain"],
        cluster={"workers": 7},
    )
    assert missing(again) == []


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"methods": ["plain", "pdr", "pdr-L2"]}, {("a", "Ridge", "pdr")}),
        ({"models": ["Ridge", "KNN"]}, {("a", "KNN", "plain")}),
        ({"data": ["a.csv", "b.csv"]}, {("b", "Ridge", "plain"), ("b", "Ridge", "pdr-L2")}),
        ({"max_pairs": 100}, {("a", "Ridge", "pdr-L2")}),
        ({"weightings": {"L2": {"solver": "slsqp"}}}, {("a", "Ridge", "pdr-L2")}),
        ({"protocol": {"folds": 3, "repeats": 2}}, {("a", "Ridge", "plain"), ("a", "Ridge", "pdr-L2")}),
        (
            {"models": [{"name": "Ridge", "params": {"alpha": 2}}]},
            {("a", "Ridge", "plain"), ("a", "Ridge", "pdr-L2")},
        ),
    ],
)
def test_a_change_adds_only_its_own_rows(lab, change, expected):
    lab.run()
    assert missing(lab.plan(**change)) == sorted(3 * list(expected))


def test_changed_data_is_computed_again_and_the_old_results_are_kept(lab):
    lab.run()
    lab.write_table("a", seed=5)
    assert len(lab.run().jobs) == 3
    lab.write_table("a", seed=0)
    assert lab.plan().jobs == []


def test_a_tuned_model_records_each_folds_choice_and_has_its_search_in_its_key(lab):
    def tuned(trials):
        return {"models": [{"name": "Ridge", "tune": {"trials": trials}}], "methods": ["plain"]}

    lab.run(**tuned(2))
    assert [list(json.loads(text)) for text in lab.experiment().export().results["params"]] == 3 * [["alpha"]]
    assert lab.plan(**tuned(2)).jobs == [] and len(lab.plan(methods=["plain"]).jobs) == 3
    assert lab.plan(**tuned(3)).notices == ["Recomputing 3 results of Ridge: tune changed"]


def test_failed_rows_are_planned_again(lab):
    models = [{"name": "KNN", "params": {"n_neighbors": 17}}]  # more than plain's 14 rows
    lab.run(models=models, methods=["plain", "plain-full"])
    assert missing(lab.plan(models=models, methods=["plain", "plain-full"])) == 3 * [("a", "KNN", "plain")]


def test_an_unusable_member_of_a_folder_is_recorded_and_a_named_file_is_refused(lab):
    (lab.folder / "sets").mkdir()
    shutil.copy(lab.folder / "a.csv", lab.folder / "sets")
    (lab.folder / "sets" / "flat.csv").write_text("x,target\n" + "".join(f"{i % 7},1\n" for i in range(30)))
    lab.run(data=["sets"])
    results = lab.experiment().export().results
    assert results.groupby("dataset")["status"].agg(set).to_dict() == {"a": {"ok"}, "flat": {"skipped"}}
    assert results["error"].dropna().str.contains("constant").all()
    with pytest.raises(InputError, match="constant"):
        lab.plan(data=["sets/flat.csv"])


def test_a_sweep_makes_a_dataset_of_each_size_that_fits(lab):
    plan = lab.run(
        methods=["plain-full"], protocol={"holdout": 0.2, "repeats": 1, "train_sizes": [10, 20, 99]}
    )
    results = lab.experiment().export().results
    assert dict(zip(results["dataset"], results["n_train"], strict=True)) == {"a@10": 10, "a@20": 20}
    assert "left out" in plan.notices[0]


def test_copies_of_a_table_are_one_family(lab):
    shutil.copy(lab.folder / "a.csv", lab.folder / "c.csv")
    plan = lab.run(data=["c.csv", "b.csv", "a.csv"])
    datasets = lab.experiment().export().datasets
    assert datasets.set_index("dataset")["family"].to_dict() == {"a": "a", "b": "b", "c": "a"}
    assert plan.notices == ["a and c hold the same data, so the statistics count them once"]


def test_a_fold_that_two_copies_share_counts_its_time_once(lab):
    unit, folds = lab.run().pending[0].dataset_model, lab.experiment().folds
    stored = folds.read(unit, 0, 0)
    folds.add(unit, 0, 0, stored)
    assert folds.read(unit, 0, 0).seconds == stored.seconds > 0


def test_a_changed_model_of_ours_has_its_revision_under_any_import_path(lab):
    plan = lab.plan(models=["DNNR", "pdl_core.dnnr:DNNRegressor", "sklearn.svm:SVR"], methods=["plain"])
    assert [unit.revision for unit in plan.manifest.units] == [MODELS["DNNR"].revision] * 2 + [1]


def test_the_record_keeps_a_weighting_and_fractions_that_are_only_named_like_secrets(lab):
    (lab.folder / "filters.py").write_text("def smooth(evidence, low_pass, token): ...")
    settings = {"use": "filters:smooth", "low_pass": [0.0005, 2]}
    plan = lab.plan(weightings={"two-pass": settings | {"token": "hunter2hunter2"}}, methods=["pdr"])
    record = yaml.safe_load(plan.record)
    assert record["weightings"] == {"two-pass": settings}
    assert record["recorded"]["left_out"] == ["weightings.two-pass.token"]
    assert "hunter2" not in plan.record
