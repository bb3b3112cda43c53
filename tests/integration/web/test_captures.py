"""A URL's history, from the command line, the API and the console."""

import re

import pytest
import sqlalchemy as sa

from tests.support.indexes import add_rule, view_of
from tests.support.web import Reply, links

MARCH_2020, DAY = 1583020800, 86400


@pytest.fixture
def archive(place, serve):
    """Four runs, a day apart but for the last, a year later. The page says one, one, two, one."""
    site = {"/": links("page", "pages/1", "http://sub.a.test/"), "/pages/1": "other"}
    web = serve(lambda hit: site.get(hit.path, Reply(status=404)))
    for name in ("news", "other"):
        place.apply(f'name = "{name}"\nseeds = ["http://a.test/"]\nactive = false\n', web)
    for name, text in (("news", "one"), ("news", "one"), ("news", "two"), ("other", "one")):
        site["/page"] = text * 500
        place.run(name)
    view_of(place)
    for job, days in ((1, 0), (2, 1), (3, 2), (4, 365)):
        its = f"file_id IN (SELECT id FROM files WHERE job_id = {job})"
        place.database.write_one(sa.text(f"UPDATE entries SET time = {MARCH_2020 + days * DAY} WHERE {its}"))
    return place


def test_the_command_lists_by_reach_dates_and_harvest(archive):
    def listed(*words):
        return [(found["job"], found["unchanged"]) for found in archive.json("captures", *words)]

    def urls(*words):
        return {found["url"] for found in archive.json("captures", *words) if "robots" not in found["url"]}

    assert listed("https://WWW.a.test/page") == [(1, False), (2, True), (3, False), (4, False)]
    assert listed("a.test/page", "--since", "2020-03-02", "--until", "2020") == [(2, True), (3, False)]
    assert listed("a.test/page", "--harvest", "other") == listed("a.test/page", "--job", 4) == [(4, False)]
    assert listed("a.test/nothing") == []
    assert urls("a.test/page*") == {"http://a.test/page", "http://a.test/pages/1"}
    assert urls("*.a.test") - urls("a.test", "--match", "prefix") >= {"http://sub.a.test/"}
    assert re.search(r"2020-03-02T00:00:00Z +200 +2 +news +unchanged", archive.cli("captures", "a.test/page").stdout)
    assert "is not a date" in archive.cli("captures", "a.test", "--since", "March", status=2).stderr

    add_rule(archive.database, "a.test/page", "url", since=MARCH_2020 + 2 * DAY)
    assert listed("a.test/page") == [(1, False), (2, True)]
    causes = [found["hidden"] for found in archive.json("captures", "a.test/page", "--hidden")]
    assert causes == [None, None, "withdrawn", "withdrawn"]


def test_the_api_pages_through_the_same_and_the_calendar_marks_unchanged_days(archive, console_on):
    viewer = console_on(archive.database, archive.workspace.warcs).client("viewer")
    assert viewer.all_of("/captures", url="*.a.test", limit=3) == archive.json("captures", "*.a.test")
    assert "only a curator" in viewer.ask("GET /captures", url="a.test", hidden=True, status=400)

    def days(**asked):
        text = viewer.get("/captures", params={"url": "a.test/page", **asked}).text
        return re.findall(r'<a class="(\w+)" href="[^"]*day=([\d-]+)', text), text.count('href="/replay?')

    assert days() == ([("changed", "2021-03-01")], 1)
    in_2020 = [("changed", "2020-03-01"), ("unchanged", "2020-03-02"), ("changed", "2020-03-03")]
    assert days(year=2020) == (in_2020, 3)
    assert days(day="2020-03-02") == (in_2020, 1)
    viewer.cookies.set(f"harvester_zone_{viewer.url.rpartition(':')[2]}", "America/New_York")
    assert days(year=2020)[0][0] == ("changed", "2020-02-29")
