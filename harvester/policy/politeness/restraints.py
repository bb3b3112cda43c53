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
    """The standing restraints. One on a name covers its subdomains, and one on an address every host there."""

    def __init__(self, standing: Iterable[Restraint] = ()) -> None:
        self._by_name: dict[str, list[Restraint]] = {}
        for restraint in standing:
            self._by_name.setdefault(restraint.name, []).append(restraint)

    def __bool__(self) -> bool:
        return bool(self._by_name)

    def block_of(self, host: str, address: str | None, now: float) -> Restraint | None:
        return next((restraint for restraint in self.on(host, address, now) if restraint.delay is None), None)

    def slow_down_of(self, host: str, address: str | None, now: float) -> SlowDown | None:
        """Return the delay and its lock. The lock ignores the template, so that all jobs share it."""
        slowed = [(restraint.delay, restraint.name) for restraint in self.on(host, address, now) if restraint.delay]
        if not slowed:
            return None
        lock = next((name for _, name in slowed if is_address(name)), registered_domain(host))
        return SlowDown(lock, max(slowed)[0])

    def on(self, host: str, address: str | None, now: float) -> Iterator[Restraint]:
        names = host_and_parents(host)
        if address and not is_address(host):
            names.append(f"[{address}]" if ":" in address else address)
        return (restraint for name in names for restraint in self._by_name.get(name, ()) if restraint.stands(now))
