"""The ranked table and the failures, as the commands print them."""

import math
from collections import Counter
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table

from pdl_flows.terminal import console, notice, say

if TYPE_CHECKING:
    from pdl_tasks.aggregation import Outcome

MAX_ARMS = 25
MAX_FAILURES = 10


def new_table(left: list[str], right: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for title in left:
        table.add_column(title, overflow="fold")
    for title in right:
        table.add_column(title, justify="right", no_wrap=True)
    return table


def print_outcome(outcome: "Outcome") -> None:
    summary = outcome.summary
    if len(summary):
        # Raw errors of different datasets do not average; R² does.
        column, title = ("score", outcome.metric) if outcome.metric == "r2" else ("nmae", "NMAE")
        if summary[column].isna().all():
            column, title = "score", outcome.metric
        table = new_table(["Model", "Method"], ["Mean rank", title, "Wins"])
        for row in summary.head(MAX_ARMS).to_dict("records"):
            figures = (
                _number(row["mean_rank"], ".2f"),
                _number(row[column], "#.4g"),
                _number(row["wins"], "g"),
            )
            table.add_row(row["model"], row["method"], *figures)
        console.print(table)
        if len(summary) > MAX_ARMS:
            say(f"The report ranks {len(summary) - MAX_ARMS} more.")
    for sentence in outcome.verdict:
        console.print(sentence)
    print_failures(outcome.failures)
    if outcome.tracking_error:
        notice(f"MLflow is behind the store; pdlab report will catch it up. ({outcome.tracking_error[:200]})")
    say(f"\nReport: {outcome.page}")


def print_failures(failures: Counter[str]) -> None:
    if failures:
        say(f"\n{failures.total()} results failed or were skipped; running again retries them:")
    for reason, count in failures.most_common(MAX_FAILURES):
        say(f"  {count} x {reason}")
    if len(failures) > MAX_FAILURES:
        say(f"  and {len(failures) - MAX_FAILURES} more reasons, in results.parquet")


def _number(value: float, form: str) -> str:
    return format(value, form) if math.isfinite(value) else "-"
