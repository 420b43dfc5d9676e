"""What ``pdlab fit`` prints, and its page, for Auto and for the other arms."""

from pathlib import Path
from typing import Any

from pdl_core.arm import ArmRegressor
from pdl_core.auto.diagnosis import held_out_table
from pdl_core.data import Dataset
from pdl_core.phrases import listing
from pdl_flows.cli.fit_summary import figure, print_summary
from pdl_flows.cli.output import new_table
from pdl_flows.terminal import console, notice, say

_BASELINES = {"mean": "baseline: always the mean", "median": "baseline: always the median"}


def print_model(model: Any, dataset: Dataset) -> None:
    if not isinstance(model, ArmRegressor):
        print_summary(model, dataset)
        return
    table = new_table(["Cross-validated error"], ["MAE", "RMSE", "R²"])
    for name, (mae, rmse, r2) in model.cv_scores_.iterrows():
        label, style = _BASELINES.get(name, model.title), "bold" * (name == "model")
        table.add_row(label, figure(mae), figure(rmse), f"{r2:.3f}", style=style)
    console.print(table)
    for sentence in model.notices_:
        say(sentence)
    if cells := [f"{dataset.row_name(cell.row)} ({cell.reason})" for cell in model.wild_cells_]:
        notice(f"Fitted with what looks like a typing error: {listing(cells, 6)}.")
    errors = model.cv_scores_["mae"]
    if errors["model"] > 0.97 * errors[list(_BASELINES)].min():
        notice("The model does little or no better than a constant.")


def write_report(path: Path, model: Any, dataset: Dataset) -> None:
    from pdl_tasks.report import write_fit_report

    positions = range(len(dataset.y))
    held_out = model.held_out_table() if isinstance(model, ArmRegressor) else held_out_table(model)
    write_fit_report(
        path,
        model,
        dataset.schema.show(dataset.X),
        dataset.y,
        held_out.reindex(positions),
        title=f"{dataset.name}: {getattr(model, 'title', 'Auto')}",
        target=dataset.target,
        labels=list(map(dataset.row_name, positions)),
        to_check={cell.row: cell.reason for cell in model.wild_cells_},
        notes=[*dataset.notices, *model.notices_],
    )
