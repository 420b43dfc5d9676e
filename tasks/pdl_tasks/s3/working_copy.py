"""Keeping an experiment's folder in step with the bucket.

Each file is an object of the same path. The many small files of ``folds/`` and ``anchors/`` are the exception:
they travel in archives, ``bundles/NUMBER-RANDOM.zip``, which never change, and of which a later one wins.
"""

import contextlib
import secrets
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from itertools import accumulate, groupby
from typing import IO

from filelock import FileLock
from pydantic import BaseModel

from pdl_core.errors import InputError
from pdl_core.files import atomic_path
from pdl_tasks.archive import DAMAGE, files_in, pack, unpack, write_inside
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.home import Home
from pdl_tasks.log import log
from pdl_tasks.processes import in_background
from pdl_tasks.s3.bucket import PARALLEL_REQUESTS, Bucket, in_parallel
from pdl_tasks.s3.lease import RENEW_SECONDS, Lease

SEND_SECONDS = 15
BUNDLE_BYTES = 100_000_000
BUNDLES = "bundles/"
BUNDLED = ("folds/", "anchors/")
UP_TO_DATE = ".up-to-date.json"
"""The one hidden file that is sent, so that a run with nothing to do knows that on any machine."""


class _Synced(BaseModel):
    """What the bucket and the folder held when they last agreed."""

    etags: dict[str, str] = {}
    files: dict[str, tuple[int, int] | None] = {}
    """Each file's size and modification time."""


class WorkingCopy:
    """The folder of one experiment of a home on S3."""

    def __init__(self, home: Home, name: str) -> None:
        self._home, self._name, self._folder = home, name, home.experiments / name
        self._bucket = Bucket(f"{home.url}/experiments/{name}")
        self._record = home.root / "sync" / f"{name}.json"

    def new_lease(self) -> Lease:
        token_file = self._record.with_name(f"{self._name}.token")
        return Lease(Bucket(self._home.address), f"leases/{self._name}.json", token_file)

    def fetch(self, unless: Callable[[], bool] = bool) -> None:
        """Make the folder what the bucket holds. Folds that have not been sent yet stay."""
        with self._changing() as synced:
            if unless():
                return
            etags = self._bucket.etags()
            if any(key.startswith(BUNDLES) or not etags for key in synced.etags.keys() - etags.keys()):
                shutil.rmtree(self._folder, ignore_errors=True)  # the experiment was removed meanwhile
                synced.etags, synced.files = {}, {}
            for key in synced.etags.keys() - etags.keys():
                (self._folder / key).unlink(missing_ok=True)
                del synced.etags[key], synced.files[key]
            lacks_folds = any(name.startswith(BUNDLED) and not self._stamp(name) for name in synced.files)
            bundles = sorted(key for key in etags if key.startswith(BUNDLES))
            self._fetch_bundles([key for key in bundles if lacks_folds or key not in synced.etags], synced)
            # After another machine's run all are fetched, since a new modification time leaves the ETag as it was.
            stale = [
                key
                for key in etags.keys() - set(bundles)
                if etags != synced.etags or self._stamp(key) != synced.files.get(key)
            ]
            in_parallel(self._fetch_file, stale)
            synced.files |= {key: self._stamp(key) for key in stale}
            synced.etags = etags

    def send(self, lease: Lease) -> None:
        """Make the bucket what the folder holds, folds first."""
        with self._changing() as synced:
            stamps = {
                name: stamp for name in [*files_in(self._folder), UP_TO_DATE] if (stamp := self._stamp(name))
            }
            changed = [name for name, stamp in stamps.items() if stamp != synced.files.get(name)]
            folds = [name for name in changed if name.startswith(BUNDLED)]
            ends = dict(zip(folds, accumulate(stamps[name][0] for name in folds), strict=True))
            for _, group in groupby(folds, lambda name: ends[name] // BUNDLE_BYTES):
                number = sum(key.startswith(BUNDLES) for key in synced.etags) + 1
                key, names = f"{BUNDLES}{number:08}-{secrets.token_hex(4)}.zip", list(group)
                with tempfile.TemporaryFile() as bundle:
                    pack(self._folder, names, bundle)
                    bundle.seek(0)
                    lease.check()
                    synced.etags[key] = str(self._bucket.put(key, bundle))
                synced.files |= {name: stamps[name] for name in names}

            def send_file(name: str) -> None:
                lease.check()
                with contextlib.suppress(FileNotFoundError), (self._folder / name).open("rb") as file:
                    etag = self._bucket.put(name, file.read(), Metadata={"mtime": str(stamps[name][1])})
                    synced.etags[name], synced.files[name] = str(etag), stamps[name]

            in_parallel(send_file, [name for name in changed if not name.startswith(BUNDLED)])
            for key in [key for key in synced.etags if key not in stamps and not key.startswith(BUNDLES)]:
                lease.check()
                self._bucket.delete(key)
                del synced.etags[key], synced.files[key]

    def remove(self) -> None:
        """Delete the bucket's objects and the folder."""
        with self._changing() as synced:
            in_parallel(self._bucket.delete, self._bucket.etags())
            shutil.rmtree(self._folder)
            synced.etags, synced.files = {}, {}

    @contextlib.contextmanager
    def writing(self, lease: Lease) -> Iterator[None]:
        """With the lease acquired: fetch, then keep renewing it and sending changes, and last release it."""
        with contextlib.ExitStack() as stack:
            stack.callback(lease.release)
            stack.enter_context(_repeating(lease.renew, RENEW_SECONDS))
            self.fetch()
            stack.callback(self.send, lease)
            stack.enter_context(_repeating(lambda: self.send(lease), SEND_SECONDS))
            yield

    def _fetch_file(self, key: str) -> None:
        with self._bucket.get(key) as reply:
            if reply:
                metadata = {name.lower(): value for name, value in reply["Metadata"].items()}
                write_inside(self._folder, key, reply["Body"], int(metadata.get("mtime", 0)))

    def _fetch_bundles(self, keys: list[str], synced: _Synced) -> None:
        def download(key: str) -> IO[bytes]:
            file = tempfile.TemporaryFile()  # noqa: SIM115
            with self._bucket.get(key) as reply:
                if reply:
                    shutil.copyfileobj(reply["Body"], file)
            return file

        for start in range(0, len(keys), PARALLEL_REQUESTS):
            batch = keys[start : start + PARALLEL_REQUESTS]
            for key, file in zip(batch, in_parallel(download, batch), strict=True):
                try:
                    with file:
                        synced.files |= {name: self._stamp(name) for name in unpack(file, self._folder)[1]}
                except InputError:
                    raise
                except DAMAGE:
                    log.warning(f"{self._bucket.url}/{key} is damaged; its folds count as missing")

    def _stamp(self, name: str) -> tuple[int, int] | None:
        with contextlib.suppress(FileNotFoundError):
            status = (self._folder / name).stat()
            return status.st_size, status.st_mtime_ns
        return None

    @contextlib.contextmanager
    def _changing(self) -> Iterator[_Synced]:
        with FileLock(self._record.with_name(f"{self._name}.lock")):
            synced = _Synced()
            with contextlib.suppress(FileNotFoundError, ValueError):
                synced = _Synced.model_validate_json(self._record.read_bytes())
            try:
                yield synced
            finally:
                with atomic_path(self._record) as scratch:
                    scratch.write_text(synced.model_dump_json(), encoding="utf-8")


@contextlib.contextmanager
def _repeating(action: Callable[[], None], seconds: float) -> Iterator[None]:
    """Do it in the background, through outages."""
    over = threading.Event()

    def repeat() -> None:
        failing = False
        while not over.wait(seconds):
            try:
                action()
                failing = False
            except (OSError, InputError, RunAbortedError) as error:
                if not failing:
                    log.warning(f"The bucket is behind this run, which keeps trying: {error}")
                failing = True

    thread = in_background(repeat)
    try:
        yield
    finally:
        over.set()
        thread.result()
