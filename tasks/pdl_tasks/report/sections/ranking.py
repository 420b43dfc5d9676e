"""The ranking, its diagrams and its effect sizes; the ranking by model and by dataset family."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from pdl_core.phrases import count
from pdl_tasks.analysis import Analysis, words
from pdl_tasks.analysis.ranking import Ranking
from pdl_tasks.report.blocks import Block, Group, Plot
from pdl_tasks.report.figures import ranks
from pdl_tasks.report.table import Table, TableColumn, arm_columns, effect_column, shaded

MOST_DRAWN = 20
_MOST_COLUMNS = 8
_MOST_MODEL_DIAGRAMS = 12


def overall(analysis: Analysis) -> Iterator[Block]:
    """All arms against each other."""
    ranking = analysis.ranking
    if not ranking.arms:
        return
    if test := ranking.friedman:
        outcome = "differ" if test.p_value < analysis.settings.alpha else "do not differ"
        rough = " That is rough with so few datasets." if len(ranking.ranks) < 10 else ""
        name = (
            "Skillings and Mack's test, which allows for the gaps," if ranking.has_gaps else "Friedman's test"
        )
        yield (
            f"By {name} the mean ranks {outcome} significantly: χ²({test.degrees_of_freedom}) = "
            f"{words.fixed(test.statistic, 1)}, {words.p_phrase(test.p_value)}.{rough}"
        )
    yield ranking_table(ranking, "ranking", "Arms by mean rank")
    if len(ranking.arms) > 1:
        if not analysis.questions.is_picked and len(ranking.arms) > 2:
            yield "These two figures test every pair of arms at once, so they find less than the answer does."
        yield Group(
            [
                replace(diagram(ranking, "critical_difference", "Critical difference diagram"), is_main=True),
                _matrix(ranking),
            ]
        )


def by_model(analysis: Analysis) -> Iterator[Block]:
    """The methods within each model, where several models have several."""
    rankings = {model: part for model, part in analysis.model_rankings.items() if len(part.arms) > 2}
    if len(rankings) < 2:
        return
    data = analysis.summary[["model", "method", "mean_rank", "mean_rank_in_model"]]
    wide = data.pivot(index="method", columns="model", values="mean_rank_in_model")[list(rankings)]
    wide = wide.loc[(wide / (wide.count() + 1)).mean(axis=1).dropna().sort_values(kind="stable").index]
    yield Table(
        "ranks_by_model",
        "Mean rank of each method within each model",
        "Each column ranks one model's methods among themselves; 1 is best.",
        data,
        [
            TableColumn("Method", list(wide.index), kind="name"),
            *(shaded(model, wide[model]) for model in rankings),
        ],
    )
    diagrams: list[Block] = [
        diagram(ranking, f"critical_difference_model_{index}", f"Methods of {model}")
        for index, (model, ranking) in enumerate(rankings.items(), 1)
        if index <= _MOST_MODEL_DIAGRAMS and not ranking.comparison.untestable
    ]
    if diagrams:
        yield Group(diagrams, f"Critical difference diagrams of {count(len(diagrams), 'model')}")


def by_family(analysis: Analysis) -> Iterator[Block]:
    """The results when related datasets count as one."""
    data, grid = analysis.family_ranks, analysis.grid
    if len(data) < 2:
        return
    yield (
        "Datasets from one generator or problem are alike, so a large family can decide a ranking alone. "
        "Here each family's results are averaged first, and the family then counts as one dataset."
    )
    families = list(data.columns[4:])
    shown = families if len(families) <= _MOST_COLUMNS else [*families[: _MOST_COLUMNS - 1], families[-1]]
    yield Table(
        "ranks_by_family",
        "Mean rank by dataset family",
        "A family is the datasets from one generator or problem; their number is in brackets. 1 is best.",
        data,
        [
            *arm_columns(data),
            shaded("each dataset once", data["mean_rank"], "Mean rank, counting"),
            shaded("each family once", data["family_once"], "Mean rank, counting"),
            *(shaded(name, data[name], "Mean rank within") for name in shown),
        ],
        note="The CSV file has every family." if shown != families else "",
    )
    if analysis.contrasts:
        tables = {name: contrast.comparison.table for name, contrast in analysis.contrasts.items()}
        rows = pd.concat(tables, names=["holm_family"]).reset_index(level=0)
        table = Table(
            "comparisons_by_family",
            "The planned comparisons when a family counts once",
            "A family is the datasets from one generator or problem.",
            rows,
            [
                *arm_columns(rows, "_a"),
                TableColumn("Against", list(rows["method_b"]), kind="name"),
                effect_column(grid, rows, group="Each dataset once"),
                effect_column(grid, rows, "family_", "Each family once"),
            ],
        )
        yield Group([table], table.title)


def diagram(ranking: Ranking, name: str, title: str, remark: str = "") -> Plot:
    """The critical difference diagram of a ranking's best arms."""
    n, comparison, settings = _n_drawn(ranking), ranking.comparison, ranking.block.settings
    figure = ranks.critical_difference(
        words.short_names(ranking.arms)[:n],
        list(ranking.mean_ranks.values())[:n],
        ranking.indistinct_groups(n),
        f"Mean rank by {words.metric_name(settings.metric)} (1 is best)",
    )
    caption = [
        f"The best {n} of {len(ranking.arms)} arms." if n < len(ranking.arms) else "",
        remark,
        f"Arms with a dot on the same bar do not differ significantly ({words.test_name(comparison)}).",
        words.why_untestable(comparison),
    ]
    return Plot(name, title, " ".join(filter(None, caption)), figure)


def _n_drawn(ranking: Ranking) -> int:
    """All arms if a diagram can hold them, else few enough to be read with ease."""
    return len(ranking.arms) if len(ranking.arms) <= MOST_DRAWN else 15


def _matrix(ranking: Ranking) -> Plot:
    n = _n_drawn(ranking)
    best = np.s_[:n, :n]
    names, outcomes = words.short_names(ranking.arms)[:n], ranking.outcomes()[best]
    dots = "A dot marks a significant difference" if outcomes.any() else "No pair differs significantly"
    return Plot(
        "pairwise_matrix",
        "Each arm against each other",
        f"Columns are numbered as the rows. Blue: the row's arm wins on most datasets, a tie counting half. {dots} "
        f"({words.test_name(ranking.comparison)}).",
        ranks.pair_matrix(names, ranking.win_shares()[best], outcomes),
    )


def ranking_table(ranking: Ranking, name: str, title: str) -> Table:
    """A ranking's arms, each with its means and its comparison with the first."""
    summary, grid = ranking.summary(), ranking.comparison.grid
    metric = words.metric_name(grid.settings.metric)
    columns = [
        TableColumn("#", [str(place) for place in summary["mean_rank"].rank(method="min").astype(int)]),
        *arm_columns(summary),
        shaded("Mean rank", summary["mean_rank"]),
    ]
    if measure := ranking.comparable_measure:
        header = words.measure_header(ranking)
        columns.append(TableColumn(header, [words.number(score) for score in ranking.comparable_scores]))
    caption = (
        f"Arms are ranked by {metric} on each of {count(len(ranking.ranks), 'dataset')}; 1 is best."
        if len(ranking.ranks) > 1
        else f"Arms are ranked by their mean {metric} over the folds of {ranking.ranks.index[0]}."
    )
    if ranking.has_gaps:
        columns.append(TableColumn("ranked", [str(n) for n in summary["n_datasets"]], "Datasets"))
        caption += " Two arms are compared on the datasets that both have."
        caption += (
            f" {header} is over the {len(ranking.ranks.dropna())} that have every arm." if measure else ""
        )
    if len(summary) == 1:
        return Table(name, title, caption, summary, columns)
    first = ranking.against_first()
    against = "Against the first arm"
    if len(ranking.ranks) > 1:
        tallies = [f"{row.wins_a}–{row.ties}–{row.wins_b}" for row in first.itertuples()]
        columns += [
            TableColumn("best", [str(n) for n in summary["wins"]], "Datasets"),
            TableColumn("within 5%", [str(n) for n in summary["near_best"]], "Datasets"),
            TableColumn("wins–ties–losses", ["", *tallies], against),
        ]
    effects = effect_column(grid, first)
    columns.append(TableColumn(effects.header, ["", *effects.cells], against))
    caption += f" {words.effect_meaning(grid)}"
    data = summary.join(first.set_axis(first.index + 1).add_prefix("vs_first_"))
    return Table(name, title, caption, data, columns)
