"""Which new rows are unlike the training rows, and why."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.conformal.estimate import Target
from pdl_core.conformal.point_model import ModelOutput
from pdl_core.conformal.training_range import FAR, TrainingRange
from pdl_core.conformal.unseen import RARE, UnseenValues
from pdl_core.data import InputNotice, TableEncoder
from pdl_core.data.encoder import Parsed
from pdl_core.data.schema import notify
from pdl_core.dnnr.neighbors import NeighborIndex, build_index
from pdl_core.phrases import count

_LEAST_MARGIN, _MOST_MARGIN = 0.2, 2.0  # beyond a column's range, as shares of it
_RANGE_MARGIN = 0.5  # where only the range is known
_CAPPED_WEIGHT = 0.2
_MOST_REASONS = 3
_SAMPLE_ROWS = 1000

Reasons = Iterator[tuple[int, str]]


class UnusualRowsWarning(InputNotice):
    """Some rows are unlike the training rows, or their predictions were capped."""


@dataclass(frozen=True)
class Flagger:
    """Compares new rows with the range, spread and levels of each training column."""

    table: FloatArray | None  # the training rows, laid out
    encoder: TableEncoder
    training_range: TrainingRange
    columns: IntArray | None  # those that the model relies on
    target: Target
    unseen: UnseenValues

    def flag(self, parsed: Parsed, X: FloatArray, output: ModelOutput) -> list[str]:
        """Each row's reasons, and a warning that counts the rows. ``X`` is the ``parsed`` rows, laid out."""
        numbers = parsed.numbers
        found: dict[int, list[str]] = {}
        unknown = ((row, reason) for rows, reason, _ in self.unseen.find(parsed, X) for row in rows.tolist())
        for row, reason in chain(self._fractions(numbers), self._outside(numbers), unknown):
            found.setdefault(row, []).append(reason)
        for row in self._far(X, output).tolist():
            found.setdefault(row, ["far from every training row"])
        capped = dict(self._capped(output))
        for row in np.flatnonzero(parsed.unreadable).tolist():
            found[row] = [parsed.unreadable[row]]
            capped.pop(row, None)
        flags = [""] * len(X)
        for row in found.keys() | capped.keys():
            listed = found.get(row, [])
            if len(listed) > _MOST_REASONS:
                listed = [*listed[:_MOST_REASONS], "and more"]
            flags[row] = "; ".join(filter(None, [*listed, capped.get(row)]))
        if found or capped:
            _warn_of_unusual(flags, len(found), len(capped))
        return flags

    @cached_property
    def _numbers(self) -> FloatArray:
        """The training rows' numbers in their own units, with the median in each gap. Without rows, their range."""
        ends = self.training_range.ranges[:2]
        standard = ends if self.table is None else self.table[:, : ends.shape[1]]
        return standard * self.encoder.scale_ + self.encoder.mean_

    @cached_property
    def _bounds(self) -> tuple[FloatArray, FloatArray]:
        """The ranges, widened by as much as the training rows themselves step outside one another's."""
        ordered = np.sort(self._numbers, axis=0)
        steps = np.zeros(len(ordered))
        for rows, end, last, other in (
            (self._numbers.argmin(axis=0), *ordered[[0, 1, -1]]),
            (self._numbers.argmax(axis=0), *ordered[[-1, -2, 0]]),
        ):
            rest = np.maximum(np.abs(last - other), 1e-9 * self.encoder.scale_)
            np.maximum.at(steps, rows, np.abs(end - last) / rest)
        margins = np.full(ordered.shape[1], max(np.quantile(steps, 1 - RARE, method="lower"), _LEAST_MARGIN))
        used = slice(None) if self.columns is None else self.columns[self.columns < len(margins)]
        margins[used] = np.minimum(margins[used], _RANGE_MARGIN if self.table is None else _MOST_MARGIN)
        slack = margins * np.maximum(ordered[-1] - ordered[0], 1e-9 * self.encoder.scale_)
        return ordered[0] - slack, ordered[-1] + slack

    @cached_property
    def _names(self) -> list[str]:
        """The number columns' names come first. A molecule's descriptors have their own."""
        return list(self.encoder.get_feature_names_out())

    def _far(self, X: FloatArray, output: ModelOutput) -> IntArray:
        """The rows that are far from every training row, by the model's own distances if it has any."""
        if self.training_range.far or self.table is None:
            return np.flatnonzero(output.distance > self.training_range.far + 1e-9)
        (indexes, far), rows = self._nearest, np.arange(len(X))
        for index in indexes:
            if len(rows):
                rows = rows[index.query(X[rows, : self.encoder.n_dense_], 1)[0][:, 0] > far]
        return rows

    @cached_property
    def _nearest(self) -> tuple[list[NeighborIndex], float]:
        """A sample of the training rows, which clears most rows quickly; all of them; and what counts as far."""
        distinct = np.unique(np.asarray(self.table)[:, : self.encoder.n_dense_], axis=0)
        sample, whole = distinct[:: 1 + len(distinct) // _SAMPLE_ROWS], build_index(distinct)
        gaps = whole.query(sample, min(2, len(distinct)))[0][:, -1]
        return [build_index(sample), whole], FAR * float(np.quantile(gaps, 0.99)) + 1e-9

    def _outside(self, numbers: FloatArray) -> Reasons:
        low, high = self._numbers.min(axis=0), self._numbers.max(axis=0)
        outside = (numbers < self._bounds[0]) | (numbers > self._bounds[1])
        for row, j in np.argwhere(outside & (outside.cumsum(axis=1) <= _MOST_REASONS + 1)).tolist():
            value, least, most = (self._show(j, value) for value in (numbers[row, j], low[j], high[j]))
            seen = f"was always {least}" if least == most else f"ran from {least} to {most}"
            yield row, f"{self._names[j]} is {value}, and {seen} in training"

    def _fractions(self, numbers: FloatArray) -> Reasons:
        """Values between 0 and 1 in a column of percentages: one that has no such values, or a whole batch."""
        small, seen = (numbers > 0) & (numbers < 1), self._numbers
        for j in np.flatnonzero(small.any(axis=0) & (self.table is not None)).tolist():
            positive = seen[seen[:, j] > 1e-9, j]
            if seen[:, j].min() < -1e-9 or not 10 < seen[:, j].max() < 100.001 or np.median(positive) < 5:
                continue
            chance = (np.count_nonzero(positive < 1) + 1) / (len(positive) + 1)
            batch = np.nanmax(numbers[:, j]) <= 1 and chance ** small[:, j].sum() < 1e-4
            for row in np.flatnonzero(small[:, j] & (batch | (numbers[:, j] < positive.min() / 2))).tolist():
                yield (
                    row,
                    f"{self._names[j]} is {numbers[row, j]:.4g}, perhaps a fraction for a percentage",
                )

    def _capped(self, output: ModelOutput) -> Reasons:
        free, kept = output.prediction, self.target.clip(output.prediction)
        for row in np.flatnonzero(output.capped > _CAPPED_WEIGHT).tolist():
            yield row, "capped: the trend leads beyond the training targets"
        for row in np.flatnonzero(np.abs(free - kept) > 1e-6 * self.target.scale).tolist():
            yield row, f"capped at the target's limit, {kept[row]:.7g}"

    def _show(self, j: int, value: float) -> str:
        if self.encoder.number_kinds_[j] == "date" and abs(value) < 100_000:
            return str(pd.Timestamp(round(value, 4), unit="D").date())
        return f"{0.0 if abs(value) < 1e-12 * self.encoder.scale_[j] else value:.6g}"


def _warn_of_unusual(flags: list[str], n_unlike: int, n_capped: int) -> None:
    """Count the flagged rows in one notice."""
    findings = [f"{n_unlike:,} {'is' if n_unlike == 1 else 'are'} unlike the training rows"] * bool(n_unlike)
    findings += [f"{n_capped:,} had {'its' if n_capped == 1 else 'their'} prediction capped"] * bool(n_capped)
    sentence = (
        f"Of {count(len(flags), 'row')}, {' and '.join(findings)} (the first: {next(filter(None, flags))}). "
        "Trust these less; predict --flags or flags=True gives each row's reason."
    )
    notify([sentence], UnusualRowsWarning)
