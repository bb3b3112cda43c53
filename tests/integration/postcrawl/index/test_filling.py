"""The index has every capture that stands, however it was filled."""

import sqlalchemy as sa

from harvester.policy.access.targets import Target
from harvester.postcrawl.index import filling
from harvester.postcrawl.index.view import Selection
from harvester.postcrawl.qa import patches
from harvester.reports.job import pruning
from harvester_db.archive import entries, stored_files
from harvester_db.model.access import Match
from harvester_db.postcrawl import closing
from tests.support.indexes import shown, view_of
from tests.support.shifts import scalars
from tests.support.web import Reply, in_turn, links

NEWS = 'name = "news"\nseeds = ["http://a.test/"]\nactive = false\n'
LONG = "long/" + "x" * 1200
PICTURE = Reply(b"a picture " * 300, kind="image/png")


def everything(place):
    view_of(place)
    return list(entries.in_range(place.database, "", "\x7f"))


def forget(place):
    place.database.write_one(sa.text("DELETE FROM entries"))
    place.database.write_one(sa.text("UPDATE files SET index_due = 1"))


def site(hit):
    if hit.path == "/tagged":
        is_known = "if-none-match" in hit.headers
        return Reply("", status=304) if is_known else Reply("tagged " * 400, headers={"ETag": '"1"'})
    if hit.path == "/":
        return links("A.png", "tagged", "absent", LONG + "1", LONG + "2")
    return PICTURE if hit.path.endswith(".png") else Reply(hit.path) if "long" in hit.path else Reply(status=404)


def test_rows_records_and_pruned_jobs_give_the_same_entries(place, serve):
    place.apply(NEWS, serve(site), "set.dedup.conditional = true")
    place.run("news")
    place.run("news")
    from_rows = everything(place)
    assert [entry.is_revisit for entry in from_rows if entry.url == "http://a.test/A.png"] == [False, True]
    assert [entry.status for entry in from_rows if entry.url == "http://a.test/tagged"] == [200, 200]

    forget(place)
    assert not filling.rebuild(place.database, place.workspace.storage, None)
    assert everything(place) == from_rows

    for job in (1, 2):
        assert pruning.prune(place.database, place.workspace.storage, place.folder, job, True)
    assert everything(place) == from_rows
    forget(place)
    assert everything(place) == from_rows

    for exported in place.workspace.warcs.glob("job-*"):
        exported.unlink()
    forget(place)
    assert everything(place) == [entry._replace(seed_id=0) for entry in from_rows]


def test_a_revisit_gives_its_originals_payload_and_a_long_url_is_told_from_its_neighbour(place, serve):
    place.apply(NEWS, serve(site))
    place.run("news")
    place.run("news")
    view = view_of(place)
    *_, revisit = view.captures(Selection(Target.read("a.test/a.png", Match.URL)))
    assert revisit.is_revisit
    assert b"".join(view.response(revisit, 10**6, place.folder).payload()) == PICTURE.body
    found = view.captures(Selection(Target.read(f"a.test/{LONG}2", Match.URL)))
    assert [entry.url for entry in found] == [f"http://a.test/{LONG}2"] * 2


def test_a_patch_takes_the_place_of_the_failure_that_it_mends(place, serve):
    place.apply(NEWS, serve({"/": '<img src="a.png">', "/a.png": in_turn(Reply(status=403), PICTURE)}), patience=0)
    place.run("news")
    assert shown(place) == {"1 a.test/", "1 a.test/a.png"}
    patch, _ = patches.start(place.database, 1, patches.Wanted(), "us")
    place.serve(lambda: closing.is_done(place.database, patch), fires=False)
    assert shown(place) == {"1 a.test/", "2 a.test/a.png"}


def test_a_test_run_is_shown_only_by_its_job_and_leaves_nothing_when_discarded(place, serve):
    place.apply(NEWS, serve({"/": "front"}))
    place.run("news", is_test=True)
    assert shown(place) == set()
    assert shown(place, job_id=1) == {"1 a.test/"}
    place.cli("run", "discard", 1)
    assert scalars(place.database, "SELECT count(*) FROM entries") == [0]


def test_a_damaged_file_is_named_and_keeps_its_entries(place, serve):
    place.apply(NEWS, serve({"/": "front"}))
    place.run("news")
    before, file = everything(place), next(stored_files.listed(place.database))
    (place.workspace.warcs / file.name).write_bytes(b"not a WARC")
    assert [*filling.rebuild(place.database, place.workspace.storage, None)] == [file.name]
    assert everything(place) == before


def test_a_slow_indexer_cannot_undo_a_later_one(place, serve):
    place.apply(NEWS, serve({"/": "front"}))
    place.run("news")
    slow = stored_files.due(place.database)[0]
    view_of(place)
    with place.database.write() as connection:
        stored_files.make_due(connection, 1)
    assert not entries.replace(place.database, slow.id, slow.due, [])
    assert shown(place) == {"1 a.test/"}
