"""An experiment over time: every distinct run's summary, the regressions among them, and alerts."""

from pdl_tasks.history.record import History, accept, read_history, record_run
from pdl_tasks.history.regressions import Regression

__all__ = ["History", "Regression", "accept", "read_history", "record_run"]
