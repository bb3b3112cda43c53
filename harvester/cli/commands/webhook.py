"""`harvester webhook`."""

from __future__ import annotations

import click

from harvester import services
from harvester.cli.support import describe, run_progress
from harvester.cli.support.backends import ID, Backend, network_option, with_backend
from harvester.formatting import counted

_webhook_argument = click.argument("webhook_id", metavar="WEBHOOK", type=ID)


@click.group()
def webhook() -> None:
    """Tell other systems when a job ends or is accepted."""


@webhook.command()
@click.argument("url")
@with_backend(create=True)
def add(backend: Backend, url: str) -> None:
    """Post events to this URL from now on, and print the secret that signs them."""
    made = services.webhooks.add_webhook(backend, services.webhooks.Webhook(url=url))
    line = f"Webhook {made['webhook']} is added. Give the receiver this secret, which is not shown again:"
    backend.show(made, [line, made["secret"]])


@webhook.command("list")
@with_backend()
def list_(backend: Backend) -> None:
    """List them, with what is delivered and what is not."""
    found = services.webhooks.list_webhooks(backend).items
    rows = [("WEBHOOK", "URL", "DELIVERED", "WAITING", "GIVEN UP", "PROBLEM")]
    for row in found:
        counts = (str(row["delivered"]), str(row["waiting"]), str(row["given_up"]))
        rows.append((str(row["webhook"]), row["url"], *counts, row["problem"] or ""))
    backend.show(found, describe.table(rows) if found else ["There is no webhook"])


@webhook.command()
@_webhook_argument
@network_option()
@with_backend()
def retry(backend: Backend, webhook_id: int) -> None:
    """Send now all of its events that are not delivered."""
    done = services.webhooks.retry_webhook(backend, webhook_id)
    backend.show(done, [f"{counted(done['events'], 'event')} to send"])
    run_progress.send_events(backend)


@webhook.command()
@_webhook_argument
@with_backend()
def remove(backend: Backend, webhook_id: int) -> None:
    """Remove it, with its events."""
    backend.show(services.webhooks.remove_webhook(backend, webhook_id), [f"Webhook {webhook_id} is removed"])
