"""The tables of a dataset. Their Parquet schemas and the dataset's README are both made from this."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple


class Column(NamedTuple):
    name: str
    kind: Literal["text", "integer", "boolean", "time"]
    meaning: str


class Table(NamedTuple):
    name: str
    meaning: str
    columns: tuple[Column, ...]

    @property
    def file(self) -> str:
        return f"{self.name}.parquet"


_ID = Column("capture_id", "integer", "The capture's number in this dataset, by which the tables are joined")
_TIME = Column("time", "time", "When it was captured, in UTC")
_URL = Column("url", "text", "The capture's URL")
_HOST = Column("host", "text", "The URL's host, in ASCII")
_DIGEST = Column("digest", "text", "The hash of the payload. Unchanged captures have the same")
_REGISTERED = "The host's registered domain, by the Public Suffix List"

CAPTURES = Table(
    "captures",
    "A row for each capture of any type, including errors and redirects.",
    (
        _ID,
        _URL,
        _HOST,
        Column("domain", "text", _REGISTERED),
        _TIME,
        Column("method", "text", "The method of the request"),
        Column("status", "integer", "The HTTP status. It is 200 where the server said that nothing had changed"),
        Column("media_type", "text", "The type that the server gave. Null if it is not known"),
        _DIGEST,
        Column("is_revisit", "boolean", "Whether the payload was stored with an earlier capture"),
        Column("harvest", "text", "The harvest's name. Null for a one-off crawl"),
        Column("job", "integer", "The job's number. A patch counts as the job that it mends"),
        Column("file", "text", "The WARC or ARC file that holds the record"),
        Column("record_offset", "integer", "Where the record begins in that file"),
        Column("record_length", "integer", "The record's bytes in that file, usually compressed"),
        Column("text_problem", "text", "Why a document has no row in `text`. Otherwise null"),
    ),
)
TEXT = Table(
    "text",
    "A row for each capture of a page or a document that could be read. An unchanged one repeats its text.",
    (
        _ID,
        _URL,
        _HOST,
        _TIME,
        _DIGEST,
        Column("media_type", "text", "The type that the content proved to have"),
        Column("language", "text", "The ISO 639 code of the text's main language. Null if it could not be told"),
        Column("title", "text", "Its title, or else its first heading. Null if it has neither"),
        Column("text", "text", "Its text, with a line for each paragraph, heading, item or cell"),
        Column("is_rendered", "boolean", "Whether this is what a browser showed after running the page's scripts"),
        Column("is_cut", "boolean", "Whether it had more text or links than are kept"),
    ),
)
LINKS = Table(
    "links",
    "A row for each link of each capture in `text`, without repeats or links to itself. Embedded files are not links.",
    (
        _ID,
        _TIME,
        Column("source_url", "text", "The capture's URL"),
        Column("source_host", "text", "The host of that"),
        Column("target_url", "text", "Where the link leads, whether or not that was archived"),
        Column("target_host", "text", "The host of that"),
        Column("anchor_text", "text", "The link's text, or the description of its picture. Null if it has none"),
    ),
)
HOST_LINKS = Table(
    "host_links",
    "The table `links` summed for each pair of hosts, including each host with itself.",
    (
        Column("source_host", "text", "The host that links"),
        Column("source_domain", "text", _REGISTERED),
        Column("target_host", "text", "The host that it links to"),
        Column("target_domain", "text", _REGISTERED),
        Column("links", "integer", "How many rows of `links` there are between them"),
        Column("captures", "integer", "How many captures have such a link"),
        Column("first_time", "time", "When the first of those was captured"),
        Column("last_time", "time", "When the last was"),
    ),
)
TABLES = (CAPTURES, TEXT, LINKS, HOST_LINKS)


def readme(facts: Mapping[str, str], rows: Mapping[str, int]) -> Iterator[str]:
    """Yield the lines of a dataset's description. The facts are in a code block, where nothing is markup."""
    yield from ("# Web archive dataset", "", *(f"    {name}: {value}" for name, value in facts.items()), "")
    yield "Captures that access rules hid when it was made are left out."
    for table in TABLES:
        yield from ("", f"## {table.file}", "", f"{table.meaning} Rows: {rows[table.name]:,}.", "")
        yield from ("| Column | Type | Meaning |", "| --- | --- | --- |")
        yield from (f"| `{column.name}` | {column.kind} | {column.meaning} |" for column in table.columns)
