"""The index follows the archive, whatever happens to either."""

import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from harvester.access.gate import Audience
from harvester.errors import HarvesterError, InputError
from harvester.postcrawl.search import embedded, indexing, opensearch, records, tantivy_queries
from harvester.postcrawl.text.document import Document
from harvester.postcrawl.text.extractor import Extractor
from harvester.services import qa
from harvester.services.planning import runs
from harvester.services.reading import search
from harvester.services.reading.texts import extract_text
from harvester_db.postcrawl import closing
from tests.support.crawling import wait_until
from tests.support.fleet import Fleet
from tests.support.indexes import view_of
from tests.support.searching import archive_of, ask, caller_of, harvest, names, page
from tests.support.web import Reply, links, prose

SITE = {"/": links(*"123"), **{f"/{name}": page(name, f"needle {prose(name, 400)}") for name in "123"}}


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    """Two runs, of which the second has revisits."""
    with archive_of(tmp_path_factory.mktemp("crawled"), SITE) as (place, web):
        harvest(place, web, "news", ["http://a.test/"])
        place.run("news")
        place.run("news")
        place.database.close()
        yield place.workspace.folder


@pytest.fixture
def archive(crawled, tmp_path, request):
    shutil.copytree(crawled, tmp_path / "w")
    return request.getfixturevalue("place")


@pytest.fixture
def made(monkeypatch):
    """The captures for which records have been made."""
    found, make = [], records.record_of
    monkeypatch.setattr(records, "record_of", lambda entry, *rest: found.append(entry) or make(entry, *rest))
    return found


def count(archive, words="needle"):
    found = ask(archive, words)
    assert found.complete
    return found.counts.captures


def test_each_capture_is_indexed_once_by_however_many_until_a_rebuild(archive, engine, made):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(count, [archive] * 3)) == [6] * 3
    assert len(made) == 8
    archive.run("news")
    archive.database.write_one(sa.text("UPDATE files SET index_due = abs(index_due) + 1"))
    assert (count(archive), len(made)) == (9, 12)
    told = []
    assert search.update_index(caller_of(archive), True, lambda *progress: told.append(progress)).files == 3
    assert (count(archive), len(made)) == (9, 24)
    assert told == sorted(told)
    assert told[-1][0] > told[-1][1] / 3
    engine.delete()
    assert count(archive) == 9


def test_text_that_is_extracted_again_is_indexed_again_if_it_differs(archive, engine, made, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Extractor, "read", lambda *_: Document(text="misread").packed())
        assert (count(archive, "misread"), count(archive)) == (8, 0)
    for _ in range(2):
        extract_text(caller_of(archive), again=True)
        assert (count(archive, "misread"), count(archive), len(made)) == (0, 6, 16)


def test_work_that_is_cut_short_is_neither_seen_nor_counted_twice(archive, engine, monkeypatch):
    def stop(entry, *rest, make=records.record_of):
        if entry.is_revisit and entry.url.endswith("/3"):
            raise KeyboardInterrupt
        return make(entry, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(opensearch, "_BULK_SIZE", 0)
        patch.setattr(indexing, "_COMMIT_EVERY", 0)
        patch.setattr(records, "record_of", stop)
        with pytest.raises(KeyboardInterrupt):
            count(archive)
    monkeypatch.setattr(search, "_WAIT_ON_WEB", 0)
    with engine.try_lock():
        partial = search.search_archive(caller_of(archive, visiting=Audience()), "needle")
    assert (partial.complete, partial.counts.captures) == (False, 3)
    assert count(archive) == 6


def test_a_patch_replaces_the_capture_that_it_mends(place, serve, engine):
    site = {"/": page("Cut", f"early {prose(1, 900)} late")}
    harvest(place, serve(site), "news", ["http://a.test/"], 'set.http.max_size = "2kB"')
    place.run("news")
    assert (count(place, "early"), count(place, "late")) == (1, 0)
    patch = qa.mend(caller_of(place), 1, "truncated")["job"]
    place.serve(lambda: closing.is_done(place.database, patch), fires=False)
    assert [version.job for hit in ask(place, "early").items for version in hit.versions] == [patch]
    assert count(place, "late") == 1


def test_a_discarded_test_run_leaves_the_index(archive, engine):
    run = archive.run("news", is_test=True)
    assert search.update_index(caller_of(archive)).files == 3
    assert count(archive) == 6
    runs.discard_run(caller_of(archive), run.id)
    assert search.update_index(caller_of(archive)).files == 2


def test_a_file_that_cannot_be_read_is_named_and_tried_again(archive, engine, caplog):
    view_of(archive)
    away = archive.workspace.warcs.rename(archive.folder / "away")
    archive.workspace.warcs.mkdir()
    found = ask(archive, "needle")
    assert (found.complete, found.items) == (False, [])
    assert ".warc.gz cannot be searched" in caplog.text
    shutil.copytree(away, archive.workspace.warcs, dirs_exist_ok=True)
    assert count(archive) == 6


def test_a_revisit_is_found_once_its_original_has_come(archive, engine):
    view_of(archive)
    archive.database.write_one(sa.text("UPDATE files SET state = 'sealed' WHERE job_id = 1"))
    assert count(archive) == 0
    archive.database.write_one(sa.text("UPDATE files SET state = 'stored'"))
    assert count(archive) == 6


def test_a_url_with_many_versions_leaves_room_for_others(place, serve, engine):
    site = {"/": links("often", "once"), "/often": page("Needle", "needle"), "/once": page("", f"needle {prose(1)}")}
    harvest(place, serve(site), "news", ["http://a.test/"])
    place.run("news")
    view_of(place)
    kept = "record_length, seed_id, file_id, status, is_revisit, stands, key, url, media_type, digest"
    copies = f"""
        INSERT INTO entries (time, record_offset, {kept})
        WITH RECURSIVE copy(n) AS (SELECT 1 UNION SELECT n + 1 FROM copy WHERE n < 99)
        SELECT time - n, record_offset + 1000000 * n, {kept} FROM entries, copy WHERE CAST(key AS TEXT) LIKE '%often'
    """
    ask(place, "needle")
    place.database.write_one(sa.text(copies))
    place.database.write_one(sa.text("UPDATE files SET index_due = index_due - 1"))
    first = ask(place, "needle", limit=1)
    assert [(hit.captures, len(hit.versions)) for hit in first.items] == [(100, 10)]
    assert names(ask(place, "needle", after=first.next)) == ["once"]


def test_a_web_request_does_not_wait_for_indexing_which_goes_on(archive, engine, monkeypatch):
    answered, make = threading.Event(), records.record_of
    monkeypatch.setattr(records, "record_of", lambda *given: answered.wait() and make(*given))
    monkeypatch.setattr(search, "_WAIT_ON_WEB", 0.2)
    assert not search.search_archive(caller_of(archive, visiting=Audience()), "needle").complete
    answered.set()

    def indexed():
        with engine.reader() as reader:
            return len(reader.files()) == 2

    wait_until(indexed)


def test_a_server_indexes_new_files_once_somebody_has_searched(archive, made, monkeypatch):
    monkeypatch.setattr(indexing, "_LOOK_EVERY", 0.05)
    assert count(archive) == 6
    with search.keeping_up(caller_of(archive)):
        archive.run("news")
        wait_until(lambda: len(made) == 12)
    assert (count(archive), len(made)) == (9, 12)


DAMAGES = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-20]),
    "overwritten": lambda path: path.write_bytes(
        b"\xff" * (size := path.stat().st_size // 2) + path.read_bytes()[size:]
    ),
}


def test_an_embedded_index_with_any_file_damaged_is_made_again(archive):
    assert count(archive, '"needle"') == 6
    folder = archive.workspace.folder / "search/index"
    for ending in (".json", ".idx", ".pos", ".term", ".store", ".fast", ".fieldnorm"):
        for how, damage in DAMAGES.items():
            for path in folder.glob(f"*{ending}"):
                damage(path)
            assert count(archive, f'"needle {prose("2", 400).split()[0]}"') == 2, (ending, how)
            assert count(archive) == 6, (ending, how)


def test_an_update_finds_a_flipped_bit_and_a_failed_query_discards_nothing(archive, made, monkeypatch):
    assert count(archive) == 6
    search.update_index(caller_of(archive))
    with monkeypatch.context() as patch:
        schema = tantivy_queries.schema()
        patch.setattr(tantivy_queries, "of_word", lambda field, _: embedded.Query.regex_query(schema, field, "("))
        with pytest.raises(HarvesterError, match="cannot be read"):
            count(archive)
    assert len(made) == 8
    [path] = archive.workspace.folder.glob("search/index/*.pos")
    path.write_bytes(bytes([path.read_bytes()[0] ^ 1]) + path.read_bytes()[1:])
    search.update_index(caller_of(archive))
    assert len(made) == 16


def test_a_command_that_is_killed_while_it_indexes_leaves_no_lock(archive):
    script = """
import signal, sys
from harvester.cli import main
from harvester.postcrawl.search import indexing, records
make, indexing._COMMIT_EVERY = records.record_of, 0
records.record_of = lambda entry, *rest: signal.raise_signal(9) if entry.is_revisit else make(entry, *rest)
main(sys.argv[1:])
"""
    killed = subprocess.run([sys.executable, "-c", script, "search", "needle", "--workspace", archive.workspace.folder])
    assert killed.returncode == -signal.SIGKILL
    assert [hit["captures"] for hit in archive.json("search", "needle")] == [2, 2, 2]


def indexed_files(engine):
    with engine.reader() as reader:
        return reader.files()


@pytest.mark.parametrize("kind", ["tantivy", pytest.param("opensearch", marks=pytest.mark.tools)])
def test_a_fleet_has_its_index_in_the_work_folder_unless_opensearch_is_named(
    kind, request, postgres_url, serve, tmp_path
):
    with Fleet(tmp_path, postgres_url) as fleet:
        fleet.env["HARVESTER_WORK_FOLDER"] = str(tmp_path / "console")
        if kind == "opensearch":
            fleet.env["HARVESTER_OPENSEARCH_URL"] = request.getfixturevalue("opensearch_url")
        fleet.start("scheduler")
        fleet.worker()
        fleet.finished(fleet.submit(serve(SITE), "http://a.test/"))
        fleet.wait_until_stored()
        if kind == "opensearch":  # The worker fills it before anybody searches.
            engine = opensearch.OpenSearch(fleet.env["HARVESTER_OPENSEARCH_URL"], fleet.database)
            wait_until(lambda: indexed_files(engine), 90)
        assert len(fleet.json("search", "needle")) == 3
        assert fleet.json("search", "--rebuild")["files"] == 1
        assert (tmp_path / "console/search").exists() == (kind == "tantivy")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (b"", "it does not answer"),
        (Reply("Unauthorized", status=401), "it answers 401"),
        (Reply("<p>Welcome"), "not in JSON"),
        (Reply("{}"), "not a search engine's"),
        (Reply('{"error": {"type": "full", "reason": "the disk is full"}}', status=429), "the disk is full"),
    ],
)
def test_a_fault_of_opensearch_is_told_without_its_password(serve, answer, cause):
    web = serve(lambda hit: answer)
    engine = opensearch.OpenSearch(web.url.replace("//", "//ann:s%C3%A9cret@"), None)
    with pytest.raises(HarvesterError, match=cause) as raised, engine.reader() as reader:
        reader.files()
    assert "cret" not in str(raised.value) + engine.name
    assert web.hits[0].headers["authorization"] == "Basic YW5uOnPDqWNyZXQ="


@pytest.mark.parametrize("url", ["search.test:9200", "http://ann:secret@search.test/Texts", "http://search.test/_all"])
def test_a_bad_address_of_opensearch_is_refused(url):
    with pytest.raises(InputError, match=r"^HARVESTER_OPENSEARCH_URL: must look like") as raised:
        opensearch.OpenSearch(url, None)
    assert "secret" not in str(raised.value)
