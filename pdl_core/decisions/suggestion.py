"""The next experiments, from the user's candidates or from a search of the training ranges."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata

from pdl_core.arguments import is_count
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.auto.fitted import Fitted
from pdl_core.auto.intervals import check_coverage
from pdl_core.auto.members import PROCESSES, Member
from pdl_core.auto.training import lay_out
from pdl_core.data.inputs import as_table, beside
from pdl_core.data.schema import notify
from pdl_core.decisions.batch import spread_out
from pdl_core.decisions.log_scale import LogScale
from pdl_core.decisions.space import ORDERED, Allowed, Space
from pdl_core.errors import InputError
from pdl_core.phrases import count

MOST_SUGGESTIONS = 1000

# Two rows are one experiment twice unless some column differs by this share of its range.
_GIVEN_APART = 0.08
_SEARCHED_APART = 0.25  # A search could offer any number of rows beside its best one.
_SEARCH_ROWS, _SEARCH_PARENTS, _SEARCH_ROUNDS = 1500, 50, 3


@dataclass(frozen=True)
class Acquisition:
    """Predicts where a row would rank among the finished experiments, as a normal score.

    The blend aims at a small error everywhere, and a few dreadful results can take all its attention. To
    ranks, the step from good to best counts as much.
    """

    fitted: Fitted
    ranks: Member

    @classmethod
    def fit(cls, fitted: Fitted, maximize: bool) -> Self:
        panel, training = fitted.blend.panel, fitted.training
        scores = ndtri((rankdata(panel.y if maximize else -panel.y) - 0.5) / len(panel.y))
        name = panel.first_of(PROCESSES)
        X = panel.read_by(name, _evened(fitted, training.table[training.kept]))
        return cls(fitted, type(panel.members[name]).fit(X, scores / (scores.std() or 1.0), 0))

    def __call__(self, table: FloatArray) -> FloatArray:
        """Of rows that are `_evened`."""
        panel = self.fitted.blend.panel
        return self.ranks.predict(panel.read_by(panel.first_of(PROCESSES), table))


def suggest(fitted: Fitted, candidates: Any, n: int, maximize: bool, coverage: float) -> pd.DataFrame:
    """The chosen rows of any table that the model takes, with their own index and their `outlook`."""
    table = as_table(candidates)
    added = choose(fitted, table, n, maximize, coverage)
    return beside(pd.DataFrame(table).iloc[added.index], added)


def check_request(n: int, maximize: bool, coverage: float) -> None:
    check_coverage(coverage)
    if not is_count(n) or n > MOST_SUGGESTIONS:
        raise InputError(f"n must be a whole number from 1 to {MOST_SUGGESTIONS:,}, not {n!r}")
    if not isinstance(maximize, bool | np.bool_):
        raise InputError(f"maximize must be True or False, not {maximize!r}")


def choose(fitted: Fitted, candidates: Any, n: int, maximize: bool, coverage: float) -> pd.DataFrame:
    """`outlook` of the n most promising candidates, with their positions as its index."""
    check_request(n, maximize, coverage)
    rows = fitted.encoder.parse(candidates)
    table = lay_out(fitted.encoder, rows)
    evened = _evened(fitted, table)
    # Two levels that training never saw are encoded alike, yet they are two experiments.
    repeats = pd.DataFrame(table).duplicated().to_numpy() & (rows.levels >= 0).all(axis=1)
    new = np.flatnonzero(~repeats & ~_is_finished(fitted, evened))
    _check_enough(len(new), n)
    scores = Acquisition.fit(fitted, maximize)(evened[new])
    chosen = new[spread_out(scores, _places(evened[new]), n, _GIVEN_APART)]
    return outlook(fitted, rows.numbers[chosen], table[chosen], chosen, maximize, coverage)


def search(
    fitted: Fitted, allowed: Allowed, n: int, maximize: bool, coverage: float, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Make up n experiments. Returns their values, as `Schema.apply` gives them, and their `outlook`."""
    check_request(n, maximize, coverage)
    encoder, rng = fitted.encoder, np.random.default_rng(seed)
    space = Space.of(encoder.schema_, _finished_numbers(fitted), allowed)
    notify(f"In every suggestion, {rule}." for rule in space.rules())
    promise, names = Acquisition.fit(fitted, maximize), [column.name for column in encoder.schema_.features]
    values = space.draw(_SEARCH_ROWS + n, rng)
    for rounds_left in reversed(range(_SEARCH_ROUNDS + 1)):
        values = values.drop_duplicates(ignore_index=True)[names]
        rows = encoder.parse(encoder.schema_.show(values), quiet=True)
        table = lay_out(encoder, rows)
        evened = _evened(fitted, table)
        scores, places = promise(evened), _places(evened)
        if rounds_left:
            parents = spread_out(scores, places, _SEARCH_PARENTS, _SEARCHED_APART / 2)
            values = pd.concat([values, space.vary(values.iloc[rng.choice(parents, _SEARCH_ROWS // 2)], rng)])
    new = np.flatnonzero(~_is_finished(fitted, evened))
    _check_enough(len(new), n)
    chosen = new[spread_out(scores[new], places[new], n, _SEARCHED_APART)]
    added = outlook(fitted, rows.numbers[chosen], table[chosen], chosen, maximize, coverage)
    return values.loc[added.index], added


def outlook(
    fitted: Fitted, numbers: FloatArray, table: FloatArray, index: IntArray, maximize: bool, coverage: float
) -> pd.DataFrame:
    """``prediction``, ``lower``, ``upper`` and ``p_better`` of some rows, the best prediction first."""
    estimate, _ = fitted.estimate(numbers, table)
    best = best_so_far(fitted, maximize)
    if maximize:
        chance = estimate.chance_above(best)
    else:  # Nothing beats a result that lies on the limit.
        chance = (1 - estimate.chance_above(best)) * (best > fitted.target.limits[0])
    order = np.argsort(-estimate.middle if maximize else estimate.middle, kind="stable")
    return estimate.table(coverage, index).assign(p_better=chance).iloc[order]


def best_so_far(fitted: Fitted, maximize: bool) -> float:
    """The best finished result that is no typing error."""
    y = fitted.training.y[fitted.training.kept]
    return float(y.max() if maximize else y.min())


def _check_enough(n_new: int, n: int) -> None:
    if not n_new:
        raise InputError("every candidate repeats a finished experiment; give others, or wider ranges")
    if n_new < n:
        notify([f"Only {count(n_new, 'experiment')} of the {n:,} asked for would repeat no other."])


def _evened(fitted: Fitted, table: FloatArray) -> FloatArray:
    """``table`` with each column that spans decades on a standardised logarithmic scale."""
    encoder, own = fitted.encoder, slice(len(fitted.encoder.scale_))
    finished = fitted.training.table[fitted.training.kept]
    done, new = (rows[:, own] * encoder.scale_ + encoder.mean_ for rows in (finished, table))
    decades = LogScale.find(done, np.array(encoder.number_kinds_) == "number")
    columns, evened = np.flatnonzero(decades.columns), table.copy()
    logs, new_logs = (decades.even_out(numbers)[:, columns] for numbers in (done, new))
    evened[:, columns] = (new_logs - logs.mean(axis=0)) / logs.std(axis=0)
    return evened


def _is_finished(fitted: Fitted, evened: FloatArray) -> np.ndarray:
    """Whether each row equals a training row, but for what converting a unit does to the last digits."""
    finished = {row.tobytes() for row in _evened(fitted, fitted.training.table).round(7) + 0.0}
    return np.array([row.tobytes() in finished for row in evened.round(7) + 0.0], dtype=bool)


def _places(table: FloatArray) -> FloatArray:
    """The rows in shares of their own ranges. Another level is a whole range away."""
    return table / np.maximum(np.ptp(table, axis=0), 1e-12)


def _finished_numbers(fitted: Fitted) -> pd.DataFrame:
    """The ordered columns of the training rows, in the user's units, with their gaps."""
    encoder, training = fitted.encoder, fitted.training
    standard = training.table[training.kept, : len(encoder.scale_)]
    filled = (standard == (encoder.fill_ - encoder.mean_) / encoder.scale_) & ~training.complete
    numbers = np.where(filled & ~filled.all(axis=0), np.nan, standard * encoder.scale_ + encoder.mean_)
    ordered = np.isin(encoder.number_kinds_, ORDERED)
    return pd.DataFrame(
        numbers[:, ordered], columns=np.array(encoder.feature_sources_[: len(ordered)])[ordered]
    )
