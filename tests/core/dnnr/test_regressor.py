import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from pdl_core import DNNRegressor, InputError


@parametrize_with_checks([DNNRegressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def fitted():
    X, y = make_friedman1(120, n_features=6, noise=0.3, random_state=0)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    return DNNRegressor(order=2, random_state=np.int64(0)).fit(frame, y), frame + 0.01


def test_results_repeat_whatever_n_jobs_is():
    X, y = make_friedman1(5200, n_features=5, noise=0.3, random_state=0)
    one, two = (
        DNNRegressor(n_jobs=n, random_state=3).fit(X[:2700], y[:2700]).predict(X[2700:]) for n in (1, 2)
    )
    np.testing.assert_array_equal(one, two)


def test_frames_are_read_by_position_and_copied():
    X, y = make_friedman1(60, random_state=0)
    index = np.random.default_rng(0).permutation(60)
    frame = pd.DataFrame(X, index=index, columns=list("abcdefghij"))
    from_frame = DNNRegressor(random_state=0).fit(frame, pd.Series(y, index=index)).predict(frame / 2)
    model, queries = DNNRegressor(random_state=0).fit(X, y), X / 2
    X[:], y[:] = 0, 0
    np.testing.assert_array_equal(model.predict(queries), from_frame)


def test_unsigned_integers_do_not_wrap():
    X = np.arange(0, 200, 10, dtype=np.uint8)[:, None]
    predicted = DNNRegressor(random_state=0).fit(X, 200 - X[:, 0]).predict(np.array([[55]], dtype=np.uint8))
    np.testing.assert_allclose(predicted, 145, atol=0.01)


def test_prediction_in_several_passes(fitted, monkeypatch):
    model, queries = fitted
    whole = model.predict(queries)
    monkeypatch.setattr("pdl_core.dnnr.regressor.PAIRS_PER_PASS", 7 * model.n_neighbors_)
    np.testing.assert_allclose(model.predict(queries), whole, rtol=1e-12)


def test_fixed_settings_are_used_as_far_as_the_rows_allow():
    X, y = make_friedman1(30, random_state=0)
    for asked, used in [((4, 28), (4, 28)), ((50, 50), (30, 29))]:
        model = DNNRegressor(*asked, ridge=0.3).fit(X, y)
        assert (model.n_neighbors_, model.n_derivative_neighbors_, model.ridge_) == (*used, 0.3)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_neighbors", 0),
        ("n_neighbors", 2.5),
        ("n_derivative_neighbors", "many"),
        ("order", 3),
        ("scaling", "learnt"),
        ("ridge", -1),
        ("ridge", np.nan),
        ("clip", "no"),
        ("n_jobs", 0),
        ("derivative_weights", "distant"),
        ("max_hessian_features", 0),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(InputError, match=name):
        DNNRegressor(**{name: value}).fit(np.eye(6), np.arange(6))


def test_state_survives_a_file_without_pickles(fitted):
    model, queries = fitted
    file = io.BytesIO()
    np.savez(file, **model.get_state())
    file.seek(0)
    loaded = DNNRegressor.from_state(np.load(file, allow_pickle=False))
    np.testing.assert_array_equal(loaded.predict(queries), model.predict(queries))
    assert loaded.get_params() == model.get_params()
    assert list(loaded.feature_names_in_) == list("abcdef")
    with pytest.raises(NotFittedError):
        DNNRegressor().get_state()


def header_with(state, **changes):
    text = json.dumps(json.loads(state["header"].tobytes()) | changes)
    return state | {"header": np.frombuffer(text.encode(), dtype=np.uint8)}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda s: {"header": s["header"]}, "lacks 'X'"),
        (lambda s: s | {"header": s["header"][:20]}, "cannot be used"),
        (lambda s: s | {"y": s["y"][1:]}, "shape"),
        (lambda s: s | {"X": s["X"] * np.nan}, "not finite"),
        (lambda s: s | {"scales": s["scales"] * 0}, "all zero"),
        (lambda s: header_with(s, version=4), "version 4"),
        (lambda s: header_with(s, wild_cells=[[999, None, 1, 0, 0]]), "out of range"),
        (lambda s: header_with(s, k=10**6), "out of range"),
        (lambda s: header_with(s, parameters={"order": 9}), "order"),
    ],
)
def test_a_damaged_state_is_refused(fitted, damage, message):
    with pytest.raises(InputError, match=message):
        DNNRegressor.from_state(damage(fitted[0].get_state()))
