"""How many URLs a queue should list, and the compact forms of the links beyond that, which are its surplus."""

from __future__ import annotations

import json
import math
import struct
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence

from harvester import lazy_re
from harvester.policy.limits import quotas
from harvester.template.model import LimitSettings, Quota
from harvester.urls.hops import Link
from harvester_db.model import Job

MARGIN = 1000  # A queue lists this many URLs more than it can use, since some will be refused or fail.
PART = 1000  # Links are stored together, and queued together, up to this number.

_LEAST_SIZE = 1000  # Responses are taken to have at least this many bytes.
_ESCAPE = lazy_re.compile("%[0-9A-Fa-f]{2}")


def most_listed(quota: Quota, used: quotas.Used, limits: LimitSettings, job: Job) -> float:
    """Estimate how many URLs a queue can still use, and add the margin. The crawl is the same if this is wrong."""
    counts = ((quota.objects, used.objects), (quota.ok_objects, used.ok_objects), (limits.objects, job.objects))
    objects = min((most - count for most, count in counts if most is not None), default=math.inf)
    size = min(quotas.bytes_left(quota, used), math.inf if limits.bytes is None else limits.bytes - job.bytes)
    usual_size = max(used.bytes / max(used.objects, 1), _LEAST_SIZE)
    return max(min(objects, size / usual_size), 0) + MARGIN


def fingerprint(href: str) -> int:
    return zlib.crc32(href.encode())


def possible_fingerprints(href: str) -> set[int]:
    """Return the fingerprints under which a URL that somebody typed may be stored, since escapes have either case."""
    upper = _ESCAPE.sub(lambda escape: escape[0].upper(), href)
    lower = _ESCAPE.sub(lambda escape: escape[0].lower(), href)
    return set(map(fingerprint, (href, upper, lower)))


def pack_fingerprints(links: Sequence[Link]) -> bytes:
    return struct.pack(f"<{len(links)}I", *(fingerprint(link.url) for link in links))


def unpack_fingerprints(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 4}I", packed)


def distinct_fingerprints(found: Iterable[int], without: Iterable[int]) -> Sequence[int]:
    """Take the difference a group at a time, since a set of them all would need many times the memory."""
    distinct, known = array("I"), _by_last_byte(without)
    for last_byte, group in _by_last_byte(found).items():
        distinct.extend(set(group).difference(known.get(last_byte, ())))
    return distinct


def _by_last_byte(fingerprints: Iterable[int]) -> dict[int, array[int]]:
    groups: dict[int, array[int]] = defaultdict(lambda: array("I"))
    for checksum in fingerprints:
        groups[checksum & 0xFF].append(checksum)
    return groups


def pack(links: Sequence[Link]) -> bytes:
    rows = [(link.url, link.hop, link.context, link.nofollow, link.modified) for link in links]
    return zlib.compress(json.dumps(rows).encode(), 3)


def unpack(packed: bytes) -> list[Link]:
    rows = json.loads(zlib.decompress(packed))
    return [Link(url, hop, context, nofollow, modified) for url, hop, context, nofollow, modified in rows]
