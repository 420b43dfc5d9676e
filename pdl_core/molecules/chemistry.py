"""From SMILES to numbers, through RDKit."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from pdl_core.arrays import FloatArray
from pdl_core.errors import InputError
from pdl_core.molecules.fingerprints import N_BITS, pack

INSTALL_ADVICE = "install RDKit with: pip install '.[chem]' (in pdlab's folder)"
MAX_LENGTH = 2000
"""The most characters in a SMILES. Fingerprints cost the square of the atoms."""

# Saved models depend on these, and on their order.
DESCRIPTORS = (
    "MolWt",
    "HeavyAtomCount",
    "MolLogP",
    "MolMR",
    "TPSA",
    "LabuteASA",
    "NumHDonors",
    "NumHAcceptors",
    "NHOHCount",
    "NOCount",
    "NumHeteroatoms",
    "NumRotatableBonds",
    "RingCount",
    "NumAromaticRings",
    "NumAliphaticRings",
    "FractionCSP3",
    "HallKierAlpha",
    "Chi0v",
    "Chi1v",
)
_RING_COUNTER_IONS = (
    "OS(=O)(=O)c1ccccc1",  # besylate
    "Cc1ccc(cc1)S(=O)(=O)O",  # tosylate
    "OS(=O)(=O)c1ccc2ccccc2c1",  # napsylate
    "CC1(C)C2CCC1(CS(=O)(=O)O)C(=O)C2",  # camsylate
    "OC(=O)c1ccccc1",  # benzoate
    "OC(=O)c1ccc2ccccc2c1O",  # xinafoate
    "OC(=O)c1cc2ccccc2c(Cc2c(O)c(C(=O)O)cc3ccccc23)c1O",  # pamoate
    "Oc1c(cc(cc1[N+](=O)[O-])[N+](=O)[O-])[N+](=O)[O-]",  # picrate
    "C1CCCCC1NC1CCCCC1",  # dicyclohexylammonium
)


class BadSmilesError(InputError):
    """Text that is no molecule."""


def is_installed() -> bool:
    return find_spec("rdkit") is not None


def rdkit_version() -> str:
    """The installed RDKit's version; `InputError` with the install command if there is none."""
    if not is_installed():
        raise InputError(f"molecules need the extra 'chem'; {INSTALL_ADVICE}")
    import rdkit

    return str(rdkit.__version__)


@lru_cache(maxsize=2**17)
def canonical(smiles: str) -> str:
    """The one spelling of a molecule, whatever its atom order, hydrogens, atom maps or ring notation."""
    molecule = _parse(smiles)
    from rdkit import Chem

    for atom in molecule.GetAtoms():
        atom.SetAtomMapNum(0)
    # Atom maps can make a centre look chiral, so it is read once more without them.
    return str(Chem.MolToSmiles(_parse(Chem.MolToSmiles(molecule))))


@lru_cache(maxsize=2**17)
def problem(smiles: str) -> str:
    """Why a text is no molecule; "" if it is one."""
    try:
        _parse(smiles)
    except BadSmilesError as error:
        return str(error)
    return ""


def scaffold(smiles: str) -> str:
    """The Bemis-Murcko scaffold of the neutral parent, without stereochemistry; "" if it has no ring.

    A salt's parent is its largest organic fragment, preferably with a ring, that is no common counter-ion.
    """
    molecule = _parse(canonical(smiles))
    from rdkit import Chem, rdBase
    from rdkit.Chem.MolStandardize.rdMolStandardize import Uncharger
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    def rank(part: Any) -> tuple[bool, bool, bool, int]:
        organic = any(atom.GetAtomicNum() == 6 for atom in part.GetAtoms())
        listed = Chem.MolToSmiles(part, isomericSmiles=False) in map(canonical, _RING_COUNTER_IONS)
        return organic, not listed, part.GetRingInfo().NumRings() > 0, part.GetNumHeavyAtoms()

    if "." in smiles or Chem.GetFormalCharge(molecule):
        with rdBase.BlockLogs():
            molecule = max(map(Uncharger().uncharge, Chem.GetMolFrags(molecule, asMols=True)), key=rank)
    return str(MurckoScaffoldSmiles(mol=molecule, includeChirality=False))


def describe(molecules: Sequence[str]) -> FloatArray:
    """Whole-molecule descriptors of canonical SMILES, of shape (n_molecules, len(DESCRIPTORS))."""
    return np.array([_descriptors(smiles) for smiles in molecules]).reshape(-1, len(DESCRIPTORS))


@lru_cache(maxsize=2**13)
def fingerprint(smiles: str, legacy: bool = False) -> FloatArray:
    """The packed count fingerprints of a canonical SMILES; unless ``legacy``, with its `missed_stereo_bits`."""
    molecule = _parse(smiles)
    counts = np.concatenate([maker.GetCountFingerprintAsNumPy(molecule) for maker in _generators()])
    np.add.at(counts, [] if legacy else list(missed_stereo_bits(smiles)), 1)
    return pack(counts)


@lru_cache(maxsize=2**15)
def missed_stereo_bits(smiles: str) -> tuple[int, ...]:
    """Further Morgan bits for the stereocentres that Morgan's own counts do not show.

    It misses a centre with two like neighbours, as in cis and trans rings, and a sulfoxide. Each of that
    atom's bits is counted once more, shifted by its CIP label (R, S, r or s).
    """
    if "@" not in smiles:
        return ()
    molecule, morgan = _parse(smiles), _generators()[0]
    from rdkit import Chem
    from rdkit.Chem import rdCIPLabeler, rdFingerprintGenerator

    found = rdFingerprintGenerator.AdditionalOutput()
    found.AllocateAtomToBits()
    counts, missed = morgan.GetCountFingerprint(molecule, additionalOutput=found), []
    for atom in molecule.GetAtoms():
        if (tag := atom.GetChiralTag()) != Chem.ChiralType.CHI_UNSPECIFIED:
            atom.SetChiralTag(Chem.ChiralType.CHI_UNSPECIFIED)
            if morgan.GetCountFingerprint(molecule) == counts:
                missed.append(atom.GetIdx())
            atom.SetChiralTag(tag)
    if missed:
        with suppress(RuntimeError):  # A large symmetric cage can exhaust the search.
            rdCIPLabeler.AssignCIPLabels(molecule, maxRecursiveIterations=1_250_000)
    labels = {index: molecule.GetAtomWithIdx(index).GetPropsAsDict().get("_CIPCode") for index in missed}
    bits = found.GetAtomToBits()
    return tuple((bit + ord(cip)) % N_BITS for index, cip in labels.items() if cip for bit in bits[index])


def _parse(smiles: str) -> Any:
    rdkit_version()
    from rdkit import Chem, rdBase

    if len(smiles) > MAX_LENGTH:
        raise BadSmilesError(f"it has more than {MAX_LENGTH:,} characters")
    # RDKit would take what follows a blank for a name, and skip letters that are not ASCII.
    if not smiles or not smiles.isascii() or not smiles.isprintable() or " " in smiles:
        raise BadSmilesError("it is empty, or holds a blank or a character that SMILES does not use")
    with rdBase.BlockLogs():
        if (molecule := Chem.MolFromSmiles(smiles)) is not None:
            return molecule
        raw = Chem.MolFromSmiles(smiles, sanitize=False)
        problems = [] if raw is None else Chem.DetectChemistryProblems(raw)
    raise BadSmilesError(problems[0].Message().strip() if problems else "a symbol, bracket or ring is wrong")


@lru_cache(maxsize=2**15)  # Every fold of an experiment asks again.
def _descriptors(smiles: str) -> tuple[float, ...]:
    molecule = _parse(smiles)
    from rdkit.Chem import Descriptors

    return tuple(float(getattr(Descriptors, name)(molecule)) for name in DESCRIPTORS)


@cache
def _generators() -> tuple[Any, ...]:
    """In the order of `fingerprints.KINDS`."""
    from rdkit.Chem import rdFingerprintGenerator as makers

    roles = makers.GetMorganFeatureAtomInvGen()
    return (
        makers.GetMorganGenerator(radius=2, fpSize=N_BITS, includeChirality=True),
        makers.GetMorganGenerator(radius=2, fpSize=N_BITS, atomInvariantsGenerator=roles),
        makers.GetAtomPairGenerator(fpSize=N_BITS),
        makers.GetRDKitFPGenerator(maxPath=5, fpSize=N_BITS, numBitsPerFeature=1),
    )
