"""What each form of the console does, with good and with bad input."""

import csv
import html
import re
import unicodedata
from urllib.parse import quote, unquote

import pytest

from harvester.archive.recovery import recover
from harvester.planning.harvests import firing
from harvester.planning.templates import Store
from harvester.postcrawl.closing.closer import Closer
from harvester.template import load
from harvester_db.planning import jobs
from tests.support.console import PASSWORD


class FormUser:
    def __init__(self, client):
        self.ask, self.all_of, self.get = client.ask, client.all_of, client.get
        self._client, self._csrf = client, client.csrf

    def post(self, path, file=None, **fields):
        return self._client.post(
            path, data={"csrf": self._csrf, **fields}, files=file and {"file": file}, headers={"HX-Request": "true"}
        )

    def does(self, path, **fields):
        """What it is told: beside the form, or else on the page that it is sent to."""
        answer = self.post(path, **fields)
        assert answer.status_code == 200, answer.text
        self.sent_to = answer.headers.get("HX-Redirect")
        return words(answer) or "".join(unquote(value) for value in answer.cookies.values())

    def fails(self, path, status=400, **fields):
        answer = self.post(path, **fields)
        assert answer.status_code == status, answer.text
        assert not re.search(r"--\w|harvester \w+ \w", words(answer)), "a curator has no terminal"
        return words(answer)


def words(answer):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", answer.text)).split())


@pytest.fixture
def curator(console):
    return FormUser(console.client("curator"))


def test_a_new_harvest_is_checked_tried_and_saved_as_it_was_chosen(curator, console):
    sheet = "Subject;URL\nNews;a.test/news/\nSum;=1+1\nNews;a.test/news/\n"
    form = {"name": "Valg på Fyn", "seeds": sheet, "scope": "path", "every": "1d", "timezone": "Europe/Copenhagen"}
    assert "1 rejected 1 new 1 duplicate" in curator.does("/new", do="check", **form)
    _, rejected = csv.reader(curator.post("/new", do="rejects", **form).content.decode("utf-8-sig").splitlines())
    assert rejected[1:3] == ["3", "'=1+1"]
    curator.ask("PUT /trap-lists/ours", ".*/print")
    curator.ask("PATCH /domains/a.test", {"add_traps": [".*/share"]})
    for end, said in {"news/1": "accepted", "sport": "outside", "news/print": "trap", "news/share": "trap"}.items():
        assert said in curator.does("/new", do="try", url=f"a.test/{end}", **form)
    for change, said in (
        ({"seeds": " "}, "Paste some seeds"),
        ({"seeds": "sftp://a.test/"}, "None of the rows"),
        ({"column": "Link"}, "the seed column must be one of"),
        ({"name": ""}, "Give the harvest a name"),
        ({"name": "a/b"}, "Name: must be"),
        ({"objects_per_domain": "many"}, "Most URLs from a domain: must be"),
        ({"do": "try", "url": "a.test", "time_limit": "0"}, "Longest time: must be"),
        ({"timezone": "../Fyn"}, "Time zone: must be"),
        ({"start": "2031-01-01T06:00", "end": "2030-01-01"}, "When: its end"),
        ({"template": "gone"}, "no such template"),
    ):
        assert said in curator.fails("/new", **{"do": "save"} | form | change)
    assert curator.all_of("/harvests") == []

    chosen = {"browser": "true", "bytes_per_domain": "5 MB", "contact": "web@library.test", "start": "2031-01-01T06:00"}
    assert "without its 1 rejected row" in curator.does("/new", do="save", **form, **chosen)
    page = curator.sent_to
    assert "already" in curator.fails("/new", 409, do="save", **form)
    assert "1 seed added, 1 known" in curator.does(f"{page}/seeds", seeds="b.test\na.test/news/")
    assert "sftp" in curator.fails(f"{page}/seeds", seeds="sftp://a.test/")
    assert [seed["metadata"] for seed in curator.all_of(f"{page}/seeds")] == [{"Subject": "News"}, {}]
    harvest = curator.ask(f"GET {page}")
    assert harvest["channel"] == "browser"
    assert harvest["next_firings"][0][:16] == "2031-01-01T05:00"
    curator.does(f"{page}/actions/run")
    template = load.from_stored(jobs.template(console.database, 1))
    assert curator.sent_to == "/jobs/1"
    assert curator.ask("GET /jobs/1")["channel"] == "browser"
    assert template.renders is True
    assert template.scope.kind == "path"
    assert template.quota.domain.bytes == 5_000_000
    assert template.http.contact == "web@library.test"
    assert "has not ended" in curator.fails(f"{page}/actions/run")

    curator.ask("POST /submissions", {"seeds": ["c.test"], "settings": {"browser.enabled": True}})
    firing.fire_due(console.database)
    assert curator.ask("GET /jobs/2")["channel"] == "browser"


def test_a_harvest_is_tested_switched_mapped_and_edited(curator, console):
    assert "switched off" in curator.does("/new", do="test", name="h", seeds="a.test")
    assert curator.ask("GET /jobs/1")["test"] is True
    assert curator.ask("GET /harvests/h")["active"] is False
    assert "has not ended" in curator.fails("/runs/1/actions/discard")
    for action, state in (("pause", "paused"), ("resume", "running"), ("cancel", "cancelled")):
        curator.does(f"/runs/1/actions/{action}")
        assert curator.ask("GET /runs/1")["state"] == state
    assert "has ended" in curator.fails("/runs/1/actions/pause")
    Closer(console.database, console.site.storage, console.site.folder, "disk").close(1)
    recover(console.database, console.site.storage, console.site.folder, "disk")
    assert "discarded" in curator.does("/runs/1/actions/discard")
    assert curator.all_of("/runs") == []
    for action in ("activate", "deactivate"):
        curator.does(f"/harvests/h/actions/{action}")
        assert curator.ask("GET /harvests/h")["active"] == (action == "activate")

    assert "small letters" in curator.fails("/channels", harvest="h", channel="Fast lane")
    curator.fails("/channels", 404, harvest="gone", channel="fast")
    curator.does("/channels", harvest="h", channel=" fast ")
    text = curator.get("/harvests/h/file").text.replace("a.test", "b.test").replace("\n", "\r\n")
    assert "would run as 1 job" in curator.does("/harvests", text=text, dry_run="true")
    assert curator.all_of("/harvests/h/seeds")[0]["url"] == "http://a.test/"
    assert "line 1" in curator.fails("/harvests", text=f"colour = 1\n{text}")
    assert "not both" in curator.fails("/harvests", text=text, file=("h.toml", text))
    question = curator.post("/harvests", file=("h.toml", text))
    assert question.status_code == 409
    assert "seed: http://a.test/" in question.text
    [agreed] = re.findall(r'name="agreed" value="(\w+)"', question.text)
    assert curator.does("/harvests", file=("h.toml", text), agreed=agreed) == "h is updated."
    assert curator.all_of("/harvests/h/seeds")[0]["url"] == "http://b.test/"
    assert curator.ask("GET /harvests/h")["channel"] == "fast"


def test_a_harvests_settings_change_only_what_is_changed(curator):
    def save(**changes):
        """As a browser would: with all that the form shows."""
        text = curator.get("/harvests/h/settings").text
        shown = re.findall(r'<input type="(?!checkbox)[^"]*" name="(\w+)" value="([^"]*)"', text)
        shown += re.findall(r'(?s)<select name="(\w+)">.*?value="([^"]*)" selected', text)
        shown += re.findall(r'name="(browser)" value="(true)" checked', text)
        curator.does("/harvests/h/settings", **dict(shown) | changes)
        return curator.ask("GET /harvests/h")["definition"]

    text = """
        name = "h"
        active = false
        seeds = [{url = "a.test", subject = "News"}]
        traps = [".*two  spaces"]
        template.robots.policy = "ignore"
        schedule = {cron = "0 6 * * *", start = 2031-01-01T06:00:00, end = 2032-01-01T06:00:00Z, runs = 3}
        [options]
        scope = "subdomains"
        delay = 0
        set = {quota.domain.objects = 5, browser.enabled = true, http.referer = false}
    """
    curator.ask("POST /harvests", text)
    before, seeds = curator.ask("GET /harvests/h")["definition"], curator.all_of("/harvests/h/seeds")
    assert save() == before
    assert "Longest time: must be" in curator.fails("/harvests/h/settings", time_limit="long")
    after = save(every="1w", objects_per_domain="", browser="", delay="2", contact="web@library.test")
    assert after["options"] == {
        **{"scope": "subdomains", "delay": "2"},
        "set": {"http": {"referer": False, "contact": "web@library.test"}},
    }
    assert [save(browser=word)["options"]["browser"] for word in ("false", "auto", "true")] == [False, "auto", True]
    assert after["schedule"]["every"] == "1w"
    assert "cron" not in after["schedule"]
    assert after["schedule"]["runs"] == 3
    assert curator.all_of("/harvests/h/seeds") == seeds
    assert curator.ask("GET /harvests/h")["active"] is False
    curator.ask("POST /harvests", f"{text}proxy = 'u:p@p.test:1'")
    assert "holds passwords" in curator.fails("/harvests/h/settings", delay="1")


def test_an_ftp_server_can_be_a_seed(curator):
    curator.does("/new", do="test", name="h", seeds="ftp://a.test/pub/")
    assert "1 seed added" in curator.does("/jobs/1/seeds", text="ftp://b.test/")
    assert curator.ask("GET /jobs/1")["pending"] == 2


def test_a_job_is_steered(curator, console):
    def job(key):
        return curator.ask("GET /jobs/1")[key]

    curator.does("/new", do="test", name="h", seeds="a.test/1\na.test/2\nb.test/1")
    for action, state in (("pause", "paused"), ("resume", "running")):
        curator.does(f"/jobs/1/actions/{action}")
        assert job("state") == state
    assert "Fill in" in curator.fails("/jobs/1/settings", delay=" ")
    assert "Most data from a domain: must be" in curator.fails("/jobs/1/settings", bytes_per_domain="much")
    curator.does("/jobs/1/settings", delay="3", objects_per_domain="7", max_bytes="1GB", time_limit="2h")
    template = load.from_stored(jobs.template(console.database, 1))
    assert template.politeness.delay == 3
    assert template.quota.domain.objects == 7
    assert template.limits.bytes == 10**9
    assert template.limits.time == 7200
    assert "1 seed added, 1 known already. 1 row" in curator.does("/jobs/1/seeds", text="a.test/1\nc.test/1\nsftp://d/")

    for fields, said in (
        ({"pattern": "("}, "("),
        ({"where": "domain", "domain": " "}, "Name the domain"),
        ({"where": "everywhere", "domain": "a.test"}, "can name no job or domain"),
        ({"domain": "a.test/1"}, "more than a domain name"),
    ):
        assert said in curator.fails("/jobs/1/removals", **{"pattern": ".*/1", "apply": "true"} | fields)
    assert "would remove 3 of 4" in curator.does("/jobs/1/removals", pattern=".*/1", domain=" ")
    assert job("pending") == 4
    places = (("job", "", 3), ("job", "b.test", 1), ("domain", " a.test ", 1), ("everywhere", "", 3))
    for number, (where, domain, count) in enumerate(places, 1):
        curator.does("/jobs/1/removals", pattern=".*/1", where=where, domain=domain, apply="true")
        [removal] = curator.all_of("/removals")
        assert job("pending") == 4 - count
        assert bool(removal["job"]) == (where == "job")
        assert (removal["domain"] or "") == domain.strip()
        assert curator.does(f"/jobs/1/removals/{number}/undo").startswith(f"{count} URL")
    for domain, count in ((" ", 3), (" www.a.test ", 1)):
        assert len(curator.ask("GET /jobs/1/frontier", domain=domain)["domains"]) == count
    typed_wrongly = curator.get("/jobs/1", params={"domain": "a.test/1"})
    assert typed_wrongly.status_code == 400
    assert "its domain is a.test" in typed_wrongly.text

    curator.does("/jobs/1/actions/cancel")
    assert "cannot be resumed" in curator.fails("/jobs/1/actions/resume")
    assert "Fetch what it missed" in curator.does("/jobs/1/seeds", text="d.test")
    assert "Most URLs in all" in curator.fails("/jobs/1/settings", max_objects="-1")
    curator.does("/jobs/1/settings", delay="auto")
    assert job("state") == "running"
    assert job("pending") == 5


def test_domains_trap_lists_and_templates_are_kept(curator, console):
    def configuration(name):
        return curator.ask("GET /domains/a.test")["configurations"][name]

    assert "2 domains added, 0 known already. 1 row" in curator.does("/domains", text="www.a.test\nb.test\n!?")
    assert "nothing in it" in curator.fails("/domains", file=("", ""))
    curator.does("/domains/a.test", notes="one\r\ntwo", traps=".*/a\r\n.*/b", alias_of="b.test")
    curator.does("/domains/a.test", notes="one\r\ntwo", traps=".*/b\r\n.*/c")
    assert "not registered" in curator.fails("/domains/a.test", alias_of="c.test")
    curator.fails("/domains/a.test", traps="(")
    domain = curator.ask("GET /domains/a.test")
    assert domain["notes"] == "one\ntwo"
    assert domain["traps"] == [".*/b", ".*/c"]
    assert domain["alias_of"] is None

    assert "can run" in curator.does("/templates", file=("slow.toml", "politeness.delay = 9"), check="true")
    curator.ask("GET /templates/slow", status=404)
    assert "line 1" in curator.fails("/templates", file=("slow.toml", "politeness.delay = 'long'"))
    assert "name must be" in curator.fails("/templates", file=("slow.toml", "politeness.delay = 9"), name="../up")
    for version in (1, 2):
        assert f"slow, version {version}" in curator.does("/templates", file=("slow.toml", "politeness.delay = 9"))

    path = "/domains/a.test/configurations"
    for name in ("default", "deep"):
        form = {"configuration": name, "template": "slow@1", "objects": "5", "size": "2MB", "seeds": "a.test/deep"}
        curator.does(path, **form, make_default="true")
        assert [configuration(name)[key] for key in ("objects", "bytes")] == [5, 2_000_000]
        assert configuration(name)["seeds"] == ["http://a.test/deep"]
        assert '"slow@1" selected' in curator.get("/domains/a.test").text
        assert "Most URLs: must be" in curator.fails(path, **form | {"objects": "few"})
        assert "another domain" in curator.fails(path, **form | {"seeds": "b.test"})
        curator.does(path, configuration=name)
        assert [configuration(name)[key] for key in ("objects", "template", "seeds")] == [None, "", ["http://a.test/"]]
    assert curator.ask("GET /domains/a.test")["default"] == "deep"

    Store(console.database).save("ours", b"logins = {host = 'a.test', user = 'u', password = 'p'}", "", None, True)
    assert "holds passwords" in curator.fails(path, template="ours")

    assert "1 pattern stored. 1 line left out" in curator.does("/trap-lists", file=("nas.txt", ".*a&amp;b\n("))
    assert "no patterns" in curator.fails("/trap-lists", name="nas", text="(")
    assert "Name: must be" in curator.fails("/trap-lists", text=".*")
    curator.does("/trap-lists/nas", active="false")
    trap_list = curator.ask("GET /trap-lists/nas")
    assert trap_list["active"] is False
    assert trap_list["patterns"] == [".*a&b"]


def test_users_their_passwords_and_their_tokens_are_managed(console):
    admin, client = FormUser(console.client("admin")), console.client()

    def signs_in(password):
        return client.post("/sign-in", data={"name": "new", "password": password}).status_code == 303

    assert "characters" in admin.fails("/users", name="new", password="short")
    assert "letters" in admin.fails("/users", name="a/b", password=PASSWORD)
    admin.does("/users", name=" New ", role="curator", password=PASSWORD)
    assert "already" in admin.fails("/users", 409, name="new", password=PASSWORD)
    assert signs_in(PASSWORD)
    user = FormUser(client)
    user.fails("/account/tokens", name="script", days="0")
    client.headers["Authorization"] = f"Bearer {user.does('/account/tokens', name='script', days='2').split()[-1]}"
    [token] = user.all_of("/tokens")
    assert user.ask("GET /me")["role"] == "curator"
    assert token["expires"]
    user.does(f"/account/tokens/{token['id']}/revoke")
    user.ask("GET /me", status=401)

    other = PASSWORD.upper()
    assert "differ" in user.fails("/account/password", current=PASSWORD, password=other, again=PASSWORD)
    assert "wrong" in user.fails("/account/password", current=other, password=other, again=other)
    user.does("/account/password", current=PASSWORD, password=other, again=other)
    assert user.get("/").status_code == 303
    assert signs_in(PASSWORD) is False
    assert signs_in(other) is True
    admin.does("/users/new", role="viewer", active="true", password=PASSWORD)
    assert signs_in(PASSWORD) is True
    assert user.get("/new").status_code == 403
    admin.does("/users/new", role="viewer")
    assert not signs_in(PASSWORD)
    assert "only admin" in admin.fails("/users/admin", role="admin")


@pytest.mark.parametrize(
    ("path", "kept"),
    [
        ("/complaints?site=a.test&since=2026-02-01&until=2026-01-01", "2026-02-01"),
        ("/explain?url=/news/1", "/news/1"),
        ("/reports?since=soon", "soon"),
    ],
)
def test_a_search_that_is_refused_keeps_its_form(curator, path, kept):
    answer = curator.get(path)
    assert answer.status_code == 400
    assert f'value="{kept}"' in answer.text
    assert answer.text.count('role="alert">') == 1


def test_a_missing_page_has_the_navigation_for_those_who_are_signed_in(curator, console):
    assert 'href="/harvests"' in curator.get("/nowhere").text
    assert 'href="/harvests"' not in console.client().get("/nowhere").text


def test_what_cannot_be_meant_is_refused_in_a_form_and_stays_allowed_in_the_api(curator):
    for change, said in (
        ({"objects_per_domain": "0"}, "Most URLs from a domain: must be above 0"),
        ({"bytes_per_domain": "0 MB"}, "Most data from a domain: must be above 0"),
        ({"time_limit": "30"}, "with its unit"),
        ({"contact": "call me"}, "Contact address: must be"),
        ({"every": "1w", "end": "2020-01-01"}, "never run"),
        ({"start": "2019-01-01T06:00", "end": "2020-01-01"}, "never run"),
    ):
        assert said in curator.fails("/new", do="save", name="h", seeds="a.test", **change)
    curator.does("/new", do="test", name="h", seeds="a.test", bytes_per_domain="0.5 GB", delay="0")
    assert "above 0" in curator.fails("/jobs/1/settings", max_objects="0")
    curator.ask("PATCH /domains/a.test", {})
    assert "above 0" in curator.fails("/domains/a.test/configurations", objects="0")
    assert "Expires: must be" in curator.fails("/complaints", action="block", site="a.test", reason="r", expires="30")
    assert curator.ask("POST /domains/a.test/block", {"reason": "r", "expires": "30"})["standing"]


@pytest.mark.parametrize("name", ["Søren Å", "हिन्दी समाचार", "新闻"])
def test_users_and_templates_have_names_in_any_script(console, name):
    admin = FormUser(console.client("admin"))
    admin.does("/users", name=name, password=PASSWORD)
    typed = unicodedata.normalize("NFD", name.upper())
    assert console.client().post("/sign-in", data={"name": typed, "password": PASSWORD}).status_code == 303
    admin.ask(f"PUT /templates/{quote(name)}", "scope.max_hops = 2")
    assert admin.get(f"/templates/{quote(name)}@1/file").text == "scope.max_hops = 2"
    admin.does("/new", do="test", name="h", seeds="a.test", template=name)
    assert load.from_stored(jobs.template(console.database, 1)).name == name


def test_the_audit_log_says_what_changed_from_what_without_secrets(console):
    admin = console.client("admin")
    console.client("viewer")
    text = 'name = "h"\nseeds = ["a.test"]\noptions.delay = {}\noptions.set.http.headers.X-Api-Key = "s3cret{}"'
    for number in (1, 2):
        admin.ask("POST /harvests", text.format(number, number))
    admin.ask("PATCH /users/viewer", {"role": "curator"})
    user, harvest, _ = (entry["text"] for entry in admin.all_of("/audit"))
    assert user == "changed the user viewer (role from viewer to curator)"
    assert harvest == "updated the harvest h (options.delay from 1 to 2)"

    admin.ask("POST /harvests/h/runs", {})
    for line, first, second, said in (
        ("PUT /templates/t", "scope.max_hops = 1", "scope.max_hops = 2", "(scope.max_hops from 1 to 2)"),
        ("PUT /trap-lists/t", ".*/a\n.*/b", ".*/a\n.*/c", "(removed .*/b; added .*/c)"),
        ("PATCH /domains/a.test", {"objects": "5"}, {"objects": "6"}, "a.test (default.objects from 5 to 6)"),
        ("PATCH /jobs/1", {}, {"settings": {"limits.objects": 7}}, "(added limits.objects: 7)"),
        ("POST /domains/a.test/slow", {"reason": "r"}, {"reason": "r", "delay": 20}, "20 s (r); before, it was slowed"),
        ("POST /removals", {"pattern": "a"}, {"pattern": "b", "job": 1, "apply": True}, "URLs that match b from job 1"),
    ):  # fmt: skip
        admin.ask(line, first)
        admin.ask(line, second)
        assert said in admin.all_of("/audit")[0]["text"]
    admin.ask("PUT /templates/t", "logins = {host = 'a.test', user = 'u', password = 's3cret'}")
    assert "s3cret" not in str(admin.all_of("/audit"))


def test_a_tab_that_reloads_into_an_error_leaves_the_notice_for_the_tab_that_acted(curator):
    curator.does("/new", do="save", name="news", seeds="a.test")
    curator.does("/harvests/news/rename", new_name="papers")
    assert curator.get("/harvests/news").status_code == 404
    assert "news is now papers." in words(curator.get(curator.sent_to))
