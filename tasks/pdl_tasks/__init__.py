"""Planning and running an experiment; its store, history, analysis and report; and MLflow tracking."""
