"""From a table to the finite matrix that the models take, with statistics of the training rows only."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.data.column import Column
from pdl_core.data.encoder_fitting import (
    frequent_levels,
    number_block,
    statistics,
    training_values,
    with_levels_and_ranges,
)
from pdl_core.data.encoder_state import VERSION, read_state
from pdl_core.data.inputs import array_as_frame, as_table, check_array_input
from pdl_core.data.kinds import KINDS
from pdl_core.data.kinds.levels import MAX_LEVELS
from pdl_core.data.kinds.molecule import bad_smiles, packed_fingerprints
from pdl_core.data.reading.cell_error import in_memory
from pdl_core.data.reading.labels import factorize
from pdl_core.data.schema import Schema, notify
from pdl_core.errors import InputError
from pdl_core.molecules import fingerprints
from pdl_core.phrases import listing

_LIMIT = 1e15  # on a standardised value, so that its square is finite even in float32
_MOST_NOTICES = 3  # of missing numbers; more columns share one
UNSEEN, EMPTY = -1, -2


class Parsed(NamedTuple):
    """Rows in the training units, before anything is filled or scaled."""

    numbers: FloatArray  # (n, n_numbers), with NaN for a missing value
    levels: IntArray  # (n, n_nominal): the place among a column's one-hot levels; else UNSEEN or EMPTY
    many: IntArray  # (n, len(many_levels_)): the place among all its levels and then the gap, or -1
    molecules: FloatArray  # (n, len(molecules_) * fingerprints.WIDTH): packed fingerprints
    unreadable: np.ndarray  # (n,): why the row must get no prediction, such as a bad SMILES; else ""

    def take(self, rows: Any) -> "Parsed":
        return Parsed(*(part[rows] for part in self))


class TableEncoder(TransformerMixin, BaseEstimator):
    """Impute and standardise numbers and dates, and one-hot encode everything else.

    A missing number becomes the training median. A missing category is a level of its own. A level that
    training did not see, or that is too rare to get a column, is all zeros. The output has the number
    columns first, then the one-hot columns, each in the input's order. A column of SMILES adds its
    descriptors to the numbers, and its Morgan counts, as they are, at the end.

    Columns get their roles as in a file: ids, free text and empty columns are left out, and spellings of a
    level that differ only in case or spaces are merged (`keep_columns` prevents both). New rows are brought
    to the training columns' names, units, date orders and spellings. What is assumed, each unseen level, and
    each gap in a column that had none in training, is an `InputNotice` warning.

    Parameters
    ----------
    max_levels : int, default=32
        The most one-hot columns for one input column; the most frequent levels get them.

    Attributes
    ----------
    schema_ : Schema
        What each column means. An array's columns are called x0, x1, ...
    notices_ : list of str
        What `fit` assumed. It is not saved.
    feature_sources_ : list of str, of length n_output_features
        The input column behind each output column.
    number_kinds_ : list of str
        The kind of the column behind each standardised output column.
    fill_, mean_, scale_ : ndarray of shape (len(number_kinds_),)
    many_levels_ : dict of str to int
        The columns with more than ``max_levels`` levels, and how many they have, counting the gap.
    molecules_ : list of str
        The columns of SMILES.
    n_dense_ : int
        The output columns before the Morgan counts.
    n_features_in_ : int
        The columns that `fit` was given, with those that it left out.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Set when the input has text column names.

    Examples
    --------
    >>> encoder = TableEncoder().fit(pd.DataFrame({"mass": ["1 kg", "3 kg"], "city": ["Oslo", "Rome"]}))
    >>> encoder.transform([{"city": "rome", "mass": "4 kg"}])
    array([[2., 0., 1.]])
    """

    def __init__(self, max_levels: int = MAX_LEVELS) -> None:
        self.max_levels = max_levels

    def fit(self, X: Any, y: Any = None, *, schema: Schema | None = None) -> Self:
        """Learn the types, units, medians, scales and levels of ``X``, of shape (n_rows, n_features).

        With a `Dataset`'s ``X``, pass its ``schema``: new rows are then read as its source was.
        """
        self.fit_parse(X, schema=schema)
        return self

    def fit_transform(self, X: Any, y: Any = None, *, schema: Schema | None = None) -> FloatArray:
        """`fit`, and encode the same rows."""
        return self.encode(self.fit_parse(X, schema=schema))

    def transform(self, X: Any) -> FloatArray:
        """Encode ``X`` as a finite float64 matrix of shape (n_rows, n_output_features)."""
        rows = self.parse(X)
        if len(bad := np.flatnonzero(rows.unreadable)):
            raise InputError(f"the row at position {bad[0]} cannot be encoded: {rows.unreadable[bad[0]]}")
        return self.encode(rows)

    def fit_parse(self, X: Any, *, schema: Schema | None = None) -> Parsed:
        """`fit`, and `parse` the same rows."""
        if not isinstance(self.max_levels, int | np.integer) or self.max_levels < 1:
            raise InputError(f"max_levels must be a positive whole number, not {self.max_levels!r}")
        schema, values, self.notices_ = training_values(as_table(X), schema)
        notify(self.notices_)
        schema = with_levels_and_ranges(schema, values)
        nominal = (column.name for column in schema.features if KINDS[column.role].one_hot)
        self._set_columns(schema, [frequent_levels(values[name], self.max_levels) for name in nominal])
        rows = self._parse(values, np.full(len(values), "", dtype=object), [])
        self.fit_statistics(rows.numbers)
        return rows

    def fit_statistics(self, numbers: FloatArray) -> None:
        """Learn the fill, mean and scale from some rows' `Parsed.numbers`."""
        self.fill_, self.mean_, self.scale_ = statistics(numbers)

    def parse(self, X: Any, *, quiet: bool = False) -> Parsed:
        """The first half of `transform`, which reads the rows and gives the notices."""
        check_is_fitted(self)
        table, schema = as_table(X), self.schema_
        if isinstance(table, np.ndarray):
            check_array_input(table, [column.name for column in schema.inputs], type(self).__name__)
            table, schema = array_as_frame(table, schema)
        with in_memory():
            values, notices = schema.convert(table)
        rows = self._parse(values, self._take_out_bad_smiles(values, notices), notices)
        notify([] if quiet else notices)
        return rows

    def encode(self, rows: Parsed) -> FloatArray:
        """The second half of `transform`."""
        dense = self.encode_dense(rows)
        return np.hstack([dense, fingerprints.unpack(rows.molecules)]) if self.molecules_ else dense

    def encode_dense(self, rows: Parsed) -> FloatArray:
        """`encode` without the Morgan counts."""
        encoded = np.zeros((len(rows.numbers), self.n_dense_))
        start = rows.numbers.shape[1]
        encoded[:, :start] = self.standardise(rows.numbers)
        for places, levels in zip(rows.levels.T, self._levels, strict=True):
            known = np.flatnonzero(places >= 0)
            encoded[known, start + places[known]] = 1.0
            start += len(levels)
        return encoded

    def standardise(self, numbers: FloatArray) -> FloatArray:
        """The number columns of `encode`, from those of `parse`."""
        with np.errstate(over="ignore"):
            standard = (np.where(np.isnan(numbers), self.fill_, numbers) - self.mean_) / self.scale_
        return np.clip(standard, -_LIMIT, _LIMIT)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The output columns' names: a number column's own, and ``column=level`` for a one-hot column."""
        check_is_fitted(self)
        names = [column.name for column in self.schema_.inputs]
        shown = dict(zip(names, names if input_features is None else input_features, strict=True))
        numbers = (KINDS[one.role].names(replace(one, name=shown[one.name])) for one in self._numeric)
        one_hot = zip(self._nominal, self._levels, strict=True)
        levels = ([f"{shown[column.name]}={level}" for level in levels] for column, levels in one_hot)
        bits = ([f"{shown[name]}.morgan{j}" for j in range(fingerprints.N_BITS)] for name in self.molecules_)
        return np.array([name for some in (*numbers, *levels, *bits) for name in some], dtype=object)

    def get_state(self) -> dict[str, Any]:
        """The fitted encoder as plain values, for JSON."""
        check_is_fitted(self)
        return {
            "version": VERSION,
            "max_levels": int(self.max_levels),
            "schema": self.schema_.to_dict(),
            "levels": [list(levels) for levels in self._levels],
            "statistics": [self.fill_.tolist(), self.mean_.tolist(), self.scale_.tolist()],
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Rebuild a fitted encoder from `get_state`, of this release or an earlier one."""
        max_levels, schema, levels, saved = read_state(state)
        encoder = cls(max_levels)
        encoder.notices_ = []
        encoder._set_columns(schema, levels)
        encoder.fill_, encoder.mean_, encoder.scale_ = saved
        return encoder

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _set_columns(self, schema: Schema, levels: list[list[str]]) -> None:
        self.schema_, self._levels = schema, levels
        self._nominal = [column for column in schema.features if KINDS[column.role].one_hot]
        self._numeric = [column for column in schema.features if not KINDS[column.role].one_hot]
        sources = [column for column in self._numeric for _ in KINDS[column.role].names(column)]
        self.number_kinds_ = [column.role for column in sources]
        sources += [column for column, own in zip(self._nominal, levels, strict=True) for _ in own]
        self.molecules_ = [column.name for column in self._numeric if column.role == "molecule"]
        self.n_dense_ = len(sources)
        self.feature_sources_ = [column.name for column in sources]
        self.feature_sources_ += [name for name in self.molecules_ for _ in range(fingerprints.N_BITS)]
        self.many_levels_ = {
            column.name: len(column.levels) + 1
            for column in self._nominal
            if len(column.levels) > self.max_levels
        }
        self.n_features_in_ = len(schema.inputs)
        self.__dict__.pop("feature_names_in_", None)
        if schema.labels == "text":
            self.feature_names_in_ = np.array([column.name for column in schema.inputs], dtype=object)

    def _take_out_bad_smiles(self, values: pd.DataFrame, notices: list[str]) -> np.ndarray:
        """Make them gaps in ``values``, and return `Parsed.unreadable`."""
        unreadable = np.full(len(values), "", dtype=object)
        for name in self.molecules_:
            reasons = bad_smiles(values[name])
            if (bad := reasons != "").any():
                values[name], unreadable[bad] = values[name].mask(bad), reasons[bad]
                notices.append(f"{name!r} cannot be read in {_share(bad)}; {reasons[bad][0]}.")
        return unreadable

    def _parse(self, values: pd.DataFrame, unreadable: np.ndarray, notices: list[str]) -> Parsed:
        numbers = _numbers(values, self._numeric)
        usual = {column.name for column in self._numeric if column.had_gaps}
        watched = np.array([name not in usual for name in self.feature_sources_[: numbers.shape[1]]], bool)
        notices += _gap_notices(
            np.isnan(numbers) & watched & (unreadable == "")[:, None], self.feature_sources_
        )
        levels, many = [], []
        for column, frequent in zip(self._nominal, self._levels, strict=True):
            codes, labels = factorize(values[column.name])
            levels.append(_places(labels, frequent)[codes])
            among_all = _places(labels, [*column.levels, ""])[codes]
            if column.name in self.many_levels_:
                many.append(among_all)
            if (new := among_all == UNSEEN).any():
                example = labels[codes[new][0]]
                notices.append(
                    f"{column.name!r} has a level that training never saw in {_share(new)}: {example!r}."
                )
            if (empty := among_all == len(column.levels)).any() and not (column.had_gaps or "" in frequent):
                notices.append(f"{column.name!r} is empty in {_share(empty)}, and never was in training.")
        places, many_places = (np.array(part, np.int64).reshape(-1, len(values)).T for part in (levels, many))
        packed = [
            packed_fingerprints(values[one.name], one) for one in self._numeric if one.role == "molecule"
        ]
        return Parsed(
            numbers, places, many_places, np.hstack([np.empty((len(values), 0)), *packed]), unreadable
        )


def _numbers(values: pd.DataFrame, columns: list[Column]) -> FloatArray:
    if all(column.role == "number" for column in columns):
        names = {column.name for column in columns}
        numbers = number_block(values, [j for j, name in enumerate(values.columns.tolist()) if name in names])
    else:
        numbers = np.hstack([KINDS[column.role].numbers(values[column.name], column) for column in columns])
    return np.array(numbers, order="C")  # One memory order, so that sums round the same way for any input.


def _gap_notices(gaps: np.ndarray, sources: list[str]) -> list[str]:
    by_name = {sources[j]: gaps[:, j] for j in np.flatnonzero(gaps.any(axis=0))}
    if len(by_name) > _MOST_NOTICES:
        names, rows = listing(map(repr, by_name)), _share(gaps.sum(axis=1) > 0)
        return [f"Values of {names} are missing in {rows}; the training medians are used."]
    return [
        f"{name!r} is missing in {_share(rows)}; the training median is used."
        for name, rows in by_name.items()
    ]


def _share(rows: np.ndarray) -> str:
    """``2 of 9 rows``; for a table of one row, ``this row``."""
    return f"{rows.sum():,} of {len(rows):,} rows" if len(rows) > 1 else "this row"


def _places(labels: list[str], levels: list[str]) -> IntArray:
    places = {"": EMPTY} | {level: place for place, level in enumerate(levels)}
    return np.array([places.get(text, UNSEEN) for text in labels])
