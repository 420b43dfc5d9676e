import numpy as np
import pandas as pd
import pytest
import yaml

from pdl_conf import load_config
from pdl_core.data import load
from pdl_core.evaluation.fold import evaluate_fold
from pdl_tasks.execution.outcomes import store_outcome
from pdl_tasks.execution.rescoring import rescore_folds
from pdl_tasks.home import Home
from pdl_tasks.planning.plan import make_plan
from pdl_tasks.store import Experiment


class Lab:
    """Plans and fills a store in this process, without Prefect or Dask."""

    def __init__(self, folder):
        self.folder = folder
        self.home = Home(folder / "home").create()
        for seed, name in enumerate(("a", "b")):
            self.write_table(name, seed)

    def write_table(self, name, seed):
        X = np.random.default_rng(seed).normal(size=(30, 3))
        pd.DataFrame(X, columns=["u", "v", "target"]).to_csv(self.folder / f"{name}.csv", index=False)

    def experiment(self, name="lab"):
        return Experiment(self.home, name)

    def plan(self, **changes):
        config = {"data": ["a.csv"], "models": ["Ridge"], "methods": ["plain", "pdr-L2"], "name": "lab"}
        config |= {"protocol": {"folds": 3, "repeats": 1}} | changes
        (self.folder / "lab.yaml").write_text(yaml.safe_dump(config))
        return make_plan(load_config(self.folder / "lab.yaml"), self.experiment(config["name"]))

    def run(self, first_folds=None, n_jobs=None, **changes):
        plan, experiment = self.plan(**changes), self.experiment(changes.get("name", "lab"))
        plan.reuse(experiment)
        plan.begin(experiment)
        if plan.rescoring:
            rescore_folds(experiment, plan, changes.get("fold_timeout", 60), 1, lambda *_: None)
        jobs = [(folds, job) for folds in plan.batches() for job in folds.jobs[:first_folds]]
        for folds, job in jobs[:n_jobs]:
            result = evaluate_fold(load(folds.spec, self.home.data_cache), job.task)
            store_outcome(experiment, folds.dataset_model, job.task, result)
        return plan


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return Lab(tmp_path)


@pytest.fixture
def other_lab(lab):
    """The same files with another home, which reuses nothing."""
    other = Lab(lab.folder)
    other.home = Home(lab.folder / "other-home").create()
    return other
