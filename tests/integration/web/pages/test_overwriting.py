"""Nothing that somebody has stored is replaced or ended unseen."""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from harvester.browser import chromium as browser
from harvester.planning.harvests import firing
from harvester.planning.templates import Store
from tests.integration.web.pages.test_forms import FormUser, words
from tests.support.console import PASSWORD, agreement

HARVEST = 'name = "h"\nseeds = ["a.test"]\n'

on_a_workspace = pytest.mark.parametrize("empty_database", ["sqlite"], indirect=True)


@pytest.fixture
def client(console_on, database):
    return console_on(database).client("admin")


@pytest.fixture
def admin(client):
    return FormUser(client)


def revisions(user, path, of_buttons=False):
    """Those of a page's forms, or else those of its lone buttons."""
    forms = re.findall(r"(?s)<form .*?</form>", user.get(path).text)
    wanted = "".join(form for form in forms if form.startswith('<form class="inline"') == of_buttons)
    return re.findall(r'name="revision" value="(\w+)"', wanted)


@on_a_workspace
def test_rows_with_the_same_seed_keep_the_columns_of_all(admin):
    sheet = "URL,From,Note\na.test,Maps,\nb.test,Music,\na.test,Prints,urgent\na.test,Maps,\n"
    admin.does("/new", do="save", name="sheet", seeds=sheet)
    assert admin.all_of("/harvests/sheet/seeds")[0]["metadata"] == {"From": "Maps; Prints", "Note": "urgent"}
    admin.ask("POST /harvests", 'name = "h"\nseeds = [{url = "a.test", by = "Ann"}, {url = "a.test", by = "Bo"}]')
    assert admin.all_of("/harvests/h/seeds")[0]["metadata"] == {"by": "Ann; Bo"}


def test_a_stale_form_does_not_bring_back_a_disabled_admin(admin):
    admin.ask("POST /users", {"name": "bo", "role": "admin", "password": PASSWORD})
    form = {"role": "admin", "active": "true", "password": PASSWORD, "revision": revisions(admin, "/users")[1]}
    admin.ask("PATCH /users/bo", {"role": "viewer", "active": False})
    audit = admin.all_of("/audit")
    asked = admin.post("/users/bo", **form)
    assert "lost role: viewer may sign in: no This would be stored role: admin" in words(asked)
    assert "scrypt" not in asked.text
    assert admin.ask("GET /users/bo")["active"] is False
    assert admin.all_of("/audit") == audit

    admin.ask("PATCH /users/bo", {"role": "curator"})
    asked_again = admin.post("/users/bo", **form, agreed=agreement(asked))
    assert "role: curator" in words(asked_again)
    admin.does("/users/bo", **form, agreed=agreement(asked_again))
    assert admin.ask("GET /users/bo")["role"] == "admin"

    asked = admin.post("/users/admin", role="viewer", active="true")
    assert "your own account" in words(asked)
    assert admin.ask("GET /me")["role"] == "admin"
    admin.does("/users/admin", role="viewer", active="true", agreed=agreement(asked))
    assert admin.ask("GET /me")["role"] == "viewer"


@on_a_workspace
def test_a_harvest_is_replaced_only_as_it_was_seen(admin, database):
    admin.ask("POST /harvests", HARVEST)
    [revision] = revisions(admin, "/harvests/h/definition")
    firing.fire_due(database)
    assert revisions(admin, "/harvests/h/settings") == [revision]
    admin.does("/harvests/h/seeds", seeds="b.test\nc.test")
    assert "lost seed: http://b.test/ seed: http://c.test/" in admin.fails(
        "/harvests", 409, text=HARVEST, revision=revision
    )
    [adding] = revisions(admin, "/harvests")
    assert "would replace the harvest h" in admin.fails("/harvests", 409, text=HARVEST, revision=adding)
    assert len(admin.all_of("/harvests/h/seeds")) == 3

    [revision] = revisions(admin, "/harvests/h/settings")
    admin.does("/harvests/h/settings", objects_per_domain="7", revision=revision)
    assert "lost options.objects_per_domain: 7" in admin.fails(
        "/harvests/h/settings", 409, delay="2", revision=revision
    )
    assert admin.ask("GET /harvests/h")["definition"]["options"] == {"objects_per_domain": "7"}


@on_a_workspace
def test_a_typed_definition_asks_before_it_drops_seeds(admin):
    admin.ask("POST /harvests", HARVEST.replace('"a.test"', '"a.test", "b.test"'))
    form = {"text": HARVEST, "revision": revisions(admin, "/harvests/h/definition")[0]}
    asked = admin.post("/harvests", **form)
    assert "seed: http://b.test/" in words(asked)
    assert len(admin.all_of("/harvests/h/seeds")) == 2
    admin.does("/harvests", **form, agreed=agreement(asked))
    assert len(admin.all_of("/harvests/h/seeds")) == 1


@on_a_workspace
@pytest.mark.parametrize(
    ("line", "doubt"),
    [
        ("options.max_objects = 0", "must be above 0"),
        ("options.set.quota.domain.bytes = '0 MB'", "must be above 0"),
        ("options.set.http.contact = 'call me'", "e-mail or web address"),
        ("schedule = {every = '1d', start = 2001-01-01T00:00:00, end = 2001-02-01T00:00:00}", "never run"),
    ],
)
def test_a_typed_definition_is_questioned_about_what_cannot_be_meant(admin, line, doubt):
    asked = admin.post("/harvests", text=HARVEST + line)
    assert doubt in words(asked)
    assert admin.all_of("/harvests") == []
    admin.does("/harvests", text=HARVEST + line, agreed=agreement(asked))


@on_a_workspace
def test_a_second_webhook_to_one_address_is_asked_about(admin):
    admin.ask("POST /webhooks", {"url": "https://hooks.test/a"})
    assert "each event twice" in admin.fails("/webhooks", 409, url="https://hooks.test/a")
    assert len(admin.all_of("/webhooks")) == 1


def test_a_harvest_is_renamed_with_its_runs_or_copied_without(admin, database):
    admin.ask("POST /harvests", HARVEST)
    firing.fire_due(database)
    assert "Rename or Copy" in admin.fails("/harvests", text=HARVEST.replace('"h"', '"other"'), editing="h")
    admin.does("/harvests/h/rename", new_name="Valg på Fyn")
    admin.does(f"{admin.sent_to}/copy", new_name="copy")
    found = {harvest["name"]: (harvest["active"], harvest["runs"]) for harvest in admin.all_of("/harvests")}
    assert found == {"Valg på Fyn": (True, 1), "copy": (False, 0)}
    assert admin.ask("GET /harvests/Valg%20på%20Fyn")["definition"]["name"] == "Valg på Fyn"
    assert admin.all_of("/harvests/copy/seeds")[0]["url"] == "http://a.test/"
    for action in ("rename", "copy"):
        assert "already" in admin.fails(f"/harvests/copy/{action}", 409, new_name="Valg på Fyn")
        assert "Name: must be" in admin.fails(f"/harvests/copy/{action}", new_name="a/b")

    admin.ask("PATCH /domains/a.test", {})
    snapshot = 'kind = "snapshot"\nactive = false\noptions.set.http.contact = "us@library.test"\n'
    admin.ask("POST /harvests", f'name = "one"\n{snapshot}')
    admin.ask("POST /harvests", f'name = "two"\ncontinues = "one"\n{snapshot}')
    admin.ask("POST /harvests/one/rename", {"name": "first"})
    assert admin.ask("GET /harvests/two")["definition"]["continues"] == "first"


@on_a_workspace
def test_a_template_is_replaced_after_a_question_and_can_be_put_back(admin, database):
    def settings():
        return Store(database).named("default").model_dump(exclude={"name", "version"})

    admin.ask("POST /harvests", HARVEST)
    built_in, upload = settings(), {"file": ("default.toml", "scope.kind = 'path'"), "revision": "none"}
    asked = admin.post("/templates", **upload)
    assert "1 harvest: h. This would be lost scope.kind: " in words(asked)
    assert "stored scope.kind: path" in words(asked)
    assert settings() == built_in
    admin.does("/templates", **upload, agreed=agreement(asked))
    replaced = settings()
    assert replaced != built_in
    assert "The built-in template" in admin.get("/templates/default").text
    for version, expected in (("", built_in), ("1", replaced)):
        asked = admin.post("/templates/default/restore", version=version, revision="none")
        admin.does("/templates/default/restore", version=version, revision="none", agreed=agreement(asked))
        assert settings() == expected
    admin.ask("POST /templates/default/restore", {"version": 9}, 404)


def test_a_trap_list_is_edited_and_is_replaced_or_deleted_only_after_a_question(admin, client):
    [kept] = admin.ask("PUT /trap-lists/ours", ".*a&amp;amp;b")["patterns"]
    assert f"lost {kept}" in admin.fails("/trap-lists", 409, name="ours", text=".*/new", revision="none")
    [revision] = revisions(admin, "/trap-lists/ours")
    assert "line 2" in admin.fails("/trap-lists/ours/patterns", text=f"{kept}\n(", revision=revision)
    admin.does("/trap-lists/ours/patterns", text=f"{kept}\r\n.*/new", revision=revision)
    admin.fails("/trap-lists/ours/patterns", 409, text=kept, revision=revision)
    asked = client.submit("/trap-lists/ours/delete")
    assert '<form method="post" action="/trap-lists/ours/delete"' in asked.text, "it must work without htmx"
    assert admin.ask("GET /trap-lists/ours")["patterns"] == [kept, ".*/new"]
    admin.does("/trap-lists/ours/delete", agreed=agreement(asked))
    assert admin.all_of("/trap-lists") == []


def test_of_the_writers_with_one_etag_only_one_succeeds(client):
    client.ask("POST /harvests", HARVEST)
    client.ask("POST /harvests/h/runs", {})
    client.ask("PATCH /domains/a.test", {})
    client.ask("PUT /trap-lists/ours", ".*/a")
    for path, method, target, body in (
        ("/harvests/h", "POST", "/harvests", HARVEST + 'description = "N"'),
        ("/domains/a.test", "PATCH", "/domains/a.test", '{"notes": "N"}'),
        ("/trap-lists/ours", "PUT", "/trap-lists/ours", ".*/N"),
        ("/templates/default", "PUT", "/templates/default", "scope.max_hops = N"),
        ("/jobs/1", "PATCH", "/jobs/1", '{"settings": {"limits.objects": N}}'),
    ):
        kind = "application/json" if method == "PATCH" else "application/octet-stream"
        headers = {"If-Match": client.get(f"/api{path}").headers["ETag"], "Content-Type": kind}
        with ThreadPoolExecutor(6) as pool:
            sent = [
                pool.submit(client.request, method, f"/api{target}", data=body.replace("N", digit), headers=headers)
                for digit in "123456"
            ]
        assert sorted(answer.result().status_code for answer in sent) == [200, 412, 412, 412, 412, 412], path
    assert client.ask("GET /templates/default")["version"] == 1


def test_in_a_browser_what_was_typed_outlasts_a_question_and_the_saving_of_another_form(console):
    client = console.client("admin")
    client.ask("PATCH /domains/a.test", {"configuration": "deep", "objects": "5"})
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        page = playwright.chromium.launch(executable_path=browser.check(), args=[only_loopback]).new_page()
        expect.set_options(timeout=60_000)
        page.context.add_cookies(
            [{"name": name, "value": value, "url": console.url} for name, value in client.cookies.items()]
        )
        page.goto(f"{console.url}/domains/a.test")
        notes, adding = page.locator("#notes"), page.locator("#new-configuration")
        notes.get_by_label("Notes").fill("mine")
        adding.get_by_text("Add a configuration").click()
        adding.get_by_label("Name").fill("deep")
        adding.get_by_label("Most URLs").fill("9")
        adding.get_by_role("button", name="Save").click()
        expect(adding).to_contain_text("most URLs: 5")
        assert client.ask("GET /domains/a.test")["configurations"]["deep"]["objects"] == 5
        adding.get_by_role("button", name="Replace it").click()
        expect(page.locator("#configuration-deep")).to_contain_text("Saved.")
        expect(page.locator("#configuration-deep").get_by_label("Most URLs")).to_have_value("9")
        expect(notes.get_by_label("Notes")).to_have_value("mine")

        client.ask("PATCH /domains/a.test", {"notes": "theirs"})
        notes.get_by_role("button", name="Save").click()
        expect(notes).to_contain_text("notes: theirs")
        expect(notes.get_by_label("Notes")).to_have_value("mine")
        notes.get_by_role("button", name="Save mine anyway").click()
        expect(notes).to_contain_text("Saved.")
        assert client.ask("GET /domains/a.test")["notes"] == "mine"

        page.goto(f"{console.url}/templates")
        upload = {"name": "default.toml", "mimeType": "text/plain", "buffer": b"scope.max_hops = 1"}
        page.locator("input[type=file]").set_input_files(upload)
        page.get_by_role("button", name="Store").click()
        page.get_by_role("button", name="Replace it").click()
        expect(page.locator("main")).to_contain_text("version 1")


@on_a_workspace
def test_a_second_row_or_sheet_does_not_replace_columns_unseen(admin):
    admin.ask("POST /domains", "URL,From\na.test/maps,Maps\nwww.a.test,Prints\n")
    assert admin.ask("GET /domains/a.test")["metadata"] == {"From": "Maps; Prints"}
    assert "lost a.test, From: Maps; Prints" in admin.fails("/domains", 409, text="URL,From\na.test,Music")
    assert admin.ask("GET /domains/a.test")["metadata"] == {"From": "Maps; Prints"}
    admin.ask("POST /harvests", HARVEST)
    admin.does("/harvests/h/seeds", seeds="URL,From\na.test,Maps")
    asked = admin.post("/harvests/h/seeds", seeds="URL,From\na.test,Prints")
    assert "lost http://a.test/, From: Maps" in words(asked)
    assert admin.all_of("/harvests/h/seeds")[0]["metadata"] == {"From": "Maps"}
    admin.does("/harvests/h/seeds", seeds="URL,From\na.test,Prints", agreed=agreement(asked))
    assert admin.all_of("/harvests/h/seeds")[0]["metadata"] == {"From": "Prints"}


def test_a_harvest_without_runs_is_deleted_whole(admin, database, monkeypatch):
    admin.ask("POST /harvests", HARVEST)
    assert "Delete this harvest" in admin.get("/harvests/h/definition").text
    asked = admin.post("/harvests/h/delete")
    assert "seed: http://a.test/" in words(asked)
    [due] = firing.harvests.due(database)
    admin.does("/harvests/h/delete", agreed=agreement(asked))
    assert admin.all_of("/harvests") == []
    with monkeypatch.context() as slow_scheduler:
        slow_scheduler.setattr(firing.harvests, "due", lambda _: [due])
        assert firing.fire_due(database) is False


def test_a_deleted_harvest_keeps_its_runs_and_frees_its_name(admin, client, database):
    for run, kept_as in ((1, "h (deleted)"), (2, "h (deleted 2)")):
        admin.ask("POST /harvests", HARVEST + "schedule.every = '1h'")
        admin.ask("POST /harvests/h/runs", {"test": run == 2})
        if run == 1:
            assert "has not ended" in admin.fails("/harvests/h/delete")
        admin.does(f"/runs/{run}/actions/cancel")
        asked = admin.post("/harvests/h/delete")
        assert f"Its runs are kept, under {kept_as}" in words(asked)
        admin.does("/harvests/h/delete", agreed=agreement(asked))
        assert [found["run"] for found in admin.all_of("/runs", harvest=kept_as)] == [run]
        assert admin.ask(f"GET /jobs/{run}")["harvest"] == kept_as
        assert f'href="/harvests/{quote(kept_as)}"' in admin.get("/harvests").text
        assert f'href="/runs/{run}"' in admin.get(f"/harvests/{kept_as}").text
    assert admin.all_of("/harvests") == []
    assert firing.harvests.due(database) == []
    assert admin.ask("POST /seed-checks", "a.test")["counts"] == {"new": 1}

    admin.ask("POST /harvests", 'name = "h"\nseeds = ["b.test"]')
    old = f"/harvests/{quote('h (deleted)')}"
    for line, body in ((f"POST {old}/seeds", "c.test"), (f"POST {old}/runs", {}), (f"PATCH {old}", {"active": True})):
        assert "kept only for its runs" in admin.ask(line, body, 404)
    for tab in ("seeds", "settings", "definition"):
        assert client.get(f"{old}/{tab}").headers["Location"] == old
    [seen] = revisions(admin, "/harvests/h/definition")
    admin.ask("POST /harvests/h/rename", {"name": "new"})
    assert "renamed or deleted" in admin.fails("/harvests", 409, text=HARVEST, editing="h", revision=seen)
    assert client.get("/harvests/h", headers={"HX-Request": "true"}).headers["HX-Refresh"] == "true"
    admin.does(f"{old}/copy", new_name="again")
    for name, seed in (("new", "http://b.test/"), ("again", "http://a.test/")):
        assert [found["url"] for found in admin.all_of(f"/harvests/{name}/seeds")] == [seed]
    assert {found["name"] for found in admin.all_of("/harvests", deleted=True)} == {"h (deleted)", "h (deleted 2)"}


@on_a_workspace
def test_a_restraint_is_replaced_only_after_a_question(admin):
    admin.does("/complaints", action="slow", site="a.test", reason="load")
    asked = admin.post("/complaints", action="block", site="a.test", reason="legal")
    assert "(admin: load) Block it" in words(asked)
    assert [restraint["kind"] for restraint in admin.all_of("/restraints")] == ["slow"]
    admin.does("/complaints", site="a.test", reason="legal", agreed=agreement(asked))
    assert "release it first" in admin.fails("/complaints", action="slow", site="a.test", reason="load")
    assert "(admin: legal) Release it" in admin.fails("/complaints", 409, action="release", site="a.test")
    assert [restraint["kind"] for restraint in admin.all_of("/restraints")] == ["block"]


def test_limits_channels_and_switches_are_changed_only_as_they_were_seen(admin):
    admin.ask("POST /harvests", f"{HARVEST}active = false")
    admin.ask("POST /harvests/h/runs", {"test": True})
    admin.ask("PUT /trap-lists/ours", ".*/a")
    assert "Now auto" in admin.get("/jobs/1/changes").text
    for page, path, form, line, theirs, lost in (
        ("/jobs/1/changes", "/jobs/1/settings", {"delay": "1"},
         "PATCH /jobs/1", {"settings": {"politeness.delay": 9}}, "lost politeness.delay: 9"),
        ("/channels", "/channels", {"harvest": "h", "channel": "mine"},
         "PATCH /harvests/h", {"channel": "theirs"}, "lost h: theirs"),
        ("/harvests/h", "/harvests/h/actions/activate", {},
         "POST /harvests", f"{HARVEST}schedule.every = '1h'", "lost active: false"),
        ("/trap-lists", "/trap-lists/ours", {"active": "false"},
         "PUT /trap-lists/ours", ".*/b", "lost switched on"),
    ):  # fmt: skip
        is_switch = page in ("/harvests/h", "/trap-lists")
        [revision] = revisions(admin, page, is_switch)
        admin.ask(line, theirs)
        [current] = revisions(admin, page, is_switch)
        asked = admin.post(path, **form, revision=revision)
        assert lost in words(asked)
        assert revisions(admin, page, is_switch) == [current]
        admin.does(path, **form, revision=revision, agreed=agreement(asked))
        [latest] = revisions(admin, page, is_switch)
        assert latest != current
        admin.does(path, **form, revision=latest)
    assert "Now 1 s" in admin.get("/jobs/1/changes").text


@on_a_workspace
def test_the_question_about_a_template_names_the_harvests_that_reach_it_through_a_domain(admin):
    admin.ask("PUT /templates/ours", "scope.max_hops = 1")
    admin.ask("PATCH /domains/a.test", {"configuration": "deep", "template": "ours"})
    admin.ask("POST /harvests", 'name = "deep"\ndomains = [{name = "a.test", configuration = "deep"}]')
    admin.ask("POST /harvests", 'name = "plain"\ndomains = ["a.test"]')
    admin.ask("POST /harvests", 'name = "all"\nkind = "snapshot"\noptions.set.http.contact = "us@library.test"')
    upload = {"file": ("ours.toml", "scope.max_hops = 2"), "revision": "none"}
    assert "1 harvest: deep." in admin.fails("/templates", 409, **upload)
    admin.ask("PATCH /domains/a.test", {"configuration": "deep", "make_default": True})
    assert "3 harvests: all, deep, plain." in admin.fails("/templates", 409, **upload)
