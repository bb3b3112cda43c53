"""Finding the WARC and ARC files among what an operator names: files, folders and WACZ packages."""

from __future__ import annotations

import contextlib
import functools
import gzip
import hashlib
import json
import lzma
import os
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from harvester import urls
from harvester.archive import extents
from harvester.archive.extents import Extent
from harvester.errors import InputError, StorageError
from harvester.formatting import one_line
from harvester.postcrawl.importing.withheld import Listing
from harvester.postcrawl.records import scratch as scratches
from harvester.system.disk import check_free_space, open_synced, storage_errors
from harvester.urls.canonical import short_hash

MAX_SEEDS = 100_000  # The limit holds for each file or package.

_RECORDS = re.compile(r"\.w?arc(?:\.gz)?$", re.IGNORECASE)
_WANTED = re.compile(r"\.(?:w?arc(?:\.gz)?(?:\.link)?|wacz)$", re.IGNORECASE)
_UNFINISHED = re.compile(r"\.w?arc(?:\.gz)?\.(?:open|invalid)$", re.IGNORECASE)
_COPIES = re.compile(r"job-\d+-originals\.warc\.gz$")
_MAX_DEPTH = 3
_MAX_MANIFEST = 50_000_000
_MAX_LINE = 10_000_000  # A line of pages.jsonl may have a page's whole text.
PIECE = 1024 * 1024
_CHECK_DISK_EVERY = 64 * PIECE
_KEPT_FREE = 200_000_000  # An import must leave the database some room.
_LOCAL_HEADER = struct.Struct("<26xHH")  # This reads the lengths of a ZIP member's name and extra field.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, struct.error)


@dataclass
class Package:
    """What a WACZ says of all its files."""

    seeds: list[str] = field(default_factory=list)
    listing: Listing | None = None  # Only a package of our own has an index that says which records stand.


class Source(NamedTuple):
    """One WARC or ARC file, wherever it lies."""

    path: Path
    member: str  # Its place within `path`, if that is a package.
    name: str
    length: int
    stamp: int
    package_label: str  # This is empty unless it is in a package.
    open: Callable[[], IO[bytes]]
    extent: Extent | None  # This is None if its bytes lie nowhere as they are, so that it cannot be left in place.
    package: Package
    sha256: str | None = None  # Its package gives it this checksum.
    is_linked: bool = False  # An earlier import left it outside the archive.

    def __str__(self) -> str:
        return _label(self.path, self.member)


class Unusable(NamedTuple):
    label: str
    cause: str


class Found(NamedTuple):
    files: list[Path]
    unusable: list[Unusable]
    unfinished: list[Path]  # A crawler is still writing these, or died at it.


def files_in(paths: Iterable[Path]) -> Found:
    """List the files that are named, and those in the folders that are named by their endings."""
    found = Found([], [], [])
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        inside = sorted(_walk(path, found), key=_order) if path.is_dir() else [path]
        if not (inside or found.unusable):
            raise InputError(f"{path} holds no WARC, ARC or WACZ files")
        found.files.extend(file.parent.resolve() / file.name for file in inside)
    return found._replace(files=list(dict.fromkeys(found.files)))


def _walk(folder: Path, found: Found) -> Iterator[Path]:
    def note(error: OSError) -> None:
        found.unusable.append(Unusable(_label(error.filename, ""), f"it cannot be read: {error.strerror}"))

    seen = set[Path]()
    for parent, folders, names in os.walk(folder, onerror=note, followlinks=True):
        if (real := Path(parent).resolve()) in seen or scratches.is_scratch(real):
            folders.clear()
            continue
        seen.add(real)
        found.unfinished.extend(Path(parent, name) for name in names if _UNFINISHED.search(name))
        yield from (Path(parent, name) for name in names if _WANTED.search(name) and not _is_litter(name))


def _is_litter(name: str) -> bool:
    """macOS writes a file's attributes beside it under such a name, on other disks and in ZIP files."""
    return name.startswith("._")


def _order(path: Path | PurePosixPath) -> tuple[bool, bool, str]:
    """Of two records of one capture the first is taken, and an ARC's or a copy's says less."""
    return bool(_COPIES.search(path.name)), ".warc" not in path.name.lower(), str(path)


def in_file(path: Path, scratch: Path) -> Iterator[Source | Unusable]:
    """Yield the file itself, or the members of a package. Each can be read until the next is asked for."""
    try:
        with reading():
            if not path.is_file():  # Reading a pipe or a device might never end.
                raise InputError("it is not a regular file")
            name, state = path.name, path.stat()
            extent, is_linked = Extent(str(path), 0, state.st_size), name.endswith(extents.LINK)
            if is_linked:
                with path.open("rb") as link:
                    name, extent = name.removesuffix(extents.LINK), extents.read_link(link, name)
            with extent.open() as stream:
                is_zip = stream.read(2) == b"PK"
        stamp = short_hash(ascii((str(path), state.st_size, state.st_mtime_ns)))
        whole = Source(path, "", name, extent.length, stamp, "", extent.open, extent, Package())
        yield from _members(whole, scratch, 1) if is_zip else [whole._replace(is_linked=is_linked)]
    except InputError as error:
        yield Unusable(_label(path, ""), str(error))


@contextlib.contextmanager
def reading() -> Iterator[None]:
    """Turn the faults of a file that is being imported into InputError, since they hold up no other file."""
    try:
        yield
    except StorageError as error:
        raise InputError(str(error)) from None
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror or error}") from None
    except _ZIP_ERRORS as error:
        raise InputError(f"it cannot be unpacked: {error}") from None


def pieces(source: Source, on_read: Callable[[int], None] = lambda _: None) -> Iterator[bytes]:
    """Yield all the bytes. Raise InputError at the end if they are not what their package says."""
    digest = hashlib.sha256()
    with reading(), source.open() as stream:
        while piece := stream.read(PIECE):
            if source.sha256:
                digest.update(piece)
            on_read(len(piece))
            yield piece
    if source.sha256 not in (None, digest.hexdigest()):
        raise InputError("it does not match the checksum that its package gives")


def copy(content: Iterable[bytes], target: Path) -> str:
    """Write a synced file, and return its checksum."""
    digest = hashlib.sha256()
    with storage_errors(target.parent), open_synced(target, "wb") as file:
        for piece in content:
            digest.update(piece)
            file.write(piece)
            if file.tell() % _CHECK_DISK_EVERY < len(piece):
                check_free_space(target.parent, _KEPT_FREE)
    return digest.hexdigest()


def gunzipped(source: Source) -> Source:
    """Return the file within one that is compressed as a whole."""

    @contextlib.contextmanager
    def opened() -> Iterator[gzip.GzipFile]:
        with source.open() as stream, gzip.GzipFile(fileobj=stream) as inner:
            yield inner

    name = re.sub(r"\.gz$", "", source.name, flags=re.IGNORECASE)
    opener: Any = opened
    return source._replace(member=_within(source, name), name=name, open=opener, extent=None, sha256=None)


def _members(whole: Source, scratch: Path, depth: int) -> Iterator[Source | Unusable]:
    if depth > _MAX_DEPTH:
        raise InputError(f"it lies within more than {_MAX_DEPTH - 1} other packages")
    with contextlib.ExitStack() as stack:
        if not (extent := whole.extent):
            unpacked = stack.enter_context(scratches.folder("package", scratch)) / "package"
            copy(pieces(whole), unpacked)
            extent = Extent(str(unpacked), 0, unpacked.stat().st_size)
        with reading():
            archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(extent.open())))
            manifest = _manifest(archive)
            package = Package(_seeds(archive), _listing(archive, manifest))
        sums = _checksums(manifest)
        for name in sorted(sums.keys() - set(archive.namelist())):
            yield Unusable(_label(whole.path, _within(whole, name)), "its package lists it, but does not hold it")
        wanted = [info for info in archive.infolist() if _is_content(info.filename)]
        if not wanted:
            raise InputError("it holds no WARC files")
        for info in sorted(wanted, key=lambda info: _order(PurePosixPath(info.filename))):
            member = _within(whole, info.filename)
            try:
                source = Source(
                    path=whole.path,
                    member=member,
                    name=PurePosixPath(info.filename).name,
                    length=info.file_size,
                    stamp=short_hash(f"{whole.stamp} {info.header_offset}"),
                    package_label=str(whole),
                    open=functools.partial(archive.open, info),
                    extent=whole.extent and _extent_of(info, whole.extent),
                    package=package,
                    sha256=sums.get(info.filename),
                )
                yield from [source] if _RECORDS.search(info.filename) else _members(source, scratch, depth + 1)
            except InputError as error:
                yield Unusable(_label(whole.path, member), str(error))


def _is_content(name: str) -> bool:
    return bool(_RECORDS.search(name) or name.lower().endswith(".wacz")) and not _is_litter(PurePosixPath(name).name)


def _extent_of(info: zipfile.ZipInfo, package: Extent) -> Extent | None:
    if info.compress_type != zipfile.ZIP_STORED:
        return None
    with reading(), package.open(info.header_offset) as stream:
        start = info.header_offset + _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size)))
    return Extent(package.path, package.start + start, info.file_size)


def _manifest(archive: zipfile.ZipFile) -> dict[str, Any]:
    """A package is of use without its manifest, so one that cannot be understood counts as none."""
    if "datapackage.json" not in archive.namelist():
        return {}
    with archive.open("datapackage.json") as file:
        return _object(file.read(_MAX_MANIFEST))


def _object(text: bytes) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _checksums(manifest: dict[str, Any]) -> dict[str, str | None]:
    """Return the files that the manifest lists, each with its SHA-256 if it has one."""
    found, resources = {}, manifest.get("resources")
    for resource in resources if isinstance(resources, list) else ():
        if isinstance(resource, dict) and _is_content(path := str(resource.get("path"))):
            stated = re.fullmatch(r"(?:sha-?256:)?([0-9a-f]{64})", str(resource.get("hash")).lower())
            found[path] = stated[1] if stated else None
    return found


def _seeds(archive: zipfile.ZipFile) -> list[str]:
    """Return the pages that are marked as seeds. If none is, all that are listed count."""
    marked, others = dict[str, None](), dict[str, None]()
    if "pages/pages.jsonl" in archive.namelist():
        with archive.open("pages/pages.jsonl") as file:
            for page in map(_object, iter(lambda: file.readline(_MAX_LINE), b"")):
                href, kept = urls.resolve(str(page.get("url", ""))), marked if page.get("seed") else others
                if href and urls.is_fetchable(href) and len(kept) < MAX_SEEDS:
                    kept[href] = None
    return list(marked or others)


def _listing(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> Listing | None:
    """Our packages have no superseded.log, but their index leaves the same records out."""
    if not str(manifest.get("software")).startswith("Harvester "):
        return None
    name = next((name for name in archive.namelist() if re.fullmatch(r"indexes/index\.cdx(j|\.gz)?", name)), None)
    if not name:
        return None
    with archive.open(name) as file:
        return Listing(gzip.GzipFile(fileobj=file) if name.endswith(".gz") else file)


def _within(outer: Source, name: str) -> str:
    return one_line(f"{outer.member}/{name}" if outer.member else name, 2000)


def _label(path: Path | str, member: str) -> str:
    return one_line(f"{path} ({member})" if member else str(path))
