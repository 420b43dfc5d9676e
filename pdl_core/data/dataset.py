"""The one type that every source produces, and the checks that a table passes to become one."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.data.reading.values import to_numbers, to_text
from pdl_core.data.roles import assign_roles, find_target
from pdl_core.data.schema import Schema
from pdl_core.data.spec import DataSpec
from pdl_core.data.table import Table
from pdl_core.errors import InputError

MIN_ROWS = 10


@dataclass(frozen=True, eq=False)
class Dataset:
    """A regression problem, ready to be split into folds.

    Attributes
    ----------
    name
        The name in results.
    X : DataFrame of shape (n_rows, n_features)
        Nominal columns have the category dtype. All others are float64 with NaN for a missing value:
        numbers, ordinal ranks, and dates as days since 1970.
    y : ndarray of shape (n_rows,)
        The target: float64, finite and not constant.
    target
        The target column's name.
    groups : ndarray of shape (n_rows,), or None
        Rows with equal values belong in one fold.
    source
        Where the rows came from.
    family
        Shared by datasets that one generator made; otherwise the same as ``problem``.
    problem
        The name without its noise level.
    noise
        The noise level of generated data.
    notices
        What was left out or assumed, a sentence each.
    schema
        The roles of the source's columns; it brings new rows to the form of ``X``.
    """

    name: str
    X: pd.DataFrame
    y: FloatArray
    target: str = "target"
    groups: IntArray | None = None
    source: str = ""
    family: str = ""
    problem: str = ""
    noise: float | None = None
    notices: tuple[str, ...] = ()
    schema: Schema = Schema()  # noqa: RUF009 (frozen)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the values of ``X``, ``y`` and ``groups``, whatever their names or file format."""
        digest = hashlib.sha256(f"{self.X.shape}".encode())
        for _, column in self.X.items():
            if isinstance(column.dtype, pd.CategoricalDtype):
                codes, levels = pd.factorize(column)
                digest.update(json.dumps([str(level) for level in levels]).encode() + _bytes(codes))
            else:
                digest.update(_bytes(column.to_numpy()))
        digest.update(_bytes(self.y))
        if self.groups is not None:
            digest.update(_bytes(self.groups))
        return digest.hexdigest()[:32]


def _bytes(values: np.ndarray) -> bytes:
    """Little-endian float64, with one bit pattern for NaN and one for zero."""
    return np.where(np.isnan(values), np.nan, values + 0.0).astype("<f8").tobytes()


def build_dataset(table: Table, spec: DataSpec, *, name: str, problem: str, family: str) -> Dataset:
    """Check the target, drop the rows that lack it, and bring the features to their types."""
    schema, notices = assign_roles(table, spec, find_target(table, spec))
    frame = table.frame
    y = _target_values(frame[schema.target], spec)
    usable = np.flatnonzero(~np.isnan(y))
    if not len(usable):
        raise InputError(f"the target {schema.target!r} has no values")
    if lacking := len(y) - len(usable):
        notices.append(f"Dropped {lacking:,} of {len(y):,} rows, which have no {schema.target!r}.")
    if spec.rows is not None and spec.rows < len(usable):
        notices.append(f"Using a random sample of {spec.rows:,} of the {len(usable):,} rows.")
        usable = np.sort(np.random.RandomState(spec.seed).permutation(usable)[: spec.rows])
    frame, y = frame.iloc[usable], y[usable]
    if len(y) < MIN_ROWS:
        raise InputError(f"too few rows: {len(y)} with a target, and at least {MIN_ROWS} are needed")
    if y.min() == y.max():
        raise InputError(
            f"the target {schema.target!r} is constant ({y[0]:g}), so there is nothing to predict"
        )
    if not schema.features:
        raise InputError(" ".join([f"no feature columns beside the target {schema.target!r}.", *notices]))
    return Dataset(
        name=name,
        X=schema.apply(frame).reset_index(drop=True),
        y=y,
        target=schema.target,
        groups=None if schema.group is None else _group_codes(frame[schema.group], spec),
        source=table.origin,
        family=family,
        problem=problem,
        noise=table.noise,
        notices=(*table.notices, *notices),
        schema=schema,
    )


def _target_values(column: pd.Series, spec: DataSpec) -> FloatArray:
    if column.dtype.kind == "M":
        raise InputError(f"the target {column.name!r} is not numeric: it holds dates")
    try:
        return to_numbers(column, spec).to_numpy()
    except InputError as error:
        problem = "is not usable" if column.dtype.kind == "f" else "is not numeric"
        raise InputError(f"the target {problem}: {error}") from None


def _group_codes(column: pd.Series, spec: DataSpec) -> IntArray:
    labels = to_text(column, spec)
    if labels.isna().any():
        raise InputError(f"the group column {column.name!r} has no value in row {labels.isna().idxmax()}")
    codes, groups = pd.factorize(labels)
    if len(groups) < 2:
        raise InputError(f"the group column {column.name!r} has one value, so the rows cannot be split")
    return np.asarray(codes, dtype=np.int64)
