"""The process that computes folds, one after another, for a worker."""

import os
import pickle
import sys
import warnings
from multiprocessing.connection import Connection


def serve(connection: Connection) -> None:
    from pdl_core.evaluation.fold import evaluate_fold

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
