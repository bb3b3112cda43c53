"""`harvester serve`."""

from __future__ import annotations

import contextlib
import logging
import signal
from typing import Any

import click

from harvester import environment, services
from harvester.cli.support.backends import network_option, opened, workspace_option
from harvester.cli.support.console import Console
from harvester.errors import InputError

_FLOWER = "HARVESTER_FLOWER_URL"


@click.command()
@click.option("--port", metavar="N", type=click.IntRange(0, 65535), default=8080, help="(8080)")
@click.option("--address", default="127.0.0.1", help="To listen on (127.0.0.1). Put HTTPS in front of any other.")
@workspace_option
@network_option()
def serve(port: int, address: str, workspace: str | None, networks: list[Any]) -> None:
    """Run the web console and the REST API. In a workspace it does the scheduling and the crawling too."""
    from harvester.accounts import users
    from harvester.local.service import Service
    from harvester.postcrawl.replay import addresses
    from harvester.web import server
    from harvester.web.access import Site
    from harvester.web.replays import Replays

    console, flower = Console(), environment.web_address(_FLOWER)
    is_local = address in ("127.0.0.1", "::1", "localhost")
    replays = Replays(environment.web_address(addresses.REPLAY_URL), addresses.server(), is_local)
    logging.getLogger("harvester").setLevel(logging.INFO)
    with (
        opened(workspace, console, create=True, networks=networks) as backend,
        contextlib.suppress(KeyboardInterrupt),
        contextlib.ExitStack() as stack,
    ):
        if networks and not backend.workspace:
            raise InputError(
                "--allow-network is for a workspace; on a fleet, set HARVESTER_ALLOW_NETWORKS on the workers"
            )
        if backend.workspace:
            stack.enter_context(backend.workspace.claim())
        storage = backend.storage_if_known()
        stack.callback(replays.close)
        stack.enter_context(services.reading.search.keeping_up(backend))
        site = Site(backend.database, storage, getattr(storage, "folder", None), flower, replays)
        port = stack.enter_context(server.running(site, address, port))
        host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(address, f"[{address}]" if ":" in address else address)
        click.echo(f"The console is at http://{host}:{port}/")
        if token := users.invitation(backend.database):
            click.echo(
                f"Make the first admin with this link, which works once:\n\n  http://{host}:{port}/setup?token={token}\n"
            )
        if backend.workspace:
            console.say(f"Running the harvests of {backend.workspace.folder}; Ctrl-C stops")
            Service(backend.workspace, backend.networks).run()
        while True:
            signal.pause()
