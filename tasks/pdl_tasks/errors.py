"""The error for a run that cannot go on."""


class RunAbortedError(Exception):
    """A server, the cluster or the disk gave out. Finished folds are in the store."""
