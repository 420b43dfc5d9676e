"""Finding the rows that sum up other rows: totals, means, deviations and counts, also of groups.

A row is one when its arithmetic (`arithmetic`) and its form (`body`) together leave about one chance in a
million that it is data. What a label says plays no part, so any language works, and no label at all.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pdl_core.arrays import IntArray
from pdl_core.data.reading.arithmetic import Block, Match, may_match
from pdl_core.data.reading.body import MAX_CLOSING_ROWS, Body

# Digits of evidence: for rows at an end of the table, within it, and for each of a chain of subtotals.
_AT_AN_END, _WITHIN, _IN_A_CHAIN = 6.0, 7.5, 3.5
_IN_A_RUN = 3.0
_KNOWN_LABEL = 3.0
_OF_A_GROUP = {"sum", "mean", "median", "count"}  # within a table, the others come only beside one of these
_DOUBTFUL = 4.5
_MAX_GROUP_ROWS = 2_000
_MAX_CANDIDATES = 40
_MANY_CELLS = 200_000
_MAX_LEVELS_UP = 12


class Summaries(NamedTuple):
    """By line: what each summary row is, and what each doubtful row, which stays, is close to."""

    found: dict[int, str]
    doubts: dict[int, str]


class _Run(NamedTuple):
    """Adjoining rows that sum up one block."""

    rows: dict[int, str]
    evidence: float


def find_summaries(body: Body) -> Summaries:
    """The summaries above their rows, as a pivot table has them, and then those below."""
    if not body.values.size:
        return Summaries({}, {})
    leading = _above_their_rows(body)
    found, doubts = _below_their_rows(body.take(~np.isin(body.lines, list(leading))) if leading else body)
    return Summaries(leading | found, doubts)


def _above_their_rows(body: Body) -> dict[int, str]:
    """If the first row stands out, search upwards from the last row that has no label, as a grand total has."""
    rows = np.flatnonzero(~np.isnan(body.values).all(axis=1))
    plain = rows[~body.labelled[rows]]
    if body.oddness[rows[0]] <= 1 or not len(plain):
        return {}
    return _below_their_rows(body.take(slice(plain[-1], None, -1))).found


def _below_their_rows(body: Body) -> Summaries:
    """A chain of subtotals needs less evidence for each than a single summary row does."""
    search = _Search(body, _IN_A_CHAIN)
    if search.runs and not search.is_convincing:
        search = _Search(body, _WITHIN)
    found = {int(body.lines[row]): what for run in search.runs for row, what in run.rows.items()}
    doubts = {row: what for row, what in search.doubts.items() if search.data[row] and _is_new(body, row)}
    return Summaries(found, {int(body.lines[row]): what for row, what in doubts.items()})


def _is_new(body: Body, row: int) -> bool:
    """Whether most of a row's numbers are in no row above. A row of the usual settings is near the mean too."""
    shown = ~np.isnan(body.values[row])
    return bool((body.values[:row, shown] == body.values[row, shown]).any(axis=0).mean() < 0.5)


class _Search:
    """One pass down the table. ``data`` marks the rows with numbers that are not known to be summaries."""

    def __init__(self, body: Body, enough: float) -> None:
        self.body = body
        self.data = np.asarray(~np.isnan(body.values).all(axis=1))
        self.end = int(np.flatnonzero(self.data)[-1]) + 1
        self.starts = [0]
        self.runs: list[_Run] = []
        self.doubts: dict[int, str] = {}
        while run := self._next_run(enough):
            self._take(run)
        self._doubt_the_rest()
        self._look_at_the_top()

    @property
    def is_convincing(self) -> bool:
        closed = max(max(run.rows) for run in self.runs) == self.end - 1
        total = sum(run.evidence for run in self.runs)
        if len(self.runs) == 1:
            return total >= (_AT_AN_END if closed else _WITHIN)
        return (closed and total >= 12) or min(run.evidence for run in self.runs) >= _WITHIN

    def _take(self, run: _Run) -> None:
        self.runs.append(run)
        self.data[list(run.rows)] = False
        self.starts.append(max(run.rows) + 1)

    def _next_run(self, enough: float) -> _Run | None:
        after_a_run = [self.starts[-1]] if self.runs else []
        for row in dict.fromkeys([*after_a_run, *self._candidates()]):
            if row >= self.end or not self.data[row]:
                continue
            runs = [self._run(row, block) for block in self._blocks(row)]
            if (best := max(runs, key=lambda run: run.evidence, default=None)) and best.rows:
                closing = max(best.rows) == self.end - 1
                if best.evidence >= (min(enough, _AT_AN_END) if closing else enough):
                    return best
                if closing and best.evidence >= _DOUBTFUL and self.body.oddness[row] > 1:
                    self.doubts |= best.rows
        return None

    def _candidates(self) -> list[int]:
        """Rows that stand out, or hold the sum or mean so far; and the first rows of the table's ending."""
        body, start = self.body, self.starts[-1]
        window = slice(start, min(start + _MAX_GROUP_ROWS, self.end))
        values, steps = body.values[window], body.steps[window]
        filled = ~np.isnan(values)
        n, total = np.cumsum(filled, axis=0) - filled, np.nancumsum(values, axis=0) - np.nan_to_num(values)
        near = steps / 2 + np.fmin.accumulate(steps) * np.sqrt(n)
        sums = (np.abs(values - total) <= near) & (n > 1) & (total != 0)
        means = (np.abs(values - total / np.maximum(n, 1)) <= steps) & (n > 1)
        fits = (2 * sums.sum(axis=1) >= filled.sum(axis=1)) | (means == filled).all(axis=1)
        fits |= ((values == n) == filled).all(axis=1)
        odd = body.oddness[window]
        likely = np.flatnonzero(self.data[window] & (fits | (odd >= 1.5) | body.labelled[window]))
        likely = np.sort(likely[np.argsort(~fits[likely], kind="stable")[:_MAX_CANDIDATES]])
        ending = np.arange(max(start, self.end - MAX_CLOSING_ROWS), self.end)
        plain_rows = 6 if body.values.size < _MANY_CELLS else 1
        ending = ending[(body.oddness[ending] > 0) | (ending >= self.end - plain_rows)]
        return sorted({*map(int, start + likely), *map(int, ending)})

    def _blocks(self, row: int) -> Iterator[IntArray]:
        """The rows that a row could sum up: since a summary or an empty line, or those of a level it names."""
        body = self.body
        above = np.flatnonzero(self.data[:row])
        gaps = np.flatnonzero(np.abs(np.diff(body.lines[:row])) > 1)[-1:] + 1
        # A total of totals adjoins the last of them.
        starts = self.starts[-_MAX_LEVELS_UP:] if row == self.starts[-1] else self.starts[-1:]
        closing = row >= self.end - MAX_CLOSING_ROWS
        blocks = [above[above >= start] for start in sorted({*starts, *gaps, *([0] if closing else [])})]
        if closing and body.oddness[row] > 0:
            words = {word for cell in body.texts[row] for word in (cell, *cell.split()) if word}
            blocks += [above[np.isin(column, list(words))] for column in body.texts[above].T]
        return (block for block in blocks if len(block) > 1)

    def _run(self, first: int, rows: IntArray) -> _Run:
        """The rows from ``first`` on that sum up ``rows``."""
        if not (self.body.oddness[first] or self._has_known_label(first) or self._may_match(first, rows)):
            return _Run({}, 0)
        body, block = self.body, self._block(rows)
        matches: dict[int, Match] = {}
        for row in range(first, min(first + MAX_CLOSING_ROWS, self.end)):
            if not self.data[row]:
                continue
            match = self._match(block, row)
            if match.nearly and row >= self.end - MAX_CLOSING_ROWS and body.oddness[row] > 0:
                self.doubts[row] = match.nearly
            if self._has_known_label(row):
                match = match._replace(evidence=match.evidence + _KNOWN_LABEL)
            sure = match.evidence + body.oddness[row] >= _IN_A_RUN and (match.evidence or body.labelled[row])
            possible = match.evidence if row == first else body.oddness[row] > 1
            if not (sure or (possible and self._is_passed_over(row, rows, block))):
                break
            matches[row] = match
        # Only at the end does a statistic that we do not know go with the rest.
        if self.end - 1 not in matches:
            unknown = next((row for row, match in matches.items() if not match.evidence), self.end)
            matches = {row: match for row, match in matches.items() if row < unknown}
        arithmetic = sum(match.evidence for match in matches.values())
        statistics = {match.statistic for match in matches.values()} - {""}
        if self.end - 1 not in matches:
            statistics &= _OF_A_GROUP
        if arithmetic < 1 or not statistics:
            return _Run({}, 0)
        form = max(body.oddness[row] for row, match in matches.items() if match.evidence)
        return _Run({row: match.statistic for row, match in matches.items()}, arithmetic + form)

    def _is_passed_over(self, row: int, rows: IntArray, block: Block) -> bool:
        """Whether the next row sums up the block without this row, and would not with it."""
        if row + 1 >= self.end or self._match(block, row + 1).evidence < _IN_A_RUN:
            return False
        return not self._match(self._block(np.append(rows, row)), row + 1).evidence

    def _may_match(self, row: int, rows: IntArray) -> bool:
        values, steps = self.body.values, self.body.steps
        return may_match(values.T.take(rows, axis=1).T, steps.T.take(rows, axis=1).T, values[row], steps[row])

    def _block(self, rows: IntArray) -> Block:
        return Block(self.body.values[rows], self.body.steps[rows])

    def _has_known_label(self, row: int) -> bool:
        """Whether a row has a label that so far only summaries have had, and more than one."""
        if len(self.runs) < 2:
            return False
        cells = self.body.texts[max(0, row - _MAX_GROUP_ROWS) : row + 1]
        same = (cells[:-1] == cells[-1]) & (cells[-1] != "")
        is_data = self.data[row + 1 - len(cells) : row]
        return bool(((same[~is_data].sum(axis=0) > 1) & ~same[is_data].any(axis=0)).any())

    def _match(self, block: Block, row: int) -> Match:
        body = self.body
        near = np.arange(max(0, row - _MAX_GROUP_ROWS), min(row + _MAX_GROUP_ROWS, self.end))
        near = near[self.data[near] & (near != row) & ~body.labelled[near]]
        match = block.match(body.values[row], body.steps[row], body.values[near])
        shown = ~np.isnan(body.values[row])
        if shown.sum() > 1 and (block.values[:, shown] == body.values[row, shown]).all(axis=1).any():
            # A copy of a row is a replicate, or one coincidence however many columns it has.
            return match._replace(evidence=min(match.evidence, 1.0))
        return match

    def _doubt_the_rest(self) -> None:
        """A few odd rows after the last summary may be statistics that we do not know."""
        rest = self.starts[-1] + np.flatnonzero(self.data[self.starts[-1] :])
        if self.runs and len(rest) <= MAX_CLOSING_ROWS and (self.body.oddness[rest] > 1).all():
            self.doubts = dict.fromkeys(map(int, rest), "summary") | self.doubts

    def _look_at_the_top(self) -> None:
        """Published tables often put the total first."""
        rows = np.flatnonzero(self.data)
        if len(rows) > 3 and self._may_match(first := int(rows[0]), rows[1:]):
            match = self._match(self._block(rows[1:]), first)
            evidence = match.evidence + self.body.oddness[first]
            if match.statistic in ("sum", "mean") and evidence >= _WITHIN:
                self._take(_Run({first: match.statistic}, evidence))
