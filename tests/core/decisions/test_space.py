import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdl_core import InputError
from pdl_core.data.schema import Column, Schema
from pdl_core.decisions.batch import spread_out
from pdl_core.decisions.space import Space


def space_of(done, **allowed):
    return Space.of(Schema(tuple(Column(name, "number") for name in done)), done, allowed)


def drawn(space, seed=0):
    rng = np.random.default_rng(seed)
    rows = space.draw(200, rng)
    return pd.concat([rows, space.vary(rows, rng)])


def mixture(rng, n_rows, n_shares, total, digits):
    shares = (total * rng.dirichlet(np.ones(n_shares), n_rows)).round(digits)
    return pd.DataFrame(shares).add_prefix("share")


@given(st.integers(0, 10**6), st.integers(2, 7), st.sampled_from([(1, 3), (100, 1), (100, 0), (2.5, 9)]))
def test_shares_keep_their_total_and_every_column_its_range(seed, n_shares, written):
    rng, (total, digits) = np.random.default_rng(seed), written
    done = mixture(rng, 40, n_shares, total, digits)
    shares = list(done)
    done = done.assign(passes=rng.integers(1, 9, 40), heat=rng.normal(300, 40, 40)).sample(
        frac=1, axis=1, random_state=seed
    )
    rows = drawn(space_of(done), seed)
    np.testing.assert_allclose(rows[shares].sum(axis=1), total, rtol=1e-9)
    assert (rows["passes"] % 1 == 0).all()
    assert digits or (rows[shares] % 1 == 0).all(axis=None)
    assert ((rows >= done.min() - 1e-7) & (rows <= done.max() + 1e-7)).all(axis=None)
    assert len(rows.drop_duplicates()) > 200


def test_two_mixtures_and_more_shares_than_rows():
    rng = np.random.default_rng(0)
    done = pd.concat([mixture(rng, 10, 12, 100, 4), mixture(rng, 10, 3, 1, 4).add_suffix("b")], axis=1)
    assert sorted((len(columns), total) for columns, total in space_of(done).mixtures) == [(3, 1), (12, 100)]


@given(st.integers(0, 10**6))
def test_unrelated_columns_are_no_mixture(seed):
    rng = np.random.default_rng(seed)
    done = pd.DataFrame(
        rng.uniform(0, 1, (12, 8)) * 10.0 ** rng.integers(-2, 3, 8) + rng.choice([0, 1000], 8)
    )
    assert space_of(done.round(3).add_prefix("x")).mixtures == []


def test_the_free_shares_make_up_for_a_fixed_one():
    done = mixture(np.random.default_rng(1), 40, 3, 100, 0)
    rows = drawn(space_of(done, share0=[12.5, 12.5]))
    assert (rows["share0"] == 12.5).all()
    np.testing.assert_allclose(rows.sum(axis=1), 100)
    with pytest.raises(InputError, match="sum to 100"):
        drawn(space_of(done, share0=[70, 70], share1=[40, 50]))


def test_values_have_the_digits_of_training_and_a_given_range_holds():
    done = pd.DataFrame({"ph": [6.5, 7.0, 8.2, np.nan], "n": [1, 4, 2, 3], "tiny": [1e-9, 3e-9, 2e-9, 7e-9]})
    rows = drawn(space_of(done, n=[2.5, 7.5]))
    assert set(rows["ph"]) == {round(6.5 + tenth / 10, 1) for tenth in range(18)}
    assert set(rows["n"]) == {3, 4, 5, 6, 7}
    assert rows["tiny"].nunique() == 7
    with pytest.raises(InputError, match="only whole numbers"):
        space_of(done, n=[2.2, 2.8])


def test_a_batch_skips_near_copies_while_it_can():
    places = np.array([[0.0], [0.01], [0.02], [0.5], [1.0], [1.0]])
    assert spread_out(-np.arange(6.0), places, 3, 0.1).tolist() == [0, 3, 4]
    assert sorted(spread_out(-np.arange(6.0), places, 9, 0.1)) == list(range(6))


@pytest.mark.parametrize("doses", [[0.001, 0.01, 0.1, 1, 10, 100], [0, 0.01, 0.03, 1, 10], [1, 8, 64, 4096]])
def test_every_decade_of_a_wide_column_is_searched(doses):
    done = pd.DataFrame({"dose": 3 * doses, "even": np.linspace(0.001, 100, 3 * len(doses)).round(3)})
    rows = drawn(space_of(done))
    edges = np.geomspace(min(filter(None, doses)), max(doses), 4)
    assert np.histogram(rows["dose"], edges)[0].min() > 0.15 * len(rows)
    assert (rows["dose"].min(), rows["dose"].max()) == (min(doses), max(doses))
    assert all(value == float(f"{value:.2g}") or value == max(doses) for value in rows["dose"])
    assert 40 < rows["even"].median() < 60
    assert drawn(space_of(done, dose=[2, 3.5]))["dose"].between(2, 3.5).all()


@pytest.mark.parametrize("filler", [1, 5])
@pytest.mark.parametrize(("n_rows", "n_shares"), [(20, 3), (40, 5), (60, 12)])
def test_a_total_stays_within_the_rows_when_the_filler_is_not_listed(n_rows, n_shares, filler):
    rng = np.random.default_rng(n_rows)
    done = pd.DataFrame(rng.dirichlet([1] * n_shares + [filler], n_rows)[:, :-1] * 100 // 1).add_prefix("s")
    shares, most = list(done), done.sum(axis=1).max()
    done.insert(1, "heat", rng.integers(200, 400, n_rows))
    for allowed in ({}, {"s0": [15, 15]}, {"s0": [5, 12]}):
        rows = drawn(space_of(done, **allowed))
        assert len(rows.drop_duplicates()) > 100 and rows[shares].sum(axis=1).max() <= most
    assert drawn(space_of(done, **dict.fromkeys(shares, (0, 100))))[shares].sum(axis=1).max() > 150


@pytest.mark.parametrize("total", [None, 100])
def test_recipes_have_as_many_ingredients_as_the_rows_had_in_new_combinations(total):
    rng, amounts = np.random.default_rng(0), np.zeros((24, 8))
    for row in amounts:
        first, second = rng.integers(10, 90, 2)
        row[rng.choice(8, 2, replace=False)] = first, total - first if total else second
    rows = drawn(space_of(pd.DataFrame(amounts).add_prefix("s")))
    assert (rows > 0).sum(axis=1).max() == 2
    assert len((rows > 0).drop_duplicates()) > len(np.unique(amounts > 0, axis=0))


def test_columns_that_move_together_stay_together_and_independent_ones_reach_their_corners():
    rng = np.random.default_rng(0)
    done = pd.DataFrame(rng.uniform(0, 100, (40, 3)).round(), columns=["inlet", "a", "b"])
    rows = drawn(space_of(done.assign(outlet=done["inlet"] - rng.integers(5, 15, 40))))
    assert (rows["inlet"] - rows["outlet"]).between(5, 14).all()
    assert (rows["a"] + rows["b"]).max() == done["a"].max() + done["b"].max()


def test_values_that_no_row_could_have_are_still_searched_with_a_notice():
    done = mixture(np.random.default_rng(0), 40, 4, 100, 0).iloc[:, :3]
    with pytest.warns(UserWarning, match="No training row is like"):
        rows = drawn(space_of(done, **dict.fromkeys(done, (38, 40))))
    assert rows.min(axis=None) >= 38
