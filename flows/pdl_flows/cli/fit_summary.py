"""What ``pdlab fit`` prints about a model: its error, what drives it, and what to check."""

from pdl_core.phrases import listing
from pdl_flows.cli.output import new_table
from pdl_flows.terminal import console, notice, say
from pdl_tasks.analysis.fit import FitAnalysis

SHOWN_FEATURES, SHOWN_ROWS = 5, 3


def print_summary(fit: FitAnalysis) -> None:
    table = new_table(["Error on held-out rows"], ["MAE", "RMSE", "R²"])
    for name, mae, rmse, r2 in fit.scores.itertuples():
        cells = fit.show_error(mae), fit.show_error(rmse), f"{r2:z.2f}"
        table.add_row(name, *cells, style="bold" if name == fit.name else "")
    if (noise := fit.model.noise_floor_) is not None:
        table.add_row("Noise among repeated rows", fit.show_error(noise))
    say(fit.headline)
    console.print(table)
    if fit.verdict != "better":
        notice(f"The model is {fit.verdict} than a constant, so its predictions say little.")
    if drivers := [f"{name} by {fit.show(size)}" for name, size in fit.drivers.head(SHOWN_FEATURES).items()]:
        say(f"Shuffling a column moves the predictions: {listing(drivers, SHOWN_FEATURES)}.")
    if sentence := fit.second_result:
        notice(sentence)
    if len(worst := fit.worst.query("missed").head(SHOWN_ROWS)):
        say("Largest errors, worth checking:")
    for position, row in worst.iterrows():
        say(
            f"  {fit.dataset.row_name(position)} is {row['target']:.10g}, predicted {fit.show(row['prediction'])}"
        )
    if tuned := fit.tuned:
        say(f"Tuning chose {listing((f'{name}={value}' for name, value in tuned.items()), 12)}.")
    for sentence in fit.model.notices_:
        say(sentence)
    if (levels := fit.model.levels_) is not None:
        say(f"Predictions are one of the target's {len(levels)} values; --no-snap allows any number.")
