"""A part of the fleet that cannot do its work is passed over, and is named."""

import contextlib
import itertools
import signal
import socket

import pytest

from tests.support import archive
from tests.support.crawling import wait_until
from tests.support.servers.ports import free_port
from tests.support.web import Reply, Web, tree, tree_urls


def waiting_for(fleet, job):
    return fleet.json("job", "show", job)["waiting_for"] or ""


def test_a_scheduler_and_a_worker_without_redis_give_way_to_others(fleet, serve):
    nowhere = {"HARVESTER_REDIS_URL": f"redis://127.0.0.1:{free_port()}/0"}
    fleet.start("scheduler", **nowhere)
    fleet.worker("--autoscale", "2,1", **nowhere)
    fleet.job(job := fleet.submit(serve(tree(3)), "http://a.test/0"))
    wait_until(lambda: "no scheduler can start a shift: Redis" in waiting_for(fleet, job))
    fleet.start("scheduler")
    fleet.worker("--autoscale", "2,0")
    fleet.finished(job)
    fleet.audit(tree_urls(["a.test"], 3))
    report = fleet.run("doctor").stdout
    assert "starts no shifts: Redis" in report
    assert "takes no work: Redis" in report


def test_a_rest_binds_other_jobs_after_redis_has_lost_it_and_they_say_so(fleet, serve):
    web = serve({"/": Reply(status=429, headers={"Retry-After": "900"})})
    fleet.start("scheduler")
    fleet.worker()
    fleet.submit(web, "http://a.test/")
    wait_until(lambda: fleet.rows("SELECT * FROM domains WHERE strikes > 0"))
    fleet.redis.stop()
    fleet.redis.start()
    other = fleet.submit(web, "http://a.test/other")
    wait_until(lambda: "resting" in waiting_for(fleet, other))
    assert [hit.path for hit in web.hits] == ["/robots.txt", "/"]


def test_a_job_says_why_its_files_are_not_stored(fleet, serve):
    fleet.start("scheduler")
    worker = fleet.worker()
    wait_until(fleet.archive.exists)
    fleet.archive.rmdir()
    waiter = fleet.start("submit", "--wait", "--delay", 0, "--proxy", serve(tree(3)).url, "http://a.test/0")
    wait_until(lambda: "its last files cannot be stored" in waiter.output)
    assert "cannot store files" in fleet.run("doctor").stdout
    worker.terminate()
    wait_until(lambda: "a worker that is not running" in waiter.output)
    fleet.worker()
    assert waiter.wait(90) == 0
    fleet.audit({*tree_urls(["a.test"], 3), "http://a.test/favicon.ico"})


def test_a_job_waits_for_its_proxy_and_then_for_its_site_and_loses_no_page(fleet):
    def site(hit):
        is_away = next(requests) > 5 and not is_back
        return Reply("<p>Wir sind bald zurück") if is_away else tree(30)(hit)

    is_back, port, requests = False, free_port(), itertools.count()
    fleet.start("scheduler")
    fleet.worker()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", port))
        job = fleet.json("submit", "--proxy", f"127.0.0.1:{port}", "--delay", 0, "http://a.test/0")["harvest"]
        fleet.job(job)
        wait_until(lambda: "proxy" in waiting_for(fleet, job))
    web = fleet.enter_context(contextlib.closing(Web(site, port=port)))
    wait_until(lambda: "a.test" in waiting_for(fleet, job) and web.probes)
    is_back = True
    fleet.finished(job)
    fleet.wait_until_stored()
    shown = fleet.json("job", "show", job)
    assert shown["captured"] == 30 + 1  # One is the favicon.
    assert shown["missing"] == {}
    assert fleet.rows("SELECT * FROM superseded")
    archive.assert_agrees(fleet.database, fleet.archive)


def test_a_worker_stops_while_redis_hangs(fleet, serve):
    fleet.start("scheduler")
    worker, web = fleet.worker(), serve(tree(10**6, wait=0.02))
    job = fleet.submit(web, "http://a.test/0")
    wait_until(lambda: fleet.job(job).objects)
    fleet.redis.process.send_signal(signal.SIGSTOP)
    fleet.callback(fleet.redis.process.send_signal, signal.SIGCONT)
    worker.terminate()
    assert worker.wait(90) == 0
    fleet.audit(web.pages)
    wait_until(lambda: not worker.group_size())


def test_a_followed_log_outlasts_the_loss_of_its_connection(fleet, serve):
    fleet.start("scheduler")
    fleet.worker()
    fleet.job(job := fleet.submit(serve(tree(40)), "http://a.test/0", "--delay", 0.2))
    follower = fleet.start("job", "log", job, "--follow", PGOPTIONS="-c idle_session_timeout=100")
    assert follower.wait(120) == 0
    assert follower.output == fleet.run("job", "log", job).stdout


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HARVESTER_REDIS_URL", "redis://127.0.0.1:99999/0"),
        ("HARVESTER_REDIS_URL", "redis://127.0.0.1:1/0?colour=blue"),
        ("HARVESTER_DATABASE_URL", "postgresql://ann:top@secret@127.0.0.1:1/x"),
        ("HARVESTER_ARCHIVE", "s3:/bucket"),
    ],
)
def test_a_mistyped_setting_is_refused_by_name(fleet, name, value):
    done = fleet.run("worker", **{name: value})
    assert done.returncode == 2
    assert name in done.stderr
    assert "secret" not in done.stderr
