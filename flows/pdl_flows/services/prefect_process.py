"""The process of pdlab's own Prefect server."""

import sys

import uvicorn

from pdl_tasks.processes import collect_garbage_rarely

if __name__ == "__main__":
    collect_garbage_rarely()
    host, port = sys.argv[1:]
    uvicorn.run(
        "prefect.server.api.server:create_app", factory=True, host=host, port=int(port), log_level="warning"
    )
