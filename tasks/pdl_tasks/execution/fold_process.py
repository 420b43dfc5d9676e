"""The process that computes folds, one after another: each is a pickled task, and the data that it takes."""

import gc
import importlib
import os
import pickle
import sys
import warnings
from multiprocessing.connection import Connection

from pdl_tasks.processes import collect_garbage_rarely


def serve(connection: Connection, task_module: str) -> None:
    collect_garbage_rarely()
    importlib.import_module(task_module)
    gc.freeze()
    gc.set_threshold(700)  # a fold's few cycles may hold large arrays
    connection.send_bytes(b"ready")
    while True:
        data = pickle.loads(connection.recv_bytes())
        task = pickle.loads(connection.recv_bytes())
        with warnings.catch_warnings():  # each fold shows its warnings, though an earlier one had the same
            connection.send_bytes(pickle.dumps(task.evaluate(data)))


if __name__ == "__main__":
    descriptor = int(sys.argv[1])
    os.set_inheritable(descriptor, False)
    serve(Connection(descriptor), sys.argv[2])
