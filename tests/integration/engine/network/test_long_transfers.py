"""Slow responses, with the seconds after which they count as long or as endless made short."""

import collections
import contextlib
import threading

import pytest

from harvester.engine import shift
from harvester.engine.network import fetcher
from harvester.engine.state import connections
from harvester.policy.limits import transfers
from harvester.policy.scheduling import lease_policy
from harvester_db.core.database import Database
from harvester_db.planning import jobs
from tests.support.shifts import new_job, scalars, shift_env
from tests.support.web import links, slow_body, tree

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: audio/mpeg\r\n"
CHUNK = b"64\r\n" + b"x" * 100 + b"\r\n"
# Each has its start, what it drips, and its end.
DRIPS = {
    "head": (HEAD + b"X-Long: ", b"x" * 100, b"\r\n\r\n"),
    "page": (b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", b"<p>word" * 15, b""),
    "chunks": (HEAD + b"Transfer-Encoding: chunked\r\n\r\n", CHUNK, b"0\r\n\r\n"),
    "unframed": (HEAD + b"\r\n", b"x" * 100, b""),
}


@pytest.fixture(autouse=True)
def _short_times(monkeypatch):
    monkeypatch.setattr(fetcher, "_LONG_AFTER", 0.2)
    monkeypatch.setattr(connections, "_SHORTEST_WAIT", 0.2)


def beside_a_healthy_site(path="/live", drips=lambda hit: DRIPS["unframed"]):
    """The slow responses end only once the healthy site has been crawled, so a crawl that they hold up fails."""
    healthy, left, done = tree(12), {f"/{number}" for number in range(12)}, threading.Event()

    def site(hit):
        if hit.host.startswith("ok.test"):
            left.discard(hit.path)
            if not left:
                done.set()
            return healthy(hit)
        return slow_body(*drips(hit), until=done) if hit.path == path else None

    return site


@pytest.mark.parametrize(
    ("path", "order", "most_queues"), [("/live", "turns", 3), ("/live", "finish", 1000), ("/robots.txt", "turns", 1000)]
)
def test_more_slow_hosts_than_both_pools_hold_up_no_site_and_are_all_archived(
    crawl, serve, monkeypatch, path, order, most_queues
):
    monkeypatch.setattr(lease_policy, "MAX_QUEUES", most_queues)
    web = serve(beside_a_healthy_site(path, lambda hit: DRIPS[hit.host.partition("-")[0]]))
    hosts = [f"{kind}-{number}.test" for kind in DRIPS for number in range(2)]
    settings = {"politeness.connections": 2, "http.retry_waits": []}
    settings |= {"frontier.queue_order": order} if order == "finish" else {}
    crawl(*(f"http://{host}/live" for host in hosts), "http://ok.test/0", via=web, settings=settings)
    whole = {record.url for record in crawl.records if "WARC-Truncated" not in record.fields}
    assert whole >= {f"http://{host}{path}" for host in hosts}
    asked = collections.Counter(hit.host for hit in web.hits if hit.path == path and hit.host in hosts)
    assert max(asked.values()) == 2


def test_a_host_with_many_long_files_is_not_asked_in_vain_for_each(crawl, serve):
    done, files = threading.Event(), [f"http://files.test/{number}" for number in range(8)]

    def site(hit):
        if hit.url == "http://files.test/":
            return links(*files)
        return slow_body(*DRIPS["unframed"], until=done) if hit.url in files or hit.path == "/live" else None

    def end_once_all_are_put_off(job):
        if len(reasons(crawl)) >= len(files):
            done.set()

    web, settings = serve(site), {"politeness.connections": 1}
    crawl("http://radio.test/live", "http://files.test/", via=web, settings=settings, watch=end_once_all_are_put_off)
    assert set(files) <= set(crawl.captured)
    assert sum(url in files for url in web.pages) == len(files) + 3


def reasons(crawl):
    with contextlib.closing(Database(crawl.folder / "harvester.db")) as database:
        return scalars(database, "SELECT reason FROM urls WHERE state = 'pending' AND reason IS NOT NULL")


def test_streams_that_wait_for_one_address_keep_no_queue_from_a_healthy_site(crawl, serve, monkeypatch):
    monkeypatch.setattr(lease_policy, "MAX_QUEUES", 3)
    site = beside_a_healthy_site()
    radios, healthy = serve(site), serve(site, address="127.0.0.2")
    seeds = [f"http://radio{number}.test:{radios.port}/live" for number in range(6)]
    crawl(
        *seeds,
        f"http://ok.test:{healthy.port}/0",
        lookup=lambda host: ["127.0.0.2" if host == "ok.test" else "127.0.0.1"],
        networks=["127.0.0.0/8"],
        settings={"politeness.connections_per_address": 2},
    )
    assert sorted(radios.pages) == seeds
    assert radios.most_at_once() == 2


def test_jobs_that_are_only_streams_use_up_neither_a_shifts_room_nor_its_sockets(
    database, serve, tmp_path, monkeypatch
):
    monkeypatch.setattr(shift, "MAX_JOBS", 2)
    monkeypatch.setattr(connections, "_allow_many_files", lambda: 20)
    web, most_long = serve(beside_a_healthy_site()), set()
    seeds = [*(f"http://radio{number}.test/live" for number in range(5)), "http://ok.test/0"]
    job_ids = [new_job(database, [seed], **{"http.proxy": web.url}) for seed in seeds]
    with shift_env(database, tmp_path, linger=0.1) as env:
        while any(jobs.get(database, job_id).wants_shifts for job_id in job_ids):
            shift.Shift(env, "shift").run(
                lambda: sorted(job_ids, key=lambda number: jobs.get(database, number).touched_at),
                lambda: most_long.add(len(env.sockets.long)),
            )
    assert [jobs.get(database, job_id).objects for job_id in job_ids] == [1] * 5 + [12]
    assert max(most_long) == 2


@pytest.mark.parametrize("max_time", ["auto", 0.5])
def test_streams_are_cut_once_and_a_slow_file_only_by_a_time_that_was_set(crawl, serve, monkeypatch, max_time):
    monkeypatch.setattr(transfers, "STREAM_TIME", 0.3)
    streams = DRIPS | {"huge": (HEAD + b"Content-Length: 9999999999\r\n\r\n", b"x" * 100, b"")}
    files = {"sized": HEAD + b"Content-Length: 4000\r\n\r\n", "pdf": HEAD.replace(b"audio/mpeg", b"application/pdf")}
    files["pdf"] += b"\r\n"

    def site(hit):
        name = hit.host.removesuffix(".test")
        if hit.path == "/live" and name in files:
            return slow_body(files[name], b"x" * 100, b"", drops=40)
        return slow_body(*streams[name]) if hit.path == "/live" else None

    web, seeds = serve(site), [f"http://{name}.test/live" for name in [*streams, *files]]
    summary = crawl(*seeds, via=web, settings={"http.max_time": max_time})
    cut = {url for url in seeds if crawl.capture(url).fields.get("WARC-Truncated") == "time"}
    assert cut == set(seeds[: len(streams)] if max_time == "auto" else seeds)
    assert sorted(web.pages) == sorted(seeds)
    assert summary.missing == {"truncated": len(cut)}


@pytest.mark.parametrize("declared", [b"Content-Type: application/octet-stream\r\n", b""])
def test_a_slow_response_of_no_known_type_is_judged_by_its_name(crawl, serve, monkeypatch, declared):
    monkeypatch.setattr(transfers, "STREAM_TIME", 0.3)
    head = b"HTTP/1.1 200 OK\r\n" + declared + b"\r\n"
    seeds = ["http://a.test/data.zip?v=2", "http://b.test/live.mp3", "http://c.test/feed"]
    web = serve(lambda hit: slow_body(head, b"x" * 100, b"", drops=40) if hit.url in seeds else None)
    crawl(*seeds, via=web)
    assert [crawl.capture(url).fields.get("WARC-Truncated") for url in seeds] == [None, "time", "time"]
