"""Webhooks, which tell other systems when a job ends or is accepted."""

from typing_extensions import TypedDict

from harvester.formatting import counted
from harvester.postcrawl.notifications import webhooks
from harvester.services.caller import Caller
from harvester.services.common import (
    EVERYTHING,
    Id,
    Page,
    Paging,
    Request,
)


class Webhook(Request):
    url: str


class WebhookId(TypedDict):
    webhook: int


class AddedWebhook(WebhookId):
    secret: str


class RetriedWebhook(WebhookId):
    events: int


def list_webhooks(who: Caller, paging: Paging = EVERYTHING) -> Page[webhooks.WebhookState]:
    return paging.by_position(webhooks.listed(who.database))


def add_webhook(who: Caller, given: Webhook) -> AddedWebhook:
    """The secret is not shown again."""
    webhook, secret = webhooks.add(who.database, given.url)
    who.did(f"added webhook {webhook}")
    return {"webhook": webhook, "secret": secret}


def retry_webhook(who: Caller, webhook: Id) -> RetriedWebhook:
    """Send now all of its events that are not delivered."""
    count = webhooks.retry(who.database, webhook)
    who.did(f"had webhook {webhook} sent {counted(count, 'event')} again")
    return {"webhook": webhook, "events": count}


def remove_webhook(who: Caller, webhook: Id) -> WebhookId:
    webhooks.remove(who.database, webhook)
    who.did(f"removed webhook {webhook}")
    return {"webhook": webhook}
