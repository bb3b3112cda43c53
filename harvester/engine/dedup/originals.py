"""Looking up the dedup index for originals whose files are still there."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path

from harvester.archive import mounts
from harvester.archive.storage import FolderStorage
from harvester.engine.state.concurrency import in_thread
from harvester.engine.state.worker_env import WorkerEnv
from harvester.errors import Notice, Problem, StorageError
from harvester_db.archive import originals
from harvester_db.archive.originals import Holder, Match
from harvester_db.model import Original

log = logging.getLogger(__name__)

_MOST_WARNINGS = 10


def find(env: WorkerEnv, match: Match, wanted: Sequence[tuple[int, str, bool]]) -> dict[int, Original]:
    """Find originals as `originals.find` does, passing over those in files that are gone or cut short.

    While the archive does not answer, an original in a file that is not known to be there counts as none.
    """
    presence = env.presence
    presence.forget_if_old()
    while True:
        found = env.run_query(originals.find, match, wanted, list(presence.absent))
        holders = {Holder.of(original) for original in found.values()}
        if holders <= presence.present:
            return found
        with presence.looking:
            for holder in holders - presence.present - presence.absent:
                _look_for(env, holder)
        if not holders & presence.absent:
            return {place: original for place, original in found.items() if Holder.of(original) in presence.present}


def _look_for(env: WorkerEnv, holder: Holder) -> None:
    presence = env.presence
    if presence.archive_is_down:
        return
    try:
        is_there = _is_imported_there(env, holder.name) if holder.is_imported else _is_there(env, holder.name)
    except StorageError as error:
        presence.note_outage()
        log.warning("duplicates are stored in full for now, since their originals cannot be looked for: %s", error)
        return
    if is_there:
        presence.present.add(holder)
        return
    presence.absent.add(holder)
    if len(presence.absent) <= _MOST_WARNINGS:
        _warn_of_absence(env, holder)


def _warn_of_absence(env: WorkerEnv, holder: Holder) -> None:
    try:
        if env.database.is_remote:
            env.run_query(mounts.check, env.storage)
    except StorageError as error:  # An archive that is not mounted has lost no file.
        log.warning("what %s holds is stored again, since %s", holder.name, error)
    else:
        text = f"{holder.name} is missing or cut short, so what it held is stored again"
        log.warning(Notice(text, Problem.ARCHIVE_DAMAGED))


def _is_there(env: WorkerEnv, name: str) -> bool:
    size = in_thread(env.storage.size, name)
    return size is not None and size >= env.run_query(originals.length_of, name)


def _is_imported_there(env: WorkerEnv, name: str) -> bool:
    """Take a file on trust if it is known only from an index, or was read from a folder of another machine."""
    read_at = env.run_query(originals.path_of_import, name)
    if read_at is None:
        return True
    if not read_at.startswith("/"):  # The archive itself has it, under this name.
        return _is_there(env, read_at)
    path = Path(read_at)
    folder = FolderStorage(path.parent)
    if in_thread(folder.size, path.name) is not None:
        return True
    return env.database.is_remote and in_thread(folder.is_empty)
