"""The error for bad input, and the wording of errors."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user gave cannot be used. The message is one line and names the cause."""


def unknown_name(kind: str, name: object, choices: Iterable[str], *, cutoff: float = 0.5) -> InputError:
    """Build the error for a ``name`` that is none of ``choices``, suggesting the nearest one."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(str(name).lower(), by_lower, n=1, cutoff=cutoff)
    if nearest:
        return InputError(f"unknown {kind} {name!r}; did you mean {by_lower[nearest[0]]!r}?")
    listed = list(by_lower.values())
    more = ", ..." if len(listed) > 20 else ""
    return InputError(f"unknown {kind} {name!r}; choose from {', '.join(listed[:20])}{more}")


def error_line(error: BaseException) -> str:
    """An exception as one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:1000]
