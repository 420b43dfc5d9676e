"""The first step of a run: find the folds that the store lacks."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from pdl_conf import Config
from pdl_tasks.budget import Budget
from pdl_tasks.execution.trial import try_weightings
from pdl_tasks.history.alerts import check_addresses
from pdl_tasks.log import errors_without_secrets, log
from pdl_tasks.planning.plan import Plan, make_plan
from pdl_tasks.store import Experiment


@task(task_run_name="plan", cache_policy=NO_CACHE)
@errors_without_secrets()
def plan(config: Config, experiment: Experiment, budget: Budget) -> Plan:
    """Expand the config into dataset x model x fold, and say how much of that is left to compute."""
    planned = make_plan(config, experiment, budget)
    try_weightings(config, planned)
    for line in planned.notices + check_addresses(config.alerts.notify):
        log.warning(line)
    due = planned.n_due
    log.info(f"{experiment.name}: {planned.describe()}; {planned.n_folds - due} done, {due} to run")
    if disk := planned.disk_line():
        log.info(disk)
    if planned.outcome:
        log.info("Nothing has changed since the last run, so its report stands.")
    return planned
