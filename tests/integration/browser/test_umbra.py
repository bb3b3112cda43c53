import contextlib
import json
import logging
import signal
import socket

import gevent
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvester.browser.umbra import BrokerError, Umbra, parse
from harvester.errors import InputError
from tests.support.crawling import wait_until
from tests.support.servers.ports import free_port
from tests.support.servers.rabbitmq import fake_umbra

FOUND = {"url": "http://a.test/image", "method": "GET", "headers": {}, "parentUrl": "http://a.test/"}
SCALAR = st.none() | st.integers() | st.text()
JSON = SCALAR | st.lists(SCALAR, max_size=2) | st.dictionaries(st.text(), SCALAR, max_size=2)


@given(st.sampled_from([*FOUND, "hop", "parentUrlMetadata", "pathFromSeed", "heritableData"]), JSON)
def test_any_value_in_any_field_is_made_safe_or_refused(name, value):
    with contextlib.suppress(ValueError):
        finding = parse(json.dumps({**FOUND, "parentUrlMetadata": {name: value}, name: value}), (1, 1))
        assert finding.url.startswith("http")
        assert all(text.isprintable() for text in (finding.method, finding.hop))


@pytest.mark.parametrize(
    "url", ["", "http://a:s3cret@h/", "amqp://a:s3cret/x@h/", "amqp://a:1/s3cret@h/", "amqp://a:s3cret#@h", "amqp://[/"]
)
def test_a_malformed_url_is_refused_without_being_repeated(url):
    with pytest.raises(InputError, match="looks like amqp://") as refusal:
        Umbra(url, "job")
    assert "s3cret" not in str(refusal.value)


def test_a_broker_that_is_down_or_silent_is_named_and_holds_up_no_other_greenlet():
    port = free_port()
    with contextlib.closing(Umbra(f"amqp://ann:s3cret@127.0.0.1:{port}/", "job", timeout=0.3)) as umbra:
        with pytest.raises(BrokerError, match=f"at 127.0.0.1:{port} failed: Connection refused"):
            umbra.receive()
        other = gevent.spawn_later(0.05, lambda: "ran")
        with socket.create_server(("127.0.0.1", port)), pytest.raises(BrokerError, match=r"no answer in 0\.3 s"):
            umbra.send("http://a.test/", "", "ours")
        assert other.value == "ran"


def test_a_broker_with_an_unknown_certificate_gets_no_password(serve, tls_for):
    server = serve({}, tls=tls_for("127.0.0.1"))
    url = f"amqps://ann:s3cret@127.0.0.1:{server.port}/"
    with contextlib.closing(Umbra(url, "job")) as umbra, pytest.raises(BrokerError, match="certificate verify failed"):
        umbra.receive()


@pytest.fixture
def umbra(broker, request):
    with contextlib.closing(Umbra(broker.url, request.node.name, timeout=3)) as client:
        yield client


@pytest.mark.rabbitmq
def test_a_page_goes_out_and_what_it_loaded_comes_back(broker, umbra):
    with fake_umbra(broker) as (pages, answer):
        umbra.send("http://a.test/", "LL", "blå")
        page = pages.get(no_ack=True).decode()
        metadata = {"pathFromSeed": "LL", "heritableData": {}, "userAgent": "blå"}
        assert page["url"] == "http://a.test/"
        assert page["metadata"] == metadata
        headers = {":method": "POST", "host": "a.test", "referer": "http://a.test/"}
        found = {**FOUND, "method": "POST", "headers": headers, "parentUrlMetadata": page["metadata"]}
        answer(page["clientId"], found)
        (received,) = wait_until(umbra.receive)
    assert received.url == FOUND["url"]
    assert received.method == "POST"
    assert received.parent_url == "http://a.test/"
    assert received.hop == "I"


@pytest.mark.rabbitmq
def test_only_what_is_acknowledged_or_malformed_does_not_come_again(broker):
    with contextlib.closing(Umbra(broker.url, "job")) as umbra, fake_umbra(broker) as (_, answer):
        assert umbra.receive() == []
        for body in (b"\xff", b"", b"[" * 100_000, b"[]", b" " * 2_000_000):
            answer("job", body, serializer=None, content_type="application/x-python-serialize", content_encoding="x")
        for url in ("data:,", "http://a.test/1", "http://a.test/2"):
            answer("job", {**FOUND, "url": url})
        first, second = umbra.receive()
        umbra.acknowledge([first, first])
        assert umbra.malformed == 6
    with contextlib.closing(Umbra(broker.url, "job")) as umbra:
        assert [found.url for found in wait_until(umbra.receive)] == [second.url]
        assert umbra.malformed == 0
        umbra.delete_queue()
    with contextlib.closing(Umbra(broker.url, "job")) as umbra:
        assert umbra.receive() == []


@pytest.mark.rabbitmq
def test_a_restart_loses_nothing(broker, umbra, request):
    with fake_umbra(broker) as (_, answer):
        umbra.send("http://a.test/before", "", "ours")
        answer(request.node.name, FOUND, delivery_mode="persistent")
    stale = umbra.receive()
    broker.signal(signal.SIGSTOP)
    with pytest.raises(BrokerError, match="no answer in 3 s"):
        umbra.receive()
    broker.stop()
    with pytest.raises(BrokerError, match="refused"):
        umbra.send("http://a.test/during", "", "ours")
    broker.start()
    umbra.send("http://a.test/after", "", "ours")
    assert [found.url for found in umbra.receive()] == [FOUND["url"]]
    umbra.acknowledge(stale)  # which has the same number at the broker
    with fake_umbra(broker) as (pages, _):
        assert [pages.get(no_ack=True).decode()["url"][14:] for _ in range(2)] == ["before", "after"]
    umbra.close()
    with contextlib.closing(Umbra(broker.url, request.node.name)) as again:
        assert len(wait_until(again.receive)) == 1


@pytest.mark.rabbitmq
def test_what_the_broker_refuses_is_named_without_the_password(broker, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    for url, key, said in [
        (broker.url.replace("%40", "wrong"), "urls", "refused the user name and password"),
        (broker.url + "other", "urls", "vhost /other not found"),
        (broker.url, "unheard", "no Umbra takes 'unheard'"),
    ]:
        monkeypatch.setattr("harvester.browser.umbra.ROUTING_KEY", key)
        with contextlib.closing(Umbra(url, "job")) as umbra, pytest.raises(BrokerError, match=said) as refusal:
            umbra.send("http://a.test/", "", "ours")
        assert "s3cret" not in f"{refusal.value} {caplog.text}"
