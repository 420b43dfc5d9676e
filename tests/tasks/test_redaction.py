import re

import pytest

from pdl_tasks.redaction import public_source, public_value, redact, redact_params, remember_secrets_in


def test_logins_in_urls_are_hidden():
    text = "cannot reach postgresql://me:p@ss@127.0.0.1/db or http://127.0.0.1:1/a@b"
    assert redact(text) == "cannot reach postgresql://***@127.0.0.1/db or http://127.0.0.1:1/a@b"


def test_secret_variables_and_settings_are_hidden_wherever_they_appear(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "from-the-environment")
    remember_secrets_in({"env": [{"aws_secret_access_key": "from-the-config"}], "region": "somewhere"})
    assert redact("from-the-environment from-the-config somewhere") == "*** *** somewhere"


def test_parameters_are_hidden_by_name():
    assert redact_params({"api_key": "abc", "max_tokens": 5}) == {"api_key": "***", "max_tokens": "5"}


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0.5, True),
        ([1, None], True),
        ({"lr": 0.001}, True),
        ("rbf", True),
        ("squared_error", True),
        ("gbtree", True),
        ("open sesame", False),
        ("20261229", False),
        ({"a": ["x1"]}, False),
        ({"sk-1 2": 1}, False),
        (b"ab", False),
    ],
)
def test_only_numbers_and_declared_choices_are_public(value, shown):
    text = public_value("option", redact_params({"option": value})["option"])
    assert text == str(value) if shown else re.fullmatch(r"\*\*\*[0-9a-f]{6}", text)


def test_a_data_source_is_cut_down_to_its_host():
    source = "openml:1::server=https://me:pw@host.example:8/a1/api?key=k::rows=5"
    assert public_source(source) == "openml:1::server=https://host.example:8::rows=5"
    assert public_source("data/a?.csv::drop=u") == "data/a?.csv::drop=u"
