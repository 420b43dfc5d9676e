"""The regressions that are still open, and each arm's error from run to run."""

from collections.abc import Iterator

from pdl_core.phrases import count
from pdl_tasks.analysis import Analysis, words
from pdl_tasks.analysis.grid import ARM, Arm
from pdl_tasks.report.blocks import Block, Group, Plot
from pdl_tasks.report.figures import charts
from pdl_tasks.report.sections.ranking import MOST_DRAWN
from pdl_tasks.report.table import Table, TableColumn, arm_columns


def regressions(analysis: Analysis) -> Iterator[Block]:
    """The arms that are worse than their accepted baseline."""
    if analysis.timeline is None or (data := analysis.timeline.regressions).empty:
        return
    metric = words.capitalised(words.metric_name(data["metric"].iloc[0]))
    yield Table(
        "regressions",
        "Open regressions",
        "Arms that are worse than their accepted baseline, by enough and beyond the folds' noise.",
        data,
        [
            TableColumn("Dataset", list(data["dataset"]), kind="name"),
            *arm_columns(data),
            TableColumn("baseline", [words.number(x) for x in data["baseline"]], metric),
            TableColumn("now", [words.number(x) for x in data["score"]], metric),
            TableColumn("Worse by", [words.percent(x, 0) for x in data["change"]]),
            TableColumn("p", [words.p_value(p) for p in data["p_value"]]),
            TableColumn("Baseline's run", list(map(str, data["baseline_run"]))),
        ],
        note="They stay here until they are mended or accepted.",
    )


def over_time(analysis: Analysis) -> Iterator[Block]:
    """A curve per arm, once there are two runs that differ."""
    if (timeline := analysis.timeline) is None or timeline.errors["run"].nunique() < 2 or timeline.arms.empty:
        return
    errors, arms = timeline.errors, timeline.arms
    measure = words.metric_name(timeline.measure)
    title = f"{words.capitalised(measure)} from run to run"
    caption = (
        f"{count(errors['run'].nunique(), 'run')} with different results, from "
        f"{errors['finished'].min():%Y-%m-%d %H:%M} to {errors['finished'].max():%Y-%m-%d %H:%M} UTC."
    )
    caption += f" Means over the same {timeline.n_datasets} datasets." if timeline.n_datasets > 1 else ""
    columns = [
        *arm_columns(arms),
        *(TableColumn(run, [words.number(x) for x in arms[run]], measure) for run in ("first", "latest")),
        TableColumn("Regression", ["open" if is_open else "" for is_open in arms["regressed"]], kind="name"),
    ]
    table = Table("history", title, caption, errors, columns, note="The CSV file has every run.")
    if not arms["moved"].any():
        yield table
        return
    drawn = [Arm(*arm) for arm in arms[ARM].to_numpy()[:MOST_DRAWN]]
    by_arm = errors.groupby(ARM)
    frames = {name: by_arm.get_group(arm) for name, arm in zip(words.short_names(drawn), drawn, strict=True)}
    caption += " Orange: the arm has an open regression." if arms["regressed"].any() else ""
    caption += f" The first {MOST_DRAWN} of {len(arms)} arms." if len(arms) > MOST_DRAWN else ""
    figure = charts.timelines(frames, list(arms["regressed"][:MOST_DRAWN]), measure)
    yield Plot("history", title, caption, figure, is_main=True)
    yield Group([table], "The first and the latest run in numbers")
