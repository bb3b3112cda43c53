"""An S3 bucket as storage. The endpoint and credentials come from the usual AWS variables and files."""

from __future__ import annotations

import base64
import contextlib
import functools
import io
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from urllib3.exceptions import HTTPError

from harvester.archive.storage import ChecksumError, checksum_of, linked
from harvester.errors import StorageError

_IN_ONE_PIECE = 4_000_000_000
_WRONG_CHECKSUM = ("BadDigest", "InvalidDigest", "XAmzContentChecksumMismatch")
_NOT_FOUND = ("404", "NoSuchKey", "NotFound")
_BUFFER = 64 * 1024
_WAITS = (0.0, 0.5, 2.0, 8.0)  # A read that makes no progress waits these seconds before each new try.


class _NoSuchObject(StorageError):
    pass


class S3Storage:
    """Keeps sealed files as objects under one prefix of a bucket."""

    def __init__(self, url: str) -> None:
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        if not self._bucket:
            raise ValueError("must look like s3://bucket/prefix")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        # The worker retries by itself, for as long as it takes.
        config = Config(connect_timeout=10, retries={"total_max_attempts": 2, "mode": "standard"})
        with self._errors():
            self._client = boto3.Session().client("s3", config=config)

    def locate(self, name: str) -> str:
        return f"s3://{self._bucket}/{self._prefix}{name}"

    def store(self, path: Path, name: str, sha256: str) -> None:
        checksum = base64.b64encode(bytes.fromhex(sha256)).decode()
        with self._errors(), path.open("rb") as file:
            if path.stat().st_size > _IN_ONE_PIECE:
                self._client.upload_fileobj(file, **self._object(name))
            elif (
                self._client.put_object(Body=file, ChecksumSHA256=checksum, **self._object(name)).get("ChecksumSHA256")
                == checksum
            ):
                return
        # An upload in parts has no checksum of the whole, and some servers ignore checksums. So read it back.
        if not self.holds(name, sha256):
            self.remove(name)
            raise ChecksumError(f"{self.locate(name)} does not match its checksum")

    def holds(self, name: str, sha256: str) -> bool:
        if self.size(name) is None:
            return False
        with self.open(name, 0) as stream:
            return checksum_of(stream) == sha256

    def size(self, name: str) -> int | None:
        with self._errors():
            try:
                return int(self._client.head_object(**self._object(name))["ContentLength"])
            except ClientError as error:
                if _code(error) not in _NOT_FOUND:
                    raise
        return extent.size() if (extent := linked(self, name)) else None

    def open(self, name: str, offset: int) -> IO[bytes]:
        try:
            return io.BufferedReader(_Download(functools.partial(self._get, name), offset, self.locate(name)), _BUFFER)
        except _NoSuchObject:
            if extent := linked(self, name):
                return extent.open(offset)
            raise

    def rename(self, name: str, new_name: str) -> None:
        with self._errors():
            self._client.copy(self._object(name), **self._object(new_name))
        self.remove(name)

    def remove(self, name: str) -> None:
        with self._errors():
            self._client.delete_object(**self._object(name))

    def listing(self) -> dict[str, float]:
        with self._errors():
            pages = self._client.get_paginator("list_objects_v2")
            return {
                entry["Key"].removeprefix(self._prefix): entry["LastModified"].timestamp()
                for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix, Delimiter="/")
                for entry in page.get("Contents", ())
            }

    def _get(self, name: str, offset: int) -> dict[str, Any]:
        # A range that begins at 0 would be refused for an empty file.
        part = {"Range": f"bytes={offset}-"} if offset else {}
        with self._errors():
            try:
                return dict(self._client.get_object(**part, **self._object(name)))
            except ClientError as error:
                if _code(error) == "InvalidRange":  # As in a folder, there is nothing to read past the end.
                    return {"Body": io.BytesIO(), "ContentLength": 0}
                if _code(error) in _NOT_FOUND:
                    raise _NoSuchObject(f"cannot read {self.locate(name)}: there is no such file") from error
                raise

    def _object(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + name}

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError, OSError) as error:
            wrong = isinstance(error, ClientError) and _code(error) in _WRONG_CHECKSUM
            kind = ChecksumError if wrong else StorageError
            raise kind(f"cannot use {self.locate('')}: {' '.join(str(error).split())}") from error


class _Download(io.RawIOBase):
    """An object from an offset on. It counts the bytes, and asks for the rest when a connection ends too soon."""

    def __init__(self, get: Callable[[int], dict[str, Any]], offset: int, place: str) -> None:
        self._get, self._position, self._place = get, offset, place
        self._body: Any = None
        answer = get(offset)
        self._version = answer.get("ETag")
        self._end: int = offset + answer.get("ContentLength", 0)
        self._accept(answer)

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        wanted = min(len(buffer), self._end - self._position)
        if not wanted:
            return 0
        data = self._read(wanted)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._hang_up()
        super().close()

    def _read(self, most: int) -> bytes:
        waits = iter(_WAITS)
        while True:
            try:
                if self._body is None:
                    self._accept(self._get(self._position))
                if data := self._body.read(most):
                    return bytes(data)
                cause = "the connection ended"
            except (StorageError, BotoCoreError, HTTPError, OSError) as error:
                cause = " ".join(str(error).split())
            self._hang_up()
            if (wait := next(waits, None)) is None:
                raise StorageError(f"cannot read {self._place} past byte {self._position:,} of {self._end:,}: {cause}")
            time.sleep(wait)

    def _accept(self, answer: dict[str, Any]) -> None:
        self._body = answer["Body"]
        if "ContentLength" not in answer:
            raise StorageError(f"cannot read {self._place}: the server does not say how long it is")
        if answer.get("ETag") != self._version or self._position + answer["ContentLength"] != self._end:
            raise StorageError("it has changed since the read began")

    def _hang_up(self) -> None:
        body, self._body = self._body, None
        if body is not None:
            body.close()


def _code(error: ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code"))
