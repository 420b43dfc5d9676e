"""Keeping secrets out of logs, the store, MLflow and Prefect.

There are two defences. A secret that can be recognised is hidden everywhere, in the home too (`redact`).
Since many cannot be, the text in a user's parameters and modules leaves the home only when it is known to be
harmless (`public_value`), also where an error or a print repeats it (`redact_output`).
"""

import ast
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from pdl_core.errors import InputError
from pdl_tasks.digest import digest

if TYPE_CHECKING:
    from pdl_conf import Config

HIDDEN = "***"
PARAMETER_KEYS = ("params", "grid", "tune")
"""The keys of a model's config that may hold any text."""
_ADDRESS = re.compile(
    r"(?P<scheme>https?://)(?:[^/\s]*@)?(?P<host>[^/\s?#]*?)(?P<rest>[/?#]\S*?)?(?=::|[\s'\"]|$)"
)
_SECRET_WORD = (
    r"pass(?:word|wd|phrase)?|pwd|secrets?|token|credentials?|auth(?:orization)?|cookie"
    r"|(?:api|access|private|service)_?key"
)
_SECRET_NAME = re.compile(rf"(^|[_.-]|(?<=[a-z])(?=[A-Z]))(?i:{_SECRET_WORD})($|[_.-]|(?<=[a-z])(?=[A-Z]))")
_SECRET_IN_TEXT = re.compile(
    r"(?<=://)[^/\s]+(?=@)"  # a login
    r"|(?:(?<=password=)|(?<=pwd=)|(?<=token=)|(?<=\bBearer ))[^\s&;'\"]{6,}",
    re.IGNORECASE,
)
_QUERY = re.compile(r"(://[^\s?'\"]*\?)(?:(?!::)[^\s'\"])+")
_SHORTEST_SECRET = 6  # hiding "1" or "true" everywhere would garble every message
_CHOICES = """inf nan auto all none None native sklearn difference concatenation uniform distance learned fast
    raw scaled standard slsqp paper gbtree gblinear dart exact approx hist depthwise lossguide reg:squarederror
    reg:absoluteerror gbdt goss rf regression regression_l1 RMSE MAE Plain Ordered Bayesian Bernoulli
    MVS Depthwise Lossguide"""
"""Of pdlab and the boosting libraries, which do not declare theirs as scikit-learn does."""
_SPEAKS = re.compile(r"(^|\.)(print|warn|write|debug|info|warning|error|exception)$")
_PLAIN_WORD = re.compile(r"\W?[A-Z]?[a-z_]*\W*$")
_secrets: set[str] = set()
_free_text: set[str] = set()


def is_secret_name(name: object) -> bool:
    return bool(_SECRET_NAME.search(str(name)))


def remember_secret(value: str) -> None:
    """Hide ``value`` from now on, wherever it appears."""
    _secrets.add(value)


def remember_secrets_in(settings: Any) -> None:
    """Remember every text that stands under a secret's name in nested settings."""
    _secrets.update(
        leaf for path, leaf in _leaves(settings) if isinstance(leaf, str) and is_secret_name(path)
    )


def redact(text: str) -> str:
    """Hide remembered secrets, environment variables named like secrets, and logins and queries in addresses."""
    variables = {value for name, value in os.environ.items() if is_secret_name(name) and name != "PWD"}
    for secret in sorted(_secrets | variables, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return _QUERY.sub(rf"\1{HIDDEN}", _SECRET_IN_TEXT.sub(HIDDEN, text))


def redact_output(text: str) -> str:
    """`redact`, and hide the config's free text too. For the errors, warnings and prints of a user's code."""
    text = redact(text)
    for free in sorted(_free_text, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(free)}(?!\w)", HIDDEN, text) if free in text else text
    return text


def without_login(address: str) -> str:
    return redact(address).replace(f"://{HIDDEN}@", "://").replace(f"?{HIDDEN}", "")


def public_source(source: str) -> str:
    """A data source in which each web address is cut down to its host."""
    return _ADDRESS.sub(r"\g<scheme>\g<host>", redact(source))


@cache
def scan(text: str) -> frozenset[str]:
    """The secrets that detect-secrets finds in Python source, but for lines with its allowlist comment."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.ip_public import IPPublicDetector

    classes: dict[str, Any] = get_mapping_from_secret_type_to_class()
    plugins = [cls() for cls in classes.values() if cls is not IPPublicDetector]
    return frozenset(
        found
        for line in _unmarked_lines(text)
        for plugin in plugins
        for found in plugin.analyze_string(line[:2000])  # unlike analyze_line, it never verifies one online
        if not hasattr(plugin, "entropy_limit")
        or plugin.calculate_shannon_entropy(found) > plugin.entropy_limit
    )


def _unmarked_lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if "pragma: allowlist secret" not in line]


def secrets_in(value: Any, name: str = "") -> Iterator[str]:
    """The recognisable secrets in nested settings: by their name, their form, or `scan`."""
    for path, leaf in _leaves(value, name):
        if isinstance(leaf, str) and leaf not in _CHOICES.split():  # which spares loading the scanner
            suspect = is_secret_name(path) or redact(leaf) != leaf or scan(f"{path} = {leaf!r}")
            if suspect and not is_harmless(leaf):
                yield leaf
        elif isinstance(leaf, int) and is_secret_name(path) and len(str(leaf)) >= _SHORTEST_SECRET:
            yield str(leaf)


def secrets_in_module(source: str) -> set[str]:
    """What `scan` finds in a module, and text that is assigned to a secret's name or has a secret's form."""
    lines = _unmarked_lines(source)
    named = re.findall(
        r"""(?<![\w.-])([\w.-]+)['"\]]*\s*(?::\s*\w+\s*=|[:=])\s*b?['"]([^'"]+)['"]""", "\n".join(lines)
    )
    by_name = {text for name, text in named if is_secret_name(name) and not is_harmless(text)}
    return by_name | scan(source) | {line.strip() for line in lines if _shows_a_secret(line)}


def _shows_a_secret(line: str) -> bool:
    """Code such as ``token=token`` or ``f"{url}?id={id}"`` shows none."""
    return any(redact(text) != text for _, text in re.findall(r"""(['"])([^'"{}]+)\1""", line))


def remember_config(config: "Config") -> None:
    """From now on `redact` hides the config's secrets, and `redact_output` its free text."""
    settings = [model.model_dump(include=set(PARAMETER_KEYS)) for model in config.models]
    settings += [{k: v for k, v in one.items() if k != "use"} for one in config.weightings.values()]
    _secrets.update(secrets_in(settings))
    texts = {leaf for _, leaf in _leaves(settings) if isinstance(leaf, str) and not is_harmless(leaf)}
    addresses = " ".join(f"{spec.source} {spec.server}" for spec in config.data)
    parts = {match["rest"] or "" for match in _ADDRESS.finditer(addresses)}
    for module in config.code.modules.values():
        _free_text.update(secrets_in_module(module.source))
        parts.update(_quiet_literals(module.parse()))
    # An error may repeat a part alone, as the token of a header. Plain words among these are too common to hide.
    words = {word for text in texts | parts for word in re.split(r"[\s=;&?@/:,]+", text)}
    _free_text.update(word for word in words if len(word) >= _SHORTEST_SECRET and not _PLAIN_WORD.match(word))
    _free_text.update(text for text in texts if len(text) > 3)
    for name, one in config.weightings.items():
        if swept := [
            key for key, value in one.items() if isinstance(value, list) and any(secrets_in(value, key))
        ]:
            raise InputError(
                f"weightings.{name}.{swept[0]} seems to hold a secret, and the values of a list go into the "
                "methods' names. Give one value, or read it from the environment in your function"
            )


def _quiet_literals(node: ast.AST) -> Iterator[str]:
    """The text in a module, except its docstrings and the messages that it raises, prints or logs."""
    speaks = isinstance(node, ast.Call) and _SPEAKS.search(ast.unparse(node.func))
    documents = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (speaks or documents or isinstance(node, ast.Raise)):
        for child in ast.iter_child_nodes(node):
            yield from _quiet_literals(child)


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _leaves(item, f"{path}.{name}")
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item, path)
    else:
        yield path, value


def is_harmless(value: Any) -> bool:
    """Whether it holds only numbers, booleans, None and the choices that libraries declare, such as "rbf"."""
    return all(
        re.fullmatch(r"[\w.]{0,60}", path)
        and (leaf is None or isinstance(leaf, int | float) or (isinstance(leaf, str) and _is_choice(leaf)))
        for path, leaf in _leaves(value)
    )


def _is_choice(text: str) -> bool:
    return text in ("", *_CHOICES.split()) or (text.replace("-", "_").isidentifier() and text in _declared())


@cache
def _declared() -> frozenset[str]:
    from sklearn.utils import all_estimators

    constraints: Iterable[Any] = (
        constraint
        for _, estimator in all_estimators()
        for _, constraint in _leaves(getattr(estimator, "_parameter_constraints", {}))
    )
    return frozenset(
        option for one in constraints for option in getattr(one, "options", ()) if isinstance(option, str)
    )


def literal(text: str) -> Any:
    """The value that ``str`` turned into ``text``, if it was a literal; else the text."""
    try:
        return ast.literal_eval(text)
    except (SyntaxError, TypeError, ValueError, MemoryError, RecursionError):
        return text


def public_value(name: str, text: str) -> str:
    """A parameter's text as it may leave the home. Free text becomes ``***`` and six digits of its hash."""
    if text == HIDDEN or any(secrets_in(literal(text), name)):
        return HIDDEN
    return text if is_harmless(literal(text)) else HIDDEN + digest(text)[:6]


def redact_params(params: Mapping[str, Any]) -> dict[str, str]:
    """Parameters as text for the home, without their recognisable secrets. `literal` reads each one back."""
    return {
        name: HIDDEN if any(secrets_in(value, name)) else _as_text(value) for name, value in params.items()
    }


def _as_text(value: Any) -> str:
    return repr(value) if isinstance(value, str) and literal(value) != value else str(value)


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
