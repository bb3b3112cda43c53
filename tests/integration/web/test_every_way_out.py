"""No route and no command gives out what is withdrawn.

Each is called before and after a withdrawal, and all that it answers or writes is searched for a marker. A new GET
route is called by itself once its parameters have values below. Any other new route, and any new command, fails a
test here until it is listed as one to call or as exempt, with the reason.
"""

import contextlib
import fnmatch
import gzip
import itertools
import json
import re
import shlex
import shutil
import time
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

import click
import pytest
from click.testing import CliRunner
from pydantic import BaseModel

from harvester.cli.root import root
from harvester.errors import HarvesterError
from harvester.web import server
from harvester.web.access import ROLE, Site
from harvester.web.app import ROUTERS
from harvester.web.replays import Replays
from harvester_db.access import rules
from harvester_db.archive import stored_files
from harvester_db.postcrawl import replay_checks
from tests.support import readers
from tests.support.console import Client, Console
from tests.support.harvesting import Archive
from tests.support.unpacking import holds
from tests.support.web import Reply, Web, links, prose

MARKER = "zanzibarquokka"  # This is in the titles and the text of what is withdrawn, and nowhere else.
WORD = "confidential"  # This stands beside it, since a search page repeats the query.
IN_ADDRESS = "annexofann"  # Staff see withdrawn addresses in logs and reports. Readers do not.
LETTER, COPY = "http://a.test/private/letter", "http://c.test/"
WITHDRAWN = ("a.test/private/", "a.test/robots.txt")

# Each GET route is called with no query, and with what it takes of each of these.
QUERIES = [
    {"url": LETTER, "earlier": 1, "q": WORD, "site": "a.test", "address": LETTER, "seed": "http://a.test/"},
    {"url": COPY, "search": "a.test", "text": "letter", "pattern": ".*", "part": "true"},
    {"url": "http://a.test/", "year": time.gmtime().tm_year},
    {"url": "a.test/*", "harvest": "news", "domain": "a.test", "job": 2},
]
# These only narrow, order or page an answer, or have nothing to do with captures.
NOT_VARIED = """
    after by cause change cleared day deleted embeds ended hidden kind language limit match originals since status then
    time token type unfinished unregistered until versions
    matchType from to closest sort filter collapse fl output resumeKey page showNumPages playable
    filename filetype collection crawl crawl-time-after crawl-time-before crawl-start-after crawl-start-before page_size
"""
# A parameter in a path takes each of its values. `name` goes by the word before it.
IN_PATHS = {
    "job": [1, 2, 3],
    "run": [2],
    "package": ["wacz", "bag"],
    "form": ["dataset", "warc", "wacz"],
    "report": ["crawl", "seeds", "hosts"],
    "screenshot": [1],
    "harvests/name": ["news"],
    "domains/name": ["a.test"],
    "templates/name": ["ours"],
    "trap-lists/name": ["ours"],
    "users/name": ["admin"],
}
# These must show the marker at first, which proves that the calls reach it. Each stands for its API route too.
GIVE_CONTENT = """
    /search /jobs/{job}/difference /complaints /complaints/extract /domains/{name}/report /jobs/{job}/files/{name}
    /jobs/{job}/screenshots/{screenshot} /jobs/{job}/exports/{package} /wasapi/v1/webdata/{name}
    /exports/{form} /records/{key}/{name} /records/{key}/{name}/{offset}
"""
FOR_ADMINS_ALONE = ("/jobs/*/files/*", "/jobs/*/exports/bag", "/wasapi/v1/webdata/*")
EXEMPT_ROUTES = {
    "they only lead to the replay server": "GET /replay, GET /jobs/{job}/replay, GET /jobs/{job}/replay/start",
    "a submission's state has no captures": "GET /submissions/{submission}",
    "they change accounts": """
        POST /setup, POST /sign-in, POST /sign-out, POST /account/*, PUT /me/password, * /tokens*, * /users*""",
    "they check or change what is to be crawled, and read no record": """
        POST /new, * /harvests, * /harvests/{name}, POST /harvests/{name}/actions/*, POST /harvests/{name}/runs,
        POST /harvests/{name}/settings, POST /harvests/{name}/rename, POST /harvests/{name}/copy,
        POST /harvests/{name}/delete, * /harvests/{name}/seed*, * /harvests/{name}/domains*, * /*/description,
        POST /submissions, POST /channels, * /domains*, * /trap-lists*, * /templates*, POST /complaints,
        POST /scope-checks, POST /seed-checks, POST /template-checks""",
    "they steer jobs, and answer with states and counts": """
        POST /runs/{run}/actions/*, DELETE /runs/{run}, PATCH /jobs/{job}, POST /jobs/{job}/actions/*,
        POST /jobs/{job}/settings, POST /jobs/{job}/seeds, * */removals*, POST /findings/*, POST /jobs/{job}/verdicts,
        POST /jobs/{job}/patches, POST /jobs/{job}/remedies/*, POST /jobs/{job}/replay-check""",
    "they read records, and answer with counts and faults": """
        POST /verifications, POST /jobs/{job}/verification, POST /jobs/{job}/indexes""",
    "they change rules, alerts and webhooks": """
        POST /access-rules*, POST /access/*, * /openings*, * /dismiss*, * /webhooks*""",
}

# The replay server passes any address to pywb, so these are the forms that it or pywb tell apart.
REPLAYED = """
    URL 2999/URL !2999mp_/URL !2999id_/URL !2000id_/URL !2999if_/URL !id_/URL !2999id_/URL?_=1234567890 2999im_/URL
    */URL cdx?url=URL cdx?url=*.test cdx?url=URL&output=json timemap/link/URL timemap/json/URL timemap/cdxj/URL
"""

# A command that gives content has a ! before it. OUT is an empty folder.
COMMANDS = f"""
    !search {WORD}; !search {WORD} --json; search {WORD} --counts; captures a.test/* --hidden; captures {COPY} --json;
    compare 2; !compare 2 --url {LETTER}; explain {LETTER}; explain {LETTER} --json; !domain report a.test --json;
    !export wacz 1 --to OUT/p; !export wacz 2 --to OUT/p; !export wacz 3 --to OUT/p; !export mirror 2 --to OUT;
    !export mirror 3 --to OUT; job show 2 --json; job log 2; job list; run show 2; run list; qa show 2 --json;
    !export dataset --all --to OUT/p; !export warc 3 --to OUT/p; !export wacz --domain a.test --to OUT/p;
    qa misses 2; frontier show 2; frontier traps 2; report --by domain; verify; access list; description show news
"""
EXEMPT_COMMANDS = {
    "a bag keeps everything, and whoever runs a command counts as an admin": "export bag",
    "it needs Chromium; see test_replay_check.py": "qa replay",
    "their mirrors are tested in test_packages_and_mirrors.py": "crawl, demo",
    "they serve the routes that are called here": "serve, replay, fleet up",
    "they run or watch a fleet": "scheduler, worker, flower, doctor, submit",
    "they keep what is to be crawled, accounts and rules": """
        harvest *, seed *, description set, description history, template *, traps *, login, user *, webhook *,
        domain slow, domain block, domain release, domain restraints, domain import, domain list, domain show,
        domain set, access withdraw, access lift, access open, access close, access openings""",
    "they steer jobs, and print states and counts": """
        run pause, run resume, run cancel, run discard, job pause, job resume, job cancel, job retry, job set,
        frontier add, frontier remove, frontier undo, frontier confirm, frontier release, qa accept, qa reject,
        qa patch""",
    "they take things in or keep them up, and print counts": """
        db *, import, locate, dedup import, index rebuild, text extract""",
}

ROUTES = [(method, route) for router in ROUTERS for route in router.routes for method in route.methods]


def listed(exempt):
    return [" ".join(entry.split()) for text in exempt.values() for entry in text.split(",")]


def is_exempt(method, route):
    """Only an entry that names GET exempts a GET."""
    patterns = (pattern for pattern in listed(EXEMPT_ROUTES) if method != "GET" or pattern.startswith("GET "))
    return any(fnmatch.fnmatchcase(f"{method} {route.path.removeprefix('/api')}", pattern) for pattern in patterns)


CALLED = [route for method, route in ROUTES if method == "GET" and not is_exempt(method, route)]


def site_in(year):
    def secret(kind):
        return f"<title>{kind} {MARKER}</title><p>{prose(kind, 300)}</p><p>A {WORD} {MARKER} of {year}.</p>"

    pages = {
        "a.test/": links("private/letter", "private/note", "public", text="<title>Front</title>"),
        "a.test/public": f"<title>Public</title><p>Nothing {WORD} happened in {year}.</p>",
        "a.test/robots.txt": Reply(f"# {MARKER}\n", kind="text/plain"),
        "a.test/private/letter": links(IN_ADDRESS, text=secret("Letter")),
        f"a.test/private/{IN_ADDRESS}": Reply(
            gzip.compress(secret("Annex").encode()), headers={"Content-Encoding": "gzip"}
        ),
        "a.test/private/note": Reply(f"{WORD} {MARKER} {prose('note', 400)}", kind="text/plain"),
    }
    pages["c.test/"] = pages["a.test/private/note"]
    return lambda hit: pages.get(hit.host + hit.path, Reply(status=404))


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """The letter changes between jobs 1 and 2, and the note does not. Job 3 revisits the note under another URL."""
    place, web = Archive(tmp_path_factory.mktemp("ways")), Web(site_in(2020))
    with contextlib.closing(web), contextlib.closing(place.database):
        with place.workspace.claim():
            place.apply('name = "news"\nseeds = ["http://a.test/"]\n', web)
            place.apply(f'name = "other"\nseeds = ["{COPY}"]\n', web, 'set.dedup.match = "digest"')
            place.run("news")
            web.site = site_in(2021)
            place.run("news")
            place.run("other")
        played = {"url": LETTER, "seed": "http://a.test/", "is_seed": False, "is_blank": False, "trouble": None}
        played |= {"share": 1, "answered": 1, "failed": [], "analytics_and_adverts": []}
        replay_checks.store(place.database, 2, [(played, MARKER.encode())], [], 0)
        site = Site(place.database, place.workspace.storage, place.workspace.warcs)
        with server.running(site, "127.0.0.1", 0) as port:
            console = Console(site, f"http://127.0.0.1:{port}")
            clients = {role: console.client(role) for role in ("reader", "curator", "admin")}
            clients["admin"].ask("PUT /trap-lists/ours", ".*/calendar/.*")
            clients["admin"].ask("PUT /templates/ours", "scope.max_hops = 1")
            clients["admin"].ask("PATCH /domains/a.test", {"notes": "ours"})
            for name in ("news", "other"):
                clients["admin"].ask(f"POST /openings/{name}", {"everyone": True})
            place.cli("search", "--update")
            listing = clients["admin"].get("/api/cdx", params={"url": "*.test", "output": "json"})
            lines = [json.loads(line) for line in listing.text.splitlines()]
            yield SimpleNamespace(place=place, site=site, cdx_lines=lines, visitor=console.client(), **clients)


@contextlib.contextmanager
def withdrawal(archive):
    made = [archive.curator.ask("POST /access-rules", {"address": url, "reason": "asked"}) for url in WITHDRAWN]
    try:
        yield
    finally:
        rules.lift(archive.place.database, [rule["id"] for rule in made])


def query_names(dependant):
    for field in dependant.query_params:
        kind = field.field_info.annotation
        is_model = isinstance(kind, type) and issubclass(kind, BaseModel)
        yield from (its.alias or name for name, its in kind.model_fields.items()) if is_model else [field.alias]
    for inner in dependant.dependencies:
        yield from query_names(inner)


def calls_of(route, archive):
    """Yield each path, with the query and the headers to send."""
    if route.path.startswith("/api/records/"):
        for line in archive.cdx_lines:
            path, start = f"/api/records/{line['filename']}", line["offset"]
            yield (f"{path}/{start}", (), {}) if "{offset}" in route.path else (path, (), {"Range": f"bytes={start}-"})
        return
    files = [file.name for file in stored_files.listed(archive.place.database)]
    values = IN_PATHS | {"files/name": files, "webdata/name": files}
    names = [
        f"{before}/name" if name == "name" else name for before, name in re.findall(r"([^/]*)/(?={(\w+)})", route.path)
    ]
    assert set(names) <= values.keys(), f"give the parameters of {route.path} values in IN_PATHS"
    taken = set(query_names(route.dependant))
    queries = {tuple(pair for pair in query.items() if pair[0] in taken) for query in [{}, *QUERIES]}
    for chosen in itertools.product(*(values[name] for name in names)):
        path = re.sub(r"{\w+}", "{}", route.path).format(*(quote(str(value)) for value in chosen))
        yield from ((path, query, {}) for query in queries)


def answer(client, path, query, headers):
    got = client.get(path, params=query, headers=headers)
    assert got.status_code < 500, (path, query, got.text)
    return got.ok, got.content + repr(got.headers).encode()


def test_every_route_is_called_or_exempt_and_every_parameter_is_known():
    assert [
        f"{method} {route.path}" for method, route in ROUTES if method != "GET" and not is_exempt(method, route)
    ] == []
    known = {name for query in QUERIES for name in query} | set(NOT_VARIED.split())
    assert {
        (route.path, name) for route in CALLED for name in query_names(route.dependant) if name not in known
    } == set()
    lines = [f"{method} {route.path.removeprefix('/api')}" for method, route in ROUTES]
    assert [pattern for pattern in listed(EXEMPT_ROUTES) if not fnmatch.filter(lines, pattern)] == []


def test_no_route_gives_out_what_is_withdrawn(archive):
    calls = [(route, call) for route in CALLED for call in calls_of(route, archive)]
    before = [(route.path, *answer(archive.admin, *call)) for route, call in calls]
    assert {route.path for route in CALLED} - {path for path, is_ok, _ in before if is_ok} == set(), "never answered"
    giving = {path for path, _, content in before if holds(content, MARKER)}
    assert {path.removeprefix("/api") for path in giving} == set(GIVE_CONTENT.split())

    with withdrawal(archive):
        for route, call in calls:
            is_raw = any(fnmatch.fnmatchcase(call[0].removeprefix("/api"), pattern) for pattern in FOR_ADMINS_ALONE)
            assert not holds(answer(archive.curator if is_raw else archive.admin, *call)[1], MARKER), call
            for client in (
                (archive.reader, archive.visitor) if route.openapi_extra[ROLE] in ("visitor", "reader") else ()
            ):
                content = answer(client, *call)[1]
                assert not holds(content, MARKER), call
                assert not holds(content, IN_ADDRESS), call


@pytest.mark.tools
def test_the_replay_server_gives_out_nothing_that_is_withdrawn(archive, monkeypatch):
    monkeypatch.setenv("HARVESTER_PYWB", str(readers.PYWB))
    with contextlib.closing(Replays(may_start=True)) as replays:
        monkeypatch.setattr(archive.site, "replays", replays)
        calls = []
        for user, way_in, url in (
            (archive.visitor, "/replay?url=a.test", LETTER),
            (archive.reader, "/replay?url=a.test", COPY),
            (archive.admin, "/jobs/2/replay", LETTER),
        ):
            link = urlsplit(user.get(way_in).headers["Location"])
            client, collection = Client(f"http://{link.netloc}"), link.path.split("/")[1]
            client.get(f"{link.path}?{link.query}")
            for form in REPLAYED.split():
                calls.append((client, f"/{collection}/{form.lstrip('!').replace('URL', url)}", (), {}))
                assert holds(answer(*calls[-1])[1], MARKER) or not form.startswith("!"), calls[-1]
        with withdrawal(archive):
            for call in calls:
                assert not any(holds(answer(*call)[1], word) for word in (MARKER, IN_ADDRESS)), call


def command_lines():
    return [line.strip() for line in COMMANDS.split(";")]


def output_of(archive, line, folder):
    """Return what a command prints, and the names and contents of the files that it writes."""
    shutil.rmtree(folder, ignore_errors=True)
    words = [*shlex.split(line.lstrip("!").replace("OUT", str(folder))), "--workspace", archive.place.workspace.folder]
    done = CliRunner().invoke(root, [*map(str, words)])
    assert done.exception is None or isinstance(done.exception, SystemExit | HarvesterError), done.exception
    files = [path for path in folder.rglob("*") if path.is_file()]
    texts = [done.output.encode(), repr(done.exception).encode(), *(bytes(path) for path in files)]
    return done.exit_code, texts + [path.read_bytes() for path in files]


def test_every_command_is_called_or_exempt():
    def names(command, name):
        inner = command.commands.items() if isinstance(command, click.Group) else ()
        return [found for word, its in inner for found in names(its, f"{name} {word}")] or [name]

    every = [found for name in root.list_commands(None) for found in names(root.get_command(None, name), name)]
    called = {name for name in every if any(f"{line.lstrip('!')} ".startswith(f"{name} ") for line in command_lines())}
    exempt = [fnmatch.filter(every, pattern) for pattern in listed(EXEMPT_COMMANDS)]
    assert all(exempt)
    assert set(every) - called - set(itertools.chain(*exempt)) == set()


def test_no_command_gives_out_what_is_withdrawn(archive, tmp_path):
    for line in command_lines():
        status, outputs = output_of(archive, line, tmp_path / "out")
        assert (status, any(holds(output, MARKER) for output in outputs)) == (0, line.startswith("!")), line
    with withdrawal(archive):
        for line in command_lines():
            assert not any(holds(output, MARKER) for output in output_of(archive, line, tmp_path / "out")[1]), line
