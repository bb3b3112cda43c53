"""What the gate hides, as conditions for an engine, so that a million captures are counted without judging each.

The rules are read for every search, and so nothing is indexed again when they change. Where a condition cannot say what
the gate would, it only picks the captures in doubt, and the gate is asked. A property test holds the two together.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from harvester.access.gate import Gate, follows_seed
from harvester.access.rules import target_of
from harvester.policy.access import targets
from harvester.postcrawl.search import addresses, records
from harvester.postcrawl.search.conditions import All, Between, Condition, Either, OneOf
from harvester.postcrawl.search.engine import Reader
from harvester_db.access import rules
from harvester_db.archive.entries import Entry
from harvester_db.core.database import Database
from harvester_db.model.access import Rule, RuleKind

_PAGE = 5000


def without_hidden(database: Database, gate: Gate, reader: Reader, matches: Condition) -> Condition:
    """Narrow a condition that already keeps to the files of the gate's audience."""
    in_force = rules.in_force(database)
    binding = [rule for rule in in_force if rule.kind == RuleKind.WITHDRAWAL or not gate.audience.is_checking]
    exact, inexact = list[Rule](), list[Rule]()
    for rule in binding:
        (exact if not (target := target_of(rule)) or addresses.is_exact(target) else inexact).append(rule)
    hidden = [*_hiding(gate, exact)]

    def judge(doubtful: Sequence[Condition], field: str, but_not: Sequence[Condition] = ()) -> None:
        """Ask the gate about one capture for each value of a field, among those that nothing so far hides."""
        if doubtful:
            found = distinct(reader, All([matches, Either(doubtful)], (*hidden, *but_not)), field)
            hidden.append(All([OneOf(field, [value for value, entry in found if not gate.allows(entry)])], but_not))

    judge([*_hiding(gate, inexact)], "place")
    # A revisit is also hidden if its original was withdrawn. The answer is the same for all that have one original.
    partial = [rule for rule in binding if rule.kind == RuleKind.WITHDRAWAL and _is_partial(gate, rule)]
    judge([_covered("addresses", partial)] if partial else [], "original")
    of_rejected, on_other_seeds_sites = _of_rejected_seeds(database, reader, matches)
    judge(on_other_seeds_sites, "place")
    judge(of_rejected, "source", but_not=on_other_seeds_sites)
    return All([matches], hidden)


def distinct(reader: Reader, condition: Condition, field: str) -> Iterator[tuple[int, Entry]]:
    """Yield in order each value that a field has among the matches, with one capture that has it."""
    first = 0
    while found := reader.firsts(All([condition, Between(field, first)]), field, _PAGE):
        yield from ((value, records.entry_of(stored)) for value, stored in found)
        first = found[-1][0] + 1


def _is_partial(gate: Gate, rule: Rule) -> bool:
    return bool(rule.harvest_id or rule.job_id) or gate.period_of(rule) != (None, None)


def _hiding(gate: Gate, some: list[Rule]) -> Iterator[Condition]:
    """Rules that differ only in their addresses make one condition, so thousands cost little more than one."""
    groups = defaultdict[tuple[int | None, int | None, tuple[int | None, int | None]], list[Rule]](list)
    for rule in some:
        groups[rule.harvest_id, rule.job_id, gate.period_of(rule)].append(rule)
    for (harvest_id, job_id, period), group in groups.items():
        reach = [_covered("addresses", group)]
        if embargoes := list(filter(follows_seed, group)):
            reach.append(_covered("seed", embargoes))
        limits: list[Condition] = [] if harvest_id is None else [OneOf("harvest", [harvest_id])]
        limits += [] if job_id is None else [OneOf("job", [job_id])]
        first, beyond = period
        limits += [] if period == (None, None) else [Between("time", first, beyond)]
        yield All(limits if limits and not all(rule.address for rule in group) else [Either(reach), *limits])


def _covered(field: str, some: list[Rule]) -> Condition:
    targets = tuple(filter(None, map(target_of, some)))
    return addresses.covered(field, targets) if len(targets) == len(some) else Between("place", 0)


def _of_rejected_seeds(
    database: Database, reader: Reader, matches: Condition
) -> tuple[list[Condition], list[Condition]]:
    """Return what rejected seeds led to, and the part of it that lies below the address of another seed."""
    found, shared = list[Condition](), list[Condition]()
    if not (jobs := rules.jobs_with_rejections(database)):
        return found, shared
    for job in reader.counts(All([matches, OneOf("job", jobs)]), {"job": len(jobs)})["job"]:
        rejected = rules.rejected_seeds(database, job)
        sources = OneOf("source", [records.source(seed, job, is_it) for seed in rejected for is_it in (False, True)])
        if rejected and reader.firsts(All([matches, sources]), "source", 1):
            others = {
                targets.keys_of(url)[1] for url, seed in rules.seed_addresses(database, job) if seed not in rejected
            }
            found.append(sources)
            shared.append(
                All([sources, addresses.within("key", chain.from_iterable(map(targets.at_or_below, others)))])
            )
    return found, shared
