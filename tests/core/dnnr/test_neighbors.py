import numpy as np
import pytest
from scipy.spatial.distance import cdist

from pdl_core.dnnr.neighbors import build_index, twin_groups

SHAPES = {"scan": (300, 4), "tree": (2500, 3), "tree with big leaves": (2500, 8), "product": (2500, 16)}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_search_is_exact(shape):
    rng = np.random.default_rng(0)
    points, queries = rng.normal(size=shape), rng.normal(size=(70, shape[1]))
    index = build_index(points)
    distances, rows = index.query(queries, 7)
    np.testing.assert_array_equal(rows, cdist(queries, points).argsort(axis=1)[:, :7])
    np.testing.assert_allclose(distances, np.sort(cdist(queries, points))[:, :7])
    assert sorted(index.sweep) == list(range(len(points)))


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_ties_do_not_depend_on_the_batch(shape):
    points = np.random.default_rng(0).integers(0, 3, shape) * 0.37
    index = build_index(points)
    alone = [index.query(point[None], 9)[1][0] for point in points[:20]]
    np.testing.assert_array_equal(index.query(points[:300], 9)[1][:20], alone)


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_twins_share_a_group_and_others_do_not(jitter):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(100, 8)), 4, axis=0) + jitter * rng.normal(size=(400, 8))
    groups = twin_groups(X, rng).reshape(100, 4)
    assert (groups == groups[:, :1]).all()
    assert sorted(groups[:, 0]) == list(range(100))
    assert len(set(twin_groups(X[::4], rng))) == 100


def test_the_crowded_end_of_a_skewed_grid_is_not_taken_for_twins():
    levels = np.meshgrid(1.3 ** np.arange(-16, 4), np.arange(5) / 2, np.arange(5) / 2)
    X = np.column_stack([level.ravel() for level in levels])
    assert len(set(twin_groups(X, np.random.default_rng(0)))) == len(X)
