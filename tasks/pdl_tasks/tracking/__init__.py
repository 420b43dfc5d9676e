"""MLflow's mirror of the store. No other package imports MLflow."""

from pdl_tasks.tracking.connection import check_tracking, open_experiment, tracking_uri

__all__ = ["check_tracking", "open_experiment", "tracking_uri"]
