"""Datasets, as DuckDB reads them."""

import importlib.util
import re
from pathlib import Path

import duckdb
import pytest
import sqlalchemy as sa
from pyarrow.parquet import ParquetFile

from harvester.errors import InputError, StorageError
from harvester.postcrawl.export.selections import columns, parquet
from harvester.services.caller import Caller
from harvester.services.reading.selections import Conditions, export_selection
from tests.integration.postcrawl.selections.conftest import PROMISE
from tests.support.indexes import add_rule, view_of

GUIDE = (Path(__file__).parents[4] / "docs/guides/research.md").read_text()
PROGRAMME = "http://party.test/programme"
JANUARY_2020, DAY = 1577836800, 86400


def ask(folder, query):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute("SET file_search_path = ?", [str(folder)])
        return connection.execute(query).fetchall()


def export(archive, name, progress=lambda _: None, **conditions):
    caller = Caller(archive.database, lambda: archive.workspace.storage)
    export_selection(caller, "dataset", Conditions(**conditions), archive.folder / name, progress=progress)
    return archive.folder / name


def move_to_months(archive):
    view_of(archive)
    job = "(SELECT job_id FROM files WHERE id = file_id)"
    archive.database.write_one(sa.text(f"UPDATE entries SET time = {JANUARY_2020} + ({job} - 1) * {31 * DAY}"))


def test_the_guides_questions_get_their_answers(archive):
    move_to_months(archive)
    archive.cli(*re.search(r"^harvester (export dataset .*)", GUIDE, re.MULTILINE)[1].split())
    mentions, linked, removed = (
        ask(archive.folder / "election", sql) for sql in re.findall("(?s)```sql(.*?)```", GUIDE)
    )
    assert mentions == [("2020-01", 1, 4), ("2020-02", 1, 4), ("2020-03", 0, 4)]
    assert linked == [("paper.test", 2), ("b.test", 1)]
    assert removed == [(PROGRAMME, PROMISE, "2020-02-01")]


def test_the_tables_agree_with_the_archive_each_other_and_their_description(archive, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_SIZE", 3000)
    folder = export(archive, "all")
    listed = [found for site in ("party", "union", "cdn") for found in archive.json("captures", f"*.{site}.test")]
    query = "SELECT url, status, digest, job, file, record_offset, strftime(time AT TIME ZONE 'UTC', '%Y-%m-%dT%XZ')"
    keys = ("url", "status", "digest", "job", "file", "offset", "time")
    assert sorted(ask(folder, f"{query} FROM 'captures.parquet'")) == sorted(
        tuple(map(row.get, keys)) for row in listed
    )

    joined = "FROM 'captures.parquet' c LEFT JOIN 'text.parquet' t USING (capture_id, url, time, digest) WHERE job = 2"
    assert ask(folder, f"SELECT title, language, t.media_type {joined} AND title LIKE 'P%' ORDER BY title") == [
        ("Party", "en", "text/html"),
        ("Plan", "en", "application/pdf"),
        ("Programme", "en", "text/html"),
    ]
    assert ask(folder, f"SELECT url, text_problem, text {joined} AND text_problem NOTNULL") == [
        ("http://party.test/broken.pdf", "it is damaged", None)
    ]
    its_links = f"FROM 'links.parquet' WHERE source_url = '{PROGRAMME}'"
    assert ask(folder, f"SELECT DISTINCT target_url, anchor_text {its_links} ORDER BY 1") == [
        ("http://paper.test/", "The paper"),
        ("http://paper.test/news", "News"),
    ]
    summed = (
        "count(*), count(DISTINCT capture_id), epoch(min(time)), epoch(max(time)) FROM 'links.parquet' GROUP BY ALL"
    )
    given = "links, captures, epoch(first_time), epoch(last_time) FROM 'host_links.parquet'"
    pairs = [ask(folder, f"SELECT source_host, target_host, {rest} ORDER BY 1, 2") for rest in (summed, given)]
    assert pairs[0] == pairs[1]
    assert ("www.union.test", "paper.test", 6, 3) in [pair[:4] for pair in pairs[1]]

    readme = (folder / "README.md").read_text()
    for table in columns.TABLES:
        file = ParquetFile(folder / table.file)
        assert f"| {', '.join(f'`{name}`' for name in file.schema_arrow.names)} |" in GUIDE
        assert all(f"{field.metadata[b'description'].decode()} |" in readme for field in file.schema_arrow)
    assert ParquetFile(folder / "text.parquet").num_row_groups > 2


def test_each_condition_chooses_its_captures_and_rules_hide_theirs(archive):
    move_to_months(archive)

    def pages(name, **conditions):
        query = "SELECT job, title FROM 'captures.parquet' JOIN 'text.parquet' USING (capture_id) ORDER BY ALL"
        return ask(export(archive, name, **conditions), query)

    assert pages("job", job=2) == [(2, "Party"), (2, "Plan"), (2, "Programme"), (2, "Union")]
    assert pages("domain", domain="union.test", since="2020-02") == [(2, "Union"), (3, "Union")]
    assert pages("prefix", url="party.test/p*", until="2020-01", harvest="election") == [(1, "Plan"), (1, "Programme")]
    assert pages("search", q="bridge") == [(1, "Programme"), (2, "Programme")]
    assert pages("type", q="the", type="pdf", job=3) == [(3, "Plan")]

    add_rule(archive.database, "party.test/programme", "url")
    add_rule(archive.database, "union.test", "domain", kind="embargo")
    assert pages("rest", job=2) == [(2, "Party"), (2, "Plan")]
    assert ask(archive.folder / "rest", "SELECT DISTINCT target_host FROM 'host_links.parquet' ORDER BY 1") == [
        ("b.test",),
        ("party.test",),
    ]
    assert not ask(archive.folder / "rest", f"SELECT url FROM 'captures.parquet' WHERE url = '{PROGRAMME}'")
    with pytest.raises(InputError, match="no capture to export for search bridge"):
        pages("none", q="bridge")


def test_an_export_is_whole_or_absent_and_tells_what_it_lacks(archive, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    with pytest.raises(StorageError, match=r"No space|full"):
        export(archive, "full", fail, job=1)
    assert not list(archive.folder.glob("full*"))

    view_of(archive)
    for path in archive.workspace.warcs.glob("*-3-*.warc.gz"):
        path.unlink()
    assert "is lacking: cannot read" in archive.cli("export", "dataset").stderr
    problem = f"SELECT text_problem FROM 'captures.parquet' WHERE url = '{PROGRAMME}'"
    assert ask(archive.folder / "job-3-dataset", problem) == [("its record could not be reached",)]

    for words, cause in {
        "": "is there already",
        "--since March": "is not a date",
        "--harvest none": "none",
        "--domain a.test --url a.test/": "not both",
        "--all 1": "takes no job",
        "--language da": "narrows a search",
    }.items():
        assert cause in archive.cli("export", "dataset", *words.split(), status=2).stderr
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"harvester\[datasets\]"):
        export(archive, "extra")
