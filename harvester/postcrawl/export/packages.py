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
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from harvester.archive.storage import Storage
from harvester.errors import Forbidden, InputError, Problem
from harvester.fetch.wire import Response
from harvester.formatting import iso_time, iso_to_second
from harvester.postcrawl.export import bag_rules, description, filtering, pages, revisits, wacz_index
from harvester.postcrawl.export.parts import Part
from harvester.postcrawl.index.screening import Screen
from harvester.postcrawl.qa import review
from harvester.postcrawl.records import cdxj, originals, playable, stand_ins
from harvester.postcrawl.records import scratch as scratches
from harvester.postcrawl.records.current import CurrentRecords
from harvester.postcrawl.records.inspection import Summed
from harvester.postcrawl.records.playable import PlayableRecord
from harvester.postcrawl.records.stand_ins import StandIns
from harvester.system.disk import open_synced, storage_errors, sync_folder
from harvester.version import __version__
from harvester_db.archive import stored_files
from harvester_db.archive.verification import Source
from harvester_db.core.database import Database
from harvester_db.crawl import files
from harvester_db.postcrawl import closing
from harvester_db.reporting import dashboard

_METADATA = re.compile(r"-metadata-\d+\.warc\.gz$")
_PLAIN_INDEX = "index.cdxj"
_EXTENDED_TIMESTAMP = 0x5455  # ZIP gives this id to the extra field.


class Packed(NamedTuple):
    files: int
    originals: int  # This many originals of revisits were copied into the package.
    needs: list[str]  # These files hold the originals that were not copied.
    left_out: int = 0  # Access rules kept out this many records.


Note = Callable[[PlayableRecord], None]
Complete = Callable[[PlayableRecord], PlayableRecord]


class Contents(NamedTuple):
    """What a WACZ is made of. Each record is passed to `note`, then `pages` is read, and then `about` is called."""

    warcs: list[Part]
    name: str  # The names of further files begin with this.
    pages: Iterable[bytes]
    about: Callable[[], dict[str, Any]]  # It returns the keys of datapackage.json that describe the package.
    note: Note | None = None
    complete: Complete | None = None  # It adds what a revisit fails to say of its original.


class ManifestEntry(NamedTuple):
    name: str
    sha256: str
    size: int


def wacz(database: Database, storage: Storage, job_id: int, path: Path, with_originals: bool) -> Packed:
    """Pack what readers may see of a job."""
    with beside(path) as scratch:
        current, screen = CurrentRecords(database, storage, job_id), Screen(database, storage)
        parts = [part for part in _stored_parts(database, storage, current) if _has_captures(part)]
        arcs = [file for file in current.files if current.job.is_import and file.name.endswith((".arc", ".arc.gz"))]
        if not (parts or arcs):
            raise InputError(f"job {job_id} has no WARC files, and WACZ takes no others")
        file_ids, hidden = {file.name: file.id for file in current.files}, screen.hidden_in_job(current.job.id)
        unoffered = {part.name: set(part.withheld) for part in parts}
        by_id = {file_ids[name]: offsets for name, offsets in unoffered.items()}
        for file_id, offset in hidden:
            by_id.get(file_id, set()).add(offset)
        wanted, to_fill = _sort_originals(database, storage, screen, unoffered, scratch)
        its_filter = filtering.Filter(storage, screen.gate, current, hidden, scratch)
        parts = [its_filter.applied_to(part, file_ids[part.name], to_fill[part.name]) for part in parts]
        converted = set[tuple[str, int]]()
        for arc in arcs:
            found = originals.in_imported_file(database, arc.id, arc.name)
            shown = [source for source in found if (arc.id, source.offset) not in hidden]
            its_filter.left_out += len(found) - len(shown)
            converted.update((source.file, source.offset) for source in shown)
            copy = scratch / f"{Path(arc.name).name.removesuffix('.gz')}.warc.gz"
            originals.write(storage, shown, copy, f"The captures of {arc.name}")
            parts.append(Part.at(copy))
        wanted = [source for source in wanted if (source.file, source.offset) not in converted]
        brought, packed = _brought(storage, current, wanted, scratch, with_originals)
        page_list = pages.PageList(database, storage, current, scratch, hidden)

        def about() -> dict[str, Any]:
            return description.for_datapackage(database, job_id, _title(database, job_id), page_list.links_to_seeds())

        listed = page_list.lines({*by_id, *(arc.id for arc in arcs)})
        contents = Contents([*parts, *brought], f"job-{job_id}", listed, about, page_list.note)
        contents = contents._replace(complete=partial(revisits.completed, database))
        files, offered = write_wacz(contents, scratch / "package", scratch)
        if hidden and not offered:
            causes = " or ".join(sorted({why for _, why in hidden.values()}))
            raise InputError(f"readers would get nothing of job {job_id}, since all its captures are {causes}")
        (scratch / "package").rename(path)
    return packed._replace(files=files, left_out=its_filter.left_out)


def write_wacz(contents: Contents, path: Path, scratch: Path) -> tuple[int, int]:
    """Index and pack WARC files as they are. Return how many WARC files and how many captures the package has."""
    added, offered = _index(contents.warcs, scratch, contents.name, contents.note, contents.complete)
    warcs = [*contents.warcs, *added]
    wacz_index.write(scratch / _PLAIN_INDEX, scratch)
    with (scratch / "pages.jsonl").open("xb") as file:
        file.writelines(contents.pages)
    with open_synced(path, "xb") as target, zipfile.ZipFile(target, "w") as package:

        def add(folder: str, part: Part) -> ManifestEntry:
            return _add_to_zip(package, f"{folder}/{part.name}", part.size, part.pieces())

        def add_json(name: str, value: object) -> ManifestEntry:
            data = json.dumps(value, indent=2).encode()
            return _add_to_zip(package, name, len(data), [data])

        entries = [add("archive", part) for part in warcs]
        entries += [add("indexes", Part.at(scratch / name)) for name in (wacz_index.BLOCKS, wacz_index.SUMMARY)]
        entries.append(add("pages", Part.at(scratch / "pages.jsonl")))
        resources = [  # The name of a data package's resource may have no capitals, which Heritrix's files have.
            {"name": name.rpartition("/")[2].lower(), "path": name, "hash": f"sha256:{sha256}", "bytes": size}
            for name, sha256, size in entries
        ]
        about = {"profile": "data-package", "wacz_version": "1.1.1"}
        about |= {"created": iso_to_second(time.time()), "software": f"Harvester {__version__}"}
        own = add_json("datapackage.json", about | contents.about() | {"resources": resources})
        add_json("datapackage-digest.json", {"path": own.name, "hash": f"sha256:{own.sha256}"})
    return len(warcs), offered


def bag(
    database: Database, storage: Storage, job_id: int, path: Path, with_originals: bool, screen: Screen | None = None
) -> Packed:
    """Pack all of a job, with its access rules. Given a screen, refuse if that hides any of it."""
    with beside(path) as scratch:
        current = CurrentRecords(database, storage, job_id)
        parts = _stored_parts(database, storage, current)
        refusal = Forbidden(f"a bag of job {job_id} would hold records that access rules hide; only an admin gets one")
        if screen and screen.hidden_in_job(current.job.id):
            raise refusal
        if screen and any(map(screen.tells_of_withdrawn, stored_files.listed(database, job_id=current.job.id))):
            raise refusal
        withheld = {part.name: part.withheld for part in parts if _has_captures(part)}
        wanted = originals.needed(database, storage, withheld, scratch)
        if (
            screen
            and with_originals
            and any(screen.hides_record(source.file, source.offset, source.url) for source in wanted)
        ):
            raise refusal
        brought, packed = _brought(storage, current, wanted, scratch, with_originals)
        parts += brought
        complete = partial(revisits.completed, database)
        parts += _index([*filter(_has_captures, parts)], scratch, f"job-{job_id}", None, complete)[0]
        (root := scratch / "bag").joinpath("data").mkdir(parents=True)

        def add(name: str, pieces: Iterable[bytes]) -> ManifestEntry:
            with open_synced(root / name, "xb") as file:
                return _copied(name, pieces, file)

        def text(name: str, lines: Iterable[str]) -> ManifestEntry:
            return add(name, map(str.encode, lines))

        entries = [add(f"data/{part.name}", part.pieces()) for part in parts]
        entries.append(add("data/index.cdxj", Part.at(scratch / _PLAIN_INDEX).pieces()))
        entries.append(text("data/qa.json", [json.dumps(review.of_job(database, job_id), indent=2)]))
        entries.append(text("data/description.json", description.for_bag(database, job_id)))
        rules = bag_rules.of_bag(database, current.job, scratch / _PLAIN_INDEX)
        entries.append(text("data/access-rules.json", [json.dumps(rules, indent=2)]))
        entries += [text("data/needed-files.txt", (f"{name}\n" for name in packed.needs))] if packed.needs else []
        about = {
            "Bag-Software-Agent": f"Harvester {__version__}",
            "Bagging-Date": iso_time(time.time())[:10],
            "External-Description": f"{_title(database, job_id)}, ended {iso_to_second(current.job.ended_at or 0)}",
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
def beside(path: Path) -> Iterator[Path]:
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


def _stored_parts(database: Database, storage: Storage, current: CurrentRecords) -> list[Part]:
    for job in current.jobs:
        if not closing.is_done(database, job.id):
            raise InputError(f"job {job.id} has not finished", Problem.JOB_UNFINISHED, job=job.id)
    members = {job.id for job in current.jobs}  # A patch may have begun since they were read.
    return [
        Part(file.name, partial(storage.open, file.name, 0), file.length, file.sha256, current.withheld(file))
        for file in files.with_patches(database, current.job.id)
        if file.job_id in members
    ]


def _sort_originals(
    database: Database, storage: Storage, screen: Screen, unoffered: Mapping[str, Collection[int]], scratch: Path
) -> tuple[list[Source], dict[str, dict[int, Source]]]:
    """Return the visible originals in other files, and the hidden ones by the file and offset of their revisits."""
    is_hidden = dict[Source, bool]()
    to_fill = {name: dict[int, Source]() for name in unoffered}
    for name, offset, source in originals.referred_to(database, storage, unoffered, scratch):
        if source not in is_hidden:
            is_hidden[source] = screen.hides_record(source.file, source.offset, source.url)
        if is_hidden[source]:
            to_fill[name][offset] = source
    return originals.outside(unoffered, (source for source, hidden in is_hidden.items() if not hidden)), to_fill


def _brought(
    storage: Storage, current: CurrentRecords, wanted: list[Source], scratch: Path, with_originals: bool
) -> tuple[list[Part], Packed]:
    """Copy the originals that are asked for and at hand into one WARC."""
    parts = []
    if brought := [source for source in wanted if with_originals and originals.is_at_hand(source)]:
        originals.write(storage, brought, path := scratch / f"job-{current.job.id}-originals.warc.gz")
        parts.append(Part.at(path))
    needs = sorted({source.file for source in wanted if not (with_originals and originals.is_at_hand(source))})
    return parts, Packed(len(parts), len(brought), needs)


def _has_captures(part: Part) -> bool:
    return part.name.endswith((".warc", ".warc.gz")) and not _METADATA.search(part.name)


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


def _index(
    parts: list[Part], scratch: Path, name: str, note: Note | None, complete: Complete | None
) -> tuple[list[Part], int]:
    """Write the sorted index of these WARCs into the folder. Return the WARC of stand-ins, if any, and a count."""
    path, count = scratch / f"{name}-stand-ins.warc.gz", 0

    def lines(writer: StandIns) -> Iterator[str]:
        nonlocal count
        lent = set[tuple[str, str]]()
        for part in parts:
            for answer in _offered(part, scratch, with_titles=note is not None):
                if note:
                    note(answer)
                count += 1
                yield writer.line_for(_timed_exactly(complete(answer) if complete else answer, lent), part.name)

    with StandIns(path) as writer, (scratch / _PLAIN_INDEX).open("x", encoding="ascii") as index:
        index.writelines(cdxj.in_order(lines(writer)))
    return [Part.at(path)] if path.exists() else [], count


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
        lent.add((target, answer.fields.get("WARC-Refers-To-Date", "")))
    if (url, date) in lent:
        return answer._replace(entry=answer.entry._replace(time=re.sub(r"\D", "", date)[:17]))
    return answer


def _title(database: Database, job_id: int) -> str:
    origin = dashboard.origins(database, [job_id]).get(job_id)
    return f"{origin.name}, job {job_id}" if origin and origin.name else f"Job {job_id}"
