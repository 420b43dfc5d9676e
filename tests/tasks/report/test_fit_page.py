import re

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

from pdl_core import ConformalRegressor, InputError
from pdl_core.data import DataSpec, load
from pdl_tasks.analysis.effects import direction, main_effects
from pdl_tasks.analysis.fit import BOOSTING, MEDIAN, FitAnalysis
from pdl_tasks.report import check_fit_report_path, write_fit_report

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Formula(DummyRegressor):
    def __init__(self, formula=None):
        self.formula_ = self.formula = formula

    def predict(self, X):
        return self.formula(X).to_numpy(float)


def numbers(n, names="abc", seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.uniform(size=(n, len(names))).round(3), columns=list(names)), rng.normal(size=n)


@pytest.fixture
def fitted(tmp_path):
    def fit(table, estimator=None, target="y"):
        table.to_csv(tmp_path / "t.csv", index=False)
        dataset = load(DataSpec(str(tmp_path / "t.csv"), target=target), tmp_path)
        model = ConformalRegressor(estimator or LinearRegression(), 0)
        return FitAnalysis(model.fit(dataset.X, dataset.y, schema=dataset.schema), dataset, "Mine")

    return fit


def page(fit, folder):
    write_fit_report(folder / "f.html", fit)
    return (folder / "f.html").read_text(encoding="utf-8")


def test_effects_follow_the_formula():
    X, _ = numbers(300, "abcdef")
    rare, days = np.arange(300) < 13, np.arange(300)
    X = X.assign(c=X["c"] * rare, metal=pd.Categorical(["Pd", "Ni", "Cu"] * 100))
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")

    def formula(X):
        age = (pd.to_datetime(X["day"]) - pd.Timestamp("2024-01-01")).dt.days
        smooth = 3 * X["a"] - 9 * (X["b"] - 0.5) ** 2 + 50 * X["c"] + 4 * (X["metal"] == "Pd") - age / 100
        return smooth + 9 * (X["d"] > 0.98) + 9 * (X["e"] - 0.5) * np.where(np.arange(len(X)) % 2, 1, -1)

    sizes = pd.Series(0.5, ["a", "b", "c", "d", "e", "metal", "day"])
    effects = {effect.name: effect for effect in main_effects(Formula(formula), X, sizes)}
    directions = [effect.direction for effect in effects.values()]
    assert directions == ["rises", "peaks", "rises", "rises", "interacts", "differs", "falls"]
    for name, slope in (("a", 3), ("c", 50)):
        curve = effects[name].curve
        assert len(curve) >= 9
        np.testing.assert_allclose(np.diff(curve), slope * np.diff(curve.index))
    assert effects["metal"].curve["Pd"] - effects["metal"].curve["Ni"] == pytest.approx(4)


@pytest.mark.parametrize(
    ("curve", "word"), [([5, 1, 4], "dips"), ([1, 5, 1, 5], "varies"), ([5, 3, 3.1, 1], "falls")]
)
def test_a_curves_direction(curve, word):
    assert direction(np.array(curve, float)) == word


def test_the_rivals_are_scored_on_the_models_folds(fitted):
    X, noise = numbers(80)
    y = (5 * X["a"] + 4 * X["b"] + 0.3 * noise).round(2)
    y[17] += 3
    fit = fitted(X.assign(y=y))
    rivals = {
        "Mine": LinearRegression(),
        BOOSTING: GradientBoostingRegressor(random_state=0),
        MEDIAN: DummyRegressor(strategy="median"),
    }
    for name, rival in rivals.items():
        mae = np.abs(y - cross_val_predict(rival, X, y, cv=fit.model.cv_splits_)).mean()
        assert fit.scores["mae"][name] == pytest.approx(mae, rel=0.03 if name == BOOSTING else 1e-6)
    assert f"median would miss by {mae:.3f}" in fit.findings["How good is that?"]
    assert (fit.verdict, list(fit.drivers.index), fit.worst.index[0]) == ("better", ["a", "b"], 17)
    assert fit.bands["n_rows"][1:].sum() == 80 and not fit.second_result


def test_noise_has_no_drivers_and_a_model_worse_than_a_constant_is_called_so(fitted, tmp_path):
    for seed in range(6):
        X, noise = numbers(40, seed=seed)
        assert fitted(X.assign(y=noise)).drivers.empty
    text = page(fitted(X.assign(y=noise), KNeighborsRegressor(1)), tmp_path)
    assert "Worse than a constant" in text and "No column can be named" in text


def test_a_model_that_aims_at_the_mean_of_a_mostly_zero_target_beats_a_constant(fitted):
    X, _ = numbers(400)
    fit = fitted(X[["a"]].assign(y=10.0 * (X["b"] < 0.6 * X["a"])))
    assert fit.mae > fit.scores["mae"][MEDIAN] and fit.verdict == "better"


def test_a_column_that_alone_gives_the_target_is_named(fitted):
    X, noise = numbers(60)
    table = X.assign(y=X.sum(axis=1) + 0.02 * noise)
    grade = pd.qcut(table["y"], 5, labels=["e", "b", "d", "a", "c"])
    for name, column in (("cost", np.exp(-3 * table["y"])), ("grade", grade)):
        assert f"::drop={name}" in fitted(table.assign(**{name: column})).second_result


def test_a_target_of_narrow_range_keeps_its_digits(fitted, tmp_path):
    X, noise = numbers(60)
    text = page(fitted(X.assign(y=(1.333 + 0.0008 * X["a"] + 2e-5 * noise).round(6))), tmp_path)
    assert len(set(re.findall(r"Predicted (1\.33\d+) to", text))) == 4
    assert re.search(r"missed y by 0\.0000\d{2,3} on", text)


def test_the_page_is_one_offline_file_in_which_names_stay_text_and_distinct(fitted, tmp_path):
    X, noise = numbers(60)
    metals = [f"<b>Pd on the {side} wall of the reactor" for side in ("inner", "outer", "upper")]
    table = X.assign(id=[f"<i>{n}" for n in range(60)], metal=metals * 20)
    table["y<u>"] = 5 * X["a"] + np.tile([0, 4, 2], 20) + 0.2 * noise
    text = page(fitted(table, target="y<u>"), tmp_path)
    assert not re.search(r'https?:|<script|href="(?!#|data:)|<b>Pd|<i>|<u>|\bnan\b', text)
    for part in ("Residuals", "Coverage of the 90%", "a: rises", "row 2 (id &lt;i&gt;0)", "inner", "outer"):
        assert part in text
    check_fit_report_path(tmp_path / "f.html")


def test_a_curve_is_in_the_tables_own_unit(fitted):
    (effect,) = fitted(
        pd.DataFrame({"salt": [f"{n}%" for n in range(10, 50)], "y": np.arange(40.0) ** 1.1})
    ).effects
    assert effect.unit == "%" and 10 <= effect.curve.index.min() < effect.curve.index.max() <= 49


def test_no_file_but_a_fits_page_is_replaced(tmp_path):
    benchmark = '<!doctype html><meta name="generator" content="pdlab"><h2>Ranking</h2>'
    for name, content in (("runs.csv", "a,b\n"), ("index.html", benchmark)):
        (tmp_path / name).write_text(content)
        with pytest.raises(InputError, match="not the page of a fit"):
            check_fit_report_path(tmp_path / name)
    with pytest.raises(InputError, match="is a folder"):
        check_fit_report_path(tmp_path)


def test_a_column_with_a_level_per_row_has_an_effect_but_no_curve():
    X = pd.DataFrame({"smiles": ["C" * n for n in range(1, 61)]})
    (effect,) = main_effects(Formula(), X, pd.Series({"smiles": 20}))
    assert effect.phrase == "differs with smiles" and effect.curve.empty
