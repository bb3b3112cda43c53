"""The state of the whole archive: what needs attention, the fleet, statistics, and any one URL."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field
from typing_extensions import TypedDict

from harvester import urls
from harvester.errors import NotFound, invalid_argument
from harvester.formatting import counted
from harvester.planning import seed_settings
from harvester.planning.domains import trap_lists
from harvester.reports import channels, explain, live, statistics
from harvester.reports.attention import Attention, Concern
from harvester.seeds import from_arguments
from harvester.services.caller import Caller
from harvester.services.common import EVERYTHING, Id, Limit, Page, Paging, Request, Text
from harvester.services.planning import harvests
from harvester.urls.domains import registered_domain
from harvester_db.admin import dismissals
from harvester_db.planning import registry
from harvester_db.reporting import dashboard

Key = Literal["harvest", "run", "job", "domain", "year", "month", "day", "stop-reason", "status", "type"]

_DISMISSED_SECONDS = 7 * 86400


class Trial(Request):
    url: str
    seeds: list[str] = Field([], description="By default the URL's own front page")
    template: str = "default"
    settings: dict[str, Any] = {}
    hops: str = Field("L", description="How the URL is reached: L for a link, LE for its embed")
    via: str | None = Field(None, description="The page on which it is found")


class Overview(live.Rate):
    attention: list[Concern]
    dismissed: list[Concern]
    unfinished: int
    jobs: list[live.JobStatus]
    pending: int
    fleet: list[channels.Machine] | None
    flower: str | None


class Restored(TypedDict):
    alerts: int


def get_overview(caller: Caller, *, attention: Attention, flower: str | None) -> Overview:
    unfinished = dashboard.page_of_jobs(caller.database, None, 1000, only_unfinished=True)
    rates = [live.rate(caller.database, job) for job in unfinished]
    concerns, dismissed = attention.concerns(), dismissals.standing(caller.database)
    return {
        "attention": [concern for concern in concerns if concern.id not in dismissed],
        "dismissed": [concern for concern in concerns if concern.id in dismissed],
        "unfinished": len(unfinished),
        "jobs": live.statuses(caller.database, sorted(unfinished, key=lambda job: not job.leases)[:20]),
        "pending": sum(job.pending for job in unfinished),
        "urls_a_second": round(sum(count for count, _ in rates), 2),
        "bytes_a_second": round(sum(size for _, size in rates)),
        "fleet": channels.machines(caller.database) if caller.database.is_remote else None,
        "flower": flower,
    }


def dismiss(caller: Caller, alert: str, *, attention: Attention) -> Concern:
    if not (found := next((concern for concern in attention.concerns() if concern.id == alert), None)):
        raise NotFound("that alert has changed or is gone")
    dismissals.add(caller.database, alert, _DISMISSED_SECONDS)
    caller.did(f"dismissed the alert “{found.text}”")
    return found


def restore_alerts(caller: Caller) -> Restored:
    """Show again all the alerts that were dismissed."""
    count = len(dismissals.standing(caller.database))
    dismissals.clear(caller.database)
    caller.did(f"brought back {counted(count, 'dismissed alert')}")
    return {"alerts": count}


def list_channels(caller: Caller, paging: Paging = EVERYTHING) -> Page[channels.Channel]:
    """List each channel, with its workers and the harvests and configurations that are mapped to it."""
    return paging.by_position(channels.channels(caller.database))


def get_report(
    caller: Caller,
    by: Sequence[Key] = (),
    harvest: Text = "",
    domain: Text = "",
    job: Id | None = None,
    since: Text = "",
    until: Text = "",
    paging: Paging = EVERYTHING,
) -> Page[dict[str, str | int]]:
    """Add up what finished jobs have captured. A row has the keys in `by`, and then its sums. Dates are in UTC."""
    _, rows = statistics.report(caller.database, by, harvest, domain, job, since, until, caller.zone)
    return paging.by_position(rows)


def report_as_csv(
    caller: Caller, by: Sequence[Key], harvest: str, domain: str, job: int | None, since: str, until: str
) -> str:
    names, rows = statistics.report(caller.database, by, harvest, domain, job, since, until, caller.zone)
    return statistics.as_csv(names, (row.values() for row in rows))


def explain_url(caller: Caller, url: Text, job: Id | None = None, limit: Limit = 5) -> Page[explain.Explanation]:
    """Say for each job that met a URL where it was captured or what stopped it, and how it was reached."""
    return Page(explain.explain(caller.database, caller.storage_if_known(), explain.as_url(url), job, limit), None)


def try_url(caller: Caller, trial: Trial) -> explain.Explanation:
    """Try a URL against a scope, the active trap lists and its domain's traps. Nothing is fetched or stored."""
    href, given = explain.as_url(trial.url), from_arguments(trial.seeds)
    if not re.fullmatch("[LEXRM]{1,1000}", trial.hops):
        raise invalid_argument("hops", "takes a letter for each step: L link, E embed, X guess, R redirect, M sitemap")
    if given.bad_rows:
        raise invalid_argument("seeds", given.bad_rows[0])
    template = harvests.template_for(caller, trial.template, trial.settings)
    template, seeds = seed_settings.settled(template, given.seeds, given.prefixes)
    entries = registry.among(caller.database, [registered_domain(urls.split(href).host)])
    own_traps = {entry.name: (entry.details or {}).get("traps", ()) for entry in entries}
    template = trap_lists.added_to(template, trap_lists.active(caller.database), own_traps)
    starts = [seed.url for seed in seeds] or [f"{urls.split(href).origin}/"]
    return explain.tried(template, starts, href, trial.hops, trial.via and explain.as_url(trial.via))
