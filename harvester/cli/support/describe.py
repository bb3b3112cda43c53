"""A job in words: what it is about to do, and what it did."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from harvester.cli.support.hints import hinted
from harvester.errors import HarvesterError
from harvester.formatting import counted, readable_size, readable_time
from harvester.reports.job import lacks
from harvester.urls import brokers

if TYPE_CHECKING:
    from harvester.cli.support.backends import Where
    from harvester.cli.support.console import Console
    from harvester.template.model import Template

NO_CONTACT = "site owners cannot tell who is crawling; add --set http.contact=you@example.org"

_LISTED = 10
_SCOPES = {
    "site": "each seed's site",
    "domain": "each seed's registered domain",
    "host": "each seed's host",
    "path": "each seed's folder and below",
    "page": "the seed pages",
    "subdomains": "each seed's host and those below it",
    "surt": "each seed's folder and below",
    "surt-www": "each seed's folder and below",
}
_ENDINGS = {
    "completed": "Finished",
    "cancelled": "Cancelled",
    "object-limit": "Finished at the job's limit of URLs",
    "byte-limit": "Finished at the job's limit of bytes",
    "time-limit": "Finished at the job's time limit",
}


def opening(template: Template) -> Iterator[str]:
    scope, politeness = template.scope, template.politeness
    if template.version:
        yield f"  Template {template.name}, version {template.version}"
    accepted = {rule.accept for rule in scope.rules}
    parts = ["the whole web" if "everything" in accepted else _SCOPES[scope.kind]]
    if any(rule.accept and rule.of != "url" for rule in scope.rules):
        parts.append("and what that links to")
    has_hop_limit = any(rule.reject == "too-many-hops" for rule in scope.rules)
    if has_hop_limit and scope.max_hops is not None and scope.max_hops < 1_000_000:
        parts.append(f"up to {counted(scope.max_hops, 'hop')}")
    if accepted & {"embedded", "type"}:
        parts.append("with embeds from anywhere")
    yield f"  Scope    {', '.join(parts)}"
    if politeness.delay is None:
        delay = f"{readable_time(politeness.min_delay)} to {readable_time(politeness.max_delay)}"
    else:
        delay = readable_time(politeness.delay)
    robots = "obeys" if template.robots.policy == "obey" else "ignores"
    yield f"  Rules    {robots} robots.txt; waits {delay} between requests to a {politeness.per}"
    if template.renders:
        yield f"  Browser  {_browser(template)}"
    yield f"  Limits   {', '.join(_limits(template)) or 'none'}"


def warn_of_scope(warnings: Iterable[str], console: Console) -> None:
    for warning in warnings:
        console.warn(f"THE SCOPE DIFFERS FROM THE TEMPLATE'S: {warning}")


def warn_at_start(template: Template, console: Console) -> None:
    warn_of_scope(template.warnings, console)
    if template.robots.policy == "ignore":
        console.warn("this crawl ignores robots.txt")
    if not template.http.has_contact:
        console.warn(f"http.contact is no e-mail address, so {NO_CONTACT}" if template.http.contact else NO_CONTACT)
    if template.browser.umbra and not template.renders:
        console.warn("browser.umbra names a broker, but without --browser no page is sent to it")


def _browser(template: Template) -> str:
    browser = template.browser
    if browser.umbra:
        return "the Umbra at {}:{}".format(*brokers.host_and_port(browser.umbra))
    delay = readable_time(browser.resource_delay)
    return f"Chromium, {counted(browser.pages, 'page')} at once; waits up to {delay} between a page's own requests"


def _limits(template: Template) -> Iterator[str]:
    quotas, queue = template.quota, "host" if template.frontier.queue_by == "host" else "domain"
    for unit, quota in ((queue, quotas.domain), ("host", quotas.host), ("server", quotas.server)):
        for successes, objects, size in (
            ("", quota.objects, quota.bytes),
            (" (2xx)", quota.ok_objects, quota.ok_bytes),
        ):
            if objects is not None:
                yield f"{counted(objects, 'URL')}{successes} per {unit}"
            if size is not None:
                yield f"{readable_size(size)}{successes} per {unit}"
    limits = template.limits
    if limits.objects is not None:
        yield f"{counted(limits.objects, 'URL')} in all"
    if limits.bytes is not None:
        yield f"{readable_size(limits.bytes)} in all"
    if limits.time is not None:
        yield readable_time(limits.time)


def closing(summary: Mapping[str, Any], where: Where) -> Iterator[str]:
    ending = _ENDINGS.get(summary["reason"], f"Ended ({summary['reason']})") if summary["finished"] else "Stopped"
    lacking = f", with {counted(sum(summary['missing'].values()), 'URL')} missing" if summary["missing"] else ""
    yield f"{ending} after {readable_time(summary['seconds'])}{lacking}: {_counts(summary)}"
    yield from _details(summary)
    yield from missing(summary, where)


def missing(account: Mapping[str, Any], where: Where, heading: str = "Missing") -> Iterator[str]:
    """Yield a line for each cause, with the command that mends it. `account` has job, missing and remedies."""
    if account["missing"] is None and not account.get("finished", True):
        command = where.added_to(f"harvester job show {account['job']} --report crawl")
        yield f"What a large job lacks is counted when it has finished; to count it now: {command}"
    elif account["missing"] is None:
        yield "What it lacks was not counted before it was pruned"
    if not account["missing"]:
        return
    yield f"{heading}:"
    rows = [(cause, f"{count:,}") for cause, count in account["missing"].items()]
    cause_width, count_width = (max(map(len, column)) for column in zip(*rows, strict=True))
    for cause, count in rows:
        line = f"  {cause:<{cause_width}}  {count:>{count_width}}  {lacks.MEANINGS[cause]}"
        if commands := account["remedies"].get(cause):
            condition = lacks.CONDITIONS.get(cause, "to mend it")
            line += f"; {condition}: {' && '.join(map(where.added_to, commands))}"
        elif account.get("finished", True):
            line += "; only a new crawl can mend it"
        yield line


def captures(figures: Mapping[str, Any]) -> str:
    """Describe the good captures and the error answers apart, although `captured` counts both."""
    good = counted(figures["captured"] - figures["errors"], "URL")
    text = f"{good} captured ({readable_size(figures['bytes'])})"
    errors = figures["errors"] - figures.get("challenges", 0)
    return f"{text}, {counted(errors, 'error answer')}" if errors > 0 else text


def count_columns(figures: Mapping[str, Any]) -> tuple[str, str, str, str]:
    """Return the cells under CAPTURED, ERRORS, SIZE and QUEUED."""
    good = figures["captured"] - figures["errors"]
    return f"{good:,}", f"{figures['errors']:,}", readable_size(figures["bytes"]), f"{figures['pending']:,}"


def why(status: Mapping[str, Any]) -> str:
    return hinted(status["waiting_for"] or lacks.outcome(status["state"], status["reason"], status["missing"]))


def check_captured(summary: Mapping[str, Any], with_cause: bool) -> None:
    if not summary["captured"]:
        cause = next((f": {seed}: {hinted(cause)}" for seed, cause in summary["failed_seeds"].items()), "")
        raise HarvesterError(f"nothing was captured{cause if with_cause else ''}")


def state(status: Mapping[str, Any]) -> str:
    return f"Job {status['job']} is {status['state']}: {why(status)}".removesuffix(": ")


def job(data: Mapping[str, Any], where: Where) -> Iterator[str]:
    yield state(data)
    yield f"  Channel  {data['channel']}, priority {data['priority']}, {counted(data['shifts'], 'shift')} at work"
    yield f"  Time     {readable_time(data['seconds'])} of crawling, since {data['started'][:19]}Z"
    yield f"  Figures  {_counts(data)}, on {counted(data['domain_count'], 'domain')}"
    yield from _details(data)
    if data["left_out"]:
        yield f"  Lists    too long to read here; see the reports: {', '.join(data['left_out'])}"
    yield from missing(data, where, "Missing" if data["finished"] else "Missing so far")


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _counts(summary: Mapping[str, Any]) -> str:
    counts = [captures(summary)]
    others = {
        "revisits": "unchanged",
        "challenges": "only a challenge page",
        "failed": "failed",
        "pending": "still queued",
    }
    return ", ".join(counts + [f"{summary[key]:,} {what}" for key, what in others.items() if summary.get(key)])


def _details(summary: Mapping[str, Any]) -> Iterator[str]:
    files = summary["files"]
    if len(files) > 3:
        yield f"  Archive  {counted(len(files), 'file')} in {files[0].rpartition('/')[0] or 'the archive'}"
    else:
        yield from (f"  Archive  {path}" for path in files)
    commands = f"harvester job log {summary['job']}; harvester job show {summary['job']} --report NAME"
    yield f"  Reports  {summary.get('reports') or commands}"
    if summary.get("replay"):
        yield f"  Replay   {summary['replay']}"
    if summary.get("mirror"):
        yield f"  Mirror   {summary['mirror']}/index.html"
    yield from _listed(summary["failed_seeds"], "Seeds that failed", "seeds")
    yield from _listed(summary["redirected_seeds"], "Seeds that lead to another site; only that page was kept", "seeds")
    paused = {name: why for name, why in summary["stopped_domains"].items() if why == "challenged"}
    full = {name: why for name, why in summary["stopped_domains"].items() if name not in paused}
    yield from _listed(full, "Domains that reached a quota", "domains")
    yield from _listed(paused, "Domains that were paused, since they answer with challenge or block pages", "domains")
    yield from _listed(summary["traps"], "Traps that were learned and left (harvester frontier traps)", "traps")


def _listed(details: Mapping[str, str], heading: str, report: str) -> Iterator[str]:
    if details:
        yield f"{heading}:"
        yield from (f"  {name}  {hinted(detail)}" for name, detail in itertools.islice(details.items(), _LISTED))
    if len(details) > _LISTED:
        yield f"  and {len(details) - _LISTED:,} more, in the {report} report"
