"""What the scheduler prunes by itself, and what it leaves."""

import time

import pytest
import sqlalchemy as sa

from harvester import services
from harvester.errors import InputError, StorageError
from harvester.planning.domains import registry
from harvester.policy.limits import surplus
from harvester.postcrawl import pruner
from harvester.postcrawl.pruner import Pruner
from harvester.postcrawl.qa import patches, review
from harvester.reports import explain
from harvester.reports.job import pruning as exports
from harvester.services.caller import Caller
from harvester_db.admin import accounts
from harvester_db.planning import jobs
from harvester_db.postcrawl import closing
from harvester_db.reporting import pruning
from tests.support.shifts import new_job, scalars
from tests.support.sites.repository import LIST, Repository
from tests.support.web import Reply, links

SITE = {"/": links("a", "b", "c", "http://elsewhere.test/"), "/a": Reply(status=500), "/b": "b", "/c": "c"}
NEWS = 'name = "news"\nseeds = ["http://a.test/"]\nactive = false\n'


def age(place, days):
    for change in ("jobs SET ended_at = ended_at", "verdicts SET at = at"):
        place.database.write_one(sa.text(f"UPDATE {change} - {days * 86400}"))


def stages_after_pruning(place):
    worker = Pruner(place.database, lambda: place.workspace.storage, place.workspace.folder)
    while worker.prune_next():
        pass
    return scalars(place.database, "SELECT pruning FROM jobs ORDER BY id")


def audited(place):
    entries = accounts.events(place.database, None, 100)
    return sorted(entry.text.partition(",")[0] for entry in entries if entry.user_name == "the scheduler")


def test_a_job_waits_for_its_patches_and_verdicts_and_then_keeps_its_answers(place, serve):
    place.apply(NEWS, serve(SITE), patience=0)
    place.run("news")
    age(place, 89)
    assert stages_after_pruning(place) == [None]

    age(place, 2)
    patch, _ = patches.start(place.database, 1, patches.Wanted(), "us")
    age(place, 91)
    assert stages_after_pruning(place) == [None, None]
    assert exports.prune(place.database, place.workspace.storage, place.folder, 1, True) is None

    place.serve(lambda: closing.is_done(place.database, patch), fires=False)
    assert exports.prune(place.database, place.workspace.storage, place.folder, patch, True) is None
    assert stages_after_pruning(place) == [None, None]
    age(place, 91)
    review.decide(place.database, None, 1, "accept", [], "", "us")
    assert stages_after_pruning(place) == [None, None]

    def answers():
        storage = place.workspace.storage
        [refused] = explain.explain(place.database, storage, "http://elsewhere.test/", 1, 1)
        return [*review.listed(place.database, storage, 1)], refused.verdict, refused.why

    before = answers()
    assert [miss["url"] for miss in before[0]] == ["http://a.test/a"]
    age(place, 91)
    assert stages_after_pruning(place) == ["done", "done"]
    assert answers() == before
    assert audited(place) == ["pruned job 1", "pruned job 2"]


def test_explain_names_the_quota_at_every_stage_of_pruning(place, serve, monkeypatch):
    monkeypatch.setattr(surplus, "MARGIN", 2)
    web = serve({"/": links(*(f"p{number}" for number in range(20)))})
    place.apply(NEWS, web, "objects_per_domain = 2")
    place.run("news")

    def answer(url):
        [found] = explain.explain(place.database, place.workspace.storage, url, 1, 1)
        return found.verdict, found.why

    listed, unlisted = answer("http://a.test/p2"), answer("http://a.test/p19")
    assert listed[0] == unlisted[0] == "parked"
    age(place, 91)
    assert stages_after_pruning(place) == ["frontier-kept"]
    assert (answer("http://a.test/p2"), answer("http://a.test/p19")) == (listed, unlisted)
    place.run("news")
    assert stages_after_pruning(place) == ["done", None]
    assert answer("http://a.test/p2") == listed
    assert "has reached its quota (object-limit)" in answer("http://a.test/p19")[1]
    assert answer("http://b.test/")[1] == "the job is pruned"


def test_a_pruned_capture_takes_no_date_from_the_url_that_has_its_rows_id(place, serve):
    def listing(year):
        entry = f"<url><loc>http://a.test/story</loc><lastmod>{year}-01-01T12:00:00Z</lastmod></url>"
        return Reply(f"<urlset>{entry}</urlset>", kind="text/xml")

    web = serve({"/": links("list"), "/list": listing(2020), "/story": "first"})
    place.apply(NEWS, web, "set.dedup.only_new = true")
    place.run("news")
    age(place, 91)
    assert stages_after_pruning(place) == ["done"]
    # A site that is wrong about its time zone dates an edit in the future.
    web.site |= {"/list": listing(time.gmtime().tm_year + 1), "/story": "edited"}
    place.run("news")
    assert web.paths.count("/story") == 2


def test_only_the_latest_run_keeps_its_frontier_and_cookies(place, serve):
    web = serve({"/": Reply(links("a", "b", "c").body, headers={"Set-Cookie": "seen=1; Max-Age=99999999"})})
    place.apply(NEWS, web, "objects_per_domain = 2\nset.http.keep_cookies = true")
    place.run("news")
    age(place, 91)
    assert stages_after_pruning(place) == ["frontier-kept"]
    web.hits.clear()
    place.run("news")
    assert next(hit for hit in web.hits if hit.path == "/").headers["cookie"] == "seen=1"
    assert stages_after_pruning(place) == ["done", None]
    assert scalars(place.database, "SELECT job_id FROM urls UNION SELECT job_id FROM domains") == [2]


def test_a_step_keeps_its_frontier_while_a_later_one_may_go_on_from_it(place, serve):
    web = serve(SITE | {"/a": "a"})
    registry.import_bytes(place.database, b"a.test", "list", None)
    place.apply('name = "one"\nkind = "snapshot"\n', web, "objects_per_domain = 2")
    place.apply('name = "two"\nkind = "snapshot"\ncontinues = "one"\n', web, "objects_per_domain = 3")
    place.run("one")
    age(place, 91)
    assert stages_after_pruning(place) == ["frontier-kept"]
    assert place.run("two").objects == 1
    place.run("one")
    assert stages_after_pruning(place) == ["frontier-kept", None, None]
    place.run("two")
    assert stages_after_pruning(place) == ["done", None, None, None]


def test_a_repositorys_document_that_failed_is_asked_for_again_after_pruning(place, serve):
    repository = Repository(a="2020-01-01")
    web = serve(lambda hit: Reply(status=500) if hit.path == "/a" else repository(hit))
    place.apply(f'name = "papers"\nseeds = ["{LIST}"]\n', web, patience=0)
    place.run("papers")
    age(place, 91)
    assert stages_after_pruning(place) == ["done"]
    place.run("papers")
    assert repository.asked_since == [None, None]


def test_a_frontier_that_was_half_dropped_is_never_kept(place, serve, monkeypatch):
    place.apply(NEWS, serve(SITE), "objects_per_domain = 2", patience=0)
    place.run("news")
    monkeypatch.setattr(pruning, "_delete", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        exports.prune(place.database, place.workspace.storage, place.folder, 1, True)
    monkeypatch.undo()
    assert stages_after_pruning(place) == ["done"]


def test_captures_are_read_whole_although_the_job_is_pruned_meanwhile(place, serve, monkeypatch):
    monkeypatch.setattr(pruning, "PAGE", 2)
    place.apply(NEWS, serve(SITE), patience=0)
    place.run("news")
    whole = [row["url"] for row in exports.captures(place.database, place.workspace.storage, 1)]
    rows = exports.captures(place.database, place.workspace.storage, 1)
    first = next(rows)
    age(place, 91)
    assert stages_after_pruning(place) == ["done"]
    assert [row["url"] for row in (first, *rows)] == whole


def test_two_schedulers_leave_one_audit_entry_and_a_failure_waits(place, serve, monkeypatch, caplog):
    place.apply(NEWS, serve(SITE), patience=0)
    place.run("news")
    age(place, 91)

    def no_archive():
        raise StorageError("the archive is away")

    stuck = Pruner(place.database, no_archive, place.folder)
    assert [stuck.prune_next(), stuck.prune_next()] == [True, False]
    assert "job 1 could not be pruned: the archive is away" in caplog.text
    assert jobs.get(place.database, 1).pruning is None

    end = pruning.end

    def overtaken(*given):
        monkeypatch.undo()
        stages_after_pruning(place)
        end(*given)

    monkeypatch.setattr(pruning, "end", overtaken)
    assert stages_after_pruning(place) == ["done"]
    assert audited(place) == ["pruned job 1"]


def test_a_workspaces_scheduler_prunes_harvests_but_no_crawl_or_test_run(place, serve, monkeypatch):
    monkeypatch.setattr(pruner, "_LOOK_EVERY", 0.05)
    place.apply(NEWS, serve(SITE), patience=0)
    jobs.finish(place.database, new_job(place.database, ["http://a.test/"]), lambda _: "cancelled")
    place.run("news", is_test=True)
    place.run("news")
    age(place, 91)
    services.archive.set_auto_pruning(Caller(place.database), "OFF")
    assert stages_after_pruning(place) == [None, None, None]
    services.archive.set_auto_pruning(Caller(place.database), "30d")
    place.serve(lambda: audited(place))
    assert stages_after_pruning(place) == [None, None, "done"]


@pytest.mark.parametrize("text", ["30", "soon", "", "-1d", "inf"])
def test_a_doubtful_time_changes_nothing(place, text):
    with pytest.raises(InputError, match="a duration with its unit"):
        services.archive.set_auto_pruning(Caller(place.database), text)
    assert pruning.automatic_age(place.database) == pruning.USUAL_AGE


def test_a_new_database_prunes(database):
    assert pruning.automatic_age(database) == 90 * 86400
    assert pruning.due(database) == []
