import pytest

from tests.support import scores


@pytest.fixture(scope="session")
def make_scores():
    return scores.make_scores
