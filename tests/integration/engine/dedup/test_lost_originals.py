"""A crawl refers only to originals that are still there."""

import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harvester.archive.storage import FolderStorage
from harvester.errors import StorageError
from harvester.planning import dedup_import
from harvester_db.crawl import files
from tests.support.shifts import new_job, run_shifts, scalars
from tests.support.web import links

HOME = "http://a.test/"
PAGES = 6
on_sqlite = pytest.mark.parametrize("empty_database", ["sqlite"], indirect=True)


def site(hit):
    if "if-none-match" in hit.headers:
        return b"HTTP/1.1 304 Not Modified\r\n\r\n"
    if hit.path != "/robots.txt":
        return links(*(f"/{number}" for number in range(PAGES - 1)), text=hit.path, headers={"ETag": "1"})
    return None


def stored_in_full(database, folder, web, **settings):
    """Run a job, and return how many of its pages are not revisits."""
    job = new_job(database, [HOME], **{"http.proxy": web.url}, **settings)
    run_shifts(database, folder, job, 1)
    pages = f"SELECT count(*) FROM captures WHERE job_id = {job} AND url_id IS NOT NULL AND original_id IS NULL"
    return scalars(database, pages)[0]


def first_file(database, folder):
    return folder / "warcs" / files.stored(database, 1)[0].name


@pytest.mark.parametrize(
    ("empty_database", "settings", "lose"),
    [
        ("sqlite", {}, Path.unlink),
        ("postgres", {"dedup.match": "digest"}, lambda path: os.truncate(path, path.stat().st_size - 1)),
        ("postgres", {"dedup.conditional": True}, Path.unlink),
        ("sqlite", {"dedup.only_new": True}, Path.unlink),
    ],
    indirect=["empty_database"],
)
def test_what_a_lost_file_held_is_stored_again_and_only_once(database, tmp_path, serve, settings, lose):
    web = serve(site)
    stored_in_full(database, tmp_path, web)
    lose(first_file(database, tmp_path))
    assert stored_in_full(database, tmp_path, web, **settings) == PAGES
    assert not [hit for hit in web.hits if "if-none-match" in hit.headers]
    assert stored_in_full(database, tmp_path, web, **settings) == 0


@on_sqlite
def test_a_file_is_looked_for_once_however_many_records_refer_to_it(database, tmp_path, serve, monkeypatch):
    web, looks, size = serve(site), Counter(), FolderStorage.size
    stored_in_full(database, tmp_path, web)
    monkeypatch.setattr(FolderStorage, "size", lambda storage, name: looks.update([name]) or size(storage, name))
    assert stored_in_full(database, tmp_path, web, **{"dedup.conditional": True}) == 0
    assert looks == {first_file(database, tmp_path).name: 1}


@on_sqlite
def test_while_the_archive_does_not_answer_pages_are_stored_in_full(database, tmp_path, serve, monkeypatch):
    web, looks = serve(site), []

    def fail(_, name):
        looks.append(name)
        raise StorageError("no answer")

    stored_in_full(database, tmp_path, web)
    monkeypatch.setattr(FolderStorage, "size", fail)
    assert stored_in_full(database, tmp_path, web) == PAGES
    assert len(looks) == 1


def test_a_service_notices_a_loss_between_two_runs(place, serve):
    place.apply(f'name = "h"\nactive = false\nseeds = ["{HOME}"]\n', serve(site))
    place.run("h")
    (place.workspace.warcs / files.stored(place.database, 1)[0].name).unlink()
    place.run("h")
    assert scalars(place.database, "SELECT count(original_id) FROM captures") == [0]


def test_files_that_were_moved_serve_again_once_imported_and_until_they_go(database, tmp_path, serve):
    web = serve(site)
    stored_in_full(database, tmp_path, web)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "another").touch()
    moved = Path(shutil.move(first_file(database, tmp_path), elsewhere))
    dedup_import.import_file(database, moved, dedup_import.ImportTally())
    assert stored_in_full(database, tmp_path, web) == 0
    moved.unlink()
    assert stored_in_full(database, tmp_path, web) == PAGES
