"""What each release stored must still open. A new format version adds a folder to tests/stored."""

import shutil
import warnings
from pathlib import Path

import pandas as pd
import pytest

from pdl_core import load_model
from pdl_core.conformal import for_tables
from pdl_core.data import InputNotice
from pdl_flows.cli.model import fit
from pdl_tasks.home import Home
from pdl_tasks.reporting import report_experiment
from pdl_tasks.store import Experiment

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("sample", sorted(STORED.glob("store-*")), ids=lambda path: path.name)
def test_an_old_store_opens_whole(sample, tmp_path):
    experiment = Experiment(Home(tmp_path), "old")
    shutil.copytree(sample, experiment.folder)
    assert report_experiment(experiment, {}).page.exists()
    then = pd.read_parquet(sample / "results.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(experiment.results)[then.columns], then)


@pytest.mark.parametrize("sample", sorted(STORED.glob("model-*")), ids=lambda path: path.name)
def test_an_old_model_predicts_as_it_did(sample, monkeypatch):
    monkeypatch.syspath_prepend(STORED)
    then = pd.read_csv(sample / "predictions.csv")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputNotice)
        now = for_tables(load_model(sample / "model.pdl", trust=["stored_weighting"])).predict_table(then)
    pd.testing.assert_frame_equal(now, then[now.columns], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::pdl_core.data.InputNotice")
@pytest.mark.parametrize("sample", sorted(STORED.glob("mlflow-model-*")), ids=lambda path: path.name)
def test_an_old_logged_model_predicts_as_it_did(sample):
    import mlflow.pyfunc

    then = pd.read_csv(sample / "predictions.csv")
    added = ["prediction", "lower", "upper"]
    now = mlflow.pyfunc.load_model(str(sample)).predict(then.drop(columns=added))
    pd.testing.assert_frame_equal(now, then[added], rtol=1e-6)


def test_the_best_arm_of_a_first_store_can_be_fitted(tmp_path):
    """That release kept no config, so the arm comes from its plan."""
    experiment = Experiment(Home(tmp_path), "old")
    shutil.copytree(STORED / "store-1", experiment.folder)
    fit("friedman1::rows=30", tmp_path / "model.pdl", home=tmp_path, origin="old", method="pdr-L2")
    fitted = load_model(tmp_path / "model.pdl").estimator_
    assert (type(fitted.estimator).__name__, fitted.weighting) == ("ExtraTreeRegressor", "L2")
