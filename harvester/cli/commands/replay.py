"""`harvester replay`."""

from __future__ import annotations

import contextlib
import sys

import click

from harvester.cli.support.backends import ID, opened, workspace_option
from harvester.cli.support.console import Console
from harvester.errors import HarvesterError, InputError


@click.command()
@click.option("--job", "job_id", metavar="JOB", type=ID, help="This job alone, as a fleet needs.")
@click.option("--port", metavar="N", type=click.IntRange(1, 65535), default=8090, help="(8090)")
@click.option("--open/--no-open", "opens", default=None, help="Open a browser at the seed; on a terminal it does.")
@workspace_option
def replay(job_id: int | None, port: int, opens: bool | None, workspace: str | None) -> None:
    """Browse what was archived, in pywb. It is installed on first use."""
    import webbrowser

    from harvester.postcrawl.replay import pywb
    from harvester.postcrawl.replay import replay as replaying

    console = Console()
    with opened(workspace, console) as backend, contextlib.suppress(KeyboardInterrupt):
        if not (job_id or backend.workspace):
            raise InputError("a fleet's archive is replayed a job at a time; give --job")
        if idle := backend.idle_workspace:
            with idle.claim():  # A claim seals what an interrupted crawl left open.
                pass
        database = backend.database
        selection, latest = replaying.selected(database, job_id)
        # The host's name is not the console's, so that no archived script gets its cookies.
        url = f"http://localhost:{port}/{pywb.COLLECTION}/{replaying.start_of(database, latest)}"
        with replaying.opened(
            database, backend.storage(), selection, backend.replay_cache, port, console.say
        ) as process:
            database.close()
            click.echo(url)
            console.say("Ctrl-C stops")
            if opens or (opens is None and sys.stdout.isatty()):
                webbrowser.open(url)
            raise HarvesterError(f"pywb has ended, with the status {process.wait()}")
