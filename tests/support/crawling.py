"""Running crawls from tests."""

import contextlib
import os
import subprocess
import sys
import time

from click.testing import CliRunner

from harvester.cli.root import root
from harvester.local.crawl import CrawlRequest, prepared
from harvester.seeds import from_arguments
from harvester.urls.address_guard import read_network
from harvester_db.core.database import Database
from tests.support import archive, forking

QUICK = {"politeness.delay": 0, "http.retry_waits": [0.05, 0.05], "http.patience": 0.3, "limits.min_free_disk": 0}
QUICK["extract.favicon"] = False  # A test's site then gets only the requests that its pages lead to.
OWN = object()  # as a setting: leave the key as the template has it
HARVESTER = [sys.executable, "-m", "harvester"]


def no_such_name(host):
    raise OSError("Name or service not known")


class Crawler:
    """Crawls in one workspace. No name resolves unless `lookup` says so, which keeps all traffic on loopback."""

    def __init__(self, folder):
        self.folder = folder
        self.summary = None

    def __call__(self, *seeds, via=None, settings=(), networks=(), lookup=no_such_name, watch=None, **options):
        settings = QUICK | ({"http.proxy": via.url} if via else {}) | dict(settings)
        settings = {key: value for key, value in settings.items() if value is not OWN}
        given, template = from_arguments(seeds), options.pop("template", None)
        allowed = [read_network(network) for network in networks]
        request = CrawlRequest(
            self.folder,
            given.seeds,
            template,
            settings,
            prefixes=given.prefixes,
            networks=allowed,
            lookup=lookup,
            **options,
        )
        with prepared(request) as crawl:
            self.summary = crawl.run(watch or (lambda job: None))
        self.audit()
        return self.summary

    def audit(self):
        with contextlib.closing(Database(self.folder / "harvester.db")) as database:
            archive.assert_agrees(database, self.folder / "warcs")

    @property
    def records(self):
        return archive.read(self.folder)

    @property
    def captures(self):
        """Those that stand."""
        with contextlib.closing(Database(self.folder / "harvester.db")) as database:
            return archive.standing(database, self.records)

    @property
    def captured(self):
        return sorted(record.url for record in self.captures)

    def capture(self, ending):
        [record] = [record for record in self.captures if record.url.endswith(ending)]
        return record

    def report(self, name):
        return (self.summary.reports / name).read_text().splitlines()

    def logged(self, ending):
        """The columns of the one line of the crawl log whose URL ends so."""
        [columns] = [line.split() for line in self.report("crawl.log") if line.split()[3].endswith(ending)]
        return columns


def command(*arguments, stdin="", **options):
    if "preexec_fn" not in options and options.get("env", os.environ).get("PYTHONPATH") == os.environ.get("PYTHONPATH"):
        return forking.run([*map(str, arguments)], stdin, 200, **options)
    argv = [*HARVESTER, *map(str, arguments)]
    return subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=200, **options)


def typed(*arguments):
    """Run a command in this process, which spares the start of an interpreter, and return what it prints."""
    done = CliRunner().invoke(root, [*map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout


def crawl_arguments(folder, web, *more):
    quick = ["--delay", 0, "--set", "limits.min_free_disk=0", "--set", "http.retry_waits=[0.05]"]
    quick += ["--set", "http.patience=0.3", "--set", "extract.favicon=false"]
    return ["crawl", "--out", folder, "--proxy", web.url, *quick, *more]


@contextlib.contextmanager
def started(*arguments, **options):
    """The command, in a process group of its own."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **options}
    argv = [*HARVESTER, *map(str, arguments)]
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(holds, limit=90):
    deadline = time.monotonic() + limit
    while not (found := holds()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def wait_for_more(web, hits):
    goal = len(web.hits) + hits
    wait_until(lambda: len(web.hits) >= goal)
