"""Host names to addresses, through the system's resolver and the address guard."""

from __future__ import annotations

import socket
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

from harvester.urls.address_guard import Guard
from harvester.urls.domains import is_address

Lookup = Callable[[str], list[str]]

_MAX_HOSTS = 20_000
_TRIED_PER_FAMILY = 2


def system_lookup(host: str) -> list[str]:
    """Look a name up, blocking the thread. Raises OSError if the name has no address."""
    return [str(entry[4][0]) for entry in socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)]


@dataclass(frozen=True, slots=True)
class DnsAnswer:
    host: str
    found: list[str]
    allowed: list[str]  # These are tried in order. The list is empty if the SSRF guard refuses them all.
    at: float

    def record(self, max_age: float) -> bytes:
        """Return the block of a dns: record. The system's resolver hides the TTL, so `max_age` stands for it."""
        lines = [time.strftime("%Y%m%d%H%M%S", time.gmtime(self.at))]
        name = self.host.removesuffix(".")
        lines += (f"{name}.\t{max_age:.0f}\tIN\t{'AAAA' if ':' in ip else 'A'}\t{ip}" for ip in self.found)
        return "\n".join([*lines, ""]).encode()


class AddressBook:
    """A DNS cache. It is the only source of addresses to connect to, and each has passed the SSRF guard."""

    def __init__(self, guard: Guard, max_age: float) -> None:
        self._guard, self._max_age = guard, max_age
        self._answers: OrderedDict[str, DnsAnswer] = OrderedDict()

    def get(self, host: str) -> DnsAnswer | None:
        answer = self._answers.get(host)
        if answer and time.time() - answer.at < self._max_age:
            return answer
        return self.add(host, [host.strip("[]")]) if is_address(host) else None

    def add(self, host: str, addresses: list[str]) -> DnsAnswer:
        # Sorting makes every worker count a server with several addresses against the same address.
        found = sorted(set(addresses), key=lambda address: (":" in address, address))
        allowed = self._guard.allowed(host, found)
        v4, v6 = ([address for address in allowed if (":" in address) == is_v6] for is_v6 in (False, True))
        answer = DnsAnswer(host, found, v4[:_TRIED_PER_FAMILY] + v6[:_TRIED_PER_FAMILY], time.time())
        self._answers.pop(host, None)
        self._answers[host] = answer
        if len(self._answers) > _MAX_HOSTS:
            self._answers.popitem(last=False)
        return answer
