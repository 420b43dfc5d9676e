import numpy as np
import pytest
from rdkit import Chem, DataStructs
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

from pdl_core.molecules import chemistry
from pdl_core.molecules.fingerprints import N_BITS, pack, tanimoto, unpack
from pdl_core.molecules.recognition import looks_like_smiles

DRUGS = [
    "CC(=O)Oc1ccccc1C(=O)O",
    "Cn1cnc2c1c(=O)n(C)c(=O)n2C",
    "CC(C)Cc1ccc(cc1)[C@H](C)C(=O)O",
    "CC(=O)Nc1ccc(O)cc1",
    "CN1CCC[C@H]1c1cccnc1",
    "CCO",
    "C/C=C/C(=O)O",
    "[Na+].CC(=O)[O-]",
    "CCCCCCCCCCCCCCCC",
]


@pytest.mark.parametrize("smiles", DRUGS)
def test_a_molecule_has_one_spelling(smiles):
    molecule = Chem.MolFromSmiles(smiles)
    spellings = list(Chem.MolToRandomSmilesVect(molecule, 5, randomSeed=1))
    spellings += [Chem.MolToSmiles(molecule, kekuleSmiles=True), Chem.MolToSmiles(Chem.AddHs(molecule))]
    for atom in molecule.GetAtoms():
        atom.SetAtomMapNum(atom.GetIdx() + 1)
    spellings.append(Chem.MolToSmiles(molecule))
    assert {chemistry.canonical(text) for text in spellings} == {chemistry.canonical(smiles)}


@pytest.mark.parametrize(
    "form",
    [
        "N[C{}H](C)C(=O)O",
        "O[C@H]1CC[C{}H](C)CC1",
        "C1CC[C@H]2CCCC[C{}H]2C1",
        "CN1[C@H]2CC[C@@H]1C[C{}H](O)C2",
        "C[S{}](=O)CC",
        "C[C{}H](CCCCCO)CCCCCN",
    ],
)
def test_stereoisomers_are_different_molecules(form):
    isomers = [chemistry.canonical(form.format(mark)) for mark in ("@", "@@")]
    assert (chemistry.fingerprint(isomers[0]) != chemistry.fingerprint(isomers[1])).any()


@pytest.mark.parametrize(
    ("salt", "parent"),
    [
        ("c1ccccc1C[NH+]1CCCCC1.[Cl-]", "c1ccccc1CN1CCCCC1"),
        ("c1ccccc1C[NH+]1CCCCC1", "c1ccccc1CN1CCCCC1"),
        ("CN1CCCC1.Cc1ccc(cc1)S(=O)(=O)O", "CN1CCCC1"),
        ("[Na+].[O-]C(=O)c1ccccc1", "OC(=O)c1ccccc1"),
        ("c1ccccc1C[N+]1(C)CCCCC1.[Br-]", "c1ccccc1C[N+]1(C)CCCCC1"),
    ],
)
def test_a_counter_ion_makes_no_new_scaffold(salt, parent):
    assert chemistry.scaffold(salt) == chemistry.scaffold(parent) != ""


@pytest.mark.parametrize(
    ("text", "cause"),
    [("c1ccccc", "ring"), ("C(C)(C)(C)(C)C", "valence"), ("CC O", "blank"), ("CCé", "character")],
)
def test_a_bad_smiles_has_its_cause(text, cause, capfd):
    with pytest.raises(chemistry.BadSmilesError, match=cause):
        chemistry.canonical(text)
    assert capfd.readouterr().err == ""


def test_a_giant_is_refused_unread():
    with pytest.raises(chemistry.BadSmilesError, match="2,000 characters"):
        chemistry.canonical("C" * 100_000)


def test_ethanols_descriptors():
    found = dict(zip(chemistry.DESCRIPTORS, chemistry.describe(["CCO"])[0], strict=True))
    assert found["MolWt"] == pytest.approx(2 * 12.011 + 6 * 1.008 + 15.999)
    assert (found["HeavyAtomCount"], found["NumHDonors"], found["RingCount"]) == (3, 1, 0)


def test_a_scaffold_drops_the_side_chains():
    assert [chemistry.scaffold(text) for text in (DRUGS[0], DRUGS[2], "CCO")] == ["c1ccccc1", "c1ccccc1", ""]


def test_packing_keeps_every_count_up_to_63():
    counts = np.random.default_rng(0).integers(0, 80, (2, 4, N_BITS))
    side_by_side = np.concatenate([pack(one.ravel()) for one in counts])[None]
    np.testing.assert_array_equal(unpack(side_by_side, "atom_pair")[0], counts[:, 2].clip(max=63).ravel())


def test_tanimoto_equals_rdkits():
    maker = GetMorganGenerator(radius=2, fpSize=N_BITS, includeChirality=True)
    theirs = [maker.GetCountFingerprint(Chem.MolFromSmiles(text)) for text in DRUGS]
    ours = unpack(np.array([chemistry.fingerprint(text) for text in DRUGS]))
    expected = [DataStructs.BulkTanimotoSimilarity(one, theirs) for one in theirs[:4]]
    np.testing.assert_allclose(tanimoto(ours[:4], ours), expected)


@pytest.mark.parametrize(
    ("name", "texts", "expected"),
    [
        ("structure", DRUGS, True),
        ("structure", [*DRUGS, "oops"], True),
        ("Canonical SMILES", ["CCO", "CO"], True),
        ("smiles", ["never", "often", "no"], False),
        ("solvent", DRUGS[:3], False),
        ("country", ["CO", "CN", "NO", "SC", "BO", "IN", "IS", "SN", "PF", "CF"], False),
        ("sample", [f"C{i}" for i in range(100)], False),
        ("well", [f"C{i}-S{j}" for i in range(4) for j in range(4)], False),
        ("formula", [f"C{i}H{2 * i + 2}" for i in range(2, 20)], False),
    ],
)
def test_recognition(name, texts, expected):
    assert looks_like_smiles(name, texts) is expected
