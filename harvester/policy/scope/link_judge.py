"""From links to candidates: each with its hop path, its queue, its already-seen key and the scope's verdict."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from harvester import plugins, urls
from harvester.policy.ordering.selection import SEGMENTS, URGENT, Selection
from harvester.policy.plugin_faults import Faults
from harvester.policy.scope.overlays import Overlays
from harvester.policy.scope.scope import Scope
from harvester.policy.scope.seed_scope import SeedScopes, other_spellings
from harvester.template.builtin import BuiltinLists
from harvester.template.model import Template
from harvester.urls import hops as hop
from harvester.urls.canonical import key_of, seen_key, sessionless
from harvester.urls.domains import registered_domain
from harvester.urls.patterns import Patterns
from harvester.urls.statuses import Status
from harvester_db.model import RANK, Candidate, JobSeed, PartKind, PendingUrl, StreamPart, Trail

NOFOLLOW = "nofollow"
_REFUSED = "refused"  # This is cached for a refusal that may depend on the referring page, so the URL is judged again.
_UNUSABLE = int(Status.UNUSABLE_URL)
_REMEMBERED = 2_000_000  # Each of the cache's two generations holds this many bytes of URLs.
_SURPLUS_REMEMBERED = 10_000  # This many of one page's surplus links are cached.


class LinkJudge:
    """Decides for each link whether it is in scope, which queue it joins, and where in that queue."""

    def __init__(self, template: Template, lists: BuiltinLists) -> None:
        self.overlays, self._seed_scopes, self._lists = Overlays(template), SeedScopes(), lists
        self.faults = Faults()
        self.scope = Scope(template.scope, lists, self._seed_scopes, self.faults)
        self.selection = Selection(template.frontier, self.faults)
        # These two go by identity, since hashing the settings for each link is slow. The overlays keep them alive.
        self._scopes = {id(template.scope): self.scope}
        self._boosts: dict[int, list[tuple[int, Patterns]]] = {}
        self._by_host = template.frontier.queue_by == "host"
        # A refusal holds for every later link by the same hops, unless it depends on the page or the element.
        self._remembers_refusals = not template.scope.skip_types and not any(
            rule.of != "url" or rule.types or not plugins.is_built_in("scope_rules", rule.condition)
            for rule in template.scope.rules
        )
        self._rules = frozenset(template.frontier.canonicalise)
        self._keeps_dates = template.dedup.only_new  # No other setting uses a link's date.
        self._by_seed = template.frontier.queue_by == "seed"
        self._seed_domains: set[str] = set()
        self._guessed: dict[int, str] = {}
        self._cache, self._surplus = _VerdictCache(), _VerdictCache()
        self._is_alike_on_a_host = not (template.sites or template.frontier.priorities)

    def add_seed(self, seed: JobSeed) -> None:
        self._widen(urls.split(seed.url))
        if seed.scheme_guessed:
            self._guessed[seed.id] = seed.url

    def of_seed(self, seed: JobSeed) -> Candidate:
        url = urls.split(seed.url)
        template = self.overlays.of(url)
        refusal = self.scope_of(template).refusal(url, "")
        status = int(Status.OUT_OF_SCOPE) if refusal else None
        key, queue = seen_key(url, self._rules), url.host if self._by_host else registered_domain(url.host)
        return Candidate(key, url.href, queue, None, seed.id, "", 0, self._priority(template, url, ""), refusal, status)

    def key_of(self, href: str) -> bytes:
        return seen_key(urls.split(href), self._rules)

    def sessionless_key_of(self, href: str) -> bytes:
        return key_of(sessionless(urls.split(href), self._rules))

    def scope_of(self, template: Template) -> Scope:
        """Return the scope of a template that came from `overlays`."""
        if id(template.scope) not in self._scopes:
            self._scopes[id(template.scope)] = Scope(template.scope, self._lists, self._seed_scopes, self.faults)
        return self._scopes[id(template.scope)]

    def of_links(
        self, source: PendingUrl, queue: str, links: Iterable[hop.Link], nofollow: bool = False, remember: bool = True
    ) -> list[Candidate]:
        """Judge a page's links, leaving out most of those that the database already has by as good a hop path.

        With `remember`, the caller must see that the candidates are committed no later than any that are judged next.
        """
        found, cache, robots = [], self._cache, self.overlays.of(urls.split(source.url)).robots
        obeys = robots.policy == "obey" and robots.nofollow
        paths: dict[str, tuple[str, int]] = {}
        for link in links:
            if link.hop not in paths:
                hop_path = hop.extended(source.hops, link.hop)
                paths[link.hop] = (hop_path, hop.cost(hop_path))
            hops, cost = paths[link.hop]
            is_dated = self._keeps_dates and link.modified is not None
            known = None if is_dated else cache.get(link.url)
            if known == hops or (isinstance(known, int) and known <= cost):
                continue
            is_nofollow = obeys and ((link.nofollow and robots.rel_nofollow) or (nofollow and link.hop == hop.LINK))
            if is_nofollow and known is not None:
                continue
            try:
                candidate = self._judge(source, queue, urls.split(link.url), hops, is_nofollow, link.context)
            except Exception as error:
                # Raising would lose the links before this one, which are cached and would never be offered again.
                self.faults.add("judging a link", link.url, error, "such links are left out")
                continue
            if is_dated:
                candidate = candidate._replace(modified=link.modified)
            if link.hop == hop.NEXT:
                candidate = candidate._replace(priority=candidate.priority // RANK * RANK + URGENT)
            if remember and not candidate.refusal:
                cache.put(link.url, cost)
            elif remember and not isinstance(known, int):
                cache.put(link.url, NOFOLLOW if is_nofollow else hops if self._remembers_refusals else _REFUSED)
            if known is None or not candidate.refusal:
                found.append(candidate)
        return found

    def places(
        self, source: PendingUrl, queue: str, links: Iterable[hop.Link], kinds: Collection[str]
    ) -> Iterator[tuple[hop.Link, tuple[int, str] | None]]:
        """Give the new links with these hops the priority and the queue that they would get, without judging them.

        Those that are stored or surplus already are left out. Any other link comes with None.
        """
        paths = {kind: hop.extended(source.hops, kind) for kind in kinds}
        costs = {kind: hop.cost(hops) for kind, hops in paths.items()}
        robots = self.overlays.of(urls.split(source.url)).robots
        obeys_nofollow = robots.policy == "obey" and robots.nofollow and robots.rel_nofollow
        origin, last_hop, place = "", "", None
        for link in links:
            if link.hop not in paths:
                yield link, None
                continue
            if not (self._keeps_dates and link.modified is not None):
                known, cost = self._cache.get(link.url), costs[link.hop]
                if known == paths[link.hop] or (isinstance(known, int) and known <= cost):
                    continue
                if isinstance(waiting := self._surplus.get(link.url), int) and waiting <= cost:
                    continue
            if not (self._is_alike_on_a_host and link.hop == last_hop and link.url.startswith(origin)):
                url = urls.split(link.url)
                priority = self._priority(self.overlays.of(url), url, paths[link.hop])
                origin, last_hop, place = f"{url.origin}/", link.hop, (priority, self.queue_of(url.host, queue))
            yield link, None if link.nofollow and obeys_nofollow else place

    def note_surplus(self, source: PendingUrl, links: Sequence[hop.Link]) -> None:
        """Remember links that are set aside, so that a menu is set aside once and not with every page."""
        costs = {kind: hop.cost(hop.extended(source.hops, kind)) for kind in (hop.LINK, hop.SITEMAP, hop.EMBED)}
        for link in links[:_SURPLUS_REMEMBERED]:
            self._surplus.put(link.url, costs[link.hop])

    def queue_of(self, host: str, found_in: str) -> str:
        domain = host if self._by_host else registered_domain(host)
        return domain if not self._by_seed or domain in self._seed_domains else found_in

    def is_known_to_be_deep(self, href: str) -> bool:
        """Whether the URL has lately been accepted, by no shorter route than two links, and is no seed."""
        cost = self._cache.get(href)
        is_deep = isinstance(cost, int) and cost >= hop.cost(2 * hop.LINK)
        return is_deep and not self.scope.seed_scope.is_seed(urls.split(href))

    def of_redirect(self, source: PendingUrl, queue: str, target: str, set_cookie: bool) -> tuple[Candidate, bool]:
        """Return the redirect's candidate, and whether its target has become a seed."""
        url, seed_scope = urls.split(target), self.scope.seed_scope
        promoted = (
            not hop.length(source.hops)
            and _unusable(url) is None
            and not seed_scope.is_seed(url)
            and self.scope.widens_to(url, urls.split(source.url))
        )
        if promoted:
            self._widen(url)
        candidate = self._judge(source, queue, url, source.hops + hop.REDIRECT)
        trail = Trail(source.trail)
        trail.add_redirect(source.url, set_cookie)
        came_back = candidate.key in map(self.key_of, trail.urls)
        # With a session id or a cookie gained on the way, the same page may now give its real content.
        if came_back and (target not in trail.urls or (trail.has_set_cookie and target != source.url)):
            candidate = candidate._replace(key=second_key(target))
        return candidate._replace(trail=trail.stored, modified=source.modified), promoted

    def of_part(self, source: PendingUrl, queue: str, href: str, part: StreamPart) -> Candidate:
        """Judge a URL that a stream's manifest lists."""
        url, listing = urls.split(href), Trail(source.trail).part
        if listing and part.kind == PartKind.PLAYLIST:
            # Only a first manifest lists playlists for free, or a chain of them could go on for ever.
            return self._judge(source, queue, url, source.hops + hop.EMBED)
        found = self._judge(source, queue, url, hop.of_stream(source.hops))
        if part.kind == PartKind.OTHER:
            return found._replace(queue=queue, refusal=PartKind.OTHER.value, distinct_limits=())
        size = part.size or round(part.seconds * listing.size if listing else 0)
        part = part._replace(stream=listing.stream if listing else source.id, size=size)
        place = 0 if part.kind == PartKind.PLAYLIST else SEGMENTS
        return found._replace(priority=found.priority // RANK * RANK + place, trail=part.flag)

    def of_request(self, source: PendingUrl, queue: str, link: hop.Link) -> Candidate:
        """Judge a browser's request. It needs a verdict even if its URL has been met before."""
        return self._judge(source, queue, urls.split(link.url), source.hops + link.hop, context=link.context)

    def judge_again(self, parent_id: int, parent: Candidate, href: str, last_hop: str) -> Candidate:
        """Judge a stored link again, because a better hop path to its page has been found."""
        source = PendingUrl(parent_id, 0, parent.url, None, parent.seed_id, parent.hops, parent.cost, 0, 0, None)
        return self._judge(source, parent.queue, urls.split(href), parent.hops + last_hop)

    def next_spelling(self, source: PendingUrl) -> Candidate | None:
        """Return the next variant to try (https, www), if `source` is a seed without a scheme and has not answered."""
        first = None if source.hops else self._guessed.get(source.seed_id)
        spellings = [first, *other_spellings(urls.split(first))] if first else []
        if source.url not in spellings[:-1]:
            return None
        url = urls.split(spellings[spellings.index(source.url) + 1])
        self._widen(url)
        candidate = self.of_seed(JobSeed(source.seed_id, url.href, False, None))
        if candidate.key in map(self.key_of, spellings[: spellings.index(url.href)]):
            return candidate._replace(key=second_key(url.href))
        return candidate

    def _widen(self, seed: urls.Url) -> None:
        self._seed_scopes.add(seed)
        if self._by_seed:
            self._seed_domains.add(registered_domain(seed.host))
        self._cache.forget()

    def _judge(
        self, source: PendingUrl, queue: str, url: urls.Url, hops: str, is_nofollow: bool = False, context: str = ""
    ) -> Candidate:
        unusable, template = _unusable(url), self.overlays.of(url)
        scope, home = self.scope_of(template), queue
        refusal = unusable or scope.refusal(url, hops, source.url, context) or (NOFOLLOW if is_nofollow else None)
        # A refused URL stays with the queue that found it, so that the whole web does not get a queue each.
        if not refusal:
            queue = self.queue_of(url.host, queue)
        key, href, status = seen_key(url, self._rules), url.href[: urls.MAX_LENGTH], _UNUSABLE if unusable else None
        cost, priority = hop.cost(hops), self._priority(template, url, hops)
        candidate = Candidate(key, href, queue, source.id, source.seed_id, hops, cost, priority, refusal, status)
        if scope.filters.has_distinct_limits and not refusal:
            return candidate._replace(distinct_limits=scope.filters.distinct_limits(url, hops, home))
        return candidate

    def _priority(self, template: Template, url: urls.Url, hops: str) -> int:
        priorities = template.frontier.priorities
        if not priorities:
            return self.selection.of_route(hops)
        if id(priorities) not in self._boosts:
            levels = {entry.priority for entry in priorities}
            self._boosts[id(priorities)] = [
                (level, Patterns(entry.pattern for entry in priorities if entry.priority == level)) for level in levels
            ]
        boost = sum(level for level, patterns in self._boosts[id(priorities)] if patterns.first_match(url.href))
        return self.selection.of_route(hops) - boost * RANK


def second_key(href: str) -> bytes:
    """Return another key for a URL that must be fetched although its own key is taken."""
    return key_of(f"{href} again")


def _unusable(url: urls.Url) -> str | None:
    if not url.href.startswith(urls.HARVESTED_SCHEMES):
        return "unsupported-scheme"
    return "too-long" if len(url.href) > urls.MAX_LENGTH or len(url.host) > urls.MAX_HOST else None


class _VerdictCache:
    """Remembers, for recent URLs, the cost of the hop path that was accepted or the hop path that was refused."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._young: dict[str, int | str] = {}
        self._old: dict[str, int | str] = {}
        self._size = 0

    def get(self, url: str) -> int | str | None:
        known = self._young.get(url)
        if known is None and (known := self._old.get(url)) is not None:
            self.put(url, known)
        return known

    def put(self, url: str, verdict: int | str) -> None:
        self._young[url] = verdict
        self._size += len(url) + 80
        if self._size > _REMEMBERED:
            self._young, self._old, self._size = {}, self._young, 0
