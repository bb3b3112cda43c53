"""How many processes a crawl uses when it is not told."""

import subprocess
import sys

import pytest

from harvester.local import worker
from harvester.policy.scheduling import local_workers
from harvester.system import cores
from tests.support.web import tree, tree_urls


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(cores, "usable", lambda: 2)


def pages_by_file(crawl):
    files = {}
    for record in crawl.captures:
        if record.url.startswith("http") and not record.url.endswith("robots.txt"):
            files.setdefault(record.file, []).append(record.url)
    return list(files.values())


@pytest.mark.parametrize(("domains", "processes"), [(10, 1), (100, 2)])
def test_it_starts_processes_only_for_many_domains(crawl, serve, monkeypatch, domains, processes):
    started, start = [], worker.LocalWorker.__init__
    monkeypatch.setattr(worker.LocalWorker, "__init__", lambda *given: (started.append(given), start(*given))[1])
    hosts = [f"site{n}.test" for n in range(domains)]
    crawl(*(f"http://{host}/0" for host in hosts), via=serve(tree(2)), workers=None)
    assert len(started) == processes
    assert sorted(url for urls in pages_by_file(crawl) for url in urls) == sorted(tree_urls(hosts, 2))


def test_a_busy_crawl_gains_a_process_that_takes_a_share(crawl, serve, monkeypatch):
    monkeypatch.setattr(local_workers, "BUSY", 0)
    monkeypatch.setattr(local_workers, "_URLS_EACH", 1)
    monkeypatch.setattr(worker, "_LOAD_WINDOW", 0.1)
    hosts = ["a.test", "b.test"]

    def until_both_write(job):
        if len(list(crawl.folder.glob("warcs/*.open"))) == 2:
            raise KeyboardInterrupt

    site = serve(tree(100_000))
    seeds = [f"http://{host}/0" for host in hosts]
    crawl(*seeds, via=site, workers=None, settings={"politeness.delay": 0.02}, watch=until_both_write)
    first, second = pages_by_file(crawl)
    assert set(first).isdisjoint(second)


STARTING = """
import signal, threading
from harvester.local import worker

class Interrupting:
    def __reduce__(self):
        return signal.raise_signal, (signal.SIGINT,)

signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=threading.Event().wait, daemon=True).start()
worker._run_as_process = print
worker.LocalWorker(Interrupting(), "started", workspace=None)._process.join()
"""


def test_ctrl_c_leaves_a_process_that_is_still_starting_to_the_supervisor():
    done = subprocess.run([sys.executable, "-c", STARTING], capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert "started" in done.stdout
