"""All that was done to one site in a period, across jobs: the answer to a webmaster."""

from __future__ import annotations

import re
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any, cast

from typing_extensions import TypedDict

from harvester import urls
from harvester.access.gate import Audience, Gate
from harvester.archive.reader import read_payload
from harvester.archive.storage import Storage
from harvester.errors import InputError, StorageError
from harvester.fetch.client import user_agent
from harvester.formatting import counted, iso_time, one_line, optional_time, readable_size, readable_time
from harvester.planning.jobs.restraints import site_name
from harvester.policy.politeness import load_on_site, robots
from harvester.policy.scope.overlays import Overlays
from harvester.reports.job import pruning
from harvester.reports.statistics import moment
from harvester.template import load
from harvester.urls import hops
from harvester.urls.domains import host_and_parents
from harvester_db.archive import payloads
from harvester_db.core.database import Database
from harvester_db.crawl import contacts
from harvester_db.model import Job, Restraint
from harvester_db.planning import jobs, restraints
from harvester_db.reporting import complaints, dashboard, url_history

Row = Mapping[str, Any]

_USUAL_PERIOD = 30 * 86400
_MOST_ROBOTS = 20
_MOST_REDIRECTS = 5
_TRIES = re.compile(r"(?:^|,)(\d+)t(?:,|$)")
_ROUTES = {hops.EMBED: "another page embeds it", hops.GUESS: "a script seemed to name it"}


class SiteRestraint(TypedDict):
    site: str
    kind: str
    delay: float | None
    reason: str
    by: str
    since: str
    expires: str | None
    standing: bool
    ended: str | None
    ending: str | None


class Requests(TypedDict):
    requests: int
    bytes: int
    retries: int
    probes: int
    unanswered: int


class JobRequests(Requests):
    job: int
    harvest: str | None
    seed: str | None
    first: str | None
    last: str | None
    user_agent: str
    contact: str
    robots: str
    why: str | None


class PeakLoad(TypedDict):
    per_minute: int
    at: str
    per_second: int
    at_once: int


class RobotsFile(TypedDict):
    url: str
    status: int
    fetched: str
    job: int
    redirect: str | None
    text: str | None
    problem: str | None


class SiteReport(Requests):
    site: str
    since: str
    until: str
    peak: PeakLoad | None
    statuses: dict[str, int]
    hosts: dict[str, int]
    jobs: list[JobRequests]
    robots: list[RobotsFile]
    restraints: list[SiteRestraint]


@dataclass
class _JobTraffic:
    """One job's share of the requests to the site."""

    job: Job
    overlays: Overlays
    # A template may give some URLs a user agent, a contact or a policy of their own.
    politeness: dict[tuple[str, str, str], None] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    first_at: float | None = None
    last_at: float = 0.0
    first_capture: Row | None = None

    def note_politeness(self, href: str) -> None:
        template = self.overlays.of(urls.split(href))
        self.politeness[user_agent(template.http), template.http.contact, template.robots.policy] = None


class _Traffic:
    def __init__(self, start: float, end: float) -> None:
        self.spans: list[tuple[float, float]] = []
        self.statuses, self.hosts = Counter[str](), Counter[str]()
        self.robots: dict[tuple[str, int, str], tuple[Job, Row]] = {}  # Each version is kept as it was first met.
        self._start, self._end = start, end

    def of(self, job: Job, overlays: Overlays, rows: Iterable[Row]) -> _JobTraffic:
        """Count one job's requests.

        `rows` go back to its start, since its first capture and robots.txt may be older.
        """
        share, earlier, within = _JobTraffic(job, overlays), dict[str, Row](), list[Row]()
        for row in rows:
            at, is_robots = row["fetched_at"], row["url_id"] is None
            if not share.first_capture or (share.first_capture["url_id"] is None and not is_robots):
                share.first_capture = row
            if is_robots and at < self._start:
                earlier[row["origin"]] = row
            if self._start <= at < self._end:
                if is_robots:
                    within.append(row)
                self._count(share, row)
        for row in (*earlier.values(), *within) if share.first_at else ():
            self.robots.setdefault((row["url"], row["status"], row["digest"]), (job, row))
        return share

    def _count(self, share: _JobTraffic, row: Row) -> None:
        at, tries = row["fetched_at"], _TRIES.search(row["notes"])
        share.first_at, share.last_at = min(share.first_at or at, at), max(share.last_at, at)
        share.counts.update(requests=1, bytes=row["size"], retries=int(tries[1]) - 1 if tries else 0)
        if row["url"].startswith(urls.HARVESTED_SCHEMES):
            share.note_politeness(row["url"])
        self.spans.append((at, at + row["milliseconds"] / 1000))
        self.statuses[str(row["status"])] += 1
        self.hosts[row["host"]] += 1


def of_site(
    database: Database, storage: Storage | None, site: str, since: str | None, until: str | None, zone: tzinfo = UTC
) -> SiteReport:
    name, end = site_name(site), moment("until", until, zone, is_end=True) or time.time()
    start = moment("since", since, zone) if since else max(end - _USUAL_PERIOD, 0)
    if start is None or not 0 <= start < end < 2**35:
        raise InputError("the period must begin in 1970 or later, and before it ends")
    traffic, shares = _Traffic(start, end), []
    hosts, queues = defaultdict[int, set[str]](set), defaultdict[int, set[int]](set)
    for contact in contacts.with_site(database, name):
        hosts[contact.job_id].add(contact.host)
        queues[contact.job_id].add(contact.queue_id)
    for job in complaints.at_work(database, [*hosts], start, end):
        overlays = Overlays(load.from_stored(jobs.template(database, job.id)))
        shares.append(share := traffic.of(job, overlays, _captures(database, storage, job, name, hosts[job.id])))
        failed = complaints.unanswered(database, queues[job.id], start, end)
        for href in (href for href in failed if name in host_and_parents(urls.split(href).host)):
            share.counts["unanswered"] += 1
            share.note_politeness(href)
        repeated = complaints.fetched_in_vain(database, job.id, queues[job.id], start, end)
        share.counts["retries"] += sum(name in host_and_parents(urls.split(href).host) for href in repeated)
        share.counts["probes"] = complaints.count_probes(database, job.id, hosts[job.id], start, end)
    peak = load_on_site.peak(traffic.spans)
    return {
        "site": name,
        "since": iso_time(start),
        "until": iso_time(end),
        **_requests(sum((share.counts for share in shares), Counter())),
        "peak": cast(PeakLoad, peak._asdict() | {"at": iso_time(peak.at)}) if traffic.spans else None,
        "statuses": dict(traffic.statuses.most_common()),
        "hosts": dict(traffic.hosts.most_common()),
        "jobs": [_described(database, share) for share in shares if share.counts.total()],
        "robots": [_robots(database, storage, name, *pair) for pair in [*traffic.robots.values()][:_MOST_ROBOTS]],
        "restraints": [restraint(made) for made in restraints.every(database) if _overlap(made.name, name)],
    }


def _requests(counts: Counter[str]) -> Requests:
    return cast(Requests, {key: counts[key] for key in Requests.__annotations__})


def restraint(row: Restraint) -> SiteRestraint:
    return {
        "site": row.name,
        "kind": "slow" if row.delay else "block",
        "delay": row.delay,
        "reason": row.reason,
        "by": row.made_by,
        "since": iso_time(row.made_at),
        "expires": optional_time(row.expires_at),
        "standing": row.stands(time.time()),
        "ended": optional_time(row.ended_at),
        "ending": row.end_note,
    }


def in_words(made: Mapping[str, Any]) -> str:
    what = f"slowed to one request every {readable_time(made['delay'])}" if made["delay"] else "blocked"
    end = made["ended"] or made["expires"]
    until = f"{end[:16]}Z" if end else "it is released"
    return f"{made['site']} {'is' if made['standing'] else 'was'} {what}, until {until}"


def restraints_of(database: Database, with_ended: bool) -> list[SiteRestraint]:
    """List the restraints, the newest first."""
    found = map(restraint, reversed(restraints.every(database) if with_ended else restraints.standing(database)))
    return [made for made in found if with_ended or made["standing"]]


def lines(report: Mapping[str, Any]) -> Iterator[str]:
    """Yield a text that is fit to send: it has no internal notes, and names other sites only as the route here."""
    yield f"{report['site']}, from {report['since'][:16]}Z to {report['until'][:16]}Z"
    parts = [f"{report['requests']:,} answered ({readable_size(report['bytes'])})"]
    parts += [f"{report['retries']:,} more that had to be repeated"] if report["retries"] else []
    parts += [f"{report['probes']:,} to see whether the site was down"] if report["probes"] else []
    parts += [f"{counted(report['unanswered'], 'URL')} with no answer"] if report["unanswered"] else []
    yield f"  Requests  {', '.join(parts)}"
    if peak := report["peak"]:
        rates = f"{peak['per_minute']:,} in the minute from {peak['at'][:19]}Z; {peak['per_second']:,} in a second"
        yield f"  Peak      {rates}; {peak['at_once']:,} at once"
        yield f"  Statuses  {_tallied(report['statuses'])}"
        yield f"  Hosts     {_tallied(report['hosts'])}"
    yield from (f"  Now       {in_words(entry)}" for entry in report["restraints"] if entry["standing"])
    for job in report["jobs"]:
        harvest = f" of {job['harvest']}" if job["harvest"] else ""
        when = f", from {job['first'][:19]}Z to {job['last'][:19]}Z" if job["first"] else ""
        yield f"Job {job['job']}{harvest}: {counted(job['requests'], 'request')}{when}"
        yield f"  Agent     {job['user_agent']}" + (f"; From: {job['contact']}" if job["contact"] else "")
        yield f"  Robots    {'obeyed' if job['robots'] == 'obey' else 'ignored'}"
        if job["why"]:
            yield f"  Why       {job['why']}"
    for entry in report["robots"]:
        problem = f", which cannot be read: {entry['problem']}" if entry["problem"] else ""
        target = f", to {entry['redirect']}" if entry["redirect"] else ""
        yield f"{entry['url']}, status {entry['status']} at {entry['fetched'][:19]}Z{target}{problem}"
        yield from (f"  | {one_line(line.expandtabs())}" for line in (entry["text"] or "").splitlines()[:200])


def _tallied(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in [*counts.items()][:20])


def _overlap(name: str, other: str) -> bool:
    return name in host_and_parents(other) or other in host_and_parents(name)


def _captures(
    database: Database, storage: Storage | None, job: Job, name: str, hosts: Collection[str]
) -> Iterable[Row]:
    if not pruning.is_exported(job):
        return complaints.answered(database, job.id, hosts)
    if not storage:
        raise StorageError(f"job {job.id} is pruned, and its log is in the archive; set HARVESTER_ARCHIVE")
    return (row for row in pruning.exported_captures(storage, job, name) if row["host"] in hosts)


def _described(database: Database, share: _JobTraffic) -> JobRequests:
    job = share.job
    origin = dashboard.origins(database, [job.id]).get(job.id)
    agents, addresses, policies = (
        dict.fromkeys(settings[part] for settings in share.politeness if settings[part]) for part in range(3)
    )
    seed = complaints.seed_url(database, share.first_capture["seed_id"]) if share.first_capture else None
    return {
        "job": job.id,
        "harvest": origin.name if origin else None,
        "seed": seed,
        **_requests(share.counts),
        "first": optional_time(share.first_at),
        "last": optional_time(share.last_at),
        "user_agent": " or ".join(agents),
        "contact": " or ".join(addresses),
        "robots": next((policy for policy in policies if policy != "obey"), "obey"),
        "why": _why(share.first_capture, seed) if share.first_capture else None,
    }


def _why(first: Row, seed: str | None) -> str:
    route = first["hops"].rstrip(hops.PREREQUISITE)
    if not route:
        return f"{seed} is a seed"
    if not route.strip(hops.REDIRECT):
        return f"the seed {seed} redirects here"
    source = f" ({first['via']})" if first["url_id"] is not None else ""
    return (
        f"{_ROUTES.get(route.rstrip(hops.REDIRECT)[-1], 'a page links to it')}{source}, in a crawl from the seed {seed}"
    )


def _robots(database: Database, storage: Storage | None, name: str, job: Job, row: Row) -> RobotsFile:
    text, problem = None, None
    try:
        last = _followed(database, storage, name, job, row)
        if 200 <= last["status"] < 300:
            if Gate(database, Audience()).withdraws(last["url"], last["fetched_at"]):
                problem = "its capture is withdrawn"
            else:
                text = _robots_text(database, storage, job, last)
    except StorageError as error:
        problem = str(error)
    return {
        "url": row["url"],
        "status": row["status"],
        "fetched": iso_time(row["fetched_at"]),
        "job": job.id,
        "redirect": row["redirect"],
        "text": text,
        "problem": problem,
    }


def _followed(database: Database, storage: Storage | None, name: str, job: Job, row: Row) -> Row:
    """Return the capture at which a redirect to another site ended. What the site serves itself is listed anyway."""
    for _ in range(_MOST_REDIRECTS):
        target, at = row["redirect"] or "", row["fetched_at"]
        if not target.startswith(urls.WEB_SCHEMES) or name in host_and_parents(host := urls.split(target).host):
            break
        rows = _captures(database, storage, job, host, [host])
        if not (found := next((later for later in rows if later["url"] == target and later["fetched_at"] >= at), None)):
            break
        row = found
    return row


def _robots_text(database: Database, storage: Storage | None, job: Job, row: Row) -> str | None:
    payload = next(payloads.of_job(database, job.id, [{**row, "url_id": 0}]), None)
    if not (payload and storage):  # The file is still open, but the database has the latest robots.txt.
        return url_history.robots(database, job.id, row["host"], row["origin"])
    response = read_payload(storage, payload, 2 * robots.MAX_BYTES, Path(tempfile.gettempdir()))
    return robots.to_text(response.decoded(robots.MAX_BYTES).content)
