"""MLflow's server for ``pdlab ui``: ``python -m pdl_tasks.tracking.server HOST PORT ARTIFACT_ROOT``.

Unlike ``mlflow server`` it is one process, which starts in half the time, and it does not look for Docker.
"""

import os
import sys

import uvicorn
from mlflow.server.fastapi_app import app
from mlflow.server.handlers import initialize_backend_stores


def main(host: str, port: str, artifact_root: str) -> None:
    store = os.environ["MLFLOW_BACKEND_STORE_URI"]  # not an argument: it may hold a password
    initialize_backend_stores(store, store, artifact_root)
    # MLflow's start-up hook only tends the assistant's Docker containers and the job runner.
    uvicorn.run(app, host=host, port=int(port), lifespan="off")


if __name__ == "__main__":
    main(*sys.argv[1:])
