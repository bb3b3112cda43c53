"""Extracting the text of captures ahead of need."""

from dataclasses import dataclass

from harvester.postcrawl.index import filling
from harvester.postcrawl.text.extraction import Extraction, Progress
from harvester.services.caller import Caller
from harvester_db.archive import stored_files, texts


@dataclass
class Extracted:
    read: int  # This counts payloads.
    unreadable: dict[str, int]  # This counts those of them that could not be read, by cause.
    failures: dict[str, str]  # This says by a file's name why it could not be reached.


def extract_text(caller: Caller, again: bool = False, *, progress: Progress | None = None) -> Extracted:
    """Extract all the text that is missing, or with `again` forget it all first."""
    database, storage = caller.database, caller.storage()
    if again:
        texts.forget_all(database)
        caller.did("had all text extracted again")
    failures = filling.catch_up(database, storage)
    with Extraction(database, storage, progress) as extraction:
        for file in stored_files.listed(database):
            if not file.is_test:
                extraction.of_file(file.id)
    return Extracted(extraction.read, dict(extraction.unreadable), failures | extraction.failures)
