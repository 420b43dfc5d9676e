"""Keeping credentials out of logs, MLflow and the store."""

import os
import re
from collections.abc import Mapping
from typing import Any

from pdl_core.errors import InputError

HIDDEN = "***"
_SECRET_NAME = re.compile(
    r"(^|[_.-])(pass(word|wd|phrase)?|secrets?|token|credentials?|auth|(api|access|private)_?key)($|[_.-])",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s]+(?=@)")
_SHORTEST_SECRET = 6  # hiding "1" or "true" everywhere would garble every message
_known: set[str] = set()


def remember_secret(value: str) -> None:
    """Hide ``value`` from now on, wherever it appears."""
    _known.add(value)


def is_secret_name(name: object) -> bool:
    return bool(_SECRET_NAME.search(str(name)))


def redact(text: str) -> str:
    """Hide logins in URLs, and the values of secret settings and environment variables."""
    secrets = _known | {value for name, value in os.environ.items() if is_secret_name(name)}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return _URL_PASSWORD.sub(HIDDEN, text)


def without_login(address: str) -> str:
    return redact(address).replace(f"://{HIDDEN}@", "://")


def remember_secrets_in(value: Any, secret: bool = False) -> None:
    """Remember every text that stands under a secret's name in nested settings."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            remember_secrets_in(item, secret or is_secret_name(name))
    elif isinstance(value, list | tuple):
        for item in value:
            remember_secrets_in(item, secret)
    elif secret and isinstance(value, str):
        remember_secret(value)


def redact_params(params: Mapping[str, Any]) -> dict[str, str]:
    """Parameters as text that is safe to store."""
    return {name: HIDDEN if is_secret_name(name) else redact(str(value)) for name, value in params.items()}


def with_variables(value: Any, where: str) -> Any:
    """Replace ``${NAME}`` from the environment, in nested settings. Such values are treated as secrets."""

    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"{where} uses ${{{match[1]}}}, which is not set")
        remember_secret(os.environ[match[1]])
        return os.environ[match[1]]

    remember_secrets_in(value)
    if isinstance(value, dict):
        return {name: with_variables(item, where) for name, item in value.items()}
    if isinstance(value, list):
        return [with_variables(item, where) for item in value]
    return re.sub(r"\$\{(\w+)\}", variable, value) if isinstance(value, str) else value
