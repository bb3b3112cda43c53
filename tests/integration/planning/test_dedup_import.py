"""`harvester dedup import`, on files that warcio wrote or that are spelt out here."""

import gzip
import io
import json
import random

import pytest
from warcio import WARCWriter

from harvester import urls
from harvester.errors import InputError
from harvester.planning import dedup_import
from harvester.urls.canonical import dedup_hashes
from harvester_db.archive import originals
from tests.support import archive
from tests.support.crawling import command
from tests.support.web import Reply, links

URL, LOGO = "http://a.test/logo", Reply(b"GIF89a", kind="image/gif")
DIGEST = archive.sha1(b"GIF89a")


def warc(*responses):
    writer = WARCWriter(data := io.BytesIO(), gzip=True)
    for url, wire in responses or [(URL, LOGO.wire())]:
        fields = {"WARC-Date": "2010-01-02T03:04:05Z"}
        writer.write_record(
            writer.create_warc_record(url, "response", io.BytesIO(wire), len(wire), warc_headers_dict=fields)
        )
    return data.getvalue()


def arc():
    version = b"1 0 Alexa\nURL IP-address Archive-date Content-type Archive-length\n\n"
    head = b"filedesc://old.arc 0.0.0.0 20100102030405 text/plain %d\n%b\n" % (len(version), version)
    return head + b"%b 192.0.2.1 20100102030405 image/gif %d\n%b\n" % (URL.encode(), len(LOGO.wire()), LOGO.wire())


LINE = f"test,a)/logo 20100102030405 {URL} image/gif 200 {DIGEST[5:]} - - 70 0 old.warc.gz\n"
JSON = {"url": URL, "mime": "image/gif", "status": "200", "digest": DIGEST, "offset": "0", "filename": "old.warc.gz"}
FILES = {
    "old.warc.gz": warc,
    "old.warc": lambda: gzip.decompress(warc()),
    "old.arc": arc,
    "old.cdx": lambda: f" CDX N b a m s k r M S V g\r\n{LINE}".encode(),
    "headless.cdx.gz": lambda: gzip.compress(LINE.encode()),
    "mac.cdx": lambda: f" CDX N b a m s k r M S V g\r{LINE.strip()}\r".encode(),
    "ten-columns.cdx": lambda: LINE.replace(" 70 ", " ").encode(),
    "seven-columns.cdx": lambda: " ".join([*LINE.split()[:6], "70"]).encode(),
    "old.cdxj": lambda: f"test,a)/logo 20100102030405 {json.dumps(JSON)}\n".encode(),
}


def imported(folder, *files):
    done = command("dedup", "import", *files, "--workspace", folder, "--json")
    return done, json.loads(done.stdout or "{}")


@pytest.mark.parametrize("name", FILES)
def test_the_first_crawl_after_an_import_refers_to_the_old_archive(crawl, serve, tmp_path, name):
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / name).write_bytes(FILES[name]())
    assert [imported(crawl.folder, tmp_path / "old")[1][key] for key in ("added", "known")] == [1, 1]
    summary = crawl(
        "http://a.test/", via=serve({"/": links("/logo"), "/logo": LOGO}), settings={"mirror.enabled": True}
    )
    [revisit] = [
        record.fields for record in archive.parse(summary.files[0].read_bytes(), ".gz") if record.type == "revisit"
    ]
    assert revisit["WARC-Refers-To-Target-URI"] == URL
    assert revisit["WARC-Payload-Digest"] == DIGEST
    assert revisit["WARC-Refers-To-Date"].startswith("2010-01-02T03:04:05")
    assert (summary.mirror / "a.test/logo").exists() == ("cdx" not in name)


def test_only_whole_successful_responses_become_originals(database, tmp_path):
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nGIF89a\r\n0\r\n\r\n"
    bad = [("http://a.test/1", Reply("gone", 404).wire()), ("http://a.test/2", LOGO.wire()[:-1]), ("dns:a.test", b"x")]
    (tmp_path / "old").write_bytes(warc((URL, chunked), *bad))
    dedup_import.import_file(database, tmp_path / "old", tally := dedup_import.ImportTally())
    assert tally.added == 1
    assert tally.skipped.total() == 3
    url_hash = dedup_hashes(urls.split(URL))[0]
    [(place, found)] = originals.find(database, "url", [(url_hash, DIGEST, False), (url_hash, DIGEST, True)]).items()
    assert place == 1
    assert found.file == "old"
    assert found.digest == archive.sha1(chunked.partition(b"\r\n\r\n")[2])


def test_a_bad_file_is_named_and_the_rest_is_imported(tmp_path):
    torn = gzip.decompress(warc((URL, LOGO.wire()), ("http://a.test/2", LOGO.wire())))[:-8]
    files = {
        "torn": torn,
        "page": b"<html>",
        "md5": b" CDX A e b m n g v c\n",
        "good": LINE.replace("logo", "3").encode(),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    done, result = imported(tmp_path / "w", *(tmp_path / name for name in files))
    assert done.returncode == 2
    assert result["added"] == 2
    assert [
        word in problem for word, problem in zip(("cut short", "not an ARC", "MD5"), result["problems"], strict=True)
    ] == [True] * 3


def three_gzip_members():
    """Return the members of a WARC whose second record is longer than one block of warcio's reader."""
    members = []
    for number, size in enumerate((10, 50_000, 10)):
        body = random.Random(number).randbytes(size)
        writer = WARCWriter(member := io.BytesIO(), gzip=True)
        block = io.BytesIO(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (size, body))
        writer.write_record(writer.create_warc_record(f"http://a.test/{number}", "response", payload=block))
        members.append(member.getvalue())
    return members


@pytest.mark.parametrize("position", [2, 30, 30_000, -6])
def test_a_flipped_bit_gets_one_line_with_the_offset_of_its_record(database, tmp_path, capfd, position):
    first, second, third = map(bytearray, three_gzip_members())
    second[position] ^= 1
    (path := tmp_path / "old.warc.gz").write_bytes(first + second + third)
    tally = dedup_import.ImportTally()
    with pytest.raises(InputError) as refusal:
        dedup_import.import_file(database, path, tally)
    assert str(refusal.value).startswith(f"{path}: the record at offset {len(first)} is damaged: it ")
    assert capfd.readouterr().err == ""
    assert tally.added == 1


def test_a_warc_that_is_compressed_as_a_whole_is_told_so(database, tmp_path):
    (path := tmp_path / "old.warc.gz").write_bytes(gzip.compress(gzip.decompress(b"".join(three_gzip_members()))))
    with pytest.raises(InputError, match="compressed as a whole"):
        dedup_import.import_file(database, path, dedup_import.ImportTally())
