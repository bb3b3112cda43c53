"""The command line and the API are two doors to the same services."""

import contextlib
import io
import json
import shlex

import click
import pytest
from click.testing import CliRunner
from warcio.warcwriter import WARCWriter

from harvester.cli.root import root
from harvester_db.admin import accounts
from tests.support.console import PASSWORD
from tests.support.crawling import typed
from tests.support.harvesting import Archive
from tests.support.sites import traps
from tests.support.web import Reply, links

SAME_ANSWERS = {
    "job show 1": "GET /jobs/1",
    "job list": "GET /jobs",
    "run show 1": "GET /runs/1",
    "run list": "GET /runs",
    "harvest show week": "GET /harvests/week",
    "harvest list": "GET /harvests",
    "seed list week --search town": "GET /harvests/week/seeds?search=town",
    "description show week": "GET /harvests/week/description",
    "frontier show 1": "GET /jobs/1/frontier",
    "frontier traps 1": "GET /jobs/1/findings",
    "qa show 1": "GET /jobs/1/qa",
    "qa misses 1": "GET /jobs/1/misses?limit=1000",
    "domain show a.test": "GET /domains/a.test",
    "domain list": "GET /domains",
    "domain report a.test --until 2100-01-01 --since 2000-01-01": (
        "GET /domains/a.test/report?until=2100-01-01&since=2000-01-01"
    ),
    "domain restraints": "GET /restraints",
    "access list": "GET /access-rules",
    "access openings": "GET /openings",
    "traps list": "GET /trap-lists",
    "template list": "GET /templates",
    "report --by domain": "GET /reports?by=domain",
    "report --year 2999 --harvest week": "GET /reports/annual?year=2999&harvest=week",
    "explain a.test": "GET /explain?url=a.test",
    "user list": "GET /users",
    "webhook list": "GET /webhooks",
}
# These can be repeated, so the second door finds what the first found.
SAME_OUTCOMES = {
    "frontier remove .*/x --job 1": ("POST /removals", {"pattern": ".*/x", "job": 1}),
    "frontier confirm 1": ("POST /findings/1/confirm", None),
    "frontier undo 1": ("DELETE /removals/1", None),
    "frontier add 1 a.test": ("POST /jobs/1/seeds", "a.test"),
    "harvest deactivate week": ("PATCH /harvests/week", {"active": False}),
    "qa accept 1 a.test": ("POST /jobs/1/verdicts", {"verdict": "accept", "seeds": ["a.test"]}),
    "index rebuild --job 1": ("POST /jobs/1/indexes", None),
    "verify": ("POST /verifications", {}),
    "user set admin --role admin": ("PATCH /users/admin", {"role": "admin"}),
}
# Each is run in this order, in a workspace where run 1 has finished.
CHANGES = """
    domain import FOLDER/list.txt
    domain set a.test --notes hello
    domain slow b.test --reason asked
    domain block b.test --reason asked
    domain release b.test
    access withdraw b.test --reason asked
    access lift 1
    access open week --everyone
    access close week
    seed add week c.test
    seed set week c.test --column From=Maps
    seed remove week --search maps
    description set week --field title=Week
    traps import FOLDER/list.txt
    traps deactivate list
    traps activate list
    template create ours FOLDER/template.toml
    template update ours FOLDER/template.toml
    template restore ours 1
    user add ann
    user set ann --role curator
    webhook add PROXY
    webhook retry 1
    webhook remove 1
    index rebuild
    text extract --again
    dedup import WARCS
    db upgrade
    db adopt
    db auto-prune 30d
    qa reject 1
    qa accept 1 a.test
    qa patch 1 --url http://a.test/gone.png --allow-network 127.0.0.0/8
    frontier remove .*/x --job 1 --apply
    frontier undo
    frontier confirm 1
    frontier release 1
    frontier add 1 a.test/more
    job retry 1
    job pause 1
    job set 1 limits.objects=9000
    job resume 1
    run pause 1
    run resume 1
    job cancel 1
    job retry 1
    run cancel 1
    harvest apply FOLDER/harvest.toml
    harvest deactivate other
    harvest activate other
    harvest start other --test --allow-network 127.0.0.0/8
    run discard 2
    harvest copy other second
    harvest rename second third
    harvest delete third
    db prune --older-than 0 --frontier
    crawl http://a.test/gone.png --proxy PROXY --delay 0 --fresh --set limits.min_free_disk=0
    import FOLDER/old.warc --in-place
    locate FOLDER/moved.warc
"""
CHANGE_NOTHING = """
    access list, access openings, captures, compare, search,
    domain list, domain report, domain restraints, domain show, explain, export bag, export mirror, export wacz,
    export dataset, export warc,
    frontier show, frontier traps, harvest export, harvest list, harvest show, job list, job log, job show, login,
    description history, description show, qa misses,
    qa show, replay, report, run list, run show, seed list, serve, template check, template convert, template download,
    template list, template showall, traps list, user list, verify, webhook list
"""
# `demo` is a crawl, and `submit` needs a fleet; each calls a service that a command above or a route calls too.
# `qa replay` needs Chromium, and has tests of its own.
NOT_RUN_HERE = {"demo", "submit", "qa replay"}


def site(hit):
    if hit.host == "town.test":
        return traps.town(traps.soft_404)(hit)
    return links(text="<img src=gone.png>") if hit.path == "/" else Reply(status=404)


@pytest.fixture
def place(tmp_path):
    """A workspace in which nothing is working, so that commands can take its lock."""
    made = Archive(tmp_path)
    with contextlib.closing(made.database):
        with made.workspace.claim():
            pass
        yield made


@pytest.fixture
def web(place, serve):
    place.apply('name = "week"\nseeds = ["a.test", "town.test"]\n', server := serve(site))
    with place.workspace.claim():
        place.run("week")
    return server


@pytest.fixture
def admin(console_on, place):
    return console_on(place.database, place.workspace.warcs).client("admin")


def in_workspace(place, line):
    return [*shlex.split(line), "--workspace", str(place.workspace.folder)]


def test_a_command_and_its_route_give_the_same_object(place, web, admin):
    admin.ask("POST /domains/b.test/block", {"reason": "asked"})
    admin.ask("POST /access-rules", {"address": "b.test", "reason": "asked"})
    admin.ask("POST /openings/week", {"everyone": True})
    admin.ask("PUT /trap-lists/ours", ".*/calendar/.*")
    admin.ask("PATCH /domains/a.test", {"notes": "hello"})
    admin.ask("POST /removals", {"pattern": ".*/y", "job": 1, "apply": True})
    for line, (route, body) in SAME_OUTCOMES.items():
        assert json.loads(typed(*in_workspace(place, line), "--json")) == admin.ask(route, body), line
    admin.ask("POST /webhooks", {"url": web.url})
    for line, route in SAME_ANSWERS.items():
        printed, answer = json.loads(typed(*in_workspace(place, line), "--json")), admin.ask(route)
        assert printed, line
        if isinstance(printed, list):
            assert sorted(printed, key=json.dumps) == sorted(answer["items"], key=json.dumps), line
        else:
            assert printed == answer, line


def test_every_changing_command_leaves_an_audit_entry(place, web, tmp_path):
    (tmp_path / "list.txt").write_text("b.test\n")
    (tmp_path / "template.toml").write_text("scope.max_hops = 1\n")
    options = f"proxy = '{web.url}'\ndelay = 0\nset.limits.min_free_disk = 0"
    (tmp_path / "harvest.toml").write_text(f"name = 'other'\nseeds = ['a.test']\n[options]\n{options}")
    with (tmp_path / "old.warc").open("wb") as file:
        writer, page = WARCWriter(file, gzip=False), io.BytesIO(b"HTTP/1.1 200 OK\r\n\r\nold")
        writer.write_record(writer.create_warc_record("http://old.test/", "response", page, len(page.getvalue())))
    lines = CHANGES.replace("FOLDER", str(tmp_path)).replace("WARCS", str(place.workspace.warcs))
    for line in lines.replace("PROXY", web.url).strip().splitlines():
        if line.split()[0] == "locate":
            (tmp_path / "old.warc").rename(tmp_path / "moved.warc")
        before = len(accounts.events(place.database, None, 1000))
        done = CliRunner().invoke(root, in_workspace(place, line), PASSWORD, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        entries = accounts.events(place.database, None, 1000)
        assert len(entries) > before, line
        assert entries[0].address == "the command line"


def test_every_command_is_known_to_change_something_or_not():
    commands = [root.get_command(None, name) for name in root.list_commands(None)]
    ours = [command for command in commands if command.callback.__module__.startswith("harvester.")]
    names = {command.name for command in ours if not isinstance(command, click.Group)}
    names |= {f"{group.name} {name}" for group in ours if isinstance(group, click.Group) for name in group.commands}
    audited = {name for name in names if f"    {name} " in CHANGES.replace("\n", " ")}
    assert names - audited == {name.strip() for name in CHANGE_NOTHING.split(",")} | NOT_RUN_HERE


@pytest.mark.parametrize("domain", ["", " "])
def test_a_blank_domain_does_not_widen_a_removal(place, admin, domain):
    place.apply('name = "week"\nseeds = ["a.test"]\nactive = false\n')
    admin.ask("POST /harvests/week/runs", {})
    removal = {"pattern": ".*", "job": 1, "domain": domain, "apply": True}
    assert "is not a domain name" in admin.ask("POST /removals", removal, 400)
    assert admin.all_of("/removals") == []


def test_openapi_describes_every_answer(admin):
    document = admin.get("/openapi.json").json()
    free_form = set()

    def check(schema, where):
        if "$ref" in schema:
            schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        assert schema.keys() & {"type", "anyOf"}, where
        for name, field in schema.get("properties", {}).items():
            check(field, name)
        if schema.get("additionalProperties") is True:
            free_form.add(where)
        for inner in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
            if isinstance(inner, dict):
                check(inner, where)

    for path, operations in document["paths"].items():
        for operation in operations.values():
            [forms] = [answer["content"] for status, answer in operation["responses"].items() if status[0] == "2"]
            assert forms, path
            if "application/json" in forms:
                check(forms["application/json"]["schema"], path)
    # Both hold parts of a harvest's own file.
    assert free_form == {"definition", "domains"}
