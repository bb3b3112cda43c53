"""A fleet of real processes: Postgres, Redis, schedulers and Celery workers."""

import contextlib
import json
import os
import signal
import subprocess
import urllib.error
import urllib.request

import sqlalchemy as sa

from harvester_db import schema
from harvester_db.core.database import Database
from harvester_db.planning import jobs
from harvester_workers.servers import Redis
from tests.support import archive
from tests.support.crawling import HARVESTER, command, wait_until
from tests.support.servers.ports import free_port


class Process(subprocess.Popen):
    """In a process group of its own."""

    def __init__(self, arguments, log, **options):
        self.log = log
        with log.open("ab") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            super().__init__(list(map(str, arguments)), start_new_session=True, **streams, **options)

    @property
    def output(self):
        return self.log.read_text()

    def signal_all(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def kill_all(self):
        self.signal_all(signal.SIGKILL)
        self.wait()

    def group_size(self):
        listing = subprocess.run(["ps", "-A", "-o", "pgid=", "-o", "stat="], capture_output=True, text=True).stdout
        return sum(line.split()[0] == str(self.pid) and "Z" not in line for line in listing.splitlines())


class Fleet(contextlib.ExitStack):
    def __init__(self, folder, database_url, lease=15):
        """A lease that is long enough for a busy machine, unless the test is to see some expire."""
        super().__init__()
        self.folder, self.archive = folder, folder / "archive"
        self.redis = self.enter_context(Redis(folder / "redis", free_port()))
        self.database = self.enter_context(contextlib.closing(Database(database_url)))
        self.processes = []
        schema.upgrade(self.database)
        self.env = {
            name: value for name, value in os.environ.items() if not name.startswith(("HARVESTER_", "AWS_"))
        } | {
            "HARVESTER_DATABASE_URL": database_url,
            "HARVESTER_REDIS_URL": self.redis.url,
            "HARVESTER_ARCHIVE": str(self.archive),
            "HARVESTER_ALLOW_NETWORKS": "127.0.0.0/8",
            "HARVESTER_LEASE_SECONDS": str(lease),
            "HARVESTER_CHECK_REPLAY": os.environ["HARVESTER_CHECK_REPLAY"],
            "HARVESTER_MIN_FREE_DISK": "0",
            "HARVESTER_SECRET_KEY": "a key for tests alone",
        }

    def start(self, *arguments, **env):
        log = self.folder / f"{len(self.processes)}-{arguments[0]}.log"
        process = Process([*HARVESTER, *arguments], log, env=self.env | env, cwd=self.folder)
        self.processes.append(process)
        self.callback(process.kill_all)
        return process

    def worker(self, *arguments, disk="work", **env):
        arguments = arguments if "--autoscale" in arguments else ("--concurrency", 1, *arguments)
        return self.start("worker", *arguments, HARVESTER_WORK_FOLDER=str(self.folder / disk), **env)

    def run(self, *arguments, **env):
        return command(*arguments, env=self.env | env, cwd=self.folder)

    def json(self, *arguments):
        done = self.run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def submit(self, web, *arguments):
        """Returns the job's number, which is the harvest's when they are submitted one by one."""
        delay = () if "--delay" in arguments else ("--delay", 0)
        number = self.json("submit", "--proxy", web.url, "--set", "extract.favicon=false", *delay, *arguments)[
            "harvest"
        ]
        if any("scheduler" in process.args and process.poll() is None for process in self.processes):
            self.job(number)
        return number

    def job(self, number):
        wait_until(lambda: self.rows(f"SELECT id FROM jobs WHERE id = {number}"))
        return jobs.get(self.database, number)

    def finished(self, number, limit=120):
        wait_until(lambda: self.job(number).state == "finished", limit)
        return self.job(number)

    def rows(self, query):
        with self.database.read() as connection:
            return connection.execute(sa.text(query)).all()

    def wait_until_stored(self):
        """A finished job is closed a moment later, and its metadata file is stored after that."""
        wait_until(lambda: not self.rows("SELECT id FROM jobs WHERE state = 'finished' AND NOT closed"))
        wait_until(lambda: not self.rows("SELECT id FROM files WHERE state = 'sealed'"))

    def audit(self, urls):
        if self.rows("SELECT * FROM nodes WHERE role = 'worker'"):
            self.wait_until_stored()
        archive.assert_each_once(archive.read(self.archive), urls)
        archive.assert_agrees(self.database, self.archive)


def get(url, headers=()):
    """The status and text of a page on loopback; (None, "") if nothing answers."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, headers=dict(headers)), timeout=30) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()
    except OSError:
        return None, ""
