"""Pages, tables and figures. They present what ``pdl_tasks.analysis`` found, and compute no statistic."""

from pdl_tasks.analysis import Analysis, analyse, read_scores
from pdl_tasks.report.fit_page import check_fit_report_path, write_fit_report
from pdl_tasks.report.markdown import summary_markdown
from pdl_tasks.report.write import write_report

__all__ = [
    "Analysis",
    "analyse",
    "check_fit_report_path",
    "read_scores",
    "summary_markdown",
    "write_fit_report",
    "write_report",
]
