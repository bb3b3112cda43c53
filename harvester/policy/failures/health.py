"""What a job knows of one server: the URLs that it answered well, and its answers that may yet prove an outage's.

The latest answers are kept in groups of those that are the same. A group that grows, or that is the last thing the
server says, is a doubt. The crawler settles a doubt with a probe: it asks again for a witness, a URL that was good.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from harvester.policy.failures import answers
from harvester.policy.failures.answers import Answer, AnswerKind

_DOUBTFUL = 3  # This many answers of one kind call for a probe.
_DOUBTFUL_IF_USUAL = 20  # This many do, where such answers have proved to be the pages' own before.
_FREE_PROBES = 6
_ANSWERS_PER_PROBE = 10
_ANSWERS_PER_NEW_WITNESS = 50
_WITNESSES = 3
_SMALL_PAGE_BYTES = 3000
_MAX_GROUPS = 12
_MAX_USUAL = 6
# A page makes the best witness, and a redirect the worst.
_WORTH = {AnswerKind.REDIRECT.value: 0, AnswerKind.FILE.value: 1, AnswerKind.PAGE.value: 2}


class SuspectTry(NamedTuple):
    """One try at a URL, which is undone if its answer proves to be an outage's."""

    url_id: int
    tries: int  # Only earlier tries are counted.
    fetched_at: float | None  # The time is None if the try has no capture.
    is_settled: bool  # The URL will not be tried again of itself.


class Witness(NamedTuple):
    """A URL that was answered well, and that a probe can ask for again."""

    url: str
    via: str | None
    answer: Answer | None  # It is None if the site answered well in the last run, but the details are pruned.

    @property
    def is_page(self) -> bool:
        return self.answer is not None and self.answer.kind == AnswerKind.PAGE

    def is_variant_of(self, other: Answer) -> bool:
        return self.answer is not None and answers.is_variant(self.answer, other)

    def is_confirmed_by(self, now: Answer, doubted: Answer) -> bool:
        """Whether the witness still gives the kind of answer that it gave before. Its content may have changed."""
        if now.is_error or answers.may_be_same(now, doubted):
            return False
        if self.answer is None or self.answer.kind == AnswerKind.REDIRECT:
            return True
        if now.kind == AnswerKind.REDIRECT:
            # A site that has moved keeps each page's path.
            return urlsplit(now.leads_to).path == urlsplit(self.url).path != "/"
        return self.answer.is_dead_end or not now.is_dead_end


class OutageCheck:
    """Weighs what a server's witnesses answer now, one after another, until it is clear whether the server is away."""

    def __init__(self, doubted: Answer) -> None:
        self._doubted = doubted
        self._evidence = 0.0
        self._witness_has_symptom = False  # A witness now gives the doubted answer.

    def add(self, witness: Witness, now: Answer) -> bool | None:
        """Return whether the server is away, or None if the next witness must be asked."""
        if witness.is_confirmed_by(now, self._doubted):
            # A cache often goes on serving the front page while all else is down.
            return None if self._witness_has_symptom and witness.via is None else False
        is_same = answers.may_be_same(now, self._doubted)
        if is_same and now.kind == AnswerKind.TROUBLE:
            return True
        self._evidence += _weight(witness, now, is_same)
        self._witness_has_symptom |= is_same and self._evidence >= 1
        return None

    @property
    def finds_an_outage(self) -> bool:
        """The verdict once no witness is left to ask."""
        return self._evidence >= 1


@dataclass(eq=False)
class AnswerGroup:
    """Recent answers of one server that are all the same, with the tries that got them."""

    answer: Answer
    url: str
    via: str | None
    suspects: list[SuspectTry]
    is_over: bool = False  # Good pages have followed, so the server is not away now, but it may have been.

    @property
    def is_settled(self) -> bool:
        return any(suspect.is_settled for suspect in self.suspects)

    @property
    def is_one_good_answer(self) -> bool:
        return len(self.suspects) == 1 and not self.answer.is_error

    @property
    def is_worth_asking_again(self) -> bool:
        """Trouble is retried anyway, and one page, redirect or broken link is no sign of anything."""
        if self.answer.kind == AnswerKind.TROUBLE:
            return False
        return len(self.suspects) > 1 or (self.answer.kind == AnswerKind.REFUSAL and not self.answer.is_not_found)


@dataclass(eq=False)
class Health:
    """One server's witnesses and recent answers. The names of the fields are stored, and must not change."""

    witnesses: list[Witness] = field(default_factory=list)  # One is from early on, and the others are recent.
    earlier: list[Witness] | None = None  # The witnesses of the harvest's last run are None until they are looked up.
    groups: list[AnswerGroup] = field(default_factory=list)  # The group that grew last comes last.
    usual: list[Answer] = field(default_factory=list)  # These doubtful answers proved to be the pages' own.
    symptom: Answer | None = None  # The outage that is being waited out gives this answer.
    awaited: list[Witness] = field(default_factory=list)  # These witnesses showed that outage.
    failing_since: float | None = None
    answers: int = 0
    probes: int = 0
    pages: int = 0  # Only distinct pages are counted.
    dead_ends: int = 0
    smallest_page: Answer | None = None
    is_smallest_odd: bool = False  # It is clearly smaller than every page before it.
    witnessed_at: int = 0  # The last witness was taken at this count of answers.

    def needs_gist(self, answer: Answer) -> bool:
        """Whether a page's text is worth reading, which costs about as much as finding its links."""
        # Large pages seldom agree in size and markup by chance, so they are read only once they do.
        if answer.size <= _SMALL_PAGE_BYTES and (answer.is_dead_end or self._wants_as_witness(answer)):
            return True
        return any(answers.may_be_same(group.answer, answer) for group in self.groups)

    def is_doubtful(self, answer: Answer) -> bool:
        """Whether a good-looking answer repeats an earlier one in the way that an outage's would."""
        if self.symptom and answers.may_be_same(self.symptom, answer):
            return True
        group = self._group_of(answer)
        if not group or not answers.is_same(group.answer, answer) or self.is_usual(answer):
            return False
        return answer.is_dead_end or len(group.suspects) > 1

    def add(
        self, url: str, via: str | None, answer: Answer, suspect: SuspectTry, now: float, connections: int = 1
    ) -> None:
        self.answers += 1
        self.failing_since = (self.failing_since or now) if answer.kind == AnswerKind.TROUBLE else None
        if group := self._group_of(answer):
            self.groups.remove(group)
            group.suspects.append(suspect)
            if group.answer.gist is None and answer.gist is not None:
                group.answer, group.url, group.via = answer, url, via
        else:
            group = AnswerGroup(answer, url, via, [suspect])
            if not answer.is_error:
                self._add_good(Witness(url, via, answer), answer, connections)
        self.groups.append(group)
        del self.groups[:-_MAX_GROUPS]

    def doubt(self, is_last: bool = False) -> AnswerGroup | None:
        """Return the group that calls for a probe now. `is_last` says that no more requests are about to follow."""
        for group in self.groups:
            if group.is_over or (len(group.suspects) >= _DOUBTFUL and len(group.suspects) >= self._enough(group)):
                return group
        for group in reversed(self.groups) if is_last else ():
            if group.is_settled and self._is_an_odd_ending(group):
                return group
            if group.answer.kind == AnswerKind.PAGE:
                break
        return None

    def witnesses_for(self, group: AnswerGroup) -> list[Witness]:
        """Return this job's URLs that could tell an outage from the group's own errors, the latest page first."""
        found = [witness for witness in reversed(self.witnesses) if _can_tell(witness, group)]
        if self.pages <= 2:
            # An application with one shell for every URL may show a cookie banner in its first answer alone.
            return [witness for witness in found if not witness.is_variant_of(group.answer)]
        return found

    def earlier_witnesses_for(self, group: AnswerGroup) -> list[Witness]:
        """Return the last run's witnesses. The site may have changed since, so they count only in plain cases."""
        found = [witness for witness in self.earlier or () if _can_tell(witness, group)]
        if group.answer.is_error:
            return found
        known = [witness for witness in found if witness.answer]
        if group.answer.kind == AnswerKind.REDIRECT:
            return [] if group.answer.status in (301, 308) else known
        # Only a site that used to have different pages can be said to have lost them.
        return known if len(self.earlier or ()) > 1 else []

    def clear(self, group: AnswerGroup) -> None:
        """Accept the group's answers as its pages' own, and not an outage's."""
        if group in self.groups:
            # The server was there after the single good answers that came before the group, which settles those too.
            place = self.groups.index(group)
            self.groups[: place + 1] = [other for other in self.groups[:place] if not other.is_one_good_answer]
        if group.answer.kind != AnswerKind.TROUBLE and not self.is_usual(group.answer):
            self.usual = [*self.usual, group.answer][-_MAX_USUAL:]

    def take_suspects(self, group: AnswerGroup) -> list[SuspectTry]:
        """Treat the group's answers as an outage's. Return each URL once, as it was before the first such try."""
        others = [other for other in self.groups if other is not group]
        affected = [group, *(other for other in others if other.answer.is_error)]
        self.groups = [other for other in others if other not in affected]
        self.witnesses = [
            witness
            for witness in self.witnesses
            if not (witness.answer and answers.is_same(witness.answer, group.answer))
        ]
        found: dict[int, SuspectTry] = {}
        for suspect in (suspect for other in affected for suspect in other.suspects):
            before = found.get(suspect.url_id, suspect)
            fetched_at = suspect.fetched_at or before.fetched_at
            found[suspect.url_id] = suspect._replace(tries=min(before.tries, suspect.tries), fetched_at=fetched_at)
        return list(found.values())

    def forget(self, witness: Witness) -> None:
        """Drop a witness that stays bad although its server is back."""
        self.witnesses = [other for other in self.witnesses if other != witness]
        self.earlier = self.earlier and [other for other in self.earlier if other != witness]

    @property
    def is_calm(self) -> bool:
        """Whether nothing would be lost if the latest answers were forgotten in a crash."""
        if self.witnessed_at == self.answers or not self.groups:
            return False
        return self.groups[-1].is_one_good_answer and not self.groups[-1].answer.is_dead_end

    def stored(self) -> str:
        groups = [(group.answer, group.url, group.via, group.suspects, group.is_over) for group in self.groups]
        return json.dumps(vars(self) | {"groups": groups}, separators=(",", ":"))

    @classmethod
    def from_stored(cls, text: str) -> Health:
        plain = json.loads(text)
        health = cls(**plain)
        health.witnesses = _witnesses(plain["witnesses"])
        health.awaited = _witnesses(plain["awaited"])
        health.earlier = plain["earlier"] and _witnesses(plain["earlier"])
        health.groups = [
            AnswerGroup(Answer._make(answer), url, via, list(map(SuspectTry._make, suspects)), is_over)
            for answer, url, via, suspects, is_over in plain["groups"]
        ]
        health.usual = list(map(Answer._make, plain["usual"]))
        health.smallest_page = plain["smallest_page"] and Answer._make(plain["smallest_page"])
        health.symptom = plain["symptom"] and Answer._make(plain["symptom"])
        return health

    def _group_of(self, answer: Answer) -> AnswerGroup | None:
        for group in reversed(self.groups):
            if not group.is_over and answers.may_be_same(group.answer, answer):
                return group
        return None

    def _add_good(self, witness: Witness, answer: Answer, connections: int) -> None:
        if answer.kind == AnswerKind.PAGE and not self.is_usual(answer):
            self.pages += 1
            smallest = self.smallest_page
            if smallest is None or answer.size < smallest.size:
                self.smallest_page = answer
                self.is_smallest_odd = self.pages > 2 and not answers.has_same_size(smallest or answer, answer)
        if answer.is_dead_end:
            self.dead_ends += 1
        self._close_groups_before(answer, connections)
        if self._wants_as_witness(answer):
            self.witnessed_at = self.answers
            if not any(other.answer and answers.may_be_same(other.answer, answer) for other in self.witnesses):
                if len(self.witnesses) == _WITNESSES:
                    # The list is in order of worth and then of age. The oldest of the best kind stays.
                    has_worse = _worth(self.witnesses[0]) < _worth(self.witnesses[-1])
                    del self.witnesses[0 if has_worse else 1]
                self.witnesses = sorted([*self.witnesses, witness], key=_worth)

    def _close_groups_before(self, answer: Answer, connections: int) -> None:
        """One good answer proves little: it may be the notice itself, or its picture. Two that differ prove more."""
        previous = max((n for n, group in enumerate(self.groups) if group.answer.kind == answer.kind), default=0)
        # An answer that was already on its way over another connection says nothing of one that overtook it.
        previous = max(previous - (connections - 1), 0)
        # A server's files are often served as usual while its pages are down.
        vouches_for_all = answer.kind == AnswerKind.PAGE or (answer.kind == AnswerKind.FILE and not self.pages)
        kept = []
        for group in self.groups[:previous]:
            is_alone = group.answer.kind == answer.kind and len(group.suspects) == 1
            if not (vouches_for_all or is_alone):
                kept.append(group)
            elif self._may_have_been_an_outage(group):
                group.is_over = True
                kept.append(group)
        self.groups[:previous] = kept

    def _may_have_been_an_outage(self, group: AnswerGroup) -> bool:
        """Real pages come in pairs all the time, under two addresses, and files even more so."""
        answer = group.answer
        is_odd = answer.is_dead_end or answer.kind in (AnswerKind.REFUSAL, AnswerKind.REDIRECT)
        return is_odd and self._can_spare_a_probe and self.is_worth_asking_again(group)

    def is_worth_asking_again(self, group: AnswerGroup) -> bool:
        """A site with broken links of its own can also answer 404 to everything for a moment, which shows as a run."""
        return group.is_worth_asking_again and (len(group.suspects) >= _DOUBTFUL or not self.is_usual(group.answer))

    def _is_an_odd_ending(self, group: AnswerGroup) -> bool:
        """An outage in a chain of pages gives a single bad answer, since that answer links to nothing more."""
        answer = group.answer
        if answer.is_error:
            # A server of files runs dry over and over, as pages elsewhere name more of them.
            return self.pages > 0 or not self.is_usual(answer)
        if self.is_usual(answer):
            return False
        is_smallest = self.is_smallest_odd and answer == self.smallest_page
        if (answer.is_suspicious_as_last or is_smallest) and self._can_spare_a_probe:
            return True
        if answer.kind == AnswerKind.REDIRECT:
            return answer.status not in (301, 308) or len(group.suspects) > 1
        # On a site of two pages it is no surprise that the second leads nowhere.
        is_the_only_dead_end = self.dead_ends == 1 and self.pages != 2
        return answer.is_dead_end and (is_the_only_dead_end or len(group.suspects) > 1)

    def _enough(self, group: AnswerGroup) -> int:
        return _DOUBTFUL if self._can_spare_a_probe and not self.is_usual(group.answer) else _DOUBTFUL_IF_USUAL

    @property
    def _can_spare_a_probe(self) -> bool:
        return self.probes < _FREE_PROBES + self.answers // _ANSWERS_PER_PROBE

    def is_usual(self, answer: Answer) -> bool:
        """The size tells a firewall's 403 from the site's own."""
        return any(answers.may_be_same(own, answer) and answers.has_same_size(own, answer) for own in self.usual)

    def _wants_as_witness(self, answer: Answer) -> bool:
        if len(self.witnesses) < _WITNESSES:
            return True
        gain = _WORTH[answer.kind] - min(map(_worth, self.witnesses))
        return gain > 0 or (gain == 0 and self.answers - self.witnessed_at >= _ANSWERS_PER_NEW_WITNESS)


def _weight(witness: Witness, now: Answer, is_same: bool) -> float:
    """Say how much a witness that has not been confirmed counts for. It takes 1 in all to find an outage."""
    if witness.answer and answers.differs_in_words_alone(witness.answer, now):
        return 0.34  # Only its words have changed, as they do on a wordless page with a tip of the day.
    # A URL with a query may be good for one use only, and a URL that fails in its own way may just be broken.
    may_be_spent = now.kind == AnswerKind.REFUSAL and "?" in witness.url
    return 1.0 if now.kind == AnswerKind.TROUBLE or (is_same and not may_be_spent) else 0.5


def _can_tell(witness: Witness, group: AnswerGroup) -> bool:
    """A parked domain, or an application with one shell for every URL, has no witness that differs."""
    if witness.answer and answers.may_be_same(witness.answer, group.answer):
        return False
    # A page may change, move or be deleted by itself. Only another URL can show that all of them have.
    is_one_url = len({suspect.url_id for suspect in group.suspects}) == 1
    may_be_its_own = group.answer.is_not_found or not group.answer.is_error
    return not (may_be_its_own and is_one_url and witness.url == group.url)


def _worth(witness: Witness) -> int:
    return _WORTH[witness.answer.kind] if witness.answer else 0


def _witnesses(stored: list[tuple[str, str | None, list[object] | None]]) -> list[Witness]:
    return [Witness(url, via, Answer._make(answer) if answer else None) for url, via, answer in stored]
