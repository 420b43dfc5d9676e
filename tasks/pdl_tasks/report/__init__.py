"""From a table of scores to statistics, a verdict and a report.

``analyse`` computes one ``Analysis``; the page, tables, figures and summary only present it.
"""

from pdl_tasks.report.analysis import Analysis, analyse
from pdl_tasks.report.markdown import summary_markdown
from pdl_tasks.report.scores_file import read_scores
from pdl_tasks.report.write import write_report

__all__ = ["Analysis", "analyse", "read_scores", "summary_markdown", "write_report"]
