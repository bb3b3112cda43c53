"""How long an outage is waited out, how often it is probed, and when it is likely to be our own."""

from __future__ import annotations

from collections.abc import Sequence

from harvester.policy.failures.health import SuspectTry
from harvester_db.model import Outage, Recall

OUR_NETWORK = ""  # An outage of our own network is stored under this origin.
MANY_DOMAINS = 10
SHORTEST_GAP = 1.0
MOMENT = 0.1  # A URL that is put off waits at least this long, even if a probe is overdue.

_FOR_A_CRAWL, _FOR_A_HARVEST = 3600.0, 86400.0
_LONGEST_GAP = 300.0
_LONGEST_FOR_A_PART = 600.0
_MANY_THAT_ANSWERED = 3
_TRUSTED_FOR = 5.0  # This is less than the retries take, so no URL is given up on an old verdict.
_MAX_TRIES = 5


def patience(setting: float | None, is_harvest: bool) -> float:
    if setting is not None:
        return setting
    return _FOR_A_HARVEST if is_harvest else _FOR_A_CRAWL


def begin(origin: str, cause: str, now: float, until: float) -> Outage:
    return after_failed_probe(Outage(origin, cause, now, until, now), now)


def after_failed_probe(outage: Outage, now: float) -> Outage:
    """Each gap is half the time waited so far, and one probe falls where patience ends."""
    probe_at = now + min(max((now - outage.since) / 2, SHORTEST_GAP), _LONGEST_GAP)
    return outage._replace(probe_at=min(probe_at, outage.until) if now < outage.until else probe_at)


def is_given_up(outage: Outage) -> bool:
    """Whether the last probe within patience has failed."""
    return outage.probe_at > outage.until


def accepts_a_part(outage: Outage, now: float) -> bool:
    """Whether the wait has been so long that any good page, and not just the first witness, ends the outage."""
    return now - outage.since >= min(_LONGEST_FOR_A_PART, (outage.until - outage.since) / 2)


def recalls(suspects: Sequence[SuspectTry], cause: str) -> list[Recall]:
    """Only the first URL spends a try, since asking for it may be what brings the site down or gets us banned."""
    first, *others = suspects
    spent = Recall(first.url_id, first.fetched_at, first.tries + 1, cause, goes_behind=True)
    return [
        spent._replace(has_failed=spent.tries >= _MAX_TRIES),
        *(Recall(suspect.url_id, suspect.fetched_at, suspect.tries, cause) for suspect in others),
    ]


class Failures:
    """The domains that have failed since anything last got through."""

    def __init__(self) -> None:
        self.domains: set[str] = set()
        self.had_answered: set[str] = set()
        self._trusted_until = 0.0

    def add(self, domain: str, had_answered: bool) -> None:
        self.domains.add(domain)
        if had_answered:
            self.had_answered.add(domain)

    def clear(self) -> None:
        self.domains.clear()
        self.had_answered.clear()

    def trust(self, now: float) -> None:
        """Note that a known domain has answered, which spares it probes for a moment if more dead domains follow."""
        self._trusted_until = now + _TRUSTED_FOR

    def point_to_us(self, now: float) -> bool:
        is_many = len(self.domains) >= MANY_DOMAINS or len(self.had_answered) >= _MANY_THAT_ANSWERED
        return is_many and now >= self._trusted_until
