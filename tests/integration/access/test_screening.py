"""Which whole files hold something hidden."""

import pytest

from harvester.access.gate import Audience
from harvester.errors import StorageError
from harvester.postcrawl.index import filling
from harvester.postcrawl.index.screening import Screen
from harvester.postcrawl.qa import review
from harvester_db.archive import stored_files
from tests.support.indexes import add_rule
from tests.support.web import links

SITE = {"http://a.test/": links("letter"), "http://a.test/letter": "private", "http://b.test/": "other"}


@pytest.fixture
def archive(place, serve):
    """Job 1 has a WARC and an ARC of a.test, and job 2, a test run, has b.test."""
    web = serve(SITE)
    place.apply('name = "a"\nseeds = ["http://a.test/"]\n', web, "set.arc.enabled = true")
    place.apply('name = "b"\nseeds = ["http://b.test/"]\n', web)
    place.run("a")
    place.run("b", is_test=True)
    return place


def screen_of(place, **audience):
    return Screen(place.database, place.workspace.storage, Audience(**audience))


def kept_back(place, **audience):
    screen = screen_of(place, **audience)
    return [file.job_id for file in stored_files.listed(place.database) if screen.holds_hidden(file)]


def test_a_file_is_kept_back_with_the_files_that_repeat_it(archive):
    assert kept_back(archive) == []
    assert stored_files.due(archive.database), "with no rule, nothing is written"
    assert kept_back(archive, harvest_ids=frozenset({1})) == [2, 2]
    review.decide(archive.database, None, 2, "reject", ["b.test"], "", "curator")
    assert kept_back(archive) == [2, 2]
    assert kept_back(archive, is_checking=True) == []
    add_rule(archive.database, "a.test/letter")
    assert kept_back(archive, is_checking=True) == [1, 1, 1]
    assert [entry.url for entry, _ in screen_of(archive).hidden_in_job(1).values()] == ["http://a.test/letter"]


def test_a_file_that_cannot_be_indexed_counts_as_hidden_while_there_are_rules(archive, monkeypatch):
    def unreadable(self, file):
        raise StorageError("the disk is away")

    monkeypatch.setattr(filling._JobEntries, "of_file", unreadable)
    assert kept_back(archive) == []
    add_rule(archive.database, "elsewhere.test")
    assert kept_back(archive) == [1, 1, 1, 2, 2]
    with pytest.raises(StorageError, match="not indexed: the disk is away"):
        screen_of(archive).hidden_in_job(1)
