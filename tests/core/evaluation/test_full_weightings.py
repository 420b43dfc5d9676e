import numpy as np
import pandas as pd
import pytest

from pdl_conf import load_config
from pdl_core.data import Dataset, TableEncoder
from pdl_core.errors import InputError
from pdl_core.evaluation.estimators import build_estimator
from pdl_core.evaluation.fold import FoldTask
from pdl_core.evaluation.methods import find_method, weighted_methods
from pdl_core.evaluation.models import Model
from pdl_core.evaluation.scoring import RescoreTask
from pdl_core.evaluation.trial import TrialTask

MODEL = Model("ExtraTrees", {"n_estimators": 5})


def short_steps(evidence):
    assert not len(evidence.residuals)
    spread = evidence.anchor_targets.std()
    return lambda queries, predictions: np.exp(-abs(predictions - evidence.anchor_targets) / spread)


def least_error(evidence):
    return 1 / evidence.errors


def own(function, ending):
    return weighted_methods("mine", f"{__name__}:{function.__name__}")[f"pdr-mine{ending}"]


@pytest.fixture(scope="module")
def dataset():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(50, 3)), columns=list("abc"))
    return Dataset("t", X, 100 + 20 * (X["a"] * X["b"]).to_numpy())


@pytest.mark.parametrize(
    "method",
    [own(short_steps, "-full"), find_method("pdr-Adaptive-full"), find_method("pdr-Adaptive-local")],
    ids=lambda method: method.name,
)
def test_a_fold_predicts_as_the_estimator_does_on_all_training_rows(dataset, method):
    task = FoldTask(MODEL, [method])
    result, split = task.evaluate(dataset).methods[method.name], task.splitter.rows(dataset, 0, 0)
    X = TableEncoder().fit(dataset.X.iloc[split.full]).transform(dataset.X)
    estimator = build_estimator(MODEL, method, task.seed, validation=0.3)[0]
    expected = estimator.fit(X[split.full], dataset.y[split.full]).predict(X[split.test])
    assert (result.error, result.scores["n_train"]) == (None, 40)
    np.testing.assert_allclose(result.arrays["predictions"], expected, rtol=1e-6)


def test_the_fit_of_pdr_full_serves_them_later(dataset):
    methods, announced = [find_method("pdr-full"), own(short_steps, "-full")], []
    together = FoldTask(MODEL, methods, keep_per_anchor=True).evaluate(dataset, announced.append)
    (kept,) = together.kept.values()
    later = RescoreTask(methods[1:]).evaluate(kept).methods["pdr-mine-full"].scores
    assert (
        later["mae"]
        == together.methods["pdr-mine-full"].scores["mae"]
        != together.methods["pdr-full"].scores["mae"]
    )
    assert announced[-2:] == ["pdr-mine-full", None]
    assert np.isnan(later["predict_seconds"])  # the compiled engine cannot time it apart from the fit


def test_a_weighting_that_needs_validation_rows_is_refused_as_full():
    with pytest.raises(InputError, match="needs validation rows; use pdr-L2, or pdr-L2-cv"):
        load_config(methods=["pdr-L2-full"])
    methods = [own(least_error, ending) for ending in ("", "-cv", "-full")]
    refused = TrialTask(methods).evaluate(3).methods
    assert list(refused) == ["pdr-mine-full"]
    assert "needs validation rows" in refused["pdr-mine-full"].error
