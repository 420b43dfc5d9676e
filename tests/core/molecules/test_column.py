import numpy as np
import pandas as pd
import pytest
import rdkit

from pdl_core import InputError
from pdl_core.data import Dataset, DataSpec, InputNotice, TableEncoder, load
from pdl_core.molecules import chemistry
from pdl_core.molecules.recognition import molecule_column

pytestmark = pytest.mark.filterwarnings("ignore::pdl_core.data.InputNotice")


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


def test_a_bad_smiles_in_new_rows_is_marked_and_the_others_are_read(file, tmp_path):
    (path := tmp_path / "new.csv").write_text(
        "structure,celsius\nCCO,20\nc1ccsc1C(,25\nCCN,22\nCN(C)(C)(C)C,31\n"
    )
    dataset = loaded(file)
    encoder = TableEncoder().fit(dataset.X, schema=dataset.schema)
    library = encoder.schema_.show(encoder.schema_.read_rows(path).X)
    with pytest.warns(InputNotice, match="'structure' cannot be read in 2 of 4 rows") as warned:
        rows = encoder.parse(library)
    assert len(warned) == 1 and [bool(why) for why in rows.unreadable] == [False, True, False, True]
    assert "'CN(C)(C)(C)C' is no valid SMILES: Explicit valence" in rows.unreadable[3]
    np.testing.assert_array_equal(encoder.encode(rows)[::2], encoder.transform(library[::2]))
    with pytest.raises(InputError, match="position 1 cannot be encoded"):
        encoder.transform(library)


@pytest.mark.parametrize(
    ("smiles", "before", "changes"),
    [
        ("N[C@@H](C)C(=O)O", "05085233d5e23c0323b5038b9a43ecdc", False),
        ("O[C@H]1CC[C@@H](C)CC1", "1b9fc50db8776b3ec41824f97a043df4", True),
    ],
)
def test_the_fingerprint_changes_only_with_the_features(smiles, before, changes):
    X = pd.DataFrame({"smiles": molecule_column(pd.Series(["CCO", chemistry.canonical(smiles)]))})
    assert (Dataset("two", X, np.arange(2.0)).fingerprint != before) is changes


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
