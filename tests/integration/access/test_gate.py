"""What withdrawals, embargoes and rejections hide."""

from datetime import datetime

import pytest
import sqlalchemy as sa

from harvester.errors import NotFound
from harvester.postcrawl.index.view import Selection
from harvester.postcrawl.qa import review
from harvester_db.access import rules
from tests.support.indexes import add_rule, shown, view_of
from tests.support.samples import foreign
from tests.support.web import Reply, links, prose, redirect

DAY = 86400
LETTER = Reply(prose("letter", 400), kind="text/plain")
SITE = {
    "a.test/": links("letter", text='<link rel="stylesheet" href="http://cdn.test/s.css">'),
    "a.test/letter": LETTER,
    "b.test/": redirect("http://new.test/"),
    "new.test/": Reply('<img src="http://cdn.test/b.png">'),
    "cdn.test/s.css": Reply("p {}", kind="text/css"),
    "cdn.test/b.png": Reply("png", kind="image/png"),
    "c.test/": LETTER,
}
OF_A = ("a.test/", "a.test/letter", "cdn.test/s.css")
OF_B = ("b.test/", "new.test/", "cdn.test/b.png")


def of_job(job, *urls):
    return {f"{job} {url}" for url in urls}


@pytest.fixture
def archive(place, serve):
    """Jobs 1 and 2 are runs of one harvest, 10 days ago and now. Job 3 has the letter again under another URL."""
    web = serve(lambda hit: SITE.get(hit.host + hit.path, Reply(status=404)))
    place.apply('name = "news"\nseeds = ["http://a.test/", "http://b.test/"]\nactive = false\n', web)
    place.apply('name = "other"\nseeds = ["http://c.test/"]\nactive = false\n', web, 'set.dedup.match = "digest"')
    for name in ("news", "news", "other"):
        place.run(name)
    assert shown(place) == of_job(1, *OF_A, *OF_B) | of_job(2, *OF_A, *OF_B) | {"3 c.test/"}
    of_first_job = "file_id IN (SELECT id FROM files WHERE job_id = 1)"
    place.database.write_one(sa.text(f"UPDATE entries SET time = time - {10 * DAY} WHERE {of_first_job}"))
    return place


def hidden_by(archive, *arguments, **conditions):
    before = shown(archive)
    rule = add_rule(archive.database, *arguments, **conditions)
    hidden = before - shown(archive)
    assert rules.lift(archive.database, [rule.id]) == 1
    assert shown(archive) == before
    return hidden


def test_a_withdrawal_hides_its_dates_and_every_revisit_of_what_it_hides(archive):
    now = view_of(archive).gate.now
    letters = {"1 a.test/letter", "2 a.test/letter", "3 c.test/"}
    assert hidden_by(archive, "https://www.a.test/Letter", "url") == letters
    assert hidden_by(archive, "a.test/letter", until=now - 5 * DAY) == letters
    assert hidden_by(archive, "a.test/letter", since=now - 5 * DAY) == letters - {"1 a.test/letter"}
    assert hidden_by(archive, "a.test/letter", until=now - 20 * DAY) == set()
    assert hidden_by(archive, "a.test/letter", expires_at=now - 1) == set()
    assert hidden_by(archive, "c.test", "domain") == {"3 c.test/"}
    assert hidden_by(archive, "test", "domain", expires_at=now + DAY) == shown(archive)


def test_an_embargo_ends_for_each_capture_and_follows_a_seed_to_other_hosts(archive):
    embargo = {"kind": "embargo", "harvest_id": 1}
    assert hidden_by(archive, "", seconds=5 * DAY, **embargo) == of_job(2, *OF_A, *OF_B)
    assert hidden_by(archive, "b.test/", seconds=20 * DAY, **embargo) == of_job(1, *OF_B) | of_job(2, *OF_B)


def test_a_rejection_hides_the_seed_in_its_own_job_but_no_style_sheet(archive):
    before = shown(archive)
    review.decide(archive.database, None, 1, "reject", [], "", "us")
    assert before - shown(archive) == of_job(1, *OF_A, *OF_B) - {"1 cdn.test/s.css"}
    review.decide(archive.database, None, 1, "accept", ["http://a.test/"], "", "us")
    assert before - shown(archive) == of_job(1, *OF_B)


def test_a_rejection_spares_what_lies_below_another_seed_though_the_rejected_one_reached_it_first(place, serve):
    wanted = ("good.test/logo.png", "good.test/bob/photo.png", "host.test/bob/1.png")
    unwanted = ("good.test/spam/1.png", "host.test/bobby.png", "cdn.test/1.png")
    pictures = "".join(f'<img src="http://{url}">' for url in wanted + unwanted)
    web = serve(lambda hit: Reply(pictures if hit.path == "/spam/" else hit.url))
    seeds = '["http://www.good.test/index.html", "http://good.test/spam/", "http://host.test/bob"]'
    place.apply(f'name = "news"\nseeds = {seeds}\n', web)
    place.run("news")
    before = shown(place)
    assert before > of_job(1, *wanted)
    review.decide(place.database, None, 1, "reject", ["http://good.test/spam/"], "", "us")
    assert before - shown(place) == of_job(1, "good.test/spam/", *unwanted)


def test_a_withdrawal_of_some_dates_hides_revisits_of_an_original_that_only_the_dedup_index_knows(place, serve):
    old = place.folder / "old.warc.gz"
    old.write_bytes(foreign.warc(foreign.response("http://a.test/", LETTER.body.encode(), kind="text/plain")))
    place.apply('name = "news"\nseeds = ["http://a.test/"]\n', serve({"http://a.test/": LETTER}))
    place.cli("dedup", "import", old)
    place.run("news")
    captured_at = datetime.fromisoformat(foreign.OLD).timestamp()
    assert hidden_by(place, "a.test/", until=captured_at + DAY) == {"1 a.test/"}
    assert hidden_by(place, "a.test/", until=captured_at - DAY) == set()


def test_a_curator_who_checks_a_job_is_bound_only_by_withdrawals(archive):
    review.decide(archive.database, None, 1, "reject", [], "", "us")
    add_rule(archive.database, "", kind="embargo", harvest_id=1)
    add_rule(archive.database, "a.test/letter")
    assert shown(archive, job_id=1, is_checking=True) == of_job(1, *OF_A, *OF_B) - {"1 a.test/letter"}


def test_an_open_harvest_plays_its_revisits_of_a_closed_one_and_nothing_else_of_it(archive):
    assert shown(archive, harvest_ids=frozenset()) == set()
    view = view_of(archive, harvest_ids=frozenset({2}))
    by_url = {entry.url: entry for entry in view.standing(Selection())}
    assert b"".join(view.response(by_url["http://c.test/"], 10**6, archive.folder).payload()) == LETTER.body.encode()
    with pytest.raises(NotFound):
        view.response(by_url["http://a.test/letter"], 10**6, archive.folder)
