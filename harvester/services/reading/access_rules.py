"""Withdrawing captures, and opening harvests to visitors."""

import itertools
import re
from collections.abc import Sequence

from pydantic import Field
from typing_extensions import TypedDict

from harvester.access import rules as access
from harvester.access.gate import Audience
from harvester.access.rules import RuleData
from harvester.errors import HarvesterError, InputError, NotFound
from harvester.formatting import counted, iso_time, iso_to_second, one_line, readable_time
from harvester.planning.jobs import restraints
from harvester.policy.access import networks
from harvester.policy.access.targets import Target
from harvester.postcrawl.index.view import Selection
from harvester.services.caller import Caller
from harvester.services.common import EVERYTHING, Id, Name, Page, Paging, Request, Text
from harvester.services.planning.harvests import named
from harvester.services.reading.captures import Reach, selection_of, view_for
from harvester_db.access import openings, rules
from harvester_db.archive import stored_files
from harvester_db.model.access import Match, Rule, RuleKind
from harvester_db.planning import harvests

_MOST_COUNTED = 200_000
_LAST_MOMENT = 250_000_000_000  # This is in the year 9892, and so can be written in every time zone.


class Withdrawal(Request):
    address: Text = Field(description="Such as example.org/news/. With *. before it, it is a domain")
    reason: str
    match: Reach = "prefix"
    since: Text = Field("", description="Only what was captured on this day or later")
    until: Text = Field("", description="Only what was captured on this day or earlier")
    expires: Text = Field("", description="A duration such as 30d, or its last day. By default it lasts until lifted")


class Lifting(Request):
    reason: str = ""


class Audiences(Request):
    networks: list[Name] = Field([], max_length=100, description="Addresses, or networks such as 192.0.2.0/24")
    everyone: bool = False
    reason: str = ""


class ListedRule(RuleData):
    """An embargo has a `harvest` or a `job`, and no `address` if it is on all of that."""

    harvest: str | None
    hides: str


class Withdrawn(ListedRule):
    """`captures` and `urls` count what it hides now, apart from unchanged copies under other URLs.

    If `counted_all` is false there may be more.
    """

    captures: int
    urls: int
    counted_all: bool


class Opening(TypedDict):
    """`network` may be the word "everyone"."""

    harvest: str
    network: str
    reason: str
    by: str
    made: str


def withdraw(caller: Caller, given: Withdrawal) -> Withdrawn:
    """Hide the captures of a URL, a prefix or a domain from everyone, at once. Nothing is deleted."""
    target = Target.read(given.address, Match(given.match))
    if target.match == Match.URL and given.address.strip().endswith("*"):
        raise InputError("an address that ends in * is a prefix, and not one URL")
    if not (reason := restraints.note_of(given.reason, "reason")):
        raise InputError("reason: say why, for whoever finds this later")
    dates = selection_of(caller, since=given.since, until=given.until)
    since, until = (None if at is None else min(max(at, 0), _LAST_MOMENT) for at in (dates.since, dates.until))
    if re.fullmatch(r"[0-9.]+", given.expires.strip()):  # As seconds, a year such as 2030 would end within the hour.
        raise InputError("expires: give a whole date, or a time with its unit, such as 30d")
    expires_at = restraints.expiry(given.expires, caller.zone) if given.expires.strip() else None
    terms = Rule(RuleKind.WITHDRAWAL, target.address, target.match, reason, caller.name, None, since, until)
    with caller.database.editing():
        [rule] = access.add(caller.database, [terms._replace(expires_at=expires_at)])
        # An entry is cut to a length, which a long address must not use up.
        caller.did(f"withdrew {one_line(_in_words(rule, None), 400)}, as rule {rule.id} ({reason})")
    captures, urls, counted_all = _count(caller, rule, target)
    return {**_listed(rule, None), "captures": captures, "urls": urls, "counted_all": counted_all}


def withdraw_site(caller: Caller, site: str, reason: str, expires: str) -> Withdrawn:
    """Withdraw what a block of this site would reach. Rules disregard www, so its sibling hosts must be spared."""
    name = restraints.site_name(site)
    match: Reach = "prefix" if re.match(r"www\d*\.", name) else "domain"
    return withdraw(caller, Withdrawal(address=name, match=match, reason=reason, expires=expires[:100]))


def effect_of(made: Withdrawn) -> str:
    if made["counted_all"] and not made["captures"]:
        return "It hides no capture so far; check its address and dates"
    at_least = "" if made["counted_all"] else "at least "
    return f"It hides {at_least}{counted(made['captures'], 'capture')} of {counted(made['urls'], 'URL')}"


def list_rules(caller: Caller, ended: bool = False, paging: Paging = EVERYTHING) -> Page[ListedRule]:
    """List the withdrawals and then the embargoes, the newest first; with `ended`, also those that hide no more."""
    found = rules.every(caller.database) if ended else rules.in_force(caller.database)
    page = paging.by_position(sorted(found, key=lambda rule: (rule.kind != RuleKind.WITHDRAWAL, -rule.id)))
    names = {number: _harvest_name(caller, number) for number in {rule.harvest_id for rule in page.items}}
    return Page([_listed(rule, names[rule.harvest_id]) for rule in page.items], page.next)


def withdrawals_on(caller: Caller, address: str) -> list[ListedRule]:
    """Return the withdrawals in force that have this very address, in any spelling."""
    key = Target.read(address, Match.PREFIX).key
    return [_listed(rule, None) for rule, target in _withdrawals(caller) if target.key == key]


def withdrawals_in(caller: Caller, site: str) -> list[ListedRule]:
    """Return the withdrawals in force that reach any of a domain."""
    domain = Target.read(site, Match.DOMAIN)
    return [
        _listed(rule, None)
        for rule, target in _withdrawals(caller)
        if domain.has_key(target.key) or target.has_key(domain.key)
    ]


def lift_rule(caller: Caller, rule: Id, given: Lifting | None = None) -> ListedRule:
    """End a withdrawal. What other rules hide stays hidden."""
    if not (found := rules.get(caller.database, rule)):
        raise NotFound(f"there is no access rule {rule}")
    if found.kind != RuleKind.WITHDRAWAL:
        raise InputError(f"rule {rule} is an embargo; change it in the description of its harvest, seed or job")
    reason = restraints.note_of(given.reason, "reason") if given else ""
    with caller.database.editing():
        if not rules.lift(caller.database, [rule]):
            raise InputError(f"rule {rule} has been lifted already")
        caller.did(f"lifted rule {rule}, which withdrew {one_line(_in_words(found, None), 400)}{_because(reason)}")
    return _listed(rules.get(caller.database, rule) or found, None)


def list_openings(caller: Caller, paging: Paging = EVERYTHING) -> Page[Opening]:
    """List which harvests can be read without an account, and from where."""
    return paging.by_position(map(_opening, openings.every(caller.database)))


def open_harvest(caller: Caller, name: Name, given: Audiences) -> Page[Opening]:
    """Let visitors from these networks find and replay a harvest. The answer has all that it is now open to."""
    harvest = named(caller, name, or_deleted=True)
    wanted = sorted({*map(networks.read, given.networks), *([networks.EVERYONE] if given.everyone else [])})
    if not wanted:
        raise InputError("say whom to open it to: some networks, or everyone")
    reason = restraints.note_of(given.reason, "reason")
    with caller.database.editing():
        openings.add(caller.database, harvest.id, wanted, reason, caller.name)
        caller.did(f"opened the harvest {harvest.name} to {', '.join(wanted)}{_because(reason)}")
    return _openings_of(caller, harvest.id)


def close_harvest(caller: Caller, name: Name, network: Sequence[Name] = ()) -> Page[Opening]:
    """End a harvest's openings to these networks, or to "everyone"; by default all. The answer has those that stay."""
    harvest = named(caller, name, or_deleted=True)
    standing = [opening["network"] for opening in _openings_of(caller, harvest.id).items]
    ended = [typed if typed == networks.EVERYONE else networks.read(typed) for typed in network] or standing
    if not standing:
        raise InputError(f"{harvest.name} is not open to any visitor")
    if unknown := [typed for typed in ended if typed not in standing]:
        raise InputError(f"{harvest.name} has no opening to {unknown[0]}; it is open to {', '.join(standing)}")
    with caller.database.editing():
        openings.remove(caller.database, harvest.id, ended)
        caller.did(f"closed the harvest {harvest.name} to {', '.join(ended)}")
    return _openings_of(caller, harvest.id)


def _count(caller: Caller, rule: Rule, target: Target) -> tuple[int, int, bool]:
    """The rule holds by now, so a failure to count must not look like a failure to withdraw."""
    try:
        view = view_for(caller, Audience())
    except HarvesterError as error:
        caller.warn(f"its captures cannot be counted: {error}")
        return 0, 0, False
    captures, urls, found = 0, set[str](), view.standing(Selection(target.widened))
    for entry in itertools.islice(found, _MOST_COUNTED):
        if view.gate.is_hidden_by(rule, entry):
            captures += 1
            urls.add(entry.url)
    return captures, len(urls), next(found, None) is None and not stored_files.due(caller.database)


def _withdrawals(caller: Caller) -> list[tuple[Rule, Target]]:
    found = (rule for rule in rules.in_force(caller.database) if rule.kind == RuleKind.WITHDRAWAL)
    return [(rule, target) for rule in found if (target := access.target_of(rule))]


def _listed(rule: Rule, harvest: str | None) -> ListedRule:
    return {**access.as_data(rule), "harvest": harvest, "hides": _in_words(rule, harvest)}


def _in_words(rule: Rule, harvest: str | None) -> str:
    reach = {Match.URL: "the URL", Match.PREFIX: "all that begins with", Match.DOMAIN: "the domain"}[Match(rule.match)]
    whose = f"job {rule.job_id}" if rule.job_id else harvest and f"the harvest {harvest}"
    places = [rule.address and f"{reach} {rule.address}", whose]
    dates = [(word, at) for word, at in (("from", rule.since), ("until", rule.until)) if at is not None]
    terms = [
        " in ".join(filter(None, places)),
        dates and "as captured " + " ".join(f"{word} {iso_to_second(at)}" for word, at in dates),
        rule.seconds and f"for {_period(rule.seconds)} after each capture",
        rule.expires_at and f"hidden until {iso_to_second(rule.expires_at)}",
    ]
    return ", ".join(str(term) for term in terms if term)


def _period(seconds: float) -> str:
    days, rest = divmod(seconds, 86400)
    return readable_time(seconds) if rest else counted(int(days), "day")


def _harvest_name(caller: Caller, harvest_id: int | None) -> str | None:
    harvest = harvests.find(caller.database, harvest_id) if harvest_id else None
    return (harvest.name or f"submitted as {harvest.id}") if harvest else None


def _openings_of(caller: Caller, harvest_id: int) -> Page[Opening]:
    return Page([_opening(row) for row in openings.every(caller.database) if row.harvest_id == harvest_id], None)


def _opening(row: openings.Opening) -> Opening:
    made = iso_time(row.made_at)
    return {"harvest": row.harvest, "network": row.network, "reason": row.reason, "by": row.made_by, "made": made}


def _because(reason: str) -> str:
    return f" ({reason})" if reason else ""
