"""Held-out and cross-fitted weightings end in the same way."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pdl_core import PairwiseDifferenceRegressor
from pdl_core.data import Dataset, TableEncoder
from pdl_core.evaluation.fold import FoldTask, evaluate_fold
from pdl_core.evaluation.methods import find_method
from pdl_core.evaluation.models import Model
from pdl_core.evaluation.splits import Splitter

X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("abc"))
DATASET = Dataset("d", X, (np.sin(X["a"]) + X["b"] * X["c"]).to_numpy())
FOREST = Model("ExtraTrees", {"n_estimators": 3})


def evaluate(methods, dataset=DATASET, model=FOREST, **options):
    methods = [find_method(method) if isinstance(method, str) else method for method in methods]
    return evaluate_fold(dataset, FoldTask(model, methods, **options)).methods


@pytest.mark.parametrize("method", ["pdr-InverseError", "pdr-InverseError-cv"])
def test_the_targets_units_change_no_weight(method):
    plain, tiny = (
        evaluate([method], replace(DATASET, y=DATASET.y * factor), Model("Ridge"))[method]
        for factor in (1, 2.0**-30)
    )
    np.testing.assert_allclose(tiny.arrays["weights"], plain.arrays["weights"], rtol=1e-9)
    assert np.ptp(plain.arrays["weights"]) > 1e-3


def test_cross_fitting_is_the_estimators_on_a_standardised_target():
    split, seed = Splitter().split(40, None, 0, 0), FoldTask(FOREST, []).seed
    features, y = TableEncoder().fit(X.iloc[split.full]).transform(X), DATASET.y[split.full]
    model = PairwiseDifferenceRegressor(Model("Ridge").build(), "InverseError", "cv", random_state=seed)
    model.fit(features[split.full], y / y.std())
    (ours,) = evaluate(["pdr-InverseError-cv"], model=Model("Ridge")).values()
    np.testing.assert_allclose(ours.arrays["predictions"], y.std() * model.predict(features[split.test]))


def test_cross_fitted_rows_have_the_notes_and_scores_of_the_others():
    held, crossed = evaluate(["pdr-L2", "pdr-L2-cv"], model=Model("Ridge"), max_pairs=200).values()
    assert "scikit-learn engine" in crossed.note and "sample of the pairs" in crossed.note
    assert (crossed.note, crossed.scores.keys()) == (held.note, held.scores.keys())


@pytest.mark.parametrize(
    ("method", "options"),
    [("pdr-local", {"pairs": "local"}), ("pdr-full", {"pair_features": "difference"})],
)
def test_local_pairs_and_pair_features_are_the_estimators_on_all_training_rows(method, options):
    split, seed = Splitter().split(40, None, 0, 0), FoldTask(FOREST, []).seed
    features = TableEncoder().fit(X.iloc[split.full]).transform(X)
    model = PairwiseDifferenceRegressor(FOREST.build(seed), random_state=seed, **options)
    expected = model.fit(features[split.full], DATASET.y[split.full]).predict(features[split.test])
    (ours,) = evaluate([method], model=replace(FOREST, pair_features=model.pair_features)).values()
    np.testing.assert_allclose(ours.arrays["predictions"], expected, atol=1e-5)
    assert (ours.scores["n_train"], ours.engine) == (32, "native")


@pytest.mark.filterwarnings("ignore:Left out")
def test_rows_that_a_model_bounds_are_noted():
    y = DATASET.y.copy()
    y[Splitter().split(40, None, 0, 0).train[0]] = 1e7
    (result,) = evaluate(["plain"], replace(DATASET, y=y), Model("DNNR")).values()
    assert "bounded 1 training row" in result.note


def test_a_failing_cross_fitted_method_fails_alone():
    results = evaluate([replace(find_method("pdr-KLD-cv"), params={"kld": -1}), "pdr-L2-cv"])
    assert "kld must be" in results["pdr-KLD-cv"].error
    assert results["pdr-L2-cv"].scores["mae"] == evaluate(["pdr-L2-cv"])["pdr-L2-cv"].scores["mae"]
