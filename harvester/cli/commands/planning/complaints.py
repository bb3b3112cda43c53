"""The commands of `harvester domain` that answer a complaint.

None makes a workspace: after a mistyped name, the operator would believe the site to be safe.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import click

from harvester import services
from harvester.cli.support import describe, run_progress
from harvester.cli.support.backends import Backend, with_backend
from harvester.formatting import counted

_reason_option = click.option("--reason", metavar="TEXT", required=True, help="Such as a case number.")
_expires_option = click.option("--expires", metavar="WHEN", help="After a time such as 30d, or on a date (never).")


@click.command()
@click.argument("name")
@click.option("--since", metavar="DATE", default="", help="In UTC, with or without a time (30 days before --until).")
@click.option("--until", metavar="DATE", default="", help="That day included (now).")
@with_backend()
def report(backend: Backend, name: str, since: str, until: str) -> None:
    """Show all that was done to a site in a period, across jobs."""
    from harvester.reports.complaints import lines

    data = services.complaints.get_domain_report(backend, name, since, until)
    backend.show(data, lines(data))


@click.command()
@click.argument("name")
@click.option("--delay", metavar="DURATION", default="10s", help="Between requests (10s).")
@_reason_option
@_expires_option
@with_backend()
def slow(backend: Backend, name: str, **given: Any) -> None:
    """Slow a domain, host or address to one connection and a long gap, in all jobs, now and later."""
    made = services.complaints.slow_domain(backend, name, services.complaints.Slowing(**given))
    backend.show(made, [_in_words(made)])


@click.command()
@click.argument("name")
@_reason_option
@_expires_option
@with_backend()
def block(backend: Backend, name: str, **given: Any) -> None:
    """Send a domain, host or address no request from any job, now or later."""
    made = services.complaints.block_domain(backend, name, services.complaints.Block(**given))
    backend.show(made, [_in_words(made)])


@click.command()
@click.argument("name")
@click.option("--reason", metavar="TEXT", default="", help="Why it ends, for the record.")
@with_backend()
def release(backend: Backend, name: str, reason: str) -> None:
    """End a slowing, a block, or a pause after challenge pages."""
    done = services.complaints.release_domain(backend, name, services.complaints.Release(reason=reason))
    lines = [f"{done['site']} is released"]
    for job_id, count in done["urls"].items():
        lines.append(
            f"Job {job_id} has {counted(count, 'URL')} queued again{run_progress.to_carry_on(backend, job_id)}"
        )
    backend.show(done, [*lines, *(f"But {_in_words(restraint)}" for restraint in done["still"])])


@click.command("restraints")
@click.option("--all", "with_ended", is_flag=True, help="Also those that have ended.")
@with_backend()
def restraints_(backend: Backend, with_ended: bool) -> None:
    """List the sites that are slowed or blocked."""
    found = services.complaints.list_restraints(backend, with_ended).items
    rows = [(_in_words(made), f"{made['by']}, {made['since'][:10]}: {made['reason']}") for made in found]
    backend.show(found, describe.table(rows) if rows else ["No site is slowed or blocked"])


def _in_words(restraint: Mapping[str, Any]) -> str:
    from harvester.reports.complaints import in_words

    return in_words(restraint)


COMMANDS = (report, slow, block, release, restraints_)
