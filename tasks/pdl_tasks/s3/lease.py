"""The right to write one experiment on S3, which lapses when its holder dies.

The lease is an object that is only ever written on condition that it is unchanged, so of two contenders one
fails. Its age is judged by S3's clock alone.
"""

import contextlib
import json
import secrets
import time
from concurrent.futures import Future
from email.utils import parsedate_to_datetime
from pathlib import Path

from pdl_core.errors import InputError
from pdl_core.files import atomic_path
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.s3.bucket import Bucket

LEASE_SECONDS = 30
RENEW_SECONDS = 5


class Lease:
    """``token_file`` remembers this machine's last lease, which is dead whenever nothing runs here."""

    def __init__(self, bucket: Bucket, key: str, token_file: Path) -> None:
        self._bucket, self._key, self._token_file = bucket, key, token_file
        self._token, self._etag, self._renewed = secrets.token_hex(16), "", 0.0
        self.lost: Future[str] = Future()
        """Gets the reason when another run has taken the lease."""

    def is_held_elsewhere(self) -> bool:
        return self._read()[1] not in (None, self._last_token())

    def acquire(self) -> bool:
        """Take the lease, unless a run elsewhere holds it."""
        etag, holder = self._read()
        if holder not in (None, self._last_token()):
            return False
        with atomic_path(self._token_file) as scratch:
            scratch.write_text(self._token)
        return self._write(etag, LEASE_SECONDS)

    def renew(self) -> None:
        if self.lost.done() or self._write(self._etag, LEASE_SECONDS):
            return
        etag, holder = self._read()  # a write of ours may have arrived without its reply
        if holder != self._token or not self._write(etag, LEASE_SECONDS):
            self.lost.set_result(
                f"another run took this experiment over, as {self._bucket.url} had no sign of this one "
                f"for {LEASE_SECONDS} s"
            )

    def check(self) -> None:
        """Wait until it is safe to write. Raises if the lease is lost, or cannot be renewed."""
        deadline = time.monotonic() + 3 * RENEW_SECONDS
        # By the wall clock, which goes on while the machine sleeps.
        while not self.lost.done() and time.time() - self._renewed > LEASE_SECONDS / 2:
            if time.monotonic() > deadline:
                raise RunAbortedError.resumable(f"cannot reach {self._bucket.url}")
            time.sleep(0.1)
        if self.lost.done():
            raise RunAbortedError(self.lost.result())

    def release(self) -> None:
        with contextlib.suppress(OSError, InputError):  # it then lapses
            self._write(self._etag, 0)

    def _last_token(self) -> str:
        return self._token_file.read_text() if self._token_file.exists() else ""

    def _read(self) -> tuple[str | None, str | None]:
        """The ETag if the object exists, and the holder's token if it has not lapsed."""
        with self._bucket.get(self._key) as reply:
            if reply is None:
                return None, None
            now = parsedate_to_datetime(reply["ResponseMetadata"]["HTTPHeaders"]["date"])
            age = max(0, (now - reply["LastModified"]).total_seconds())
            with contextlib.suppress(ValueError, KeyError, TypeError):
                if age < (lease := json.loads(reply["Body"].read()))["seconds"]:
                    return reply["ETag"], lease["token"]
            return reply["ETag"], None

    def _write(self, etag: str | None, seconds: float) -> bool:
        now = time.time()
        body = json.dumps(
            {"token": self._token, "seconds": seconds, "time": now}
        )  # the time changes the ETag
        condition = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
        if written := self._bucket.put(self._key, body.encode(), **condition):
            self._etag, self._renewed = written, now
        return bool(written)
