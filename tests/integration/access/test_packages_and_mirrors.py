"""What access rules keep out of packages and mirrors."""

import contextlib
import gzip
import json
import random
import subprocess
import zipfile

import pytest
import sqlalchemy as sa

from harvester.archive import records
from harvester.archive.writer import Writer
from harvester.errors import Forbidden, InputError, StorageError
from harvester.postcrawl.export import filtering, packages
from harvester.postcrawl.export.mirror import export as mirror
from harvester.postcrawl.export.parts import Part
from harvester.postcrawl.index import filling
from harvester.postcrawl.index.screening import Screen
from harvester.postcrawl.index.view import Selection
from harvester.postcrawl.qa import review
from harvester.postcrawl.records.current import CurrentRecords
from harvester.reports.job import pruning
from harvester.template import load
from harvester_db.access import rules
from harvester_db.archive import stored_files
from tests.support import archive as audit
from tests.support import readers
from tests.support.crawling import crawl_arguments, typed
from tests.support.indexes import add_rule, view_of
from tests.support.readers import ReplayWebPage, picture, widths
from tests.support.samples import foreign
from tests.support.samples.flawed_archives import wacz_index, wacz_pages
from tests.support.unpacking import holds
from tests.support.web import Reply, links, prose, redirect

A, B = "http://a.test/", "http://b.test/"
TEXT = gzip.compress(f"<title>Shared</title><p>Shared text</p>{prose('shared', 400)}".encode(), mtime=0)
CHUNKED = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"
CHUNKED += b"%x\r\n%b\r\n0\r\n\r\n" % (len(TEXT), TEXT)
SITE = {
    A: links("letter", "shared", text="<title>Front</title><img src=logo.png alt=logo>"),
    f"{A}letter": links("letter/annex", text="<title>Dear Ann</title>a private letter"),
    f"{A}letter/annex": Reply("a private annex", kind="text/plain"),
    f"{A}shared": CHUNKED,
    f"{A}logo.png": picture(30),
    B: "<title>Other</title>another site",
    "http://c.test/": CHUNKED.replace(b"OK\r\n", b"OK\r\nX-Site: c\r\n", 1),
}


@pytest.fixture
def web(serve):
    return serve(dict(SITE))


def run(place, web, name="news", seeds=(A, B), options=""):
    place.apply(f'name = "{name}"\nseeds = {json.dumps(seeds)}\n', web, options)
    place.run(name)


def wacz(place, job, name="out.wacz", with_originals=True):
    (path := place.folder / name).unlink(missing_ok=True)
    return path, packages.wacz(place.database, place.workspace.storage, job, path, with_originals)


def warcs_in(path):
    with zipfile.ZipFile(path) as package:
        return {name[8:]: package.read(name) for name in package.namelist() if name.startswith("archive/")}


def records_in(path):
    return [record for name, data in warcs_in(path).items() for record in audit.parse(data, name)]


def indexed(path):
    """Each line of the index must lead to a record of its URL."""
    warcs = warcs_in(path)
    for line in wacz_index(path):
        [record] = audit.parse(warcs[line["filename"]][int(line["offset"]) :][: int(line["length"])], line["filename"])
        assert record.url == line["url"]
    return {line["url"] for line in wacz_index(path) if "robots" not in line["url"]}


def mirrored(place, job):
    done = mirror.export(place.database, place.workspace.storage, job, place.folder / "m", load.load().mirror)
    return done, {str(path.relative_to(place.folder / "m")) for path in (place.folder / "m").rglob("*")}


@pytest.mark.parametrize("is_compressed", [True, False])
def test_a_package_has_no_record_of_a_withdrawn_page_and_every_other_record(place, web, is_compressed):
    for _ in range(2):
        run(place, web, options=f"set.warc.compress = {json.dumps(is_compressed)}")
    whole = {job: records_in(wacz(place, job)[0]) for job in (1, 2)}
    rule = add_rule(place.database, "https://www.a.test/Letter")
    for job in (1, 2):
        path, packed = wacz(place, job)
        kept = [record for record in whole[job] if "/letter" not in record.url and record.type != "warcinfo"]
        found = [record for record in records_in(path) if record.type != "warcinfo"]
        assert [(record.fields, record.block) for record in found] == [(record.fields, record.block) for record in kept]
        assert packed.left_out == 6
        assert indexed(path) == {A, B, f"{A}shared", f"{A}logo.png"}
        assert sorted(page["title"] for page in wacz_pages(path)) == ["Front", "Other", "Shared"]
        pruning.prune(place.database, place.workspace.storage, place.folder, job, True)
        assert indexed(wacz(place, job)[0]) == {A, B, f"{A}shared", f"{A}logo.png"}
    rules.lift(place.database, [rule.id])
    add_rule(place.database, "elsewhere.test")
    [(name, data)] = warcs_in(wacz(place, 1)[0]).items()
    assert data == (place.workspace.warcs / name).read_bytes()


def test_under_any_rules_a_package_offers_what_the_gate_shows_and_has_no_other_capture(place, web):
    for _ in range(2):
        run(place, web)
    chance = random.Random(20)
    for _ in range(6):
        made = [add_rule(place.database, url, "url") for url in chance.sample([*SITE], 2)]
        made += [add_rule(place.database, chance.choice([A, B]), kind="embargo", harvest_id=1, seconds=1e6)]
        review.decide(place.database, None, 1, chance.choice(["accept", "reject"]), [A, B], "", "curator")
        expected = {entry.url for entry in view_of(place).captures(Selection(job_id=2))}
        path, _ = wacz(place, 2)
        assert {line["url"] for line in wacz_index(path)} == expected
        assert {record.url for record in records_in(path) if record.type != "warcinfo"} == expected
        held = {record.fields["WARC-Record-ID"] for record in records_in(path)}
        assert all(record.fields["WARC-Refers-To"] in held for record in records_in(path) if record.type == "revisit")
        rules.lift(place.database, [rule.id for rule in made])


def test_a_revisit_of_a_hidden_original_becomes_whole_and_the_original_stays_out(place, web):
    run(place, web)
    run(place, web, "other", ["http://c.test/"], 'set.dedup.match = "digest"')
    assert f"{A}shared" in indexed(wacz(place, 2)[0])
    add_rule(place.database, "", kind="embargo", harvest_id=1, seconds=1e6)
    for with_originals in (True, False):
        path, packed = wacz(place, 2, with_originals=with_originals)
        [record] = (record for record in records_in(path) if record.url == "http://c.test/" and record.is_answer)
        assert (record.type, record.fields["WARC-Payload-Digest"]) == ("response", audit.sha1(TEXT))
        assert record.block.endswith(b"\r\n\r\n" + TEXT)
        assert b"x-site: c" in record.block
        assert (indexed(path), packed.originals, packed.needs) == ({"http://c.test/"}, 0, [])
        assert not any("a.test" in record.url for record in records_in(path))
    with pytest.raises(InputError, match="all its captures are embargoed"):
        wacz(place, 1)
    viewer = Screen(place.database, place.workspace.storage)
    with pytest.raises(Forbidden):
        packages.bag(place.database, place.workspace.storage, 2, place.folder / "bag", True, viewer)
    packages.bag(place.database, place.workspace.storage, 2, place.folder / "bag", False, viewer)


def test_a_rejected_seed_leaves_packages_and_mirrors_but_not_a_page_that_it_shares(place, web):
    web.site |= {"http://old.test/": redirect("http://new.test/"), "http://older.test/": redirect("http://new.test/")}
    web.site |= {"http://new.test/": "<title>New</title>"}
    run(place, web, seeds=[A, B, "http://old.test/", "http://older.test/"])
    for rejected, accepted in (("old.test", "older.test"), ("older.test", "old.test")):
        review.decide(place.database, None, 1, "reject", ["a.test", rejected], "", "curator")
        review.decide(place.database, None, 1, "accept", [accepted], "", "curator")
        assert indexed(wacz(place, 1)[0]) == {B, f"http://{accepted}/", "http://new.test/"}
    pruning.prune(place.database, place.workspace.storage, place.folder, 1, True)
    for rejected, accepted in (("old.test", "older.test"), ("older.test", "old.test")):
        review.decide(place.database, None, 1, "reject", [rejected], "", "curator")
        assert indexed(wacz(place, 1)[0]) <= {B}
        review.decide(place.database, None, 1, "accept", [accepted], "", "curator")
        assert indexed(wacz(place, 1)[0]) == {B, f"http://{accepted}/", "http://new.test/"}
    assert {"b.test", "new.test"} <= mirrored(place, 1)[1]
    assert "a.test" not in (place.folder / "m/index.html").read_text()


def test_records_that_tell_of_a_withdrawn_page_go_with_it_in_any_file(place, web, tmp_path):
    run(place, web)
    with contextlib.closing(Writer(tmp_path, "shots.warc.gz")) as writer:
        for url in (A, f"{A}letter", f"{B}#top"):
            writer.append(records.screenshot(url, 1e9, "urn:uuid:0", b"png"))
        writer.append(answer := records.dns(records.about("http://d.test/", 1e9, "urn:uuid:0"), b"a page"))
        writer.append(records.dom("http://d.test/", 1e9, "urn:uuid:0", answer, b"as rendered"))
        writer.sync()

    def kept():
        storage = place.workspace.storage
        screen, current = Screen(place.database, storage), CurrentRecords(place.database, storage, 1)
        its_filter = filtering.Filter(storage, screen.gate, current, screen.hidden_in_job(1), tmp_path)
        with its_filter.applied_to(Part.at(writer.path)._replace(name="shots.warc.gz"), 0, {}).open() as stream:
            found = [record.url.removeprefix("urn:screenshot:") for record in audit.parse(stream.read(), ".gz")]
        (tmp_path / "shots-filtered.warc.gz").unlink()
        return found

    rendered = ["http://d.test/", f"{records.DOM}http://d.test/"]
    add_rule(place.database, f"{A}letter")
    assert kept() == [A, f"{B}#top", *rendered]
    review.decide(place.database, None, 1, "reject", ["b.test"], "", "curator")
    assert kept() == [A, *rendered]
    add_rule(place.database, f"{A}logo.png")
    assert kept() == ["http://d.test/"]


def test_a_withdrawal_reaches_every_kind_of_record_in_other_crawlers_files(place):
    letter, secret, asked = f"{A}letter", b"a private letter", foreign.new_id()
    files = {
        "pages.warc": foreign.warc(
            foreign.request(f"<{letter}>", "POST", secret, Record_ID=asked),
            foreign.response(f"<{letter}>", secret, Concurrent_To=asked),
            foreign.response(A, b"the front page"),
            foreign.record("conversion", "https://www.a.test/letter", secret, content_type="text/plain"),
            compressed=False,
        ),
        "text.warc.gz": foreign.warc(
            foreign.record("resource", f"urn:text:{letter}", secret, content_type="text/plain")
        ),
        "later.warc.gz": foreign.warc(foreign.revisit(B, secret, "2016-01-01T00:00:00Z", Refers_To_Target_URI=letter)),
        "unnamed.warc.gz": foreign.warc(foreign.revisit("http://c.test/", secret, "2016-01-01T00:00:00Z")),
        "old.arc": foreign.arc((letter, secret), ("http://d.test/", b"another site")),
    }
    (place.folder / "old").mkdir()
    for name, data in files.items():
        (place.folder / "old" / name).write_bytes(data)
    place.cli("import", place.folder / "old")
    assert holds(wacz(place, 1)[0].read_bytes(), "a private letter")
    add_rule(place.database, letter)
    path, _ = wacz(place, 1)
    assert not holds(path.read_bytes(), "a private letter")
    assert holds(path.read_bytes(), "the front page")
    assert not {line["url"] for line in wacz_index(path)} & {letter, B}
    for entry in (view := view_of(place)).captures(Selection()):
        with contextlib.suppress(StorageError):  # A revisit that names no original may have none.
            assert secret not in b"".join(view.response(entry, 1000, place.folder).payload())
    mirrored(place, 1)
    assert not any(secret in file.read_bytes() for file in (place.folder / "m").rglob("*") if file.is_file())
    screen = Screen(place.database, place.workspace.storage)
    given = [file.name for file in stored_files.listed(place.database) if not screen.holds_hidden(file)]
    assert not any(holds((place.workspace.warcs / name).read_bytes(), "a private letter") for name in given)


def test_the_text_of_a_withdrawn_page_is_kept_back_though_its_job_has_no_capture_of_it(place):
    text = foreign.record("resource", f"urn:text:{A}letter", b"a private letter", content_type="text/plain")
    files = {
        "alone.warc.gz": foreign.warc(text),
        "mixed.warc.gz": foreign.warc(foreign.response(A, b"the front page"), text),
        "other.warc.gz": foreign.warc(foreign.response(B, b"another site")),
    }
    (place.folder / "old").mkdir()
    for name, data in files.items():
        (place.folder / "old" / name).write_bytes(data)
    place.cli("import", place.folder / "old")
    add_rule(place.database, f"{A}letter")
    screen = Screen(place.database, place.workspace.storage)
    [given] = [file.name for file in stored_files.listed(place.database) if not screen.holds_hidden(file)]
    assert given.endswith("other.warc.gz")
    package = wacz(place, 1)[0].read_bytes()
    assert holds(package, "the front page")
    assert not holds(package, "a private letter")
    with pytest.raises(Forbidden):
        packages.bag(place.database, place.workspace.storage, 1, place.folder / "bag", True, screen)


@pytest.mark.parametrize("has_warc", [False, True])
def test_a_package_has_what_may_be_shown_of_imported_arc_files(place, has_warc):
    front = b"<title>Front</title>"
    (old := place.folder / "old").mkdir()
    (old / "IAH.arc.gz").write_bytes(foreign.arc((A, front), (f"{A}letter", b"a private letter"), compressed=True))
    if has_warc:
        (old / "2.warc.gz").write_bytes(foreign.warc(foreign.revisit(A, front, foreign.OLD)))
    place.cli("import", old)
    add_rule(place.database, f"{A}letter")
    path, packed = wacz(place, 1)
    assert [line["url"] for line in wacz_index(path)] == [A] * (1 + has_warc)
    assert {page["title"] for page in wacz_pages(path)} == {"Front"}
    assert (packed.left_out, packed.needs) == (1, [])
    with zipfile.ZipFile(path) as package:  # `wacz validate` refuses capitals in these.
        assert all(record["name"].islower() for record in json.loads(package.read("datapackage.json"))["resources"])
    assert not holds(path.read_bytes(), "a private letter")


def test_a_bag_keeps_everything_with_the_rules_that_concern_it(place, web):
    run(place, web)
    add_rule(place.database, f"{A}letter")
    add_rule(place.database, "elsewhere.test")
    add_rule(place.database, "", kind="embargo", harvest_id=1, seconds=5)
    add_rule(place.database, "", kind="embargo", harvest_id=2, seconds=6)
    packages.bag(place.database, place.workspace.storage, 1, bag := place.folder / "bag", True)
    for stored in place.workspace.warcs.glob("*.warc.gz"):
        assert (bag / "data" / stored.name).read_bytes() == stored.read_bytes()
    listed = json.loads((bag / "data/access-rules.json").read_text())
    assert [(rule["address"], rule["seconds"], rule["by"]) for rule in listed] == [
        (f"{A}letter", None, "us"),
        ("", 5, "us"),
    ]


def test_an_export_into_an_old_mirror_removes_what_is_hidden_and_nothing_else(place, web):
    run(place, web)
    assert {"a.test/letter.html", "a.test/letter/annex"} <= mirrored(place, 1)[1]
    run(place, web, "other", [B])
    (place.folder / "m/a.test/mine.txt").write_text("mine")
    before = mirrored(place, 2)[1]
    add_rule(place.database, f"{A}letter")
    after = mirrored(place, 2)[1]
    assert before - after == {"a.test/letter.html", "a.test/letter", "a.test/letter/annex"}
    done, again = mirrored(place, 1)
    assert (done.hidden, again) == (2, after)
    assert f'href="{A}letter"' in (place.folder / "m/a.test/index.html").read_text()


def test_a_crawls_own_mirror_leaves_out_what_was_withdrawn_before(web, tmp_path):
    typed(*crawl_arguments(tmp_path / "w", web, A, "--mirror"))
    assert list(tmp_path.rglob("letter.html"))
    typed("access", "withdraw", f"{A}letter", "--reason", "asked", "--workspace", tmp_path / "w")
    typed(*crawl_arguments(tmp_path / "w", web, A, "--mirror", "--fresh"))
    assert list(tmp_path.rglob("shared.html"))
    assert not list(tmp_path.rglob("letter*"))


def test_a_read_only_database_exports_unless_rules_need_an_index_that_it_lacks(place, web):
    @contextlib.contextmanager
    def read_only():
        def refuse_writes(connection):
            connection.connection.driver_connection.execute("PRAGMA query_only = ON")

        sa.event.listen(place.database._engine, "engine_connect", refuse_writes)
        yield
        sa.event.remove(place.database._engine, "engine_connect", refuse_writes)
        place.database._engine.dispose()

    run(place, web)
    place.database.write_one(sa.text("DELETE FROM entries"))
    place.database.write_one(sa.text("UPDATE files SET index_due = 9"))
    with read_only():
        assert f"{A}letter" in indexed(wacz(place, 1)[0])
        assert "a.test/letter.html" in mirrored(place, 1)[1]
    add_rule(place.database, f"{A}letter")
    with read_only():
        for export in (wacz, mirrored):
            with pytest.raises(StorageError, match="access rules cannot be applied"):
                export(place, 1)
    filling.catch_up(place.database, place.workspace.storage)
    with read_only():
        assert f"{A}letter" not in indexed(wacz(place, 1)[0])


@pytest.mark.tools
def test_readers_open_a_package_from_which_records_were_left_out(place, web, tmp_path):
    run(place, web)
    review.decide(place.database, None, 1, "reject", ["a.test"], "", "curator")
    run(place, web)
    add_rule(place.database, f"{A}letter")
    path, _ = wacz(place, 2)
    assert len([line for line in wacz_index(path) if line["url"] == A]) == 1
    subprocess.run([readers.PYWB / "wacz", "validate", "-f", path], check=True, capture_output=True)
    with readers.chromium() as chromium, contextlib.closing(ReplayWebPage(chromium, path)) as reader:
        assert widths(reader.open_seed("Front")) == {"logo": 30}
        assert reader.open("Shared").inner_text("p") == "Shared text"
    with zipfile.ZipFile(path) as package:
        package.extractall(tmp_path / "unpacked")
    warcs = sorted((tmp_path / "unpacked/archive").iterdir())
    subprocess.run([readers.PYWB / "warcio", "check", *warcs], check=True, capture_output=True)
    theirs = subprocess.check_output([readers.PYWB / "cdx-indexer", "-j", *warcs], text=True).splitlines()
    places = {(line["filename"], line["offset"]) for line in (json.loads(text.split(" ", 2)[2]) for text in theirs)}
    assert {(line["filename"], line["offset"]) for line in wacz_index(path)} <= places
