"""What one model's held-out predictions say about it. ``pdlab fit`` and its page both show these numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor

from pdl_core.arrays import FloatArray
from pdl_core.conformal import TableRegressor
from pdl_core.conformal.training import layout_of
from pdl_core.data import Dataset
from pdl_core.decisions.digits import to_error
from pdl_core.phrases import listing
from pdl_core.threads import serial_algebra
from pdl_tasks.analysis import words
from pdl_tasks.analysis.effects import Effect, main_effects
from pdl_tasks.redaction import redact_params

COVERAGE = 0.9
BOOSTING, MEDIAN, MEAN = "Default gradient boosting", "Always the median", "Always the mean"
_WORST, _MOST_DRIVERS = 8, 8
_BANDS, _ROWS_PER_BAND = 5, 15
_MEMBERS = {
    "pdr": "PDR on local pairs",
    "log-pdr": "PDR on local pairs, on logs",
    "dnnr": "DNNR",
    "linear": "Linear regression",
    "kernel": "Gaussian process",
    "log-kernel": "Support vectors, on logs",
    "broad-kernel": "Gaussian process, one length scale",
    "molecule-pdr": "PDR on similar molecules",
    "tanimoto": "Gaussian process on fingerprints",
}


@dataclass(frozen=True)
class FitAnalysis:
    """A model called ``name`` that was just fitted to ``dataset``. Each part is computed when first asked for."""

    model: TableRegressor
    dataset: Dataset
    name: str

    @property
    def mae(self) -> float:
        return float(self.model.cv_scores_["mae"].iloc[0])

    def show(self, value: float) -> str:
        """A value of the target, to the digits that the model's error supports."""
        return to_error(value, max(self.mae, 1e-3 * self.model.fitted_.target.scale))

    def show_error(self, error: float) -> str:
        """An error, to the decimals that give the model's own two or three digits."""
        return to_error(error, max(self.mae / 5, 1e-6 * self.model.fitted_.target.scale))

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The scored rows by position: ``target``, ``prediction``, ``lower``, ``upper``, ``residual``, ``missed``."""
        rows = self.model.held_out_table(COVERAGE)
        rows = rows[self.model.fitted_.training.trusted[rows.index]]
        y = self.dataset.y[rows.index]
        missed = (y < rows["lower"]) | (y > rows["upper"])
        return rows.assign(target=y, residual=y - rows["prediction"], missed=missed)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """``mae``, ``rmse`` and ``r2`` on the same folds: of the model, of boosting, and of two constants."""
        own = self.model.cv_scores_
        rows = [own.iloc[0], _boosting_scores(self.model), own.loc["median"], own.loc["mean"]]
        return pd.DataFrame(rows, [self.name, BOOSTING, MEDIAN, MEAN])

    @property
    def members(self) -> pd.DataFrame:
        """The scores and the ``share`` of each member of a blend. Empty for another model."""
        shares = getattr(self.model, "member_weights_", {})
        return self.model.cv_scores_.loc[list(shares)].assign(share=list(shares.values())).rename(_MEMBERS)

    @property
    def tuned(self) -> dict[str, str]:
        """The parameters that a search chose, if there was one, without secrets."""
        chosen = getattr(self.model, "best_params_", None) or {}
        short = {name: float(f"{one:.4g}") if isinstance(one, float) else one for name, one in chosen.items()}
        return redact_params({name.removeprefix("estimator__"): one for name, one in short.items()})

    @cached_property
    def verdict(self) -> Literal["better", "slightly better", "not clearly better", "worse"]:
        """Than a constant, by the MAE against the median's or by the RMSE against the mean's.

        A gain is clear if it is a quarter of the error, or two standard errors. It is slight below a tenth.
        Without a clear gain, the model is worse if its MAE is higher than the median's.
        """
        own, y, gains = self.model.cv_scores_, self.model.fitted_.training.fit_y, []
        for metric, constant, centre, power in (
            ("mae", "median", np.median, 1),
            ("rmse", "mean", np.mean, 2),
        ):
            guess = np.full(len(y), np.nan)
            for train, held in self.model.cv_splits_:
                guess[held] = centre(y[train])
            errors = np.array([self.rows["target"] - guess[self.rows.index], self.rows["residual"]]) / y.std()
            saved = np.subtract(*np.abs(errors) ** power)
            gain = 1 - own[metric].iloc[0] / (own[metric][constant] or np.nan)
            if gain > 0.25 or (gain > 0 and saved.mean() > 2 * stats.sem(saved)):
                gains.append(gain)
        if gains:
            return "better" if max(gains) >= 0.1 else "slightly better"
        return "worse" if self.mae > own["mae"]["median"] else "not clearly better"

    @cached_property
    def drivers(self) -> pd.Series:
        """How far predictions move when a column is shuffled, for up to eight columns, the largest first.

        A model that does not clearly beat a constant has none. A later column must reach 2% of the first one's
        effect, and what fitting noise could give it: three times the RMSE over the root of the number of rows.
        """
        if self.verdict not in ("better", "slightly better"):
            return pd.Series(dtype=float)
        sizes = self.model.feature_effects().dropna()
        noise = 3 * self.model.cv_scores_["rmse"].iloc[0] / np.sqrt(len(self.dataset.y))
        return sizes[sizes >= np.clip(noise, 0.02 * sizes.max(), sizes.max())].head(_MOST_DRIVERS)

    @cached_property
    def effects(self) -> list[Effect]:
        """The curves of the `drivers`."""
        X = self.dataset.X.drop(index=[cell.row for cell in self.model.outliers_])
        units = {one.name: one.unit for one in self.dataset.schema.features if one.role == "number"}
        effects = main_effects(self.model, self.dataset.schema.show(X), self.drivers)
        return [effect.in_unit(units.get(effect.name) or "") for effect in effects]

    @cached_property
    def bands(self) -> pd.DataFrame:
        """The intervals' coverage, for all rows and then by bands of the prediction.

        The columns are ``name``, ``n_rows``, ``estimate``, its 95% ``low`` and ``high``, and the median ``width``.
        """
        rows, found = self.rows, []
        parts = [("All rows", rows)]
        if (n := min(_BANDS, len(rows) // _ROWS_PER_BAND)) > 1 and rows["prediction"].nunique() > n:
            cuts = pd.qcut(rows["prediction"].to_numpy(), n, labels=False, duplicates="drop")
            for _, band in rows.groupby(cuts):
                low, high = map(self.show, band["prediction"].agg(["min", "max"]))
                parts.append((f"Predicted {low} to {high}", band))
        for name, band in parts:
            test = stats.binomtest(int((~band["missed"]).sum()), len(band))
            width = (band["upper"] - band["lower"]).median()
            found.append((name, len(band), test.statistic, *test.proportion_ci(method="wilson"), width))
        return pd.DataFrame(found, columns=["name", "n_rows", "estimate", "low", "high", "width"])

    @property
    def worst(self) -> pd.DataFrame:
        """Up to eight of the `rows` that were missed by more than the mean error, the worst first."""
        errors = self.rows["residual"].abs()
        return self.rows.loc[errors[errors > self.mae].nlargest(_WORST).index]

    @property
    def headline(self) -> str:
        low, high = map(self.show_error, self.model.cv_interval_ or ())
        unseen = "rows" if self.dataset.groups is None else "groups"
        unseen = unseen if self.dataset.times is None else "later rows"
        return (
            f"On {unseen} that it had not seen, the model missed {self.dataset.target} by "
            f"{self.show_error(self.mae)} on average (95% interval {low} to {high})."
        )

    @property
    def second_result(self) -> str:
        """A sentence if one of several columns alone explains 90% of the variance of the target's ranks."""
        X = self.dataset.X
        shares = pd.Series({name: _explained(column, self.dataset.y) for name, column in X.items()})
        if X.shape[1] == 1 or shares.max() < 0.9:
            return ""
        return (
            f"{shares.idxmax()!r} alone nearly gives {self.dataset.target}. If it is a second result, not known "
            f"beforehand, add ::drop={shares.idxmax()} to the table's name."
        )

    @property
    def findings(self) -> dict[str, str]:
        """The page's questions and answers."""
        cells = [f"In {self.dataset.row_name(cell.row)}, {cell.reason}." for cell in self.model.outliers_[:5]]
        answers = {
            "How good is that?": self._quality(),
            "Do the intervals hold?": self._intervals(),
            "What matters most?": self._directions(),
            "What should be checked?": " ".join(filter(None, [self.second_result, *cells])),
        }
        return {question: answer for question, answer in answers.items() if answer}

    def _quality(self) -> str:
        _, boosting, median, _ = map(self.show_error, self.scores["mae"])
        return (
            f"Always guessing the median would miss by {median}, and default gradient boosting by {boosting}. "
            f"R² is {words.fixed(self.scores['r2'].iloc[0])}."
        )

    def _intervals(self) -> str:
        overall, parts = self.bands.iloc[0], self.bands.iloc[1:]
        sentence = (
            f"The {COVERAGE:.0%} intervals held {overall['estimate']:.0%} of the true values, "
            f"and are typically {self.show(overall['width'])} wide."
        )
        if len(short := parts[parts["high"] < COVERAGE - 0.02].nsmallest(1, "estimate")):
            name, held = short.iloc[0][["name", "estimate"]]
            sentence += f" They are too narrow in part of the range ({name.lower()}: {held:.0%})."
        return sentence

    def _directions(self) -> str:
        phrases = [effect.phrase for effect in self.effects[:3]]
        if not phrases:
            return "No column can be named, since the model does not clearly beat a constant."
        return f"The predicted {self.dataset.target} {listing(phrases)}."


@serial_algebra()
def _boosting_scores(model: TableRegressor) -> pd.Series:
    """Of scikit-learn's boosting on the model's folds: by histograms above 1,000 rows, else 100 columns a split."""
    training, scale = model.fitted_.training, model.fitted_.target.scale
    X, y = (
        layout_of(model.encoder_).features(training.table),
        model.fitted_.target.standardise(training.fit_y),
    )
    booster = (
        HistGradientBoostingRegressor(random_state=0)
        if len(y) > 1000
        else GradientBoostingRegressor(max_features=min(100, X.shape[1]), random_state=0)
    )
    splits = [(train, held[training.trusted[held]]) for train, held in model.cv_splits_]
    truth = np.concatenate([y[held] for _, held in splits])
    errors = truth - np.concatenate(
        [booster.fit(X[train], y[train]).predict(X[held]) for train, held in splits if len(held)]
    )
    mse = np.square(errors).mean()
    r2 = 1 - mse / (truth.var() or 1.0)
    return pd.Series({"mae": scale * np.abs(errors).mean(), "rmse": scale * mse**0.5, "r2": r2})


def _explained(column: pd.Series, y: FloatArray) -> float:
    """The share of the variance of the target's ranks that the column's ranks, or its levels, explain."""
    known = column.notna().to_numpy()
    column, ranks = column[known], pd.Series(y)[known].rank()
    if known.sum() < max(10, len(y) / 2) or not column.nunique() > 1 or ranks.nunique() == 1:
        return 0.0
    if column.dtype != "category":
        return float(column.rank().corr(ranks) ** 2)
    if column.nunique() > len(column) / 4:
        return 0.0
    within = ranks - ranks.groupby(column, observed=True).transform("mean")
    return float(1 - np.square(within).sum() / (len(ranks) - column.nunique()) / ranks.var())
