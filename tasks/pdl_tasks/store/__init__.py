"""The result store: the truth that MLflow and the report are made from."""

from pdl_tasks.store.experiment import Experiment
from pdl_tasks.store.manifest import DatasetModel, DatasetRecord, Manifest

__all__ = ["DatasetModel", "DatasetRecord", "Experiment", "Manifest"]
