"""Taking other crawlers' files into the archive. These read the caller's disk, so the API has none of them."""

from collections.abc import Iterator
from pathlib import Path

from typing_extensions import TypedDict

from harvester.archive import mounts
from harvester.formatting import counted, iso_time
from harvester.planning.harvests import placeholders, store
from harvester.postcrawl.importing import locating
from harvester.postcrawl.importing.importer import Imported, Importer, Watcher
from harvester.postcrawl.importing.sources import Found
from harvester.services.caller import Caller
from harvester_db.archive import origins


class ImportedFile(TypedDict):
    name: str
    bytes: int
    sha256: str
    harvest: str
    job: int
    origin: str
    member: str | None
    left_at: str | None
    imported: str


def import_files(
    caller: Caller, found: Found, harvest: str | None, in_place: bool, work: Path, watcher: Watcher
) -> Imported:
    """Import WARC, ARC and WACZ files. A damaged file does not hold up the rest."""
    name = None if harvest is None else placeholders.checked_name(harvest)
    _prepare_archive(caller)
    importer = Importer(caller.database, caller.storage(), work, name, in_place, watcher)
    try:
        return importer.run(found)
    finally:
        if (done := importer.done).files:
            into = ", ".join(sorted(set(done.jobs.values())))
            caller.did(f"imported {counted(done.files, 'file')} with {counted(done.captures, 'capture')} into {into}")


def list_imported(caller: Caller, harvest: str | None) -> Iterator[ImportedFile]:
    harvest_id = store.named(caller.database, harvest, or_deleted=True).id if harvest else None
    for file in origins.listed(caller.database, harvest_id):
        yield {
            "name": file.name,
            "bytes": file.length,
            "sha256": file.sha256,
            "harvest": file.harvest,
            "job": file.job_id,
            "origin": file.path,
            "member": file.member or None,
            "left_at": file.left_at,
            "imported": iso_time(file.imported_at),
        }


def locate(caller: Caller, found: Found, work: Path) -> locating.Located:
    """Note where files are that lie outside the archive."""
    _prepare_archive(caller)
    done = locating.locate(caller.database, caller.storage(), found.files, work)
    done.refused |= found.unusable
    if done.found:
        caller.did(f"gave the places of {counted(len(done.found), 'imported file')}")
    return done


def _prepare_archive(caller: Caller) -> None:
    if caller.database.is_remote:
        mounts.prepare(caller.database, caller.storage())
        mounts.check(caller.database, caller.storage())
