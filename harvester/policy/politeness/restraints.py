"""Which sites an operator has slowed or blocked, for every job."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from harvester.urls.domains import host_and_parents, is_address, registered_domain
from harvester_db.model import Restraint


class SlowDown(NamedTuple):
    lock: str
    delay: float


class Restraints:
    """A name stands for the hosts below it too, and an address for every host on it."""

    def __init__(self, standing: Iterable[Restraint] = ()) -> None:
        self._by_name: dict[str, list[Restraint]] = {}
        for one in standing:
            self._by_name.setdefault(one.name, []).append(one)

    def __bool__(self) -> bool:
        return bool(self._by_name)

    def block_of(self, host: str, address: str | None, now: float) -> Restraint | None:
        return next((one for one in self.on(host, address, now) if one.delay is None), None)

    def slow_down_of(self, host: str, address: str | None, now: float) -> SlowDown | None:
        """Its lock does not depend on a template, so jobs that keep their gaps by host and by domain share it."""
        slowed = [(one.delay, one.name) for one in self.on(host, address, now) if one.delay]
        if not slowed:
            return None
        lock = next((name for _, name in slowed if is_address(name)), registered_domain(host))
        return SlowDown(lock, max(slowed)[0])

    def on(self, host: str, address: str | None, now: float) -> Iterator[Restraint]:
        names = host_and_parents(host)
        if address and not is_address(host):
            names.append(f"[{address}]" if ":" in address else address)
        return (one for name in names for one in self._by_name.get(name, ()) if one.stands(now))
