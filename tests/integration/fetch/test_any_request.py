"""Requests as a browser makes them: sent, and recorded as replay tools need them."""

import io

import pytest
from warcio import ArchiveIterator

from harvester.archive import records
from harvester.fetch.exchange import FetchError
from harvester.fetch.forwarded_headers import forwarded
from tests.support.web import Reply


def read_back(record):
    whole = b"".join([record.head, *record.block, record.end])
    return next(ArchiveIterator(io.BytesIO(whole), check_digests="raise"))


@pytest.mark.parametrize("upload", [b"", b'{"q": 1}\r\n\r\n\0\xff'])
def test_a_post_is_recorded_with_its_body_and_without_secrets(serve, send, upload):
    web = serve({"/api": "done"})
    headers = {"content-type": "application/json", "accept": "*/*"}
    exchange = send(f"{web.url}/api", headers, method="POST", upload=upload, secret_headers={"Cookie": "s3cret"})
    assert web.hits[0].body == upload
    assert web.hits[0].headers["accept"] == "*/*"
    assert web.hits[0].headers["cookie"] == "s3cret"
    shared = records.about(exchange.url.href, exchange.began, "urn:uuid:0")
    record = read_back(records.request(shared, records.response(shared, exchange, "sha1:X"), exchange.request))
    head = record.http_headers
    assert head.protocol == "POST"
    assert head["Content-Type"] == "application/json"
    assert head["Cookie"] is None
    assert head["Content-Length"] == str(len(upload))
    assert record.content_stream().read() == upload


def test_the_answer_to_head_ends_with_its_headers(serve, send):
    web = serve({"/large": Reply(headers={"Content-Length": 5000}), "/next": "whole"})
    exchange = send(f"{web.url}/large", method="HEAD")
    assert exchange.request[:5] == b"HEAD "
    assert exchange.response.truncated is None
    assert exchange.response.payload_size == 0
    assert b"".join(send(f"{web.url}/next", method="OPTIONS").response.payload()) == b"whole"
    assert [hit.connection for hit in web.hits] == [1, 1]


@pytest.mark.parametrize("method", ["connect", "GET / HTTP/1.1\r\nX:", ""])
def test_a_method_that_is_none_is_not_sent(serve, send, method):
    web = serve({})
    with pytest.raises(FetchError, match="not a method"):
        send(f"{web.url}/", method=method)
    assert web.hits == []


def test_only_a_browsers_harmless_headers_are_forwarded():
    ours = (
        "HOST",
        "Content-Length",
        "transfer-encoding",
        "Cookie",
        "user-agent",
        "If-None-Match",
        "Proxy-Authorization",
    )
    broken = {":path": "/", "a b": "c", "x-split": "a\r\nb: c", "x-number": 1, "x-long": "x" * 40_000}
    assert forwarded({**dict.fromkeys(ours, "x"), **broken, "x-name": "ø"}) == {"X-Name": "\xc3\xb8"}


def test_a_screenshot_is_a_resource_named_for_its_page():
    record = read_back(records.screenshot("http://a.test/?q", 0.0, "urn:uuid:0", b"\x89PNG"))
    assert record.rec_type == "resource"
    assert record.content_type == "image/png"
    assert record.content_stream().read() == b"\x89PNG"
    assert record.rec_headers["WARC-Target-URI"] == "urn:screenshot:http://a.test/?q"
