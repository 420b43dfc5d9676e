"""The one type that every source produces, and the checks that a table passes to become one."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pandas.util import hash_array

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.data.own_splits import (
    given_parts,
    group_codes,
    groups_across_folds,
    looks_like_a_split,
    one_spelling,
    scaffolds,
    time_values,
)
from pdl_core.data.reading.cell_error import CellError
from pdl_core.data.reading.values import to_numbers
from pdl_core.data.roles import MIN_ROWS, assign_roles, find_target
from pdl_core.data.rows import row_ids, row_name
from pdl_core.data.schema import Schema
from pdl_core.data.spec import DataSpec, find_column, group_columns, listed, settle
from pdl_core.data.table import RawTable
from pdl_core.errors import InputError
from pdl_core.molecules.chemistry import missed_stereo_bits
from pdl_core.molecules.recognition import is_molecule_column
from pdl_core.phrases import count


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
    lines : ndarray of shape (n_rows,), or None
        Each row's line in its file.
    ids : Series of shape (n_rows,), or None
        The column that names the rows, if the table has one.
    folds : ndarray of shape (n_repeats, n_rows), or None
        Splits that came with the data: the fold that tests each row, or a part from `own_splits`.
    times : ndarray of shape (n_rows,), or None
        Each row's time, for folds that go forward in it.
    stand_in
        The rows are a substitute for those that were asked for.
    cells_without_target : DataFrame, or None
        The source's rows that have no target, by line. `pending` gives their features.

    Examples
    --------
    >>> from pdl_core.data import DataSpec, load
    >>> dataset = load(DataSpec("friedman1", rows=20), "unused-cache")
    >>> dataset.X.shape, dataset.split_kind, dataset.row_name(0)
    ((20, 10), 'random', 'row 1')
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
    lines: IntArray | None = None
    ids: pd.Series | None = None
    folds: IntArray | None = None
    times: FloatArray | None = None
    stand_in: bool = False
    cells_without_target: pd.DataFrame | None = None

    def row_name(self, position: int) -> str:
        """A row of ``X`` by its line and id, such as ``row 17 (sample S16)``."""
        return row_name(position, self.lines, self.ids)

    @cached_property
    def pending(self) -> pd.DataFrame:
        """The rows that have no target, such as experiments under way, in the form of ``X`` and indexed by line.

        A row is left out if it has no feature's value, or a cell that cannot be read.
        """
        cells = self.cells_without_target
        while cells is not None and len(cells):
            try:
                return self.schema.convert(cells)[0].dropna(how="all")
            except CellError as error:
                cells = cells.drop(index=error.rows)
        return self.X.iloc[:0]

    @property
    def split_kind(self) -> Literal["random", "given", "time"]:
        """What decides the test rows."""
        return "given" if self.folds is not None else "random" if self.times is None else "time"

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides a result: `content_fingerprint`, and any ``folds`` and ``times``."""
        if self.split_kind == "random":
            return self.content_fingerprint
        digest = hashlib.sha256(self.content_fingerprint.encode())
        for name, values in ((b"folds", self.folds), (b"times", self.times)):
            if values is not None:
                digest.update(name + _bytes(values))
        return digest.hexdigest()[:32]

    @cached_property
    def content_fingerprint(self) -> str:
        """A hash of the values of ``X``, ``y`` and ``groups``, whatever their names or file format."""
        digest = hashlib.sha256(f"{self.X.shape}".encode())
        for _, column in self.X.items():
            if isinstance(column.dtype, pd.CategoricalDtype):
                codes, levels = pd.factorize(column)
                digest.update(json.dumps([str(level) for level in levels]).encode() + _bytes(codes))
                if is_molecule_column(column) and any(map(missed_stereo_bits, levels)):
                    digest.update(b"stereo")  # Results without these bits were stored under the plain hash.
            else:
                digest.update(_bytes(column.to_numpy()))
        digest.update(_bytes(self.y))
        if self.groups is not None:
            digest.update(_bytes(self.groups))
        return digest.hexdigest()[:32]

    @cached_property
    def content_hash(self) -> str:
        """A hash that copies of a dataset share, so that they count once as evidence.

        It ignores the order of rows and of columns, the names of columns, any groups and splits, and the
        target's unit: the target counts by its ranks.
        """
        cells = np.column_stack([_cell_hashes(column) for _, column in self.X.items()])
        # Sums ignore order. Salting each cell with its column's sum keeps it in its column.
        rows = hash_array((cells ^ cells.sum(axis=0)).ravel()).reshape(cells.shape).sum(axis=1)
        ranks = np.unique(self.y, return_inverse=True)[1]
        rows = np.sort(hash_array(rows ^ hash_array(ranks)))
        return hashlib.sha256(rows.astype("<u8").tobytes()).hexdigest()[:32]


def _cell_hashes(column: pd.Series) -> np.ndarray:
    """Numbers count to float32's precision, which a copy in another file format keeps."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.asarray(hash_array(column.array))
    mantissas, exponents = np.frexp(column.to_numpy(float))
    rounded = np.ldexp(mantissas.astype(np.float32).astype(float), exponents)
    return np.asarray(hash_array(np.frombuffer(_bytes(rounded), "<u8")))


def _bytes(values: np.ndarray) -> bytes:
    """Little-endian float64, with one bit pattern for NaN and one for zero."""
    return np.where(np.isnan(values), np.nan, values + 0.0).astype("<f8").tobytes()


def build_dataset(table: RawTable, spec: DataSpec, *, name: str, problem: str, family: str) -> Dataset:
    """Check the target, drop the rows that lack it, and bring the features to their types."""
    schema, notices = assign_roles(table, spec, find_target(table, spec))
    frame = table.frame.set_axis(
        table.frame.index + int(table.frame.index[0] == 0)
    )  # An array counts from 0.
    y = _target_values(frame[schema.target], spec)
    usable = np.flatnonzero(~np.isnan(y))
    if not len(usable):
        raise InputError(f"the target {schema.target!r} has no values")
    if lacking := len(y) - len(usable):
        verb = "has" if lacking == 1 else "have"
        notices.append(f"Left out {lacking:,} of {len(y):,} rows, which {verb} no {schema.target!r}.")
    without_target = frame[np.isnan(y)] if lacking else None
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
    groups = _groups(frame, spec, notices)
    folds = _folds(frame, spec, None if table.folds is None else table.folds[:, usable], notices)
    if groups is not None and folds is not None and (shared := groups_across_folds(groups, folds)):
        notices.append(f"The given split puts rows of {count(shared, 'group')} on both of its sides.")
    times = _times(frame, spec, table, schema, notices)
    X = schema.mark(schema.apply(frame).reset_index(drop=True))
    if folds is None and not table.curated:
        notices += [
            f"{name!r} is used as a feature; to train and test as it says, {settle(f'split={name}')}."
            for name in (column.name for column in schema.features if column.role == "nominal")
            if looks_like_a_split(X[name])
        ]
    return Dataset(
        name=name,
        X=X,
        y=y,
        target=schema.target,
        groups=groups,
        source=table.origin,
        family=family,
        problem=problem,
        noise=table.noise,
        notices=(*table.notices, *notices),
        schema=schema,
        lines=np.asarray(frame.index, dtype=np.int64),
        ids=row_ids(frame, schema.columns),
        folds=folds,
        times=times,
        stand_in=table.stand_in,
        cells_without_target=without_target,
    )


def _target_values(column: pd.Series, spec: DataSpec) -> FloatArray:
    if column.dtype.kind == "M":
        raise InputError(f"the target {column.name!r} is not numeric: it holds dates")
    try:
        return to_numbers(column, spec).to_numpy()
    except InputError as error:
        problem = "is not usable" if column.dtype.kind == "f" else "is not numeric"
        raise InputError(f"the target {problem}: {error}") from None


def _groups(frame: pd.DataFrame, spec: DataSpec, notices: list[str]) -> IntArray | None:
    columns = [one_spelling(frame[name], spec, notices) for name in group_columns(spec, frame)]
    if spec.scaffold is not None:
        columns.append(scaffolds(frame[find_column(spec.scaffold, frame, "scaffold column")], spec))
        notices.append(
            f"The molecules have {count(columns[-1].nunique(), 'scaffold')}, and each is held out whole."
        )
    return group_codes(columns, spec) if columns else None


def _folds(
    frame: pd.DataFrame, spec: DataSpec, official: IntArray | None, notices: list[str]
) -> IntArray | None:
    if spec.split is None:
        return official
    parts, notice = given_parts(frame[find_column(spec.split, frame)], spec)
    notices.append(notice)
    return parts[np.newaxis]


def _times(
    frame: pd.DataFrame, spec: DataSpec, table: RawTable, schema: Schema, notices: list[str]
) -> FloatArray | None:
    if spec.time is None:
        return None
    name = find_column(spec.time, frame)
    if name not in (column.name for column in schema.features):
        notices.append(
            f"{name!r} orders the rows in time; to use it as a feature too, {settle(listed('keep', name))}."
        )
    return time_values(frame[name], table.options)
