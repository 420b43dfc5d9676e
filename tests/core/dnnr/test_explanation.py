import io

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_friedman1

from pdl_core import DNNRegressor, InputError


@pytest.mark.parametrize("order", [1, "2diag", 2, "3diag"])
def test_local_predictions_average_to_predict_even_when_clipped(order):
    X, y = make_friedman1(100, n_features=6, noise=1, random_state=0)
    model, queries = DNNRegressor(order=order, random_state=0).fit(X, y), 2 * X[:40]
    explanation = model.explain(queries)
    np.testing.assert_allclose(explanation.local_predictions.mean(axis=1), model.predict(queries))
    np.testing.assert_array_equal(explanation.predictions, model.predict(queries))
    at_an_end = np.isin(explanation.local_predictions, [y.min(), y.max()])
    assert at_an_end.any() and explanation.clipped[at_an_end].all() and not explanation.clipped.all()
    distances = cdist(queries * model.feature_scales_, X * model.feature_scales_)
    np.testing.assert_array_equal(explanation.neighbors, distances.argsort(axis=1)[:, : model.n_neighbors_])
    np.testing.assert_allclose(explanation.distances, np.sort(distances)[:, : model.n_neighbors_])


def test_gradients_are_in_the_users_units():
    X = np.random.default_rng(0).normal(size=(200, 3)) * [1000, 1, 0] + 5
    y = X[:, 0] * X[:, 1] / 1000
    explanation = DNNRegressor(3, 20, order=2, ridge=0, random_state=0).fit(X, y).explain(X[:10] + 0.1)
    np.testing.assert_allclose(
        explanation.gradients, X[explanation.neighbors][..., [1, 0, 2]] * [1e-3, 1e-3, 0]
    )


def test_the_parts_add_up_and_are_drawn():
    X, y = make_friedman1(100, n_features=5, random_state=0)
    frame = pd.DataFrame(X, columns=["$a^$", "b", "c", "d", "e"])
    found = DNNRegressor(4, clip=False, random_state=0).fit(frame, y).explain(frame[:3] + 0.05)
    np.testing.assert_allclose(
        found.targets + (found.gradients * found.offsets).sum(-1), found.local_predictions
    )

    figure = found.plot(2, y_true=12.5)
    figure.savefig(io.BytesIO(), format="svg")  # a name that is bad TeX would fail here
    steps, features = figure.axes
    np.testing.assert_array_equal(steps.lines[1].get_ydata(), found.local_predictions[2])
    assert {label.get_text() for label in features.get_yticklabels()} == set(frame.columns)
    with pytest.raises(InputError, match="no query 3"):
        found.plot(3)
