"""The client: requests' transport adapter over recording connections.

A Session would follow and inflate redirects, and read .netrc and proxy variables, so there is none.
"""

from __future__ import annotations

import time
from collections import OrderedDict
from typing import Any

from requests import PreparedRequest
from requests.adapters import HTTPAdapter

from harvester.fetch.connection import CURRENT, PoolSettings, RecordingPool
from harvester.fetch.exchange import Exchange, FailureKind, FetchError
from harvester.fetch.forwarded_headers import TOKEN
from harvester.template.headers import is_harmless
from harvester.template.model import HttpSettings
from harvester.urls.proxies import Proxy
from harvester.urls.statuses import Status
from harvester.version import __version__

_MAX_POOLS = 1024
_IDLE_PER_SERVER = 16
_IDLE_TO_PROXY = 1024


def user_agent(settings: HttpSettings) -> str:
    return settings.user_agent.replace("{version}", __version__)


def _fields(settings: HttpSettings) -> dict[str, str]:
    fields = {
        "User-Agent": user_agent(settings),
        "From": settings.contact,
        "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
        # The one coding that both pywb and ReplayWeb.page decode as they come. Others are still read when sent.
        "Accept-Encoding": "gzip",
    } | {name.title(): value for name, value in settings.headers.items() if is_harmless(name)}
    # Header values are bytes, held as Latin-1 text.
    return {name: value.encode().decode("latin-1") for name, value in fields.items() if value}


class Client(HTTPAdapter):
    """Sends an `Exchange`, keeping a pool of connections for each origin."""

    def __init__(self, proxy: Proxy | None) -> None:
        super().__init__()
        self._proxy = proxy
        self.most_pools = _MAX_POOLS  # The caller lowers this where file descriptors are scarce.
        self._pools: OrderedDict[str, RecordingPool] = OrderedDict()
        self._usual_fields: tuple[HttpSettings | None, dict[str, str]] = None, {}

    def fetch(self, exchange: Exchange) -> None:
        """Fill in the exchange, or raise FetchError."""
        if exchange.method != "GET" and (exchange.method.upper() == "CONNECT" or not TOKEN.fullmatch(exchange.method)):
            cause = f"{exchange.method[:20]!r} is not a method that can be sent"
            raise FetchError(Status.CONNECT_FAILED, cause, FailureKind.FINAL)
        request = PreparedRequest()
        request.method, request.url = "GET", exchange.url.href
        if self._usual_fields[0] is not exchange.settings:
            self._usual_fields = exchange.settings, _fields(exchange.settings)
        host = exchange.url.origin.partition("://")[2]
        request.headers = {"Host": host, **self._usual_fields[1], **exchange.headers}  # type: ignore[assignment]
        token, began = CURRENT.set(exchange), time.monotonic()
        try:
            self.send(request, stream=True)
        finally:
            exchange.seconds += time.monotonic() - began
            CURRENT.reset(token)

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].close()

    def get_connection_with_tls_context(self, *_: Any, **__: Any) -> RecordingPool:
        url = CURRENT.get().url
        forwarded = self._proxy is not None and url.scheme == "http"
        name = "proxy" if forwarded else url.origin
        if pool := self._pools.get(name):
            self._pools.move_to_end(name)
            return pool
        while len(self._pools) >= min(_MAX_POOLS, self.most_pools):
            self._pools.popitem(last=False)[1].close()
        # The pool's host is only a label: a connection goes where the exchange says.
        max_idle = _IDLE_TO_PROXY if forwarded else _IDLE_PER_SERVER
        kind = RecordingPool
        if url.scheme == "ftp":
            from harvester.fetch.ftp import FtpPool  # Few crawls need ftplib.

            kind = FtpPool
        pool = self._pools[name] = kind("server", maxsize=max_idle, shared=PoolSettings(self._proxy))
        return pool

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """Do nothing, since the connection checks certificates with TLS contexts that are built once."""

    def request_url(self, *_: Any, **__: Any) -> str:
        return "/"

    def build_response(self, req: Any, resp: Any) -> Any:
        return resp
