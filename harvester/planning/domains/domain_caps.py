"""The caps of registered domains, as they go into the template of a job that has seeds there."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from harvester.template.model import Caps, Template
from harvester_db.core.database import Database
from harvester_db.planning import registry

if TYPE_CHECKING:
    from harvester.planning.domains.registry import RegisteredDomain


def of_domain(domain: RegisteredDomain) -> Caps | None:
    """Return the caps of the domain's default configuration, if it has any."""
    configuration = domain.configuration()
    if configuration.objects is None and configuration.bytes is None:
        return None
    return Caps(objects=configuration.objects, bytes=configuration.bytes)


def of_entries(entries: Sequence[registry.DomainEntry]) -> dict[str, Caps]:
    if not entries:  # Most workspaces register no domain, and are spared the import.
        return {}
    from harvester.planning.domains.registry import RegisteredDomain

    return {entry.name: caps for entry in entries if (caps := of_domain(RegisteredDomain.of(entry)))}


def added_to(template: Template, by_domain: Mapping[str, Caps]) -> Template:
    return _with_caps(template, {**template.quota.domain_caps, **by_domain})


def renewed(database: Database, template: Template, before: Template) -> Template:
    """Give the template of a resumed job today's caps for the domains that it had caps for.

    So raising a domain's cap and running the job again fetches the rest, as raising a quota does.
    """
    entries = registry.among(database, list(before.quota.domain_caps))
    registered = {entry.name for entry in entries}
    others = {name: caps for name, caps in template.quota.domain_caps.items() if name not in registered}
    return _with_caps(template, others | of_entries(entries))


def _with_caps(template: Template, by_domain: dict[str, Caps]) -> Template:
    return template.model_copy(update={"quota": template.quota.model_copy(update={"domain_caps": by_domain})})
