import numpy as np
import pandas as pd
import pytest
import rdkit

from pdl_core import InputError
from pdl_core.data import DataSpec, InputNotice, TableEncoder, load
from pdl_core.molecules import chemistry


@pytest.fixture
def file(series, tmp_path):
    series.to_csv(tmp_path / "series.csv", index=False)
    return tmp_path / "series.csv"


def loaded(source):
    return load(DataSpec(str(source), target="potency"), "unused")


def roles(encoder):
    return [column.role for column in encoder.schema_.features]


@pytest.fixture
def no_rdkit(monkeypatch):
    monkeypatch.setattr(chemistry, "find_spec", lambda name: None)


def test_a_file_and_a_frame_give_the_same_columns(series, file):
    dataset = loaded(file)
    assert "'structure' is read as molecules" in dataset.notices[0]
    encoder = TableEncoder().fit(dataset.X[:5])  # too few to recognise, as a small fold may be
    assert roles(encoder) == ["molecule", "number"]
    encoded = TableEncoder().fit_transform(series.drop(columns="potency"))
    np.testing.assert_array_equal(encoded, TableEncoder().fit_transform(dataset.X))
    assert encoded.shape[1] == len(encoder.get_feature_names_out()) == len(chemistry.DESCRIPTORS) + 1 + 2048


def test_two_spellings_are_one_row(series):
    encoder = TableEncoder().fit(series[["structure"]])
    one, other = encoder.transform(pd.DataFrame({"structure": ["c1ccccc1Cl", "ClC1=CC=CC=C1"]}))
    np.testing.assert_array_equal(one, other)


def test_a_declaration_overrules_the_look(series, file):
    assert roles(TableEncoder().fit(loaded(f"{file}::nominal=structure").X))[0] == "nominal"
    series.assign(structure=["CO", "CCO", "O"] * 40).to_csv(file, index=False)
    assert roles(TableEncoder().fit(loaded(file).X))[0] == "nominal"
    assert roles(TableEncoder().fit(loaded(f"{file}::smiles=structure").X))[0] == "molecule"


def test_a_bad_smiles_is_named_by_its_line(series, file):
    series.assign(structure=series["structure"].mask(series.index.isin([6, 9]), "c1cccc")).to_csv(
        file, index=False
    )
    with pytest.raises(InputError, match=r"'structure', row 8: 'c1cccc' is no valid SMILES.*1 more row"):
        loaded(file)


def test_a_gap_gets_a_notice(series):
    encoder = TableEncoder().fit(series[["structure"]])
    with pytest.warns(InputNotice, match="'structure' is missing in 1 of 2 rows"):
        assert np.isfinite(encoder.transform(pd.DataFrame({"structure": ["CCO", None]}))).all()


def test_without_rdkit_the_install_command_is_given(file, no_rdkit):
    assert any("pip install '.[chem]'" in notice for notice in loaded(file).notices)
    with pytest.raises(InputError, match=r"pip install '.\[chem\]'"):
        loaded(f"{file}::smiles=structure")


def test_a_saved_encoder_says_which_rdkit_it_needs(series, request):
    state = TableEncoder().fit(series[["structure"]]).get_state()
    assert state["schema"]["columns"][0]["rdkit"] == rdkit.__version__
    state["schema"]["columns"][0]["rdkit"] = "2020.03.1"
    encoder = TableEncoder.from_state(state)
    with pytest.warns(InputNotice, match="pip install rdkit==2020.03.1"):
        encoder.transform(series)
    request.getfixturevalue("no_rdkit")
    with pytest.raises(InputError, match=r"with RDKit 2020.03.1; install"):
        encoder.transform(series)
