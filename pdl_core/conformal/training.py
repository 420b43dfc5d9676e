"""The rows that a model was given, encoded."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pdl_core.arrays import FloatArray
from pdl_core.data import TableEncoder
from pdl_core.data.encoder import Parsed
from pdl_core.molecules import fingerprints
from pdl_core.outliers import Outlier, find_wild_cells, kept_rows, read_cells
from pdl_core.saving.state import State, floats, indices, part


class Layout(NamedTuple):
    """The encoder's numbers and one-hots, a code for each column of many levels, then packed fingerprints."""

    n_numbers: int
    n_encoded: int
    n_levels: tuple[int, ...] = ()
    n_packed: int = 0
    n_one_hots: int = 0  # of each column of many levels

    @property
    def width(self) -> int:
        """The columns before the packed fingerprints."""
        return self.n_encoded + len(self.n_levels)

    @property
    def full_width(self) -> int:
        return self.width + self.n_packed

    def features(self, table: FloatArray) -> FloatArray:
        """``table`` as `TableEncoder.transform` gives it: without the codes, and with unpacked fingerprints."""
        encoded = table[:, : self.n_encoded]
        return np.hstack([encoded, fingerprints.unpack(table[:, self.width :])]) if self.n_packed else encoded


def layout_of(encoder: TableEncoder) -> Layout:
    n_levels, n_packed = tuple(encoder.many_levels_.values()), len(encoder.molecules_) * fingerprints.WIDTH
    return Layout(len(encoder.scale_), encoder.n_dense_, n_levels, n_packed, encoder.max_levels)


def sources(encoder: TableEncoder) -> list[str]:
    """The user's column behind each column of a table in the encoder's layout."""
    packed = (name for name in encoder.molecules_ for _ in range(fingerprints.WIDTH))
    return [*encoder.feature_sources_[: encoder.n_dense_], *encoder.many_levels_, *packed]


def lay_out(encoder: TableEncoder, rows: Parsed) -> FloatArray:
    """Parsed ``rows`` as a table in the encoder's layout."""
    encoded = encoder.encode_dense(rows)
    return (
        np.hstack([encoded, rows.many, rows.molecules])
        if encoder.many_levels_ or encoder.molecules_
        else encoded
    )


def find_outliers(encoder: TableEncoder, rows: Parsed, y: FloatArray) -> list[Outlier]:
    """The numbers and targets that look like typing errors."""
    typed = np.flatnonzero(np.array(encoder.number_kinds_) != "molecule")  # Nobody types a descriptor.
    return find_wild_cells(rows.numbers[:, typed], y, [encoder.feature_sources_[j] for j in typed])


@dataclass(frozen=True)
class TrainingRows:
    """Every row that was given, in its order."""

    table: FloatArray  # (n, layout.full_width)
    y: FloatArray  # (n,), in the target's units
    wild_cells: list[Outlier]
    complete: NDArray[np.bool_]  # (n_numbers,): whether the column is known to have had no gap

    @classmethod
    def encode(cls, encoder: TableEncoder, rows: Parsed, y: FloatArray, cells: list[Outlier]) -> Self:
        """Encode parsed ``rows``. Those with one of the ``cells`` do not count in the means and scales."""
        if cells:
            encoder.fit_statistics(rows.numbers[kept_rows(cells, len(y))])
        complete = np.isnan(rows.numbers).sum(axis=0) == 0
        return cls(lay_out(encoder, rows), y.copy(), cells, complete)

    @cached_property
    def kept(self) -> NDArray[np.bool_]:
        """False for a row that was left out for a wild cell."""
        return kept_rows(self.wild_cells, len(self.y))

    def get_state(self) -> tuple[dict[str, Any], State]:
        header = {"wild_cells": [list(cell) for cell in self.wild_cells], "complete": self.complete.tolist()}
        return {"training": header}, {"training/table": self.table, "training/y": self.y}

    @classmethod
    def from_state(cls, header: Mapping[str, Any], state: State, layout: Layout) -> Self:
        header, state = header["training"], part("training", state)
        table = floats(state, "table", None, layout.full_width)
        fingerprints.check_packed(table[:, layout.width :])
        for codes, n_levels in zip(table.T[layout.n_encoded : layout.width], layout.n_levels, strict=True):
            indices({"codes": codes}, "codes", None, below=n_levels)
        cells = read_cells(header["wild_cells"], len(table))
        complete = np.array(header["complete"], dtype=bool).reshape(layout.n_numbers)
        return cls(table, floats(state, "y", len(table)), cells, complete)
