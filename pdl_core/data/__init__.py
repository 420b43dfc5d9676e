"""Datasets: where they come from, how files are read, and how columns become numbers.

A `DataSpec` names data; `expand` turns a folder or suite into single datasets; `load` gives a `Dataset`::

    for one in expand(DataSpec("suite:demo")):
        dataset = load(one, cache_dir)
        matrix = TableEncoder().fit_transform(dataset.X)    # in a fold: fit on the training rows only

``dataset.schema`` brings new rows, which need no target, to the columns and types of ``dataset.X``::

    saved = dataset.schema.to_dict()            # JSON-able
    schema = Schema.from_dict(saved)
    cells, X = schema.read("new.csv")           # the file's own cell text, and the features, row for row
    X = schema.apply(frame)                     # the same for a table in memory

Each name is imported on first use; `DataSpec`, `expand` and `is_user_file` need neither NumPy nor pandas.
"""

from typing import TYPE_CHECKING

from pdl_core.lazy import lazy_getattr

if TYPE_CHECKING:
    from pdl_core.data.dataset import Dataset
    from pdl_core.data.encoder import TableEncoder
    from pdl_core.data.reading import read_table
    from pdl_core.data.schema import InputNotice, Schema
    from pdl_core.data.sources import expand, is_user_file, load
    from pdl_core.data.spec import DataSpec

__all__ = [
    "DataSpec",
    "Dataset",
    "InputNotice",
    "Schema",
    "TableEncoder",
    "expand",
    "is_user_file",
    "load",
    "read_table",
]


__getattr__ = lazy_getattr(
    __name__,
    DataSpec="spec",
    Dataset="dataset",
    InputNotice="schema",
    Schema="schema",
    TableEncoder="encoder",
    expand="sources",
    is_user_file="sources",
    load="sources",
    read_table="reading",
)
