import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import RepeatedKFold, train_test_split

from pdl_core.data import Dataset
from pdl_core.errors import InputError
from pdl_core.evaluation.splits import Splitter


def test_the_splits_are_those_of_the_papers_script():
    folds = RepeatedKFold(n_splits=5, n_repeats=5, random_state=11).split(np.arange(83))
    for position, (full, test) in enumerate(folds):
        train, validation = train_test_split(full, test_size=0.3, random_state=11)
        ours = Splitter().split(83, None, *divmod(position, 5))
        for part, expected in zip(vars(ours).values(), (train, validation, full, test), strict=True):
            np.testing.assert_array_equal(part, expected)


@given(
    st.lists(st.integers(1, 5), min_size=12, max_size=30), st.integers(0, 99), st.sampled_from([None, 0.25])
)
def test_a_group_stays_on_one_side_and_every_row_is_used(sizes, seed, holdout):
    groups = np.random.default_rng(seed).permutation(np.repeat(7 * np.arange(len(sizes)), sizes))
    split = Splitter(3, seed, holdout=holdout).split(len(groups), groups, 1, 0)
    parts = (split.train, split.validation, split.test)
    assert sorted(np.concatenate(parts)) == list(range(len(groups)))
    assert sum(len(set(groups[part])) for part in parts) == len(sizes)


def test_a_sweep_nests_its_training_rows_and_keeps_its_test_rows():
    small, large = (Splitter(holdout=0.2, train_size=n).split(200, None, 0, 0) for n in (20, 80))
    assert (len(small.full), len(large.full)) == (20, 80)
    assert set(small.full) < set(large.full)
    np.testing.assert_array_equal(small.test, large.test)


def test_too_few_rows_are_refused():
    with pytest.raises(InputError, match="4 rows cannot fill 5 folds"):
        Splitter().check(4, None)


def recipes_table(n_recipes, n_copies):
    X = pd.DataFrame(np.random.default_rng(0).uniform(size=(n_recipes, 3)), columns=list("abc"))
    return Dataset("t", pd.concat([X] * n_copies, ignore_index=True), np.arange(float(n_recipes * n_copies)))


def test_replicates_stay_on_one_side_of_every_split():
    dataset = recipes_table(30, 4)
    splitter = Splitter(replicates="auto").for_dataset(dataset)
    for fold in range(5):
        split = splitter.rows(dataset, 1, fold)
        assert sum(len(set(part % 30)) for part in (split.train, split.validation, split.test)) == 30
    assert splitter.key != Splitter().key
    assert Splitter().has_replicates(dataset)
    assert "both sides" in Splitter().replicates_notice(["t"])


@pytest.mark.parametrize(("n_recipes", "n_copies"), [(60, 1), (3, 20)])
def test_without_replicates_to_hold_out_the_key_is_the_released_one(n_recipes, n_copies):
    splitter = Splitter(replicates="auto").for_dataset(recipes_table(n_recipes, n_copies))
    assert splitter.key == {"folds": 5, "seed": 11, "validation": 0.3, "holdout": None, "train_size": None}
