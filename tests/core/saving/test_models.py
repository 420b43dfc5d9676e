import contextlib
import importlib
import io
import json
import resource
import signal
import sys
import tracemalloc
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from pdl_core import (
    AutoDifferenceRegressor,
    DNNRegressor,
    InputError,
    PairwiseDifferenceRegressor,
    load_model,
    save_model,
)
from pdl_core.saving import archive
from pdl_core.saving.learners import pack_estimator, unpack_estimator

pytestmark = pytest.mark.filterwarnings("ignore::pdl_core.data.InputNotice")

X, y = make_friedman1(40, 5, random_state=0)
FRAME = pd.DataFrame(X, columns=list("abcde")).assign(kind=["u", "v"] * 20)


@pytest.fixture(scope="module")
def model():
    return AutoDifferenceRegressor(random_state=0).fit(FRAME[:20], y[:20])


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.pdl"
    save_model(model, path)
    return path


def rewritten(saved, name, content):
    """A copy with one entry replaced, or with None removed."""
    path = saved.with_name("changed.pdl")
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w") as new:
        for entry, data in ({entry: old.read(entry) for entry in old.namelist()} | {name: content}).items():
            if data is not None:
                new.writestr(entry, data)
    return path


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def test_round_trip(model, saved, tmp_path):
    loaded = load_model(saved)
    pd.testing.assert_frame_equal(loaded.predict_table(FRAME), model.predict_table(FRAME), check_exact=True)
    pd.testing.assert_frame_equal(loaded.cv_scores_, model.cv_scores_)
    pd.testing.assert_frame_equal(loaded.explain(FRAME), model.explain(FRAME))
    save_model(loaded, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_a_newer_format(saved):
    with zipfile.ZipFile(saved) as opened:
        manifest = json.loads(opened.read("manifest.json")) | {"format_version": 99}
    with pytest.raises(InputError, match=r"newer format version 99.*upgrade"):
        load_model(rewritten(saved, "manifest.json", json.dumps(manifest)))


@given(place=st.floats(0, 1, exclude_max=True))
def test_a_cut_or_a_flipped_byte_is_refused_or_harmless(model, saved, place):
    content, path = bytearray(saved.read_bytes()), saved.with_name("damaged.pdl")
    at = int(place * len(content))
    path.write_bytes(content[:at])
    with pytest.raises(InputError, match="damaged"):
        load_model(path)
    content[at] ^= 0xFF
    path.write_bytes(content)
    try:
        loaded = load_model(path)
    except InputError:
        return
    np.testing.assert_array_equal(loaded.predict(FRAME), model.predict(FRAME))


def test_every_array_is_needed_and_checked(saved):
    with zipfile.ZipFile(saved) as opened:
        names = opened.namelist()
    for name in names:
        for content in (None, npy(np.zeros((3, 3, 3))), npy(np.array([{}], dtype=object))):
            with pytest.raises(InputError):
                load_model(rewritten(saved, name, content))


def test_a_save_that_fails_midway_keeps_the_old_file(model, saved, tmp_path):
    """The system's limit on a file's size stops the write halfway, as a full disk would."""
    (path := tmp_path / "model.pdl").write_text("old")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (saved.stat().st_size // 2, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            save_model(model, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_what_cannot_be_saved(tmp_path):
    with pytest.raises(NotFittedError):
        save_model(AutoDifferenceRegressor(), tmp_path / "model.pdl")
    with pytest.raises(InputError, match="not Ridge"):
        save_model(Ridge().fit(X, y), tmp_path / "model.pdl")
    assert not list(tmp_path.iterdir())


def test_oversized_arrays_are_refused_before_they_are_allocated(saved, monkeypatch):
    np.lib.format.write_array_header_1_0(
        claim := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (2**37,)}
    )
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="not that of its shape"):
            load_model(rewritten(saved, "target.npy", claim.getvalue() + bytes(16)))
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()

    monkeypatch.setattr(archive, "FREE_BYTES", 2**10)
    with zipfile.ZipFile(path := saved.with_name("bomb.pdl"), "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("manifest.json", bytes(2**22))
    with pytest.raises(InputError, match="too much for its size"):
        load_model(path)


def test_arrays_that_pack_too_well_are_stored_so_that_they_load(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "FREE_BYTES", 2**10)
    archive.write_archive(path := tmp_path / "zeros", {}, {"zeros": np.zeros(2**18)})
    with zipfile.ZipFile(path) as opened:
        assert archive.read_arrays(opened, path.stat().st_size)["zeros"].shape == (2**18,)


def leaves(value, place=()):
    yield place
    items = (
        value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    )
    for key, inner in items:
        yield from leaves(inner, (*place, key))


@settings(max_examples=60)
@given(data=st.data(), wrong=st.sampled_from([None, -1, 1e308, "text", [], [[1]], {}, True]))
def test_any_wrong_value_in_the_manifest_is_refused_or_usable(saved, data, wrong):
    with zipfile.ZipFile(saved) as opened:
        manifest = inner = json.loads(opened.read("manifest.json"))
    *parents, last = data.draw(st.sampled_from(list(leaves(manifest))[1:]))
    for key in parents:
        inner = inner[key]
    inner[last] = wrong
    with warnings.catch_warnings(), contextlib.suppress(InputError):
        warnings.simplefilter("ignore")
        table = load_model(rewritten(saved, "manifest.json", json.dumps(manifest))).predict_table(FRAME[:2])
        assert np.isfinite(table).all(axis=None)


@pytest.mark.parametrize(
    "regressor",
    [
        DNNRegressor(random_state=0),
        PairwiseDifferenceRegressor(ExtraTreesRegressor(3), weighting="L2", random_state=0),
        PairwiseDifferenceRegressor(
            make_pipeline(StandardScaler(), KNeighborsRegressor(algorithm="kd_tree"))
        ),
        PairwiseDifferenceRegressor(HistGradientBoostingRegressor(max_iter=2), engine="sklearn"),
        PairwiseDifferenceRegressor(GradientBoostingRegressor(n_estimators=2), engine="sklearn"),
    ],
    ids=["DNNR", "native", "pipeline", "histograms", "boosting"],
)
def test_the_other_regressors(regressor, tmp_path):
    table = FRAME.drop(columns="kind")
    save_model(regressor.fit(table[:20], y[:20]), tmp_path / "model.pdl")
    loaded = load_model(tmp_path / "model.pdl")
    assert type(loaded) is type(regressor)
    np.testing.assert_array_equal(loaded.predict(table), regressor.predict(table))


@pytest.mark.parametrize(("field", "value"), [("left_child", 10**6), ("right_child", 0), ("feature", 5)])
def test_a_tree_that_points_outside_itself_is_refused(field, value):
    tree = DecisionTreeRegressor(max_depth=2).fit(X, y)
    state = tree.tree_.__getstate__()
    state["nodes"] = state["nodes"].copy()
    state["nodes"][field][0] = value
    tree.tree_.__setstate__(state)
    with pytest.raises(ValueError, match="Tree in it is damaged"):
        unpack_estimator(pack_estimator(tree))


OWN = """
from sklearn.linear_model import Ridge

class Mine(Ridge):
    pass

def gaps(A, B):
    return A - B

def near(evidence):
    return lambda queries: 1 / (1 + abs(queries[:, :1] - evidence.anchors[:, 0]))
"""


def test_a_users_code_is_named_and_run_only_on_trust(tmp_path, monkeypatch):
    (tmp_path / "saved_own.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)
    own, path = importlib.import_module("saved_own"), tmp_path / "model.pdl"
    pdr = PairwiseDifferenceRegressor(own.Mine(), own.near, "cv", pair_features=own.gaps, random_state=0).fit(
        X, y
    )
    with pytest.raises(InputError, match=r"cannot be saved.*trust=\['saved_own'\]"):
        save_model(pdr, path)
    save_model(pdr, path, trust=["saved_own"])
    with pytest.raises(InputError, match="without pickling"):
        save_model(clone(pdr).set_params(pair_features=lambda A, B: A - B).fit(X, y), path, trust="*")

    del sys.modules["saved_own"]
    with pytest.raises(InputError, match="--trust saved_own"):
        load_model(path, trust=["other"])
    assert "saved_own" not in sys.modules
    np.testing.assert_array_equal(load_model(path, trust=["saved_own"]).predict(X), pdr.predict(X))
