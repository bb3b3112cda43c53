"""The quota of a queue whose registered domain has caps of its own."""

from __future__ import annotations

from harvester.template.model import Quota, QuotaSettings
from harvester.urls.domains import registered_domain


def of_queue(settings: QuotaSettings, queue: str) -> Quota:
    """Return `quota.domain`, lowered to the caps of the queue's registered domain."""
    caps = settings.domain_caps.get(registered_domain(queue)) if settings.domain_caps else None
    if caps is None:
        return settings.domain
    objects, size = _lower(settings.domain.objects, caps.objects), _lower(settings.domain.bytes, caps.bytes)
    return settings.domain.model_copy(update={"objects": objects, "bytes": size})


def _lower(first: int | None, second: int | None) -> int | None:
    return min((limit for limit in (first, second) if limit is not None), default=None)
