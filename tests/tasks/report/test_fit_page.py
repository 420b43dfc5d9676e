import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score

from pdl_core import InputError
from pdl_tasks.analysis.effects import direction, main_effects
from pdl_tasks.analysis.fit import analyse_fit
from pdl_tasks.report import check_fit_report_path, write_fit_report


class Formula(RegressorMixin, BaseEstimator):
    """A model whose effects are known."""

    def __init__(self, **effects):
        self.effects_ = effects or {"junk": 0, "heat": 10, "pH": 5, "metal": 2, "day": 1}

    def fit(self, X, y):
        return self

    def feature_effects(self):
        return pd.Series(self.effects_)

    def predict(self, X):
        days = (pd.to_datetime(X["day"]) - pd.Timestamp("2024-01-01")).dt.days
        return (
            X["heat"].fillna(5) * 3 - (X["pH"] - 7) ** 2 + 4 * (X["metal"] == "<b>Pd") - days / 100
        ).to_numpy()


@pytest.fixture(scope="module")
def fit():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"junk": random.random(100), "heat": random.uniform(0, 10, 100), "pH": random.uniform(3, 11, 100)}
    )
    X["metal"] = pd.Categorical(random.choice(["<b>Pd", "Ni", "$Cu$"], 100))
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 400, 100), "D")
    X.loc[3, "heat"] = np.nan
    X.index += 50
    prediction = Formula().predict(X)
    y = prediction + random.normal(0, 1, 100)
    y[17] += 9
    return (
        X,
        y,
        pd.DataFrame({"prediction": prediction, "lower": prediction - 1.6, "upper": prediction + 1.6}),
    )


def test_effects_follow_the_formula_and_leave_out_what_it_ignores(fit):
    effects = main_effects(Formula(), fit[0])
    assert [(e.name, e.direction) for e in effects] == [
        ("heat", "rises"),
        ("pH", "peaks"),
        ("metal", "differs"),
        ("day", "falls"),
    ]
    heat, metal = effects[0].curve, effects[2].curve
    np.testing.assert_allclose(np.diff(heat), 3 * np.diff(heat.index))
    assert metal["<b>Pd"] - metal["Ni"] == pytest.approx(4)


@pytest.mark.parametrize(
    ("curve", "word"),
    [([5, 1, 4], "dips"), ([1, 5, 1, 5], "varies"), ([2, 2], "flat"), ([5, 3, 3.1, 1], "falls")],
)
def test_a_curves_direction(curve, word):
    assert direction(np.array(curve, float)) == word


def test_scores_coverage_and_rows_to_check_come_from_the_held_out_rows(fit):
    X, y, held_out = fit
    held_out = held_out.mask(held_out.index.to_series() == 5, axis=0)
    found = analyse_fit(Formula(), X, y, held_out, "yield", 0.9, None, {5: "a slip"})
    kept = np.arange(100) != 5
    errors = np.abs(y - held_out["prediction"])[kept]
    assert f"by {errors.mean():.3g} on average" in found.headline
    assert f"{r2_score(y[kept], held_out['prediction'][kept]):.3f}" in found.findings["How good is that?"]
    assert found.bands["estimate"][0] == pytest.approx((errors <= 1.6).mean())
    assert found.bands["n_rows"][1:].sum() == 99
    assert list(found.to_check.index[:2]) == ["row 6", "row 18"]


def test_the_page_is_one_offline_file_in_which_names_stay_text(fit, tmp_path):
    labels = [f"line {n} <i>" for n in range(100)]
    path = write_fit_report(tmp_path / "f.html", Formula(), *fit, title="<b>", target="y<u>", labels=labels)
    text = path.read_text(encoding="utf-8")
    assert list(tmp_path.iterdir()) == [path]
    assert not re.search(r'https?:|<script|href="(?!#|data:)|<b>Pd|<i>|<u>|\bnan\b', text)
    for part in (
        "Predicted against true",
        "Residuals",
        "Coverage of the 90%",
        "heat: rises",
        "line 17 &lt;i&gt;",
    ):
        assert part in text
    check_fit_report_path(path)


@pytest.mark.filterwarnings("error")
def test_a_constant_model_without_intervals_gets_a_page_that_says_so(tmp_path):
    model = Formula(a=0)
    X, held_out = pd.DataFrame({"a": [1, 2, 3]}), pd.DataFrame({"prediction": [1.0] * 3})
    text = write_fit_report(
        tmp_path / "f.html", model, X, [1] * 3, held_out, title="t", target="y"
    ).read_text()
    assert "The target never varies" in text
    assert "No feature moves the predictions" in text


def test_a_file_of_the_users_is_never_replaced(fit, tmp_path):
    (tmp_path / "runs.csv").write_text("a,b\n")
    with pytest.raises(InputError, match="is no pdlab report"):
        write_fit_report(tmp_path / "runs.csv", Formula(), *fit, title="t", target="y")
    with pytest.raises(InputError, match="is a folder"):
        check_fit_report_path(tmp_path)
    assert (tmp_path / "runs.csv").read_text() == "a,b\n"


def test_a_column_with_a_level_per_row_has_an_effect_but_no_curve(tmp_path):
    X = pd.DataFrame({"smiles": ["C" * n for n in range(1, 61)]})
    model, y = Formula(smiles=20), np.arange(60.0)
    held_out = pd.DataFrame({"prediction": y})
    path = write_fit_report(tmp_path / "f.html", model, X, y, held_out, title="t", target="y")
    assert "differs with smiles" in path.read_text()
    assert "CCC" not in path.read_text()
