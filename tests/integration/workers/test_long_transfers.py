"""A shift on Postgres and Redis, run in this process so that its times can be made short."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harvester.engine import shift
from harvester.engine.network import fetcher
from harvester_db.planning import jobs, shifts
from harvester_workers import shift_task
from tests.support.crawling import wait_until
from tests.support.shifts import new_job, scalars
from tests.support.web import slow_body, tree


@pytest.fixture
def download(fleet, serve, monkeypatch):
    """Starts a shift whose job has an endless site and a file that goes on until the event is set."""
    for name, value in (fleet.env | {"HARVESTER_WORK_FOLDER": str(fleet.folder / "work")}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("HARVESTER_LEASE_SECONDS", "4")
    monkeypatch.setattr(fetcher, "_LONG_AFTER", 0.1)
    monkeypatch.setattr(shift_task, "_UNSERVED_FOR", 0.1)
    done, stop, pages = threading.Event(), threading.Event(), tree(10**6, wait=0.05)
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/pdf\r\n\r\n"
    web = serve(lambda hit: slow_body(head, b"x" * 100, b"", until=done) if hit.path == "/file" else pages(hit))
    job_id = new_job(fleet.database, ["http://file.test/file", "http://a.test/0"], **{"http.proxy": web.url})
    shifts.call_up(fleet.database, "shift", job_id, 60)
    channels = [jobs.get(fleet.database, job_id).channel]
    with ThreadPoolExecutor(1) as thread:
        yield web, done, lambda: thread.submit(shift_task.work_shift, "shift", job_id, "node", channels, stop.is_set)
        stop.set()


def has_file(fleet):
    return scalars(fleet.database, "SELECT notes FROM captures WHERE url = 'http://file.test/file'") == [""]


def test_a_shift_whose_time_is_up_crawls_on_until_its_long_transfer_is_done(fleet, download, monkeypatch):
    monkeypatch.setattr(shift_task, "_SHIFT_SECONDS", 2.0)
    monkeypatch.setattr(shift_task, "_GRACE", 0.1)
    web, done, start = download
    working = start()
    wait_until(lambda: working.done() or len(web.pages) > 60)
    done.set()
    assert working.result()["outcome"] == "time is up"
    assert has_file(fleet)
    assert len(web.pages) > 60


def test_a_shift_that_must_yield_takes_up_the_waiting_job_and_keeps_its_long_transfer(fleet, download, monkeypatch):
    monkeypatch.setattr(shift, "MAX_JOBS", 1)
    web, done, start = download
    start()
    wait_until(lambda: len(web.pages) > 10)
    waiting = new_job(fleet.database, ["http://b.test/0"], **{"http.proxy": web.url, "limits.objects": 3})
    shifts.ask_to_yield(fleet.database, ["shift"])
    wait_until(lambda: jobs.get(fleet.database, waiting).objects == 3)
    assert [row.must_yield for row in shifts.current(fleet.database)] == [False]
    jobs.pause(fleet.database, waiting, "paused")
    so_far = len(web.pages)
    wait_until(lambda: len(web.pages) > so_far + 3)
    done.set()
    wait_until(lambda: has_file(fleet))
    assert web.pages.count("http://file.test/file") == 1
