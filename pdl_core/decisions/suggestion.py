"""The next experiments, from the user's candidates or from a search of the training ranges."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import ndtri
from scipy.stats import rankdata

from pdl_core.arguments import is_count
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.conformal.calibrated import CalibratedModel
from pdl_core.conformal.calibration import check_coverage
from pdl_core.conformal.training import lay_out
from pdl_core.data.encoder import Parsed
from pdl_core.data.inputs import as_table, beside
from pdl_core.data.schema import notify
from pdl_core.decisions.batch import spread_out
from pdl_core.decisions.constraints import allowed_rows, read_allowed
from pdl_core.decisions.log_scale import LogScale
from pdl_core.decisions.space import ORDERED, Allowed, Space
from pdl_core.errors import InputError
from pdl_core.phrases import count

MOST_SUGGESTIONS = 1000

# Two rows are one experiment twice unless some column differs by this share of its range.
_GIVEN_APART = 0.08
_SEARCHED_APART = 0.25  # A search could offer any number of rows beside its best one.
_SEARCH_ROWS, _SEARCH_PARENTS, _SEARCH_ROUNDS = 1500, 50, 3
_MOST_HITS, _FEWEST_OTHERS = 0.1, 7  # as a share of the finished rows, and as a number
_PULL_OF_A_HIT = 15.0  # standard deviations of the score, for a whole range's distance in every column


@dataclass(frozen=True)
class BatchRequest:
    """How many suggestions, which way is better, and their intervals' coverage."""

    n: int
    maximize: bool
    coverage: float

    def __post_init__(self) -> None:
        check_coverage(self.coverage)
        if not is_count(self.n) or self.n > MOST_SUGGESTIONS:
            raise InputError(f"n must be a whole number from 1 to {MOST_SUGGESTIONS:,}, not {self.n!r}")
        if not isinstance(self.maximize, bool | np.bool_):
            raise InputError(f"maximize must be True or False, not {self.maximize!r}")


def suggest(
    fitted: CalibratedModel,
    candidates: Any,
    request: BatchRequest,
    vary: Mapping[str, Any],
    fix: Mapping[str, Any],
    seed: int,
) -> pd.DataFrame:
    """See `TableRegressor.suggest`."""
    schema = fitted.encoder.schema_
    allowed = read_allowed(schema, vary, fix)
    if candidates is None:
        values, added = _search(fitted, allowed, request, seed)
        shown = schema.show(values.reset_index(drop=True))
        table = beside(shown, added)
        table.attrs = shown.attrs  # the units
        return table
    table = as_table(candidates)
    rows = fitted.parse(table)
    kept = allowed_rows(schema, table, allowed)
    kept = kept[rows.unreadable[kept] == ""]
    if not len(kept):
        raise InputError(f"no candidate can be read (the first: {next(filter(None, rows.unreadable))})")
    added = _choose(fitted, rows.take(kept), request)
    return beside(pd.DataFrame(table).iloc[kept[added.index]], added)


def _acquisition(fitted: CalibratedModel, maximize: bool) -> Callable[[FloatArray], FloatArray]:
    """A score for laid-out rows, which is highest for the most promising.

    A model may predict where a row would rank among the finished experiments, as a normal score: a few
    dreadful results then count for less, and the step from good to best for more. Otherwise the score is
    its prediction. If the results hold `_hits`, the score falls steeply with the distance from them.
    """
    training, sign = fitted.training, 1 if maximize else -1
    y, done = sign * training.y[training.kept], _evened(fitted, training.table[training.kept])
    normal_scores = ndtri((rankdata(y) - 0.5) / len(y))
    ranker, hits = fitted.model.ranker(done, normal_scores / (normal_scores.std() or 1.0)), _hits(y)
    if len(hits):
        notify(
            [
                f"The result {sign * y[hits[0]]:.10g} far outstrips the rest, so the suggestions lie near it. "
                "Their predictions are cautious, since they go by the other rows."
            ]
        )

    def score(table: FloatArray) -> FloatArray:
        evened = _evened(fitted, table)
        scores = ranker(evened) if ranker else sign * fitted.predict(table).middle
        if not len(hits):
            return scores
        new, old = fitted.model.dense(evened), fitted.model.dense(done)
        ranges = np.ptp(old, axis=0)
        ranges = np.where(ranges > 1e-9, ranges, np.inf) * np.sqrt(len(ranges))
        return scores - _PULL_OF_A_HIT * cdist(new / ranges, old[hits] / ranges).min(axis=1)

    return score


def _hits(y: FloatArray) -> IntArray:
    """The rows, a tenth at most, that lead all others by over twice the others' whole range.

    No model learns from so few rows where such results lie, and their ranks hide how far they lead.

    Examples
    --------
    >>> _hits(np.array([1, 3, 2, 90, 5, 4, 6, 2.0])), len(_hits(np.arange(20.0)))
    (array([3]), 0)
    """
    order = np.argsort(-y, kind="stable")
    for n in range(1, min(max(1, int(_MOST_HITS * len(y))), len(y) - _FEWEST_OTHERS) + 1):
        if y[order[n - 1]] - y[order[n]] > 2 * (y[order[n]] - y[order[-1]]):
            return order[:n]
    return order[:0]


def _choose(fitted: CalibratedModel, rows: Parsed, request: BatchRequest) -> pd.DataFrame:
    """`_predictions` of the most promising rows, with their positions as its index."""
    table = lay_out(fitted.encoder, rows)
    evened = _evened(fitted, table)
    # Two levels that training never saw are encoded alike, yet they are two experiments.
    repeats = pd.DataFrame(table).duplicated().to_numpy() & (rows.levels >= 0).all(axis=1)
    new = np.flatnonzero(~repeats & ~_is_among(evened, _evened(fitted, fitted.given_table)))
    score = _acquisition(fitted, request.maximize)
    chosen = new[_batch(fitted, evened[new], lambda at: score(table[new[at]]), request.n, _GIVEN_APART)]
    return _predictions(fitted, rows, chosen, request)


def _search(
    fitted: CalibratedModel, allowed: Allowed, request: BatchRequest, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Make up experiments. Returns their values, as `Schema.apply` gives them, and their `_predictions`."""
    encoder, rng = fitted.encoder, np.random.default_rng(seed)
    space = Space.of(encoder.schema_, _finished_numbers(fitted), allowed)
    notify(f"In every suggestion, {rule}." for rule in space.rules())
    score, names = (
        _acquisition(fitted, request.maximize),
        [column.name for column in encoder.schema_.features],
    )
    values = space.draw(_SEARCH_ROWS + request.n, rng)
    for rounds_left in reversed(range(_SEARCH_ROUNDS + 1)):
        values = values.drop_duplicates(ignore_index=True)[names]
        rows = encoder.parse(encoder.schema_.show(values), quiet=True)
        table = lay_out(encoder, rows)
        evened = _evened(fitted, table)
        scores = score(table)
        if rounds_left:
            parents = spread_out(scores, evened / _ranges(evened), _SEARCH_PARENTS, _SEARCHED_APART / 2)
            values = pd.concat([values, space.vary(values.iloc[rng.choice(parents, _SEARCH_ROWS // 2)], rng)])
    new = np.flatnonzero(~_is_among(evened, _evened(fitted, fitted.given_table)))
    chosen = new[_batch(fitted, evened[new], lambda at: scores[new[at]], request.n, _SEARCHED_APART)]
    added = _predictions(fitted, rows, chosen, request)
    return values.loc[added.index], added


def _predictions(
    fitted: CalibratedModel, rows: Parsed, chosen: IntArray, request: BatchRequest
) -> pd.DataFrame:
    """``prediction``, ``lower``, ``upper`` and ``p_better`` of some rows, the best prediction first."""
    estimate, maximize = fitted.estimate(rows.take(chosen))[0], request.maximize
    best = best_so_far(fitted, maximize)
    if maximize:
        chance = estimate.chance_above(best)
    else:  # Nothing beats a result that lies on the limit.
        chance = (1 - estimate.chance_above(best)) * (best > fitted.target.limits[0])
    order = np.argsort(-estimate.middle if maximize else estimate.middle, kind="stable")
    return estimate.table(request.coverage, chosen).assign(p_better=chance).iloc[order]


def best_so_far(fitted: CalibratedModel, maximize: bool) -> float:
    """The best result among the training rows."""
    y = fitted.training.y[fitted.training.kept]
    return float(y.max() if maximize else y.min())


def is_trained_on(fitted: CalibratedModel, X: pd.DataFrame, y: FloatArray) -> np.ndarray:
    """Whether each row, with its result, is one of the training rows."""
    if (training := fitted.rows) is None:
        return np.zeros(len(y), dtype=bool)
    if (found := np.isin(y, training.y)).any():
        table = lay_out(fitted.encoder, fitted.parse(X[found], quiet=True))
        found[found] = _is_among(np.c_[table, y[found]], np.c_[fitted.given_table, training.y])
    return found


def _batch(
    fitted: CalibratedModel, evened: FloatArray, score: Callable[[IntArray], FloatArray], n: int, apart: float
) -> IntArray:
    """The positions of n untried rows with high scores, apart from each other and from the pending rows.

    Pending rows are those of the training table that had no result. If every row is one, that table listed
    the candidates, and they are chosen from.
    """
    if not len(evened):
        raise InputError("every candidate repeats a finished experiment; give others, or wider ranges")
    pending = _evened(fitted, fitted.training.pending)
    if not len(free := np.flatnonzero(~_is_among(evened, pending))):
        notify(["Every candidate is in the training table without a result, so these are chosen among them."])
        free, pending = np.arange(len(evened)), pending[:0]
    if len(free) < n:
        notify([f"Only {count(len(free), 'experiment')} of the {n:,} asked for would repeat no other."])
    ranges = _ranges(evened[free])
    return free[spread_out(score(free), evened[free] / ranges, n, apart, pending / ranges)]


def _evened(fitted: CalibratedModel, table: FloatArray) -> FloatArray:
    """``table`` with each column that spans decades on a standardised logarithmic scale."""
    encoder, own = fitted.encoder, slice(len(fitted.encoder.scale_))
    finished = fitted.training.table[fitted.training.kept]
    done, new = (rows[:, own] * encoder.scale_ + encoder.mean_ for rows in (finished, table))
    log_scale = LogScale.find(done, np.array(encoder.number_kinds_) == "number")
    columns, evened = np.flatnonzero(log_scale.columns), table.copy()
    logs, new_logs = (log_scale.even_out(numbers)[:, columns] for numbers in (done, new))
    evened[:, columns] = (new_logs - logs.mean(axis=0)) / logs.std(axis=0)
    return evened


def _is_among(rows: FloatArray, others: FloatArray) -> np.ndarray:
    """Whether each row equals one of the others, but for what converting a unit does to the last digits."""
    known = {row.tobytes() for row in others.round(7) + 0.0}
    return np.array([row.tobytes() in known for row in rows.round(7) + 0.0], dtype=bool)


def _ranges(table: FloatArray) -> FloatArray:
    """The units in which rows count as near or far. Another level is a whole range away."""
    return np.maximum(np.ptp(table, axis=0), 1e-12)


def _finished_numbers(fitted: CalibratedModel) -> pd.DataFrame:
    """The ordered columns of the training rows, in the user's units, with their gaps."""
    encoder, training = fitted.encoder, fitted.training
    standard = training.table[training.kept, : len(encoder.scale_)]
    filled = (standard == (encoder.fill_ - encoder.mean_) / encoder.scale_) & ~training.complete
    numbers = np.where(filled & ~filled.all(axis=0), np.nan, standard * encoder.scale_ + encoder.mean_)
    ordered = np.isin(encoder.number_kinds_, ORDERED)
    return pd.DataFrame(
        numbers[:, ordered], columns=np.array(encoder.feature_sources_[: len(ordered)])[ordered]
    )
