"""The result store, MLflow tracking and the report."""
