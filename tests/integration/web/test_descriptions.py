"""Descriptions are entered in each way, outlast their seeds, and reach the archive's files and packages."""

import gzip
import json
import re
import zipfile

import pytest
import sqlalchemy as sa
from alembic import command as alembic

from harvester.access.rules import target_of
from harvester.planning.harvests import firing
from harvester.policy.access.targets import Target
from harvester.services.caller import Caller
from harvester.services.planning import descriptions
from harvester_db import schema
from harvester_db.access import rules
from harvester_db.model.access import Match
from harvester_db.planning import harvests, runs
from tests.integration.web.pages.test_forms import FormUser, words
from tests.support.crawling import command
from tests.support.web import links, redirect

HARVEST = """name = "h"
description = "About the vote"
active = false
seeds = [
    { url = "http://a.test/", dc.title = "Ærø", Subject = ["Ferries", "Votes"], Nominator = "Ann Private" },
    { url = "http://b.test/", Rights = "In copyright", Embargo = "1 year" },
    "http://c.test/",
]

[dublin_core]
Title = "Election"
"dcterms:rights" = "For <research> only"
date = 2027-01-31
"""
BARE = 'name = "h"\nseeds = ["http://a.test/", "http://b.test/"]'
A, B, C = "http://a.test/", "http://b.test/", "http://c.test/"
EMBARGOES = {"https://www.d.test:8443/x": "2 days", "http://[::1]/?a": "ask legal", "http://10.0.0.1/": "1d"}
OF_A = {"title": ["Ærø"], "subject": ["Ferries", "Votes"]}
OF_HARVEST = {
    "title": ["Election"],
    "description": ["About the vote"],
    "date": ["2027-01-31"],
    "rights": ["For <research> only"],
}


@pytest.fixture
def user(console_on, database):
    made = FormUser(console_on(database).client("admin"))
    made.ask("POST /harvests", HARVEST)
    return made


def shown(user, whole="/harvests/h", seed=""):
    return user.get(f"/api{whole}/description", params={"seed": seed}).json()


def started(database):
    return f"/jobs/{runs.jobs_of(database, firing.start(database, harvests.named(database, 'h'), True))[0].id}"


def test_a_file_describes_a_harvest_and_its_export_does_too(user):
    assert shown(user)["dublin_core"] == OF_HARVEST
    assert shown(user, seed="a.test").items() >= {"dublin_core": OF_A, "private": {"Nominator": "Ann Private"}}.items()
    before = user.all_of("/harvests/h/description/history")
    user.ask("POST /harvests", user.get("/harvests/h/file").text)
    assert user.all_of("/harvests/h/description/history") == before
    user.ask("POST /harvests/h/copy", {"name": "copy"})
    assert shown(user, "/harvests/copy")["dublin_core"] == OF_HARVEST
    user.ask("DELETE /harvests/copy")
    assert "'who' is no Dublin Core field" in user.fails("/harvests", text=HARVEST + 'who = "Ann"')
    assert "did you mean dublin_core.rights?" in user.fails("/harvests", text='rights = "Ours"\n' + HARVEST)
    assert "embargo: must be a time" in user.fails("/harvests", text='embargo = "soon"\n' + HARVEST)


def test_past_jobs_follow_corrections_and_outlast_their_seeds(user, database):
    job = started(database)
    user.ask("PATCH /harvests/h/description", {"seed": A, "dublin_core": {"subject": [], "Creator": "A party"}})
    corrected = {"title": ["Ærø"], "creator": ["A party"]}
    assert shown(user, job, A)["dublin_core"] == corrected

    user.ask("POST /harvests/h/seeds/remove", {"urls": [B]})
    assert shown(user, seed=B).items() >= {"removed": True, "embargo": "1 year"}.items()
    user.ask("POST /harvests/h/seeds", f"URL,Title\n{B},A new owner")
    user.ask("POST /harvests", BARE)
    assert (shown(user, seed=A)["dublin_core"], shown(user, seed=B)["embargo"]) == ({}, "1 year")
    assert shown(user)["dublin_core"]["title"] == ["Election"]
    assert [seed["dublin_core"] for seed in user.all_of(f"{job}/description/seeds")] == [
        corrected,
        {"rights": ["In copyright"]},
        {},
    ]
    assert shown(user, started(database), A)["dublin_core"] == {}
    user.ask("POST /harvests/h/seeds", f"URL,Title\n{A},Reloaded")
    user.ask("PATCH /harvests/h/seeds", {"urls": [A], "values": {"Note": "Seen"}})
    assert shown(user, job, A)["dublin_core"] == corrected | {"title": ["Reloaded"]}

    user.ask(f"PATCH {job}/description", {"seed": B, "dublin_core": {"rights": "CC0"}})
    assert shown(user, job, B)["dublin_core"] == {"rights": ["CC0"]}
    latest, first = user.all_of(f"{job}/description/history", seed=B)
    assert (latest["author"], first["event"]) == (user.ask("GET /me")["name"], "loaded")
    assert latest["changes"] == [{"column": "Rights", "before": "In copyright", "after": "CC0"}]
    assert "rights from In copyright to CC0" in user.ask("GET /audit")["items"][0]["text"]


def test_a_deleted_harvest_and_a_moved_seed_keep_their_descriptions(user, database):
    job = started(database)
    user.ask("POST /harvests/h/seeds/replace", {"url": A, "new_url": "d.test", "metadata": {"Title": "Other"}})
    user.ask("DELETE /harvests/h")
    assert (shown(user, job)["dublin_core"], shown(user, job, A)["dublin_core"]) == (OF_HARVEST, OF_A)
    assert "This seed has been removed" in words(user.get("/harvests/h (deleted)/description", params={"seed": A}))


def test_the_form_saves_fields_and_overwrites_nothing_unseen(user, database):
    path, job = "/harvests/h/description", started(database)
    text = user.get(path).text
    assert "For &lt;research&gt; only" in text
    revision = re.findall(r'name="revision" value="(\w+)"', text)[-1]
    assert "must be a time" in user.fails(path, revision=revision, embargo="soon")
    user.does(path, revision=revision, subject="One\r\n\r\nTwo", description="New\r\nMore", date="", embargo="2 years")
    fields = shown(user)["dublin_core"]
    assert fields["subject"] == ["One", "Two"]
    assert fields["description"] == ["New", "More"]
    assert "date" not in fields
    assert user.ask("GET /harvests/h")["description"] == "New"
    assert "has changed since you opened it" in user.fails(path, 409, revision=revision, title="Mine")
    user.does(f"{job}/description", seed=C, title="Only here")
    assert "Only here" in words(user.get(f"{job}/description"))
    assert shown(user, seed=C)["dublin_core"] == {}
    assert user.get(path, params={"seed": "z.test"}).status_code == 404


def test_a_submission_keeps_the_columns_of_its_seeds(user, database):
    made = user.ask("POST /submissions", {"seeds": ["d.test"], "metadata": {"d.test": {"Title": "Once"}}})
    firing.fire_due(database)
    job = user.ask(f"GET /submissions/{made['submission']}")["job"]
    assert shown(user, f"/jobs/{job}", "d.test")["dublin_core"] == {"title": ["Once"]}
    user.ask(f"POST /jobs/{job}/seeds", "URL,Title\ne.test,Later")
    assert shown(user, f"/jobs/{job}", "e.test")["dublin_core"] == {"title": ["Later"]}


def test_an_upgrade_begins_the_history_with_what_is_stored(empty_database):
    harvest = (
        "INSERT INTO harvests (id, name, kind, active, definition, template, secrets, channel, priority, created_at, "
        "scheduled_at) VALUES (1, 'h', 'selective', true, :definition, '{}', '{}', 'selective', 0, 5, 5)"
    )
    seed = "INSERT INTO harvest_seeds (harvest_id, url, scheme_guessed, metadata) VALUES (1, :url, false, :columns)"
    with empty_database.write() as connection:
        alembic.upgrade(schema.alembic_config(connection), "0008")
        connection.execute(sa.text(harvest), {"definition": json.dumps({"name": "h", "description": "Old"})})
        connection.execute(sa.text(seed), [{"url": A, "columns": '{"Title": "Ærø"}'}, {"url": B, "columns": None}])
        embargoed = [{"url": url, "columns": json.dumps({"Embargo": text})} for url, text in EMBARGOES.items()]
        connection.execute(sa.text(seed), embargoed)
    schema.upgrade(empty_database)
    caller = Caller(empty_database)
    assert len(descriptions.list_history(caller, "h", descriptions.Paging()).items) == 2 + len(EMBARGOES)
    [version] = descriptions.list_history(caller, "h", descriptions.Paging(), A).items
    assert (version["columns"], version["author"]) == ({"Title": "Ærø"}, None)
    for url, seconds in zip(EMBARGOES, (2 * 86400, None, 86400), strict=True):
        [rule] = rules.in_force(empty_database, [Target.read(url, Match.URL).host])
        assert rule.harvest_id == 1
        assert rule.seconds == seconds
        assert target_of(rule).covers(url)


def test_a_crawl_from_a_sheet_describes_its_packages_and_keeps_private_columns_from_readers(serve, tmp_path):
    web = serve({A: links(), B: redirect(f"{B}home"), f"{B}home": links()})
    (tmp_path / "s.csv").write_text(
        f"URL;DC.Title;Subject;Subject;dc:rights;Nominator\n{A};Ærø;Ferries;Votes;;Ann Private\nb.test;;;;[CC0];\n"
    )

    def run(*arguments):
        done = command(*arguments, "--workspace", "w", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("crawl", "--seeds", "s.csv", "--proxy", web.url, "--delay", "0", "--set", "limits.min_free_disk=0")
    run("description", "set", "--job", "1", "--field=title=Vote", "--field=rights=Ours", "--field=rights=Theirs")
    assert "Nominator (private): Ann Private" in run("description", "show", "--job", "1", "--seed", A)
    assert "+ title: Vote" in run("description", "history", "--job", "1")
    run("db", "prune", "--older-than", "0.001s")
    run("export", "wacz", "1", "--to", "out.wacz")
    run("export", "bag", "1", "--to", "bag")

    with zipfile.ZipFile(tmp_path / "out.wacz") as package:
        files = {name: package.read(name) for name in package.namelist()}
    assert not any(b"Ann Private" in (gzip.decompress(data) if ".gz" in name else data) for name, data in files.items())
    about = json.loads(files["datapackage.json"])
    assert (about["title"], about["dublin_core"]["rights"]) == ("Vote", ["Ours", "Theirs"])
    assert r"Rights: Ours\; Theirs" in about["metadata"]["description"]
    assert r"(\[CC0\])" in about["metadata"]["description"]
    _, first, second, *_ = map(json.loads, files["pages/pages.jsonl"].splitlines())
    assert (first["title"], first["dublin_core"], second["dublin_core"]) == ("Ærø", OF_A, {"rights": ["[CC0]"]})

    run("export", "wacz", "--domain", "b.test", "--to", "b.wacz")
    with zipfile.ZipFile(tmp_path / "b.wacz") as package:
        selected, listed = json.loads(package.read("datapackage.json")), package.read("pages/pages.jsonl")
    assert selected["harvests"] == [{"jobs": [1], "dublin_core": about["dublin_core"]}]
    assert r"Rights: Ours\; Theirs" in selected["metadata"]["description"]
    assert json.loads(listed.splitlines()[-1])["from_seed"]["dublin_core"] == {"rights": ["[CC0]"]}

    assert "DC-Title: Vote\nDC-Rights: Ours\nDC-Rights: Theirs\n" in (tmp_path / "bag/bag-info.txt").read_text()
    kept = json.loads((tmp_path / "bag/data/description.json").read_text())["seeds"][0]
    assert (kept["url"], kept["dublin_core"], kept["private"]) == (A, OF_A, {"Nominator": "Ann Private"})
    [sealed] = (gzip.decompress(path.read_bytes()).decode() for path in tmp_path.glob("w/warcs/*-metadata-1.warc.gz"))
    assert json.dumps({"url": A, "dublin_core": OF_A}, ensure_ascii=False) in sealed
    assert "Ann Private" not in sealed
