"""Withdrawing, lifting and opening, through the command line, the API and the console."""

import json

import pytest

from harvester.postcrawl.qa import review
from harvester_db.admin import accounts
from harvester_db.postcrawl import replay_checks
from tests.support.console import agreement
from tests.support.indexes import add_rule, shown
from tests.support.web import links

A = "http://a.test/"
SITE = {
    A: links("letter", "letter?utm_source=x&page=2", "letters"),
    "/letter": "private",
    "/letter?utm_source=x&page=2": "more",
    "/letters": "public",
    "http://www.b.test/": links("http://blog.b.test/"),
    "http://blog.b.test/": "blog",
}


@pytest.fixture
def served(place, serve, console_on):
    """Jobs 1 and 2 are of the harvest a, and job 3 of b."""
    web = serve(SITE)
    place.apply(f'name = "a"\nseeds = ["{A}"]\n', web)
    place.apply('name = "b"\nseeds = ["http://www.b.test/", "http://blog.b.test/"]\n', web)
    for name in "aab":
        place.run(name)
    return console_on(place.database, place.workspace.warcs)


def audited(place):
    return [(event.user_name, event.text) for event in accounts.events(place.database, None, 100)]


def jobs_found(client, url, **headers):
    answer = client.get("/api/captures", params={"url": url}, headers=headers)
    return [capture["job"] for capture in answer.json()["items"]] if answer.ok else answer.status_code


def test_the_command_withdraws_counts_lists_and_lifts(place, served):
    before = shown(place)
    said = place.cli("access", "withdraw", "a.test/letter", "--match", "url", "--reason", "case 7").stdout
    assert said == f"Rule 1 withdraws the URL {A}letter\nIt hides 2 captures of 1 URL\n"
    assert before - shown(place) == {"1 a.test/letter", "2 a.test/letter"}
    made = place.json("access", "withdraw", "a.test/letter", "--reason", "case 8", "--since", "2020", "--until", "9999")
    assert (made["captures"], made["urls"], made["counted_all"]) == (6, 3, True)
    old = place.cli(
        "access", "withdraw", "*.b.test", "--reason", "old", "--until", "2020-01", "--expires", "2099-01-01"
    )
    assert "until 2020-02-01T00:00:00Z, hidden until 2099-01-02T00:00:00Z\nIt hides no capture" in old.stdout
    embargo = add_rule(place.database, "", kind="embargo", harvest_id=2, seconds=366 * 86400)
    assert [rule["id"] for rule in place.json("access", "list")] == [3, 2, 1, embargo.id]
    assert "the harvest b, for 366 days after" in place.cli("access", "list").stdout

    for words, cause in (
        (("lift", "a.test/letter"), "the rules 1, 2 have that address"),
        (("lift", embargo.id), "is an embargo"),
        (("lift", "99"), "no access rule 99"),
        (("lift", "c.test"), "no withdrawal has the address"),
        (("withdraw", "a.test", "--reason", " "), "say why"),
        (("withdraw", "", "--reason", "x"), "not a web address"),
        (("withdraw", "a.test/x", "--match", "domain", "--reason", "x"), "more than a domain"),
        (("withdraw", "a.test", "--reason", "x", "--since", "2021", "--until", "2020"), "is not before"),
        (("withdraw", "a.test", "--reason", "x", "--expires", "2001-01-01"), "expires"),
        (("withdraw", "a.test", "--reason", "x", "--expires", "30"), "with its unit"),
    ):
        assert cause in place.cli("access", *words, status=2).stderr
    place.cli("access", "lift", 2, "--reason", "settled")
    place.cli("access", "lift", "https://www.a.test/letter")
    assert "lifted already" in place.cli("access", "lift", 1, status=2).stderr
    assert {name for name in before - shown(place) if "a.test" in name} == set()
    assert [rule["id"] for rule in place.json("access", "list", "--all") if rule["lifted"]] == [2, 1]
    texts = [text for _, text in audited(place)]
    assert f"withdrew the URL {A}letter, as rule 1 (case 7)" in texts
    assert any(text.startswith("lifted rule 2") and text.endswith("(settled)") for text in texts)


def test_a_curator_withdraws_a_site_from_the_complaints_page_and_lifts_it(place, served):
    curator, before = served.client("curator"), shown(place)
    assert 'value="withdraw"' in curator.get("/complaints?site=www.b.test").text
    done = curator.submit("/complaints", action="withdraw", site="www.b.test", reason="<b>case 9")
    shown_next = curator.get(done.headers["Location"]).text
    assert "It hides 2 captures of 2 URLs" in shown_next
    assert "&lt;b&gt;case 9" in shown_next
    assert before - shown(place) == {"3 www.b.test/"}
    assert audited(place)[0] == ("curator", "withdrew all that begins with http://www.b.test/, as rule 1 (<b>case 9)")
    assert curator.submit("/access/withdrawals", address="a.test", match="domain", reason="x").status_code == 303
    asked = curator.submit("/access/withdrawals/1/lift")
    assert shown(place) == {"3 blog.b.test/"}
    assert curator.submit("/access/withdrawals/1/lift", agreed=agreement(asked)).status_code == 303
    assert shown(place) == {"3 www.b.test/", "3 blog.b.test/"}


def test_a_visitor_gets_only_what_is_open_to_their_address(place, served):
    admin, reader, visitor = served.client("admin"), served.client("reader"), served.client()
    room, away = ({"X-Forwarded-For": address} for address in ("192.0.2.7", "192.0.2.7, 198.51.100.1"))
    assert (jobs_found(reader, A), jobs_found(visitor, A, **room)) == ([1, 2], 401)
    assert reader.get("/").headers["Location"] == "/captures"
    assert "/jobs" not in reader.get(f"/captures?url={A}").text

    assert "192.0.2.0/24" in admin.ask("POST /openings/a", {"networks": ["192.0.2.7/24"]}, status=400)
    assert admin.submit("/openings", harvest="a", addresses="192.0.2.0/24, ::2", reason="room").status_code == 303
    assert (jobs_found(visitor, A, **room), jobs_found(visitor, "b.test", **room)) == ([1, 2], [])
    assert [jobs_found(visitor, A, **away), jobs_found(visitor, A)] == [401, 401]
    assert jobs_found(visitor, A, Authorization="Bearer spent", **room) == 401
    assert visitor.get("/api/captures", params={"url": A, "hidden": True}, headers=room).status_code == 400
    assert "Sign in" in visitor.get(f"/captures?url={A}", headers=room).text
    assert 'href="/captures"' in visitor.get("/sign-in", headers=room).text
    assert visitor.get("/api/jobs", headers=room).status_code == 401

    asked = admin.submit("/openings", harvest="b", everyone="true")
    assert jobs_found(visitor, "b.test") == 401
    admin.submit("/openings", harvest="b", everyone="true", agreed=agreement(asked))
    assert (jobs_found(visitor, "b.test", **away), jobs_found(visitor, A, **away)) == ([3], [])
    assert json.loads(place.cli("access", "close", "a", "--network", "::2", "--json").stdout)[0]["reason"] == "room"
    assert admin.submit("/openings/b/close", network="everyone").status_code == 303
    assert place.cli("access", "close", "a").stdout == "a is closed to visitors\n"
    assert jobs_found(visitor, A, **room) == 401


def test_a_new_harvest_does_not_inherit_the_opening_of_a_deleted_one(console):
    admin = console.client("admin")
    for name in ("old", "new"):
        admin.ask("POST /harvests", f'name = "{name}"\nseeds = ["{A}"]\n[options]\nset.http.contact = "a@b.test"')
        assert admin.ask("GET /openings")["items"] == []
        admin.ask(f"POST /openings/{name}", {"everyone": True})
        admin.ask(f"DELETE /harvests/{name}")


def test_only_an_admin_downloads_a_file_or_a_bag_that_holds_something_hidden(place, served):
    curator, admin = served.client("curator"), served.client("admin")
    add_rule(place.database, f"{A}letter", "url")
    for job, status in ((1, 403), (2, 403), (3, 200)):
        names = [file["name"] for file in admin.all_of(f"/jobs/{job}/files")]
        for path in (*(f"files/{name}" for name in names), "exports/bag"):
            assert [client.get(f"/jobs/{job}/{path}").status_code for client in (curator, admin)] == [status, 200]
    assert admin.get("/api/jobs/1/exports/wacz").headers["X-Records-Left-Out"] == "3"


def test_a_screenshot_is_kept_back_if_it_may_show_something_hidden(place, served):
    def store(job, url, **more):
        result = {"url": url, "seed": url, "is_seed": True, "is_blank": False, "trouble": None, "share": 1}
        result |= {"answered": 1, "failed": [], "analytics_and_adverts": [], **more}
        replay_checks.store(place.database, job, [(result, b"jpeg")], [], 0)

    def seen(client, job):
        [stored], [page] = (
            replay_checks.pages(place.database, job),
            client.ask(f"GET /jobs/{job}/replay-check")["pages"],
        )
        is_given = client.get(f"/jobs/{job}/screenshots/{stored.id}").ok
        assert bool(page["screenshot"]) == is_given
        return is_given

    viewer, curator = served.client("viewer"), served.client("curator")
    store(1, A)
    store(3, "http://blog.b.test/")
    rule = add_rule(place.database, f"{A}letter", "url")
    assert [seen(curator, 1), seen(viewer, 3)] == [False, True]
    store(1, A, newest_rule=rule.id)
    assert seen(viewer, 1)
    review.decide(place.database, None, 1, "reject", ["a.test"], "", "curator")
    assert [seen(viewer, 1), seen(curator, 1)] == [False, True]
