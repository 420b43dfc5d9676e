"""Splits that come with the data: which rows they give, and that no test row reaches anything fitted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, PredefinedSplit, TimeSeriesSplit

from pdl_core.data import DataSpec, load
from pdl_core.errors import InputError
from pdl_core.evaluation.fold import FoldTask, evaluate_fold
from pdl_core.evaluation.methods import find_method
from pdl_core.evaluation.models import Model
from pdl_core.evaluation.splits import Splitter
from tests.support.loopback import Loopback

N = 48
RANDOM = np.random.default_rng(3)
TABLE = pd.DataFrame({"x": RANDOM.normal(size=N).round(3), "kind": RANDOM.choice(["u", "v"], N)})
TABLE["y"] = (3 * TABLE["x"] + (TABLE["kind"] == "u") + RANDOM.normal(size=N)).round(3)
TABLE.loc[::7, "x"] = np.nan
DAYS = RANDOM.permutation(N)
COLUMNS = {
    "part": RANDOM.permutation(["train"] * 36 + ["Test"] * 12),
    "three": RANDOM.permutation(["training"] * 28 + ["valid"] * 8 + ["test"] * 12),
    "fold": RANDOM.permutation([2, 10, 1, -1] * 12),
    "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(DAYS, "D"),
    "site": np.arange(N) % 3,
    "lot": np.arange(N) // 12,
    "week": DAYS // 5,
}


@pytest.fixture
def dataset_with(tmp_path):
    """Load the table with the extra columns that ``options`` name."""

    def dataset_with(options, **columns):
        named = {name: values for name, values in COLUMNS.items() if name in options}
        TABLE.assign(**named | columns).to_csv(tmp_path / "table.csv", index=False)
        return load(DataSpec(f"{tmp_path / 'table.csv'}::{options}", target="y"), tmp_path)

    return dataset_with


def rows_with(column, value):
    return np.flatnonzero(COLUMNS[column] == value)


def test_train_and_test_are_one_fold_and_the_column_is_no_feature(dataset_with):
    dataset = dataset_with("split=part::keep=part")
    assert list(dataset.X) == ["x", "kind"] and Splitter().schedule(dataset, 5) == [(0, 0)]
    split = Splitter().rows(dataset, 0, 0)
    assert_array_equal(split.test, rows_with("part", "Test"))
    assert sorted([*split.train, *split.validation]) == rows_with("part", "train").tolist()
    assert len(split.validation) == 11
    assert_array_equal(
        Splitter().rows(dataset_with("split=three"), 0, 0).validation, rows_with("three", "valid")
    )


def test_fold_labels_are_scikit_learns_predefined_split(dataset_with):
    dataset = dataset_with("split=fold")
    places = Splitter().schedule(dataset, 5)
    for place, (full, test) in zip(places, PredefinedSplit(COLUMNS["fold"]).split(), strict=True):
        split = Splitter().rows(dataset, *place)
        assert_array_equal(split.full, full)
        assert_array_equal(split.test, test)


def test_folds_in_time_are_scikit_learns_and_validate_on_the_latest_rows(dataset_with):
    dataset, splitter = dataset_with("time=day"), Splitter(folds=4)
    assert "day" not in dataset.X and "day" in dataset_with("time=day::keep=day").X
    for place, (full, test) in zip(
        splitter.schedule(dataset, 5), TimeSeriesSplit(4).split(DAYS), strict=True
    ):
        split = splitter.rows(dataset, *place)
        assert (sorted(DAYS[split.full]), sorted(DAYS[split.test])) == (list(full), list(test))
        assert DAYS[split.train].max() < DAYS[split.validation].min()
    assert sorted(DAYS[Splitter(holdout=0.25).rows(dataset, 0, 0).test]) == list(range(36, 48))


@pytest.mark.parametrize("options", ["time=week", "time=day::group=week"])
def test_equal_times_and_groups_stay_on_one_side_in_time(dataset_with, options):
    for fold in range(3):
        split = Splitter(folds=3).rows(dataset_with(options), 0, fold)
        train, validation, test = (
            COLUMNS["week"][part] for part in (split.train, split.validation, split.test)
        )
        assert train.max() < validation.min() and validation.max() < test.min()


def test_a_group_of_several_columns_is_their_combination(dataset_with):
    dataset = dataset_with("group=site,lot")
    pairs = list(zip(COLUMNS["site"], COLUMNS["lot"], strict=True))
    assert len(set(dataset.groups)) == len(set(zip(dataset.groups, pairs, strict=True))) == 12
    assert list(dataset.X) == ["x", "kind"]
    as_list = load(DataSpec(dataset.source, target="y", group=["site", "lot"]), "")
    assert as_list.fingerprint == dataset.fingerprint


def test_scaffolds_are_groups(dataset_with):
    pytest.importorskip("rdkit")
    smiles = ["Cc1ccccc1", "c1ccccc1O", "CCO", "CCCN", "C1CCCCC1", "OC1CCCCC1"] * 8
    assert dataset_with("scaffold=m", m=smiles).groups.tolist() == [0, 0, 1, 1, 2, 2] * 8
    with pytest.raises(InputError, match="'m', row 49"):
        dataset_with("scaffold=m::nominal=m", m=[*smiles[:-1], "C1CC"])


def test_the_split_is_part_of_the_fingerprint_only_where_there_is_one(dataset_with):
    plain, given = dataset_with("drop=part"), dataset_with("split=part")
    others = [dataset_with("split=part", part=COLUMNS["part"][::-1]), dataset_with("time=day")]
    assert plain.fingerprint == plain.content_fingerprint == given.content_fingerprint
    assert len({dataset.fingerprint for dataset in (plain, given, *others)}) == 4


def test_a_column_of_train_and_test_that_was_not_declared_is_pointed_out(dataset_with):
    assert "::split=part " in " ".join(dataset_with("nominal=part").notices)


def test_a_given_split_that_parts_a_group_is_told(dataset_with):
    assert "rows of 3 groups on both of its sides" in " ".join(dataset_with("split=part::group=site").notices)


@pytest.mark.parametrize(
    ("options", "values", "message"),
    [
        ("split=c", ["train"] * 40 + ["test"] * 7 + ["tset"], "row 49: 'tset' is none of train"),
        ("split=c", ["train"] * 40 + ["test"] * 7 + [""], "no value in row 49"),
        ("split=c", ["train"] * N, "has no test row"),
        ("split=c", [True, False] * 24, "does not say which rows are tested"),
        ("split=c", [7] * N, "has one value"),
        ("split=c", ["train"] * 2 + ["test"] * 46, "fold 0 of the given split cannot train"),
        ("split=y", [0] * N, "the target 'y' cannot also be"),
        ("time=c", ["spring", "autumn"] * 24, "must hold dates or numbers"),
        ("time=c", [2020, 2021, 2022] * 16, "3 times cannot fill 5 folds"),
        ("time=day::group=c", [0, 1] * 24, "no group may be on both sides"),
    ],
)
def test_a_split_that_cannot_be_used_says_why(dataset_with, options, values, message):
    with pytest.raises(InputError, match=message):
        Splitter().check_dataset(dataset_with(options, c=values))


@pytest.fixture
def official(tmp_path, monkeypatch):
    monkeypatch.delenv("PDLAB_OFFLINE", raising=False)
    server = Loopback()
    arff = "@relation r\n@attribute x real\n@attribute kind {u,v}\n@attribute y real\n@data\n"
    server.add_dataset(7, arff + TABLE.to_csv(index=False, header=False, na_rep="?"))
    folds = KFold(3, shuffle=True, random_state=0).split(TABLE)
    server.add_task(30, 7, "y", {(0, fold): sides for fold, sides in enumerate(folds)})
    yield lambda: load(DataSpec("task:30", server=server.api), tmp_path)
    server.stop()


def spoiled(dataset, targets, features):
    """Wild targets in some rows, and a wild number and a new level in others."""
    X, y = dataset.X.astype({"kind": object}), dataset.y.copy()
    y[targets] += 1e4
    X.loc[features, ["x", "kind"]] = [1e4, "new"]
    return replace(dataset, X=X.astype({"kind": "category"}), y=y)


@pytest.mark.parametrize(
    "options",
    ["split=part", "split=three", "split=fold", "time=day", "split=part::time=day", "group=site,lot", "task"],
)
def test_no_test_row_reaches_anything_that_is_fitted(dataset_with, official, options):
    """The encoder, the target's scale, the grid search, the pair model and the weights all show in these."""
    dataset = official() if options == "task" else dataset_with(options)
    model = Model("sklearn.neighbors:KNeighborsRegressor", grid={"n_neighbors": [1, 3]})
    methods = [
        find_method(name) for name in ("plain", "plain-full", "pdr-full", "pdr-InverseError", "pdr-L2-cv")
    ]
    splitter = Splitter(folds=3)
    fold = min(1, len(splitter.schedule(dataset, 1)) - 1)
    task, split = FoldTask(model, methods, splitter, 0, fold), splitter.rows(dataset, 0, fold)
    unseen = np.setdiff1d(np.arange(N), split.full)  # the test rows, and in time all that come after them
    watched = split.test[::2]
    assert np.isin(split.test, unseen).all()

    clean = evaluate_fold(dataset, task)
    changed = evaluate_fold(spoiled(dataset, unseen, np.setdiff1d(unseen, watched)), task)
    assert_array_equal(clean.arrays["test_rows"], split.test)
    for name, result in clean.methods.items():
        assert result.error is None
        other = changed.methods[name].arrays
        assert_allclose(other["predictions"][::2], result.arrays["predictions"][::2], rtol=1e-9)
        assert_allclose(other.get("weights", 0), result.arrays.get("weights", 0), atol=1e-9)

    # The check can fail: one such row among the training rows shows.
    leaked = evaluate_fold(spoiled(dataset, [], split.train[:1]), replace(task, methods=methods[2:3]))
    assert not np.allclose(*(r.methods["pdr-full"].arrays["predictions"][::2] for r in (clean, leaked)))
