"""The errors of a run."""

from typing import Self


class RunAbortedError(Exception):
    """A server, the cluster or the disk gave out. Finished folds are in the store."""

    @classmethod
    def resumable(cls, reason: str) -> Self:
        return cls(f"{reason}; finished folds are kept, so run again to go on")


class EvaluationError(Exception):
    """Some folds of a task failed. The store has their reasons, and the run goes on."""
