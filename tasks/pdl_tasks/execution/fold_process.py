"""The process that computes folds, one after another: each is a pickled task, and the data that it takes."""

import gc
import importlib
import os
import pickle
import sys
import warnings
from dataclasses import replace
from multiprocessing.connection import Connection

from pdl_core.evaluation.results import MethodResult
from pdl_tasks.processes import collect_garbage_rarely


def serve(connection: Connection, task_module: str) -> None:
    """For each task, send the name of each weighting as it starts and ``None`` as it ends, then the result."""
    collect_garbage_rarely()
    importlib.import_module(task_module)
    gc.freeze()
    gc.set_threshold(700)  # a fold's few cycles may hold large arrays
    connection.send(b"ready")
    while True:
        data = pickle.loads(connection.recv_bytes())
        task = pickle.loads(connection.recv_bytes())
        if failed := connection.recv():
            task = replace(task, methods=[method for method in task.methods if method.name not in failed])
        with warnings.catch_warnings():  # each fold shows its warnings, though an earlier one had the same
            result = task.evaluate(data, connection.send)
        for name, reason in failed.items():
            result.methods[name] = MethodResult(error=reason)
        connection.send(pickle.dumps(result))


if __name__ == "__main__":
    descriptor = int(sys.argv[1])
    os.set_inheritable(descriptor, False)
    serve(Connection(descriptor), sys.argv[2])
