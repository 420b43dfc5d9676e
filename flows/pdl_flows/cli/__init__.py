"""The ``pdlab`` command. Each command imports what it needs when it runs, so that the others start at once."""

import atexit
import gc
import io
import signal
import sys
from types import FrameType
from typing import Annotated, NoReturn

import typer

from pdl_core import __version__
from pdl_core.errors import InputError
from pdl_flows.cli import data, decide, model, report, run, schedule, status, ui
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


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Regression by learning differences: run experiments, or fit one model to a table."""
    if version or context.invoked_subcommand is None:
        say(f"pdlab {__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> NoReturn:
    """Exit status: 0 done, 1 some work failed, 2 bad input, 128 + the signal when stopped."""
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
        _fail(error.format_message(), 2)
    leave(128 + stopped_by[0] if stopped_by and exit_status else exit_status or 0)


def _fail(message: str, exit_status: int) -> NoReturn:
    error_console.print(f"error: {redact(' '.join(message.splitlines()))}", style="red", soft_wrap=True)
    leave(exit_status)
