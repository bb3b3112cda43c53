"""The patterns that an operator has taken out of the frontier."""

from __future__ import annotations

from collections.abc import Iterable

from harvester import urls
from harvester.urls.patterns import Patterns
from harvester_db.model import Removal


class Removals:
    """The standing removals of one job. A removal for a domain covers its subdomains too."""

    def __init__(self, standing: Iterable[Removal] = ()) -> None:
        self._ids: dict[str, dict[str, int]] = {}  # The keys are the domain, or "" for any, and then the pattern.
        for removal in standing:
            self._ids.setdefault(removal.domain or "", {}).setdefault(removal.pattern, removal.id)
        self._patterns: dict[str, Patterns] = {}

    def __bool__(self) -> bool:
        return bool(self._ids)

    def of(self, href: str) -> int | None:
        """Return the id of the removal that covers a URL."""
        if not self._ids:
            return None
        labels = urls.split(href).host.split(".")
        for name in (".".join(labels[start:]) for start in range(len(labels) + 1)):
            if ids := self._ids.get(name):
                if name not in self._patterns:
                    self._patterns[name] = Patterns(ids)
                if (found := self._patterns[name].first_match(href)) is not None:
                    return ids[found]
        return None
