"""The faults, and the seeded stream of them. Each is a context: entering it does the harm, and leaving it mends it."""

from __future__ import annotations

import contextlib
import itertools
import os
import random
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import redis

from benchmarks.rig import family
from benchmarks.soak import web
from benchmarks.soak.fleet import GENERATIONS, LEASE, NEVER_KILLED, SCHEDULERS, WORKERS, Fleet
from harvester_db.errors import DatabaseError

_MEAN_GAP = 4.5
_MOST_OVERDUE = 300  # If a job overlooks an outage, the run must still get to its audit.


@contextlib.contextmanager
def killed(fleet: Fleet, name: str) -> Iterator[None]:
    fleet.nodes.pop(name).kill_all()
    yield
    fleet.start_node(name)


@contextlib.contextmanager
def crawler_killed(fleet: Fleet, name: str) -> Iterator[None]:
    """Only the process that crawls dies, as for want of memory. The worker must replace it."""
    for member in family(fleet.nodes[name].pid):
        if GENERATIONS.get(member.generation) == "crawler":
            os.kill(member.pid, signal.SIGKILL)
    yield


@contextlib.contextmanager
def frozen(fleet: Fleet, name: str) -> Iterator[None]:
    fleet.nodes[name].signal_all(signal.SIGSTOP)
    yield
    fleet.nodes[name].signal_all(signal.SIGCONT)


@contextlib.contextmanager
def redis_flushed(fleet: Fleet, _: str) -> Iterator[None]:
    with redis.Redis.from_url(fleet.redis.url) as client:
        client.flushall()
    yield


@contextlib.contextmanager
def redis_killed(fleet: Fleet, _: str) -> Iterator[None]:
    fleet.redis.stop(signal.SIGKILL)
    yield
    fleet.redis.start()


@contextlib.contextmanager
def postgres_crashed(fleet: Fleet, _: str) -> Iterator[None]:
    fleet.postgres.stop(signal.SIGQUIT)  # Every backend exits at once, and the next start recovers from the log.
    yield
    fleet.postgres.start()
    with contextlib.suppress(DatabaseError):
        fleet.rows("SELECT 1")  # This failure makes the benchmark drop its own dead connections.


@contextlib.contextmanager
def archive_unwritable(fleet: Fleet, _: str) -> Iterator[None]:
    # Permissions do not bind root, but the immutable attribute does.
    program, harm, mend = ("chattr", "+i", "-i") if os.geteuid() == 0 else ("chmod", "u-w", "u+w")
    subprocess.run([program, harm, fleet.archive], check=True)
    try:
        yield
    finally:
        subprocess.run([program, mend, fleet.archive], check=True)


@contextlib.contextmanager
def archive_unmounted(fleet: Fleet, _: str) -> Iterator[None]:
    elsewhere = fleet.archive.rename(fleet.folder / "unmounted")
    yield
    elsewhere.rename(fleet.archive)


@contextlib.contextmanager
def site_unreachable(fleet: Fleet, host: str) -> Iterator[None]:
    fleet.sites.set_state(host, web.UNREACHABLE)
    yield
    fleet.sites.set_state(host, web.WELL)


@contextlib.contextmanager
def site_empty(fleet: Fleet, host: str) -> Iterator[None]:
    fleet.sites.set_state(host, web.EMPTY)
    yield
    fleet.sites.set_state(host, web.WELL)


@contextlib.contextmanager
def proxy_killed(fleet: Fleet, _: str) -> Iterator[None]:
    fleet.proxy.kill()
    yield
    fleet.proxy.start()


def _is_awaited(fleet: Fleet, host: str) -> bool:
    """No crawler can tell one 404 from a broken link, so an empty site stays so until its job has seen the outage."""
    try:
        return any(host in row.origin for row in fleet.rows("SELECT origin FROM outages"))
    except DatabaseError:
        return False


class Kind(NamedTuple):
    name: str
    harm: Callable[[Fleet, str], contextlib.AbstractContextManager[None]]
    targets: Sequence[str]
    weight: int
    longest: float  # seconds
    may_end: Callable[[Fleet, str], bool] = lambda fleet, target: True


_MORTAL_WORKERS = [name for name in WORKERS if name not in NEVER_KILLED]
KINDS = (
    Kind("worker killed", killed, _MORTAL_WORKERS, 3, 2 * LEASE),
    Kind("crawler killed", crawler_killed, _MORTAL_WORKERS, 2, 1),
    Kind("worker frozen", frozen, WORKERS, 5, 3 * LEASE),
    Kind("scheduler killed", killed, [name for name in SCHEDULERS if name not in NEVER_KILLED], 2, 2 * LEASE),
    Kind("scheduler frozen", frozen, SCHEDULERS, 2, 3 * LEASE),
    Kind("Redis flushed", redis_flushed, ["Redis"], 2, 1),
    Kind("Redis killed", redis_killed, ["Redis"], 1, 5),
    Kind("Postgres crashed", postgres_crashed, ["Postgres"], 2, 5),
    Kind("archive unwritable", archive_unwritable, ["archive"], 2, 20),
    Kind("archive unmounted", archive_unmounted, ["archive"], 1, 20),
    Kind(
        "site unreachable", site_unreachable, [host for host in web.HOSTS if host not in web.OWN_SITES.values()], 2, 30
    ),
    Kind("site empty", site_empty, list(web.OWN_SITES.values()), 1, 10, _is_awaited),
    Kind("proxy killed", proxy_killed, ["proxy"], 2, 10),
)


@dataclass
class Fault:
    """Its times are on the monotonic clock, like those in the server's log."""

    kind: Kind
    target: str
    seconds: float
    began_at: float = 0.0
    ended_at: float = 0.0
    hit_a_writer: bool = False  # Its target was a worker with an open file.
    mending: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)


def stream(count: int, seed: int) -> Iterator[tuple[float, Fault]]:
    """Yield each fault with the wait before it. Kinds are dealt from a shuffled pack, so that each gets its share."""
    chance, pack = random.Random(seed), [kind for kind in KINDS for _ in range(kind.weight)]
    dealt = (kind for _ in itertools.count() for kind in chance.sample(pack, len(pack)))
    for kind in itertools.islice(dealt, count):
        wait = chance.expovariate(1 / _MEAN_GAP)
        yield wait, Fault(kind, chance.choice(kind.targets), chance.uniform(0, kind.longest))


class Saboteur(contextlib.ExitStack):
    """Begins and ends faults. They overlap, but a target has one at a time."""

    def __init__(self, fleet: Fleet) -> None:
        super().__init__()
        self.history: list[Fault] = []
        self.active: dict[str, Fault] = {}  # by target
        self._fleet = fleet

    def begin(self, fault: Fault) -> None:
        if earlier := self.active.get(fault.target):
            self._end(earlier)
        fault.hit_a_writer = self._fleet.is_writing(fault.target)
        fault.began_at = time.monotonic()
        self.enter_context(fault.mending).enter_context(fault.kind.harm(self._fleet, fault.target))
        self.active[fault.target] = fault
        self.history.append(fault)
        self._note("begins", fault)

    def end_those_due(self) -> None:
        for fault in list(self.active.values()):
            overdue = time.monotonic() - fault.began_at - fault.seconds
            if overdue > _MOST_OVERDUE or (overdue > 0 and fault.kind.may_end(self._fleet, fault.target)):
                self._end(fault)

    def _end(self, fault: Fault) -> None:
        del self.active[fault.target]
        fault.mending.close()
        fault.ended_at = time.monotonic()
        self._note("ends", fault)

    def _note(self, event: str, fault: Fault) -> None:
        with (self._fleet.folder / "faults.log").open("a") as log:
            now = time.strftime("%H:%M:%S", time.gmtime())
            print(f"{now} {time.monotonic():.3f} {fault.kind.name}: {fault.target} {event}", file=log)
