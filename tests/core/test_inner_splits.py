import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdl_core import InputError
from pdl_core.inner_splits import inner_splits


@given(seed=st.integers(0, 999), grouped=st.booleans(), timed=st.booleans())
def test_no_split_shares_a_group_or_looks_ahead(seed, grouped, timed):
    rng = np.random.default_rng(seed)
    times = rng.integers(0, 30, 80)
    groups = (times + rng.integers(0, 3, 80)) // 3
    splits = list(inner_splits(80, seed, groups=groups if grouped else None, times=times if timed else None))
    for train, held in splits:
        assert not grouped or not set(groups[train]) & set(groups[held])
        assert not timed or times[train].max() < times[held].min()
    held = np.concatenate([held for _, held in splits])
    assert len(set(held)) == len(held) > (40 if timed else 79)


def test_dates_are_times_and_text_is_not():
    days = pd.Series(pd.to_datetime(["2020-03-01", "2020-01-01", "2020-02-01"], utc=True))
    assert [held.item() for _, held in inner_splits(3, 0, times=days)] == [0, 2]
    for bad in (["1/3/2020", "2/1/2020", "3/2/2020"], [1, np.nan, 2]):
        with pytest.raises(InputError, match="numbers or dates"):
            inner_splits(3, 0, times=bad)


def test_groups_that_span_all_times_are_refused():
    with pytest.raises(InputError, match="either the groups or the times"):
        inner_splits(20, 0, groups=[0, 1] * 10, times=np.arange(20) // 2)
