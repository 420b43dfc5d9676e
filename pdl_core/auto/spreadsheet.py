"""From a file of new rows to a file of predictions."""

import copy
import unicodedata
import warnings
from pathlib import Path

import pandas as pd

from pdl_core.auto.regressor import AutoDifferenceRegressor
from pdl_core.csv_text import as_text
from pdl_core.data import Schema, TableEncoder
from pdl_core.data.schema import Column
from pdl_core.data.spec import name_key
from pdl_core.files import atomic_path


def predict_file(model: AutoDifferenceRegressor, source: str, coverage: float, explain: bool) -> pd.DataFrame:
    """The file's cells as text, then ``prediction``, ``lower``, ``upper`` and, to explain, ``anchors``."""
    cells, X = (model.schema_ or _encoder_schema(model.encoder_)).read(source)
    X = _with_known_levels(model.encoder_, X)
    plain = copy.copy(model)
    plain.encoder_ = copy.copy(model.encoder_)
    plain.schema_ = None  # Reading has applied it.
    added = plain.predict_table(X, coverage)
    if explain:
        anchors = plain.explain(X)
        added["anchors"] = (anchors["anchor"] + 1).astype(str).groupby(anchors["query"]).agg(" ".join)
    for name in added.columns.intersection(cells.columns):
        free = f"{name}_input"
        while free in cells:
            free += "_"
        cells = cells.rename(columns={name: free})
        _warn(f"The table's own column {name!r} is written as {free!r}.")
    return pd.concat([cells, added], axis=1)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write UTF-8 CSV. Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    table = table.apply(lambda column: column if column.dtype.kind == "f" else column.map(as_text))
    with atomic_path(path) as scratch:
        # With CRLF, the writer also quotes a cell that holds a bare carriage return.
        table.to_csv(scratch, index=False, header=[*map(as_text, table)], lineterminator="\r\n")


def _encoder_schema(encoder: TableEncoder) -> Schema:
    """The columns of a model that was fitted in Python. Dates stay text, which its encoder reads."""
    state = encoder.get_state()
    roles = ["number" if kind == "number" else "nominal" for kind in state["kinds"]]
    return Schema(tuple(map(Column, state["names"], roles)))


def _with_known_levels(encoder: TableEncoder, X: pd.DataFrame) -> pd.DataFrame:
    """Respell levels that differ from a trained one only in case or spacing, and warn of unusable values."""
    state, X = encoder.get_state(), X.copy()
    levels = iter(state["levels"])
    for name, kind in zip(state["names"], state["kinds"], strict=True):
        if kind != "nominal":
            if missing := X[name].isna().sum():
                _warn(
                    f"{name!r} is missing in {missing:,} of {len(X):,} rows; the training median stands in."
                )
            continue
        known, texts = next(levels), X[name].astype(object).fillna("")
        by_key = {_level_key(level): level for level in known}
        if len(by_key) == len(known):  # Otherwise the case means something here.
            texts = texts.map({text: by_key.get(_level_key(text), text) for text in texts.unique()})
        X[name] = texts.mask(texts == "").astype("category")
        if len(new := texts[~texts.isin(known)]):
            example = repr(new.iloc[0]) if new.iloc[0] else "an empty cell"
            _warn(
                f"{name!r} holds what training saw rarely or never in {len(new):,} of {len(X):,} rows: {example}."
            )
    return X


def _level_key(text: str) -> str:
    return name_key(unicodedata.normalize("NFKC", text))


def _warn(sentence: str) -> None:
    warnings.warn(sentence, stacklevel=3)
