"""Learning which of a queue's shapes are traps. docs/guides/traps.md gives the method."""

from __future__ import annotations

import dataclasses
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from typing import NamedTuple

from harvester.policy.traps import shapes
from harvester.policy.traps.evidence import PARK_AFTER, SUSPECT_AFTER, Evidence
from harvester.policy.traps.fingerprints import Fingerprints
from harvester.policy.traps.novelty import PLENTY, RICH
from harvester.policy.traps.session_ids import RefetchTally, Sessions, SuspectUrl
from harvester.urls import Url, split
from harvester.urls import hops as hop
from harvester_db.model import Finding, FindingState, PendingUrl, TrapState

GRACE = 40  # The first this many URLs of a queue are not looked at. Most sites have no more.

# The learner keeps facts about URLs as fingerprints of a prefix and the URL, which are stored and must not change.
_HAD_NEWS, _HAD_NO_NEWS, _WAS_A_COPY, _IS_CREDITED = "+", "-", "=", "^"
_LINKED = "linked "  # Before a shape, this names those of its URLs that were found on pages with new content.
_WORDLIKE = "wordlike "  # Before a shape, this names its repeats whose token might as well be a folder's name.
_ITEMS = "items "  # Before a skeleton, this says that its tokens name different things.
_LARGE = 16  # From this many fetched pages on, a shape decides for itself how often its pages are read.
_DOUBTFUL = 10  # After this many barren pages in a row, a shape's unread pages earn their links no credit.
_LONG = 100  # A page with this many new words is long. Such pages cost most to read, and are least in doubt.
_TRIALS = 20
_PROBE_EVERY = 20
_MAX_SHAPES = 400
_CREDITED = 3  # Something new is credited to this many shapes, back along the chain of referrers.


class Referrer(Enum):
    NONE = "found on a page with nothing new"
    SAME_KIND = "found on a page with new content, of its own kind"
    OTHER_KIND = "found on a page with new content, of another kind"
    REPEAT = "the same as a fetched URL but for a token"


class TrapCase(NamedTuple):
    """A URL, as the learner sees it before it is fetched."""

    pending: PendingUrl
    referrer: Referrer
    shapes: tuple[str, ...]
    groups: tuple[str, ...]  # A URL that has groups is judged by them, and not by its shapes.
    tokens: list[shapes.Token]
    may_park: bool = True  # This is False if the URL is looked at only for its depth or for a session id.
    is_deep: bool = False  # How far its links may lead depends on what it has.
    suspect: SuspectUrl | None = None


class TrapVerdict(NamedTuple):
    is_parked: bool  # If false, the URL goes to the back of the queue.
    shape: str


class TrapLearner:
    """Finds the crawler traps of one queue: the URL shapes whose pages have stopped bringing anything new."""

    def __init__(self, queue_id: int, stored: bytes | None = None) -> None:
        self.text, self.facts = Fingerprints(), Fingerprints()  # They are apart so that text cannot push out facts.
        self.sessions = Sessions(self.facts, {})
        self.counters: list[float] = []
        self.is_changed = False
        self.decisions: Mapping[str, str] = {}  # The operator decides for each shape.
        self._queue_id = queue_id
        self._groups: dict[str, Evidence] = {}
        self._findings: dict[str, Finding] = {}
        if stored:
            self._restore(stored)

    def case_of(self, pending: PendingUrl, url: Url) -> TrapCase:
        own, referrer = shapes.of(pending.url), self._referrer(pending)
        tokens = [
            token
            for token in shapes.tokens(url, pending.via, self.facts)
            if not (token.is_number and referrer is Referrer.OTHER_KIND) and _ITEMS + token.skeleton not in self.facts
        ]
        if repeated := next((token for token in tokens if token.skeleton in self.facts), None):
            return TrapCase(pending, Referrer.REPEAT, own, _groups_of_repeats(repeated), tokens)
        usual = shapes.usual(pending.url)
        # Filters make a new shape of each set of parameters.
        wider = [shape for shape in own if shape.endswith(f"?{shapes.ANYTHING}") and referrer is Referrer.SAME_KIND]
        groups = () if referrer is Referrer.NONE else tuple(_LINKED + shape for shape in (usual, *wider))
        return TrapCase(pending, referrer, own, groups, tokens)

    def verdict(self, case: TrapCase, is_at_back: bool) -> TrapVerdict | None:
        """Return None to fetch the URL. Nothing is parked until all else in its queue has been processed."""
        for name, evidence in self._evidence_for(case):
            if evidence.barren >= SUSPECT_AFTER and not self._is_exempt(case):
                if not is_at_back:
                    self._report(name, evidence, evidence.state or FindingState.SUSPECTED)
                    return TrapVerdict(is_parked=False, shape=name)
                if self._is_spent(case, name, evidence) or self._is_confirmed(name):
                    return None if self._is_probe(case, name, evidence) else self._parked(name, evidence)
            if evidence.is_proven or evidence.is_varied:
                break
        return None

    def wants_read(self, case: TrapCase, is_needed: bool = False) -> bool:
        """Count the page as fetched, and say whether to read it. A shape that keeps yielding is read ever less."""
        self.is_changed = True
        groups = self._groups_of(case)
        for evidence in groups.values():
            evidence.fetched += 1
        for token in case.tokens:
            # A page links to another under one session id, or two at most. With more, it is a list.
            if not any(self.facts.add(f"{count} {case.pending.via} {token.skeleton}") for count in (1, 2)):
                self.facts.add(_ITEMS + token.skeleton)
            if not shapes.is_random(token.text):
                self.facts.add(token.text)  # The token is then recognised in the links that keep it.
        # What a session id repeats can be recognised only if it was read the first time.
        firsts = [token for token in case.tokens if self.facts.add(token.skeleton)]
        is_first = case.referrer is not Referrer.REPEAT and any(map(self._has_repeated, firsts))
        large = (evidence for evidence in groups.values() if evidence.fetched >= _LARGE)
        sampled = next(large, None) or [*groups.values()][-1]
        if sampled.skip and not is_first and not is_needed:
            sampled.skip -= 1
            self.credit(self._feeder(case))
            return False
        return True

    def observe(self, case: TrapCase, novelty: int, says_not_found: bool = False, is_redirect: bool = False) -> None:
        href, groups = case.pending.url, self._groups_of(case)
        passes_on = is_redirect and case.referrer is not Referrer.NONE and not case.pending.hops.endswith("RR")
        self.facts.add((_HAD_NEWS if novelty >= PLENTY or passes_on else _HAD_NO_NEWS) + href)
        first_reads = sum(self.facts.add(f"read {token.skeleton}") for token in case.tokens)
        if case.referrer is Referrer.REPEAT and novelty and first_reads:
            return  # The page that this may be a copy of was never read.
        if case.referrer is Referrer.REPEAT and not novelty:
            self.facts.add(_WAS_A_COPY + href)
        is_explained = False
        for name, evidence in groups.items():
            if novelty >= PLENTY:
                self._clear(name, evidence)
                # That real pages link to real ones is no reason to go on with what barren ones link to.
                if case.referrer is Referrer.SAME_KIND and name not in case.groups and evidence.barren >= SUSPECT_AFTER:
                    continue
                # Filters show new things too, until they have shown all that there is.
                evidence.had_plenty(1 + novelty // _LONG if novelty >= RICH and "&" not in href else 0)
            elif novelty:
                evidence.had_little()
            # A trap that is known under a narrower shape says nothing of the site as a whole.
            elif not (is_explained and name == shapes.ANYTHING):
                evidence.had_nothing(href, says_not_found, is_redirect)
                is_explained |= evidence.barren > SUSPECT_AFTER
        if novelty >= PLENTY:
            self.credit(self._feeder(case))
        elif novelty and (via := self._feeder(case)):
            for name in shapes.of(via):
                if not name.endswith(shapes.ANYTHING) and (feeder := self._groups.get(name)):
                    feeder.weak_novelty += 1

    def observe_lead(self, case: TrapCase) -> None:
        """Count a page that only names something new. It is not barren, and yet it proves nothing.

        If it counted as new, two empty shapes that link to each other would keep each other open for ever.
        """
        self.facts.add(_HAD_NO_NEWS + case.pending.url)
        for evidence in self._groups_of(case).values():
            evidence.had_a_lead()

    def credit_links(self, case: TrapCase, links: Iterable[str]) -> None:
        """Where real pages lie among barren ones, a barren one may be the first to link to a real one."""
        evidence = self._groups.get(shapes.usual(href := case.pending.url))
        is_mixed = evidence and 4 * (evidence.read - evidence.new) > evidence.read + 8
        if is_mixed and _HAD_NO_NEWS + href not in self.facts:
            for link in links:
                if shapes.continues(link, href):
                    self.facts.add(_IS_CREDITED + link)

    def credit(self, via: str | None) -> None:
        """Credit a page that led to something new, so that its shape is no trap however little it says itself."""
        for _ in range(_CREDITED):
            if not via:
                return
            tokens = shapes.tokens(split(via), None, self.facts) if _WAS_A_COPY + via in self.facts else ()
            repeats = (name for token in tokens for name in _groups_of_repeats(token))
            for name in (*shapes.of(via)[:-1], _LINKED + shapes.usual(via), *repeats):
                if (evidence := self._groups.get(name)) and (evidence.barren or evidence.leading):
                    self._clear(name, evidence)
                    evidence.led_to_more()
            via = evidence.feeder if (evidence := self._groups.get(shapes.usual(via))) else None

    def is_fruitful(self, href: str) -> bool:
        """Whether URLs of this shape have had or led to new content, and have not stopped doing so."""
        evidence = self._groups.get(shapes.usual(href))
        return evidence is not None and evidence.is_proven and evidence.barren + evidence.leading < _DOUBTFUL

    def is_exhausted(self, href: str) -> bool:
        evidence = self._groups.get(shapes.usual(href))
        return evidence is not None and evidence.barren + evidence.leading >= PARK_AFTER

    @property
    def has_news(self) -> bool:
        return bool(self._findings)

    def trap_state(self) -> TrapState:
        """Return all that has been learned, with the findings that changed since the last call."""
        groups = {name: evidence.as_stored() for name, evidence in self._groups.items()}
        tallies = {name: dataclasses.astuple(tally) for name, tally in self.sessions.tallies.items()}
        head = json.dumps([len(self.text.table), groups, tallies, self.counters]).encode()
        findings, self._findings, self.is_changed = [*self._findings.values()], {}, False
        return TrapState(self._queue_id, zlib.compress(head + b"\n" + self.text.table + self.facts.table, 1), findings)

    def _restore(self, stored: bytes) -> None:
        head, _, tables = zlib.decompress(stored).partition(b"\n")
        size, groups, *rest = json.loads(head)
        tallies, self.counters = rest or ({}, [])  # Earlier releases stored neither.
        self.text, self.facts = Fingerprints(tables[:size]), Fingerprints(tables[size:])
        self._groups = {name: Evidence.from_stored(values) for name, values in groups.items()}
        self.sessions = Sessions(self.facts, {name: RefetchTally(*values) for name, values in tallies.items()})

    def _referrer(self, pending: PendingUrl) -> Referrer:
        via = pending.via
        if not via or hop.length(pending.hops) <= 1 or pending.hops[:-1].endswith(hop.SITEMAP):
            return Referrer.OTHER_KIND
        if _HAD_NEWS + via not in self.facts:
            of_shapes = filter(None, map(self._groups.get, shapes.of(via)[:-1]))
            known = (evidence for evidence in of_shapes if evidence.read >= _DOUBTFUL)
            if _HAD_NO_NEWS + via in self.facts or next(known, Evidence()).barren >= _DOUBTFUL:
                return Referrer.SAME_KIND if _IS_CREDITED + pending.url in self.facts else Referrer.NONE
        return Referrer.SAME_KIND if shapes.continues(pending.url, via) else Referrer.OTHER_KIND

    def _has_repeated(self, token: shapes.Token) -> bool:
        """Whether tokens in that place have led to copies. On most sites they name the pages."""
        evidence = self._groups.get(_groups_of_repeats(token)[-1])
        return evidence is not None and evidence.read > evidence.new

    def _evidence_for(self, case: TrapCase) -> Iterator[tuple[str, Evidence]]:
        for name in case.groups or case.shapes:
            if evidence := self._groups.get(name):
                yield name, evidence

    def _is_exempt(self, case: TrapCase) -> bool:
        names = (*case.shapes[:-1], *(case.groups or case.shapes[-1:]))
        return any(self.decisions.get(plain(name)) == FindingState.RELEASED for name in names)

    def _is_confirmed(self, name: str) -> bool:
        return self.decisions.get(plain(name)) == FindingState.CONFIRMED

    def _is_spent(self, case: TrapCase, name: str, evidence: Evidence) -> bool:
        threshold = evidence.parking_threshold(name)
        if case.referrer is Referrer.OTHER_KIND:
            # Only real pages link to these, so they cannot be endless. Nothing but soft 404s parks them.
            return evidence.not_found >= 2 * threshold
        return evidence.barren >= (threshold + PARK_AFTER if case.referrer is Referrer.SAME_KIND else threshold)

    def _is_probe(self, case: TrapCase, name: str, evidence: Evidence) -> bool:
        """Whether to fetch this URL of a parked shape all the same. Anything new in it brings back the rest."""
        if self._is_confirmed(name):
            return False
        is_repeat = case.referrer is Referrer.REPEAT
        own = self._groups.get(case.groups[0] if is_repeat else case.shapes[0])
        # A site has few programs, but a trap can have any number of shapes.
        if (not own or own.read < 2) and (is_repeat or evidence.trials < _TRIALS):
            evidence.trials += 1
            return True
        evidence.parked += 1
        if case.referrer in (Referrer.OTHER_KIND, Referrer.SAME_KIND):
            return evidence.parked % _PROBE_EVERY == 0
        # Each of these may link to many more, so only the 16th, 32nd, 64th and so on are fetched.
        return evidence.parked >= 16 and evidence.parked.bit_count() == 1

    def _parked(self, name: str, evidence: Evidence) -> TrapVerdict:
        self._report(name, evidence, FindingState.PARKED)
        return TrapVerdict(is_parked=True, shape=plain(name))

    def _groups_of(self, case: TrapCase) -> dict[str, Evidence]:
        if len(self._groups) > _MAX_SHAPES:
            ranked = sorted(self._groups.items(), key=lambda pair: (bool(pair[1].state), pair[1].fetched))
            self._groups = dict(ranked[len(ranked) // 2 :])
        names = case.groups if case.referrer is Referrer.REPEAT else (*case.shapes[:-1], *case.groups, case.shapes[-1])
        groups = {name: self._groups.get(name) or self._groups.setdefault(name, Evidence()) for name in names}
        via, usual = case.pending.via, shapes.usual(case.pending.url)
        if via and usual in groups and len(via) <= 500 and shapes.usual(via) != usual:
            groups[usual].feeder = via
        return groups

    def _feeder(self, case: TrapCase) -> str | None:
        via = case.pending.via
        return via if via and shapes.usual(via) != shapes.usual(case.pending.url) else None

    def _clear(self, name: str, evidence: Evidence) -> None:
        if evidence.state:
            self._report(name, evidence, FindingState.CLEARED)
            evidence.state = None

    def _report(self, name: str, evidence: Evidence, state: FindingState) -> None:
        if evidence.state == state:
            return
        shape, earlier = plain(name), self._findings.get(plain(name))
        evidence.state, self.is_changed = state, True
        self._findings[shape] = Finding(
            shape=shape,
            kind=evidence.kind(shape),
            state=state,
            fetched=evidence.fetched,
            new=evidence.new,
            barren=evidence.barren,
            samples=evidence.samples,
            rule=shapes.pattern(shape, evidence.samples),
            brings_back=state == FindingState.CLEARED or bool(earlier and earlier.brings_back),
        )


def plain(name: str) -> str:
    return name.removeprefix(_LINKED).removeprefix(_WORDLIKE)


def _groups_of_repeats(token: shapes.Token) -> tuple[str, ...]:
    return token.shapes if shapes.is_random(token.text) else tuple(_WORDLIKE + shape for shape in token.shapes)
