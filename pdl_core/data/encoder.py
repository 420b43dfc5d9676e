"""From a table to the finite matrix that the models take, with statistics of the training rows only."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from pdl_core.arrays import FloatArray
from pdl_core.data.reading.values import infer_type, label, to_days, to_numbers
from pdl_core.data.spec import ReadOptions
from pdl_core.errors import InputError

_VERSION = 1
_LIMIT = 1e15  # on a standardised value, so that its square is finite even in float32


class TableEncoder(TransformerMixin, BaseEstimator):
    """Impute and standardise numbers and dates, and one-hot encode everything else.

    A missing number becomes the training median. A missing category is a level of its own. A level that
    training did not see, or that is too rare to get a column, is all zeros. The output has the number
    columns first, then the one-hot columns, each in the input's order.

    Parameters
    ----------
    max_levels : int, default=32
        The most one-hot columns for one input column; the most frequent levels get them.

    Attributes
    ----------
    feature_sources_ : list of str, of length n_output_features
        The input column behind each output column. An array's columns are called x0, x1, ...
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Set when the input has text column names. Later tables are then matched by name.
    """

    def __init__(self, max_levels: int = 32) -> None:
        self.max_levels = max_levels

    def fit(self, X: Any, y: Any = None, *, schema: Any = None) -> "TableEncoder":
        """Learn the types, medians, scales and levels of ``X``, of shape (n_rows, n_features)."""
        if not isinstance(self.max_levels, int | np.integer) or self.max_levels < 1:
            raise InputError(f"max_levels must be a positive whole number, not {self.max_levels!r}")
        table = _as_table(X)
        named = isinstance(table, pd.DataFrame) and all(isinstance(name, str) for name in table.columns)
        names = list(table.columns) if named else [f"x{j}" for j in range(table.shape[1])]
        kinds = ["number"] * len(names)
        levels = {}
        for j in _not_plain_numbers(table):
            column = table.iloc[:, j]
            kind = _convert(infer_type, column).dtype.kind
            kinds[j] = "number" if kind in "biuf" else "date" if kind == "M" else "nominal"
            if kinds[j] == "nominal":
                levels[names[j]] = _frequent_levels(column, self.max_levels)
        self._set_columns(names, named, kinds, levels)
        self._fill, self._mean, self._scale = _statistics(self._numbers(table))
        self.schema_ = schema
        return self

    def fit_transform(self, X: Any, y: Any = None, *, schema: Any = None) -> FloatArray:
        """`fit`, and encode the same rows."""
        return self.fit(X, y, schema=schema)._encode(X)

    def adopt_source(self, schema: Any) -> None:
        """Read new rows as the source of the training rows was read."""
        self.schema_ = schema

    def transform(self, X: Any) -> FloatArray:
        """Encode ``X`` as a finite float64 matrix of shape (n_rows, n_output_features)."""
        check_is_fitted(self)
        return self._encode(self.schema_.apply(X) if self.schema_ and isinstance(X, pd.DataFrame) else X)

    def _encode(self, X: Any) -> FloatArray:
        table = self._in_fitted_order(_as_table(X))
        numbers = self._numbers(table)
        encoded = np.zeros((len(table), len(self.feature_sources_)))
        with np.errstate(over="ignore"):
            standard = (np.where(np.isnan(numbers), self._fill, numbers) - self._mean) / self._scale
        start = numbers.shape[1]
        encoded[:, :start] = np.clip(standard, -_LIMIT, _LIMIT)
        for name, levels in self._levels.items():
            codes, labels = _factorize(pd.DataFrame(table).iloc[:, self._names.index(name)])
            places = {level: start + offset for offset, level in enumerate(levels)}
            place = np.array([places.get(text, -1) for text in labels])[codes]
            rows = np.flatnonzero(place >= 0)
            encoded[rows, place[rows]] = 1.0
            start += len(levels)
        return encoded

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The output columns' names: a number column's own, and ``column=level`` for a one-hot column."""
        check_is_fitted(self)
        shown = dict(zip(self._names, self._names if input_features is None else input_features, strict=True))
        one_hot = [f"{shown[name]}={level}" for name, levels in self._levels.items() for level in levels]
        return np.array([*(shown[self._names[j]] for j in self._numeric), *one_hot], dtype=object)

    def get_state(self) -> dict[str, Any]:
        """The fitted encoder as plain values, for JSON."""
        check_is_fitted(self)
        return {
            "version": _VERSION,
            "max_levels": int(self.max_levels),
            "names": list(self._names),
            "named": hasattr(self, "feature_names_in_"),
            "kinds": list(self._kinds),
            "levels": [list(levels) for levels in self._levels.values()],
            "statistics": [self._fill.tolist(), self._mean.tolist(), self._scale.tolist()],
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "TableEncoder":
        """Rebuild a fitted encoder from `get_state`."""
        if state.get("version") != _VERSION:
            raise InputError(f"the encoder has version {state.get('version')!r}; upgrade pdlab to read it")
        try:
            encoder = cls(state["max_levels"])
            names, kinds = list(state["names"]), list(state["kinds"])
            nominal = [name for name, kind in zip(names, kinds, strict=True) if kind == "nominal"]
            encoder._set_columns(
                names, state["named"], kinds, dict(zip(nominal, state["levels"], strict=True))
            )
            statistics = np.array(state["statistics"], dtype=float).reshape(3, len(encoder._numeric))
            if not np.isfinite(statistics).all() or (statistics[2] <= 0).any():
                raise ValueError("its statistics are out of range")
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the saved encoder is damaged ({error})") from None
        encoder._fill, encoder._mean, encoder._scale = statistics
        encoder.schema_ = None
        return encoder

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _set_columns(
        self, names: list[str], named: bool, kinds: list[str], levels: dict[str, list[str]]
    ) -> None:
        self._names, self._kinds, self._levels = names, kinds, levels
        self._numeric = [j for j, kind in enumerate(kinds) if kind != "nominal"]
        self.n_features_in_ = len(names)
        self.feature_sources_ = [names[j] for j in self._numeric] + [
            name for name in levels for _ in levels[name]
        ]
        if named:
            self.feature_names_in_ = np.array(names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _in_fitted_order(self, table: Any) -> Any:
        if hasattr(self, "feature_names_in_") and isinstance(table, pd.DataFrame):
            names = list(table.columns)
            if names != self._names and any(isinstance(name, str) for name in names):
                if lacking := [name for name in self._names if name not in names]:
                    raise InputError(f"the table lacks the column {', '.join(map(repr, lacking))}")
                return table[self._names]
        if table.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return table

    def _numbers(self, table: Any) -> FloatArray:
        """The number and date columns, with NaN for missing values."""
        if len(self._numeric) < self.n_features_in_:
            table = pd.DataFrame(table).iloc[:, self._numeric]
        if _not_plain_numbers(table):
            converters = [to_days if self._kinds[j] == "date" else to_numbers for j in self._numeric]
            table = np.column_stack([_convert(to, table.iloc[:, j]) for j, to in enumerate(converters)])
        # One memory order, so that sums round the same way for a frame and for an array.
        numbers = np.ascontiguousarray(table, dtype=np.float64)
        if np.isinf(numbers).any():
            row, j = np.argwhere(np.isinf(numbers))[0]
            raise InputError(f"column {self._names[self._numeric[j]]!r} holds infinity at position {row}")
        return numbers


def _as_table(X: Any) -> Any:
    """A frame, or an array of plain numbers."""
    if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        array = check_array(X, dtype=None, ensure_all_finite=False)
        return array if array.dtype.kind in "biuf" else pd.DataFrame(array).infer_objects()
    if 0 in X.shape:
        raise InputError(f"the table has {X.shape[0]} rows and {X.shape[1]} columns")
    if X.columns.has_duplicates:
        raise InputError(f"two columns are called {X.columns[X.columns.duplicated()][0]!r}")
    return X


def _convert(converter: Callable[[pd.Series, ReadOptions], pd.Series], column: pd.Series) -> pd.Series:
    """Convert as a file's column is converted, but with advice that suits a table in memory."""
    try:
        return converter(column, ReadOptions())
    except InputError as error:
        cause = re.sub(r"; (correct|add ::).*", "", str(error))
        raise InputError(
            f"{cause}; correct it, or give the column a number, date or category dtype"
        ) from None


def _not_plain_numbers(table: Any) -> list[int]:
    if not isinstance(table, pd.DataFrame):
        return []
    return [
        j
        for j, dtype in enumerate(table.dtypes)
        if not (isinstance(dtype, np.dtype) and dtype.kind in "biuf")
    ]


def _factorize(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Codes into a list of labels, whose last is "" for a missing value."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.array.codes, column.array.categories
    else:
        codes, values = pd.factorize(column.map(label) if column.dtype == object else column)
    return np.where(codes < 0, len(values), codes.astype(np.intp)), [*map(label, values.tolist()), ""]


def _frequent_levels(column: pd.Series, limit: int) -> list[str]:
    codes, labels = _factorize(column)
    counts: Counter[str] = Counter()
    for text, count in zip(labels, np.bincount(codes, minlength=len(labels)).tolist(), strict=True):
        counts[text] += count
    return sorted(sorted(+counts, key=lambda text: (-counts[text], text))[:limit])


def _statistics(numbers: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each column's median, and its mean and standard deviation once that median fills the gaps."""
    ordered = np.sort(numbers, axis=0)  # NaN sorts last
    present = (~np.isnan(numbers)).sum(axis=0)
    columns = np.arange(numbers.shape[1])
    median = np.nan_to_num(ordered[(present - 1) // 2, columns] / 2 + ordered[present // 2, columns] / 2)
    filled = np.where(np.isnan(numbers), median, numbers)
    unit = np.ldexp(0.5, np.frexp(np.abs(filled).max(axis=0))[1])  # a power of two: exact, and no overflow
    filled /= unit
    spread = filled.std(axis=0)
    return median, filled.mean(axis=0) * unit, np.where(spread > 1e-14, spread * unit, np.maximum(unit, 1.0))
