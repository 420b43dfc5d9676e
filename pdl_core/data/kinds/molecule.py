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
from pdl_core.errors import InputError
from pdl_core.molecules import chemistry, fingerprints
from pdl_core.molecules.recognition import is_molecule_column, looks_like_smiles, molecule_column
from pdl_core.phrases import count

_SHOWN = 60


class Molecule(Kind):
    def claims(self, values: pd.Series) -> bool:
        if isinstance(values.dtype, pd.CategoricalDtype):
            return is_molecule_column(values)
        return holds_smiles(values) and chemistry.is_installed()

    def read(self, cells: pd.Series, column: Column, context: ReadContext) -> pd.Series:
        _check_rdkit(column, context)
        codes, labels = factorize(to_text(cells, context.options))
        problems = {}
        for code, text in enumerate(labels[:-1]):
            try:
                labels[code] = chemistry.canonical(text)
            except chemistry.BadSmilesError as error:
                shown = text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."
                problems[code] = f"{shown!r} is no valid SMILES: {error}"
        if problems:
            bad = np.isin(codes, list(problems))
            more = f" (and {count(bad.sum() - 1, 'more row')})" if bad.sum() > 1 else ""
            raise CellError.at(cells[bad], problems[codes[bad][0]] + more)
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


def packed_fingerprints(values: pd.Series) -> FloatArray:
    """A row for each of a `Molecule` column's values. A gap has no fragments."""
    codes, molecules = pd.factorize(values)
    return np.array([*map(chemistry.fingerprint, molecules), np.zeros(fingerprints.WIDTH)])[codes]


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
