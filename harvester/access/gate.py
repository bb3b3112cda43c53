"""The one place that decides whether a capture may be shown. Every way out of the archive asks here.

Search also puts these decisions to its engine, in `postcrawl.search.hiding`, and a test holds the two together.
"""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from harvester.access.rules import target_of
from harvester.policy.access import targets
from harvester.policy.access.targets import Target
from harvester.urls.canonical import short_hash
from harvester.urls.index_keys import pywb_key
from harvester_db.access import rules
from harvester_db.archive import entries, stored_files
from harvester_db.archive.entries import Entry
from harvester_db.archive.stored_files import StoredFile
from harvester_db.core.database import Database
from harvester_db.model.access import Rule, RuleKind

_REMEMBERED = 10_000
# A job fetches these once for all its seeds, and they hold nothing that a seed would be rejected for.
_SHARED_TYPES = ("css", "javascript", "ecmascript", "font")


class Hidden(StrEnum):
    """Why a capture is not shown."""

    WITHDRAWN = "withdrawn"
    EMBARGOED = "embargoed"
    REJECTED = "rejected"
    CLOSED = "closed"  # It is outside the harvests or the job that this audience is given.


@dataclass(frozen=True)
class Audience:
    """What someone is given, before the rules. By default it is the whole archive, less test runs."""

    harvest_ids: frozenset[int] | None = None
    job_id: int | None = None  # This job and its patches alone. It is not itself a patch, and may be a test.
    is_checking: bool = False  # A curator who checks a job sees what is embargoed or rejected, but no withdrawal.
    has_tests: bool = False

    def includes(self, file: StoredFile) -> bool:
        if self.harvest_ids is not None and file.harvest_id not in self.harvest_ids:
            return False
        return (self.has_tests or not file.is_test) if self.job_id is None else file.main_job_id == self.job_id


def follows_seed(rule: Rule) -> bool:
    """Tell whether a rule also hides whatever was found from a seed that it covers."""
    return rule.kind == RuleKind.EMBARGO and bool(rule.address and (rule.harvest_id or rule.job_id))


def is_shared_by_seeds(entry: Entry) -> bool:
    return any(word in entry.media_type for word in _SHARED_TYPES)


class Gate:
    """Applies the rules for one request or one export. It remembers what it has read, so do not keep it."""

    def __init__(self, database: Database, audience: Audience) -> None:
        self.audience, self.now, self._database = audience, time.time(), database
        remembered = functools.lru_cache(_REMEMBERED)
        self.file = remembered(functools.partial(stored_files.get, database))
        self._seed_url = remembered(functools.partial(rules.seed_url, database))
        self._rejected_seeds = remembered(functools.partial(rules.rejected_seeds, database))
        self._has_seed_embargoes = remembered(functools.partial(rules.has_seed_embargoes, database))
        self._sharing_a_site = remembered(self._read_sharing)
        self._seeds_of_host = remembered(self._read_seeds)
        self._rules_of_host = remembered(self._read_rules)

    def allows(self, entry: Entry) -> bool:
        return self.why_hidden(entry) is None

    def why_hidden(self, entry: Entry) -> Hidden | None:
        file = self.file(entry.file_id)
        if not (file and self.audience.includes(file)):
            return Hidden.CLOSED
        kinds = {rule.kind for rule in self._hiding(entry, file)} if self._has_rules else set()
        if RuleKind.WITHDRAWAL in kinds:
            return Hidden.WITHDRAWN
        if self.audience.is_checking:
            return None
        if kinds:
            return Hidden.EMBARGOED
        return Hidden.REJECTED if self._is_rejected(entry, file) else None

    def is_hidden_by(self, rule: Rule, entry: Entry) -> bool:
        file = self.file(entry.file_id)
        return file is not None and any(found.id == rule.id for found in self._hiding(entry, file))

    def may_hide(self, file: StoredFile) -> bool:
        """Tell whether any record of the file could be hidden. This needs none of its entries."""
        if self._has_rules or not self.audience.includes(file):
            return True
        return not self.audience.is_checking and bool(self._rejected_seeds(file.main_job_id))

    def withdraws(self, url: str, captured_at: float) -> bool:
        """Apply the withdrawals to what has no entry, such as a capture in a file that is still open."""
        found = (rule for rule in self._covering(url) if rule.kind == RuleKind.WITHDRAWAL) if self._has_rules else ()
        return any(self._has_time(rule, int(captured_at)) for rule in found)

    def period_of(self, rule: Rule) -> tuple[int | None, int | None]:
        """Return the first second whose captures a rule now hides, and the first beyond. Either may be open."""
        starts = [] if rule.since is None else [int(rule.since)]
        starts += [] if rule.seconds is None else [math.floor(self.now - rule.seconds) + 1]
        return max(starts, default=None), None if rule.until is None else math.ceil(rule.until)

    @functools.cached_property
    def withdrawn(self) -> list[Target]:
        """The targets of all withdrawals in force."""
        found = rules.in_force(self._database) if self._has_rules else []
        return [target for rule in found if rule.kind == RuleKind.WITHDRAWAL and (target := target_of(rule))]

    @functools.cached_property
    def _has_rules(self) -> bool:
        return rules.has_any(self._database)

    def _hiding(self, entry: Entry, file: StoredFile) -> Iterator[Rule]:
        # A revisit shows its original's content, so the rules of both URLs apply.
        for url in filter(None, (entry.url, entry.refers_to)):
            yield from (rule for rule in self._covering(url) if self._applies(rule, entry.time, file))
        if entry.is_revisit:
            yield from self._withdrawing_original(entry)
        # A seed's embargo also covers where it redirects to, and what its pages embed from other hosts.
        if self._has_seed_embargoes(file.harvest_id, file.main_job_id) and (seed := self._seed_url(entry.seed_id)):
            embargoes = filter(follows_seed, self._covering(seed))
            yield from (rule for rule in embargoes if self._applies(rule, entry.time, file))

    def _withdrawing_original(self, revisit: Entry) -> Iterator[Rule]:
        """What was withdrawn for some dates must not come back as a later, unchanged capture."""
        url = revisit.refers_to or revisit.url
        if withdrawals := [rule for rule in self._covering(url) if rule.kind == RuleKind.WITHDRAWAL]:
            # The answer to a POST has a key of its own.
            for key in {pywb_key(url)[: entries.MAX_KEY], *([revisit.key] if revisit.request else [])}:
                for original in entries.originals(self._database, key, revisit.digest):
                    if file := self.file(original.file_id):
                        yield from (rule for rule in withdrawals if self._applies(rule, original.time, file))
            # An original that only the dedup index knows is in no harvest or job.
            general = [rule for rule in withdrawals if not (rule.harvest_id or rule.job_id)]
            for captured_at in rules.times_in_dedup_index(self._database, short_hash(url), revisit.digest):
                yield from (rule for rule in general if self._has_time(rule, int(captured_at)))

    def _covering(self, url: str) -> list[Rule]:
        found = self._rules_of_host(targets.host_of(pywb_key(url)))
        return [rule for rule, target in found if target is None or target.covers(url)]

    def _read_rules(self, host: str) -> list[tuple[Rule, Target | None]]:
        found = rules.in_force(self._database, ["", *targets.host_and_parents(host)])
        return [(rule, target_of(rule)) for rule in found]

    def _applies(self, rule: Rule, captured_at: int, file: StoredFile) -> bool:
        is_its = rule.harvest_id in (None, file.harvest_id) and rule.job_id in (None, file.main_job_id)
        return is_its and self._has_time(rule, captured_at)

    def _has_time(self, rule: Rule, captured_at: int) -> bool:
        first, beyond = self.period_of(rule)
        return (first is None or captured_at >= first) and (beyond is None or captured_at < beyond)

    def _is_rejected(self, entry: Entry, file: StoredFile) -> bool:
        rejected = self._rejected_seeds(file.main_job_id)
        if not rejected or is_shared_by_seeds(entry):
            return False
        if (seed := self._seed_url(entry.seed_id)) not in rejected:
            return False
        if entry.url == seed:
            return True
        # Of two seeds that redirect to one site, either may be credited with all of it.
        return seed not in self._sharing_a_site(file.main_job_id) and self._nearest_seeds(entry, file) <= rejected

    def _nearest_seeds(self, entry: Entry, file: StoredFile) -> set[str]:
        """Return the seeds whose address the capture lies nearest below. It is theirs, whoever reached it first."""
        by_key = self._seeds_of_host(file.main_job_id, targets.host_of(entry.key))
        return next((by_key[key] for key in targets.at_or_above(entry.key) if key in by_key), set())

    def _read_seeds(self, job_id: int, host: str) -> dict[str, set[str]]:
        by_key = dict[str, set[str]]()
        for address, seed in rules.seed_addresses(self._database, job_id, ".".join(reversed(host.split(",")))):
            by_key.setdefault(targets.keys_of(address)[1], set()).add(seed)
        return by_key

    def _read_sharing(self, job_id: int) -> set[str]:
        return rules.seeds_of_shared_sites(self._database, job_id, self._rejected_seeds(job_id))
