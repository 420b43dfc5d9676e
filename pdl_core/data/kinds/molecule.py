"""Molecules, as canonical SMILES."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.data.column import Column
from pdl_core.data.kinds.base import Kind, ReadContext
from pdl_core.data.reading.cell_error import CellError
from pdl_core.data.reading.labels import factorize
from pdl_core.data.reading.values import to_text
from pdl_core.data.spec import listed, settle
from pdl_core.errors import InputError
from pdl_core.molecules import chemistry, fingerprints
from pdl_core.molecules.recognition import is_molecule_column, looks_like_smiles, molecule_column
from pdl_core.phrases import count

_SHOWN = 60
_MOST_SKIPPED = 20


class Molecule(Kind):
    def claims(self, values: pd.Series) -> bool:
        if isinstance(values.dtype, pd.CategoricalDtype):
            return is_molecule_column(values)
        return holds_smiles(values) and chemistry.is_installed()

    def read(self, cells: pd.Series, column: Column, context: ReadContext) -> pd.Series:
        """Text that is no molecule is an error in training. In a model's new rows it stays, for `bad_smiles`."""
        _check_rdkit(column, context)
        codes, labels = factorize(to_text(cells, context.options))
        problems = {}
        for code, text in enumerate(labels[:-1]):
            try:
                labels[code] = chemistry.canonical(text)
            except chemistry.BadSmilesError as error:
                problems[code] = _no_smiles(text, str(error))
        if problems and not column.rdkit:
            bad = np.isin(codes, list(problems))
            more = f" (and {count(bad.sum() - 1, 'more row')})" if bad.sum() > 1 else ""
            advice = f"correct it, or {settle(listed('skip', *cells.index[bad][:_MOST_SKIPPED]))}"
            raise CellError.at(cells[bad], problems[codes[bad][0]] + more, advice)
        return molecule_column(pd.Series(np.array(labels, dtype=object)[codes], cells.index, name=cells.name))

    def learn(self, values: pd.Series, column: Column) -> Column:
        return replace(
            column, levels=tuple(sorted(values.dropna().unique())), rdkit=chemistry.rdkit_version()
        )

    def names(self, column: Column) -> list[str]:
        return [f"{column.name}.{name}" for name in chemistry.DESCRIPTORS]

    def numbers(self, values: pd.Series, column: Column) -> FloatArray:
        codes, molecules = pd.factorize(values)
        return np.vstack([chemistry.describe(molecules), np.full(len(chemistry.DESCRIPTORS), np.nan)])[codes]


def bad_smiles(values: pd.Series) -> np.ndarray:
    """For each of a `Molecule` column's values, why it is no molecule; "" for a molecule or a gap."""
    codes, texts = factorize(values)
    reasons = [why and _no_smiles(text, why) for text in texts[:-1] for why in [chemistry.problem(text)]]
    return np.array([*reasons, ""], dtype=object)[codes]


def _no_smiles(text: str, why: str) -> str:
    return f"{text if len(text) <= _SHOWN else text[:_SHOWN] + '...'!r} is no valid SMILES: {why}"


def packed_fingerprints(values: pd.Series, column: Column) -> FloatArray:
    """A row for each of a `Molecule` column's values. A gap has no fragments."""
    codes, molecules = pd.factorize(values)
    packed = [chemistry.fingerprint(smiles, column.legacy) for smiles in molecules]
    return np.array([*packed, np.zeros(fingerprints.WIDTH)])[codes]


def holds_smiles(values: pd.Series) -> bool:
    """Whether a column looks like molecules, be RDKit installed or not."""
    return values.dtype.kind == "O" and looks_like_smiles(
        str(values.name), [text for text in factorize(values.head(2000))[1] if text]
    )


def _check_rdkit(column: Column, context: ReadContext) -> None:
    if column.rdkit and not chemistry.is_installed():
        raise InputError(
            f"the model reads {column.name!r} with RDKit {column.rdkit}; {chemistry.INSTALL_ADVICE}"
        )
    installed = chemistry.rdkit_version()
    if column.rdkit not in ("", installed):
        context.notices.append(
            f"The model was fitted with RDKit {column.rdkit}, and {installed} may describe molecules "
            f"differently; for the same predictions, pip install rdkit=={column.rdkit}"
        )
