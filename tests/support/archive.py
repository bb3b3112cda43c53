"""An audit of WARC files against the standard and against the database. It shares no code with the writer."""

import base64
import gzip
import hashlib
import io
import re
from collections import Counter
from dataclasses import dataclass

import sqlalchemy as sa


@dataclass
class Record:
    fields: dict
    block: bytes
    file: str

    @property
    def type(self):
        return self.fields["WARC-Type"]

    @property
    def url(self):
        return self.fields.get("WARC-Target-URI", "")

    @property
    def has_content(self):
        return self.type == "response" or (self.type == "resource" and self.url.startswith("ftp:"))

    @property
    def is_answer(self):
        """An FTP server's refusal has only a metadata record."""
        is_refusal = self.type == "metadata" and self.url.startswith("ftp:") and "WARC-Concurrent-To" not in self.fields
        return self.has_content or self.type == "revisit" or is_refusal

    @property
    def status(self):
        return int(self.block.split()[1])


def sha1(data):
    return "sha1:" + base64.b32encode(hashlib.sha1(data).digest()).decode()


def parse(data, name):
    stream = io.BytesIO(gzip.decompress(data) if name.endswith(".gz") else data)
    while version := stream.readline():
        assert version == b"WARC/1.1\r\n"
        lines = iter(lambda: stream.readline().decode().removesuffix("\r\n"), "")
        fields = dict(line.split(": ", 1) for line in lines)
        record = Record(fields, stream.read(int(fields["Content-Length"])), name)
        assert stream.read(4) == b"\r\n\r\n"
        assert fields["WARC-Block-Digest"] == sha1(record.block)
        yield record


def read(folder):
    """All records, having checked that every file is sealed and whole and that every revisit resolves."""
    assert not list(folder.rglob("*.open"))
    records = []
    for path in sorted(path for path in folder.rglob("*.warc*") if not re.search(r"-metadata-\d+\.", path.name)):
        found = list(parse(path.read_bytes(), path.name))
        assert [record.type == "warcinfo" for record in found] == [True] + [False] * (len(found) - 1)
        assert len(found) > 1
        records += found
    by_id = {record.fields["WARC-Record-ID"]: record for record in records}
    assert len(by_id) == len(records)
    for revisit in (record.fields for record in records if record.type == "revisit"):
        original = by_id[revisit["WARC-Refers-To"]]
        assert original.has_content
        assert "WARC-Truncated" not in original.fields
        assert revisit["WARC-Refers-To-Target-URI"] == original.url
        assert revisit["WARC-Refers-To-Date"] == original.fields["WARC-Date"]
        assert revisit["WARC-Payload-Digest"] == original.fields["WARC-Payload-Digest"]
    return records


def captures(records):
    answers = (record for record in records if record.has_content or record.type == "revisit")
    return [
        record for record in answers if not record.url.startswith("dns:") and not record.url.endswith("/robots.txt")
    ]


def standing(database, records):
    with database.read() as connection:
        struck = {f"<{name}>" for name in connection.scalars(sa.text("SELECT record_id FROM superseded"))}
    return [record for record in captures(records) if record.fields["WARC-Record-ID"] not in struck]


def assert_each_once(records, urls):
    assert Counter(record.url for record in captures(records)) == Counter(urls)


def assert_agrees(database, folder):
    """The database describes exactly what the files hold, and its counters equal what they count."""
    with database.read() as connection:

        def rows(query):
            return connection.execute(sa.text(query)).all()

        assert not rows("SELECT * FROM files WHERE state NOT IN ('stored', 'lost')")
        stored = rows("SELECT id, name, length, sha256 FROM files WHERE state = 'stored'")
        assert {row.name for row in stored} == {path.name for path in folder.glob("*arc*")}
        for file in stored:
            data = (folder / file.name).read_bytes()
            assert len(data) == file.length
            assert hashlib.sha256(data).hexdigest() == file.sha256
            if ".warc" not in file.name:
                continue
            listed = rows(f"SELECT * FROM captures WHERE file_id = {file.id}")
            struck = rows(f"SELECT record_id FROM superseded WHERE file_id = {file.id}")
            assert len(listed) + len(struck) == sum(record.is_answer for record in parse(data, file.name))
            for row in listed:
                [record] = parse(data[row.record_offset : row.record_offset + row.record_length], file.name)
                assert record.url == row.url
                assert record.fields["WARC-Record-ID"] == f"<{row.record_id}>"

        done = sorted(rows("SELECT id FROM urls WHERE state = 'done'"))
        assert done == sorted(rows("SELECT url_id FROM captures WHERE url_id IS NOT NULL"))
        counted = "FROM captures c WHERE url_id IS NOT NULL AND"
        assert not rows(f"""
            SELECT * FROM queues q
            WHERE pending != (SELECT count(*) FROM urls WHERE queue_id = q.id AND state = 'pending')
               OR surplus != (SELECT coalesce(sum(amount), 0) FROM surplus WHERE queue_id = q.id)
               OR parked != (SELECT count(*) FROM urls WHERE queue_id = q.id AND state = 'parked')
               OR (SELECT pruning FROM jobs WHERE id = q.job_id) IS NULL AND (
                    trapped != (SELECT count(*) FROM urls WHERE queue_id = q.id AND state = 'trapped')
                 OR removed != (SELECT count(*) FROM urls WHERE queue_id = q.id AND state = 'removed'))
               OR objects != (SELECT count(*) {counted} c.queue_id = q.id)""")
        assert not rows(f"""
            SELECT * FROM jobs j
            WHERE objects != (SELECT count(*) {counted} c.job_id = j.id)
               OR bytes != (SELECT coalesce(sum(size), 0) {counted} c.job_id = j.id)
               OR failed != (SELECT count(*) FROM urls WHERE job_id = j.id AND state = 'failed')
               OR pending != (SELECT coalesce(sum(pending + surplus), 0) FROM queues
                              WHERE job_id = j.id AND stop_reason IS NULL)
        """)
