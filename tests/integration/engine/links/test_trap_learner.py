"""The trap learner on simulated sites that take too long for the unit tests."""

import datetime
import functools

import pytest

from tests.support.simulation import LIMIT, simulate_town
from tests.support.sites import traps
from tests.support.web import prose


@pytest.mark.parametrize("name", [name for name in traps.REAL if name not in traps.QUICK_TO_CRAWL])
def test_what_only_looks_like_a_trap_survives(tmp_path, name):
    assert sum("/item/" in path for path in simulate_town(traps.REAL[name], tmp_path).paths) == traps.SIZE


@pytest.mark.parametrize(("letters", "length"), [("0123456789abcdef", 16), ("abcdefghijklmnop", 8)])
def test_under_ever_new_session_ids_each_page_is_still_fetched(tmp_path, letters, length):
    crawl = simulate_town(functools.partial(traps.sessions, letters, length), tmp_path)
    assert {path.rpartition("/")[2] for path in crawl.paths} >= {f"p{number}" for number in range(traps.SIZE)}
    assert len(crawl.paths) < traps.SIZE + 400
    assert crawl.kinds == {"session id"}


def test_a_dated_archive_is_kept_and_the_empty_days_around_it_are_left(tmp_path):
    real = {f"/x/{datetime.date(2027, 3, 1) - datetime.timedelta(days):%Y/%m/%d}" for days in range(200)}
    crawl = simulate_town(lambda path: traps.calendar_of_days(path) + (prose(path) if path in real else ""), tmp_path)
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

    crawl = simulate_town(site, tmp_path)
    assert sum("/item/" in path for path in crawl.paths) == 400
    assert crawl.kinds == {"growing path"}
