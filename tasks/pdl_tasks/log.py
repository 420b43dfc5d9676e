"""The log of a run. Inside a flow run it is Prefect's; the command prints it. No secret gets into it."""

import contextlib
import logging
import traceback
from collections.abc import Iterator

from pdl_core.errors import InputError, error_line
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.redaction import redact, redact_output


def _hide_secrets(record: logging.LogRecord) -> bool:
    hide = redact if record.name == log.name else redact_output
    record.msg, record.args = hide(record.getMessage()), None
    return True


log = logging.getLogger("pdlab")
log.setLevel(logging.INFO)
log.addFilter(_hide_secrets)
fold_log = log.getChild("folds")
"""The folds' tracebacks, prints and warnings, which the command does not print."""
fold_log.addFilter(_hide_secrets)


@contextlib.contextmanager
def errors_without_secrets() -> Iterator[None]:
    """Replace an error that shows a secret, because Prefect stores each error that ends a task or a flow."""
    try:
        yield
    except Exception as error:
        text = "".join(traceback.format_exception(error))
        if redact_output(text) == text:
            raise
        kind = InputError if isinstance(error, InputError) else RunAbortedError
        raise kind(redact_output(str(error) if isinstance(error, kind) else error_line(error))) from None
