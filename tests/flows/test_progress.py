from pdl_flows import terminal


def test_the_time_left_waits_until_start_up_no_longer_dominates(monkeypatch, capsys):
    monkeypatch.setattr(terminal, "LOG_EVERY_SECONDS", -1)
    monkeypatch.setattr(terminal.log, "handlers", [terminal.RENDERER])
    with terminal.FoldProgress(3, estimated_seconds=100) as progress:
        progress.advance(1, ok=True)
        progress.advance(49, ok=False)
        progress.advance(50, ok=True)
    assert capsys.readouterr().out.splitlines() == [
        "1/3 folds",
        "2/3 folds, 1 failed, about 0 s left",
        "3/3 folds, 1 failed, took 0 s",
    ]
