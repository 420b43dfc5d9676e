"""From SMILES to numbers, through RDKit."""

from collections.abc import Sequence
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


def scaffold(smiles: str) -> str:
    """The Bemis-Murcko scaffold, without stereochemistry. All molecules without a ring share ""."""
    molecule = _parse(canonical(smiles))
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    return str(MurckoScaffoldSmiles(mol=molecule, includeChirality=False))


def describe(molecules: Sequence[str]) -> FloatArray:
    """Whole-molecule descriptors of canonical SMILES, of shape (n_molecules, len(DESCRIPTORS))."""
    return np.array([_descriptors(smiles) for smiles in molecules]).reshape(-1, len(DESCRIPTORS))


@lru_cache(maxsize=2**13)
def fingerprint(smiles: str) -> FloatArray:
    """The packed count fingerprints of a canonical SMILES."""
    molecule = _parse(smiles)
    return pack(np.concatenate([maker.GetCountFingerprintAsNumPy(molecule) for maker in _generators()]))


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
