"""What each release stored must still open. A new format version adds a folder to tests/stored."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from pdl_core import load_model
from pdl_tasks.aggregation import report_experiment
from pdl_tasks.home import Home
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
def test_an_old_model_predicts_as_it_did(sample):
    then = pd.read_csv(sample / "predictions.csv")
    now = load_model(sample / "model.pdl").predict_table(then)
    pd.testing.assert_frame_equal(now, then[now.columns], rtol=1e-6)
