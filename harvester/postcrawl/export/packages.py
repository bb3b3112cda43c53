"""A job in one piece, to hand over: a WACZ file for readers, or a BagIt bag for preservation."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
import shutil
import struct
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from harvester.archive.storage import Storage
from harvester.errors import InputError, Problem, StorageError
from harvester.fetch.wire import Response
from harvester.formatting import iso_time
from harvester.postcrawl.export import description, pages, wacz_index
from harvester.postcrawl.qa import review
from harvester.postcrawl.records import cdxj, originals, playable, stand_ins
from harvester.postcrawl.records import scratch as scratches
from harvester.postcrawl.records.current import CurrentRecords
from harvester.postcrawl.records.inspection import Summed
from harvester.postcrawl.records.playable import PlayableRecord
from harvester.postcrawl.records.stand_ins import StandIns
from harvester.system.disk import open_synced, storage_errors, sync_folder
from harvester.version import __version__
from harvester_db.core.database import Database
from harvester_db.crawl import files
from harvester_db.postcrawl import closing
from harvester_db.reporting import dashboard

_PIECE = 1024 * 1024
_METADATA = re.compile(r"-metadata-\d+\.warc\.gz$")
_PLAIN_INDEX = "index.cdxj"
_EXTENDED_TIMESTAMP = 0x5455  # the id of an extra field in ZIP


class Part(NamedTuple):
    name: str
    open: Callable[[], IO[bytes]]
    size: int
    sha256: str | None = None  # the checksum that it was sealed with
    withheld: frozenset[int] = frozenset()  # the offsets of the records that no index may offer


class Packed(NamedTuple):
    files: int
    originals: int  # how many originals of revisits were copied into the package
    needs: list[str]  # the files that hold the originals which were not copied


class ManifestEntry(NamedTuple):
    name: str
    sha256: str
    size: int


def wacz(database: Database, storage: Storage, job_id: int, path: Path, with_originals: bool) -> Packed:
    with _beside(path) as scratch:
        current = CurrentRecords(database, storage, job_id)
        parts, packed = _gather(database, storage, current, scratch, with_originals)
        parts = [part for part in parts if _has_captures(part)]
        if not parts:
            raise InputError(f"job {job_id} has no WARC files, and WACZ takes no others")
        page_list = pages.PageList(database, storage, current, scratch)
        parts += _index(parts, scratch, job_id, page_list)
        wacz_index.write(scratch / _PLAIN_INDEX, scratch)
        names = {part.name for part in parts}
        with (scratch / "pages.jsonl").open("xb") as file:
            file.writelines(page_list.lines({stored.id for stored in current.files if stored.name in names}))
        with open_synced(scratch / "package", "xb") as target, zipfile.ZipFile(target, "w") as package:

            def add(folder: str, part: Part) -> ManifestEntry:
                return _add_to_zip(package, f"{folder}/{part.name}", part.size, _checked(part))

            def add_json(name: str, value: object) -> ManifestEntry:
                data = json.dumps(value, indent=2).encode()
                return _add_to_zip(package, name, len(data), [data])

            entries = [add("archive", part) for part in parts]
            entries += [add("indexes", _part_at(scratch / name)) for name in (wacz_index.BLOCKS, wacz_index.SUMMARY)]
            entries.append(add("pages", _part_at(scratch / "pages.jsonl")))
            resources = [
                {"name": name.rpartition("/")[2], "path": name, "hash": f"sha256:{sha256}", "bytes": size}
                for name, sha256, size in entries
            ]
            about = {"profile": "data-package", "wacz_version": "1.1.1"}
            about |= {"created": f"{iso_time(time.time())[:19]}Z", "software": f"Harvester {__version__}"}
            described = description.for_datapackage(
                database, job_id, _title(database, job_id), page_list.links_to_seeds()
            )
            own = add_json("datapackage.json", about | described | {"resources": resources})
            add_json("datapackage-digest.json", {"path": own.name, "hash": f"sha256:{own.sha256}"})
        (scratch / "package").rename(path)
    return packed._replace(files=len(parts))


def bag(database: Database, storage: Storage, job_id: int, path: Path, with_originals: bool) -> Packed:
    with _beside(path) as scratch:
        current = CurrentRecords(database, storage, job_id)
        parts, packed = _gather(database, storage, current, scratch, with_originals)
        parts += _index([*filter(_has_captures, parts)], scratch, job_id, None)
        (root := scratch / "bag").joinpath("data").mkdir(parents=True)

        def add(name: str, pieces: Iterable[bytes]) -> ManifestEntry:
            with open_synced(root / name, "xb") as file:
                return _copied(name, pieces, file)

        def text(name: str, lines: Iterable[str]) -> ManifestEntry:
            return add(name, map(str.encode, lines))

        entries = [add(f"data/{part.name}", _checked(part)) for part in parts]
        entries.append(add("data/index.cdxj", _checked(_part_at(scratch / _PLAIN_INDEX))))
        entries.append(text("data/qa.json", [json.dumps(review.of_job(database, job_id), indent=2)]))
        entries.append(text("data/description.json", description.for_bag(database, job_id)))
        entries += [text("data/needed-files.txt", (f"{name}\n" for name in packed.needs))] if packed.needs else []
        about = {
            "Bag-Software-Agent": f"Harvester {__version__}",
            "Bagging-Date": iso_time(time.time())[:10],
            "External-Description": f"{_title(database, job_id)}, ended {iso_time(current.job.ended_at or 0)[:19]}Z",
            "Payload-Oxum": f"{sum(entry.size for entry in entries)}.{len(entries)}",
        }
        info = [*(f"{key}: {value}\n" for key, value in about.items()), *description.for_bag_info(database, job_id)]
        tags = [
            text("bagit.txt", ["BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n"]),
            text("bag-info.txt", info),
            text("manifest-sha256.txt", (f"{entry.sha256}  {entry.name}\n" for entry in entries)),
        ]
        text("tagmanifest-sha256.txt", (f"{entry.sha256}  {entry.name}\n" for entry in tags))
        root.rename(path)
    return packed._replace(files=len(parts))


def zipped(folder: Path) -> Path:
    """Move a bag's files into one ZIP file beside its folder."""
    with storage_errors(folder.parent), zipfile.ZipFile(path := folder.with_name(f"{folder.name}.zip"), "x") as package:
        for file in sorted(filter(Path.is_file, folder.rglob("*"))):
            package.write(file, file.relative_to(folder.parent))
            file.unlink()
    return path


@contextlib.contextmanager
def _beside(path: Path) -> Iterator[Path]:
    """Give a working folder beside `path`, so that a package gets its name only when it is whole."""
    with storage_errors(path.parent):
        if path.exists():
            raise InputError(f"{path} is there already; remove it, or give another name")
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_hidden_leftovers(path)
        with scratches.folder(path.name, path.parent) as scratch:
            yield scratch
        sync_folder(path.parent)


def _remove_hidden_leftovers(path: Path) -> None:
    """Remove the hidden folders that killed exports of the first release left behind."""
    hidden = re.compile(rf"\.{re.escape(path.name[:100])}\.[a-z0-9_]{{8}}")
    contents = re.compile(r"package|bag|job-\d+-originals\.warc\.gz(\.open)?")
    for folder in path.parent.glob(".*"):
        with contextlib.suppress(OSError):
            if hidden.fullmatch(folder.name) and all(contents.fullmatch(entry.name) for entry in folder.iterdir()):
                shutil.rmtree(folder)


def _gather(
    database: Database, storage: Storage, current: CurrentRecords, scratch: Path, with_originals: bool
) -> tuple[list[Part], Packed]:
    for job in current.jobs:
        if not closing.is_done(database, job.id):
            raise InputError(f"job {job.id} has not finished", Problem.JOB_UNFINISHED, job=job.id)
    parts = [
        Part(file.name, partial(storage.open, file.name, 0), file.length, file.sha256, current.withheld(file))
        for file in files.with_patches(database, current.job.id)
    ]
    withheld = {part.name: part.withheld for part in parts if _has_captures(part)}
    wanted = originals.needed(database, storage, withheld, scratch)
    if brought := [source for source in wanted if with_originals and originals.is_at_hand(source)]:
        originals.write(storage, brought, path := scratch / f"job-{current.job.id}-originals.warc.gz")
        parts.append(_part_at(path))
    needs = sorted({source.file for source in wanted if not (with_originals and originals.is_at_hand(source))})
    return parts, Packed(len(parts), len(brought), needs)


def _part_at(path: Path) -> Part:
    return Part(path.name, lambda: path.open("rb"), path.stat().st_size)


def _has_captures(part: Part) -> bool:
    return part.name.endswith((".warc", ".warc.gz")) and not _METADATA.search(part.name)


def _checked(part: Part) -> Iterator[bytes]:
    digest = hashlib.sha256()
    with part.open() as stream:
        while piece := stream.read(_PIECE):
            digest.update(piece)
            yield piece
    if part.sha256 not in (None, digest.hexdigest()):
        raise StorageError(f"{part.name} has changed since it was sealed", Problem.ARCHIVE_DAMAGED)


def _copied(name: str, pieces: Iterable[bytes], target: IO[bytes]) -> ManifestEntry:
    digest, size = hashlib.sha256(), 0
    for piece in pieces:
        digest.update(piece)
        size += target.write(piece)
    return ManifestEntry(name, digest.hexdigest(), size)


def _add_to_zip(package: zipfile.ZipFile, name: str, size: int, pieces: Iterable[bytes]) -> ManifestEntry:
    """ReplayWeb.page takes a local header to have no extra field unless the central directory's entry has one.

    zipfile puts a ZIP64 field in the local header alone for sizes a little under its limit. So large files get a
    harmless extra field in both places, and small ones get none.
    """
    info = zipfile.ZipInfo(name, time.gmtime()[:6])
    info.file_size, info.external_attr = size, 0o100644 << 16
    if size > zipfile.ZIP64_LIMIT // 2:
        info.extra = struct.pack("<HHBI", _EXTENDED_TIMESTAMP, 5, 1, int(time.time()))
    with package.open(info, "w") as entry:
        return _copied(name, pieces, entry)


def _index(parts: list[Part], scratch: Path, job_id: int, page_list: pages.PageList | None) -> list[Part]:
    """Write the sorted index of these WARCs into the folder. Returns the WARC of stand-ins, if it names any."""
    path = scratch / f"job-{job_id}-stand-ins.warc.gz"

    def lines(writer: StandIns) -> Iterator[str]:
        lent = set[tuple[str, str]]()
        for part in parts:
            for answer in _offered(part, scratch, with_titles=page_list is not None):
                if page_list:
                    page_list.note(answer)
                yield writer.line_for(_timed_exactly(answer, lent), part.name)

    with StandIns(path) as writer, (scratch / _PLAIN_INDEX).open("x", encoding="ascii") as index:
        index.writelines(cdxj.in_order(lines(writer)))
    return [_part_at(path)] if path.exists() else []


def _offered(part: Part, scratch: Path, with_titles: bool) -> Iterator[PlayableRecord]:
    def wanted(response: Response) -> int:
        return max(stand_ins.wanted(response), pages.wanted(response) if with_titles else 0)

    with part.open() as stream:
        for answer in playable.in_file(Summed(stream), part.name, scratch, wanted):
            if answer.entry.offset not in part.withheld:
                yield answer


def _timed_exactly(answer: PlayableRecord, lent: set[tuple[str, str]]) -> PlayableRecord:
    """Give milliseconds to the time of an original that serves another URL. `lent` gathers those from the revisits.

    ReplayWeb.page takes the first capture at or after a revisit's WARC-Refers-To-Date. With the time rounded down it
    would pass over the original, and show a later version of the original's URL.
    """
    url, date = answer.entry.url, answer.fields["WARC-Date"]
    if answer.is_revisit and (target := answer.fields["WARC-Refers-To-Target-URI"]) != url:
        lent.add((target, answer.fields["WARC-Refers-To-Date"]))
    if (url, date) in lent:
        return answer._replace(entry=answer.entry._replace(time=re.sub(r"\D", "", date)[:17]))
    return answer


def _title(database: Database, job_id: int) -> str:
    origin = dashboard.origins(database, [job_id]).get(job_id)
    return f"{origin.name}, job {job_id}" if origin and origin.name else f"Job {job_id}"
