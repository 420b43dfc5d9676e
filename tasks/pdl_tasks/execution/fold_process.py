"""The process that computes folds, one after another, for a worker."""

import gc
import os
import pickle
import sys
import warnings
from multiprocessing.connection import Connection

from pdl_tasks.processes import collect_garbage_rarely


def serve(connection: Connection) -> None:
    collect_garbage_rarely()
    from pdl_core.evaluation.fold import evaluate_fold

    gc.freeze()
    gc.set_threshold(700)  # a fold's few cycles may hold large arrays
    warnings.simplefilter("ignore")
    connection.send_bytes(b"ready")
    while True:
        dataset = pickle.loads(connection.recv_bytes())
        task = pickle.loads(connection.recv_bytes())
        connection.send_bytes(pickle.dumps(evaluate_fold(dataset, task)))


if __name__ == "__main__":
    descriptor = int(sys.argv[1])
    os.set_inheritable(descriptor, False)
    serve(Connection(descriptor))
