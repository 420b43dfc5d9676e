"""Groups, given folds and times, read from a table's own columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.data.reading.values import to_days, to_numbers, to_text
from pdl_core.data.spec import ReadOptions
from pdl_core.data.spellings import aliases
from pdl_core.errors import InputError
from pdl_core.molecules.chemistry import BadSmilesError, scaffold
from pdl_core.phrases import count, listing

# A row's part is the number of the fold that tests it, or one of these.
TRAIN, VALIDATION, UNUSED = -1, -2, -3
MAX_FOLDS = 1_000
_PARTS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing", "holdout"], 0),
}


def group_codes(columns: Sequence[pd.Series], options: ReadOptions) -> IntArray:
    """A number for each row, shared by the rows that agree in every one of the columns."""
    labels = [_complete(to_text(column, options), "group") for column in columns]
    codes, groups = pd.MultiIndex.from_arrays(labels).factorize()
    if len(groups) < 2:
        names = listing(repr(column.name) for column in columns)
        subject = f"column {names} has" if len(columns) == 1 else f"columns {names} have"
        raise InputError(f"the group {subject} one value, so the rows cannot be split")
    return np.asarray(codes, dtype=np.int64)


def one_spelling(column: pd.Series, options: ReadOptions, notices: list[str]) -> pd.Series:
    """A group column's labels, each in its most frequent spelling, so that a slip does not split a group."""
    texts = to_text(column, options)
    if found := aliases(texts.value_counts().to_dict()):
        pairs = listing((f"{text!r} is the group {group!r}" for text, group in found.items()), 3)
        notices.append(f"In {column.name!r}, {pairs}.")
    return texts.replace(found)


def scaffolds(column: pd.Series, options: ReadOptions) -> pd.Series:
    """The scaffold of each row's molecule."""
    smiles, found = _complete(to_text(column, options), "scaffold"), {}
    for row, text in smiles.drop_duplicates().items():
        try:
            found[text] = scaffold(text) or "no ring"
        except BadSmilesError as error:
            raise InputError(f"column {column.name!r}, row {row}: {error}") from None
    if len(set(found.values())) < 2:
        raise InputError(f"the molecules in {column.name!r} have one scaffold, so the rows cannot be split")
    return smiles.map(found)


def time_values(column: pd.Series, options: ReadOptions) -> FloatArray:
    """A number for each row that is larger for a later one."""
    try:
        times = (to_days if column.dtype.kind == "M" else to_numbers)(column, options)
    except InputError as error:
        raise InputError(f"the time column must hold dates or numbers: {error}") from None
    return np.asarray(_complete(times, "time"), dtype=float)


def given_parts(column: pd.Series, options: ReadOptions) -> tuple[IntArray, str]:
    """Each row's part, from the words train, validation and test or from fold labels; and a notice."""
    labels = _complete(to_text(column, options), "split").str.casefold()
    if labels.isin(_PARTS).any():
        parts = _named_parts(labels)
        sizes = {"train": TRAIN, "validation": VALIDATION, "test": 0}
        found = [f"{(parts == part).sum():,} {word}" for word, part in sizes.items() if part in parts]
        return parts, f"The column {column.name!r} gives one split, of {listing(found)} rows."
    parts = _labelled_folds(labels)
    notice = f"The column {column.name!r} gives {count(parts.max() + 1, 'fold')}, each tested once"
    if TRAIN in parts:
        notice += "; rows with -1 always train"
    elif parts.max() == 1:
        notice += "; for one split, write train and test in it"
    return parts, notice + "."


def looks_like_a_split(column: pd.Series) -> bool:
    """Whether a nominal feature holds just the words for training and test rows."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return False
    parts = {_PARTS.get(str(level).casefold()) for level in column.cat.categories}
    return None not in parts and {TRAIN, 0} <= parts


def groups_across_folds(groups: IntArray, folds: IntArray) -> int:
    """How many groups have rows on both sides of a given fold."""
    tested = pd.DataFrame(np.maximum(folds.T, TRAIN)).mask(folds.T == UNUSED)
    return int((tested.groupby(groups).nunique() > 1).any(axis=1).sum())


def _named_parts(labels: pd.Series) -> IntArray:
    if len(others := labels[~labels.isin(_PARTS)]):
        raise InputError(
            f"the split column {labels.name!r}, row {others.index[0]}: {others.iloc[0]!r} is none of train, "
            "validation and test"
        )
    parts = np.array(labels.map(_PARTS), dtype=np.int64)
    for word, part in (("train", TRAIN), ("test", 0)):
        if part not in parts:
            raise InputError(f"the split column {labels.name!r} has no {word} row that has a target")
    return parts


def _labelled_folds(labels: pd.Series) -> IntArray:
    """Folds in the order of their labels. As in scikit-learn's ``PredefinedSplit``, -1 is never tested."""
    if labels.isin(["true", "false", "yes", "no"]).all():
        raise InputError(
            f"the split column {labels.name!r} does not say which rows are tested; write train and test in it"
        )
    numbers = pd.to_numeric(labels, errors="coerce")
    keys = numbers.mask(numbers == -1) if numbers.notna().all() else labels
    parts, folds = pd.factorize(keys, sort=True)  # a masked key gets -1, which is TRAIN
    if len(np.unique(parts)) < 2:
        raise InputError(f"the split column {labels.name!r} has one value, so the rows cannot be split")
    if len(folds) > MAX_FOLDS:
        raise InputError(
            f"the split column {labels.name!r} has {len(folds):,} labels, and the limit is {MAX_FOLDS:,} folds"
        )
    return np.asarray(parts, dtype=np.int64)


def _complete(values: pd.Series, role: str) -> pd.Series:
    if values.isna().any():
        raise InputError(f"the {role} column {values.name!r} has no value in row {values.isna().idxmax()}")
    return values
