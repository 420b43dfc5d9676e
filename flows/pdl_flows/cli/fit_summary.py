"""What ``pdlab fit`` prints about an Auto model."""

from typing import TYPE_CHECKING

from pdl_flows.cli.output import new_table
from pdl_flows.terminal import console, notice, say

if TYPE_CHECKING:
    from pdl_core.auto import AutoDifferenceRegressor
    from pdl_core.data import Dataset

SHOWN_FEATURES = 10
SHOWN_ROWS = 5
_LABELS = {
    "auto": "Auto, the saved blend",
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


def print_summary(model: "AutoDifferenceRegressor", dataset: "Dataset") -> None:
    _print_scores(model)
    _print_what_matters(model, dataset)


def _print_scores(model: "AutoDifferenceRegressor") -> None:
    table = new_table(["Cross-validated error"], ["MAE", "RMSE", "R²", "Share of blend"])
    for name, (mae, rmse, r2) in model.cv_scores_.iterrows():
        share = f"{model.member_weights_[name]:.0%}" if name in model.member_weights_ else ""
        table.add_row(
            _LABELS[name], figure(mae), figure(rmse), f"{r2:.3f}", share, style="bold" * (name == "auto")
        )
    if model.noise_floor_ is not None:
        table.add_row("floor: noise among replicates", figure(model.noise_floor_))
    console.print(table)
    for sentence in model.notices_:
        say(sentence)
    if model.levels_ is not None:
        say(f"Predictions are one of the target's {len(model.levels_)} values; --no-snap allows any number.")
    errors = model.cv_scores_["mae"]
    if errors["auto"] > 0.97 * min(errors["mean"], errors["median"]):
        notice(
            "The model does little or no better than a constant: these columns say little about the target."
        )


def _print_what_matters(model: "AutoDifferenceRegressor", dataset: "Dataset") -> None:
    import numpy as np

    effects = model.feature_effects()
    table = new_table(["Feature"], ["Prediction moves by, when shuffled"])
    for name, effect in effects.head(SHOWN_FEATURES).items():
        table.add_row(name, figure(effect))
    if len(effects) > SHOWN_FEATURES:
        table.add_row(f"{len(effects) - SHOWN_FEATURES} more", "less")
    console.print(table)

    table = new_table(["Most used anchor"], [dataset.target, "Rows it predicted", "Its MAE there"])
    for row, (uses, mae) in model.anchor_scores_.nlargest(SHOWN_ROWS, "uses").iterrows():
        table.add_row(dataset.row_name(row), f"{dataset.y[row]:.7g}", f"{uses:.0f}", figure(mae))
    console.print(table)

    misses = np.abs(model.cv_predictions_ - dataset.y)
    table = new_table(["Hardest to predict"], [dataset.target, "Predicted"])
    held_out = np.count_nonzero(~np.isnan(misses))  # NaN sorts last.
    for row in np.argsort(-misses, kind="stable")[: min(SHOWN_ROWS, held_out)]:
        table.add_row(dataset.row_name(row), f"{dataset.y[row]:.7g}", figure(model.cv_predictions_[row]))
    console.print(table)


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:#.4g}"
