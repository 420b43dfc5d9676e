"""The answer's figure and table, and the main change against the datasets' properties."""

from collections.abc import Iterator

import numpy as np

from pdl_core.phrases import count
from pdl_tasks.analysis import Analysis, words
from pdl_tasks.analysis.answers import CHANGE
from pdl_tasks.analysis.verdict import named
from pdl_tasks.report.blocks import Block, Plot
from pdl_tasks.report.figures import answer as figures
from pdl_tasks.report.markdown import answer_columns
from pdl_tasks.report.table import Table, TableColumn

_MOST_ROWS = 40
_PROPERTIES = {"n_rows": "Rows", "n_features": "Features", "nominal_share": "Categorical features"}


def figure(analysis: Analysis) -> Iterator[Plot]:
    """Each change with its interval, and the margin."""
    grid, settings, n = analysis.grid, analysis.settings, len(analysis.answers)
    if not n:
        return
    rows = named(analysis.answers, grid).head(_MOST_ROWS)
    rows[["estimate", "low", "high"]] = rows[CHANGE].to_numpy() / 100
    rows["text"] = [words.effect(grid, estimate) for estimate in rows["estimate"]]
    side = "Left" if grid.effect_sign > 0 else "Right"
    caption = (
        f"{side} of 0 is better. A line is the {words.level(settings)} interval, and the grey band is the margin "
        f"of {words.margin(grid)}, within which a change counts as none."
    )
    if analysis.questions.n_tests > 1:
        caption += (
            f" Better and worse allow for all {analysis.questions.n_tests:,} comparisons, so they take more "
            "than a line that misses 0."
        )
    caption += " A dotted line has too little evidence to end." if np.isinf(rows["high"]).any() else ""
    caption += f" The first {_MOST_ROWS} of {n} questions." if n > _MOST_ROWS else ""
    measure = f"{words.effect_name(grid)} ({side.lower()} is better)"
    drawn = figures.answers(rows, measure, settings.margin, grid.uses_ratios)
    yield Plot("answer", words.effect_name(grid), caption, drawn, is_main=True)


def numbers(analysis: Analysis) -> Iterator[Table]:
    """The answers with their p-values, which the page gives nowhere else."""
    if analysis.answers.empty:
        return
    comparison, n_tests = analysis.ranking.comparison, analysis.questions.n_tests
    caption = f"{words.effect_meaning(analysis.grid)} p: {words.test_name(comparison, n_tests)}."
    if analysis.questions.is_picked and n_tests > 1:
        caption += " The two best arms were picked by their scores, so every pair counts."
    caption += (
        f" Equivalent: the interval lies within ±{words.margin(analysis.grid)}, even if p finds a smaller change. "
        "Needed: about how many datasets in all would decide it."
    )
    columns = [
        TableColumn(header, cells, kind="name" if header in ("Arm", "Against", "Answer") else "number")
        for header, cells in answer_columns(analysis).items()
    ]
    yield Table("answers", "The answers", caption, analysis.answers, columns)


def where_it_helps(analysis: Analysis) -> Iterator[Block]:
    """The main question's change on each dataset, against its rows, features and share of categories."""
    grid, changes, trends = analysis.grid, analysis.questions.changes, analysis.questions.trends
    if trends.empty:
        return
    main = named(analysis.answers, grid).iloc[0]
    panels = {
        f"{_PROPERTIES[name]}\n({'a' if p < analysis.settings.alpha else 'no clear'} trend)": changes[name]
        for name, p in trends["p_holm"].items()
    }
    yield Plot(
        "where_it_helps",
        f"{main['a']} against {main['b']}, by kind of dataset",
        f"A point is a dataset; {'below' if grid.effect_sign > 0 else 'above'} 0, {main['a']} is better. Trends "
        f"are tested by Kendall's τ, with Holm's correction for {count(len(trends), 'test')}.",
        figures.changes_against(panels, changes["change"], words.effect_name(grid), grid.uses_ratios),
        changes.reset_index(),
        note="Rest the pointer on a point for its name.",
    )
