"""A job runner's open file, from its first record to its final place."""

from __future__ import annotations

import re
import socket
from collections.abc import Mapping

from harvester import plugins
from harvester.archive import recovery
from harvester.archive.formats import Fetched, Format
from harvester.archive.records import Record
from harvester.archive.writer import Writer
from harvester.engine.state.concurrency import in_thread
from harvester.engine.state.worker_env import WorkerEnv
from harvester.formatting import compact_time
from harvester.template.model import WriterSettings
from harvester_db.crawl import files
from harvester_db.model import FileState, Lease

_PACKED_IN_PLACE = 1_000_000


class OutputFile:
    """One open WARC, ARC or plug-in file. Its row in the database is made before the file is."""

    def __init__(
        self, env: WorkerEnv, lease: Lease, settings: WriterSettings, name: str, info: Mapping[str, str]
    ) -> None:
        self._env, self._lease, self._max_size = env, lease, settings.max_size
        kind: type[Format] = plugins.load("writers", name)
        extension = re.sub(r"[^A-Za-z0-9.]", "_", kind.extension)[:20]
        host = re.sub(r"[^A-Za-z0-9.-]", "_", socket.gethostname())[:40]
        prefix, suffix = (part.replace("{host}", host)[:80] for part in (settings.prefix, settings.suffix))
        stem = f"{prefix}-{compact_time(env.clock.time())}-{lease.job_id}"
        ending = f"{suffix and '-'}{suffix}.{extension}{'.gz' if settings.compress else ''}"
        self.file = env.run_query(files.begin, lease, env.disk, lambda serial: f"{stem}-{serial:05}{ending}")
        self._format = kind(self.file.name, info)
        opening = list(self._format.opening())
        self._writer = Writer(env.folder, self.file.name)
        self._synced_length = 0
        for piece in opening:
            self._append(piece)

    @property
    def length(self) -> int:
        return self._writer.length

    @property
    def is_full(self) -> bool:
        return self.length >= self._max_size

    def write(self, fetched: Fetched) -> tuple[str, int, int]:
        """Write the records of one fetch, and return the id, offset and length of the first."""
        offset, first = self.length, None
        for piece in self._format.write(fetched):
            record = self._append(piece)
            first = first or (record.id, offset, self.length - offset)
        return first or ("", offset, 0)

    def _append(self, piece: bytes | Record) -> Record:
        record = piece if isinstance(piece, Record) else Record("", b"", (piece,), len(piece), end=b"")
        if record.size > _PACKED_IN_PLACE:
            in_thread(self._writer.append, record)
        else:
            self._writer.append(record)
        return record

    def sync(self) -> tuple[int, int]:
        """Sync the file, and return its id and the length that may now be committed."""
        in_thread(self._sync)
        return self.file.id, self.length

    def _sync(self) -> None:
        # A job runner ends when a commit fails, so what the sync before this one covered has been committed.
        self._writer.note_committed(self._synced_length)
        self._writer.sync()
        self._synced_length = self.length

    def seal(self) -> None:
        """Seal the file. All that was written to it must have been committed."""
        env, sha256 = self._env, self._writer.sha256.hexdigest()
        self.close()
        env.run_query(files.seal, self._lease, self.file, sha256)
        if env.stores_files:
            sealed = self.file._replace(state=FileState.SEALED, length=self.length, sha256=sha256)
            in_thread(recovery.store, env.database, env.storage, env.folder, sealed)

    def close(self) -> None:
        self._writer.close()
