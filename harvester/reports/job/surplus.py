"""What a job knows of the links that its queues had no room to list."""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from harvester import urls
from harvester.policy.completeness import lacks
from harvester.policy.completeness.lacks import Cause
from harvester.policy.limits.surplus import (
    distinct_fingerprints,
    fingerprint,
    possible_fingerprints,
    unpack_fingerprints,
)
from harvester.urls.domains import registered_domain
from harvester_db.core.database import Database
from harvester_db.crawl import surplus
from harvester_db.crawl.surplus import Sighting
from harvester_db.planning import steering


def count(database: Database, job_ids: Sequence[int]) -> Counter[Cause]:
    """Count each surplus URL of a job and its patches once, unless another page has got it a row after all."""
    holdings = {holding.queue_id: holding for holding in surplus.holdings(database, job_ids)}
    counted = {holding.queue: array("I") for holding in holdings.values()}
    for job_id in job_ids if holdings else ():
        for name, href in surplus.listed(database, job_id, counted):
            counted[name].append(fingerprint(href))
    counts, sharing = Counter[Cause](), Counter(holding.queue for holding in holdings.values())
    for holding in holdings.values():
        found = chain.from_iterable(map(unpack_fingerprints, surplus.fingerprints(database, holding.queue_id)))
        left = distinct_fingerprints(found, without=counted[holding.queue])
        counts[lacks.of_queued(holding.stop_reason, holding.ending)] += len(left)
        if sharing[holding.queue] > 1:  # A patch has a queue of the same name.
            counted[holding.queue].extend(left)
    return counts


def among(database: Database, job_id: int, hrefs: Iterable[str]) -> Iterator[str]:
    """Yield those of the URLs that are in the job's surplus."""
    wanted = defaultdict[int, list[str]](list)
    for href in hrefs:
        wanted[fingerprint(href)].append(href)
    for packed, _ in surplus.sightings(database, job_id, None):
        for checksum in unpack_fingerprints(packed):
            yield from wanted.pop(checksum, ())


def sighting(database: Database, job_id: int, href: str) -> Sighting | None:
    """Return where the job found this URL, if it is surplus."""
    host, wanted = urls.split(href).host, possible_fingerprints(href)
    is_by_seed = steering.template_part(database, [job_id], "frontier", "queue_by")[job_id] == "seed"
    parts = surplus.sightings(database, job_id, None if is_by_seed else [host, registered_domain(host)])
    return next((found for packed, found in parts if not wanted.isdisjoint(unpack_fingerprints(packed))), None)
