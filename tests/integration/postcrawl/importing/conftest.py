import pytest

from harvester.access.gate import Audience
from harvester.archive.storage import FolderStorage
from harvester.errors import StorageError
from harvester.postcrawl.importing.importer import Importer, Watcher
from harvester.postcrawl.importing.sources import files_in
from harvester.postcrawl.index import filling
from harvester.postcrawl.index.view import ArchiveView, Selection
from harvester.postcrawl.verify import verification
from harvester_db import schema


class Library:
    """An archive, and a folder of files to import into it."""

    def __init__(self, database, storage, folder):
        self.database, self.storage, self.folder, self.inbox = database, storage, folder, folder / "in"

    def save(self, name, data):
        (path := self.inbox / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    def take(self, *paths, harvest=None, in_place=False):
        importer = Importer(self.database, self.storage, self.folder, harvest, in_place, Watcher())
        return importer.run(files_in(paths or [self.inbox]))

    def shown(self):
        """Each capture as its URL, its year or request, and what a reader gets; or None for a payload not at hand."""
        assert not filling.catch_up(self.database, self.storage)
        view, found = ArchiveView(self.database, self.storage, Audience()), []
        for entry in sorted(view.captures(Selection())):
            try:
                body = b"".join(view.response(entry, 10**6, self.folder).payload())
            except StorageError:
                body = None
            if not entry.url.endswith("/robots.txt"):
                found.append((entry.url, entry.request or 1970 + int(entry.time / 31_556_952), body))
        return found

    def verified(self):
        return verification.verify(self.database, self.storage, None, None)

    def faults(self):
        return [f"{fault.file}: {fault.text}" for fault in self.verified().faults]


@pytest.fixture
def library(database, tmp_path):
    (tmp_path / "archive").mkdir()
    return Library(database, FolderStorage(tmp_path / "archive"), tmp_path)


@pytest.fixture
def library_at(tmp_path):
    """The library of a workspace."""

    def of(workspace):
        workspace.warcs.mkdir(parents=True, exist_ok=True)
        schema.upgrade(workspace.database)
        return Library(workspace.database, workspace.storage, tmp_path)

    return of


@pytest.fixture
def own(place, library_at):
    return library_at(place.workspace)
