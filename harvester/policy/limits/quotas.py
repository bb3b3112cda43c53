"""Quotas of domains, hosts and servers, and the limits of a whole job."""

from __future__ import annotations

import math
from typing import Protocol

from harvester.template.model import LimitSettings, Quota, QuotaSettings
from harvester.urls.domains import registered_domain

OBJECT_LIMIT = "object-limit"
BYTE_LIMIT = "byte-limit"
TIME_LIMIT = "time-limit"


class Used(Protocol):
    objects: int
    bytes: int
    ok_objects: int
    ok_bytes: int


def reached(quota: Quota, used: Used, in_flight: int = 0) -> str | None:
    """Return the limit that forbids another fetch, supposing that `in_flight` more objects arrive."""
    if quota.objects is not None and used.objects + in_flight >= quota.objects:
        return OBJECT_LIMIT
    if quota.ok_objects is not None and used.ok_objects + in_flight >= quota.ok_objects:
        return OBJECT_LIMIT
    if quota.bytes is not None and used.bytes >= quota.bytes:
        return BYTE_LIMIT
    if quota.ok_bytes is not None and used.ok_bytes >= quota.ok_bytes:
        return BYTE_LIMIT
    return None


def is_set(quota: Quota) -> bool:
    return not (quota.bytes is None and quota.objects is None and quota.ok_bytes is None and quota.ok_objects is None)


def bytes_left(quota: Quota, used: Used) -> float:
    left = math.inf if quota.bytes is None else quota.bytes - used.bytes
    return left if quota.ok_bytes is None else min(left, quota.ok_bytes - used.ok_bytes)


def job_limit_reached(limits: LimitSettings, objects: int, size: int, seconds: float) -> str | None:
    if limits.objects is not None and objects >= limits.objects:
        return OBJECT_LIMIT
    if limits.bytes is not None and size >= limits.bytes:
        return BYTE_LIMIT
    if limits.time is not None and seconds >= limits.time:
        return TIME_LIMIT
    return None


def guessing_has_failed(right: int, wrong: int, max_wrong: int) -> bool:
    return wrong >= max_wrong and wrong > 4 * right


def of_queue(settings: QuotaSettings, queue: str) -> Quota:
    """Return `quota.domain`, lowered to the caps of the queue's registered domain."""
    caps = settings.domain_caps.get(registered_domain(queue)) if settings.domain_caps else None
    if caps is None:
        return settings.domain
    objects, size = _lower(settings.domain.objects, caps.objects), _lower(settings.domain.bytes, caps.bytes)
    return settings.domain.model_copy(update={"objects": objects, "bytes": size})


def _lower(first: int | None, second: int | None) -> int | None:
    return min((limit for limit in (first, second) if limit is not None), default=None)
