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
from pdl_core.outliers import Outlier, kept_rows, read_cells, read_codes, screen_cells
from pdl_core.saving.state import State, floats, indices, nest, pack_json, part, unpack_json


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


@dataclass(frozen=True)
class TrainingRows:
    """Every row that was given, in its order."""

    table: FloatArray  # (n, layout.full_width), with each wild cell at the end of its column's range
    y: FloatArray  # (n,): the targets as given
    fit_y: FloatArray  # (n,): the same, with those of wild rows bounded
    kept: NDArray[np.bool_]  # (n,): whether the model was fitted on the row
    names: list[str]  # what messages call each row
    wild_cells: list[Outlier]
    codes: dict[int, float]  # by number column, the value that stands for a missing one
    complete: NDArray[np.bool_]  # (n_numbers,): whether the column is known to have had no gap
    pending: FloatArray  # (m, layout.full_width): rows that have no result yet

    @classmethod
    def encode(
        cls,
        encoder: TableEncoder,
        rows: Parsed,
        y: FloatArray,
        names: list[str],
        drop_wild: bool | str,
        pending: Any,
    ) -> Self:
        """Encode parsed ``rows``. Codes and wild rows do not count in the encoder's means and scales."""
        numbers, cells, codes, kept = screen_cells(
            rows.numbers, y, typed_columns(encoder), drop_wild, names.__getitem__, encoder.schema_.dates
        )
        if cells or codes:
            encoder.fit_statistics(numbers[kept_rows(cells, len(y))])
        table = lay_out(encoder, rows._replace(numbers=numbers))
        waiting = table[:0]
        if pending is not None and len(pending):
            parsed = encoder.parse(pending, quiet=True)
            waiting = lay_out(encoder, parsed)[(parsed.unreadable == "") & (parsed.many >= 0).all(axis=1)]
        complete = np.asarray(~np.isnan(numbers).any(axis=0))
        return cls(table, y.copy(), y.copy(), kept, names, cells, codes, complete, waiting)

    @cached_property
    def trusted(self) -> NDArray[np.bool_]:
        """False for a row with a wild cell."""
        return kept_rows(self.wild_cells, len(self.y))

    def get_state(self) -> tuple[dict[str, Any], State]:
        header = {
            "wild_cells": [list(cell) for cell in self.wild_cells],
            "codes": [list(pair) for pair in self.codes.items()],
            "complete": self.complete.tolist(),
        }
        arrays = {name: getattr(self, name) for name in ("table", "y", "fit_y", "kept")}
        arrays |= {"pending": self.pending} if len(self.pending) else {}
        return {"training": header}, nest("training", arrays | {"names": pack_json(self.names)})

    @classmethod
    def from_state(cls, header: Mapping[str, Any], state: State, layout: Layout) -> Self:
        header, state = header["training"], part("training", state)
        table = floats(state, "table", None, layout.full_width)
        fingerprints.check_packed(table[:, layout.width :])
        for codes, n_levels in zip(table.T[layout.n_encoded : layout.width], layout.n_levels, strict=True):
            indices({"codes": codes}, "codes", None, below=n_levels)
        if len(names := [str(name) for name in unpack_json(state["names"])]) != (n := len(table)):
            raise ValueError("the rows' names are not one for each row")
        return cls(
            table,
            floats(state, "y", n),
            floats(state, "fit_y", n),
            indices(state, "kept", n, below=2).astype(bool),
            names,
            read_cells(header["wild_cells"], n),
            read_codes(header["codes"], layout.n_numbers),
            np.array(header["complete"], dtype=bool).reshape(layout.n_numbers),
            floats(state, "pending", None, layout.full_width) if "pending" in state else table[:0],
        )


def typed_columns(encoder: TableEncoder) -> dict[int, str]:
    """The names of the number columns, by position, without molecules' descriptors, which nobody types."""
    return {
        j: encoder.feature_sources_[j] for j, kind in enumerate(encoder.number_kinds_) if kind != "molecule"
    }
