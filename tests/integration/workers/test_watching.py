"""Scaling, Flower, metrics and health."""

import base64
import json
import os
import re
import signal

import pytest

from harvester_db.postcrawl import closing
from tests.support.crawling import HARVESTER, command, wait_until
from tests.support.fleet import Process, get
from tests.support.servers.ports import free_port
from tests.support.web import tree

# A job with fewer than 64 pending URLs is not shared, so it must stay well above that while the shifts begin.
SEEDS = [f"http://site{number}.test/{page}" for number in range(12) for page in range(30)]


def gauge(port, name):
    found = re.search(rf"^harvester_{re.escape(name)} (\S+)$", get(f"http://127.0.0.1:{port}/metrics")[1], re.M)
    return found and float(found[1])


def test_the_pool_grows_and_shrinks_with_the_work_that_is_ready(fleet, serve):
    port, wanted = free_port(), 'processes_wanted{channel="selective"}'
    fleet.start("scheduler", "--metrics", port)
    worker, web = fleet.worker("--autoscale", "3,0"), serve(tree(10**6, wait=0.1))
    wait_until(lambda: gauge(port, 'workers{channel="selective"}') == 1)
    assert gauge(port, wanted) == 0

    job = fleet.submit(web, *SEEDS)
    wait_until(lambda: fleet.job(job).leases == 3 and worker.group_size() == 2 + 3)  # the supervisor, Celery, the pool
    assert gauge(port, wanted) == 3
    assert gauge(port, 'workers_wanted{channel="selective"}') == 1
    # The same queues, with a delay that leaves one process time for them all.
    fleet.json("job", "resume", job, "--set", "politeness.delay=1")
    wait_until(lambda: fleet.job(job).leases == 1 and worker.group_size() == 2 + 1)
    fleet.json("job", "cancel", job)
    wait_until(lambda: worker.group_size() == 2)
    fleet.finished(job)
    fleet.audit(web.pages)
    wait_until(lambda: gauge(port, 'workers_wanted{channel="selective"}') == 0)


def test_a_worker_is_wanted_until_a_cancelled_job_has_its_files_stored_and_is_closed(fleet, serve):
    port, wanted = free_port(), 'workers_wanted{channel="selective"}'
    fleet.start("scheduler", "--metrics", port, HARVESTER_LEASE_SECONDS="2")
    job = fleet.submit(serve(tree(10**6, wait=0.05)), *SEEDS)
    wait_until(lambda: gauge(port, 'processes_wanted{channel="selective"}') == 3)
    assert gauge(port, wanted) == 1

    worker = fleet.worker(HARVESTER_LEASE_SECONDS="4")
    wait_until(lambda: fleet.job(job).objects)
    worker.kill_all()
    fleet.json("job", "cancel", job)
    wait_until(lambda: not fleet.job(job).leases and gauge(port, 'processes_wanted{channel="selective"}') == 0)
    assert fleet.rows("SELECT id FROM files WHERE state = 'open'")
    assert gauge(port, wanted) == 1

    captured = fleet.job(job).objects
    fleet.worker()
    wait_until(lambda: gauge(port, wanted) == 0)
    assert closing.is_done(fleet.database, job)
    assert fleet.job(job).objects == captured


def test_one_job_runs_on_two_workers_and_flower_lists_its_shifts(fleet, serve):
    flower = f"http://127.0.0.1:{(port := free_port())}"
    fleet.start("flower", "--port", port)
    fleet.start("scheduler")
    for disk in ("one", "two"):
        fleet.worker(disk=disk)
    wait_until(lambda: len(json.loads(get(f"{flower}/api/workers?status=1")[1] or "{}")) == 2)
    job = fleet.finished(fleet.submit(serve(tree(60, wait=0.1)), *SEEDS))
    assert len(fleet.rows("SELECT DISTINCT disk FROM files WHERE state = 'stored'")) == 2

    def ended_shifts():
        tasks = list(json.loads(get(f"{flower}/api/tasks")[1]).values())
        return all(task["state"] == "SUCCESS" for task in tasks) and tasks

    tasks = wait_until(ended_shifts)
    assert {(task["name"], task["kwargs"]) for task in tasks} == {("harvester.shift", "{'job': 1}")}
    assert len({task["worker"] for task in tasks}) == 2
    assert all("'outcome': 'done'" in task["result"] for task in tasks)
    assert sum(int(count) for task in tasks for count in re.findall(r"'job 1': (\d+)", task["result"])) == job.objects


def test_flower_leaves_loopback_only_with_credentials(fleet):
    refused = fleet.run("flower", "--address", "0.0.0.0")
    assert refused.returncode == 2
    assert "HARVESTER_FLOWER_AUTH" in refused.stderr
    fleet.start("flower", "--address", "127.0.0.1", "--port", port := free_port(), HARVESTER_FLOWER_AUTH="ann:a,b")
    assert wait_until(lambda: get(f"http://127.0.0.1:{port}/api/tasks")[0]) == 401
    login = {"Authorization": f"Basic {base64.b64encode(b'ann:a,b').decode()}"}
    assert get(f"http://127.0.0.1:{port}/api/tasks", login)[0] == 200


def test_health_and_the_doctor_name_what_is_down(fleet):
    ports = [free_port(), free_port()]
    fleet.start("scheduler", "--metrics", ports[0])
    fleet.worker("--metrics", f"127.0.0.1:{ports[1]}")
    wait_until(lambda: all(get(f"http://127.0.0.1:{port}/health")[0] == 200 for port in ports))
    fleet.redis.stop()
    for port in ports:
        status, text = get(f"http://127.0.0.1:{port}/health")
        assert status == 503
        assert "Redis" in text
    done = fleet.run("doctor", "--json", HARVESTER_DATABASE_URL=f"postgresql://ann:s3cret@127.0.0.1:{free_port()}/x")
    problems = {check["subject"]: check["text"] for check in json.loads(done.stdout) if check["verdict"] == "problem"}
    assert done.returncode == 1
    assert set(problems) == {"database", "redis"}
    assert "s3cret" not in done.stdout
    assert "HARVESTER_REDIS_URL" in problems["redis"]


@pytest.mark.parametrize(
    ("arguments", "env", "said"),
    [
        (["worker"], {"HARVESTER_ARCHIVE": ""}, "HARVESTER_ARCHIVE is not set"),
        (["worker"], {"HARVESTER_ALLOW_NETWORKS": "lan"}, "HARVESTER_ALLOW_NETWORKS: 'lan'"),
        (["worker", "--autoscale", "1,4"], {}, "--autoscale: must be MAX,MIN"),
        (["scheduler"], {"HARVESTER_REDIS_URL": "localhost"}, "HARVESTER_REDIS_URL: must look like"),
        (["scheduler"], {"HARVESTER_LEASE_SECONDS": "soon"}, "HARVESTER_LEASE_SECONDS: must be"),
        (["submit", "a.test"], {"HARVESTER_DATABASE_URL": ""}, "HARVESTER_DATABASE_URL is not set"),
        (["submit", "a.test", "--channel", "a b"], {}, "--channel: must be"),
        (["submit", "a.test", "--allow-network", "10.0.0.0/8"], {}, "--allow-network"),
    ],
)
def test_a_bad_setting_gets_one_line(fleet, arguments, env, said):
    done = fleet.run(*arguments, **env)
    [line] = done.stderr.splitlines()
    assert done.returncode == 2
    assert said in line


def test_fleet_up_runs_a_job_and_leaves_nothing_running(open_folder, tmp_path, serve):
    folder, port, console, web = open_folder(), free_port(), free_port(), serve(tree(5))
    env = {"PATH": os.environ["PATH"], "HARVESTER_ALLOW_NETWORKS": "127.0.0.1", "HARVESTER_MIN_FREE_DISK": "0"}
    up = Process(
        [*HARVESTER, "fleet", "up", "--folder", folder, "--flower-port", port, "--port", console],
        tmp_path / "log",
        env=env,
    )
    try:
        wait_until(lambda: "The fleet is up" in up.output or up.poll() is not None)
        settings = dict(
            line.removeprefix("export ").split("=", 1) for line in (folder / "env").read_text().splitlines()
        )
        assert command("submit", "--wait", "--delay", 0, f"{web.url}/0", env=settings).returncode == 0
        assert get(f"http://127.0.0.1:{port}/")[0] == 200
        assert "Make the first admin" in get(re.search(r"Console  (\S+)", up.output)[1])[1]
        replay = settings["HARVESTER_REPLAY_SERVER"]
        assert f"Replay   {replay}/archive/" in up.output
        assert (get(f"{replay}/health")[0], get(f"{replay}/archive/cdx?url={web.url}/0")[0]) == (200, 403)
        metrics = {name: url for url, name in re.findall(r"Metrics  (\S+) \((.*)\)", up.output)}
        assert 'harvester_workers{channel="selective"} 1' in get(metrics["scheduler"])[1]
        assert "harvester_worker_processes" in get(metrics["worker-1"])[1]
        up.signal_all(signal.SIGINT)
        assert up.wait(90) == 0
    finally:
        up.kill_all()
    assert len(list((folder / "archive").glob("*-00001.warc.gz"))) == 1
    assert get(f"http://127.0.0.1:{port}/")[0] is None
    assert get(f"{replay}/health")[0] is None
    assert not (folder / "postgres/data/postmaster.pid").exists()
    assert "refused" in command("doctor", env=settings).stdout
