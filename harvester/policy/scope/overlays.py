"""A template's `sites`: other settings for some of its URLs."""

from __future__ import annotations

from collections import defaultdict

from harvester.template.model import Template
from harvester.urls import Url
from harvester.urls.patterns import Patterns
from harvester.urls.surts import Prefixes


class Overlays:
    """Gives each URL the template with the settings of its `sites` laid over it."""

    def __init__(self, template: Template) -> None:
        self._template = template
        self._by_prefix = defaultdict[str, list[int]](list)
        for number, site in enumerate(template.sites):
            for prefix in site.prefixes:
                self._by_prefix[prefix].append(number)
        self._prefixes = Prefixes(self._by_prefix)
        self._patterns = [(n, Patterns(site.patterns)) for n, site in enumerate(template.sites) if site.patterns]
        self._made: dict[tuple[int, ...], Template] = {(): template}

    def of(self, url: Url) -> Template:
        """Return the URL's template, which is the same object for all URLs that are in the same sites."""
        if not self._template.sites:
            return self._template
        if (key := self.sites_of(url)) not in self._made:
            template = self._template
            for number in key:
                try:
                    template = template.with_changes(self._template.sites[number].set)
                except ValueError:  # Each site is valid alone, so this contradicts an earlier site. The later wins.
                    template = self._template.with_changes(self._template.sites[number].set)
            self._made[key] = template
        return self._made[key]

    def sites_of(self, url: Url) -> tuple[int, ...]:
        """Return the indexes of the template's sites that the URL is in."""
        numbers = {number for prefix in self._prefixes.of(url) for number in self._by_prefix[prefix]}
        numbers.update(number for number, patterns in self._patterns if patterns.first_match(url.href))
        return tuple(sorted(numbers))
