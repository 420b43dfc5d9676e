from pdl_tasks.redaction import redact, redact_params, remember_secrets_in


def test_logins_in_urls_are_hidden():
    text = "cannot reach postgresql://me:p@ss@127.0.0.1/db or http://127.0.0.1:1/a@b"
    assert redact(text) == "cannot reach postgresql://***@127.0.0.1/db or http://127.0.0.1:1/a@b"


def test_secret_variables_and_settings_are_hidden_wherever_they_appear(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "from-the-environment")
    remember_secrets_in({"env": [{"aws_secret_access_key": "from-the-config"}], "region": "somewhere"})
    assert redact("from-the-environment from-the-config somewhere") == "*** *** somewhere"


def test_parameters_are_hidden_by_name():
    assert redact_params({"api_key": "abc", "max_tokens": 5}) == {"api_key": "***", "max_tokens": "5"}
