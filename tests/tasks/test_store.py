import json
import resource
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pdl_conf import load_config
from pdl_core.errors import InputError
from pdl_core.evaluation.results import FoldResult, MethodResult
from pdl_tasks.execution.rescoring import rescore_folds
from pdl_tasks.planning.plan import make_plan
from pdl_tasks.reporting import best_arm, report_together
from pdl_tasks.store.folds import FoldStore
from pdl_tasks.store.manifest import DatasetModel, MethodSpec

UNIT = DatasetModel(
    dataset="d", model="m", key="k", methods={"pdr": MethodSpec(key="1"), "plain": MethodSpec(key="2")}
)
SAMPLE = FoldResult({"pdr": MethodResult({"mae": 0.1}, {"predictions": np.array([1e9 + 0.125, -3.0])})})


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_a_damaged_fold_is_missing_or_whole_but_never_wrong(tmp_path, where, flip, cut):
    store, path = FoldStore(tmp_path), tmp_path / "k" / "0-0.zip"
    store.add(UNIT, 0, 0, SAMPLE)
    content = bytearray(path.read_bytes())
    position = int(where * len(content))
    content[position] ^= flip
    path.write_bytes(content[:position] if cut else content)
    for result in store.read(UNIT, 0, 0).methods.values():
        assert result.scores == {"mae": 0.1}
        assert list(result.arrays["predictions"]) == [1e9 + 0.125, -3.0]


def test_a_reader_sees_what_another_process_added(tmp_path):
    reader, writer = FoldStore(tmp_path), FoldStore(tmp_path)
    writer.add(UNIT, 0, 0, SAMPLE)
    assert list(reader.read(UNIT, 0, 0).methods) == ["pdr"]
    writer.add(UNIT, 0, 0, FoldResult({"plain": MethodResult({"mae": 1.0})}))
    assert list(reader.read(UNIT, 0, 0).methods) == ["pdr", "plain"]


def test_a_damaged_file_costs_only_its_own_fold(lab):
    lab.run()
    before = lab.experiment().export().results
    next(lab.experiment().folds.folder.glob("*/0-1.zip")).write_bytes(b"\0" * 100)
    (lab.experiment().folder / "plan.json").write_text("{")
    assert [job.task.fold for job in lab.run().jobs] == [1]
    pd.testing.assert_series_equal(lab.experiment().export().results["mae"], before["mae"])


def test_a_write_that_runs_out_of_room_leaves_the_old_file(tmp_path):
    store = FoldStore(tmp_path)
    store.add(UNIT, 0, 0, SAMPLE)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            store.add(
                UNIT, 0, 0, FoldResult({"plain": MethodResult(arrays={"predictions": np.zeros(2**20)})})
            )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(store.read(UNIT, 0, 0).methods) == ["pdr"]
    assert [path.name for path in (tmp_path / "k").iterdir()] == ["0-0.zip"]


def test_a_newer_format_is_refused_and_left_alone(lab):
    lab.run()
    fold = next(lab.experiment().folds.folder.glob("*/0-0.zip"))
    with zipfile.ZipFile(fold, "w") as archive:
        archive.writestr("fold.json", json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match=r"0-0\.zip has store format 99"):
        lab.plan()
    (lab.experiment().folder / "plan.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match=r"plan\.json has store format 99"):
        lab.plan()


def test_experiments_are_reported_together_and_differing_models_are_told_apart(lab):
    lab.run(name="one", data=["a.csv", "b.csv"], models=["Ridge", "KNN"], methods=["plain"])
    strong = {"name": "Ridge", "params": {"alpha": 9}}
    lab.run(name="two", data=["a.csv", "b.csv"], models=[strong, "KNN"], methods=["plain"])
    both = [lab.experiment("one"), lab.experiment("two")]
    outcome = report_together(both, {}, lab.folder / "out")
    assert set(outcome.summary["model"]) == {"KNN", "Ridge (one)", "Ridge (two)"}
    lab.run(name="two", protocol={"folds": 4, "repeats": 1})
    with pytest.raises(InputError, match="cannot be paired"):
        report_together(both, {}, lab.folder / "out")


def test_the_record_and_kept_predictions_of_store_2_give_its_results_again(lab):
    sample, experiment = Path(__file__).parents[1] / "stored" / "store-2", lab.experiment()
    shutil.copytree(sample, experiment.folder)
    config = load_config(sample / "config.yaml")
    assert make_plan(config, experiment).n_due == 0
    shutil.rmtree(experiment.folds.folder)
    rescore_folds(experiment, make_plan(config, experiment), 60, 1, lambda *_: None)
    then = pd.read_parquet(sample / "results.parquet").query("method != 'plain'")
    np.testing.assert_allclose(experiment.export().results["mae"], then["mae"], rtol=1e-6)


def test_one_label_for_two_classes_is_two_models_in_a_joint_report(lab):
    for name, model in (("one", "Ridge"), ("two", "KNN")):
        lab.run(name=name, models=[{"name": model, "label": "mine"}], methods=["plain"])
    outcome = report_together([lab.experiment("one"), lab.experiment("two")], {}, lab.folder / "out")
    assert set(outcome.summary["model"]) == {"mine (one)", "mine (two)"}


def test_no_lead_is_significant_while_a_rival_has_yet_to_run(lab):
    pd.read_csv(lab.folder / "a.csv").eval("target = u + v").to_csv(lab.folder / "a.csv", index=False)
    models, settings = ["Ridge", "sklearn.dummy:DummyRegressor"], {"methods": ["plain"], "protocol": {}}
    lab.run(models=models, **settings)
    assert best_arm(lab.experiment(), "a")[:3] == ("Ridge", "plain", True)
    lab.run(first_folds=0, models=[*models, "sklearn.linear_model:LinearRegression"], **settings)
    best = best_arm(lab.experiment(), "a")
    assert not best.significant and "unfinished: 50 of 75 results" in best.sentence
