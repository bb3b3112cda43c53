"""`harvester replay`."""

from __future__ import annotations

import contextlib
import sys
import threading

import click

from harvester import services
from harvester.cli.support.backends import ID, Backend, opened, workspace_option
from harvester.cli.support.console import Console
from harvester.errors import InputError


@click.command()
@click.option("--job", "job_id", metavar="JOB", type=ID, help="This job alone, which may be a test run.")
@click.option("--check", "is_checking", is_flag=True, help="With --job: also show what is embargoed or rejected.")
@click.option("--sign-in", "signs_in", is_flag=True, help="Serve the console's users, and open harvests to visitors.")
@click.option("--address", default="127.0.0.1", help="With --sign-in: to listen on (127.0.0.1).")
@click.option("--port", metavar="N", type=click.IntRange(1, 65535), default=8090, help="(8090)")
@click.option("--open/--no-open", "opens", default=None, help="Open a browser at the seed; on a terminal it does.")
@workspace_option
def replay(
    job_id: int | None,
    is_checking: bool,
    signs_in: bool,
    address: str,
    port: int,
    opens: bool | None,
    workspace: str | None,
) -> None:
    """Browse what was archived, in pywb. It is installed on first use."""
    if is_checking and not job_id:
        raise InputError("--check is for one job; give --job")
    if signs_in and job_id:
        raise InputError("--sign-in serves the whole archive, and the console's Replay buttons open a job in it")
    if address != "127.0.0.1" and not signs_in:
        raise InputError("--address needs --sign-in, since otherwise whoever reaches it is shown the whole archive")
    with opened(workspace, Console()) as backend, contextlib.suppress(KeyboardInterrupt):
        if signs_in:
            _serve_readers(backend, address, port)
        else:
            _serve_operator(backend, job_id, is_checking, port, sys.stdout.isatty() if opens is None else opens)


def _serve_operator(backend: Backend, job_id: int | None, is_checking: bool, port: int, opens: bool) -> None:
    import webbrowser

    from harvester.access.gate import Audience
    from harvester.postcrawl.replay.addresses import COLLECTION
    from harvester.web.replay import front

    if idle := backend.idle_workspace:
        with idle.claim():  # A claim seals what an interrupted crawl left open.
            pass
    audience = Audience(job_id=job_id and backend.main_job(job_id), is_checking=is_checking)
    storage, say = backend.storage(), backend.console.say
    # The host's name is not the console's, so that no archived script gets its cookies.
    url = f"http://localhost:{port}/{COLLECTION}/{services.reading.replay.first_page(backend, audience)}"
    with front.running(backend.database, storage, "127.0.0.1", port, audience, say) as server:
        server.pywb.port()
        click.echo(url)
        say("Ctrl-C stops")
        if opens:
            webbrowser.open(url)
        _until_stopped(backend)


def _serve_readers(backend: Backend, address: str, port: int) -> None:
    from harvester.postcrawl.replay import addresses, pywb
    from harvester.web.replay import front

    with front.running(backend.database, backend.storage(), address, port, None, backend.console.say) as server:
        if pywb.is_installed():  # Otherwise the first reader waits for that, and a fleet starts without it.
            server.pywb.port()
        host = (
            "localhost" if address in ("127.0.0.1", "0.0.0.0", "::") else f"[{address}]" if ":" in address else address
        )
        click.echo(f"Replay is at {addresses.server() or f'http://{host}:{port}'}/{addresses.COLLECTION}/")
        _until_stopped(backend)


def _until_stopped(backend: Backend) -> None:
    """Take in the files that are sealed meanwhile. On a fleet the scheduler does that."""
    from harvester.postcrawl.index import filling

    filling.keep_up(backend.database, backend.storage, threading.Event(), leads=lambda: bool(backend.workspace))
