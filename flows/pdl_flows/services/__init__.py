"""What a run needs around it: the Prefect and MLflow servers, the Dask cluster, its lock and its alerts."""
