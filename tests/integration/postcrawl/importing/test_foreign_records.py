"""What other crawlers write becomes captures that a reader can be given."""

import contextlib
import gzip
import itertools
import json
import random
import zipfile

import pytest

from harvester.postcrawl.export import packages
from harvester.postcrawl.index import filling
from harvester.postcrawl.records import index_files
from harvester.reports import statistics
from harvester.reports.job import pruning
from harvester.reports.job.report import JobReport
from harvester_db.archive import origins
from tests.support import readers
from tests.support.samples import foreign
from tests.support.samples.foreign import arc, not_modified, record, request, response, revisit, sha256, wacz, warc

A, B = "http://a.test/", "http://a.test/b"


def in_year(year):
    return f"{year}-06-01T00:00:00Z"


def test_heritrix_revisits_play_whether_their_originals_come_before_after_or_never(library):
    later = warc(
        record("response", "dns:a.test", b"20160101\na.test. 1 IN A 192.0.2.1", content_type="text/dns"),
        revisit(A, b"one", in_year(2016)),
        revisit(B, b"one", in_year(2016), Refers_To_Target_URI=f"<{A}>"),
        not_modified(A, in_year(2018)),
        not_modified(A, in_year(2019), Payload_Digest=foreign.sha1(b"")),
        revisit("http://a.test/lost", b"gone", in_year(2016), Refers_To=foreign.new_id()),
    )
    assert library.take(library.save("later.warc.gz", later)).without_original == 5
    assert {body for _, _, body in library.shown()} == {None}

    library.take(library.save("first.warc.gz", warc(response(A, b"one"))))
    assert [body for url, _, body in library.shown() if url == A] == [b"one"] * 4
    # A 304 repeats the capture just before it, though that was imported last.
    library.take(library.save("between.warc.gz", warc(response(A, b"two", in_year(2017)))))
    expected = [(A, 2015, b"one"), (A, 2016, b"one"), (A, 2017, b"two"), (A, 2018, b"two"), (A, 2019, b"two")]
    expected += [(B, 2016, b"one"), ("http://a.test/lost", 2016, None)]
    assert library.shown() == expected
    result = library.verified()
    assert (result.faults, result.revisits, result.revisits_elsewhere) == ([], 5, 1)

    packed = packages.bag(library.database, library.storage, 1, library.folder / "bag", True)
    assert (packed.originals, packed.needs) == (2, ["a file that has not been imported"])
    for job in (1, 2, 3):
        assert pruning.prune(library.database, library.storage, library.folder, job, True)
    assert not filling.rebuild(library.database, library.storage, None)
    assert not index_files.rebuild(library.database, library.storage, None).failures
    assert (library.shown(), library.faults()) == (expected, [])


@pytest.mark.tools
def test_replaywebpage_plays_revisits_that_say_little_of_their_originals(own):
    front, names = "http://a.test/front", ("same", "unmodified", "copy")
    image = {name: readers.picture(30 + number).body for number, name in enumerate(names)}
    page = "<title>Front</title><h1>Then</h1>" + "".join(f'<img src="{name}" alt="{name}">' for name in names)
    originals = (response(f"{A}{name}".replace("copy", "other"), image[name], kind="image/png") for name in names)
    own.take(own.save("first.warc.gz", warc(*originals)))
    later = warc(
        response(front, page.encode(), in_year(2016)),
        revisit(f"{A}same", image["same"], in_year(2016), kind="image/png"),
        not_modified(f"{A}unmodified", in_year(2016)),
        revisit(f"{A}copy", image["copy"], in_year(2016), kind="image/png", Refers_To_Target_URI=f"{A}other"),
    )
    own.take(own.save("later.warc.gz", later))
    packages.wacz(own.database, own.storage, 2, path := own.folder / "out.wacz", True)
    with readers.chromium() as chromium, contextlib.closing(readers.ReplayWebPage(chromium, path)) as reader:
        assert readers.widths(reader.open_seed("Front")) == {"same": 30, "unmodified": 31, "copy": 32}
    assert own.take(path).captures == 0


def test_browsertrix_requests_are_paired_on_either_side_and_its_pages_are_seeds(library):
    api, ids = "https://a.test/api", [foreign.new_id() for _ in range(3)]
    new = {"digest": sha256, "version": "1.1"}
    records = warc(
        response("https://cdn.test/x.css", b"css", kind="text/css", **new),
        response(api, b"first", Record_ID=ids[0], **new),
        request(api, "POST", b'{"n": 1}', Concurrent_To=ids[0]),
        request(api, "POST", b'{"n": 2}', Concurrent_To=ids[1]),
        response(api, b"second", Record_ID=ids[1], **new),
        response(api, b"plain", **new),
        revisit(api, b"first", in_year(2016), Record_ID=ids[2], Refers_To_Target_URI=api, **new),
        request(api, "POST", b'{"n": 1}', Concurrent_To=ids[2]),
        record("resource", f"urn:pageinfo:{api}", b"{}", content_type="application/json"),
        record("resource", "https://b.test/", b"HTTP/1.1 is the text", content_type="text/plain"),
    )
    pages = [{"url": "https://b.test/#top", "seed": True}, {"url": api}, {"url": 7}]
    inner = wacz({"archive/rec.warc.gz": records}, pages)
    done = library.take(library.save("all.wacz", wacz({"one.wacz": inner}, compression=zipfile.ZIP_DEFLATED)))

    assert (done.captures, done.without_original, done.damaged) == (6, 0, {})
    assert library.shown() == [
        (api, 2015, b"plain"),
        (api, "POST n=1", b"first"),
        (api, "POST n=1", b"first"),
        (api, "POST n=2", b"second"),
        ("https://b.test/", 2015, b"HTTP/1.1 is the text"),
        ("https://cdn.test/x.css", 2015, b"css"),
    ]
    [file] = origins.listed(library.database, None)
    assert (file.path, file.member) == (str(library.inbox / "all.wacz"), "one.wacz/archive/rec.warc.gz")
    assert library.storage.open(file.name, 0).read() == records
    assert [(seed.url, seed.status) for seed in JobReport(library.database, 1, None).seed_results] == [
        ("https://b.test/", 200)
    ]
    assert not library.faults()


def test_reports_count_captures_by_their_own_dates(library):
    library.save("a.warc", warc(response(A, b"1"), response(A, b"2", in_year(2020), 404), compressed=False))
    library.save("b.warc.gz", warc(response(B, b"3"), revisit(B, b"3", in_year(2020))))
    library.save("c.arc.gz", arc(("http://c.test/", b"4"), compressed=True))
    assert library.take().jobs == {1: "imported"}
    _, rows = statistics.report(library.database, ["year"], "imported", None, None, None, None)
    assert [(row["year"], row["objects"], row["revisits"]) for row in rows] == [
        ("2005", 1, 0),
        ("2015", 2, 0),
        ("2020", 2, 1),
    ]
    assert len(library.shown()) == JobReport(library.database, 1, None).figures["captured"] == 5


def test_a_redirect_of_one_year_does_not_give_way_to_a_page_of_another(own):
    moved = (response(url, b"", in_year(2020), 301, headers=f"Location: {to}\r\n") for url, to in ((A, B), (B, "/c")))
    own.take(own.save("a.warc.gz", warc(response(B, b"page"), *moved)))
    packages.wacz(own.database, own.storage, 1, own.folder / "out.wacz", True)
    index = gzip.decompress(zipfile.ZipFile(own.folder / "out.wacz").read("indexes/index.cdx.gz"))
    assert [json.loads(line.split(b" ", 2)[2])["status"] for line in index.splitlines()] == ["301", "200", "301"]


def test_odd_records_are_taken_as_far_as_they_can_be_shown(library):
    decoded = foreign.head(b"x", more="Content-Encoding: identity\r\n") + b"x and more"
    records = warc(
        response("http://a.test/a b\0", b"spaced"),
        response("http://[bad/", b"no URL"),
        response(f"{A}{'x' * 9000}", b"long"),
        response(B, b"coarse", "2014-02").replace(b"WARC-Payload-Digest", b"warc-payload-digest"),
        record("response", f"{A}excess", decoded, Payload_Digest=foreign.sha1(b"x and more")),
        record("response", f"{A}huge", b"HTTP/1.1 200 OK\r\n" + b"A: b\r\n" * 60_000),
        record("conversion", A, b"text"),
    )
    done = library.take(library.save("odd.warc.gz", records))
    assert (done.captures, done.unusable, done.damaged) == (5, 1, {})
    before = library.shown()
    assert {(B, 2014, b"coarse"), (f"{A}{'x' * 9000}", 2015, b"long")} < set(before)
    assert not filling.rebuild(library.database, library.storage, None)
    assert (library.shown(), library.faults()) == (before, [])


def test_any_url_date_and_status_can_be_imported_reported_packed_and_pruned(library):
    chance = random.Random(2)
    hosts = ["a.test", "A.TEST.", ".", "é.test", "[::1]", "1.2.3.4:8", "u:p@b.test", "co.uk", "a..b", "x" * 300, "%00"]
    ends = ["", "/", "/robots.txt", "/\0", "/é?é#!é", "/%", "/../a", "?'\"\\", "/a b"]

    def url():
        return f"{chance.choice(['http', 'https', 'ftp'])}://{chance.choice(hosts)}{chance.choice(ends)}"

    def any_record():
        date = chance.choice(["1969-12-31T23:59:59Z", "2015", "2015-03-04T05:06:07.999999999Z", "9999-01-01T00:00:00Z"])
        status = chance.choice([200, 200, 206, 301, 304, 404, 503, 999])
        whole = response(url(), chance.choice([b"", b"x"]), date, status, headers=f"Location: {url()}\r\n")
        return chance.choice([whole, whole, revisit(url(), b"x", date, Refers_To_Target_URI=url())])

    library.save("a/only-robots.warc.gz", warc(response(f"{A}robots.txt", b"x")))
    library.save("b/any.warc.gz", warc(*(any_record() for _ in range(300))))
    done = library.take()
    assert (done.damaged, done.captures + done.unusable) == ({}, 301)
    before = library.shown()
    assert statistics.report(library.database, ["year"], None, None, None, None, None)[1][0]["year"] == "1969"
    for job in done.jobs:
        packages.wacz(library.database, library.storage, job, library.folder / f"{job}.wacz", True)
        assert pruning.prune(library.database, library.storage, library.folder, job, True) is not None
    assert not filling.rebuild(library.database, library.storage, None)
    assert (library.shown(), library.faults()) == (before, [])


GOOD = response(A, b"sound")
DAMAGED = {
    "it is empty": b"",
    "it is not a WARC, ARC or WACZ file": b"<html>",
    "it is cut short": warc(GOOD)[:-9],
    "it cannot be decompressed": warc(GOOD)[:-8] + b"\0" * 8,
    "it does not match its payload digest": warc(GOOD.replace(b"sound", b"Sound")),
    "it does not match its block digest": warc(response(A, b"x", Block_Digest=sha256(b"y")), compressed=False),
    "its length is wrong": warc(record("metadata", A, b"abc").replace(b"abc", b"abcdef"), GOOD, compressed=False),
    "it has no date": warc(response(A, b"x", "2015-13-45T00:00:00Z")),
    "it is not a WARC or ARC record": warc(GOOD, b"WARC/1.0\r\n" + b"A: b\r\n" * 800_000),
    "it cannot be unpacked": wacz({"archive/a.warc.gz": warc(GOOD)})[:-30],
    "the checksum that its package gives": wacz({"a.warc": warc(GOOD)}, listed={"a.warc": b"other"}),
    "it holds no WARC files": wacz({"notes.txt": b""}),
    "within more than 2 other packages": wacz({"a.wacz": wacz({"b.wacz": wacz({"c.wacz": wacz({"d.warc": b""})})})}),
}


def test_each_damaged_file_is_named_and_leaves_nothing_while_the_rest_go_in(own):
    paths = {cause: own.save(f"{number}.warc.gz", data) for number, (cause, data) in enumerate(DAMAGED.items())}
    members = {"archive/good.warc.gz": warc(response(B, b"good"))}
    own.save("z.wacz", wacz(members, listed=members | {"archive/absent.warc.gz": b""}))
    damaged = own.take().damaged
    for cause, path in paths.items():
        assert cause in next(text for label, text in damaged.items() if label.startswith(str(path)))
    assert damaged[f"{own.inbox}/z.wacz (archive/absent.warc.gz)"] == "its package lists it, but does not hold it"
    assert own.shown() == [(B, 2015, b"good")]
    assert [name.partition("-")[2] for name in sorted(own.storage.listing())] == ["good.cdxj", "good.warc.gz"]


@pytest.mark.parametrize("pack", [warc, lambda *records: wacz({"archive/a.warc.gz": warc(*records)})])
def test_no_change_of_a_byte_gets_a_wrong_payload_in_or_stops_the_import(own, pack):
    chance, numbers = random.Random(1), itertools.count()
    for number in range(40):
        data = bytearray(pack(*(response(f"{A}{n}", f"body {n}".encode()) for n in itertools.islice(numbers, 2))))
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        own.save(f"{number}.warc.gz", data)
    assert len(own.take().damaged) > 10
    assert all(body == f"body {url.removeprefix(A)}".encode() for url, _, body in own.shown())
    assert not own.faults()
