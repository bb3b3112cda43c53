"""The CDX API, record reads and WASAPI, on the REST API."""

import contextlib
import gzip
import hashlib
import io
import json
import random
import subprocess
from types import SimpleNamespace
from urllib.parse import quote

import pytest
import sqlalchemy as sa
from warcio import ArchiveIterator

from harvester.postcrawl.replay import cdx
from harvester.web import server
from harvester.web.access import Site
from harvester_db.access import openings, rules
from tests.support import readers
from tests.support.console import Console
from tests.support.harvesting import Archive
from tests.support.indexes import add_rule, view_of
from tests.support.web import Reply, Web, links, prose

LETTER = prose("letter", 400)
SITE = {
    "a.test/": links("letter", "news/", "news/1?b=2&a=1", "newsletter", "gone", "http://sub.a.test/"),
    "a.test/letter": Reply(LETTER, kind="text/plain"),
    "a.test/news/": "news",
    "a.test/news/1?b=2&a=1": "one",
    "a.test/newsletter": "monthly",
    "sub.a.test/": "sub",
    "c.test/": Reply(LETTER, kind="text/plain"),
}
WEBDATA = "/api/wasapi/v1/webdata"
IN_2020 = 1577836800


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Job 1 ran as 2020 began, and job 2 today. Job 3, of another harvest, revisits the letter. Job 4 is a test."""
    place = Archive(tmp_path_factory.mktemp("protocols"))
    web = Web(lambda hit: SITE.get(hit.host + hit.path, Reply(status=404)))
    with contextlib.closing(web), place.workspace.claim():
        place.apply('name = "news"\nseeds = ["http://a.test/", "http://sub.a.test/"]\nactive = false\n', web)
        place.apply('name = "other"\nseeds = ["http://c.test/"]\nactive = false\n', web, 'set.dedup.match = "digest"')
        for name in ("news", "news", "other"):
            place.run(name)
        place.run("other", is_test=True)
    view_of(place)
    for change in (
        f"UPDATE entries SET time = {IN_2020} WHERE file_id IN (SELECT id FROM files WHERE job_id = 1)",
        f"UPDATE files SET first_at = {IN_2020} WHERE job_id = 1",
        f"UPDATE jobs SET started_at = {IN_2020} WHERE id = 1",
    ):
        place.database.write_one(sa.text(change))
    site = Site(place.database, place.workspace.storage)
    with contextlib.closing(place.database), server.running(site, "127.0.0.1", 0) as port:
        console = Console(site, f"http://127.0.0.1:{port}")
        clients = {role: console.client(role) for role in ("reader", "viewer", "admin")}
        yield SimpleNamespace(place=place, console=console, **clients)


@pytest.fixture
def archive(served):
    yield served
    database = served.place.database
    rules.lift(database, [rule.id for rule in rules.in_force(database)])
    database.write_one(sa.text("DELETE FROM openings"))


def lines(client, url, **parameters):
    answer = client.get("/api/cdx", params={"url": url, "output": "json", **parameters})
    assert answer.status_code == 200, answer.text
    return [json.loads(line) for line in answer.text.splitlines()]


def found(client, url, **parameters):
    return [line["url"].removeprefix("http://") for line in lines(client, url, **{"to": "2020"} | parameters)]


def stored(client, line, first=0, last=None):
    offset = int(line["offset"])
    wanted = f"bytes={offset + first}-{'' if last is None else offset + last}"
    return client.get(f"/api/records/{line['filename']}", headers={"Range": wanted})


def record_in(answer):
    assert answer.ok, answer.text
    records = [
        (record, record.content_stream().read().decode()) for record in ArchiveIterator(io.BytesIO(answer.content))
    ]
    [only] = records
    return only


def test_a_query_matches_a_url_a_prefix_a_host_or_a_domain(archive):
    reader, news = archive.reader, ["a.test/news/", "a.test/news/1?b=2&a=1"]
    assert found(reader, "https://www.A.test/news/1?a=1&b=2") == news[1:]
    assert found(reader, "a.test/news/*") == found(reader, "a.test/news/", matchType="prefix") == news
    assert found(reader, "a.test/news*") == [*news, "a.test/newsletter"]
    of_host, of_domain = found(reader, "a.test/news", matchType="host"), found(reader, "*.a.test")
    assert (
        of_domain == found(reader, "http://a.test/x", matchType="domain") == [*of_host, *found(reader, "sub.a.test/*")]
    )
    assert {"a.test/", "a.test/letter"} < set(of_host)
    assert "sub.a.test/" in of_domain


def test_times_sorting_filters_and_fields(archive):
    def years(**parameters):
        return [line["timestamp"][:4] == "2020" for line in lines(archive.reader, "a.test/letter", **parameters)]

    assert years() == years(closest="2021") == [True, False]
    assert years(sort="reverse") == years(closest="now") == [False, True]
    assert years(to="20200101000000") == years(closest="2019", limit=1) == years(collapse="digest") == [True]
    assert years(**{"from": "20200101000001"}) == years(filter="=mimetype:warc/revisit") == [False]
    assert years(to="2019") == []
    assert found(archive.reader, "a.test/*", filter=["!status:200", "!~url:.*robots"]) == ["a.test/gone"]
    text = archive.reader.get("/api/cdx?url=a.test/letter&to=2020&output=text&fl=timestamp,original,statuscode").text
    assert text == "20200101000000 http://a.test/letter 200\n"
    assert archive.reader.get("/api/cdx?url=a.test/letter").text.startswith('test,a)/letter 20200101000000 {"url": ')


@pytest.mark.parametrize(("limit", "most_read"), [(1, 1000), (3, 1000), (100, 4), (2, 3)])
def test_following_the_next_links_gives_every_line_once(archive, monkeypatch, limit, most_read):
    add_rule(archive.place.database, "a.test/newsletter")
    whole = lines(archive.reader, "*.a.test", filter="status:200")
    monkeypatch.setattr(cdx, "MAX_READ", most_read)
    paged, address = [], f"/api/cdx?url=*.a.test&output=json&filter=status:200&limit={limit}"
    while address:
        answer = archive.reader.get(address.removeprefix(archive.console.url))
        assert answer.status_code == 200, answer.text
        paged += map(json.loads, answer.text.splitlines())
        address = answer.links.get("next", {}).get("url")
    assert paged == whole
    assert len(whole) > 8


def test_numbered_pages_end_and_a_sort_of_too_much_is_refused(archive, monkeypatch):
    whole = lines(archive.reader, "*.a.test")
    monkeypatch.setattr(cdx, "MAX_LINES", 5)
    count = archive.reader.get("/api/cdx?url=*.a.test&showNumPages=true").json()["pages"]
    assert [line for page in range(count) for line in lines(archive.reader, "*.a.test", page=page)] == whole
    assert lines(archive.reader, "*.a.test", page=count) == []
    monkeypatch.setattr(cdx, "MAX_READ", 1)
    assert "narrow it" in archive.reader.ask("GET /cdx", status=400, url="*.a.test", sort="reverse")
    assert len(lines(archive.reader, "a.test/", closest="now", limit=1)) == 1


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("filter=~url:(", "regular expression"),
        ("filter=200", "a field and a text"),
        ("fl=colour", "is not one of"),
        ("collapse=url:x", "collapse"),
        ("from=yesterday", "from"),
        ("resumeKey=x.1.2", "resumeKey"),
        (f"resumeKey=dGVzdA.1.{2**40}.3", "resumeKey"),
        ("matchType=near", "matchType"),
    ],
)
def test_a_bad_query_is_told_its_fault(archive, query, cause):
    assert cause in archive.reader.ask(f"GET /cdx?url=a.test&{query}", status=400)


def test_no_url_breaks_a_query(archive):
    chance = random.Random(7)
    parts = [
        "http://",
        "a.test",
        "*",
        ".",
        "/",
        ":",
        "99999999",
        "[",
        "]",
        "%",
        "%ff",
        "?",
        "#",
        "é",
        " ",
        "@",
        "x" * 999,
    ]
    for _ in range(150):
        url, match = (
            "".join(chance.choices(parts, k=chance.randint(1, 6))),
            chance.choice(["", "prefix", "host", "domain"]),
        )
        assert archive.reader.get(f"/api/cdx?url={quote(url)}&matchType={match}").status_code in (200, 400), url


def test_a_read_is_of_one_record_whatever_its_range(archive):
    reader = archive.reader
    [original, revisit] = lines(reader, "a.test/letter")
    offset, length = int(original["offset"]), int(original["length"])
    whole = (archive.place.workspace.warcs / original["filename"].rpartition("/")[2]).read_bytes()
    for last in (length - 1, length + 5000, None):
        answer = stored(reader, original, last=last)
        assert (answer.status_code, answer.content) == (206, whole[offset : offset + length])
        assert answer.headers["Content-Range"] == f"bytes {offset}-{offset + length - 1}/{len(whole)}"
    assert LETTER in gzip.decompress(answer.content).decode()
    assert stored(reader, original, last=9).content == whole[offset : offset + 10]
    assert record_in(stored(reader, revisit))[0].rec_type == "revisit"
    [other] = lines(reader, "a.test/news/", to="2020")
    assert stored(reader, original, first=1).status_code == 404
    assert stored(reader, original | {"offset": other["offset"]}).status_code == 404
    for wanted in ({}, {"Range": "bytes=-100"}, {"Range": f"bytes={offset}-,0-"}):
        assert reader.get(f"/api/records/{original['filename']}", headers=wanted).status_code == 400


def test_a_withdrawal_hides_lines_and_records_from_everyone_at_once(archive):
    urls = ("a.test/letter", "c.test/")
    raw = [line for url in urls for line in lines(archive.admin, url)]
    playable = [f"/api/records/{line['filename']}" for url in urls for line in lines(archive.admin, url, playable=True)]
    assert [record_in(archive.reader.get(path))[1] for path in playable] == [LETTER] * 3
    add_rule(archive.place.database, "a.test/letter", "url")
    assert [lines(archive.admin, url) for url in urls] == [[], []]
    assert {stored(archive.admin, line).status_code for line in raw} == {404}
    assert {archive.admin.get(path).status_code for path in playable} == {404}


def test_a_visitor_gets_an_open_revisit_but_not_the_closed_original(archive):
    visitor, [original, _] = archive.console.client(), lines(archive.reader, "a.test/letter")
    assert visitor.get("/api/cdx?url=c.test/").status_code == 401
    openings.add(archive.place.database, 2, ["127.0.0.0/8"], "", "us")
    [line] = lines(visitor, "c.test/", playable=True)
    answer = visitor.get(f"/api/records/{line['filename']}")
    record, text = record_in(answer)
    assert (record.rec_type, record.rec_headers["WARC-Target-URI"], text) == ("response", "http://c.test/", LETTER)
    assert b"a.test" not in answer.content
    assert lines(visitor, "*.a.test") == []
    assert stored(visitor, original).status_code == 404


def test_a_token_is_taken_as_each_kind_of_client_sends_it(archive):
    token, client = archive.viewer.headers["Authorization"].split()[1], archive.console.client()
    assert client.get(WEBDATA, headers={"Authorization": f"Token {token}"}).ok
    assert client.get(WEBDATA, auth=("anyone", token)).ok
    for wrong in ({"auth": (token, "")}, {"headers": {"Authorization": "Basic \xff="}}):
        refused = client.get(WEBDATA, **wrong)
        assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_webdata_filters_and_pages(archive):
    def crawls(query):
        answer = archive.viewer.get(f"{WEBDATA}?{query}").json()
        assert answer["count"] == len(answer["files"])
        return sorted({file["crawl"] for file in answer["files"]})

    assert crawls("") == crawls("filetype=arc;warc") == crawls("collection=1&collection=other") == [1, 2, 3]
    assert crawls("collection=news") == [1, 2]
    assert crawls("crawl=4") == [4]
    assert crawls("filename=*-2-0000?.warc.gz;*-3-00001.*") == [2, 3]
    assert crawls("filetype=arc") == crawls("filename=%25") == crawls("crawl-start-before=2020-01-01") == []
    assert crawls("crawl-time-before=2020-02") == crawls("crawl-start-before=2020-01-01T01:00:01+01:00") == [1]
    assert crawls("crawl-time-after=2020") == [1, 2, 3]
    assert crawls("crawl-start-after=2020-01-01T00:00:01Z") == [2, 3]
    assert "is not a time" in archive.viewer.ask("GET /wasapi/v1/webdata?crawl-time-after=May", status=400)
    pages = [archive.viewer.get(f"{WEBDATA}?page_size=4").json()]
    pages.append(archive.viewer.get(pages[0]["next"].removeprefix(archive.console.url)).json())
    assert (pages[0]["previous"], pages[1]["next"]) == (None, None)
    assert pages[0]["files"] + pages[1]["files"] == archive.viewer.get(WEBDATA).json()["files"]


def test_a_file_is_fetched_whole_or_by_range_and_with_hidden_records_only_by_an_admin(archive):
    [file] = archive.viewer.get(f"{WEBDATA}?filename=*-1-00001.warc.gz").json()["files"]
    path, size = file["locations"][0].removeprefix(archive.console.url), file["size"]
    whole = archive.viewer.get(path).content
    assert (hashlib.sha256(whole).hexdigest(), len(whole)) == (file["checksums"]["sha256"], size)
    for wanted, part in (("5-9", whole[5:10]), ("100-", whole[100:]), ("-7", whole[-7:]), (f"9-{size * 2}", whole[9:])):
        answer = archive.viewer.get(path, headers={"Range": f"bytes={wanted}"})
        assert (answer.status_code, answer.content) == (206, part)
    assert archive.viewer.get(path, headers={"Range": f"bytes={size}-"}).status_code == 416
    assert archive.viewer.get(path, headers={"Range": "bytes=5-9", "If-Range": '"other"'}).content == whole
    add_rule(archive.place.database, "a.test/letter", "url")
    assert archive.viewer.get(path, headers={"Range": "bytes=5-9"}).status_code == 403
    assert archive.admin.get(path).content == whole


@pytest.mark.tools
def test_the_wasapi_client_fetches_and_checks_a_harvests_files(archive, tmp_path):
    token = archive.viewer.headers["Authorization"].split()[1]
    command = [
        readers.PYWB / "wasapi-client",
        "-b",
        archive.console.url + WEBDATA,
        "-d",
        tmp_path,
    ]
    said = subprocess.check_output([*command, "-t", token, "--collection", "news"], env={}, text=True, timeout=60)
    assert "Successful downloads: 4\nFailed downloads: 0" in said
    assert {path.read_bytes() for path in tmp_path.glob("*.gz")} < {
        path.read_bytes() for path in archive.place.workspace.warcs.glob("*.gz")
    }
    assert subprocess.check_output(["sha256sum", "--check", tmp_path / "manifest-sha256.txt"]).count(b": OK") == 4
    by_password = {"WASAPI_USER": "viewer", "WASAPI_PASS": token}
    assert subprocess.check_output([*command, "--count"], env=by_password, text=True).split()[-1] == "6"
