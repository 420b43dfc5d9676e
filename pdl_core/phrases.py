"""Counts and lists as a sentence needs them."""

from collections.abc import Iterable


def count(n: int, noun: str, plural: str = "") -> str:
    """``1 dataset``, ``2 datasets``."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def listing(names: Iterable[str], most: int = 4) -> str:
    """``a, b and c``; a longer list ends in ``and 7 more``."""
    items = list(names)
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
