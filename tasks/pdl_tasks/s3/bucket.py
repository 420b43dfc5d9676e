"""The requests that pdlab makes of S3. boto3 finds the credentials and the endpoint in its usual places."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import IO, Any, TypeVar

from pdl_core.errors import InputError

T = TypeVar("T")
R = TypeVar("R")
PARALLEL_REQUESTS = 8


class BucketError(OSError):
    """S3 could not be reached, or failed."""


def in_parallel(request: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        return list(pool.map(request, items))


@cache
def _client() -> Any:
    import boto3
    from botocore.config import Config

    settings = Config(connect_timeout=5, read_timeout=20, retries={"mode": "standard", "max_attempts": 2})
    return boto3.Session().client("s3", config=settings)


class Bucket:
    """The objects under ``s3://BUCKET/PREFIX``. Keys are relative to the prefix."""

    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        self._name, _, self._prefix = f"{self.url}/".removeprefix("s3://").partition("/")

    def etags(self) -> dict[str, str]:
        """Each object's ETag, which changes with its content."""
        objects = {one["Key"].removeprefix(self._prefix): one["ETag"] for one in self._list("Contents")}
        return {key: etag for key, etag in objects.items() if key and not key.endswith("/")}

    def folders(self) -> list[str]:
        found = self._list("CommonPrefixes", Delimiter="/")
        return [one["Prefix"].removeprefix(self._prefix).rstrip("/") for one in found]

    @contextlib.contextmanager
    def get(self, key: str) -> Iterator[dict[str, Any] | None]:
        """boto3's reply, whose ``Body`` can be read in the block. None if there is no such object."""
        with self._explained() as client:
            try:
                reply = client.get_object(Bucket=self._name, Key=self._prefix + key)
            except client.exceptions.NoSuchKey:
                yield None
            else:
                with contextlib.closing(reply["Body"]):
                    yield reply

    def put(self, key: str, body: bytes | IO[bytes], **options: Any) -> str | None:
        """Returns the new ETag, or None if the condition ``IfMatch`` or ``IfNoneMatch`` does not hold."""
        with self._explained() as client:
            try:
                return client.put_object(Bucket=self._name, Key=self._prefix + key, Body=body, **options)[
                    "ETag"
                ]
            except client.exceptions.ClientError as error:
                lost_race = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
                if error.response["Error"]["Code"] in lost_race:
                    return None
                raise

    def delete(self, key: str) -> None:
        with self._explained() as client:
            client.delete_object(Bucket=self._name, Key=self._prefix + key)

    def _list(self, part: str, **options: str) -> list[dict[str, Any]]:
        with self._explained() as client:
            pages = client.get_paginator("list_objects_v2").paginate(
                Bucket=self._name, Prefix=self._prefix, **options
            )
            return [one for page in pages for one in page.get(part, [])]

    @contextlib.contextmanager
    def _explained(self) -> Iterator[Any]:
        try:
            from botocore import exceptions as boto
        except ImportError:
            raise InputError(f"{self.url} needs boto3: install it, or the s3 extra") from None
        try:
            yield _client()
        except (boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError) as error:
            raise BucketError(f"cannot reach {self.url}: {error}") from error
        except boto.ClientError as error:
            is_refusal = error.response["ResponseMetadata"]["HTTPStatusCode"] < 500
            raise (InputError if is_refusal else BucketError)(f"cannot use {self.url}: {error}") from error
        except boto.BotoCoreError as error:
            raise InputError(f"cannot use {self.url}: {error}") from error
