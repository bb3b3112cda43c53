"""What is open to someone who has no account."""

from __future__ import annotations

from harvester import environment
from harvester.access.gate import Audience
from harvester.policy.access import networks
from harvester_db.access import openings
from harvester_db.core.database import Database


def audience_at(database: Database, peer: str, forwarded_for: str = "") -> Audience | None:
    """Return what a visitor is given, or None if no harvest is open to them.

    `peer` is the address that sent the request, and `forwarded_for` its X-Forwarded-For headers, joined by commas.
    """
    address = networks.client_address(peer, forwarded_for, environment.trusted_proxies())
    opened = {opening.harvest_id for opening in openings.every(database) if networks.includes(opening.network, address)}
    return Audience(frozenset(opened)) if opened else None
