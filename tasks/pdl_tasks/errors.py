"""The error for a run that cannot go on."""

from typing import Self


class RunAbortedError(Exception):
    """A server, the cluster or the disk gave out. Finished folds are in the store."""

    @classmethod
    def resumable(cls, reason: str) -> Self:
        return cls(f"{reason}; finished folds are kept, so run again to go on")
