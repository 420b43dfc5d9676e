"""The answer in a few plain sentences, and remarks on what it rests on."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pdl_core.phrases import count, listing
from pdl_core.stats.settings import arms_named
from pdl_tasks.analysis import words
from pdl_tasks.analysis.answers import ANSWERS, CHANGE, Answers
from pdl_tasks.analysis.compare import ALL_METHODS, ALL_MODELS, PAIR
from pdl_tasks.analysis.grid import MOST_FOLDS, Arm, Grid
from pdl_tasks.analysis.ranking import Ranking

MOST_SENTENCES, MOST_WORDS = 5, 90
_TRENDS = {"n_rows": "more rows", "n_features": "more features", "nominal_share": "more categorical features"}


def verdict(answers: Answers, ranking: Ranking, grid: Grid, coverage: str, failure: str) -> list[str]:
    """The main answer, and as many further sentences as fit into five and into 90 words.

    ``coverage`` says how far an unfinished run has come, and ``failure`` why most scores are missing.
    """
    if answers.table.empty:
        candidates = [_no_answer(ranking, grid, failure), coverage]
    else:
        rows = named(answers.table, grid)
        candidates = [
            _main(rows, answers, grid),
            coverage,
            _by_family(answers, grid),
            *_others(rows, grid),
            _trend(rows.iloc[0], answers, grid),
            _first_of_all(answers, ranking),
        ]
    sentences = candidates[:1]
    for sentence in filter(None, candidates[1:]):
        if len(sentences) < MOST_SENTENCES and len(" ".join([*sentences, sentence]).split()) <= MOST_WORDS:
            sentences.append(sentence)
    return sentences


def named(answers: pd.DataFrame, grid: Grid) -> pd.DataFrame:
    """The answers with the names ``a`` and ``b`` of their arms, shortened where that leaves no doubt."""
    arms = [Arm(*arm) for side in "ab" for arm in answers[[f"model_{side}", f"method_{side}"]].to_numpy()]
    names = words.short_names(arms)
    if any(
        arm in grid.arms and arms_named(name, grid.arms) != [arm]
        for name, arm in zip(names, arms, strict=True)
    ):
        names = list(map(words.arm_name, arms))
    return answers.assign(a=names[: len(answers)], b=names[len(answers) :])


def _kind(rows: pd.DataFrame, grid: Grid) -> str:
    return "weighting" if all(map(grid.weighting, rows["method_a"])) else "arm"


def _main(rows: pd.DataFrame, answers: Answers, grid: Grid) -> str:
    row, rivals = rows.iloc[0], rows[rows["b"] == rows["b"].iloc[0]]
    subject = row["a"]
    if len(rivals) > 1 and not grid.settings.compare:
        subject += f", the best of {count(len(rivals), _kind(rivals, grid))},"
    change, low, high = row[CHANGE] / 100
    claim = {
        "better": "{} is better than {}",
        "worse": "{} is worse than {}",
        "equivalent": "{} is equivalent to {}, within " + words.margin(grid),
        "undecided": "Whether {} differs from {} is undecided",
    }[row["answer"]].format(subject, row["b"])
    noun = "dataset" if grid.problems.is_unique else "problem"
    evidence = []
    if math.isfinite(high):
        one_sided = low * high > 0
        ends = sorted([low, high], key=abs) if one_sided else [low, high]
        texts = [words.size(grid, end) if one_sided else _signed(grid, end) for end in ends]
        evidence.append(f"{words.level(grid.settings)} interval {' to '.join(texts)}")
    if row["answer"] != "equivalent" and not math.isnan(row["p_holm"]):
        family = f", corrected for {answers.n_tests:,} comparisons" if answers.n_tests > 1 else ""
        evidence.append(words.p_phrase(row["p_holm"]) + family)
    sentence = (
        f"{claim}: its {words.compared_measure(grid)} is {_signed(grid, change) if change else 'the same'}"
    )
    sentence += f" on the dataset {grid.only_dataset}" if grid.only_dataset else ""
    sentence += "".join(f" over {pool}" for pool in (ALL_MODELS, ALL_METHODS) if pool in row[PAIR].to_numpy())
    sentence += f" ({'; '.join(evidence)})" if evidence else ""
    if not grid.only_dataset:
        sentence += f", and it wins on {row['wins']} of {count(row['n_datasets'], noun)}"
        ties = row["n_datasets"] - row["wins"] - row["losses"]
        sentence += f" and ties on {ties}" if ties else ""
    if not pd.isna(needed := row["datasets_needed"]):
        about = "at least" if row["n_datasets"] == 1 else "about"
        sentence += f"; deciding would take {about} {count(needed, noun)}"
    return f"{sentence}."


def _signed(grid: Grid, effect: float) -> str:
    return words.size(grid, effect) + (" lower" if effect < 0 else " higher" if effect > 0 else "")


def _others(rows: pd.DataFrame, grid: Grid) -> Iterator[str]:
    """A sentence for each reference, which counts the answers and names the arms that are better or few."""
    for reference, group in rows.iloc[1:].groupby("b", sort=False):
        noun = "other " * (reference == rows["b"].iloc[0]) + _kind(group, grid)
        parts: list[str] = []
        for answer in ANSWERS:
            if names := list(group.loc[group["answer"] == answer, "a"]):
                subject = str(len(names)) if parts else count(len(names), noun)
                if answer == "better" or len(group) <= 2:
                    subject = listing(names, most=2)
                parts.append(f"{subject} {'is' if len(names) == 1 else 'are'} {answer}")
        yield f"Against {reference}, {listing(parts)}."


def _by_family(answers: Answers, grid: Grid) -> str:
    if not answers.by_family * answers.table["change_pct"][0] < 0:
        return ""
    change = f"{words.compared_measure(grid)} is {_signed(grid, answers.by_family)}"
    return f"With each family of related datasets counted once, its {change} instead."


def _trend(row: pd.Series, answers: Answers, grid: Grid) -> str:
    trends = answers.trends[answers.trends["p_holm"] < grid.settings.alpha]
    if trends.empty:
        return ""
    name: Any = trends["p_value"].idxmin()
    fares = "better" if trends["tau"][name] * grid.effect_sign < 0 else "worse"
    return f"On datasets with {_TRENDS[name]}, {row['a']} fares {fares} against {row['b']}."


def _first_of_all(answers: Answers, ranking: Ranking) -> str:
    if len(ranking.arms) < 3 or ranking.means[0] == ranking.means[1]:
        return ""
    first, second = words.short_names(ranking.arms)[:2]
    if answers.is_picked:
        return f"{first} and {second} have the best mean ranks of all {len(ranking.arms)} arms."
    return f"Of all {len(ranking.arms)} arms, {first} has the best mean rank."


def _no_answer(ranking: Ranking, grid: Grid, failure: str) -> str:
    settings = grid.settings
    if not ranking.arms:
        return f"There are no scores to compare{': ' * bool(failure)}{failure.rstrip('.')}."
    if settings.compare or settings.against:
        asked = f"{listing(settings.compare) or 'another arm'} and {settings.against or 'another arm'}"
        return f"There is no answer: no fold has scores of both {asked}."
    score = words.number(ranking.summary()["score"][0])
    return (
        f"{words.arm_name(ranking.arms[0])} has a mean {words.metric_name(settings.metric)} of {score} over "
        f"{count(len(ranking.ranks), 'dataset')}, and there is no other arm to compare it with."
    )


def coverage(rows: pd.DataFrame, described: pd.DataFrame, expected_rows: int | None) -> str:
    """What an unfinished run covers so far; empty for a finished one."""
    if len(rows) >= (expected_rows or 0):
        return ""
    sentence = f"The run is unfinished: {len(rows):,} of {expected_rows:,} results are in"
    repeats = rows[rows["status"] == "ok"].groupby("dataset")["repeat"].nunique()
    if repeats.empty or len(described) == 1:
        return f"{sentence}."
    each = f"{repeats.min()} to " * bool(repeats.min() < repeats.max()) + count(repeats.max(), "repeat")
    largest = described.loc[repeats.index, "n_rows"].max()
    size = f", of up to {largest:,.0f} rows" if largest > 0 else ""
    return f"{sentence}, from {each} of {len(repeats):,} of the {len(described):,} datasets{size}."


def remarks(ranking: Ranking, grid: Grid, described: pd.DataFrame, copies: dict[str, str]) -> list[str]:
    """What does not count towards the answer, and what the scores do not say."""
    unscored = [name for name in grid.settings.compare if not arms_named(name, grid.arms)]
    has_sizes = {"n_train", "n_test"} <= grid.measures.keys()
    n_splits = np.bincount(grid.dataset_of_split)
    unknown_folds = grid.datasets[np.isnan(grid.test_to_train) & (n_splits > 1) & (not has_sizes)]
    subjects = {
        "A copy counts once: {}.": [f"{copy} repeats {original}" for copy, original in copies.items()],
        "There are no scores to answer for {}.": unscored,
        "Not used, as it could not be read: {}.": list(described.index[described["status"] != "ok"]),
        "A stand-in replaced the requested source of {}.": list(described.index[described["stand_in"]]),
        "Not ranked, for too few results: {}.": list(map(words.arm_name, ranking.unranked)),
        f"How were the splits of {{}} made? Hold-outs, or over {MOST_FOLDS} folds in one repeat, are tested "
        "only with the columns n_train and n_test, or with --folds.": list(unknown_folds),
    }
    return [sentence.format(listing(names)) for sentence, names in subjects.items() if names]
