"""Whether a URL, reached by a given hop path, belongs to a job."""

from __future__ import annotations

import re

from harvester import plugins
from harvester.policy.plugin_faults import Faults
from harvester.policy.scope.conditions import RuleContext, Test
from harvester.policy.scope.filters import Filters
from harvester.policy.scope.seed_scope import SeedScopes
from harvester.template.builtin import BuiltinLists
from harvester.template.model import ScopeRule, ScopeSettings
from harvester.urls import Url, split
from harvester.urls import hops as hop
from harvester.urls.domains import registered_domain
from harvester.urls.patterns import Patterns

OUT_OF_SCOPE = "out-of-scope"
_FRONT_PAGE = re.compile(r"/(?:(?:index|default)\.\w+)?", re.I)


class Scope:
    """Applies the template's scope rules, of which the last that matches wins, and then its filters."""

    def __init__(
        self, settings: ScopeSettings, lists: BuiltinLists, seed_scopes: SeedScopes, faults: Faults | None = None
    ) -> None:
        self._faults = faults or Faults()
        self.seed_scope = seed_scopes.of_kind(settings.kind)
        self.filters = Filters(settings, seed_scopes, lists.junk)
        self._settings, self._rule_context = settings, RuleContext(settings, lists, seed_scopes)
        self._in_scope = self._condition(ScopeRule(accept="in-scope"))
        self._has_added_traps = bool(settings.shared_traps or settings.domain_traps)
        self._by_domain: dict[str, Patterns] = {}
        # The rules are reversed, so that the first match is the answer.
        self._rules = [(self._test(rule), rule) for rule in reversed(settings.rules) if not self._is_idle(rule)]

    def refusal(self, url: Url, hops: str, via: str | None = None, context: str | None = "") -> str | None:
        """Return None to accept the URL, or else the reason: a word, and after a colon any pattern that matched."""
        for test, rule in self._rules:
            try:
                found = test(url, hops, via, context)
            except Exception as error:
                self._faults.add(f"the scope rule {rule.condition}", url.href, error, "the other rules decide there")
                continue
            if found:
                if rule.accept:
                    trap = self._has_added_traps and hop.length(hops) and self._added_trap(url)
                    if trap or not self.filters.are_set:
                        return f"trap: {trap}" if trap else None
                    return self.filters.refusal(url, hops, context or "")
                if rule.reject == "everything" or (rule.reject == "in-scope" and not rule.prefixes):
                    return OUT_OF_SCOPE
                # What is both far away and off the site was never wanted, and more hops would not help.
                if rule.reject == "too-many-hops" and not self._in_scope(url, hops, via, context):
                    return OUT_OF_SCOPE
                name = f"not-{rule.reject}" if rule.negate else rule.condition
                return name if found is True else f"{name}: {found}"
        return OUT_OF_SCOPE

    def widens_to(self, target: Url, source: Url) -> bool:
        """Whether `target` becomes a seed, when the redirects that began at a seed lead there from `source`."""
        policy = self._settings.seed_redirects
        if policy in ("anywhere", "nowhere"):
            return policy == "anywhere"
        if registered_domain(target.host) == registered_domain(source.host):
            # A club's page on a platform that redirects on to the platform's front page must not open all of it.
            return self.seed_scope.is_seed(source)
        return policy == "front-page" and _FRONT_PAGE.fullmatch(target.target) is not None

    def _added_trap(self, url: Url) -> str | None:
        """Match the shared and the domain's trap patterns, compiled on first use since a shift meets few domains."""
        for name in ("", registered_domain(url.host)):
            if patterns := self._settings.domain_traps.get(name) if name else self._settings.shared_traps:
                if name not in self._by_domain:
                    self._by_domain[name] = Patterns(patterns)
                if found := self._by_domain[name].first_match(url.href):
                    return found
        return None

    def _is_idle(self, rule: ScopeRule) -> bool:
        return rule.condition == "excluded" and not (rule.negate or rule.prefixes or self._settings.excluded_prefixes)

    def _test(self, rule: ScopeRule) -> Test:
        plain, exceptions = self._condition(rule), Patterns(rule.unless)
        if rule.of == "url" and not rule.negate and not rule.unless:
            return plain

        def test(url: Url, hops: str, via: str | None, context: str | None) -> object:
            found = rule.of != "referrer" and plain(url, hops, via, context)
            if not found and rule.of != "url" and via:
                found = plain(split(via), hops[:-1], None, "")
            return not exceptions.first_match(url.href) and (not found if rule.negate else found)

        return test

    def _condition(self, rule: ScopeRule) -> Test:
        test: Test = plugins.load("scope_rules", rule.condition)(rule, self._rule_context)
        return test
