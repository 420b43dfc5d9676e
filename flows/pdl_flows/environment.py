"""Make Prefect, Dask and MLflow quiet and local. Call this before any of them is imported."""

import logging
import os
from logging.handlers import RotatingFileHandler

from pdl_flows.terminal import RENDERER
from pdl_tasks.home import Home
from pdl_tasks.log import log
from pdl_tasks.redaction import redact

DEFAULTS = {
    "DO_NOT_TRACK": "true",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_CONFIGURE_LOGGING": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # pdlab tries again by itself, from the store, so MLflow's client need not wait for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}
LOGGERS = (
    *("pdl_core", "pdl_tasks", "pdl_flows", "py.warnings"),
    *("distributed", "tornado", "asyncio", "mlflow", "alembic", "urllib3", "matplotlib", "openml"),
)


def set_defaults() -> None:
    """A variable that the user has set is left alone."""
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def set_up_logging(home: Home) -> None:
    """Print the run's log, and send the libraries' warnings and the folds' errors to ``logs/pdlab.log``."""
    handler = RotatingFileHandler(
        home.create().logs / "pdlab.log", maxBytes=10_000_000, backupCount=1, delay=True
    )
    handler.setFormatter(_RedactingFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    handler.setLevel(logging.WARNING)
    logging.raiseExceptions = False  # a full disk must not fill the terminal too
    logging.captureWarnings(True)
    for name in list(logging.root.manager.loggerDict):
        if name.startswith("distributed."):  # Dask gives some of these a terminal handler of their own
            logging.getLogger(name).handlers = []
            logging.getLogger(name).propagate = True
    for name in LOGGERS:
        logging.getLogger(name).handlers = [handler]
        logging.getLogger(name).propagate = False
    others = [old for old in log.handlers if old is not RENDERER and not isinstance(old, RotatingFileHandler)]
    log.handlers = [RENDERER, handler, *others]
    log.propagate = False
