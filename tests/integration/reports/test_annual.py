"""A year's figures, against those counted from the WARC files by code that shares nothing with the report."""

import calendar
import contextlib
import csv
import gzip
import io
import json
import random
import re
import zlib
from collections import Counter, defaultdict
from functools import partial
from urllib.parse import urlsplit

import openpyxl
import pytest
import sqlalchemy as sa
from python_calamine import CalamineWorkbook
from warcio.warcwriter import WARCWriter

from harvester.fetch.exchange import Exchange
from harvester.postcrawl.annual import tallying
from harvester.postcrawl.importing.importer import Importer, Watcher
from harvester.postcrawl.importing.sources import files_in
from harvester.postcrawl.qa import patches
from harvester.postcrawl.text.document import Document
from harvester.postcrawl.text.extraction import Extraction
from harvester.postcrawl.text.extractor import Extractor
from harvester.reports.annual import tables, tally
from harvester.reports.job import pruning
from harvester.services.caller import Caller
from harvester.services.reading import annual
from harvester_db.archive import entries, stored_files, texts
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import job_transaction
from harvester_db.crawl import recalls
from harvester_db.model import Recall
from harvester_db.postcrawl import closing
from tests.support import archive, released
from tests.support.crawling import command
from tests.support.shifts import scalars
from tests.support.web import Reply, in_turn, links, redirect

DANISH = "Biblioteket indsamler hvert år den danske del af internettet, så forskere kan læse den i fremtiden. " * 20
GERMAN = "Die Bibliothek sammelt jedes Jahr die Seiten der Parteien, damit man sie später noch lesen kann. " * 20
PICTURE = Reply(b"a picture " * 300, kind="image/png")
FORMULA = "=sum(1)/_x0041_"


def site(hit):
    if hit.path == "/tagged":
        is_known = "if-none-match" in hit.headers
        text = Reply(GERMAN, kind="text/plain; charset=utf-8", headers={"ETag": '"1"'})
        return Reply("", status=304) if is_known else text
    return {
        "a.test/": links("late", "tagged", "absent", text=f'<img src="http://img.b.co.uk/p.png"><p>{DANISH}'),
        "a.test/late": Reply(f"<p>{DANISH}"),
        "img.b.co.uk/p.png": PICTURE,
        "b.co.uk/": redirect("http://new.test/"),
        "new.test/": Reply(f"<p>{GERMAN}"),
        "odd.test/": Reply(b"\0\1", kind=FORMULA),
    }.get(hit.host + hit.path, Reply(status=404))


class Dates:
    """Dates each fetch in the last second of `year`, or in the first of the next if its path is /late."""

    year = 2020

    def of(self, url):
        return calendar.timegm((self.year, 12, 31, 23, 59, 59)) + str(url).count("/late") + 0.5


@pytest.fixture
def dates(monkeypatch):
    made, begin = Dates(), Exchange.__init__

    def dated(exchange, *arguments, **named):
        begin(exchange, *arguments, **named)
        exchange.began = made.of(exchange.url.href)

    monkeypatch.setattr(Exchange, "__init__", dated)
    return made


def harvest(place, web, name, *seeds, options=""):
    text = f"name = '{name}'\nseeds = {list(seeds)}\nactive = false\n"
    place.apply(text, web, f"set.dedup.conditional = true\n{options}", patience=0)


def figures(place, year, name=""):
    return annual.get_annual_report(Caller(place.database, lambda: place.workspace.storage), year, name)


def records_of(path):
    """Yield each record with its length in the file and its length unpacked."""
    data = path.read_bytes()
    while data:
        member = zlib.decompressobj(31)
        plain = member.decompress(data)
        yield next(archive.parse(plain, "")), len(data) - len(member.unused_data), len(plain)
        data = member.unused_data


def counted(paths, first, last, is_struck=lambda record: False):
    """The figures of the files from one year to another. A file without captures is left to the caller."""
    sums, hosts, shares, types = Counter(), set(), defaultdict(Counter), {}
    for path in paths:
        records = list(records_of(path))
        answers = [record for record, *_ in records if record.type in ("response", "revisit") and "//" in record.url]
        years = [int(record.fields["WARC-Date"][:4]) for record in answers]
        sums["files"] += first <= min(years) <= last
        year = years[0]
        for record, packed, plain in records:
            if is_answer := any(record is answer for answer in answers):
                year = int(record.fields["WARC-Date"][:4])
                if record.block:  # The revisit of a 304 has none.
                    types[record.url] = re.search(rb"Content-Type: ([^;\r]*)", record.block)[1].decode()
            if not first <= year <= last:
                continue
            sums.update(compressed_bytes=packed, uncompressed_bytes=plain)
            if is_answer and not is_struck(record):
                sums.update(urls=1, revisits=record.type == "revisit")
                hosts.add(host := urlsplit(record.url).hostname)
                status = str(record.status if record.block else 200)
                values = {"statuses": status, "formats": types[record.url], "top_level_domains": host.split(".")[-1]}
                for name, value in values.items():
                    shares[name].update({(value, "urls"): 1, (value, "bytes"): packed})
    domains = {".".join(host.split(".")[-3 if host.endswith(".co.uk") else -2 :]) for host in hosts}
    found = {name: int(sums[name]) for name in ("urls", "revisits", "files", "compressed_bytes", "uncompressed_bytes")}
    for name in ("statuses", "formats", "top_level_domains"):
        its = shares[name]
        found[name] = {value: {"urls": its[value, "urls"], "bytes": its[value, "bytes"]} for value, _ in its}
    return found | {"hosts": len(hosts), "domains": len(domains)}


def assert_agrees(place, year, last_years, name="", **options):
    """`last_years` has each job that counts, with the year of its last capture, to which its metadata file belongs."""
    report = figures(place, year, name)
    assert not report["uncounted_files"] + report["unmeasured_files"]
    files = [file for file in stored_files.listed(place.database) if file.job_id in last_years]
    for key, first in (("collected", year), ("total", 0)):
        paths = [place.workspace.warcs / file.name for file in files if not file.is_metadata]
        expected = counted(paths, first, year, **options)
        for file in files:
            if file.is_metadata and first <= last_years[file.job_id] <= year:
                data = (place.workspace.warcs / file.name).read_bytes()
                expected["files"] += 1
                expected["compressed_bytes"] += len(data)
                expected["uncompressed_bytes"] += len(gzip.decompress(data))
        assert {figure: report[key][figure] for figure in expected} == expected, (year, key)
    return report


def targets(report):
    return [(report[key]["targets"], report[key]["target_captures"]) for key in ("collected", "total")]


def extract(place):
    with Extraction(place.database, place.workspace.storage) as extraction:
        assert all(extraction.of_file(file.id) for file in stored_files.listed(place.database))


def test_the_figures_are_those_of_the_files_across_new_year_and_after_pruning(either, serve, dates, monkeypatch):
    web = serve(site)
    harvest(either, web, "news", "http://a.test/", "http://b.co.uk/", "http://dead.test/")
    harvest(either, web, "other", "http://b.co.uk/")
    for dates.year, name, is_test in ((2020, "news", False), (2022, "news", False), (2022, "other", False)):
        either.run(name, is_test)
    either.run("news", is_test=True)
    jobs = {1: 2021, 2: 2023, 3: 2022}
    reports = {year: assert_agrees(either, year, jobs) for year in range(2019, 2025)}
    assert [targets(reports[year]) for year in range(2019, 2024)] == [
        [(0, 0), (0, 0)],
        [(2, 2), (2, 2)],
        [(0, 0), (2, 2)],
        [(2, 3), (2, 5)],
        [(0, 0), (2, 5)],
    ]
    assert reports[2021]["collected"]["urls"] == 1
    assert reports[2022]["collected"]["revisits"] >= 3
    assert [its["year"] for its in reports[2022]["years"]] == [2020, 2021, 2022]
    assert targets(assert_agrees(either, 2022, {3: 2022}, "other")) == [(1, 1), (1, 1)]

    for job in jobs:
        assert pruning.prune(either.database, either.workspace.storage, either.folder, job, True)
    with monkeypatch.context() as patched:  # Once the files are counted, a report needs no capture and no file.
        patched.setattr(entries, "in_file", None)
        patched.setattr(either.workspace.storage, "open", None)
        assert figures(either, 2022) == reports[2022]
    for has_rows in (True, False):
        for statement in ("DELETE FROM tallies", "DELETE FROM entries", "UPDATE files SET index_due = 1"):
            either.database.write_one(sa.text(statement))
        for exported in () if has_rows else either.workspace.warcs.glob("job-*"):
            exported.unlink()
        assert figures(either, 2022) == reports[2022]


def test_a_patch_replaces_the_failure_that_it_mends_and_is_no_new_capture_of_the_target(either, serve, dates):
    web = serve({"/": '<img src="a.png">', "/a.png": in_turn(Reply(status=403), PICTURE)})
    harvest(either, web, "news", "http://a.test/")
    either.run("news")
    assert "403" in assert_agrees(either, 2020, {1: 2020})["total"]["statuses"]
    dates.year = 2021
    patch, _ = patches.start(either.database, 1, patches.Wanted(), "us")
    either.serve(lambda: closing.is_done(either.database, patch), fires=False)
    report = assert_agrees(either, 2021, {1: 2020, 2: 2021}, "news", is_struck=lambda record: record.status == 403)
    assert targets(report) == [(0, 0), (1, 1)]


def test_an_answer_stops_counting_once_it_is_superseded(place, serve, dates):
    harvest(place, serve({"/": "Back soon"}), "news", "http://a.test/")
    place.run("news")
    assert targets(assert_agrees(place, 2020, {1: 2020})) == [(1, 1), (1, 1)]
    [answer] = place.database.rows(sa.text("SELECT url_id, fetched_at FROM captures WHERE url = 'http://a.test/'"))
    with job_transaction(place.database, 1) as change:
        recalls.recall(change, [Recall(*answer, 5, "an outage", has_failed=True)])
    report = assert_agrees(place, 2020, {1: 2020}, is_struck=lambda record: record.url == "http://a.test/")
    assert targets(report) == [(0, 0), (0, 0)]


def foreign_warc(path, *captures):
    """Each capture is a URL, a year and a text. One whose text is in a list is a revisit with no HTTP head."""
    with path.open("wb") as file:
        writer = WARCWriter(file, gzip=path.suffix == ".gz", warc_version="1.1")
        for url, year, text in captures:
            fields = {"WARC-Date": f"{year}-06-01T12:00:00Z"}
            if isinstance(text, list):
                digest = archive.sha1(text[0].encode())
                record = writer.create_revisit_record(url, digest, url, "2009-06-01T12:00:00Z", None, fields)
            else:
                block = io.BytesIO(Reply(text, kind="text/plain; charset=utf-8").wire())
                record = writer.create_warc_record(url, "response", block, len(block.getvalue()), "", fields)
            writer.write_record(record)
    return path


def take_in(place, path, in_place=False):
    importer = Importer(place.database, place.workspace.storage, place.folder, None, in_place, Watcher())
    assert not importer.run(files_in([path])).damaged


@pytest.mark.parametrize("in_place", [False, True])
def test_imported_captures_count_in_their_own_years(either, in_place):
    captures = [
        ("http://a.test/", 2009),
        ("http://b.co.uk/", 2012),
        ("http://a.test/x", 2009),
        ("http://c.test/", 2011),
    ]
    path = foreign_warc(either.folder / "old.warc.gz", *((url, year, url + DANISH) for url, year in captures))
    take_in(either, path, in_place)
    for year in range(2008, 2014):
        report = figures(either, year)
        for key, first in (("collected", year), ("total", 0)):
            expected = counted([path], first, year)
            assert {figure: report[key][figure] for figure in expected} == expected, (year, key)


def test_an_imported_revisit_gets_its_format_and_language_when_its_original_arrives(either):
    later = foreign_warc(either.folder / "later.warc", ("http://a.test/", 2012, [DANISH]))
    take_in(either, later)
    with Extraction(either.database, either.workspace.storage) as extraction:
        extraction.of_file(1)
    year = figures(either, 2012)["collected"]
    assert year["compressed_bytes"] == year["uncompressed_bytes"] == later.stat().st_size
    assert [*year["formats"], *year["languages"]] == ["(unknown)", "(unknown)"]
    take_in(either, foreign_warc(either.folder / "first.warc.gz", ("http://a.test/", 2009, DANISH)))
    assert [*figures(either, 2012)["collected"]["formats"]] == ["text/plain"]
    extract(either)
    assert [*figures(either, 2012)["collected"]["languages"]] == ["da"]


def test_the_steps_of_a_snapshot_capture_a_target_once(place, serve, dates):
    web = serve(site)
    (place.folder / "domains.txt").write_text("a.test\n")
    place.cli("domain", "import", "domains.txt")
    place.apply("name = 'first'\nkind = 'snapshot'\n", web, "objects_per_domain = 2")
    place.apply("name = 'second'\nkind = 'snapshot'\ncontinues = 'first'\n", web)
    place.run("first")
    place.run("second")
    assert figures(place, 2021, "second")["total"]["target_captures"] == 1
    assert targets(figures(place, 2021))[1] == (1, 1)


def test_languages_are_counted_as_text_is_extracted(either, serve, dates, monkeypatch):
    harvest(either, serve(site), "news", "http://a.test/", "http://b.co.uk/")
    either.run("news")
    either.run("news")
    before = figures(either, 2021)["total"]
    assert (before["documents"], before["unread_documents"], before["languages"]) == (0, 8, {})
    extract(either)
    with monkeypatch.context() as patched:
        patched.setattr(either.workspace.storage, "open", None)  # No file is measured twice.
        report = figures(either, 2021)
    assert {code: its["urls"] for code, its in report["total"]["languages"].items()} == {"da": 4, "de": 4}
    assert [*report["collected"]["languages"]] == ["da"]
    assert report["total"]["uncompressed_bytes"] == before["uncompressed_bytes"]
    assert not [*tables.gaps(report)]

    texts.forget_all(either.database)
    monkeypatch.setattr(Extractor, "read", lambda *_: Document(language="fo").packed())
    extract(either)
    assert [*figures(either, 2021)["total"]["languages"]] == ["fo"]


@pytest.mark.parametrize("fault", [lambda data: data[:-9], lambda data: b"", lambda data: data[:99] + data[:98:-1]])
def test_a_file_that_cannot_be_measured_is_named_and_the_figures_say_so(place, serve, dates, fault):
    harvest(place, serve(site), "news", "http://b.co.uk/")
    place.run("news")
    path = place.workspace.warcs / next(stored_files.listed(place.database)).name
    path.write_bytes(fault(whole := path.read_bytes()))
    done = place.cli("report", "--year", 2020, "--json")
    assert f"the uncompressed size of {path.name} is not known" in done.stderr
    assert (json.loads(done.stdout)["unmeasured_files"], json.loads(done.stdout)["total"]["targets"]) == (1, 1)
    path.write_bytes(whole)
    assert_agrees(place, 2020, {1: 2020})


def test_a_scheduler_counts_the_files_so_that_a_page_need_not_wait(place, serve, dates, monkeypatch):
    harvest(place, serve(site), "news", "http://b.co.uk/")
    place.run("news")
    with monkeypatch.context() as patched:
        patched.setattr(annual, "_WAIT_ON_WEB", -1)
        patched.setattr(Caller, "is_on_web", True)
        assert "counting is not finished for 2 files" in next(tables.gaps(figures(place, 2020)))
        patched.setattr(tallying, "_LOOK_EVERY", 0.05)
        place.serve(lambda: scalars(place.database, "SELECT count(*) FROM tallies WHERE is_measured") == [2])
        assert_agrees(place, 2020, {1: 2020})


def test_every_format_has_the_same_figures_and_text_stays_text(place, serve, dates):
    harvest(place, serve(site), "007", "http://a.test/", "http://odd.test/")
    place.run("007")
    asked = ("report", "--year", 2021, "--harvest", "007")
    report = place.json(*asked)
    size, urls = report["total"]["compressed_bytes"], report["total"]["urls"]
    assert re.search(rf"^URLs +1 +{urls}$", place.cli(*asked).stdout, re.MULTILINE)

    rows = {
        (row["figure"], row["value"]): row for row in csv.DictReader(io.StringIO(place.cli(*asked, "--csv").stdout))
    }
    assert rows["compressed_bytes", ""]["total"] == str(size)
    assert [*rows["urls_by_format", f"'{FORMULA}"].values()][-2:] == ["0", "1"]

    place.cli(*asked, "--xlsx", "out/2021.xlsx")
    path = place.folder / "out/2021.xlsx"
    sheet = partial(CalamineWorkbook.from_path(str(path)).get_sheet_by_name, load_merged_cells=False)
    assert ["URLs", 1, urls] in sheet("Core figures").to_python()
    assert {row[0]: row[3] for row in sheet("Format").to_python()[1:]} == {
        name: its["urls"] for name, its in report["total"]["formats"].items()
    }
    assert ["Harvest", "007"] in sheet("About").to_python()
    assert {cell.data_type for its in openpyxl.load_workbook(path) for row in its for cell in row} == {"s", "n"}
    assert "is there already" in place.cli(*asked, "--xlsx", path, status=2).stderr
    assert [*path.parent.iterdir()] == [path]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--year 27", "1970"),
        ("--year 2027 --by month", "--by"),
        ("--year 2027 --harvest nothing", "nothing"),
        ("--xlsx a.xlsx", "needs --year"),
    ],
)
def test_a_mistake_is_named(place, line, cause):
    assert cause in place.cli("report", *line.split(), status=2).stderr


@pytest.mark.parametrize("stored", sorted(released.FOLDER.glob("000[18].zip")), ids=lambda path: path.stem)
def test_what_a_release_stored_is_counted(stored, tmp_path, serve):
    released.Installation(tmp_path, serve(released.SITE)).unpack(stored)
    done = command("report", "--year", 2999, "--json", "--workspace", "w", cwd=tmp_path)
    total = json.loads(done.stdout)["total"]
    with contextlib.closing(Database(tmp_path / "w/harvester.db")) as database:
        paths = [tmp_path / "w/warcs" / file.name for file in stored_files.listed(database) if not file.is_test]
    records = [found for path in paths for found in records_of(path)]
    answers = [record for record, *_ in records if record.type in ("response", "revisit") and "//" in record.url]
    assert (total["files"], total["urls"]) == (len(paths), len(answers))
    assert total["uncompressed_bytes"] == sum(plain for *_, plain in records)
    assert total["targets"] == 2


def test_every_byte_of_a_file_belongs_to_the_year_of_the_capture_before_it():
    chance = random.Random(1)
    for _ in range(200):
        offsets = sorted(chance.sample(range(60), chance.randrange(1, 9)))
        years = {offset: chance.randrange(2020, 2023) for offset in offsets}
        records = [(offset, calendar.timegm((year, 1, 1, 0, 0, 0))) for offset, year in years.items()]
        expected = [years[max((offset for offset in offsets if offset <= n), default=offsets[0])] for n in range(60)]
        assert [year for year, length in tally.spans(records, 60) for _ in range(length)] == expected
