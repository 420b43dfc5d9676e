"""The columns that ``pdlab predict`` adds to a table, and what it says about them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.conformal import TableRegressor
from pdl_core.conformal.point_model import Progress
from pdl_core.data.rows import NewRows
from pdl_core.decisions.digits import to_error
from pdl_core.decisions.suggestion import is_trained_on
from pdl_core.errors import InputError
from pdl_core.outliers import find_code
from pdl_core.phrases import count
from pdl_flows.terminal import say

_MOST_ANCHORS = 8  # Every model lists its nearest or weightiest first.


def predicted_columns(
    model: Any, rows: NewRows, coverage: float, flags: bool, explain: bool, progress: Progress
) -> pd.DataFrame:
    """``prediction``, ``lower`` and ``upper``; ``flag`` if asked for or if a row has no prediction; ``anchors``."""
    X, is_bare = model.schema_.show(rows.X), not isinstance(model, TableRegressor)
    if explain and is_bare:
        raise InputError("--explain needs a model from pdlab fit, which knows its rows' names")
    added = model.predict_table(X, coverage, flags or not is_bare, progress=progress)
    if added["prediction"].notna().all() and not flags:
        added = added.drop(columns="flag", errors="ignore")
    if explain:
        anchors = model.explain(X).groupby("query").head(_MOST_ANCHORS)
        names = anchors["row"] + ": " + anchors["target"].map("{:.10g}".format)
        added["anchors"] = names.groupby(X.index[anchors["query"]]).agg("; ".join)
    return added


def print_predictions(model: Any, rows: NewRows, added: pd.DataFrame, coverage: float, out: Path) -> None:
    """Say what was written, and score the rows that have the target and were not trained on."""
    predicted = added["prediction"].notna().to_numpy()
    intervals = f" with {coverage * 100:g}% intervals" if added["lower"].notna().any() else ""
    say(f"Wrote {count(predicted.sum(), 'prediction')}{intervals} to {out}.")
    if rows.y is None:
        return
    known, target = np.flatnonzero(predicted & ~np.isnan(rows.y)), model.schema_.target
    if (code := _target_code(model, rows.y)) is not None and (coded := rows.y[known] == code).any():
        say(f"{code:g} in {target} is read as a code for a missing value ({count(coded.sum(), 'row')}).")
        known = known[~coded]
    trained = is_trained_on(model.fitted_, model.schema_.show(rows.X.iloc[known]), rows.y[known])
    if trained.any():
        say(f"The model was trained on {trained.sum():,} of these rows, so they are not scored.")
    if len(new := known[~trained]):
        y, added = rows.y[new], added.iloc[new]
        mae, expected = np.abs(y - added["prediction"]).mean(), model.cv_scores_["mae"].iloc[0]
        held = ((added["lower"] <= y) & (y <= added["upper"])).mean()
        say(
            f"On {count(len(y), 'new row')} with a known {target}, it missed by {to_error(mae, mae / 5)} on average "
            f"({to_error(expected, expected / 5)} was expected), and the intervals held {held:.0%} of them."
        )


def _target_code(model: Any, y: FloatArray) -> float | None:
    """What `fit` would have taken for a missing result, had it been given these rows too."""
    training = model.fitted_.rows
    return find_code(np.r_[training.y, y]) if training and model.drop_wild else None
