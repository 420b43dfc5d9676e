"""Sending a finished report to MLflow."""

import logging
from dataclasses import replace

from pdl_tasks.reporting import Outcome
from pdl_tasks.store import Experiment

logger = logging.getLogger(__name__)


def track_summary(experiment: Experiment, outcome: Outcome) -> Outcome:
    """Log the summary runs and the report to MLflow; an outage is noted in the outcome."""
    manifest = experiment.manifest()
    if not manifest.tracking["enabled"]:
        return outcome
    from pdl_tasks.tracking.summary import log_summary
    from pdl_tasks.tracking.trouble import reason

    try:
        log_summary(
            experiment,
            manifest,
            outcome.summary,
            outcome.settings,
            markdown=outcome.description,
            pictures=outcome.pictures,
            pooled=outcome.weightings,
        )
    except Exception as error:
        logger.warning("MLflow did not take the summary", exc_info=True)
        return replace(outcome, tracking_error=reason(error))
    return outcome
