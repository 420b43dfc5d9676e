"""The result store: the truth that MLflow and the report are made from."""

from pdl_tasks.store.experiment import Experiment
from pdl_tasks.store.manifest import DatasetRecord, Manifest, Unit

__all__ = ["DatasetRecord", "Experiment", "Manifest", "Unit"]
