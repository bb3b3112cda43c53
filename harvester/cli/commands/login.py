"""`harvester login`."""

from __future__ import annotations

from pathlib import Path

import click

from harvester import services
from harvester.cli.support.backends import json_option
from harvester.cli.support.console import Console
from harvester.formatting import counted


@click.command()
@click.argument("addresses", metavar="URL...", nargs=-1, required=True)
@click.option("--to", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path), help="(./DOMAIN.login)")
@click.option("--replace", is_flag=True, help="Replace a login that the file holds.")
@json_option
def login(addresses: tuple[str, ...], to: Path | None, replace: bool, as_json: bool) -> None:
    """Sign in to a site by hand, and keep the session for crawls, encrypted.

    A browser opens the first URL. The cookies and storage of every URL's domain are kept, and no others.
    """
    console = Console(as_json=as_json)
    saved = services.logins.save_login(
        addresses, to, replace, lambda: console.say("Sign in, and then close the browser's window.")
    )
    kept = f"{counted(saved.cookies, 'cookie')} and the storage of {counted(len(saved.origins), 'site')}"
    console.result(saved, [f"Kept {kept} in {saved.file}", "Name that file in http.cookies_file to crawl with them."])
