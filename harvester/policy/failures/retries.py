"""Which answers are worth another try, and how long to wait before each."""

from __future__ import annotations

from collections.abc import Sequence

LONGEST = 120.0  # We add no try that would take a URL, or a site that has never answered, past this.

_GATEWAY_STATUSES = (502, 504)
_LONGER = (3, 6)  # The added waits are these multiples of the template's last.
_SECOND_ROUND = 6


def is_retried(status: int) -> bool:
    return status >= 500 or status in (408, 429)


def is_worth_longer(status: int, is_first_contact: bool, through_proxy: bool) -> bool:
    """A rate limit or a CDN's lost origin takes more than seconds to pass, and a site's first page is all we have.

    Through a proxy, 502 and 504 are what a mistyped name gets, which must fail quickly.
    """
    if status in (429, 503) or 520 <= status <= 527:
        return True
    return is_first_contact and status >= 500 and not (through_proxy and status in _GATEWAY_STATUSES)


def waits(own: Sequence[float], longer: bool, second_round: bool, failing_for: float) -> list[float]:
    """Extend the template's `own` retry waits. `failing_for` is how long a site has failed from the start."""
    found = list(own)
    if failing_for > LONGEST >= sum(own):
        found = []
    elif longer and own:
        for factor in _LONGER:
            if sum(found) + factor * own[-1] <= LONGEST:
                found.append(factor * own[-1])
    if second_round:
        # Domains that have not been tried yet go first in any case, since they have been ready for longer.
        found.append(min(_SECOND_ROUND * own[-1], LONGEST) if own else 0.0)
    return found
