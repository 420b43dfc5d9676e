"""A run's datasets wait on the scheduler, and each worker fetches those that it needs from there.

Dask would pass them from worker to worker, which a network may not allow, and lose them with their worker.
"""

import threading
import uuid
from functools import lru_cache
from typing import Any

from distributed import Client, Scheduler, SchedulerPlugin, get_worker
from distributed.protocol import to_serialize
from distributed.utils import sync

_fetching = threading.Lock()


class DatasetCache(SchedulerPlugin):
    """Keeps each pickled dataset until the client that sent it drops it, or is gone."""

    name = "pdlab-datasets"
    idempotent = True

    def __init__(self) -> None:
        self.items: dict[str, tuple[str, Any]] = {}

    def start(self, scheduler: Scheduler) -> None:  # type: ignore[override]
        scheduler.handlers.update(pdlab_put=self._put, pdlab_get=self._get, pdlab_drop=self._drop)

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        self.items = {key: item for key, item in self.items.items() if item[0] != client}

    def _put(self, key: str, owner: str, content: Any) -> None:
        self.items[key] = (owner, content)

    def _get(self, key: str) -> dict[str, Any]:
        content = self.items[key][1]
        return {"content": to_serialize(content) if isinstance(content, bytes) else content}

    def _drop(self, key: str) -> None:
        self.items.pop(key, None)


def put(client: Client, content: bytes) -> str:
    """Returns the key under which a worker finds ``content``."""
    client.register_plugin(DatasetCache())
    key = uuid.uuid4().hex
    client.sync(client.scheduler.pdlab_put, key=key, owner=client.id, content=to_serialize(content))
    return key


def drop(client: Client, key: str) -> None:
    client.sync(client.scheduler.pdlab_drop, key=key)


def fetch(key: str) -> bytes:
    """In a worker's task."""
    with _fetching:
        return _fetch(key)


def forget_fetched() -> None:
    _fetch.cache_clear()


@lru_cache(maxsize=3)  # folds come dataset by dataset
def _fetch(key: str) -> bytes:
    worker = get_worker()
    return sync(worker.loop, worker.scheduler.pdlab_get, key=key)["content"]
