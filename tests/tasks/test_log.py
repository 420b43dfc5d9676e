import traceback

import pytest

from pdl_core.errors import InputError
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.log import errors_without_secrets

ADDRESS = "https://me:open-sesame@127.0.0.1/a.csv"


@pytest.mark.parametrize(("raised", "kind"), [(InputError, InputError), (KeyError, RunAbortedError)])
def test_an_error_that_shows_a_secret_is_replaced_and_another_is_not(raised, kind):
    with pytest.raises(kind, match=r"://\*\*\*@") as caught, errors_without_secrets():
        raise raised(ADDRESS)
    assert "open-sesame" not in "".join(traceback.format_exception(caught.value))
    with pytest.raises(raised), errors_without_secrets():
        raise raised("a.csv")
