"""Damage is reported once, at the record that it is in."""

import bisect
import gzip
import io
import itertools

import pytest

from harvester.archive import strict_reader
from harvester.archive.storage import Damaged
from tests.support.web import prose


def record(text):
    head = f"WARC/1.1\r\nWARC-Type: resource\r\nContent-Length: {len(text)}\r\n\r\n"
    return f"{head}{text}\r\n\r\n".encode()


RECORDS = [record(prose(number, 12)) for number in range(3)]
MEMBERS = [gzip.compress(whole, mtime=0) for whole in RECORDS]


def starts_of(pieces):
    return [0, *itertools.accumulate(map(len, pieces))]


def start_before(pieces, place):
    starts = starts_of(pieces)
    return starts[bisect.bisect_right(starts, place) - 1]


def read(data):
    with strict_reader.reading(io.BytesIO(data)) as records:
        return [found.raw_stream.read() for found in records]


def test_a_flipped_bit_is_blamed_on_its_own_record_and_nothing_is_printed(capsys):
    data = b"".join(MEMBERS)
    sound = read(data)
    for place, bit in itertools.product(range(len(data)), range(8)):
        damaged = bytearray(data)
        damaged[place] ^= 1 << bit
        try:
            outcome = read(bytes(damaged))
        except Damaged as damage:
            outcome = damage.offset
        # A few bits, such as those of gzip's timestamp, mean nothing.
        assert outcome in (start_before(MEMBERS, place), sound), (place, bit)
    assert capsys.readouterr().err == ""


def test_a_compressed_file_that_is_cut_anywhere_keeps_its_whole_records(tmp_path):
    data = b"".join(MEMBERS)
    for length in range(len(data) + 1):
        (tmp_path / "file").write_bytes(data[:length])
        assert strict_reader.length_of_whole_records(tmp_path / "file") == start_before(MEMBERS, length)


def test_a_plain_file_that_is_cut_anywhere_keeps_its_whole_records(tmp_path):
    data = b"".join(RECORDS)
    for length in range(len(data) + 1):
        (tmp_path / "file").write_bytes(data[:length])
        assert strict_reader.length_of_whole_records(tmp_path / "file") == start_before(RECORDS, length), length


def test_damage_deep_in_a_long_record_prints_nothing(capsys):
    long = gzip.compress(record(prose(0, 60_000)))
    damaged = bytearray(MEMBERS[0] + long + long)
    damaged[len(MEMBERS[0]) + len(long) // 2] ^= 4
    with pytest.raises(Damaged, match=f"at offset {len(MEMBERS[0])} "):
        read(bytes(damaged))
    assert capsys.readouterr().err == ""
