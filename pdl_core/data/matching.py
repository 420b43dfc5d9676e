"""Finding a model's columns in a new table."""

from collections.abc import Hashable, Sequence

from pdl_core.data.reading.labels import label, label_key
from pdl_core.errors import InputError

_MOST_NAMES = 5


def column_names(labels: Sequence[Hashable]) -> list[str]:
    """A frame's column labels as text. pandas' own 0, 1, ... are x0, x1, ..., in whatever order they stand."""
    if not any(isinstance(one, str) for one in labels) and set(labels) == set(range(len(labels))):
        return [f"x{label(one)}" for one in labels]
    names = [one if isinstance(one, str) else label(one) for one in labels]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"two columns are called {twice!r}")
    return names


def find_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted name stands among ``names``: exactly, or else in another letter case."""
    places = {name: j for j, name in enumerate(names)}
    if all(name in places for name in wanted):
        return [places[name] for name in wanted]
    free: dict[str, list[str]] = {}
    for name in sorted(places.keys() - set(wanted)):
        free.setdefault(label_key(name), []).append(name)
    found = []
    for name in wanted:
        matches = [name] if name in places else free.pop(label_key(name), [])
        if len(matches) > 1:
            raise InputError(f"column {name!r} could be {matches[0]!r} or {matches[1]!r}; spell it exactly")
        found.append(places[matches[0]] if matches else None)
    return found


def lacking_error(names: Sequence[str]) -> InputError:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    plural = "s" if len(names) > 1 else ""
    return InputError(f"the table lacks the column{plural} {', '.join(map(repr, names[:_MOST_NAMES]))}{more}")
