from types import SimpleNamespace

import pytest

from pdl_flows import terminal


def test_the_time_left_waits_until_start_up_no_longer_dominates(monkeypatch, capsys):
    monkeypatch.setattr(terminal, "LOG_EVERY_SECONDS", -1)
    monkeypatch.setattr(terminal.log, "handlers", [terminal.RENDERER])
    with terminal.FoldProgress(3, estimated_seconds=100) as progress:
        progress.advance(1, 8, 0)
        progress.advance(49, 8, 2)
        progress.advance(50, 8, 0)
    assert capsys.readouterr().out.splitlines() == [
        "1/3 folds",
        "2/3 folds, 2 of 16 results failed, about 0 s left",
        "3/3 folds, 2 of 24 results failed, took 0 s",
    ]


@pytest.mark.parametrize(("budget", "outlook"), [(80, "the budget ends in 20 s"), (200, "about 60 s left")])
def test_the_time_left_is_no_more_than_the_budget_allows(monkeypatch, capsys, budget, outlook):
    monkeypatch.setattr(terminal.log, "handlers", [terminal.RENDERER])
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=iter([0, 60]).__next__))
    with terminal.FoldProgress(2, 100, budget) as progress:
        progress.advance(50, 8, 0)
    assert capsys.readouterr().out == f"1/2 folds, {outlook}\n"
