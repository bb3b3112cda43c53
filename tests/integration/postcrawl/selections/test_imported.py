"""Text and selections of what other crawlers wrote."""

import io

from warcio.archiveiterator import ArchiveIterator

from harvester_db.archive import texts
from tests.integration.postcrawl.selections.test_datasets import ask
from tests.integration.postcrawl.selections.test_replayable import captures
from tests.support.samples import foreign

PAGE = b'<title>Old</title><p>The ferry sails daily.<img src="logo.png">'
API = "http://a.test/api"


def post(body, answer):
    """Its request comes first, as wget and warcio write it."""
    request_id = foreign.new_id()
    return (
        foreign.request(API, "POST", body, Record_ID=request_id),
        foreign.response(API, answer, kind="application/json", Concurrent_To=request_id),
    )


def test_arc_files_foreign_revisits_and_posts_are_exported_whole(place, monkeypatch):
    later = {"Refers_To_Target_URI": "http://a.test/", "Refers_To_Date": foreign.OLD}
    records = (
        foreign.response("<http://a.test/>", PAGE, digest=foreign.sha256),
        foreign.response("http://a.test/logo.png", b"png", kind="image/png"),
        *post(b'{"page": 1}', b"[1]"),
        *post(b'{"page": 2}', b"[2]"),
        foreign.revisit("http://a.test/", PAGE, "2016-01-01T00:00:00Z", foreign.sha256, **later),
        foreign.not_modified("http://a.test/", "2017-01-01T00:00:00Z", **later),
        foreign.revisit("http://a.test/elsewhere", b"kept by others", "2017-01-01T00:00:00Z"),
    )
    (place.folder / "a.warc").write_bytes(foreign.warc(*records, compressed=False))
    (place.folder / "b.arc.gz").write_bytes(foreign.arc(("http://b.test/", PAGE + b"!"), compressed=True))
    place.cli("import", "a.warc", "b.arc.gz")
    monkeypatch.setattr(texts, "_PAUSE", 0)
    assert texts.count_due(place.database, 2) == 2

    place.cli("export", "dataset", "--all")
    query = "SELECT url, year(time AT TIME ZONE 'UTC'), title FROM 'text.parquet' ORDER BY time"
    years = [("http://a.test/", year, "Old") for year in (2015, 2016, 2017)]
    assert ask(place.folder / "selection-dataset", query) == [("http://b.test/", 2005, "Old"), *years]

    def exported(name, *words):
        place.cli("export", "warc", "--to", name, *words)
        return (place.folder / name).read_bytes()

    assert captures(exported("later.warc", "--url", "a.test/", "--since", 2016, "--embeds")) == [
        ("response", "http://a.test/", PAGE.decode()),
        ("revisit", "http://a.test/", PAGE.decode()),
        ("response", "http://a.test/logo.png", "png"),
    ]
    assert captures(exported("arc.warc.gz", "--domain", "b.test")) == [
        ("response", "http://b.test/", f"{PAGE.decode()}!")
    ]
    posts = [
        record.content_stream().read() for record in ArchiveIterator(io.BytesIO(exported("api", "--url", f"{API}*")))
    ]
    assert posts[1:] == [b"[1]", b'{"page": 1}', b"[2]", b'{"page": 2}']
    assert "1 revisit cannot be replayed" in place.cli("export", "wacz", "--all").stderr
