"""The weighted-PDL paper's tables and figures, and the comparisons that put them in proportion."""

from collections.abc import Iterator
from dataclasses import replace

from pdl_core.phrases import count
from pdl_tasks.analysis import Analysis, words
from pdl_tasks.analysis.answers import CHANGE
from pdl_tasks.analysis.compare import Comparison
from pdl_tasks.analysis.contrasts import Contrast
from pdl_tasks.analysis.grid import WEIGHTED_ROLES, Role
from pdl_tasks.analysis.views import weight_shares_by_method
from pdl_tasks.report.blocks import Block, Group, Plot
from pdl_tasks.report.figures import charts, scatter
from pdl_tasks.report.sections.ranking import MOST_DRAWN, diagram, ranking_table
from pdl_tasks.report.table import Table, TableColumn, arm_columns, effect_column

_MOST_PANELS = 8
_WINS = {
    "wins": "Wins",
    "paper_wins": "Significant, paired\N{NO-BREAK SPACE}t",
    "corrected_wins": "Significant, corrected",
}


def pairs(analysis: Analysis) -> Iterator[Block]:
    """PDR against its base learner: table 1, figure 4 and annex B."""
    if contrast := analysis.contrasts.get("pdr_vs_plain"):
        names = ("PDR", "Base")
        title = "PDR against its base learner"
        yield _table(contrast, "pdr_vs_base", title, names, "The paper's table 1.")
        yield from _scatter(contrast.comparison, "pdr_vs_base", title, names, "The paper's figure 4.")
    if contrast := analysis.contrasts.get("full_vs_plain_full"):
        title = "PDR against its base learner, with no rows held out (pdr-full and plain-full)"
        yield _table(contrast, "pdr_vs_base_full", title, ("PDR", "Base"))
    if contrast := analysis.contrasts.get("local_vs_full"):
        title = "Local pairs against all pairs (pdr-local and pdr-full)"
        yield _table(contrast, "local_vs_full", title, ("Local", "All"))
    costs = analysis.costs.dropna(subset="antisymmetry_error")
    is_pdr = costs["method"].isin([arm.method for arm in analysis.grid.arms_in(Role.PDR, Role.PDR_FULL)])
    if is_pdr.any():  # the weightings share the pair model of pdr
        costs = costs[is_pdr]
    if len(costs):
        costs = costs[["model", "method", "antisymmetry_error", "antisymmetry_error_max"]]
        table = Table(
            "antisymmetry",
            "Antisymmetry error of the pair model",
            "Mean |h(q, a) + h(a, q)| over test rows q and anchors a, in standard deviations of the target. "
            "It is 0 for a pair model h that is antisymmetric; PDR's prediction averages it away.",
            costs,
            [
                *arm_columns(costs),
                TableColumn("Mean over datasets", [words.number(x, 3) for x in costs["antisymmetry_error"]]),
                TableColumn("Worst dataset", [words.number(x, 3) for x in costs["antisymmetry_error_max"]]),
            ],
            note="The paper's annex B.",
        )
        yield Group([table], table.title)


def weighting(analysis: Analysis) -> Iterator[Block]:
    """Anchor weights: figure 3, table 2 and figure 5; then against ``pdr-full``, and the weights' spread."""
    yield from _gains(analysis)
    if weightings := analysis.weightings:
        averaged = (
            f"Scores are averaged over {len(weightings.models)} models." if len(weightings.models) > 1 else ""
        )
        title = "The weightings among themselves"
        plot = diagram(weightings.ranking, "critical_difference_weightings", title, averaged)
        yield replace(plot, note="The paper's figure 3.", is_main=True)
        table = ranking_table(weightings.ranking, "weightings", "The weightings by mean rank")
        yield Group([table], table.title)
    if contrast := analysis.contrasts.get("weighted_vs_pdr"):
        methods = contrast.table["method_a"].unique()
        names = (analysis.grid.weighting(methods[0]) if len(methods) == 1 else "Weighted", "PDR")
        title = "Weighted against unweighted PDR"
        yield _table(contrast, "weighted_vs_pdr", title, names, "The paper's table 2.")
        yield from _scatter(contrast.comparison, "weighted_vs_pdr", title, names, "The paper's figure 5.")
    if contrast := analysis.contrasts.get("own_vs_pdr"):
        title, names = "New weightings against unweighted PDR", ("Weighted", "PDR")
        yield _table(contrast, "own_vs_pdr", title, names)
        yield from _scatter(contrast.comparison, "own_vs_pdr", title, names)
    beside: list[Block] = [*_weights(analysis)]
    if contrast := analysis.contrasts.get("weighted_vs_full"):
        yield Group([*_against_full(contrast), *beside])
        title = "Each weighting against pdr-full"
        yield Group(
            [_table(contrast, "weighted_vs_full", title, ("Weighted", "Full"))], f"{title}, in numbers"
        )
    else:
        yield from beside


def _table(contrast: Contrast, name: str, title: str, names: tuple[str, str], note: str = "") -> Table:
    table, grid = contrast.table, contrast.comparison.grid
    sides = (("b", "a", names[1]), ("a", "b", names[0]))
    columns = arm_columns(table, "_a")[: 1 if table["method_a"].nunique() == 1 else 2]
    for kind, group in _WINS.items():
        for side, other, header in sides:
            wins = table[f"{kind}_{side}"]
            columns.append(
                TableColumn(header, list(map(str, wins)), group, strong=list(wins > table[f"{kind}_{other}"]))
            )
    measures = [measure for measure in (_unit_free(contrast.comparison), "nmae") if measure in grid.measures]
    for measure in dict.fromkeys(measures):
        group = f"{words.capitalised(words.metric_name(measure))} ±\N{NO-BREAK SPACE}s.e."
        for side, _, header in sides:
            values = table[[f"mean_{measure}_{side}", f"sem_{measure}_{side}"]].to_numpy()
            cells = [words.plus_minus(mean, sem, 4 if abs(mean) >= 0.1 else 3) for mean, sem in values]
            columns.append(TableColumn(header, cells, group))
    columns.append(effect_column(grid, table))
    n = table["n_datasets"]
    datasets = count(n.max(), "dataset") if n.nunique() == 1 else f"{n.min()} to {n.max()} datasets"
    caption = (
        f"Wins by {words.metric_name(grid.settings.metric)} on {datasets}, and how many of them are significant "
        "by the paired t-test over folds and by its Nadeau–Bengio correction. Standard errors are "
        f"over datasets. {words.effect_meaning(grid)}"
    )
    return Table(name, title, caption, table, columns, note)


def _unit_free(comparison: Comparison) -> str:
    """The measure to show across datasets: MAE on the standardised target, as in the paper, if possible."""
    grid = comparison.grid
    return "mae_std" if grid.settings.metric == "mae" and "mae_std" in grid.measures else grid.settings.metric


def _scatter(
    comparison: Comparison, name: str, title: str, names: tuple[str, str], note: str = ""
) -> Iterator[Plot]:
    grid, measure = comparison.grid, _unit_free(comparison)
    challengers = [pair[0] for pair in comparison.pairs]
    panels = zip(words.short_names(challengers)[:_MOST_PANELS], comparison.points(measure), strict=False)
    points = {panel: frame for panel, frame in panels if len(frame) > 1}
    if points:
        caption = (
            f"A point is a dataset's mean over folds; {'above' if grid.settings.maximise else 'below'} the "
            f"diagonal, {names[0]} wins. Colour marks what the paired t-test over folds and its "
            "Nadeau–Bengio correction find significant."
        )
        caption += (
            f" The first {_MOST_PANELS} of {len(challengers)} arms."
            if len(challengers) > _MOST_PANELS
            else ""
        )
        figure = scatter.paired_scatter(points, names, words.metric_name(measure))
        note = f"{note} Rest the pointer on a point for its name."
        yield Plot(name, f"{title}, dataset by dataset", caption, figure, note=note)


def _gains(analysis: Analysis) -> Iterator[Block]:
    if (gains := analysis.gains) is None or not analysis.grid.arms_in(*WEIGHTED_ROLES):
        return
    grid, data, rows = gains.grid, gains.by_arm, gains.by_method
    if rows is None or not any(map(grid.weighting, rows["method"])):
        rows = data[data["model"] == data["model"].value_counts().idxmax()]
    rows = rows.dropna(subset="change_pct").head(2 * MOST_DRAWN)
    title, reference = f"{words.effect_name(grid)} against unweighted PDR", rows["reference"].iloc[0]
    meaning = f"{words.effect_meaning(grid)} Below 0 is better."
    frame = (rows[CHANGE] / 100).set_axis(["estimate", "low", "high"], axis=1).assign(name=rows["method"])
    yield Plot(
        "change_vs_pdr",
        title,
        f"With {rows['model'].iloc[0]}. {meaning}",
        charts.intervals({"": frame}, f"{words.effect_name(grid)} from {reference}", True, reference=0),
        is_main=True,
    )
    columns = [
        *arm_columns(data),
        TableColumn("Against", list(data["reference"]), kind="name"),
        TableColumn(
            words.effect_name(grid), [words.effect(grid, *row) for row in data[CHANGE].to_numpy() / 100]
        ),
    ]
    table = Table("change_vs_pdr", title, meaning, data, columns)
    yield Group([table], "The changes in numbers")


def _against_full(contrast: Contrast) -> Iterator[Plot]:
    table, grid = contrast.table, contrast.comparison.grid
    rows = table.rename(
        columns={"method_a": "name", "effect": "estimate", "effect_low": "low", "effect_high": "high"}
    )
    rows = rows.dropna(subset="estimate")
    frames = dict(list(rows.groupby("model_a", sort=False))[:_MOST_PANELS])
    if not frames:
        return
    yield Plot(
        "weighted_vs_full",
        "Each weighting against pdr-full",
        "pdr-full has no weights, and trains on all rows. "
        f"{'Left' if grid.effect_sign > 0 else 'Right'} of the line, the weighting is better. "
        f"Lines are {words.level(grid.settings)} intervals.",
        charts.intervals(frames, f"{words.effect_name(grid)} from pdr-full", grid.uses_ratios, reference=0),
    )


def _weights(analysis: Analysis) -> Iterator[Plot]:
    if len(shares := analysis.weight_shares):
        by_method = weight_shares_by_method(shares).head(MOST_DRAWN)
        yield Plot(
            "weights",
            "Distribution of anchor weights",
            "From the anchors of each dataset's first fold, for all models. "
            "An anchor of weight 0 costs nothing at prediction.",
            charts.weight_bars(by_method),
            shares,
        )
