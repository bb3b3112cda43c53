"""The trap learner on many kinds of site, with a frontier in memory and no network."""

import datetime
import functools

import pytest

from harvester.extract.content.prose import Prose
from harvester.extract.decoding.codings import Decoded
from harvester.policy.traps.fingerprints import Fingerprints
from tests.support import traps
from tests.support.simulation import HOME, simulate
from tests.support.web import Hit, prose

LIMIT = 4000


def crawl_town(part, folder):
    site = traps.town(part)
    return simulate(lambda path: site(Hit(HOME + path, {}, 0, 0)), folder, limit=LIMIT)


@pytest.mark.parametrize(("trap", "kind"), traps.TRAPS.items())
def test_an_endless_space_is_left_and_the_rest_is_kept(tmp_path, trap, kind):
    crawl = crawl_town(trap, tmp_path)
    assert sum(path.startswith("/article") for path in crawl.paths) == 60
    assert sum(path.startswith("/x") for path in crawl.paths) < 450
    assert kind in crawl.kinds


@pytest.mark.parametrize("name", traps.REAL)
def test_what_only_looks_like_a_trap_survives(tmp_path, name):
    assert sum("/item/" in path for path in crawl_town(traps.REAL[name], tmp_path).paths) == traps.SIZE


@pytest.mark.parametrize(("letters", "length"), [("0123456789abcdef", 16), ("abcdefghijklmnop", 8)])
def test_under_ever_new_session_ids_each_page_is_still_fetched(tmp_path, letters, length):
    crawl = crawl_town(functools.partial(traps.sessions, letters, length), tmp_path)
    assert {path.rpartition("/")[2] for path in crawl.paths} >= {f"p{number}" for number in range(traps.SIZE)}
    assert len(crawl.paths) < traps.SIZE + 400
    assert crawl.kinds == {"session id"}


def test_a_dated_archive_is_kept_and_the_empty_days_around_it_are_left(tmp_path):
    real = {f"/x/{datetime.date(2027, 3, 1) - datetime.timedelta(days):%Y/%m/%d}" for days in range(200)}
    crawl = crawl_town(lambda path: traps.calendar_of_days(path) + (prose(path) if path in real else ""), tmp_path)
    assert set(crawl.paths) >= real
    assert len(crawl.paths) < LIMIT


def test_terse_pages_under_wordless_lists_outlast_a_trap_in_their_folder(tmp_path):
    def site(path):
        if path.startswith("/x/help"):
            return traps.growing_path(path)
        if "/item/" in path:
            return traps.page(prose(path, 1))
        first = 40 * int(path.partition("=")[2] or 0)
        items = (f"/x/item/7a0c9e{number}/view" for number in range(first, first + 40))
        return traps.page("", "/x/help/", *items, f"/x/list?page={min(first // 40 + 1, 9)}")

    crawl = crawl_town(site, tmp_path)
    assert sum("/item/" in path for path in crawl.paths) == 400
    assert crawl.kinds == {"growing path"}


@pytest.mark.parametrize("piece", ["<a " + "href=" * 99 + "x" * 1900, "<a href=x>", "<script "])
def test_unfinished_tags_by_the_megabyte_are_read_past(piece):
    text = Prose(Decoded(f'<a href="/a"><b>Light</b>house</a>{piece * (1_000_000 // len(piece))}'.encode()), "")
    assert text.anchors() == [("/a", "light house")]
    assert text.visible[:2] == ["light", "house"]


def test_a_list_of_pages_that_all_say_not_found_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(traps, "SIZE", 1000)
    crawl = crawl_town(traps.listed(lambda number: traps.page(f"Item {number} was not found")), tmp_path)
    assert crawl.kinds == {"soft 404"}
    assert len(crawl.paths) < 600


def test_the_memory_is_bounded_and_keeps_what_recurs():
    memory = Fingerprints()
    assert memory.add("menu")
    mistaken = 0
    for number in range(60_000):
        mistaken += not memory.add(f"word {number}")
        assert number % 100 or not memory.add("menu")
    assert mistaken < 5
    assert len(memory.table) == 65536
    assert "word 59999" in Fingerprints(bytes(memory.table))
    assert "word 0" not in memory
