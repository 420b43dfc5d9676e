"""Reading a saved encoder, of any release."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pdl_core.arguments import is_count
from pdl_core.arrays import FloatArray
from pdl_core.data.column import Column
from pdl_core.data.kinds import KINDS
from pdl_core.data.reading.labels import label_key
from pdl_core.data.schema import Schema
from pdl_core.errors import InputError

VERSION = 2


def read_state(state: Mapping[str, Any]) -> tuple[int, Schema, list[list[str]], FloatArray]:
    """The checked ``max_levels``, schema, one-hot levels and statistics."""
    if state.get("version") not in (1, VERSION):
        raise InputError(f"the encoder has version {state.get('version')!r}; upgrade pdlab to read it")
    try:
        levels = [list(own) for own in state["levels"]]
        schema = Schema.from_dict(
            _first_schema(state).to_dict() if state["version"] == 1 else state["schema"]
        )
        kinds = [(KINDS[column.role], column) for column in schema.features]
        for column, own in zip((column for kind, column in kinds if kind.one_hot), levels, strict=True):
            if len(set(own)) < len(own) or not set(own) <= {*column.levels, ""}:
                raise ValueError(f"the levels of {column.name!r} disagree")
        width = sum(len(kind.names(column)) for kind, column in kinds if not kind.one_hot)
        statistics = np.array(state["statistics"], dtype=float).reshape(3, width)
        if (
            not np.isfinite(statistics).all()
            or (statistics[2] <= 0).any()
            or not is_count(state["max_levels"])
        ):
            raise ValueError("its statistics are out of range")
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"the saved encoder is damaged ({error})") from None
    return state["max_levels"], schema, levels, statistics


def _first_schema(state: Mapping[str, Any]) -> Schema:
    """Version 1 kept names, kinds and the frequent levels, and no units."""
    levels, columns = list(state["levels"]), []
    for name, role in zip(state["names"], state["kinds"], strict=True):
        own = tuple(filter(None, levels.pop(0))) if KINDS[role].one_hot else ()
        columns.append(Column(name, role, own, exact=len(set(map(label_key, own))) < len(own), legacy=True))
    return Schema(tuple(columns), labels="text" if state["named"] else "none")
