import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_friedman1
from sklearn.exceptions import NotFittedError

from pdl_core import AutoDifferenceRegressor, InputError, load_model, save_model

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
    with zipfile.ZipFile(saved) as archive:
        manifest = json.loads(archive.read("manifest.json")) | {"format_version": 3}
    with pytest.raises(InputError, match=r"newer format version 3.*upgrade"):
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
    with zipfile.ZipFile(saved) as archive:
        names = archive.namelist()
    for name in names:
        for content in (None, npy(np.zeros((3, 3, 3))), npy(np.array([{}], dtype=object))):
            with pytest.raises(InputError):
                load_model(rewritten(saved, name, content))


def test_a_failed_save_keeps_the_old_file(tmp_path):
    path = tmp_path / "model.pdl"
    path.write_text("old")
    with pytest.raises(NotFittedError):
        save_model(AutoDifferenceRegressor(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
