"""MLflow's server for ``pdlab ui``: ``python -m pdl_tasks.tracking.server HOST PORT ARTIFACT_ROOT``.

It differs from ``mlflow server`` in being one process, which starts in half the time, and in leaving the
panel of MLflow's assistant closed: on a first visit that would take half of the chart's width.
"""

import os
import sys

import uvicorn
from flask import Response, request
from mlflow.server import app as pages
from mlflow.server.fastapi_app import app
from mlflow.server.handlers import initialize_backend_stores

_SEEN_ASSISTANT = b'<script>localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"]=true</script>'


@pages.after_request
def _leave_assistant_closed(response: Response) -> Response:
    if request.path == "/" and response.status_code == 200:
        response.direct_passthrough = False
        response.set_data(response.get_data().replace(b"</head>", _SEEN_ASSISTANT + b"</head>", 1))
    return response


def main(host: str, port: str, artifact_root: str) -> None:
    store = os.environ["MLFLOW_BACKEND_STORE_URI"]  # not an argument: it may hold a password
    initialize_backend_stores(store, store, artifact_root)
    # MLflow's start-up hook only tends the assistant's Docker containers and the job runner.
    uvicorn.run(app, host=host, port=int(port), lifespan="off")


if __name__ == "__main__":
    main(*sys.argv[1:])
