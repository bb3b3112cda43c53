import base64
import json
import signal

import pytest

from tests.support import archive
from tests.support.crawling import wait_for_more, wait_until
from tests.support.web import Reply, links, tree, tree_urls

ENDLESS = tree(10**6, wait=0.02)


def test_only_a_scheduler_makes_jobs_and_a_job_says_what_it_waits_for(fleet, serve):
    web = serve(tree(5))
    waiter = fleet.start("submit", "--wait", "--proxy", web.url, "--delay", 0, "--channel", "slow", "http://a.test/0")
    wait_until(lambda: "no scheduler is running" in waiter.output)
    assert fleet.json("job", "list") == []
    for _ in range(2):
        fleet.start("scheduler")
    fleet.worker()
    wait_until(lambda: "no worker serves the channel slow" in waiter.output)
    assert "harvester worker --channel slow" in fleet.run("job", "list").stdout
    assert "harvester worker --channel slow" in fleet.run("doctor").stdout
    assert not web.hits
    fleet.worker("--channel", "slow")
    assert waiter.wait(90) == 0
    assert str(fleet.archive) in waiter.output
    fleet.audit({*tree_urls(["a.test"], 5), "http://a.test/favicon.ico"})
    [job] = fleet.json("job", "list")
    assert job["state"] == "finished"
    assert job["reason"] == "completed"
    assert job["captured"] == 5 + 1
    assert fleet.run("doctor").returncode == 0


def test_a_job_is_paused_resumed_cancelled_and_retried_while_its_log_is_followed(fleet, serve):
    pages, state = tree(200, wait=0.03), {"broken": True}
    web = serve(lambda hit: b"" if hit.path == "/1" and state["broken"] else pages(hit))
    fleet.start("scheduler")
    fleet.worker()
    job = fleet.submit(web, "http://a.test/0", "--set", "http.retry_waits=[]", "--delay", 0.3)
    follower = fleet.start("job", "log", job, "--follow")
    wait_for_more(web, 4)

    assert fleet.json("job", "pause", job)["state"] == "paused"
    wait_until(lambda: not fleet.job(job).leases and list(fleet.archive.glob("*.gz")))
    assert len(archive.captures(archive.read(fleet.archive))) == fleet.job(job).objects
    refused = fleet.run("job", "resume", job, "--set", "scope.kind=page")
    assert refused.returncode == 2
    assert "scope.kind" in refused.stderr
    assert fleet.json("job", "resume", job)["state"] == "running"
    wait_for_more(web, 3)

    fleet.json("job", "cancel", job)
    assert fleet.finished(job).reason == "cancelled"
    assert follower.wait(60) == 0
    assert set(fleet.run("job", "log", job).stdout.splitlines()) <= set(follower.output.splitlines())
    assert "job retry" in fleet.run("job", "resume", job).stderr

    state["broken"] = False
    fleet.json("job", "retry", job, "--set", "politeness.delay=0")
    assert fleet.finished(job).reason == "completed"
    fleet.audit(tree_urls(["a.test"], 200))
    shown = fleet.json("job", "show", job)
    assert [(row["domain"], row["captured"], row["stop_reason"]) for row in shown["domains"]] == [
        ("a.test", 200, "completed")
    ]
    assert fleet.run("job", "show", 99).returncode == 2


def test_robots_txt_cookies_and_a_backoff_survive_a_change_of_worker_and_the_loss_of_redis(fleet, serve):
    busy = [Reply(status=429, headers={"Retry-After": "12"})]
    site = {
        "/robots.txt": "User-agent: *\nDisallow: /no",
        "/": links("/a", "/no", headers={"Set-Cookie": "id=7"}),
        "/a": lambda hit: busy.pop() if busy else "",
    }
    web = serve(site)
    fleet.start("scheduler")
    first = fleet.worker(disk="one")
    job = fleet.submit(web, "http://a.test/")
    wait_until(lambda: not busy)
    first.terminate()
    assert first.wait(60) == 0
    fleet.redis.stop()
    fleet.redis.start()
    fleet.worker(disk="two")
    fleet.finished(job)
    assert [hit.path for hit in web.hits] == ["/robots.txt", "/", "/a", "/a"]
    assert web.hits[-1].headers["cookie"] == "id=7"
    assert web.gaps()[-1] >= 12


def test_jobs_on_two_workers_share_a_domains_gap_in_turns_and_an_addresss_ceiling(fleet, serve):
    web = serve(tree(25, wait=0.02))
    for channel in "ab":
        fleet.worker("--channel", channel)
        fleet.submit(web, f"http://{channel}.one.test/0", "--delay", 0.1, "--channel", channel)
    wait_until(lambda: len(fleet.rows("SELECT * FROM nodes")) == 2)
    fleet.start("scheduler")
    for job in (1, 2):
        fleet.finished(job)
    assert min(web.gaps()) >= 0.1
    hosts = "".join(hit.host[0] for hit in web.hits)
    contested = hosts[max(map(hosts.index, "ab")) : min(map(hosts.rindex, "ab"))]
    assert contested.count("ab") >= len(contested) / 3 > 3

    web.hits.clear()
    roomy = ("--set", "politeness.connections_per_domain=8", "--set", "politeness.connections_per_address=3")
    web.site = tree(200, wait=0.05)
    for job in [fleet.submit(web, "http://127.0.0.9/0", *roomy, "--channel", channel) for channel in "ab"]:
        fleet.finished(job)
    assert web.most_at_once() == 3


def test_small_jobs_share_one_process(fleet, serve):
    fleet.start("scheduler")
    fleet.worker()
    web = serve(ENDLESS)
    for number in range(4):
        fleet.submit(web, f"http://site{number}.test/0", "--delay", 0.5)
    wait_until(lambda: fleet.rows("SELECT count(*), count(DISTINCT shift) FROM leases") == [(4, 1)])


def test_an_urgent_job_displaces_one_that_fills_the_fleet(fleet, serve, tmp_path):
    fleet.start("scheduler")
    fleet.worker()
    web = serve(tree(1))
    (tmp_path / "seeds.txt").write_text("".join(f"http://site{number}.test/0\n" for number in range(1500)))
    big = fleet.submit(web, "--seeds", tmp_path / "seeds.txt", "--delay", 55)
    wait_until(lambda: fleet.rows("SELECT count(lease_id) FROM queues") == [(1000,)])
    [(filling,)] = fleet.rows("SELECT name FROM shifts")
    assert fleet.finished(fleet.submit(web, "http://urgent.test/0", "--priority", 5)).objects == 1
    assert fleet.job(big).state == "running"
    assert (filling,) not in fleet.rows("SELECT name FROM shifts")


@pytest.mark.parametrize(
    ("number", "whole_group"), [(signal.SIGTERM, False), (signal.SIGTERM, True), (signal.SIGHUP, True)]
)
def test_a_signal_ends_a_worker_with_everything_sealed_and_stored(fleet, serve, number, whole_group):
    fleet.start("scheduler")
    worker, web = fleet.worker(), serve(ENDLESS)
    job = fleet.submit(web, "http://a.test/0", "http://b.test/0")
    wait_for_more(web, 50)
    (worker.signal_all if whole_group else worker.send_signal)(number)
    assert worker.wait(60) == 0
    fleet.audit(web.pages)
    assert fleet.job(job).leases == 0
    assert list(fleet.folder.rglob("*.open")) == []
    assert worker.group_size() == 0
    lines = [json.loads(line) for line in worker.output.splitlines()]
    assert [line["outcome"] for line in lines if line.get("job") == job and "outcome" in line] == ["stopped"]


def test_a_job_cannot_reach_a_private_network_that_the_workers_do_not_allow(fleet, serve):
    fleet.start("scheduler")
    fleet.worker(HARVESTER_ALLOW_NETWORKS="")
    web = serve(tree(1))
    direct, proxied = (fleet.run("submit", "--wait", *more) for more in ([web.url], ["--proxy", web.url, "a.test"]))
    assert direct.returncode == 1
    assert proxied.returncode == 1
    assert web.hits == []
    assert "private network" in direct.stdout
    assert "proxy 127.0.0.1 is on a private network" in proxied.stderr


def test_a_proxys_login_reaches_the_worker_and_is_shown_nowhere(fleet, serve):
    fleet.start("scheduler")
    worker, web = fleet.worker(), serve(tree(2), login=f"Basic {base64.b64encode(b'ann:s3cret').decode()}")
    done = fleet.run("submit", "--wait", "--delay", 0, "--proxy", f"http://ann:s3cret@127.0.0.1:{web.port}", "a.test/0")
    assert done.returncode == 0
    assert "s3cret" not in done.stderr + done.stdout + worker.output + fleet.run("job", "show", 1, "--json").stdout
    assert "s3cret" not in str(fleet.rows("SELECT * FROM jobs") + fleet.rows("SELECT * FROM harvests"))


def test_a_stored_template_runs_with_the_workers_own_variables_or_pauses(fleet, serve):
    def site(hit):
        asks = Reply(status=401, headers={"WWW-Authenticate": "Basic"})
        return "in" if hit.headers.get("authorization") == "Basic YW5uOnMzY3JldA==" else asks

    login = '[[logins]]\nhost = "a.test"\nuser = "ann"\npassword = "${HARVESTER_LOGIN_A}"'
    (fleet.folder / "t").write_text(f'seeds = "a.test"\narc.enabled = true\nscope.max_external_servers = 0\n{login}')
    fleet.json("template", "create", "members", "t")
    fleet.start("scheduler")
    without, job = fleet.worker(), fleet.submit(serve(site), "--template", "members")
    wait_until(lambda: "HARVESTER_LOGIN_A, which is not set" in (fleet.job(job).reason or ""))
    without.terminate()
    without.wait(60)
    fleet.worker(HARVESTER_LOGIN_A="s3cret")
    fleet.json("job", "resume", job)
    fleet.finished(job)
    fleet.audit(["http://a.test/"])
    assert fleet.json("export", "mirror")["files"] == 1
    assert (fleet.folder / "mirror/a.test/index.html").read_text() == "in"


def test_a_job_with_a_limit_ends_at_it_and_can_be_taken_further(fleet, serve):
    fleet.start("scheduler")
    fleet.worker("--autoscale", "2,2")
    web = serve(ENDLESS)
    job = fleet.submit(web, *(f"http://site{number}.test/0" for number in range(70)), "--max-objects", 300)
    assert fleet.finished(job).reason == "object-limit"
    assert len(web.pages) == 300
    assert "--set limits.objects=" in fleet.run("job", "retry", job).stderr
    fleet.json("job", "retry", job, "--set", "limits.objects=400")
    assert fleet.finished(job).objects == 400
    fleet.audit(web.pages)
