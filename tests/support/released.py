"""A workspace and a fleet as a release stored them, with what that release said of them.

`python -m tests.support.released` makes those that the current schema lacks. To make an earlier schema's, name that
release's `harvester` command after it. One that is released is never made again.
"""

import contextlib
import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import threading
import zipfile
from pathlib import Path

import psycopg

from harvester_workers.servers import Postgres, Redis, find_program
from tests.support.crawling import HARVESTER, command, wait_until
from tests.support.fleet import Process
from tests.support.harvesting import QUICK
from tests.support.web import Web, tree

FOLDER = Path(__file__).parents[1] / "released"
FLEETS = FOLDER / "fleets"
SITE = tree(12)
KEY = "the key of the released workspaces"
PASSWORD = "a password of some length"

_PROXY = "http://proxy.invalid"
_TEMPLATE = '# Ours\nscope.max_hops = 9\n[[logins]]\nhost = "members.test"\nuser = "ann"\npassword = "s3cret"\n'
_HARVEST = """name = "papers"
template = "ours"
seeds = ["http://a.test/0"]
[schedule]
cron = "0 6 * * *"
timezone = "Europe/Copenhagen"
start = 2999-01-01T00:00:00
"""
_START = "harvest start papers"
_STEPS = [
    "template create ours ours.toml",
    "domain set b.test --seed http://b.test/0 --max-objects 500",
    "traps import traps.txt",
    "user add ann --role admin",
    "harvest apply papers.toml",
    _START,
    _START,
    "qa accept 2 --note fine",
    "db prune --older-than 0",
    _START,
    "domain slow slow.test --delay 30 --reason asked",
]
_QUESTIONS = [
    *(f"{noun} list --json" for noun in ("job", "run", "traps", "user", "webhook")),
    *("harvest export papers", "domain show b.test --json", "qa show 2 --json", "report --json"),
    *("job log 1", "job log 3", "explain a.test/7 --json", "verify --json", "template download ours --to -"),
]


class Installation:
    """The workspace `folder`/w; or, given a database's URL, a fleet whose archive is `folder`/warcs."""

    def __init__(self, folder, web, database_url=None, program=None):
        self.folder, self.web, self.database_url, self.program = folder, web, database_url, program
        self.env = {"HARVESTER_SECRET_KEY": KEY, "LOGNAME": "curator", "HOME": str(folder)}
        self.env |= {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        if database_url:
            self.env["HARVESTER_DATABASE_URL"] = database_url
            self.env["HARVESTER_ARCHIVE"] = str(folder / "warcs")
            self.env["HARVESTER_WORK_FOLDER"] = str(folder / "work")

    def ask(self, question, stdin=""):
        arguments = question.split()
        if not self.database_url:
            arguments += ["--out" if question.startswith("crawl") else "--workspace", "w"]
        if self.program:
            options = {"cwd": self.folder, "env": self.env, "capture_output": True, "text": True}
            done = subprocess.run([*self.program, *arguments], input=stdin, **options)
        else:
            done = command(*arguments, stdin=stdin, cwd=self.folder, env=self.env)
        assert done.returncode == 0, (question, done.stdout, done.stderr)
        return done.stdout

    def answer(self, question):
        text = self.ask(question).replace(str(self.folder), "").replace(self.web.url, _PROXY)
        return json.loads(text) if question.endswith("--json") else text

    def count(self, rows):
        with psycopg.connect(self.database_url) as connection:
            return connection.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]

    def unpack(self, path):
        """With `web` as its jobs' proxy. Returns the release's answers, by question."""
        with zipfile.ZipFile(path) as stored:
            files = [name for name in stored.namelist() if "/" in name]
            stored.extractall(self.folder if self.database_url else self.folder / "w", files)
            dump = stored.read("harvester.sql").decode().replace(_PROXY, self.web.url)
            answers = json.loads(stored.read("answers.json"))
        if self.database_url:
            with psycopg.connect(self.database_url) as connection:
                connection.execute(dump)
        else:
            with contextlib.closing(sqlite3.connect(self.folder / "w/harvester.db")) as database:
                database.execute("PRAGMA journal_mode = WAL")
                database.executescript(dump)
        return answers

    def pack(self, path, dump, files_in):
        answers = json.dumps({question: self.answer(question) for question in _QUESTIONS}, indent=1)
        assert str(self.folder) not in dump
        path.parent.mkdir(exist_ok=True)
        with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as stored:
            stored.writestr("answers.json", answers)
            stored.writestr("harvester.sql", dump.replace(self.web.url, _PROXY))
            for folder in files_in:
                for file in sorted(folder.iterdir()):
                    stored.write(file, f"{folder.name}/{file.name}")

    def write_inputs(self):
        (self.folder / "ours.toml").write_text(_TEMPLATE)
        (self.folder / "traps.txt").write_text(".*/calendar/.*\n")
        (self.folder / "papers.toml").write_text(f'{_HARVEST}{QUICK}proxy = "{self.web.url}"\n')


def _make_workspace(folder, program, path):
    with contextlib.closing(Web(SITE)) as web:
        place = Installation(folder, web, program=program)
        place.write_inputs()
        for step in _STEPS:
            place.ask(f"{step} --allow-network 127.0.0.1" if step == _START else step, PASSWORD)
        # A job with a frontier that is left.
        place.ask(f"crawl b.test/0 --proxy {web.url} --delay 0 --max-objects 4 --set limits.min_free_disk=0")
        place.ask("webhook add http://127.0.0.2/")
        with contextlib.closing(sqlite3.connect(folder / "w/harvester.db")) as database:
            dump = "\n".join(database.iterdump())
        place.pack(path, dump, [folder / "w/warcs"])


def _make_fleet(folder, program, path):
    killed = threading.Event()

    def site(hit):
        if hit.host == "b.test" and hit.path not in ("/robots.txt", "/0", "/1", "/2", "/3"):
            killed.wait()
        return SITE(hit)

    with contextlib.ExitStack() as stack:
        web = stack.enter_context(contextlib.closing(Web(site)))
        postgres = stack.enter_context(Postgres(folder / "postgres"))
        place = Installation(folder, web, postgres.url(), program)
        place.env |= {
            "HARVESTER_REDIS_URL": stack.enter_context(Redis(folder / "redis")).url,
            "HARVESTER_ALLOW_NETWORKS": "127.0.0.0/8",
            "HARVESTER_LEASE_SECONDS": "8",
            "HARVESTER_MIN_FREE_DISK": "0",
        }
        place.write_inputs()
        place.ask("db upgrade")
        scheduler = Process([*program, "scheduler"], folder / "scheduler.log", env=place.env, cwd=folder)
        stack.callback(scheduler.kill_all)
        worker = Process([*program, "worker", "--concurrency", 1], folder / "worker.log", env=place.env, cwd=folder)
        stack.callback(worker.kill_all)
        for number, step in enumerate(_STEPS, 1):
            place.ask(step, PASSWORD)
            _wait_until_stored(place, jobs=_STEPS[:number].count(_START))

        # A job whose worker is killed, which leaves an open file and a frontier.
        place.ask(f"submit b.test/0 --proxy {web.url} --delay 0")
        wait_until(lambda: place.count("jobs WHERE id = 4 AND objects >= 3"))
        worker.kill_all()
        killed.set()
        wait_until(lambda: not place.count("leases"))
        scheduler.terminate()
        scheduler.wait()
        place.ask("webhook add http://127.0.0.2/")
        place.pack(path, _dump(postgres.url()), [folder / "warcs", folder / "work"])


def _wait_until_stored(place, jobs):
    wait_until(lambda: place.count("jobs WHERE closed") == jobs and not place.count("files WHERE state <> 'stored'"))


def _dump(url):
    """Plain statements, without the lines that only psql or one version of Postgres would take."""
    pg_dump = find_program("postgres").resolve().with_name("pg_dump")
    options = ["--inserts", "--no-owner", "--no-privileges"]
    text = subprocess.run([pg_dump, *options, url], capture_output=True, text=True, check=True).stdout
    return re.sub(r"(?m)^(\\(un)?restrict |SET transaction_timeout).*\n", "", text)


def _schema_of(program):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "harvester.db").touch()
        upgrade = [*program, "db", "upgrade", "--workspace", folder]
        return subprocess.run(upgrade, capture_output=True, text=True, check=True).stdout.split()[-1]


def _main(program):
    name = f"{_schema_of(program)}.zip"
    for path, make in ((FOLDER / name, _make_workspace), (FLEETS / name, _make_fleet)):
        if not path.exists():
            with tempfile.TemporaryDirectory() as scratch:
                Path(scratch).chmod(0o755)  # for the user that Postgres runs as
                make(Path(scratch), program, path)
            print(f"made {path}")


if __name__ == "__main__":
    _main(sys.argv[1:] or HARVESTER)
