"""Tables, a run's outcome and its failures, as the commands print them."""

from collections import Counter
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table

from pdl_flows.terminal import console, notice, say

if TYPE_CHECKING:
    from pdl_tasks.reporting import Outcome

MAX_ARMS = 25
MAX_FAILURES = 10


def new_table(left: list[str], right: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for title in left:
        table.add_column(title, overflow="fold")
    for title in right:
        table.add_column(title, justify="right", no_wrap=True)
    return table


def rounded(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:#.4g}"


def print_outcome(outcome: "Outcome", *pointers: str) -> None:
    """Print the ranking, what went wrong, where to look (the report, then ``pointers``), and last the answer."""
    if rows := list(zip(*outcome.columns.values(), strict=True)):
        headings = list(outcome.columns)
        table = new_table(headings[:2], [h.replace(" ", "\n", 1) if len(h) > 9 else h for h in headings[2:]])
        for row in rows[:MAX_ARMS]:
            table.add_row(*row)
        console.print(table)
        if len(rows) > MAX_ARMS:
            say(f"The report ranks {len(rows) - MAX_ARMS} more.")
    for sentence in outcome.remarks:
        console.print(sentence)
    for sentence in outcome.warning:
        notice(sentence)
    print_failures(outcome.failures, outcome.n_results)
    if outcome.tracking_error:
        notice(f"MLflow is behind the store; pdlab report will catch it up. ({outcome.tracking_error})")
    say("\n".join(["", f"Report: {outcome.page}", *pointers, ""]))
    for sentence in outcome.verdict:
        say(sentence)


def print_failures(failures: Counter[str], n_results: int = 0) -> None:
    """A line for each reason. A result is one method's score on one fold."""
    if failures:
        share = f"{failures.total():,} of {n_results:,}" if n_results else f"{failures.total():,}"
        say(f"\n{share} results failed or were skipped; running again retries them:")
    for reason, count in failures.most_common(MAX_FAILURES):
        say(f"  {count:,} x {reason}")
    if len(failures) > MAX_FAILURES:
        say(f"  and {len(failures) - MAX_FAILURES} more reasons, in results.parquet")
