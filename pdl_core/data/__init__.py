"""Datasets: where they come from, how files are read, and how columns become numbers.

A `DataSpec` names data; `expand` turns a folder or suite into single datasets; `load` gives a `Dataset`::

    for one in expand(DataSpec("suite:demo")):
        dataset = load(one, cache_dir)
        matrix = TableEncoder().fit_transform(dataset.X)    # in a fold: fit on the training rows only

``dataset.schema`` brings new rows, which need no target, to the columns and types of ``dataset.X``::

    saved = dataset.schema.to_dict()            # JSON-able
    schema = Schema.from_dict(saved)
    rows = schema.read_rows("new.csv")          # the file's own cell text, the features, and each row's line
    X = schema.apply(frame)                     # the same for a table in memory

Each name is imported on first use; `DataSpec`, `expand` and `is_user_file` need neither NumPy nor pandas.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
