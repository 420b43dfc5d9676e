"""MLflow's mirror of the store. No other package imports MLflow."""

from pdl_tasks.tracking.connection import open_experiment, tracking_uri

__all__ = ["open_experiment", "tracking_uri"]
