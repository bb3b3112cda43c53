"""The conditions that scope rules can name. Each makes a test from a rule, and is an entry point."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from harvester import lazy_re
from harvester.policy.scope.filters import is_of_type
from harvester.policy.scope.seed_scope import SeedScopes
from harvester.policy.traps import chains
from harvester.template.builtin import BuiltinLists
from harvester.template.model import ScopeRule, ScopeSettings
from harvester.urls import Url, split
from harvester.urls import hops as hop
from harvester.urls.patterns import Patterns
from harvester.urls.surts import Prefixes

# A test takes a URL, its hops, its referrer and its link's context. If the condition holds it returns something true:
# the pattern that matched, where there is one. The context is None when a queued URL is judged again.
Test = Callable[[Url, str, str | None, str | None], object]

_USED_BY_PAGES = lazy_re.compile(
    r"(?i)\.(?:css|m?js|json|wasm|png|jpe?g|gif|svg|webp|avif|ico|mp[34]|m4[av]|og[gav]|webm|vtt|woff2?|[ot]tf)$"
)


class RuleContext(NamedTuple):
    """What a condition may need besides its rule."""

    scope: ScopeSettings
    lists: BuiltinLists
    seed_scopes: SeedScopes


def everything(rule: ScopeRule, setting: RuleContext) -> Test:
    return lambda url, hops, via, context: True


def seed(rule: ScopeRule, setting: RuleContext) -> Test:
    return lambda url, hops, via, context: not hops


def in_scope(rule: ScopeRule, setting: RuleContext) -> Test:
    seed_scope = setting.seed_scopes.of_kind(rule.kind or setting.scope.kind)
    include, prefixes = Patterns(setting.scope.include), Prefixes([*setting.scope.prefixes, *rule.prefixes])
    return lambda url, hops, via, context: url in seed_scope or include.first_match(url.href) or prefixes.first(url)


def embedded(rule: ScopeRule, setting: RuleContext) -> Test:
    guesses = setting.scope.max_speculative_hops if rule.speculative_limit is None else rule.speculative_limit
    embeds = _limit(rule, setting.scope.max_embed_hops)

    def test(url: Url, hops: str, via: str | None, context: str | None) -> bool:
        tail = hops.rpartition(hop.LINK)[2]
        if not tail or hop.embeds_in_a_row(tail) > embeds:
            return False
        return tail.count(hop.GUESS) <= guesses or (guesses > 0 and _follows_right_guesses(url, tail, context))

    return test


def too_many_hops(rule: ScopeRule, setting: RuleContext) -> Test:
    most = setting.scope.max_hops if rule.limit is None else rule.limit
    return lambda url, hops, via, context: chains.is_too_far(hops, most)


def too_many_redirects(rule: ScopeRule, setting: RuleContext) -> Test:
    chain = hop.REDIRECT * min(_limit(rule, setting.scope.max_redirects) + 1, 100_000)
    return lambda url, hops, via, context: hops.endswith(chain)


def repeating_path(rule: ScopeRule, setting: RuleContext) -> Test:
    allowed = _limit(rule, setting.scope.max_repetitions)

    def test(url: Url, hops: str, via: str | None, context: str | None) -> bool:
        if not repeats(url.target, allowed):
            return False
        if via is None or not _is_spared(rule, hops):
            return True
        # A trap adds to its path at every step. A file that is stored under /0/0/0/0/ does not.
        referrer = split(via).target
        return repeats(referrer, allowed - 1) and url.target.count("/") > referrer.count("/")

    return test


def deep_path(rule: ScopeRule, setting: RuleContext) -> Test:
    depth = _limit(rule, setting.scope.max_depth)
    return lambda url, hops, via, context: url.path.count("/") > depth and not _is_spared(rule, hops)


def deep_url(rule: ScopeRule, setting: RuleContext) -> Test:
    depth = _limit(rule, setting.scope.max_depth)
    return lambda url, hops, via, context: url.target.count("/") > depth and not _is_spared(rule, hops)


def trap(rule: ScopeRule, setting: RuleContext) -> Test:
    traps = Patterns([*setting.scope.traps, *(setting.lists.traps if setting.scope.builtin_traps else ())])
    own_traps = Patterns(setting.scope.traps)

    def test(url: Url, hops: str, via: str | None, context: str | None) -> str | None:
        found = traps.first_match(url.href)
        # The operator's own patterns hold for embeds too.
        return own_traps.first_match(url.href) if found and _is_spared(rule, hops) else found

    return test


def listed(rule: ScopeRule, setting: RuleContext) -> Test:
    prefixes = Prefixes([*setting.scope.prefixes, *rule.prefixes])
    return lambda url, hops, via, context: prefixes.first(url)


def excluded(rule: ScopeRule, setting: RuleContext) -> Test:
    prefixes = Prefixes([*setting.scope.excluded_prefixes, *rule.prefixes])
    return lambda url, hops, via, context: prefixes.first(url)


def of_type(rule: ScopeRule, setting: RuleContext) -> Test:
    def test(url: Url, hops: str, via: str | None, context: str | None) -> bool:
        # The element that embedded a queued URL is no longer known, and the verdict that it got then must stand.
        if context is None and rule.accept and hops.endswith(hop.EMBED):
            return not rule.negate
        return is_of_type(rule.types, url, hops, context or "")

    return test


def matches(rule: ScopeRule, setting: RuleContext) -> Test:
    groups = [Patterns([pattern]) for pattern in rule.patterns] if rule.all else [Patterns(rule.patterns)]

    def test(url: Url, hops: str, via: str | None, context: str | None) -> object:
        if rule.condition == "hops-match":
            text = hop.unfolded(hops)
        else:
            text = url.host if rule.condition == "host-matches" else url.href
        matched = [patterns.first_match(text) for patterns in groups]
        return None not in matched and (matched[0] or True)

    return test


def _follows_right_guesses(url: Url, hops: str, context: str | None) -> bool:
    """Whether the earlier guesses in a path no longer count. They have proved right, or they would have no links.

    They still count against another guess at a page, which could otherwise lead on from site to site.
    """
    # Where a queued URL was found is no longer known, and the verdict that it got then must stand.
    return not hops.endswith(hop.GUESS) or context in ("json", None) or _USED_BY_PAGES.search(url.path) is not None


def _is_spared(rule: ScopeRule, hops: str) -> bool:
    """A rule that guesses at traps by the look of a URL must not cost a page its images, or a podcast its sound."""
    return rule.reject is not None and not rule.negate and hop.is_part_of_page(hops)


def _limit(rule: ScopeRule, usual: int) -> int:
    return usual if rule.limit is None else rule.limit


def repeats(target: str, allowed: int) -> bool:
    """Whether some run of whole segments stands more than `allowed` times in a row."""
    if not allowed or target.count("/") <= allowed + 1:
        return False
    # The search is quadratic, and a repeating path shows itself long before this many segments.
    segments = target.split("/")[1:-1][:128]
    if len(segments) - len(set(segments)) < allowed:
        return False
    for period in range(1, len(segments) // (allowed + 1) + 1):
        run = 0
        for here, earlier in zip(segments[period:], segments, strict=False):
            run = run + 1 if here == earlier else 0
            if run >= period * allowed:
                return True
    return False
