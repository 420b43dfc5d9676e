import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pdl_core.errors import InputError
from pdl_tasks.history import accept, read_history, record_run
from pdl_tasks.history.alerts import alert, alert_stopped, check_addresses, problems_of
from pdl_tasks.history.last_run import read_last_run
from pdl_tasks.history.record import adopt_earlier_runs
from pdl_tasks.history.state import read_state
from pdl_tasks.home import Home
from pdl_tasks.store import Experiment
from tests.support.webhook import Webhook

TESTS = Path(__file__).parents[1]
GOOD = np.array([1.0, 1.2, 0.8, 1.1, 0.9])


def rows(mae, method="plain"):
    """Five folds a repeat; NaN is a failed fold."""
    mae = np.asarray(mae, dtype=float)
    failed, order = np.isnan(mae), np.arange(len(mae))
    table = pd.DataFrame({"dataset": "a", "model": "Ridge", "method": method, "repeat": order // 5})
    table = table.assign(fold=order % 5, mae=mae, nmae=mae / 50, mse=mae**2, r2=1 - mae**2 / 100)
    return table.assign(status=np.where(failed, "failed", "ok"), error=np.where(failed, "it broke", None))


class Nights:
    """Runs whose scores are given, each on new data unless it says otherwise."""

    def __init__(self, lab):
        self.experiment, self.manifest = lab.experiment(), lab.plan().manifest
        self.addresses, self.undelivered = [], []

    def run(self, *tables, same_data=False, reordered=False, worse_by=0.1):
        if not same_data:
            self.manifest.datasets["a"].fingerprint += "0"
            self.manifest.datasets["a"].content_hash += "" if reordered else "0"
        results = pd.concat([t if isinstance(t, pd.DataFrame) else rows(t) for t in tables])
        self.experiment.begin_run(self.manifest)
        record_run(self.experiment, results, worse_by)
        history = read_history(self.experiment)
        self.undelivered = alert(self.experiment, self.addresses, problems_of(history, results))
        return history


@pytest.fixture
def nights(lab):
    return Nights(lab)


@pytest.fixture
def webhook(nights):
    with Webhook() as server:
        nights.addresses = [server.address]
        yield server


def test_every_distinct_run_is_kept_and_a_regression_stays_until_it_is_mended(nights):
    factors = [1, 1, 2, 2, 2.1, 1]
    histories = [nights.run(factor * GOOD) for factor in factors]
    assert [len(history.regressions) for history in histories] == [0, 0, 1, 1, 1, 0]
    assert list(histories[-1].arms["score"]) == pytest.approx([1, 2, 2.1, 1])
    assert list(histories[-1].arms["run"]) == [1, 2, 3, 4]
    (regression,) = histories[3].regressions
    assert regression.describe() == "Ridge / plain on a: mae went from 1 to 2 (100% worse)"
    assert regression.p_value == pytest.approx(stats.t.sf(np.log(2) / (GOOD.std(ddof=1) * np.sqrt(2 / 5)), 8))


def test_slow_drift_adds_up_and_accepting_moves_the_baseline(nights):
    drift = [len(nights.run(1.08**night * GOOD).regressions) for night in range(5)]
    assert drift == [0, 0, 0, 1, 1]
    accept(nights.experiment)
    assert read_history(nights.experiment).regressions == []
    assert nights.run(1.4 * GOOD, rows(GOOD, "pdr")).regressions == []
    found = nights.run(3 * GOOD, rows(3 * GOOD, "pdr")).regressions
    assert [(r.method, r.baseline_run) for r in found] == [("pdr", 6), ("plain", 5)]


@pytest.mark.parametrize(
    ("then", "now", "options", "expected"),
    [
        (GOOD, 1.15 * GOOD, {}, False),  # within the folds' noise
        (GOOD, 1.15 * GOOD, {"same_data": True}, True),  # but worse on each of the same folds
        (np.tile(GOOD, 10), np.tile(1.15 * GOOD, 10), {}, False),  # repeats are no new evidence
        (np.tile(GOOD, 10), np.tile(1.15 * GOOD, 10), {"reordered": True}, True),  # except on the same rows
        (GOOD, 1.05 * GOOD, {"same_data": True}, False),
        (GOOD, 2 * GOOD, {"worse_by": 1.5}, False),
        (GOOD, GOOD * [1, 1, 1, 1, 1e6], {}, True),  # one wild row
        (GOOD, GOOD / 2, {"worse_by": 0}, False),
        ([1], [1.2], {}, True),  # nothing measures the noise
        (rows([1]).assign(n_test=100), rows([1.2]).assign(n_test=100), {}, False),
        (rows([1]).assign(n_test=100), rows([2]).assign(n_test=100), {}, True),
        (1e-15 * GOOD, 5e-15 * GOOD, {}, False),
        (0 * GOOD, GOOD, {}, True),
    ],
)
def test_a_regression_is_large_enough_and_beyond_noise(nights, then, now, options, expected):
    nights.run(then)
    assert bool(nights.run(now, **options).regressions) == expected


def test_the_chance_of_a_false_alarm_holds_for_the_whole_run(nights):
    def night(seed, factor=1):
        errors = np.abs(np.random.default_rng(seed).normal(size=(60, 5, 30))).mean(axis=2)
        errors[0] *= factor
        one = rows(GOOD).iloc[np.tile(np.arange(5), 60)]
        return one.assign(mae=errors.ravel(), method=np.repeat(np.arange(60), 5).astype(str), n_test=30)

    def regressions(then, now):
        shutil.rmtree(nights.experiment.history, ignore_errors=True)
        nights.run(then)
        return nights.run(now).regressions

    assert sum(bool(regressions(night(n), night(100 + n))) for n in range(15)) <= 1
    assert [found.method for found in regressions(night(0), night(100, factor=2))] == ["0"]


def test_a_run_whose_budget_left_no_rows_is_no_failure_and_no_baseline(nights):
    nights.run(GOOD)
    alert_stopped(nights.experiment, [], "it was cancelled")
    history = nights.run(rows(GOOD).iloc[:0])
    assert (history.n_runs, history.error, history.regressions) == (1, None, [])


def test_r2_is_judged_by_what_it_leaves_unexplained(nights):
    nights.manifest.analysis["metric"] = "r2"
    nights.run(GOOD)
    assert nights.run(GOOD / 2).regressions == []
    assert nights.run(2 * GOOD).regressions[0].change == pytest.approx(3)


def test_another_target_column_has_its_own_baseline(nights):
    nights.run(GOOD)
    nights.manifest.datasets["a"].target = "price"
    assert nights.run(100 * GOOD).regressions == []
    assert nights.run(200 * GOOD).regressions[0].baseline == pytest.approx(100)


def test_a_failed_night_is_no_baseline_and_hides_no_regression(nights):
    broken = GOOD * [0.1, 0.1, 0.1, 0.1, np.nan]
    counts = [len(nights.run(scores).regressions) for scores in (broken, GOOD, 2 * GOOD, broken)]
    assert counts == [0, 0, 1, 1]


def test_a_damaged_summary_is_named_and_a_later_format_is_refused(nights):
    nights.run(GOOD)
    (nights.experiment.history / "run-000001.parquet").write_bytes(b"half")
    history = nights.run(GOOD)
    assert history.n_runs == 1 and "run-000001.parquet is damaged" in history.warning()[0]
    (nights.experiment.history / "state.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="upgrade pdlab"):
        adopt_earlier_runs(nights.experiment)


def test_the_two_runs_of_a_home_without_summaries_count(tmp_path):
    experiment = Experiment(Home(tmp_path), "old")
    shutil.copytree(TESTS / "stored" / "store-1", experiment.folder)
    results = pd.read_parquet(experiment.results)
    experiment.history.mkdir()
    results.assign(mae=results["mae"] / 100).to_parquet(experiment.previous)
    shutil.copy(experiment.results, experiment.finished)
    before = read_history(experiment)
    assert before.n_runs == 2 and len(before.regressions) == len(results.groupby(["model", "method"]))
    assert len(list(experiment.history.iterdir())) == 2

    adopt_earlier_runs(experiment)
    experiment.begin_run(experiment.manifest())
    record_run(experiment, experiment.export().results, 0.1)
    pd.testing.assert_frame_equal(read_history(experiment).arms, before.arms)


@pytest.mark.parametrize("sample", sorted((TESTS / "stored").glob("history-*")), ids=lambda path: path.name)
def test_an_old_history_opens_whole(sample, tmp_path):
    experiment = Experiment(Home(tmp_path), "old")
    shutil.copytree(sample, experiment.folder)
    history = read_history(experiment)
    assert list(history.arms["score"]) == pytest.approx([1, 2, 4])
    assert [(r.baseline, r.baseline_run) for r in history.regressions] == [(pytest.approx(2), 2)]
    (recipient,) = read_state(experiment).recipients.values()
    assert len(recipient.told) == len(recipient.owed) == 1
    if sample.name != "history-1":
        last = read_last_run(experiment)
        assert "2026-03-01 02:00" in last.killed() and last.schedule.cron == "0 2 * * *"


def test_one_message_for_each_new_problem(nights, webhook):
    broken = rows(GOOD * [1, 1, 1, np.nan, np.nan], "pdr")
    sent = []
    for tables in ([GOOD], [2 * GOOD], [2.5 * GOOD], [2 * GOOD, broken], [GOOD, broken], [2 * GOOD]):
        nights.run(*tables)
        sent.append(len(webhook.messages))
    assert sent == [0, 1, 1, 2, 2, 3]
    first, second, _ = webhook.messages
    assert first["title"] == "pdlab lab: 1 regression"
    assert "from 1 to 2" in first["message"] and "pdlab status lab --home" in first["message"]
    assert "pdr on a, 2 folds: it broke" in second["message"] and "Regression" not in second["message"]


def test_a_run_that_stops_is_told_once_and_forgets_nothing(nights, webhook):
    nights.run(GOOD)
    nights.run(2 * GOOD)
    for _ in range(2):
        alert_stopped(nights.experiment, nights.addresses, "a.csv does not exist")
    assert read_history(nights.experiment).error == "a.csv does not exist"
    assert nights.run(2 * GOOD).error is None
    assert [message["title"] for message in webhook.messages][1:] == ["pdlab lab: 1 failure"]


def test_only_a_failed_delivery_is_tried_again_and_no_address_is_kept(nights, webhook, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("HOOK", "from-the-environment")
    with Webhook() as flaky:
        nights.addresses += [flaky.address + "/written-out/${HOOK}"]
        flaky.down = True
        nights.run(GOOD)
        nights.run(2 * GOOD)
        (said,) = nights.undelivered
        assert "alerts.notify[1]" in said
        flaky.down = False
        for _ in range(2):
            nights.run(GOOD)
    assert len(webhook.messages) == 1 and nights.undelivered == []
    (late,) = flaky.messages
    assert late["path"] == "/written-out/from-the-environment" and "(over by now)" in late["message"]
    kept = b"".join(path.read_bytes() for path in nights.experiment.folder.rglob("*") if path.is_file())
    for secret in ("written-out", "from-the-environment"):
        assert secret not in said + caplog.text and secret.encode() not in kept


@pytest.mark.parametrize("password", ["a/b#c+d", "50%41 @:?&="])
def test_a_password_may_hold_any_character(nights, webhook, monkeypatch, password):
    monkeypatch.setenv("PW", password)
    monkeypatch.setenv("PLACE", "two/parts")
    address = webhook.address.replace("://", "://me:${PW}@") + "/${PLACE}"
    assert alert_stopped(nights.experiment, [address], "it broke") == []
    (message,) = webhook.messages
    assert (message["login"], message["path"]) == (f"me:{password}", "/two/parts")


def test_an_unusable_address_is_named_by_its_place_alone(monkeypatch):
    monkeypatch.delenv("UNSET", raising=False)
    unknown, unset = check_addresses(["json://127.0.0.1:1/", "nosuch://hush-hush", "json://${UNSET}/"])
    assert unknown.startswith("alerts.notify[1] is not an address") and "hush" not in unknown
    assert unset.startswith("alerts.notify[2] uses ${UNSET}, which is not set")


def cut_short(nights, *tables):
    nights.experiment.begin_run(nights.manifest)
    record_run(nights.experiment, pd.concat(tables), 0.1, out_of_budget=True)
    return read_history(nights.experiment)


def test_a_regression_stays_open_while_a_budgeted_run_has_not_reached_it(nights):
    nights.run(GOOD, rows(GOOD, "pdr-L2"))
    found = nights.run(2 * GOOD, rows(GOOD, "pdr-L2")).regressions
    assert len(found) == 1 and cut_short(nights, rows(0.99 * GOOD, "pdr-L2")).regressions == found
    assert cut_short(nights, rows(GOOD), rows(0.99 * GOOD, "pdr-L2")).regressions == []


def test_budgeted_runs_that_add_up_are_one_run_and_one_baseline(nights):
    whole = np.r_[GOOD, 3 * GOOD]
    cut_short(nights, rows(GOOD))
    assert cut_short(nights, rows(GOOD), rows(GOOD, "pdr-L2")).n_runs == 1
    history = nights.run(whole, rows(whole, "pdr-L2"), same_data=True)
    assert (history.n_runs, history.regressions, list(history.arms["score"])) == (
        1,
        [],
        pytest.approx([2, 2]),
    )
    assert cut_short(nights, rows(1.01 * GOOD)).n_runs == 2
    assert cut_short(nights, rows(1.02 * GOOD)).n_runs == 3


def test_an_address_that_only_the_monitor_knows_hears_of_each_outage(nights):
    with Webhook() as server:
        for _ in range(2):
            alert_stopped(nights.experiment, [server.address], "it was killed")
            nights.run(GOOD)
        assert len(server.messages) == 2
