"""The real command, under signals and at size."""

import contextlib
import itertools
import json
import os
import random
import resource
import signal
import subprocess
import sys
import zlib

import pytest
from warcio.archiveiterator import ArchiveIterator

from tests.support.archive import assert_each_once
from tests.support.crawling import HARVESTER, Crawler, command, crawl_arguments, started, wait_for_more
from tests.support.web import Reply, links, tree, tree_urls

HOSTS = [f"site{number}.test" for number in range(6)]
SIZE = 150


@pytest.fixture
def web(serve):
    return serve(tree(SIZE, wait=0.02, across=HOSTS[:2]))


def arguments(folder, web, workers):
    return crawl_arguments(folder, web, *(f"http://{host}/0" for host in HOSTS), "--workers", workers)


def assert_whole(folder):
    Crawler(folder).audit()
    assert_each_once(Crawler(folder).records, tree_urls(HOSTS, SIZE))


@pytest.mark.parametrize("workers", [1, 2])
def test_kill_9_costs_no_url(tmp_path, web, workers):
    chance = random.Random(workers)
    for _ in range(4):
        with started(*arguments(tmp_path, web, workers)) as process:
            wait_for_more(web, chance.randint(1, 130))
            os.killpg(process.pid, signal.SIGKILL)
    assert command(*arguments(tmp_path, web, workers)).returncode == 0
    assert_whole(tmp_path)


@pytest.mark.parametrize(("workers", "number"), [(1, signal.SIGINT), (2, signal.SIGINT), (2, signal.SIGTERM)])
def test_ctrl_c_seals_everything_and_wastes_no_fetch(tmp_path, web, workers, number):
    with started(*arguments(tmp_path, web, workers)) as process:
        wait_for_more(web, 200)
        os.killpg(process.pid, number)
        assert "the same command resumes" in process.communicate()[0]
    assert process.returncode == 130
    assert len(Crawler(tmp_path).captures) == len(web.pages)
    assert "Resuming job 1" in command(*arguments(tmp_path, web, workers)).stderr
    assert_whole(tmp_path)
    assert len(web.pages) == len(HOSTS) * SIZE


def test_a_worker_that_is_killed_is_replaced(tmp_path, web):
    with started(*arguments(tmp_path, web, 2)) as process:
        wait_for_more(web, 300)
        children = subprocess.run(["ps", "-A", "-o", "ppid=", "-o", "pid="], capture_output=True, text=True).stdout
        os.kill(max(int(line.split()[1]) for line in children.splitlines() if int(line.split()[0]) == process.pid), 9)
        assert "a worker died" in process.communicate()[0]
    assert process.returncode == 0
    assert_whole(tmp_path)


def test_workers_stop_when_their_supervisor_is_killed(tmp_path, web):
    with started(*arguments(tmp_path, web, 2)) as process:
        wait_for_more(web, 200)
        process.kill()
        process.communicate()  # ends when the workers, which share the pipe, have gone
    assert len(web.pages) < len(HOSTS) * SIZE
    assert command(*arguments(tmp_path, web, 2)).returncode == 0
    assert_whole(tmp_path)


def test_a_workspace_takes_one_crawl_at_a_time(tmp_path, serve):
    web = serve(tree(10**6, wait=0.1))
    with started(*arguments(tmp_path, web, 1)):
        wait_for_more(web, 1)
        second = command(*arguments(tmp_path, web, 1))
    assert second.returncode == 1
    assert "another Harvester is working" in second.stderr


def test_a_write_that_the_system_refuses_stops_the_crawl_and_it_resumes(tmp_path, serve):
    pages = tree(40)
    web = serve(lambda hit: (page := pages(hit)) and Reply(page.body + random.Random(hit.url).randbytes(100_000).hex()))
    same = crawl_arguments(tmp_path, web, "http://a.test/0")
    stopped = command(*same, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000)))
    assert stopped.returncode == 1
    assert "File too large; nothing is lost" in stopped.stderr
    assert command(*same).returncode == 0
    assert_each_once(Crawler(tmp_path).records, tree_urls(["a.test"], 40))


def run_measured(*arguments):
    """The summary, and the peak memory in MB. A fresh parent, since a child's peak starts from its parent's size."""
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", measure, *HARVESTER, *map(str, arguments), "--json"], capture_output=True
    )
    return json.loads(done.stdout), int(done.stderr.split()[-1]) / (10**6 if sys.platform == "darwin" else 1000)


def test_a_2_gb_download_streams_in_under_200_mb(tmp_path, serve):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 2000000000\r\n\r\n"
    web = serve({"/": lambda hit: itertools.chain([head], itertools.repeat(b"x" * 10**6, 2000))})
    summary, peak = run_measured(*crawl_arguments(tmp_path, web, "http://a.test/"))
    assert peak < 200
    with open(summary["files"][0], "rb") as file, contextlib.closing(ArchiveIterator(file)) as records:  # noqa: PTH123
        big = next(record for record in records if record.length > 10**9)
        assert big.length == len(head) + 2 * 10**9
        assert big.rec_headers["WARC-Truncated"] is None


def test_a_body_that_inflates_a_thousandfold_costs_little_memory(tmp_path, serve):
    packer = zlib.compressobj(wbits=31)
    start = packer.compress(b'<a href="/after"></a>') + packer.flush(zlib.Z_FULL_FLUSH)
    megabyte = packer.compress(b" " * 10**6) + packer.flush(zlib.Z_FULL_FLUSH)
    bomb = Reply(start + megabyte * 1500, headers={"Content-Encoding": "gzip"})
    summary, peak = run_measured(*crawl_arguments(tmp_path, serve({"/": links("/bomb"), "/bomb": bomb}), "a.test"))
    assert summary["captured"] == 3
    assert peak < 200


def test_many_servers_fit_a_low_limit_on_open_files(tmp_path, serve):
    seeds = [serve({"/": '<link rel="icon" href="data:,">'}).url for _ in range(150)]
    options = ["--out", tmp_path, "--delay", 0, "--set", "limits.min_free_disk=0", "--json"]
    done = command("crawl", *seeds, *options, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)))
    assert json.loads(done.stdout)["captured"] == 150
