"""From a table of scores to numbers and a verdict. Nothing here draws or writes a file."""

from pdl_tasks.analysis.best import BestArm, best_on_dataset
from pdl_tasks.analysis.result import Analysis, analyse
from pdl_tasks.analysis.scores_file import read_scores

__all__ = ["Analysis", "BestArm", "analyse", "best_on_dataset", "read_scores"]
