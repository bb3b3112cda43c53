import gzip
import random
import sys
import tracemalloc
import zlib
from itertools import chain, repeat

import brotli
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvester.extract.decoding.codings import decode, stream
from tests.support.extraction import links

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CUT = "links-cut:size"
TEXT = b"".join(b'<a href="/%d">link</a>\n' % n for n in random.Random(1).sample(range(10**9), 20_000))
CODINGS = [
    ("gzip", gzip.compress),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=2)),
    ("zstd", zstd.compress),
]
each_coding = pytest.mark.parametrize(("label", "compress"), CODINGS, ids=["gzip", "zlib", "raw", "br", "zstd"])


def pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.binary(min_size=1), st.lists(st.sampled_from(CODINGS), max_size=3), st.integers(1, 50))
def test_any_stack_of_codings_in_any_pieces(content, stack, size):
    data = content = b"." + content
    for _, compress in stack:
        data = compress(data)
    assert decode(pieces(data, size), ", ".join(label for label, _ in stack), 1000) == (content, None)


@each_coding
def test_the_limit_is_exact(label, compress):
    assert decode([compress(TEXT)], label.upper(), len(TEXT)) == (TEXT, None)
    assert decode([compress(TEXT)], label, len(TEXT) - 1) == (TEXT[:-1], CUT)


@each_coding
@pytest.mark.parametrize("text", [TEXT[:200], TEXT], ids=["short", "long"])
def test_trailing_junk_loses_nothing(label, compress, text):
    assert decode([compress(text) + b"JUNK"], label, 10**7)[0] == text


@each_coding
def test_a_truncated_body_gives_what_decodes(label, compress):
    content, note = decode([compress(TEXT)[:-1000]], label, 10**7)
    assert TEXT.startswith(content)
    assert len(content) > len(TEXT) / 2
    assert note == f"bad-encoding:{label}"


def test_a_wrong_checksum_loses_nothing():
    assert decode([gzip.compress(b"text")[:-8] + bytes(8)], "gzip", 100) == (b"text", "bad-encoding:gzip")


@pytest.mark.parametrize(("label", "compress"), [CODINGS[0], CODINGS[4]])
@pytest.mark.parametrize("size", [1, 1000])
def test_several_members(label, compress, size):
    assert decode(pieces(compress(b"a") + compress(b"") + compress(b"b"), size), label, 100) == (b"ab", None)


@pytest.mark.parametrize("label", ["gzip", "deflate", "br", "zstd"])
@pytest.mark.parametrize("text", [TEXT[:5000], b"# robots\nUser-agent: *\nDisallow: /a\n", b"User-agent: *\n", b"; x"])
def test_plain_text_with_a_false_label(label, text):
    assert decode([text], label, 10**6) == (text, f"bad-encoding:{label}")


def test_a_signature_counts_for_more_than_the_label():
    assert decode([gzip.compress(b"text")], "br", 100) == (b"text", "bad-encoding:br")
    assert decode([gzip.compress(b"text")], "", 100) == (b"text", "bad-encoding:identity")
    assert decode([zlib.compress(b"text")], "gzip", 100) == (b"text", "bad-encoding:gzip")


def test_empty_bodies_and_unknown_labels():
    assert decode([], "gzip", 100) == decode([b""], "br", 100) == (b"", None)
    assert decode([b"text"], "utf-8, none", 100) == (b"text", None)


@each_coding
def test_inflation_stops_at_the_limit(label, compress):
    bomb = compress(compress(bytes(30_000_000)))
    tracemalloc.start()
    try:
        result = decode([bomb], f"{label},{label}", 100_000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result == (bytes(100_000), CUT)
    assert peak < 5_000_000


def test_endless_input_ends():
    assert decode(repeat(b"x" * 100), "", 1000) == (b"x" * 1000, CUT)
    assert decode(repeat(gzip.compress(b"") * 100), "gzip", 10**6) == (b"", CUT)
    empty_blocks = chain([gzip.compress(b"")[:10]], repeat(b"\0\0\0\xff\xff" * 1000))
    assert decode(empty_blocks, "gzip", 1000) == (b"", CUT)


@pytest.mark.parametrize("kind", ["text/html", None])
def test_codings_may_be_listed_in_several_headers(kind):
    body = brotli.compress(gzip.compress(b'<a href="/a">'))
    assert links(body, kind, [("content-encoding", "gzip"), ("content-encoding", "br")]) == "L:/a"


@each_coding
@pytest.mark.parametrize("end", [None, -1000], ids=["whole", "truncated"])
def test_a_stream_gives_the_same_as_decoding_at_once(label, compress, end):
    sent, notes = pieces(compress(TEXT)[:end], 5000), []
    content = b"".join(stream(lambda: sent, label, 10**7, notes.append, open_files=True))
    assert decode(sent, label, 10**7) == (content, notes[0] if notes else None)
