"""Webhooks, which tell other systems when a job ends or is accepted."""

from typing_extensions import TypedDict

from harvester.errors import NotFound
from harvester.formatting import counted
from harvester.postcrawl.notifications import webhooks
from harvester.services.caller import Caller
from harvester.services.common import EVERYTHING, Id, Page, Paging, Request
from harvester_db.admin import webhooks as rows


class Webhook(Request):
    url: str


class WebhookId(TypedDict):
    webhook: int


class AddedWebhook(WebhookId):
    secret: str


class RetriedWebhook(WebhookId):
    events: int


def list_webhooks(caller: Caller, paging: Paging = EVERYTHING) -> Page[webhooks.WebhookState]:
    return paging.by_position(webhooks.listed(caller.database))


def add_webhook(caller: Caller, given: Webhook) -> AddedWebhook:
    """The secret is not shown again."""
    webhook, secret = webhooks.add(caller.database, given.url)
    caller.did(f"added {_in_words(caller, webhook)}")
    return {"webhook": webhook, "secret": secret}


def retry_webhook(caller: Caller, webhook: Id) -> RetriedWebhook:
    """Send now all of its events that are not delivered."""
    named, count = _in_words(caller, webhook), rows.make_due(caller.database, webhook)
    caller.did(f"had {named} sent {counted(count, 'event')} again")
    return {"webhook": webhook, "events": count}


def remove_webhook(caller: Caller, webhook: Id) -> WebhookId:
    removed = _in_words(caller, webhook)
    rows.remove(caller.database, webhook)
    caller.did(f"removed {removed}")
    return {"webhook": webhook}


def _in_words(caller: Caller, webhook: int) -> str:
    """Name a webhook for the audit log. Its query is left out, since that may hold a key."""
    if not (url := next((row.url for row in rows.every(caller.database) if row.id == webhook), None)):
        raise NotFound(f"there is no webhook {webhook}")
    return f"the webhook to {url.partition('?')[0]}"
