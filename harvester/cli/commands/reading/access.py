"""`harvester access`.

No command makes a workspace: after a mistyped name, the operator would believe the captures to be hidden.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from harvester import services
from harvester.cli.support import describe
from harvester.cli.support.backends import Backend, with_backend
from harvester.errors import InputError
from harvester.formatting import one_line

if TYPE_CHECKING:
    from harvester.services.reading.access_rules import ListedRule, Opening


@click.group()
def access() -> None:
    """Withdraw captures, and open harvests to people who have no account."""


@access.command()
@click.argument("address", metavar="PREFIX")
@click.option("--reason", metavar="TEXT", required=True, help="Such as a case number.")
@click.option(
    "--match",
    type=click.Choice(["url", "prefix", "domain"]),
    default="prefix",
    help="Only this URL, all that begins so, or all the domain with its subdomains (prefix).",
)
@click.option("--since", metavar="DATE", default="", help="Only what was captured on this day or later, in UTC.")
@click.option("--until", metavar="DATE", default="", help="Only what was captured on this day or earlier.")
@click.option("--expires", metavar="WHEN", default="", help="After a time such as 30d, or after a date (never).")
@with_backend()
def withdraw(backend: Backend, **given: Any) -> None:
    """Hide captures from replay, search, packages and downloads, now and in later crawls. Nothing is deleted."""
    made = services.reading.access_rules.withdraw(
        backend, services.reading.access_rules.Withdrawal.model_construct(**given)
    )
    backend.show(made, [f"Rule {made['id']} withdraws {made['hides']}", services.reading.access_rules.effect_of(made)])


@access.command("list")
@click.option("--all", "with_ended", is_flag=True, help="Also those that were lifted or have expired.")
@with_backend()
def list_(backend: Backend, with_ended: bool) -> None:
    """List the withdrawals and embargoes."""
    found = services.reading.access_rules.list_rules(backend, with_ended).items
    backend.show(found, [line for rule in found for line in _lines(rule)] or ["Nothing is withdrawn or embargoed"])


@access.command()
@click.argument("rule")
@click.option("--reason", metavar="TEXT", default="", help="Why it ends, for the record.")
@with_backend()
def lift(backend: Backend, rule: str, reason: str) -> None:
    """End a withdrawal, given by its number or its address."""
    number = int(rule) if rule.isdecimal() and len(rule) < 16 else _number_of(backend, rule)
    lifted = services.reading.access_rules.lift_rule(
        backend, number, services.reading.access_rules.Lifting(reason=reason)
    )
    backend.show(lifted, [f"Rule {number} is lifted; it withdrew {lifted['hides']}"])


@access.command("open")
@click.argument("harvest")
@click.option("--network", "cidrs", metavar="CIDR", multiple=True, help="Such as a reading room's, 192.0.2.0/24.")
@click.option("--everyone", is_flag=True, help="To anyone who can reach the server.")
@click.option("--reason", metavar="TEXT", default="", help="Why it is opened, for the record.")
@with_backend()
def open_(backend: Backend, harvest: str, cidrs: Sequence[str], everyone: bool, reason: str) -> None:
    """Let people with no account find and replay a harvest. Withdrawals and embargoes still hold."""
    if not (cidrs or everyone):
        raise InputError("say whom to open it to, with --network or --everyone")
    given = services.reading.access_rules.Audiences.model_construct(
        networks=list(cidrs), everyone=everyone, reason=reason
    )
    _show_state(backend, harvest, services.reading.access_rules.open_harvest(backend, harvest, given).items)


@access.command()
@click.argument("harvest")
@click.option("--network", "cidrs", metavar="CIDR", multiple=True, help="Only this opening.")
@click.option("--everyone", is_flag=True, help="Only the opening to everyone.")
@with_backend()
def close(backend: Backend, harvest: str, cidrs: Sequence[str], everyone: bool) -> None:
    """End a harvest's openings, by default all of them."""
    ended = [*cidrs, *(["everyone"] if everyone else [])]
    _show_state(backend, harvest, services.reading.access_rules.close_harvest(backend, harvest, ended).items)


@access.command()
@with_backend()
def openings(backend: Backend) -> None:
    """List the harvests that are open, and to whom."""
    found = services.reading.access_rules.list_openings(backend).items
    rows = [(row["harvest"], row["network"], f"{row['by']}, {row['made'][:10]}", row["reason"]) for row in found]
    backend.show(found, describe.table(rows) if rows else ["No harvest is open; only users with accounts can read"])


def _lines(rule: ListedRule) -> list[str]:
    lifted = f"; lifted {rule['lifted'][:10]}" if rule["lifted"] else ""
    return [
        f"{rule['id']:>4}  {rule['kind']:10}  {rule['hides']}",
        f"{'':18}{rule['by']}, {rule['made'][:10]}: {rule['reason']}{lifted}",
    ]


def _number_of(backend: Backend, address: str) -> int:
    numbers = [rule["id"] for rule in services.reading.access_rules.withdrawals_on(backend, address)]
    if len(numbers) > 1:
        raise InputError(f"the rules {', '.join(map(str, numbers))} have that address; give the number of one")
    if not numbers:
        raise InputError(f"no withdrawal has the address {one_line(address, 200)}; see harvester access list")
    return numbers[0]


def _show_state(backend: Backend, harvest: str, found: list[Opening]) -> None:
    whom = ", ".join(opening["network"] for opening in found)
    backend.show(found, [f"{harvest} is open to {whom}" if found else f"{harvest} is closed to visitors"])
