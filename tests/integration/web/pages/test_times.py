"""Pages write times, and read dates, in the zone that the browser names. The API keeps to UTC."""

import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from harvester.formatting import read_moment

FAR_EAST, FAR_WEST = "Pacific/Kiritimati", "Etc/GMT+12"  # They are 26 hours apart, and so never have the same date.


def in_zone(client, zone):
    client.cookies.set(f"harvester_zone_{client.url.rpartition(':')[2]}", zone)
    return client


def test_reports_and_complaints_count_in_the_users_days(console_on, place, serve):
    place.apply('name = "h"\nseeds = ["http://a.test/"]\n', serve({"/": "page"}))
    place.run("h")
    viewer = console_on(place.database, place.workspace.warcs).client("viewer")
    ended = datetime.fromisoformat(viewer.ask("GET /domains/a.test/report")["jobs"][0]["last"])
    for zone, other in ((FAR_EAST, FAR_WEST), (FAR_WEST, FAR_EAST)):
        day = ended.astimezone(ZoneInfo(zone)).date()
        report, complaint = f"by=day&since={day}&until={day}", f"/complaints?site=a.test&since={day}&until={day}"
        in_zone(viewer, zone)
        assert f'"{day}">{day.day} {day:%b %Y}</time>' in viewer.get(f"/reports?{report}").text
        assert f"\n{day}," in viewer.get(f"/reports.csv?{report}").text
        assert "Job&nbsp;1" in viewer.get(complaint).text
        assert [row["day"] for row in viewer.all_of("/reports", by="day")] == [str(ended.date())]
        in_zone(viewer, other)
        assert "No finished job matches" in viewer.get(f"/reports?{report}").text
        assert "No job sent it a request" in viewer.get(complaint).text


def test_a_block_ends_with_the_users_day_and_messages_and_questions_say_so(console):
    curator, year = in_zone(console.client("curator"), "Asia/Tokyo"), time.gmtime().tm_year + 1
    reason = "<b>see</b> /?at=2027-01-31T12:00Z, sent at 2027-13-45T12:00Z"
    curator.submit("/complaints", action="block", site="a.test", reason=reason, expires=f"{year}-03-04")
    assert curator.all_of("/restraints")[0]["expires"] == f"{year}-03-04T15:00:00.000Z"
    question, refusal = (
        curator.submit("/complaints", action=action, site="a.test", reason="load") for action in ("release", "slow")
    )
    for answer in (curator.get("/complaints", headers={"HX-Request": "true"}), question, refusal):
        assert f'until <time datetime="{year}-03-04T15:00' in answer.text
        assert f">5 Mar {year}, 00:00" in answer.text
        assert "&lt;b&gt;see&lt;/b&gt; /?at=2027-01-31T12:00Z, sent at 2027-13-45T12:00Z" in answer.text


def test_a_zone_that_is_unknown_gives_utc(console):
    viewer = console.client("viewer")
    for zone in ("Etc/Unknown", "Europe", "../../etc/passwd", "zone.tab", "x" * 3000, ""):
        assert "Time zone: UTC" in in_zone(viewer, zone).get("/jobs").text


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Copenhagen", "2027-03-28", 23),
        ("Europe/Copenhagen", "2027-10-31", 25),
        ("America/Santiago", "2024-04-06", 25),
    ],
)
def test_a_day_is_as_long_as_the_clocks_make_it(zone, day, hours):
    assert read_moment(day, ZoneInfo(zone), is_end=True) - read_moment(day, ZoneInfo(zone)) == hours * 3600
    assert read_moment(f"{day}T12:00Z", ZoneInfo(zone), is_end=True) == read_moment(f"{day}T12:00", UTC)
