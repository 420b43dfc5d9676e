"""No night is silent: a config that does not load, a run that is cancelled or killed, a schedule that stops."""

import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
import typer

from pdl_conf import load_config
from pdl_core.errors import InputError
from pdl_flows.cli.status import status
from pdl_flows.services.alerting import alerting_failure
from pdl_flows.services.runs import exclusive_run
from pdl_tasks.history.last_run import LastRun, Schedule, changing_last_run
from pdl_tasks.home import Home
from pdl_tasks.store import Experiment
from tests.support.webhook import Webhook

GOOD = "data: [a.csv]\nmodels: [Ridge]\n"


@pytest.fixture
def webhook(user, monkeypatch):
    monkeypatch.chdir(user.folder)
    monkeypatch.setattr("pdl_flows.services.runs.set_up_logging", Home.create)
    monkeypatch.setattr("pdl_flows.services.runs.set_defaults", lambda: None)
    with Webhook() as server:
        (user.folder / "exp.yaml").write_text(f"{GOOD}alerts:\n  notify: ['{server.address}']\n")
        yield server


def failed_check(name, capsys):
    with pytest.raises(typer.Exit) as exit:
        status(name, None, check=True)
    assert exit.value.exit_code == 1
    return capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        ("data: [a.csv\nname: mine\nalerts:\n  notify:\n  - ADDRESS\n\nmodels: }", "mine", "line"),
        (GOOD + "alerts:\n  notify: [ADDRESS]\n   worse_by: [", "bad", "line"),
        (GOOD + "modles: [KNN]\nalerts: {notify: ADDRESS}", "bad", "modles"),
        ("extends: exp.yaml\nmodels: ['absent:Model']", "bad", "absent"),
    ],
)
def test_a_config_that_does_not_load_is_alerted_once(user, webhook, capsys, text, name, cause):
    (user.folder / "bad.yaml").write_text(text.replace("ADDRESS", f'"{webhook.address}"'))
    for _ in range(2):
        with pytest.raises(InputError), alerting_failure("bad.yaml", None, None):
            load_config("bad.yaml")
    (message,) = webhook.messages
    assert message["title"] == f"pdlab {name}: 1 failure" and cause in message["message"]
    assert cause in failed_check(name, capsys)


def test_a_missing_config_is_alerted_to_the_variables_address(user, webhook, monkeypatch):
    with pytest.raises(InputError), alerting_failure("gone.yaml", None, None):
        load_config("gone.yaml")
    assert not user.home.exists()
    monkeypatch.setenv("PDLAB_NOTIFY", webhook.address)
    with pytest.raises(InputError), alerting_failure("gone.yaml", None, None):
        load_config("gone.yaml")
    assert "gone.yaml does not exist" in webhook.messages[0]["message"]


def test_a_cancelled_run_is_alerted(webhook, capsys):
    with (
        pytest.raises(KeyboardInterrupt),
        alerting_failure("exp.yaml", None, None),
        exclusive_run(load_config("exp.yaml"), Experiment(Home.at(None), "exp")),
    ):
        raise KeyboardInterrupt
    (message,) = webhook.messages
    assert "cancelled" in message["message"] and "cancelled" in failed_check("exp", capsys)


def test_a_killed_run_is_alerted_at_once_and_not_again(user, webhook, capsys):
    script = """
import os, pdl_conf, pdl_tasks.home, pdl_tasks.store, pdl_flows.services.runs as runs
experiment = pdl_tasks.store.Experiment(pdl_tasks.home.Home.at(None), "exp")
with runs.exclusive_run(pdl_conf.load_config("exp.yaml"), experiment):
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-P", "-c", script], env=user.env).returncode == -signal.SIGKILL
    user.wait_until(lambda: webhook.messages and not user.processes(), 120)
    assert "was killed" in failed_check("exp", capsys)
    with exclusive_run(load_config("exp.yaml"), Experiment(Home.at(None), "exp")):
        (message,) = webhook.messages
    assert "was killed" in message["message"]


def test_a_schedule_that_has_stopped_fails_the_check_and_is_alerted(user, webhook, capsys):
    with changing_last_run(Experiment(Home.at(None), "exp")) as last:
        since = datetime.now(UTC) - timedelta(hours=3)
        last.expect(Schedule(cron="0 * * * *", since=since, config=str(user.folder / "exp.yaml")))
    for _ in range(2):
        assert "The schedule has stopped" in failed_check("exp", capsys)
    (message,) = webhook.messages
    assert "has not started" in message["message"]
    with pytest.raises(InputError), alerting_failure("exp.yaml", None, None):
        load_config("exp.yaml", models=["Absent"])
    assert "schedule" not in failed_check("exp", capsys).replace(str(user.folder), "")  # it fired, and failed


@pytest.mark.parametrize(
    ("timing", "last_in_time"),
    [
        ({"cron": "0 2 * * *", "timezone": "Europe/Berlin"}, datetime(2026, 3, 2, 1, 59, tzinfo=UTC)),
        ({"seconds": 600}, datetime(2026, 3, 1, 12, 29, tzinfo=UTC)),
    ],
)
def test_a_run_is_overdue_after_its_grace_and_a_restart_keeps_the_clock(timing, last_in_time):
    noon, last = datetime(2026, 3, 1, 12, tzinfo=UTC), LastRun()
    last.expect(Schedule(**timing, since=noon))
    assert last.expect(Schedule(**timing, since=noon + timedelta(minutes=14))).since == noon
    last.started, last.ended = noon + timedelta(minutes=10), noon + timedelta(minutes=12)
    assert not last.overdue(last_in_time) and last.overdue(last_in_time + timedelta(minutes=2))
