"""Other crawlers' revisits, made fit for a package, whose readers cannot ask the archive's index."""

from __future__ import annotations

from harvester.formatting import iso_to_second
from harvester.postcrawl.index import filling
from harvester.postcrawl.records.playable import PlayableRecord
from harvester_db.archive import entries, foreign_revisits
from harvester_db.archive.foreign_revisits import NO_DIGEST
from harvester_db.core.database import Database


def completed(database: Database, answer: PlayableRecord) -> PlayableRecord:
    """Add its original's date and digest to another crawler's revisit that lacks them. ReplayWeb.page needs both."""
    line = answer.entry
    if not answer.is_revisit or ("WARC-Refers-To-Date" in answer.fields and line.digest != NO_DIGEST):
        return answer
    wanted = filling.entry_of(answer, 0)
    for entry in entries.at_times(database, [(wanted.key, wanted.time)]):
        is_its_own = entry.is_revisit and entry.url == line.url and line.digest in (entry.digest, NO_DIGEST)
        if is_its_own and (held := foreign_revisits.original_of(database, entry)):
            fields = {"WARC-Refers-To-Target-URI": held.entry.url, "WARC-Payload-Digest": entry.digest}
            fields["WARC-Refers-To-Date"] = iso_to_second(held.entry.time)
            return answer._replace(
                entry=line._replace(digest=entry.digest), fields=answer.fields | fields, is_completed=True
            )
    return answer
