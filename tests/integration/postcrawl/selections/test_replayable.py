"""Selections as WARC files and WACZ, which must replay without the archive."""

import io
import json
import zipfile

import pytest
import sqlalchemy as sa
from warcio.archiveiterator import ArchiveIterator

from tests.integration.postcrawl.selections.conftest import PROMISE
from tests.integration.web.conftest import console_on, spare_apps  # noqa: F401
from tests.support import readers
from tests.support.indexes import add_rule, view_of

PROGRAMME = "http://party.test/programme"
EMBEDS = {f"http://cdn.test/{name}" for name in ("s.css", "back.png", "old", "logo.png")}


def captures(data):
    """Return each capture as its type, URL and content, having checked its digests and found a revisit's original."""
    found, originals = [], {}
    for record in ArchiveIterator(io.BytesIO(data), check_digests="raise"):
        fields, content = record.rec_headers, record.content_stream().read()
        about = ("Target-URI", "Date")
        if record.rec_type == "response":
            originals[tuple(fields[f"WARC-{name}"] for name in ("Record-ID", *about, "Payload-Digest"))] = content
        if record.rec_type == "revisit":
            names = ("Refers-To", *(f"Refers-To-{name}" for name in about), "Payload-Digest")
            content = originals[tuple(fields[f"WARC-{name}"] for name in names)]
        if record.rec_type in ("response", "revisit"):
            found.append((record.rec_type, fields["WARC-Target-URI"], content.decode("latin-1")))
    return found


def exported(archive, *words):
    path = archive.folder / f"{len(list(archive.folder.iterdir()))}.warc.gz"
    archive.cli("export", "warc", "--to", path, *words)
    return captures(path.read_bytes())


def test_a_warc_has_each_payload_of_a_url_once_and_nothing_hidden(archive):
    versions = [(kind, PROMISE in text) for kind, _, text in exported(archive, "--url", PROGRAMME)]
    assert versions == [("response", True), ("revisit", True), ("response", False)]
    [(kind, _, text)] = exported(archive, 2, "--search", "bridge")
    assert kind == "response"
    assert PROMISE in text

    # The whole copy that stands in for an original is what later revisits refer to.
    first = archive.json("captures", "party.test/")[0]["time"]
    view_of(archive)
    archive.database.write_one(
        sa.text("UPDATE entries SET time = time - 999 WHERE file_id IN (SELECT id FROM files WHERE job_id = 1)")
    )
    assert [kind for kind, *_ in exported(archive, "--url", "party.test/", "--since", first)] == ["response", "revisit"]

    assert {url for _, url, _ in exported(archive, 3, "--url", PROGRAMME, "--embeds")} == {PROGRAMME, *EMBEDS}
    add_rule(archive.database, "cdn.test/logo.png", "url")
    add_rule(archive.database, "union.test", "domain", kind="embargo")
    urls = {url for _, url, _ in exported(archive, "--harvest", "election", "--embeds")}
    assert PROGRAMME in urls
    assert not [url for url in urls if "union" in url or "logo" in url]


def test_a_damaged_record_stops_the_export(archive):
    found = archive.json("captures", PROGRAMME)[-1]
    with (archive.workspace.warcs / found["file"]).open("r+b") as file:
        file.seek(found["offset"] + found["length"] - 7)
        file.write(b"bad")
    assert f"record of {PROGRAMME}" in archive.cli("export", "warc", status=1).stderr
    assert not list(archive.folder.glob("job-*"))


def test_the_api_and_the_console_give_the_same_downloads(archive, console_on):  # noqa: F811
    console = console_on(archive.database, archive.workspace.warcs)
    viewer = console.client("viewer")
    assert 'href="/exports?domain=party.test&amp;' in viewer.get("/captures?url=party.test&match=domain").text
    assert 'name="q" value="&lt;b&gt;"' in viewer.get("/exports?q=<b>").text
    blanks = dict.fromkeys(("harvest", "domain", "since", "until", "q", "type", "language"), "")
    for path in ("/api/exports", "/exports"):
        assert len(captures(viewer.get(f"{path}/warc", params=blanks | {"url": PROGRAMME}).content)) == 3
    names = zipfile.ZipFile(io.BytesIO(viewer.get("/api/exports/dataset?job=1").content)).namelist()
    assert {"job-1-dataset/README.md", "job-1-dataset/text.parquet"} <= set(names)
    with zipfile.ZipFile(io.BytesIO(viewer.get("/api/exports/wacz?q=harbour&job=2").content)) as package:
        _, page = map(json.loads, package.read("pages/pages.jsonl").splitlines())
    assert (page["url"], page["title"]) == ("http://party.test/plan.pdf", "Plan")
    assert "choose a job" in viewer.ask("GET /exports/dataset", status=400)
    assert "no capture" in viewer.ask("GET /exports/warc", domain="none.test", status=404)
    assert console.client("reader").get("/api/exports/warc?job=1").status_code == 403


@pytest.mark.tools
def test_replaywebpage_shows_a_found_page_with_what_it_embeds(archive):
    assert archive.json("export", "wacz", 2, "--search", "bridge")["embeds"] == len(EMBEDS)
    with readers.chromium() as chromium:
        reader = readers.ReplayWebPage(chromium, archive.folder / "selection.wacz")
        frame = reader.open("Programme")
        assert readers.widths(frame) == {"logo": 7}
        assert PROMISE in frame.content()
        assert "back.png" in frame.evaluate("getComputedStyle(document.body).backgroundImage")
        reader.close()
