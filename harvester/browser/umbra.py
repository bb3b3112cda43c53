"""A client for a site's own Umbra, which renders the pages that it is sent and reports the URLs that they load."""

from __future__ import annotations

import contextlib
import importlib
import json
import logging
import re
import ssl
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, cast
from urllib.parse import unquote, urlsplit

from gevent.threadpool import ThreadPool

from harvester import urls
from harvester.errors import NEEDS_EXTRA, HarvesterError, InputError
from harvester.fetch.forwarded_headers import TOKEN
from harvester.urls import brokers

log = logging.getLogger(__name__)
T = TypeVar("T")

MAX_MESSAGE = 1_000_000
EXCHANGE, ROUTING_KEY = "umbra", "urls"
_ABANDONED_AFTER = 30 * 24 * 3600.0  # The broker deletes a client's queue that is unused for this long.
_HOPS = re.compile(r"(?:\d{1,9}\+)?[A-Z]{0,1000}")
_HOP = re.compile(r"[LEXRI]")


class BrokerError(HarvesterError):
    """The call failed, and may be made again: the next one connects anew."""


@dataclass(frozen=True, slots=True)
class ReportedUrl:
    url: str
    method: str
    hop: str  # The hop from the parent is I, unless Umbra names another.
    parent_url: str
    receipt: tuple[int, int]  # A receipt is the connection's number and the broker's delivery tag.


def parse(body: bytes | str, receipt: tuple[int, int]) -> ReportedUrl:
    """Read one of Umbra's messages. The ValueError for a malformed one quotes nothing from it."""
    if len(body) > MAX_MESSAGE:
        raise ValueError(f"it is over {MAX_MESSAGE} bytes")
    try:
        fields = _object(json.loads(body))
    except (ValueError, RecursionError):
        raise ValueError("it is not JSON") from None
    metadata = _object(fields.get("parentUrlMetadata"))
    method, hop, hops = fields.get("method") or "GET", fields.get("hop"), metadata.get("pathFromSeed") or ""
    if not isinstance(method, str) or not TOKEN.fullmatch(method):
        raise ValueError("its method is malformed")
    if not isinstance(hops, str) or not _HOPS.fullmatch(hops):
        raise ValueError("its pathFromSeed is malformed")
    return ReportedUrl(
        url=_web_url(fields, "url"),
        method=method.upper(),
        hop=hop if isinstance(hop, str) and _HOP.fullmatch(hop) else "I",
        parent_url=_web_url(fields, "parentUrl"),
        receipt=receipt,
    )


def check(broker_url: str) -> tuple[str, int]:
    """Return the broker's host and port. Raises InputError if the URL is malformed or kombu is missing."""
    try:
        importlib.import_module("kombu")
        return brokers.host_and_port(broker_url)
    except ImportError:
        raise InputError(f"Umbra: {NEEDS_EXTRA.format('umbra')}") from None
    except ValueError as error:
        raise InputError(str(error)) from None


class Umbra:
    """An AMQP client for the greenlets of one thread. kombu blocks, so it has a thread to itself.

    Reported URLs wait in a durable queue named `client_id`, so an interrupted job that keeps its id loses none.
    """

    def __init__(self, broker_url: str, client_id: str, timeout: float = 10.0) -> None:
        host, self._port = check(broker_url)
        self._kombu: Any = importlib.import_module("kombu")
        self.name = f"{host}:{self._port}"
        self.address = host.strip("[]")  # A caller may replace this by a vetted address.
        self.malformed = 0  # Malformed messages are counted and dropped.
        self._parts, self._client_id, self._timeout = urlsplit(broker_url.strip()), client_id, timeout
        self._thread = ThreadPool(1)
        self._connection: Any = None
        self._connections = 0
        self._unacknowledged: set[tuple[int, int]] = set()

    def send(self, url: str, hops: str, user_agent: str) -> None:
        """Send a page, and return once the broker has it in Umbra's queue."""
        metadata = {"pathFromSeed": hops, "heritableData": {}, "userAgent": user_agent}
        body = json.dumps({"url": url, "clientId": self._client_id, "metadata": metadata})
        if not self._call(lambda channel: self._publish(channel, body)):
            raise BrokerError(
                f"no Umbra takes {ROUTING_KEY!r} from the exchange {EXCHANGE!r} at {self.name}; start one"
            )

    def receive(self, limit: int = 500) -> list[ReportedUrl]:
        """Return the URLs that have been reported. Unless acknowledged, they come again after a reconnect."""
        return self._call(lambda channel: self._take(channel, limit))

    def acknowledge(self, reported: Iterable[ReportedUrl]) -> None:
        """Acknowledge URLs that are committed. Those of an earlier connection are skipped, as they will come again."""
        receipts = [report.receipt for report in reported]

        def acknowledge(channel: Any) -> None:
            for receipt in receipts:
                if receipt in self._unacknowledged:
                    self._unacknowledged.remove(receipt)
                    channel.basic_ack(receipt[1])

        if receipts:
            self._call(acknowledge)

    def delete_queue(self) -> None:
        """Delete the client's queue, once the job has ended."""
        self._call(lambda channel: channel.queue_delete(self._client_id))

    def close(self) -> None:
        def close() -> None:
            if self._connection:
                with contextlib.suppress(Exception):
                    self._connection.release()  # This waits until the broker has every acknowledgement.
            self._drop()

        self._thread.spawn(close).get()
        self._thread.kill()

    def _call(self, work: Callable[[Any], T]) -> T:
        def attempt() -> tuple[Any, str | None]:
            while True:
                is_fresh = not self._connection
                try:
                    return work(self._channel()), None
                except Exception as error:  # amqp raises its own errors, the socket's, and even struct's.
                    self._drop()
                    # An old connection may have died in a restart of the broker, so a new one is tried.
                    if is_fresh:
                        return None, self._cause(error)

        value, cause = cast(tuple[T, str | None], self._thread.spawn(attempt).get())
        if cause:
            raise BrokerError(f"Umbra's broker at {self.name} failed: {cause}")
        return value

    def _channel(self) -> Any:
        if self._connection:
            return self._connection.default_channel
        kombu, parts, timeout = self._kombu, self._parts, self._timeout
        # The URL is passed in parts, so that kombu cannot log it or put it into an error.
        self._connection = kombu.Connection(
            transport="pyamqp",
            hostname=f"[{self.address}]" if ":" in self.address else self.address,
            port=self._port,
            userid=unquote(parts.username or "guest"),
            password=unquote(parts.password or "guest"),
            virtual_host=unquote(parts.path[1:]) or "/",
            ssl=parts.scheme == "amqps" and _tls_options(parts.hostname),
            connect_timeout=timeout,
            transport_options={"confirm_publish": True, "read_timeout": timeout, "write_timeout": timeout},
        )
        self._connections += 1
        self._connection.ensure_connection(max_retries=0, reraise_as_library_errors=False)
        channel, exchange = self._connection.default_channel, kombu.Exchange(EXCHANGE, "direct", durable=True)
        kombu.Queue(self._client_id, exchange, self._client_id, expires=_ABANDONED_AFTER)(channel).declare()
        return channel

    def _drop(self) -> None:
        connection, self._connection = self._connection, None
        self._unacknowledged.clear()
        if connection:
            with contextlib.suppress(Exception):
                connection.collect(socket_timeout=self._timeout)

    def _publish(self, channel: Any, body: str) -> bool:
        returned: list[object] = []
        channel.events["basic_return"] = {lambda *details: returned.append(details)}
        self._kombu.Producer(channel, auto_declare=False).publish(
            body,
            exchange=EXCHANGE,
            routing_key=ROUTING_KEY,
            content_type="application/json",
            content_encoding="UTF-8",
            delivery_mode="persistent",
            mandatory=True,
            timeout=self._timeout,
            confirm_timeout=self._timeout,
        )
        return not returned

    def _take(self, channel: Any, limit: int) -> list[ReportedUrl]:
        reported = []
        for _ in range(limit):
            if (message := channel.basic_get(self._client_id)) is None:
                break
            try:
                reported.append(parse(message.body, (self._connections, message.delivery_tag)))
            except ValueError as error:
                self.malformed += 1
                log.log(logging.WARNING if self.malformed == 1 else logging.DEBUG, "dropped from Umbra: %s", error)
                channel.basic_reject(message.delivery_tag, requeue=False)
        self._unacknowledged.update(report.receipt for report in reported)
        return reported

    def _cause(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"no answer in {self._timeout:g} s"
        if "Login was refused" in str(error):
            return "it refused the user name and password"
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        if password := unquote(self._parts.password or ""):
            cause = cause.replace(password, "***")
        return " ".join(cause.split())


def _tls_options(host: str | None) -> dict[str, object]:
    """Turn on the check of the broker's certificate, which amqp leaves out by default."""
    return {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": host}


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _web_url(fields: Mapping[str, object], name: str) -> str:
    value = fields.get(name)
    url = urls.resolve(value) if isinstance(value, str) else None
    if not url or not url.startswith(urls.WEB_SCHEMES):
        raise ValueError(f"its {name} is not an http or https URL")
    return url
