"""Runs the command in a fork of a process that has done the imports, which are most of a short run."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        *("__main__", __name__, "harvester.cli", "harvester.local.crawl", "harvester.local.service"),
        *("harvester.reports.explain", "harvester.postcrawl.qa.review", "harvester.planning.jobs.steering"),
        *("sqlalchemy.dialects.sqlite", "sqlalchemy.dialects.postgresql.psycopg", "psycopg", "warcio"),
    ]
)


def run(arguments, stdin, timeout, env=None, cwd=None):
    """As subprocess.run, with its output captured as text."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_text(stdin)
        process = _context.Process(target=_main, args=(arguments, streams, dict(env or os.environ), cwd or Path.cwd()))
        process.start()
        try:
            process.join(timeout)
            if process.exitcode is None:
                raise subprocess.TimeoutExpired(arguments, timeout)
            return subprocess.CompletedProcess(
                arguments, process.exitcode, *(stream.read_text() for stream in streams[1:])
            )
        finally:
            process.kill()


def _main(arguments, streams, env, cwd):
    from harvester.cli import main

    for descriptor, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND if descriptor else os.O_RDONLY), descriptor)
    sys.stdin = os.fdopen(0, closefd=False)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    main(arguments)
