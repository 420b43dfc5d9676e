import pytest

from pdl_core.errors import InputError
from pdl_core.stats import AnalysisSettings


def test_direction_comes_from_the_metric_unless_given():
    assert not AnalysisSettings().maximise
    assert AnalysisSettings("R2").maximise
    assert AnalysisSettings("profit", higher_is_better=True).maximise
    assert not AnalysisSettings("r2", higher_is_better=False).maximise


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "mea"}, "did you mean"),
        ({"metric": "profit"}, "whether higher is better"),
        ({"alpha": 5}, "alpha"),
        ({"alpha": float("nan")}, "alpha"),
        ({"tie_tolerance": -1}, "tie_tolerance"),
        ({"folds": 0}, "folds"),
        ({"margin": 5}, "such as 0.01 for 1%"),
        ({"compare": ["a"], "against": "a"}, "against itself"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        AnalysisSettings(**options)
