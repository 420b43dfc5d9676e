import pytest

from pdl_conf import load_config
from pdl_core.errors import InputError


@pytest.mark.parametrize(("written", "seconds"), [("90s", 90), ("30m", 1800), ("1.5h", 5400), (45, 45)])
def test_a_budget_is_read_as_seconds(written, seconds):
    assert load_config(budget=written).budget == seconds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("budget: soon", "budget: 'soon' is not a duration"),
        ("budget: 0s", "budget: .* greater than 0"),
        ("protocol: {repeats: 1000000000}", "protocol.repeats: .* 1000$"),
        ("protocol: {folds: 1000000000}", "protocol.folds: .* 10000$"),
        ("models: [{name: SVR, tune: {trials: 1000000000}}]", "tune.trials: .* 10000$"),
        (
            "models: [{name: SVR, tune: {space: {C: {low: 0, high: 9, log: true}}}}]",
            "C.*log needs a low above",
        ),
        ("models: [{name: SVR, tune: {space: {C: {low: 1, hihg: 9}}}}]", "did you mean 'high'"),
        ("models: [{name: SVR, tune: {trails: 3}}]", "did you mean 'trials'"),
        ("models: [{name: 'sklearn.linear_model:Lasso', tune: {}}]", "give tune a space"),
        ("protocol: {folds: 1000, repeats: 1000}", "1,000,000 splits"),
        (
            f"models: [{{name: Ridge, grid: { {key: [*range(10)] for key in 'abcdefghi'} }}}]",
            "1,000,000,000 points",
        ),
    ],
)
def test_what_cannot_be_run_is_refused(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(f"extends: demo\n{text}")
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "c.yaml")
