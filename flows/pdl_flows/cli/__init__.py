"""The ``pdlab`` command. Each command imports what it needs when it runs, so that the others start at once."""

import atexit
import dataclasses
import gc
import io
import signal
import sys
from types import FrameType
from typing import Annotated, NoReturn

import typer

from pdl_core import __version__
from pdl_core.data.spec import DataSpec
from pdl_core.errors import InputError
from pdl_flows.cli import data, decide, experiments, model, report, run, schedule, status, ui
from pdl_flows.environment import set_defaults
from pdl_flows.terminal import RENDERER, error_console, say
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.log import log
from pdl_tasks.processes import collect_garbage_rarely, leave
from pdl_tasks.redaction import redact

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    run.run,
    run.plan,
    status.status,
    report.report,
    ui.ui,
    schedule.schedule,
    model.fit,
    model.predict,
    decide.compare,
    decide.suggest,
):
    app.command()(command)
app.add_typer(data.app, name="data")
app.add_typer(experiments.app, name="experiments")


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Regression by learning differences: run experiments, or fit one model to a table.

    The exit status is 0 when the command is done or has stopped at its budget, 1 when some work failed,
    2 for bad input, and 128 plus the signal's number when it was stopped (130 for Ctrl-C).
    """
    if version or context.invoked_subcommand is None:
        say(f"pdlab {__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> NoReturn:
    """Run the command, and exit with the status that `root` describes."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # An ASCII locale cannot show R², or a name with an accent.
            stream.reconfigure(errors="replace")
    set_defaults()
    log.addHandler(RENDERER)
    collect_garbage_rarely()
    atexit.register(gc.freeze)  # or the interpreter spends a second or two collecting on its way out
    stopped_by: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        stopped_by.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    try:
        exit_status = app(standalone_mode=False)
    except InputError as error:
        _fail(str(error), 2)
    except (RunAbortedError, OSError) as error:
        _fail(str(error), 1)
    except (KeyboardInterrupt, typer.Abort):
        exit_status = 128 + signal.SIGINT
    except Exception as error:
        if not hasattr(error, "format_message"):  # the parser's errors have no public class
            raise
        unknown = getattr(error, "option_name", "") if type(error).__name__ == "NoSuchOption" else ""
        _fail(_table_option(unknown) or error.format_message(), 2)
    leave(128 + stopped_by[0] if stopped_by and exit_status else exit_status or 0)


def _table_option(flag: str) -> str | None:
    """Advice for an unknown flag that is the name of a table's option."""
    name = flag.lstrip("-").replace("-", "_")
    if name not in {option.name for option in dataclasses.fields(DataSpec)} - {
        "source",
        "name",
        "seed",
        "target",
    }:
        return None
    return f"{flag} is an option of the table: write it after the table's name, as in FILE::{name}=VALUE"


def _fail(message: str, exit_status: int) -> NoReturn:
    error_console.print(f"error: {redact(' '.join(message.splitlines()))}", style="red", soft_wrap=True)
    leave(exit_status)
