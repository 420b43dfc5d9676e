"""What one model's held-out predictions say about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from pdl_core.phrases import listing
from pdl_tasks.analysis import words
from pdl_tasks.analysis.effects import Effect, main_effects

_WORST = 8
_BANDS, _ROWS_PER_BAND = 5, 15
_LITTLE_GAIN = 0.1


@dataclass(frozen=True)
class FitAnalysis:
    """The numbers and sentences of a fit's page.

    Attributes
    ----------
    rows : DataFrame
        The held-out rows, indexed by their labels: ``target``, ``prediction``, ``lower``, ``upper``,
        ``residual`` (target less prediction) and ``missed`` (whether the interval missed the target).
    bands : DataFrame
        For all rows, then by bands of the prediction: ``name``, ``n_rows``, the coverage as ``estimate`` with
        its 95% ``low`` and ``high``, and the median ``width``. Empty without intervals.
    to_check : DataFrame
        ``rows``' columns and a ``reason``: the suspect rows first, then the largest errors.
    is_useful : bool
        Whether the model clearly beats a constant.
    """

    target: str
    coverage: float
    rows: pd.DataFrame
    bands: pd.DataFrame
    effects: list[Effect]
    to_check: pd.DataFrame
    is_useful: bool
    headline: str
    findings: dict[str, str]


def analyse_fit(
    model: Any,
    X: pd.DataFrame,
    y: ArrayLike,
    held_out: pd.DataFrame,
    target: str,
    coverage: float,
    labels: Sequence[str] | None,
    suspects: Mapping[int, str],
) -> FitAnalysis:
    """The numbers behind ``write_fit_report``, which describes the arguments."""
    truth = np.asarray(y, float)
    table = held_out.reset_index(drop=True).reindex(columns=["prediction", "lower", "upper"]).astype(float)
    table.insert(0, "target", truth)
    table["residual"] = table["target"] - table["prediction"]
    table["missed"] = (table["target"] < table["lower"]) | (table["target"] > table["upper"])
    table["row"] = [f"row {n + 1}" for n in table.index] if labels is None else list(labels)
    rows = table.dropna(subset="prediction").set_index("row")
    bands, effects = _bands(rows.dropna(subset=["lower", "upper"])), main_effects(model, X)
    mae, guess = rows["residual"].abs().mean(), (rows["target"] - rows["target"].median()).abs().mean()
    findings = {
        "How good is that?": _quality(rows, mae, guess),
        "Do the intervals hold?": _intervals(bands, coverage),
        "What matters most?": _drivers(effects, target),
        "Is the table sound?": f"A typing error is likely in {listing(table['row'][list(suspects)])}."
        if suspects
        else "",
    }
    return FitAnalysis(
        target,
        coverage,
        rows,
        bands,
        effects,
        _to_check(table, suspects, mae),
        bool(mae < (1 - _LITTLE_GAIN) * guess),
        f"On rows that it had not seen, the model missed {target} by {words.number(mae, 3)} on average.",
        {question: answer for question, answer in findings.items() if answer},
    )


def _bands(rows: pd.DataFrame) -> pd.DataFrame:
    parts = [("All rows", rows)] if len(rows) else []
    if (n := min(_BANDS, len(rows) // _ROWS_PER_BAND)) > 1 and rows["prediction"].nunique() > n:
        for _, band in rows.groupby(
            pd.qcut(rows["prediction"].to_numpy(), n, duplicates="drop"), observed=True
        ):
            low, high = (words.number(end, 3) for end in band["prediction"].agg(["min", "max"]))
            parts.append((f"Predicted {low} to {high}", band))
    found = []
    for name, band in parts:
        test = stats.binomtest(int((~band["missed"]).sum()), len(band))
        width = (band["upper"] - band["lower"]).median()
        found.append((name, len(band), test.statistic, *test.proportion_ci(method="wilson"), width))
    return pd.DataFrame(found, columns=["name", "n_rows", "estimate", "low", "high", "width"])


def _to_check(table: pd.DataFrame, suspects: Mapping[int, str], mae: float) -> pd.DataFrame:
    errors = table["residual"].abs().drop(index=list(suspects))
    reasons = dict(suspects)
    for position, error in errors[errors > mae].nlargest(_WORST).items():
        outside = ", and outside its interval" if table["missed"][position] else ""
        reasons[position] = f"Missed by {words.fixed(error / mae, 1)} times the mean error{outside}."
    return table.loc[list(reasons)].assign(reason=list(reasons.values())).set_index("row")


def _quality(rows: pd.DataFrame, mae: float, guess: float) -> str:
    if not guess > 0:
        return "The target never varies, so there is nothing to learn."
    r2 = 1 - np.square(rows["residual"]).mean() / rows["target"].var(ddof=0)
    return (
        f"Always guessing the median would miss by about {words.number(guess, 2)}; the model's error is "
        f"{words.percent(abs(1 - mae / guess), 0)} {'lower' if mae < guess else 'higher'}. R² is {words.fixed(r2, 3)}."
    )


def _intervals(bands: pd.DataFrame, coverage: float) -> str:
    if bands.empty:
        return ""
    overall, parts = bands.iloc[0], bands.iloc[1:]
    sentence = (
        f"The {100 * coverage:g}% intervals held {words.percent(overall['estimate'], 0)} of the true values, "
        f"and are typically {words.number(overall['width'], 3)} wide."
    )
    if len(short := parts[parts["high"] < coverage].nsmallest(1, "estimate")):
        name, held = short.iloc[0][["name", "estimate"]]
        sentence += f" They are too narrow in part of the range ({name.lower()}: {words.percent(held, 0)})."
    return sentence


def _drivers(effects: list[Effect], target: str) -> str:
    phrases = [
        f"{effect.direction} {'midway along' if effect.direction in ('peaks', 'dips') else 'with'} {effect.name}"
        for effect in effects[:3]
        if effect.direction != "flat"
    ]
    return f"The predicted {target} {listing(phrases)}." if phrases else ""
