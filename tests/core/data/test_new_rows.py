"""New rows are brought to what the encoder learned: against the same rows written as in training."""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pdl_core import InputError, read_table
from pdl_core.data import DataSpec, InputNotice, TableEncoder, load
from pdl_core.data.encoder import EMPTY, UNSEEN

pytestmark = pytest.mark.filterwarnings("ignore::pdl_core.data.InputNotice")


def fitted(X):
    """After a round trip through its saved state."""
    return TableEncoder.from_state(json.loads(json.dumps(TableEncoder().fit(X).get_state())))


def encoded(encoder, X):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        matrix = encoder.transform(X)
    assert all(one.category is InputNotice and one.filename == __file__ for one in caught)
    return matrix, " ".join(str(one.message) for one in caught)


@pytest.mark.parametrize(
    ("train", "new", "same", "notice"),
    [
        (["40 kg", "80 kg"], ["60000 g"], ["60 kg"], "from 'g' to 'kg'"),
        (["40 kg", "80 kg"], [60], ["60 kg"], ""),
        (["1 mM", "8 mM"], ["2 mmol/L"], ["2 mM"], ""),
        (["40%", "80%"], [60], ["60%"], "60 is read as 60%"),
        (["40%", "80%"], [0.6], ["60%"], ""),
        (["0%", "100%"], [0.5], ["50%"], "0.5 is read as 50%"),
        (["0.5%", "3%"], [0.8], ["0.8%"], "0.8 is read as 0.8%"),
        ([0, 100], ["60%"], [60], "60% is read as 60"),
        ([0.1, 0.9], ["60%"], [0.6], "60% is read as 0.6"),
        (pd.to_timedelta([1, 5], "h"), ["90 min"], ["1:30:00"], "from 'min' to 's'"),
        (["13/01/2024", "01/06/2024"], ["03/04/2024"], ["2024-04-03"], ""),
        (["01/13/2024", "06/01/2024"], ["03/04/2024"], ["2024-03-04"], ""),
        (["1,5", "2,25"], ["1,234"], [1.234], ""),
        (["Oslo", "New York"], ["oslo", " NEW  york", "NewYork"], ["Oslo", "New York", "New York"], ""),
        (["CO", "H2"], ["Co"], ["Xe"], "never saw in this row: 'Co'"),
        (["Pd", "Ni"], ["pd"], ["Pd"], "'pd' is read as 'Pd'"),
        (["Co", "CO", "Pd", "Pd", "pd"], ["pd"], ["Pd"], ""),
        (["-OH", "=O"], ["'-OH", "'=O"], ["-OH", "=O"], ""),
        (["-5 °C", "5 °C"], ["'-3 °C"], [-3], ""),
        (["a", "b"], [None], ["z"], "'a' is empty in this row, and never was in training"),
        ([1, 2, 9], [None], [2], "'a' is missing in this row"),
        ([1, 2, 9, None], [None], [2], ""),
        (["Oslo", "OSLO"], ["oslo"], ["Oslo"], ""),
        (pd.Categorical([1, 2]), ["1.0", "02"], [1, 2], ""),
        (pd.Categorical(["01", "02"]), [1, 2.0], ["01", "02"], ""),
        (pd.Categorical(["01", "001"]), [1], ["7"], "never saw"),
        (["EU", "NA", "AS", None], ["NA", "n/a"], ["NA", None], ""),
        (["5mg", "10mg", "none given"], ["5 mg"], ["5mg"], ""),
    ],
)
def test_a_cell_means_what_it_meant_in_training(train, new, same, notice):
    encoder = fitted(pd.DataFrame({"a": train}))
    matrix, notices = encoded(encoder, pd.DataFrame({"a": new}))
    assert_allclose(matrix, encoded(encoder, pd.DataFrame({"a": same}))[0], atol=1e-12)
    assert notice in notices and bool(notice) == bool(notices)


def test_a_unit_that_does_not_convert_is_refused():
    with pytest.raises(InputError, match="'a' is in '°F', but the model was trained on '°C'"):
        fitted(pd.DataFrame({"a": ["1 °C", "9 °C"]})).transform({"a": "50 °F"})


@pytest.mark.parametrize("cell", ["80000 g", "80 kg", "1:30:00", "$80"])
def test_a_model_trained_on_bare_numbers_refuses_a_unit(cell):
    with pytest.raises(InputError, match="trained on numbers without a unit"):
        fitted(pd.DataFrame({"mass": [40, 80]})).transform({"mass": cell})


def test_a_unit_in_the_name_counts():
    assert encoded(fitted(pd.DataFrame({"mass_kg": [1, 3]})), {"mass_kg": "4 kg"})[0].tolist() == [[2]]
    encoder = fitted(pd.DataFrame({"mass (kg)": [1, 3]}))
    assert encoded(encoder, {"mass (kg)": "4000 g"})[0].tolist() == [[2]]


def test_each_date_column_keeps_its_own_order():
    encoder = fitted(pd.DataFrame({"eu": ["13/01/2024", "01/06/2024"], "us": ["01/13/2024", "06/01/2024"]}))
    new = encoder.transform({"eu": "03/04/2024", "us": "04/20/2024"})
    assert_array_equal(new, encoder.transform({"eu": "2024-04-03", "us": "2024-04-20"}))


def test_read_table_hands_on_units_and_conventions(tmp_path):
    (train := tmp_path / "train.csv").write_text("mass,day,y\n1 kg,13/01/2024,1\n3 kg,01/06/2024,-9\n")
    (new := tmp_path / "new.csv").write_text("mass,day,y\n4000 g,2024-04-03,\n")
    encoder = fitted(read_table(train, missing=-9))
    same = {"mass": 4, "day": "03/04/2024", "y": -9}
    assert_array_equal(encoded(encoder, read_table(new))[0], encoded(encoder, same)[0])


@pytest.mark.parametrize("names", [[400, 410], ["dose", 410], [0, 1], [0.5, 1.5]])
def test_columns_named_by_numbers_are_matched_by_name(names):
    X = pd.DataFrame([[1.0, 50], [2, 20], [4, 10]], columns=names)
    encoder = fitted(X)
    assert_array_equal(encoder.transform(X[names[::-1]]), encoder.transform(X.to_numpy()))
    with pytest.raises(InputError, match="lacks"):
        encoder.transform(X.set_axis(["other", 410], axis=1) if 410 in names else X.iloc[:, :1])


def test_one_column_does_not_stand_in_for_two():
    with pytest.raises(InputError, match="lacks the column 'T'"):
        fitted(pd.DataFrame({"t": [1, 2], "T": [3, 5]})).transform(pd.DataFrame({"t": [1]}))


def test_names_that_training_lacked_are_matched_by_position():
    X = np.array([[1.0, 50], [2, 20]])
    matrix, notices = encoded(fitted(X), pd.DataFrame(X, columns=["a", "b"]))
    assert matrix.tolist() == [[-1, 1], [1, -1]] and "by position" in notices


def test_dicts_and_records():
    X = pd.DataFrame({"a": [1.0, 3], "c": ["u", "v"]})
    encoder = fitted(X)
    for form in ("list", "records", "series"):
        assert_array_equal(encoder.transform(X.to_dict(form)), encoder.transform(X))
    with pytest.raises(InputError, match="no table"):
        encoder.transform({"a": [1, 2], "c": ["u"]})


def test_a_rare_level_of_a_long_list_is_known():
    encoder = TableEncoder(max_levels=2).fit(pd.DataFrame({"c": [*"aabbcd"]}))
    with pytest.warns(InputNotice, match="1 of 3 rows: 'z'"):
        rows = encoder.parse(pd.DataFrame({"c": [*"bdz"]}))
    assert (rows.levels.ravel().tolist(), rows.many.ravel().tolist()) == ([1, -1, -1], [1, 3, -1])


def test_a_fold_uses_its_datasets_columns_levels_and_units_as_they_are(write, tmp_path):
    rows = "".join(
        f"{k + 1},{('Oslo', 'Rome')[k % 2] if k < 12 else 'OSLO'},{k % 5} kg,{k % 7}\n" for k in range(13)
    )
    X = load(DataSpec(f"{write('id,city,mass,target' + chr(10) + rows)}::keep=id,city"), tmp_path).X
    encoder = TableEncoder().fit(pickle.loads(pickle.dumps(X)).iloc[np.arange(12)])
    assert list(encoder.get_feature_names_out()) == ["id", "mass", "city=Oslo", "city=Rome"]
    assert not encoded(encoder, X[12:])[0][0, 2:].any() and not encoder.notices_
    assert_array_equal(encoded(encoder, X[1:2].assign(mass="1000 g"))[0], encoder.transform(X[1:2]))


def test_an_empty_cell_is_no_unseen_level():
    rows = fitted(pd.DataFrame({"c": [*"ab"]})).parse(pd.DataFrame({"c": ["b", None, "z"]}), quiet=True)
    assert rows.levels.ravel().tolist() == [1, EMPTY, UNSEEN]


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_encoder_gives_the_same_features(version):
    """Its table has an id, a level in two spellings, a guarded level, and cis and trans rings."""
    stored = json.loads(
        (Path(__file__).parents[2] / "stored" / f"schema-{version}" / "encoder.json").read_text()
    )
    encoder = TableEncoder.from_state(stored["state"])
    for one in (encoder, TableEncoder.from_state(json.loads(json.dumps(encoder.get_state())))):
        matrix = encoded(one, stored["rows"])[0]
        assert np.flatnonzero(matrix).tolist() == stored["places"]
        assert_allclose(matrix[matrix != 0], stored["values"], atol=1e-9)


def test_shown_values_read_back(tmp_path):
    lines = (
        f"2024-01-{k + 1:02} 10:20:3{k % 9},{('low', 'high')[k % 2]},{k * 7 % 11}%,{k * k}" for k in range(12)
    )
    (path := tmp_path / "t.csv").write_text("\n".join(["when,wear,share,y", *lines]))
    dataset = load(DataSpec(f"{path}::ordinal=wear:low,high", target="y"), tmp_path)
    encoder = TableEncoder()
    matrix = encoder.fit_transform(dataset.X, schema=dataset.schema)
    again, notices = encoded(encoder, dataset.schema.show(dataset.X))
    assert_array_equal(again, matrix)
    assert_array_equal(encoded(encoder, dataset.X.to_numpy())[0], matrix)
    assert not notices
