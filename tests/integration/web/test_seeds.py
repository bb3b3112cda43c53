"""A harvest's seeds and domains are managed on its page, through the API and from the command line."""

import csv
import json
import re

import pytest
import sqlalchemy as sa
from alembic import command as alembic
from playwright.sync_api import expect

from harvester.planning.harvests import firing
from harvester_db import schema
from harvester_db.planning import harvest_seeds, harvests, jobs
from tests.integration.web.pages.test_forms import FormUser, words
from tests.integration.web.pages.test_open_pages import page  # noqa: F401
from tests.integration.web.test_routes import apply_as_operator, store_as_operator
from tests.support.console import agreement
from tests.support.crawling import command

HARVEST = """name = "h"
seeds = [
    { url = "a.test", From = "Maps", Note = "100% sure" },
    { url = "https://blå.test/køb", From = "ÆRØ Library" },
    { url = "http://c.test/a_b", From = "Prints" },
]
"""
A, B, C = "http://a.test/", "https://xn--bl-zia.test/k%C3%B8b", "http://c.test/a_b"
SHEET = 'From,URL,=Note,Password\nMaps,d.test,,\n"=1+1",sftp://e.test/,Ask Bo,s3cret\nPrints,a.test,,\n'
SELECTION = "/harvests/h/seeds/selection"

on_a_workspace = pytest.mark.parametrize("empty_database", ["sqlite"], indirect=True)


@pytest.fixture
def client(console_on, database):
    made = console_on(database).client("admin")
    made.ask("POST /harvests", HARVEST)
    return made


@pytest.fixture
def user(client):
    return FormUser(client)


def stored(user, **parameters):
    return {seed["url"]: seed["metadata"] for seed in user.all_of("/harvests/h/seeds", **parameters)}


def revision_at(user, path, **parameters):
    return re.findall(r'name="revision" value="(\w+)"', user.get(path, params=parameters).text)[-1]


def last_audited(user):
    return user.ask("GET /audit")["items"][0]["text"]


def test_a_search_takes_words_as_people_write_them(user):
    for search, found in {
        "": [A, B, C],
        "ærø": [B],
        "BLÅ.test/KØB": [B],
        "xn--bl": [B],
        "maps a.test": [A],
        "maps prints": [],
        "0%": [A],
        "_": [C],
        "From": [],
        "'\\": [],
    }.items():
        assert list(stored(user, search=search, limit=2)) == found, search
        assert user.ask("GET /harvests/h/seeds", search=search, limit=1)["total"] == len(found)
    assert "1 of 3 seeds" in words(user.get("/harvests/h/seeds", params={"search": "ærø", "after": 50}))


def test_removing_says_what_is_lost_and_asks_again_if_that_changes(user, database):
    asked = user.post(SELECTION, all_matching="true", search="maps", action="remove")
    assert f"lost {A}, From: Maps, Note: 100% sure" in words(asked)
    assert "removed" not in last_audited(user)
    user.ask("POST /harvests/h/seeds", "URL,From\nd.test,Maps")
    again = user.post(SELECTION, all_matching="true", search="maps", agreed=agreement(asked))
    assert "Remove 2 seeds?" in words(again)
    assert len(stored(user)) == 4
    assert user.does(SELECTION, all_matching="true", search="maps", agreed=agreement(again)) == "2 seeds removed."
    assert last_audited(user).startswith(f"removed 2 seeds from the harvest h ({A}, From: Maps")

    assert "no seed http://a.test/" in user.fails(SELECTION, 404, url=[A, B], action="remove")
    assert "no seed or domain left" in user.fails(SELECTION, all_matching="true", action="remove")
    assert "Tick some" in user.fails(SELECTION, action="remove")
    assert "either" in user.ask("POST /harvests/h/seeds/remove", {}, 400)
    firing.fire_due(database)
    assert {seed.url for seed in jobs.plan(database, 1).seeds} == {B, C}


def test_columns_of_many_seeds_are_set_renamed_and_cleared(user):
    assert user.does(SELECTION, url=[B, C], action="set", column=" Note ", value="new") == "2 seeds changed."
    form = {"url": [A, C], "column": "From", "value": "Music"}
    asked = user.post(SELECTION, action="set", **form)
    assert f"lost {A}, From: Maps {C}, From: Prints" in words(asked)
    user.does(SELECTION, agreed=agreement(asked), **form)
    assert "set From to Music, from (http://a.test/, From: Maps" in last_audited(user)
    assert list(stored(user, search="music")) == [A, C]

    assert "already" in user.fails(SELECTION, url=[A], action="rename", column="From", new_name="Note")
    assert "cannot be named url" in user.fails(SELECTION, url=[A], action="rename", column="From", new_name="url")
    assert "change no seed" in user.fails(SELECTION, url=[A], action="clear", column="Nowhere")
    assert "Type a value" in user.fails(SELECTION, url=[A], action="set", column="From")
    assert "control" in user.fails(SELECTION, url=[A], action="set", column="X", value="\x1b")
    change = {"search": "", "rename": {"From": "By"}, "values": {"Note": ""}}
    assert len(user.ask("PATCH /harvests/h/seeds", change | {"dry_run": True})["lost"]) == 3
    assert user.ask("PATCH /harvests/h/seeds", change)["seeds"] == 3
    after = {A: {"By": "Music"}, B: {"By": "ÆRØ Library"}, C: {"By": "Music"}}
    assert stored(user) == after
    user.ask("POST /harvests", user.get("/api/harvests/h/file").text)
    assert stored(user) == after


def test_one_seed_is_replaced_only_as_it_was_seen(user, client, database):
    form = {"url": A, "address": "z.test", "column": ["From", "Note", ""], "value": ["Music", "", ""]}
    revision, etag = revision_at(user, "/harvests/h/seed", url=A), client.get("/api/harvests/h").headers["ETag"]
    user.ask("PATCH /harvests/h/seeds", {"urls": [B], "values": {"Note": "elsewhere"}})
    assert revision_at(user, "/harvests/h/seed", url=A) == revision
    user.ask("PATCH /harvests/h/seeds", {"urls": ["a.test"], "values": {"Due": "May"}})
    assert (
        client.post("/api/harvests/h/seeds/remove", json={"urls": [A]}, headers={"If-Match": etag}).status_code == 412
    )
    asked = user.post("/harvests/h/seed", revision=revision, **form)
    assert "Due: May This would be stored address: http://z.test/" in words(asked)
    assert A in stored(user)

    assert "The address 'sftp" in user.fails("/harvests/h/seed", **form | {"address": "sftp://z.test/"})
    assert "already" in user.fails("/harvests/h/seed", **form | {"address": C})
    assert "Two columns" in user.fails("/harvests/h/seed", **form | {"column": ["X", "X"], "value": ["1", "2"]})
    user.does("/harvests/h/seed", revision=revision, agreed=agreement(asked), **form)
    assert harvests.seeds(database, 1)[0] == ("http://z.test/", True, {"From": "Music"})
    assert "(address from http://a.test/ to http://z.test/; From from Maps to Music" in last_audited(user)


@on_a_workspace
def test_a_sheet_gets_the_same_verdicts_and_download_as_for_a_new_harvest(user):
    checked, download = (user.post("/harvests/h/seeds", do=do, seeds=SHEET) for do in ("check", "rejects"))
    assert checked.text == user.post("/new", do="check", seeds=SHEET).text
    assert "1 rejected 1 new 1 known" in words(checked)
    assert "Ask Bo" in words(checked)
    assert download.content == user.post("/new", do="rejects", seeds=SHEET).content
    names, row = csv.reader(download.content.decode("utf-8-sig").splitlines())
    assert (names[4:], row[2], row[4:]) == (["From", "'=Note"], "sftp://e.test/", ["'=1+1", "Ask Bo"])
    assert "s3cret" not in checked.text + download.text
    assert len(stored(user)) == 3


def test_domains_are_chosen_with_their_configurations(user, database):
    user.ask("PATCH /domains/d.test", {"configuration": "news", "seeds": ["https://d.test/news"]})
    assert '<option value="news">' in user.get("/harvests/h/seeds?part=D.te").text
    revision = revision_at(user, "/harvests/h/seeds", part="d.test")
    user.does("/harvests/h/domains", domain="d.test", configuration="news", revision=revision)
    user.fails("/harvests/h/domains", 409, domain="d.test", revision=revision)
    user.ask("POST /harvests/h/domains", {"domain": "d.test"})
    for domain, configuration, said in [
        ("d.test", "default", "already"),
        ("d.test", "sport", "no configuration named sport"),
        ("e.test", "", "not registered"),
    ]:
        assert said in user.fails("/harvests/h/domains", domain=domain, configuration=configuration)

    asked = user.post("/harvests/h/domains/d.test/remove")
    user.does("/harvests/h/domains/d.test/remove", agreed=agreement(asked))
    assert "removed the domain d.test" in last_audited(user)
    user.ask("POST /harvests/h/seeds/remove", {"search": ""})
    assert "no seed or domain left" in user.fails("/harvests/h/domains/d.test/remove", configuration="news")
    firing.fire_due(database)
    assert [seed.url for seed in jobs.plan(database, 1).seeds] == ["https://d.test/news"]


@on_a_workspace
def test_no_seed_or_domain_is_given_a_stored_secret(user, database):
    store_as_operator(database, "keyed", "scope.kind = 'host'\nhttp.headers.X-Key = 's3cret'")
    user.ask("POST /domains", "theirs.test\nours.test")
    user.ask("PATCH /domains/theirs.test", {"configuration": "own", "template": "default"})
    seeds = "seeds = ['https://a.test/']\n"
    apply_as_operator(database, f"name = 'named'\ntemplate = 'keyed'\n{seeds}")
    apply_as_operator(database, f"name = 'set'\noptions.set.http.headers.X-Key = 's3cret'\n{seeds}")
    for name in ("named", "set"):
        path = f"/harvests/{name}"
        assert "secret headers" in user.fails(f"{path}/seed", url="https://a.test/", address="https://theirs.test/")
        assert "secret headers" in user.fails(f"{path}/seeds", seeds="https://theirs.test/")
        assert "secret headers" in user.fails(f"{path}/domains", domain="theirs.test")
        user.does(f"{path}/seed", url="https://a.test/", address="https://a.test/news")
        assert user.ask(f"GET {path}")["domains"] == []
    assert "secret headers" in user.fails("/harvests/set/domains", domain="theirs.test", configuration="own")
    user.does("/harvests/named/domains", domain="theirs.test", configuration="own")
    assert user.ask("GET /harvests/set")["has_passwords"]

    apply_as_operator(
        database, f"name = 'one'\n{seeds}domains = [{{name = 'ours.test', options.set.http.headers.X = 's3cret'}}]"
    )
    assert "s3cret" not in user.fails("/harvests/one/domains/ours.test/remove", 409)
    assert not user.ask("DELETE /harvests/one/domains/ours.test")["has_passwords"]


def test_seeds_from_before_an_upgrade_are_found(empty_database):
    harvest = """INSERT INTO harvests (kind, active, template, secrets, channel, priority, created_at, scheduled_at)
        VALUES ('selective', true, '{}', '{}', 'c', 0, 0, 0)"""
    seed = "INSERT INTO harvest_seeds (harvest_id, url, scheme_guessed, metadata) VALUES (1, :url, false, :columns)"
    with empty_database.write() as connection:
        alembic.upgrade(schema.alembic_config(connection), "0004")
        connection.execute(sa.text(harvest))
        connection.execute(
            sa.text(seed), [{"url": A, "columns": json.dumps({"From": "Ærø"})}, {"url": B, "columns": None}]
        )
    schema.upgrade(empty_database)
    assert [list(harvest_seeds.matching(empty_database, 1, word)) for word in ("ærø", "blå")] == [[1], [2]]


def test_commands_change_seeds_too(console, crawl):
    console.client("curator").ask("POST /harvests", HARVEST)

    def seed(*arguments, stdin=""):
        done = command("seed", *arguments, "--workspace", crawl.folder, "--json", stdin=stdin)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    assert seed("add", "h", "-", stdin="URL,From\nd.test,Maps")["added"] == 1
    assert seed("set", "h", "--search", "maps", "--column", "Due=May")["seeds"] == 2
    assert seed("remove", "h", "a.test")["seeds"] == 1
    assert seed("list", "h", "--search", "may") == [
        {"url": "http://d.test/", "metadata": {"From": "Maps", "Due": "May"}}
    ]


def test_a_curator_works_through_a_long_list_in_a_browser(page, console, tmp_path):  # noqa: F811
    curator = console.client("curator")
    curator.ask("POST /harvests", HARVEST)
    curator.ask("PATCH /domains/d.test", {"configuration": "news", "objects": "5"})
    sheet = tmp_path / "nominations.csv"
    rows = "".join(f"s{n}.test, {'Music' if n % 2 else 'Film'}\n" for n in range(120))
    sheet.write_text(f"Old URL, From\n{rows}sftp://e.test/, Theatre\n")

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    def heading(text):
        expect(page.get_by_role("heading", name=text, exact=True)).to_be_visible()

    page.goto("/harvests/h/seeds")
    page.get_by_label("Or choose a sheet").set_input_files(sheet)
    press("Add")
    heading("123 seeds")
    expect(page.get_by_role("row").filter(has_text="rejected")).to_contain_text("Theatre")
    with page.expect_download() as download:
        press("Download the rejected rows")
    assert "Theatre" in download.value.path().read_text()

    page.get_by_label("Address or columns hold").fill("music")
    page.keyboard.press("Enter")
    heading("60 of 123 seeds")
    page.get_by_role("link", name="Next").click()
    page.get_by_role("link", name="Edit http://s101.test/").click()
    page.get_by_label("From").fill("Music <b>hall")
    press("Save")
    expect(page.get_by_role("row").filter(has_text="s101.test")).to_contain_text("Music <b>hall")

    page.get_by_label("Tick this page").check()
    page.get_by_role("checkbox", name="http://s103.test/").uncheck()
    page.get_by_text("Change a column").click()
    page.get_by_label("Column", exact=True).fill("Due")
    page.get_by_label("Value", exact=True).fill("May")
    page.keyboard.press("Enter")
    expect(page.get_by_text("9 seeds changed")).to_be_visible()

    page.get_by_label("all 60 that match").check()
    press("Remove the ticked seeds")
    expect(page.locator(".question")).to_contain_text("http://s1.test/, From: Music")
    press("Remove 60 seeds")
    heading("0 of 63 seeds")

    page.get_by_label("Find a domain").fill("d.te")
    press("Find")
    page.get_by_role("combobox", name="d.test").select_option("news")
    press("Add d.test")
    page.get_by_role("row").filter(has_text="news").get_by_role("button", name="Take out").click()
    press("Take it out")
    expect(page.get_by_text("None is chosen")).to_be_visible()


@on_a_workspace
def test_one_of_many_domains_is_found_by_name(user):
    names = [f"d{n}.test" for n in range(60)]
    user.ask("POST /domains", "\n".join(names))
    user.ask("POST /harvests", f"name = 'h'\ndomains = {names}")
    assert "50 of its 60 are shown" in words(user.get("/harvests/h/seeds"))
    assert "/domains/d59.test/remove" in user.get("/harvests/h/seeds?part=d59").text
