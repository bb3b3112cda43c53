"""Sending events, signed as the Standard Webhooks specification has it."""

from __future__ import annotations

import base64
import contextlib
import hmac
import http.client
import logging
import os
import socket
import threading
import time
from collections.abc import Sequence

import certifi
import urllib3
from typing_extensions import TypedDict
from urllib3.connection import HTTPConnection, HTTPSConnection

from harvester import urls
from harvester.errors import HarvesterError, InputError
from harvester.fetch.resolver import AddressBook, Lookup, system_lookup
from harvester.formatting import iso_time, one_line
from harvester.system.vault import Vault
from harvester.urls.address_guard import Guard, Network
from harvester.version import __version__
from harvester_db.admin import webhooks
from harvester_db.admin.webhooks import Delivery
from harvester_db.core.database import Database
from harvester_db.errors import DatabaseError

log = logging.getLogger(__name__)

WAITS = (1, 3, 10, 60, 300, 1800, 7200, 21600, 43200, 86400, 86400)

_TIMEOUT = 10.0
_TAKEN_FOR = 120.0
_WORTH_STAYING = 5.0  # A command waits this many seconds for a retry, before it leaves that to a scheduler.
_PREFIX = "whsec_"


class WebhookState(TypedDict):
    webhook: int
    url: str
    added: str
    delivered: int
    waiting: int
    given_up: int
    problem: str | None


def add(database: Database, text: str) -> tuple[int, str]:
    """Register a webhook. Return its id, and the secret to give to the receiver."""
    href = urls.resolve(text.strip())
    if not href or not href.startswith(urls.WEB_SCHEMES) or len(href) > 2000:
        raise InputError(f"{one_line(text, 100)!r} is not a URL that begins with http:// or https://")
    if "@" in text.strip().partition("//")[2].partition("/")[0]:
        raise InputError("a webhook's URL cannot hold a password; the receiver should check the signature instead")
    key = os.urandom(32)
    return webhooks.add(database, href, Vault(database.is_remote).seal(key)), _PREFIX + base64.b64encode(key).decode()


def listed(database: Database) -> list[WebhookState]:
    return [
        {
            "webhook": row.id,
            "url": row.url,
            "added": iso_time(row.created_at),
            "delivered": row.delivered,
            "waiting": row.waiting,
            "given_up": row.given_up,
            "problem": row.problem,
        }
        for row in webhooks.every(database)
    ]


class Sender:
    """Delivers the events that are due. Any number of senders can run at once."""

    def __init__(self, database: Database, networks: Sequence[Network], lookup: Lookup = system_lookup) -> None:
        self._database, self._networks, self._lookup = database, networks, lookup

    def send_due(self) -> None:
        """Send what is due.

        A receiver that fails is left until the next round, so that it cannot hold up the others.
        """
        failing = set[int]()
        while delivery := webhooks.take(self._database, _TAKEN_FOR, failing):
            try:
                self._send(delivery)
            except HarvesterError as error:
                problem, wait = one_line(str(error), 300), next(iter(WAITS[delivery.tries - 1 :]), None)
                webhooks.mark_failed(self._database, delivery, problem, wait)
                log.warning("webhook %d%s: %s", delivery.webhook_id, "" if wait else " is given up on", problem)
                failing.add(delivery.webhook_id)
            else:
                webhooks.mark_delivered(self._database, delivery)

    def send_before_leaving(self) -> None:
        deadline = time.monotonic() + _WORTH_STAYING
        self.send_due()
        while (wait := webhooks.next_in(self._database)) is not None and time.monotonic() + max(wait, 0.2) < deadline:
            time.sleep(max(wait, 0.2))
            self.send_due()

    def run(self, over: threading.Event) -> None:
        while not over.wait(0.5):
            try:
                self.send_due()
            except DatabaseError:
                pass  # The process that runs this thread reports database outages itself.
            except Exception:
                # Nothing would start this thread again. The event stays taken for a while, so others get their turn.
                log.exception("an event could not be sent")

    def _send(self, delivery: Delivery) -> None:
        url, body, now = urls.split(delivery.url), delivery.body.encode(), str(int(time.time()))
        key = Vault(self._database.is_remote).open(delivery.secret)
        signature = hmac.digest(key, f"{delivery.message}.{now}.".encode() + body, "sha256")
        headers = {
            "Host": url.origin.partition("://")[2],
            "User-Agent": f"harvester/{__version__}",
            "Content-Type": "application/json",
            "webhook-id": delivery.message,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        addresses = self._addresses(url.host)
        for address in addresses:
            try:
                status = _post(url, address, body, headers)
                break
            # A certificate for another name raises a ValueError.
            except (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError, ValueError) as error:
                if address == addresses[-1]:
                    cause = error.__cause__ or error
                    raise HarvesterError(
                        f"{url.host} did not answer: {getattr(cause, 'strerror', None) or cause}"
                    ) from None
        if not 200 <= status < 300:
            raise HarvesterError(f"{url.host} answered with status {status}")

    def _addresses(self, host: str) -> list[str]:
        book = AddressBook(Guard(self._networks), _TIMEOUT)
        try:
            answer = book.get(host) or book.add(host, self._lookup(host))
        except (OSError, UnicodeError):
            raise HarvesterError(f"the name {host} was not found") from None
        if not answer.allowed:
            raise HarvesterError(f"{host} is on a private network that is not allowed; see HARVESTER_ALLOW_NETWORKS")
        return answer.allowed


def _post(url: urls.Url, address: str, body: bytes, headers: dict[str, str]) -> int:
    """Return the answer's status. A socket's timeout is for each read, so a timer cuts off a receiver that drips."""
    with contextlib.closing(_connection(url, address)) as connection:
        connection.connect()
        assert connection.sock
        timer = threading.Timer(_TIMEOUT, _cut, (connection.sock, is_late := threading.Event()))
        timer.daemon = True
        timer.start()
        try:
            connection.request("POST", url.target, body, headers, preload_content=False)
            with connection.getresponse() as answer:
                return answer.status
        finally:
            timer.cancel()
            if is_late.is_set():
                raise TimeoutError(f"it took more than {_TIMEOUT:g} s")


def _cut(open_socket: socket.socket, is_late: threading.Event) -> None:
    is_late.set()
    with contextlib.suppress(OSError):
        socket.socket.shutdown(open_socket, socket.SHUT_RDWR)


def _connection(url: urls.Url, address: str) -> HTTPConnection:
    """Use the very address that passed the SSRF guard, so that the name is not looked up again."""
    if url.scheme == "http":
        return HTTPConnection(address, url.port, timeout=_TIMEOUT)
    name, authorities = url.host.strip("[]"), os.environ.get("SSL_CERT_FILE") or certifi.where()
    return HTTPSConnection(
        address, url.port, timeout=_TIMEOUT, server_hostname=name, assert_hostname=name, ca_certs=authorities
    )
