"""What ``pdlab fit`` prints about a model."""

import numpy as np

from pdl_core.auto import AutoDifferenceRegressor
from pdl_core.conformal import TableRegressor
from pdl_core.data import Dataset
from pdl_core.phrases import listing
from pdl_flows.cli.output import new_table, rounded
from pdl_flows.terminal import console, notice, say

SHOWN_FEATURES = 10
SHOWN_ROWS = 5
_LABELS = {
    "pdr": "  PDR on local pairs",
    "log-pdr": "  the same, on logs",
    "dnnr": "  DNNR",
    "linear": "  linear regression",
    "kernel": "  Gaussian process",
    "log-kernel": "  support vectors, on logs",
    "broad-kernel": "  the same, with one length scale",
    "molecule-pdr": "  PDR on similar molecules",
    "tanimoto": "  Gaussian process on fingerprints",
    "mean": "baseline: always the mean",
    "median": "baseline: always the median",
}


def print_summary(model: TableRegressor, dataset: Dataset, title: str) -> None:
    if not isinstance(model, AutoDifferenceRegressor):
        _print_scores(model, title, {})
        if cells := [f"{dataset.row_name(cell.row)} ({cell.reason})" for cell in model.outliers_]:
            notice(f"Fitted with what looks like a typing error: {listing(cells, 6)}.")
        return
    _print_scores(model, "Auto, the saved blend", model.member_weights_)
    if model.levels_ is not None:
        say(f"Predictions are one of the target's {len(model.levels_)} values; --no-snap allows any number.")
    _print_what_matters(model, dataset)


def _print_scores(model: TableRegressor, title: str, shares: dict[str, float]) -> None:
    """The model's own row, which comes first, gets ``title``."""
    table = new_table(["Cross-validated error"], ["MAE", "RMSE", "R²", *["Share of blend"] * bool(shares)])
    for name, (mae, rmse, r2) in model.cv_scores_.iterrows():
        cells = [
            rounded(mae),
            rounded(rmse),
            f"{r2:.3f}",
            *([f"{shares[name]:.0%}"] if name in shares else []),
        ]
        table.add_row(_LABELS.get(name, title), *cells, style="" if name in _LABELS else "bold")
    if model.noise_floor_ is not None:
        table.add_row("floor: noise among replicates", rounded(model.noise_floor_))
    console.print(table)
    for sentence in model.notices_:
        say(sentence)
    errors = model.cv_scores_["mae"]
    if errors.iloc[0] > 0.97 * min(errors["mean"], errors["median"]):
        cause = ": these columns say little about the target" if shares else ""
        notice(f"The model does little or no better than a constant{cause}.")


def _print_what_matters(model: AutoDifferenceRegressor, dataset: Dataset) -> None:
    effects = model.feature_effects()
    table = new_table(["Feature"], ["Prediction moves by, when shuffled"])
    for name, effect in effects.head(SHOWN_FEATURES).items():
        table.add_row(name, rounded(effect))
    if len(effects) > SHOWN_FEATURES:
        table.add_row(f"{len(effects) - SHOWN_FEATURES} more", "less")
    console.print(table)

    table = new_table(["Most used anchor"], [dataset.target, "Rows it predicted", "Its MAE there"])
    for row, (uses, mae) in model.anchor_scores_.nlargest(SHOWN_ROWS, "uses").iterrows():
        table.add_row(dataset.row_name(row), f"{dataset.y[row]:.7g}", f"{uses:.0f}", rounded(mae))
    console.print(table)

    misses = np.abs(model.cv_predictions_ - dataset.y)
    table = new_table(["Hardest to predict"], [dataset.target, "Predicted"])
    held_out = np.count_nonzero(~np.isnan(misses))  # NaN sorts last.
    for row in np.argsort(-misses, kind="stable")[: min(SHOWN_ROWS, held_out)]:
        table.add_row(dataset.row_name(row), f"{dataset.y[row]:.7g}", rounded(model.cv_predictions_[row]))
    console.print(table)
