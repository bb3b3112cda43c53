"""The HTTP response parser gives the same answer however the bytes are split into reads."""

import hashlib
import itertools
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvester.fetch.spool import Spool
from harvester.fetch.wire import Response

CUTS = st.lists(st.integers(0, 400), max_size=12)
PIECES = st.lists(st.binary(min_size=1, max_size=40), max_size=6)
INTERIM = st.sampled_from([b"", b"\r\n", b"HTTP/1.1 100 Continue\r\n\r\n", b"HTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\n"])
FIELDS = st.lists(st.sampled_from([b"x-a:b", b"Bad Name: 1", b" folded", b"X: bl\xe5", b"no colon"]), max_size=4)


@st.composite
def responses(draw):
    """The bytes of a whole response, its payload, and whether it says where it ends."""
    pieces, end = draw(PIECES), draw(st.sampled_from([b"\r\n", b"\n"]))
    payload, framing = b"".join(pieces), draw(st.sampled_from(["length", "chunks", "close"]))
    lines, body = [b"HTTP/1.1 200 OK", b"Server: test", *draw(FIELDS)], payload
    if framing == "length":
        lines.append(b"Content-Length: %d" % len(payload))
    elif framing == "chunks":
        lines.append(b"Transfer-Encoding: chunked")
        extension, trailer = draw(st.sampled_from([b"", b";a=b"])), draw(st.sampled_from([b"", b"Sum: 1" + end]))
        body = (
            b"".join(b"%x%s%s%s%s" % (len(piece), extension, end, piece, end) for piece in pieces)
            + b"0"
            + end
            + trailer
            + end
        )
    return end.join([*lines, b"", body]), payload, framing != "close"


def record(wire, cuts=()):
    response = Response(Spool(Path()))
    for start, end in itertools.pairwise([0, *sorted(cuts), len(wire) + 400]):
        if wire[start:end] and not response.complete:
            response.feed(wire[start:end])
    if not response.complete:
        response.cut("disconnect")
    block, payload = b"".join(response.block.read()), b"".join(response.payload())
    assert response.block_hash.digest() == hashlib.sha1(block).digest()
    assert response.payload_hash.digest() == hashlib.sha1(payload).digest()
    assert response.payload_size == len(payload)
    return block, payload, response.status, response.truncated


@given(INTERIM, responses(), CUTS)
def test_a_whole_response_is_kept_byte_for_byte(interim, response, cuts):
    wire, payload, _ = response
    assert record(interim + wire, cuts) == (wire, payload, 200, None)


@given(responses(), st.binary(min_size=1), CUTS)
def test_what_follows_a_framed_response_is_no_part_of_it(response, excess, cuts):
    wire, payload, is_framed = response
    if is_framed:
        assert record(wire + excess, cuts) == (wire, payload, 200, None)


@given(responses(), st.integers(13, 300), CUTS)
def test_a_framed_response_that_lost_payload_is_marked_truncated(response, length, cuts):
    wire, whole, is_framed = response
    block, payload, _, truncated = record(wire[:length], cuts)
    assert block == wire[:length]
    assert truncated or payload == whole or not is_framed


@given(
    st.sampled_from([b"", b"HTTP/1.1 200 OK\r\n", b"HTTP/1.1 200\nTransfer-Encoding:chunked\n\n"]), st.binary(), CUTS
)
def test_no_bytes_make_it_raise_and_the_splitting_changes_nothing(start, rest, cuts):
    assert record(start + rest, cuts) == record(start + rest)


MOVED = b"HTTP/1.1 301 Moved\r\nLocation: /new\r\nContent-Length: 2\r\n\r\nhi"
BOM = b"\xef\xbb\xbf"


@pytest.mark.parametrize(
    ("stray_lines", "junk"),
    [(b"", b" "), (b"", BOM), (b"", b"\t\0 " * 9), (b"", b"l>"), (b" \r\n\r\n", b""), (BOM + b"\n\n", b" " + BOM)],
)
def test_junk_before_the_status_line_does_not_hide_it(stray_lines, junk):
    for cuts in ((), range(100)):
        assert record(stray_lines + junk + MOVED, cuts) == (junk + MOVED, b"hi", 301, None)


@pytest.mark.parametrize("wire", [b" \n<p>No head, though it mentions HTTP/1.1 301</p>", BOM + b"short"])
def test_an_answer_without_a_status_line_is_all_body(wire):
    assert record(wire, range(100)) == (wire, wire, 200, None)


@given(st.lists(st.sampled_from([b" ", b"\r", b"\n", BOM, b"x", b"HTTP/", b"1.1 100 ", b"1.1 301 "])), CUTS)
def test_a_record_is_read_back_as_it_was_first_read(pieces, cuts):
    first = record(b"".join(pieces), cuts)
    assert first == record(b"".join(pieces))
    if first[2] == 301:
        assert record(first[0]) == first
