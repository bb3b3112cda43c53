"""Crawls whose pages go to a site's own Umbra. A thread stands in for it, behind a real RabbitMQ."""

import contextlib
import threading

import kombu
import pytest

from tests.support import archive
from tests.support.crawling import command, crawl_arguments, started, wait_until
from tests.support.servers.ports import free_port
from tests.support.servers.rabbitmq import fake_umbra
from tests.support.web import Reply, links

A = "http://a.test"


@contextlib.contextmanager
def umbra(broker, loads, may_answer=None):
    """Yields the pages that it has been sent. For each, it reports the methods and URLs in `loads`."""
    pages, over = [], threading.Event()

    def work():
        while not over.wait(0.05):
            if message := queue.get(no_ack=True):
                pages.append(page := message.decode())
                assert not may_answer or may_answer.wait(60)
                for method, url in loads.get(page["url"], ()):
                    found = {
                        "url": url,
                        "method": method,
                        "parentUrl": page["url"],
                        "parentUrlMetadata": page["metadata"],
                    }
                    answer(page["clientId"], found)

    with fake_umbra(broker) as (queue, answer):
        (thread := threading.Thread(target=work)).start()
        try:
            yield pages
        finally:
            over.set()
            thread.join()


@pytest.mark.rabbitmq
def test_what_umbra_reports_is_judged_and_fetched(crawl, serve, broker):
    web = serve({
        "/robots.txt": Reply("User-agent: *\nDisallow: /no", kind="text/plain"),
        "/": links("/page", "/file"),
        "/page": "<p>",
        "/file": Reply("text", kind="text/plain"),
    })  # fmt: skip
    loads = {
        f"{A}/": [("GET", f"{A}/"), ("GET", "http://cdn.test/x"), ("POST", f"{A}/post"), ("GET", f"{A}/no")],
        f"{A}/page": [("GET", "http://cdn.test/x"), ("GET", f"{A}/late")],
    }
    threading.Timer(1, (may_answer := threading.Event()).set).start()
    with umbra(broker, loads, may_answer) as pages:
        crawl(A, via=web, settings={"browser.enabled": True, "browser.umbra": broker.url, "browser.umbra_wait": 2})
    assert [(page["url"], page["metadata"]["pathFromSeed"]) for page in pages] == [(f"{A}/", ""), (f"{A}/page", "L")]
    assert sorted(web.pages) == crawl.captured == [f"{A}/", f"{A}/file", f"{A}/late", f"{A}/page", "http://cdn.test/x"]
    assert "sentToAMQP" in crawl.logged("/page")[11]
    assert crawl.logged("/late")[4] == "LE"
    assert crawl.logged("/late")[11][:16] == "receivedFromAMQP"
    assert crawl.logged("/no")[1] == "-9998"
    with kombu.Connection(broker.url) as connection, pytest.raises(connection.channel_errors, match="NOT_FOUND"):
        connection.default_channel.queue_declare(pages[0]["clientId"], passive=True)
    assert not [path for path in crawl.folder.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]


@pytest.mark.rabbitmq
def test_a_job_that_is_killed_while_umbra_works_loses_no_finding(tmp_path, serve, broker):
    web, may_answer = serve({"/": "<p>"}), threading.Event()
    arguments = crawl_arguments(tmp_path, web, A, "--browser", "--set", f"browser.umbra={broker.url}")
    loads = {f"{A}/": [("GET", f"{A}/found")]}
    with umbra(broker, loads, may_answer) as pages:
        with started(*arguments) as process:
            wait_until(lambda: pages)
            # Long enough for the commits that would have ended the job.
            assert not may_answer.wait(1.5)
            assert process.poll() is None
        may_answer.set()
    with umbra(broker, {}) as again:
        assert command(*arguments, "--set", "browser.umbra_wait=1").returncode == 0
    assert again[0]["clientId"] == pages[0]["clientId"]
    archive.assert_each_once(archive.read(tmp_path), [f"{A}/", f"{A}/found"])


def test_a_broker_that_is_down_pauses_the_job_and_its_password_is_not_told(tmp_path, serve):
    broker = f"browser.umbra=amqp://ann:s3cret@127.0.0.1:{free_port()}/"
    done = command(*crawl_arguments(tmp_path, serve({"/": "<p>"}), A, "--browser", "--set", broker))
    assert done.returncode == 1
    assert "Connection refused" in done.stderr
    assert "1 still queued" in done.stdout + done.stderr
    assert "s3cret" not in done.stdout + done.stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]
    done = command("crawl", A, "--out", tmp_path, "--set", "browser.umbra=amqp://ann:s3cret/x@host/")
    assert done.returncode == 2
    assert "looks like amqp://" in done.stderr
    assert "s3cret" not in done.stderr
