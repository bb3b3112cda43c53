"""The trap learner on many kinds of site, with a frontier in memory and no network.

The sites that take longer are in integration/engine/links/test_trap_learner.py.
"""

import pytest

from harvester.extract.content.prose import Prose
from harvester.extract.decoding.codings import Decoded
from harvester.policy.traps.fingerprints import Fingerprints
from tests.support.simulation import simulate_town
from tests.support.sites import traps


@pytest.mark.parametrize(("trap", "kind"), traps.TRAPS.items())
def test_an_endless_space_is_left_and_the_rest_is_kept(tmp_path, trap, kind):
    crawl = simulate_town(trap, tmp_path)
    assert sum(path.startswith("/article") for path in crawl.paths) == 60
    assert sum(path.startswith("/x") for path in crawl.paths) < 450
    assert kind in crawl.kinds


@pytest.mark.parametrize("name", traps.QUICK_TO_CRAWL)
def test_what_only_looks_like_a_trap_survives(tmp_path, name):
    assert sum("/item/" in path for path in simulate_town(traps.REAL[name], tmp_path).paths) == traps.SIZE


@pytest.mark.parametrize("piece", ["<a " + "href=" * 99 + "x" * 1900, "<a href=x>", "<script "])
def test_unfinished_tags_by_the_megabyte_are_read_past(piece):
    text = Prose(Decoded(f'<a href="/a"><b>Light</b>house</a>{piece * (1_000_000 // len(piece))}'.encode()), "")
    assert text.anchors() == [("/a", "light house")]
    assert text.visible[:2] == ["light", "house"]


def test_a_list_of_pages_that_all_say_not_found_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(traps, "SIZE", 1000)
    crawl = simulate_town(traps.listed(lambda number: traps.page(f"Item {number} was not found")), tmp_path)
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
