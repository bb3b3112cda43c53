"""The audit of a soak. Each check yields a line for everything that is wrong."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from statistics import median
from typing import NamedTuple
from urllib.parse import urlsplit

from benchmarks.server import Hit
from benchmarks.soak import web
from benchmarks.soak.evidence import Capture, Evidence
from benchmarks.soak.faults import Fault
from benchmarks.soak.fleet import LEASE, WORKERS

_CLOCK_ERROR = 0.02
_ON_ITS_WAY = 1.0  # A request reaches the server at most this long after it got its lock, or its worker woke.
_MOST_GROWTH = 1.05


def standing(evidence: Evidence) -> list[Capture]:
    """The captures that a reader gets: one for each line of an index."""
    by_id = {capture.id: capture for capture in evidence.captures}
    return [by_id[id_] for url, id_ in evidence.indexed if id_ in by_id and by_id[id_].url == url]


def each_url_stands_once(evidence: Evidence) -> Iterator[str]:
    """The scheduler may divide a run's domains among several jobs, so the count is for each run."""
    found = Counter((capture.run, capture.url) for capture in standing(evidence))
    wanted = Counter((run, url) for run, name in evidence.harvests.items() for url in web.urls_of(name))
    yield from (f"run {run} lacks {url}" for run, url in wanted - found)
    yield from (f"run {run} has {url} too often" for run, url in found - wanted)
    if found.total() != len(evidence.indexed):
        yield "a line of an index leads to no capture of its URL"


def the_rest_is_superseded(evidence: Evidence) -> Iterator[str]:
    stands = {capture.id for capture in standing(evidence)}
    for capture in evidence.captures:
        if (capture.id in stands) == (capture.id in evidence.superseded):
            yield f"{capture.url} of run {capture.run} must either be in an index or be listed as superseded"


def readers_get_the_page(evidence: Evidence) -> Iterator[str]:
    stands = {capture.id: capture for capture in standing(evidence)}
    for capture in stands.values():
        original, url = stands.get(capture.refers_to or capture.id), urlsplit(capture.url)
        page = web.page(url.netloc, url.path)
        if not original:
            yield f"the revisit of {capture.url} in run {capture.run} refers to no capture that stands"
        elif not (page and capture.status == 200 and original.body.startswith(page[1])):
            yield f"{capture.url} of run {capture.run} is not the page, and has the status {capture.status}"


def the_server_sent_each(evidence: Evidence) -> Iterator[str]:
    sent = Counter(hit.url for hit in evidence.hits if hit.found)
    for url in Counter(capture.url for capture in standing(evidence)) - sent:
        yield f"{url} has more captures than the server sent"


class Gap(NamedTuple):
    host: str
    before: Hit
    after: Hit

    @property
    def seconds(self) -> float:
        return self.after.asked_at - self.before.answered_at


def short_gaps(evidence: Evidence) -> Iterator[tuple[Gap, Fault | None]]:
    """Yield each gap that was shorter than its domain's delay, and the fault that allows it, if there is one."""
    hits = sorted(evidence.hits, key=lambda hit: hit.asked_at)
    for host in web.HOSTS:
        spent = Counter[float]()  # by the time at which the fault began
        for before, after in itertools.pairwise(hit for hit in hits if urlsplit(hit.url).netloc == host):
            gap = Gap(host, before, after)
            if gap.seconds < web.delay_of(host) - _CLOCK_ERROR:
                allowing = (
                    fault
                    for fault in evidence.faults
                    if spent[fault.began_at] < _allowance(fault, gap, evidence.faults)
                )
                if cause := next(allowing, None):
                    spent[cause.began_at] += 1
                yield gap, cause


def _allowance(fault: Fault, gap: Gap, faults: Sequence[Fault]) -> int:
    """How many of a domain's gaps the fault may cut short, if this gap can be one of them."""
    if fault.target == "Redis":
        return 1 if gap.before.asked_at - _ON_ITS_WAY < fault.began_at < gap.after.asked_at else 0
    if fault.kind.name == "worker frozen" and _may_have_lost_its_locks(fault, faults):
        # It may have frozen between taking a lock and sending. That request then has a short gap on either side.
        is_on_waking = any(abs(hit.asked_at - fault.ended_at) < _ON_ITS_WAY for hit in (gap.before, gap.after))
        return 2 if is_on_waking else 0
    return 0


def _may_have_lost_its_locks(freeze: Fault, faults: Sequence[Fault]) -> bool:
    is_wiped = any(other.target == "Redis" and freeze.began_at < other.began_at < freeze.ended_at for other in faults)
    return is_wiped or freeze.ended_at - freeze.began_at > LEASE - _ON_ITS_WAY


def delays_hold(evidence: Evidence) -> Iterator[str]:
    for gap, cause in short_gaps(evidence):
        if not cause:
            yield f"{gap.after.url} came {gap.seconds:.3f} s after {gap.before.url}, at {gap.after.asked_at:.3f}"


def growth(samples: Sequence[float]) -> tuple[float, float]:
    """The medians of the second and the last quarter. In the first, a process is still loading code."""
    quarter = max(len(samples) // 4, 1)
    return median(samples[quarter : 2 * quarter]), median(samples[-quarter:])


def memory_is_flat(evidence: Evidence) -> Iterator[str]:
    if not any(name.startswith(WORKERS) for name in evidence.memory):
        yield "no worker lived through the faults"
    for name, samples in evidence.memory.items():
        early, late = growth(samples)
        if late > _MOST_GROWTH * early:
            yield f"{name} grew from {early:.1f} to {late:.1f} MB"


Check = Callable[[Evidence], Iterator[str]]
CHECKS: tuple[Check, ...] = (
    each_url_stands_once,
    the_rest_is_superseded,
    readers_get_the_page,
    the_server_sent_each,
    delays_hold,
    memory_is_flat,
)
