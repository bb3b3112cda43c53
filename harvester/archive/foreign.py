"""The captures in another archive's ARC, WARC and CDX files, which are told apart by content."""

from __future__ import annotations

import base64
import contextlib
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, NamedTuple

from harvester.archive.info import DISPOSABLE
from harvester.archive.reader import DiscardingSpool, holds_payload, response_for
from harvester.archive.records import label
from harvester.archive.storage import Damaged, FolderStorage
from harvester.errors import InputError, StorageError
from harvester.extract import media_type
from harvester.fetch.wire import HeadTooLarge, Response

NOT_WHOLE = "not a whole, successful response"

_DISPOSABLE = f"\n{DISPOSABLE}: true\r".encode()
_PIECE = 256 * 1024
_MAX_LINE = 100_000
_CDX_LETTERS = {"a": "url", "b": "time", "m": "mime", "s": "status", "k": "digest", "V": "offset", "g": "filename"}
_HEADLESS = {7: "NbamskS", 9: "NbamskrVg", 10: "NbamskrMVg", 11: "NbamskrMSVg"}
_CDX_LINE = re.compile(rb"\s*(?:CDX\s|!|\S+ \d{14}\d* )")


class ForeignCapture(NamedTuple):
    file: str
    offset: int
    url: str
    fetched_at: float
    media_type: str
    digest: str
    stated_digest: str | None = None
    record_id: str = ""
    chunked: bool = False


def is_index(path: Path) -> bool:
    """Tell a CDX file from an ARC or a WARC. Raise InputError if the file is none of the three."""
    with _opened(path) as file:
        # A single read stops at the first gzip member, so damage to a later record is reported with its offset.
        start = file.read1(4096).removeprefix(b"\xef\xbb\xbf")
    if start.startswith((b"WARC/", b"filedesc://")):
        return False
    if _CDX_LINE.match(start):
        return True
    raise InputError(f"{path} is {'not an ARC, WARC or CDX file' if start else 'empty'}")


def starts_with_records(stream: IO[bytes]) -> tuple[bool, bool]:
    """Return whether a file is an ARC, and whether it is compressed. Raise InputError unless it is an ARC or a WARC."""
    start = stream.read(4096)
    if is_compressed := start.startswith(b"\x1f\x8b"):
        try:
            start = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(start, 16)
        except zlib.error:
            raise Damaged(0, "it cannot be decompressed") from None
    if not start.startswith((b"WARC/", b"filedesc://")):
        raise InputError("it is not a WARC, ARC or WACZ file" if start or is_compressed else "it is empty")
    return start.startswith(b"filedesc://"), is_compressed


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from None


def read_archive(path: Path) -> Iterator[ForeignCapture | str]:
    """Yield each response's capture, or the reason why it cannot be an original. Raise InputError at any damage."""
    from harvester.archive import strict_reader  # Importing warcio would slow the start of every crawl.

    is_disposable = False
    try:
        with FolderStorage(path.parent).open(path.name, 0) as file, strict_reader.reading(file) as records:
            for record in records:
                response, is_capture = response_for(record, DiscardingSpool()), holds_payload(record)
                while piece := record.raw_stream.read(_PIECE):
                    is_disposable |= record.rec_type == "warcinfo" and _DISPOSABLE in piece
                    if is_capture and not response.complete:
                        try:
                            response.feed(piece)
                        except HeadTooLarge:
                            response.complete = True
                offset = records.get_record_offset()
                if is_capture:
                    yield "from a test run" if is_disposable else _found(path.name, offset, record, response)
    except (Damaged, StorageError) as error:
        raise InputError(f"{path}: {error}") from None


def _found(name: str, offset: int, record: Any, response: Response) -> ForeignCapture | str:
    get = record.rec_headers.get_header
    if not response.complete:
        response.cut("disconnect")
    is_answer = response.head or response.is_ftp
    is_whole = is_answer and response.payload_size and not response.truncated and not get("WARC-Truncated")
    if not (is_whole and _is_success(response.status)) or get("WARC-Segment-Number"):
        return NOT_WHOLE
    if (moment := _moment(get("WARC-Date") or get("archive-date") or "")) is None:
        return "no date"
    digest, stated = label(response.payload_hash.digest()), _sha1(get("WARC-Payload-Digest") or "")
    if stated and stated != digest and not response.chunked:
        return "the payload does not match its digest"
    url, kind = get("WARC-Target-URI") or get("uri") or "", media_type(response.header("content-type"))
    record_id = (get("WARC-Record-ID") or "").strip("<>")
    record_id = record_id if re.fullmatch(r"[!-;=?-~]{1,200}", record_id) else ""
    return ForeignCapture(
        name, offset, url, moment, kind, digest, stated if stated != digest else None, record_id, response.chunked
    )


def read_index(path: Path) -> Iterator[ForeignCapture | str]:
    """Yield the capture on each line of a CDX or CDXJ file, or the reason why it cannot be an original."""
    letters = ""
    with _opened(path) as file, io.TextIOWrapper(file, "utf-8", "replace") as text:
        for line in iter(lambda: text.readline(_MAX_LINE), ""):
            words = line.lstrip("\ufeff").split()
            if words[:1] == ["CDX"]:
                letters = "".join(words[1:])
                if "k" not in letters and "c" in letters:
                    raise InputError(
                        f"{path} has MD5 checksums, and SHA-1 is needed; import its ARC or WARC files instead"
                    )
            elif words and not words[0].startswith("!"):
                yield _of_fields(_fields(words, letters))


def _fields(words: list[str], letters: str) -> Mapping[str, object]:
    if len(words) > 2 and words[2].startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            return {"time": words[1], **json.loads(" ".join(words[2:]))}
    letters = letters or _HEADLESS.get(len(words), "")
    named = dict(zip(letters, words, strict=True)) if len(letters) == len(words) else {}
    return {name: named[letter] for letter, name in _CDX_LETTERS.items() if letter in named}


def _of_fields(fields: Mapping[str, object]) -> ForeignCapture | str:
    url, time, kind, status, digest, offset, file = (str(fields.get(name, "")) for name in _CDX_LETTERS.values())
    if not url or (moment := _moment(time)) is None:
        return "a line that cannot be read"
    if kind == "warc/revisit" or not re.fullmatch(r"\d{3}", status, re.ASCII) or not _is_success(int(status)):
        return NOT_WHOLE
    if not (sha1 := _sha1(digest)):
        return "no SHA-1 digest"
    number = int(offset) if re.fullmatch(r"\d{1,18}", offset, re.ASCII) else 0
    return ForeignCapture(file.rpartition("/")[2] or "unknown", number, url, moment, media_type(kind), sha1)


def _is_success(status: int) -> bool:
    return 200 <= status < 300 and status != 206


def _sha1(text: str) -> str | None:
    value = re.sub(r"^sha-?1:", "", text.strip(), flags=re.IGNORECASE).upper()
    if re.fullmatch(r"[0-9A-F]{40}", value):
        value = base64.b32encode(bytes.fromhex(value)).decode()
    return f"sha1:{value}" if re.fullmatch(r"[A-Z2-7]{32}", value) else None


def _moment(text: str) -> float | None:
    try:
        if text.isdigit():
            return datetime.strptime(text[:14].ljust(14, "0"), "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    # Half a millisecond keeps the figure from being rounded down when it is written again.
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() + (0.0005 if moment.microsecond else 0)
