"""All that was done to one site in a period, across jobs: the answer to a webmaster."""

from __future__ import annotations

import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harvester.archive.reading import read_payload
from harvester.archive.storage import Storage
from harvester.errors import InputError, StorageError
from harvester.fetch.client import user_agent
from harvester.planning.restraints import Released, site_name
from harvester.reports import pruning
from harvester.reports.statistics import moment
from harvester.rules import hops, load_on_site, robots, urls
from harvester.rules.domains import host_and_parents
from harvester.rules.overlays import Overlays
from harvester.template import load
from harvester.wording import counted, iso_time, one_line, readable_size, readable_time
from harvester_db import complaints, explaining, jobs, payloads, restraints, watching
from harvester_db.database import Database
from harvester_db.rows import Job, Restraint

Row = Mapping[str, Any]

_USUAL_PERIOD = 30 * 86400
_MOST_ROBOTS = 20
_MOST_REDIRECTS = 5
_COUNTS = ("requests", "bytes", "retries", "probes", "unanswered")
_TRIES = re.compile(r"(?:^|,)(\d+)t(?:,|$)")
_ROUTES = {hops.EMBED: "another page embeds it", hops.GUESS: "a script seemed to name it"}


@dataclass
class _Stay:
    """One job's part."""

    job: Job
    overlays: Overlays
    # A template may give some URLs a user agent, a contact or a policy of their own.
    manners: dict[tuple[str, str, str], None] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    first_at: float | None = None
    last_at: float = 0.0
    way_in: Row | None = None

    def meet(self, href: str) -> None:
        template = self.overlays.of(urls.split(href))
        self.manners[user_agent(template.http), template.http.contact, template.robots.policy] = None


class _Traffic:
    def __init__(self, start: float, end: float) -> None:
        self.spans: list[tuple[float, float]] = []
        self.statuses, self.hosts = Counter[str](), Counter[str]()
        self.robots: dict[tuple[str, int, str], tuple[Job, Row]] = {}  # each version, as it was first met
        self._start, self._end = start, end

    def of(self, job: Job, overlays: Overlays, rows: Iterable[Row]) -> _Stay:
        """`rows` go back to the job's beginning, since the way in and robots.txt may be older than the period."""
        stay, earlier, within = _Stay(job, overlays), dict[str, Row](), list[Row]()
        for row in rows:
            at, is_robots = row["fetched_at"], row["url_id"] is None
            if not stay.way_in or (stay.way_in["url_id"] is None and not is_robots):
                stay.way_in = row
            if is_robots and at < self._start:
                earlier[row["origin"]] = row
            if self._start <= at < self._end:
                within += [row] * is_robots
                self._count(stay, row)
        for row in (*earlier.values(), *within) if stay.first_at else ():
            self.robots.setdefault((row["url"], row["status"], row["digest"]), (job, row))
        return stay

    def _count(self, stay: _Stay, row: Row) -> None:
        at, tries = row["fetched_at"], _TRIES.search(row["notes"])
        stay.first_at, stay.last_at = min(stay.first_at or at, at), max(stay.last_at, at)
        stay.counts.update(requests=1, bytes=row["size"], retries=int(tries[1]) - 1 if tries else 0)
        if row["url"].startswith(urls.WEB_SCHEMES):
            stay.meet(row["url"])
        self.spans.append((at, at + row["milliseconds"] / 1000))
        self.statuses[str(row["status"])] += 1
        self.hosts[row["host"]] += 1


def of_site(
    database: Database, storage: Storage | None, site: str, since: str | None, until: str | None
) -> dict[str, Any]:
    name, end = site_name(site), moment("until", until, 86400) or time.time()
    start = moment("since", since, 0) if since else max(end - _USUAL_PERIOD, 0)
    if start is None or not 0 <= start < end < 2**35:
        raise InputError("the period must begin in 1970 or later, and before it ends")
    traffic = _Traffic(start, end)
    stays = [
        traffic.of(
            job, Overlays(load.thaw(jobs.template(database, job.id))), _captures(database, storage, job, name, end)
        )
        for job in complaints.jobs_at(database, name, start, end)
    ]
    for stay in stays:
        failed = complaints.unanswered(database, stay.job.id, name, start, end)
        for href in (href for href in failed if name in host_and_parents(urls.split(href).host)):
            stay.counts["unanswered"] += 1
            stay.meet(href)
        repeated = complaints.fetched_in_vain(database, stay.job.id, name, start, end)
        stay.counts["retries"] += sum(name in host_and_parents(urls.split(href).host) for href in repeated)
        stay.counts["probes"] = complaints.count_probes(database, stay.job.id, name, start, end)
    visits, peak = (
        [_described(database, stay) for stay in stays if stay.counts.total()],
        load_on_site.peak(traffic.spans),
    )
    return {
        **{"site": name, "since": iso_time(start), "until": iso_time(end)},
        **{key: sum(one[key] for one in visits) for key in _COUNTS},
        "peak": peak._asdict() | {"at": iso_time(peak.at)} if traffic.spans else None,
        "statuses": dict(traffic.statuses.most_common()),
        "hosts": dict(traffic.hosts.most_common()),
        "jobs": visits,
        "robots": [_robots(database, storage, name, *pair) for pair in [*traffic.robots.values()][:_MOST_ROBOTS]],
        "restraints": [restraint(one) for one in restraints.every(database) if _overlap(one.name, name)],
    }


def restraint(one: Restraint) -> dict[str, Any]:
    return {
        **{"site": one.name, "kind": "slow" if one.delay else "block", "delay": one.delay, "reason": one.reason},
        **{"by": one.made_by, "since": iso_time(one.made_at), "expires": one.expires_at and iso_time(one.expires_at)},
        **{
            "standing": one.stands(time.time()),
            "ended": one.ended_at and iso_time(one.ended_at),
            "ending": one.end_note,
        },
    }


def in_words(one: Mapping[str, Any]) -> str:
    what = f"slowed to one request every {readable_time(one['delay'])}" if one["delay"] else "blocked"
    end = one["ended"] or one["expires"]
    until = f"{end[:16]}Z" if end else "it is released"
    return f"{one['site']} {'is' if one['standing'] else 'was'} {what}, until {until}"


def restraints_of(database: Database, with_ended: bool) -> list[dict[str, Any]]:
    """The newest first."""
    found = map(restraint, reversed(restraints.every(database) if with_ended else restraints.standing(database)))
    return [one for one in found if with_ended or one["standing"]]


def released(done: Released) -> dict[str, Any]:
    return {"site": done.name, "urls": done.urls, "unpaused": done.unpaused, "still": [*map(restraint, done.still)]}


def lines(report: Mapping[str, Any]) -> Iterator[str]:
    """Fit to send: it has none of our notes, and of other sites only the way that led here."""
    yield f"{report['site']}, from {report['since'][:16]}Z to {report['until'][:16]}Z"
    parts = [f"{report['requests']:,} answered ({readable_size(report['bytes'])})"]
    if report["retries"]:
        parts.append(f"{report['retries']:,} more that had to be repeated")
    if report["probes"]:
        parts.append(f"{report['probes']:,} to see whether the site was down")
    if report["unanswered"]:
        parts.append(f"{counted(report['unanswered'], 'URL')} with no answer")
    yield f"  Requests  {', '.join(parts)}"
    if peak := report["peak"]:
        rates = f"{peak['per_minute']:,} in the minute from {peak['at'][:19]}Z; {peak['per_second']:,} in a second"
        yield f"  Peak      {rates}; {peak['at_once']:,} at once"
        yield f"  Statuses  {_tallied(report['statuses'])}"
        yield f"  Hosts     {_tallied(report['hosts'])}"
    yield from (f"  Now       {in_words(one)}" for one in report["restraints"] if one["standing"])
    for job in report["jobs"]:
        harvest = f" of {job['harvest']}" if job["harvest"] else ""
        when = f", from {job['first'][:19]}Z to {job['last'][:19]}Z" if job["first"] else ""
        yield f"Job {job['job']}{harvest}: {counted(job['requests'], 'request')}{when}"
        yield f"  Agent     {job['user_agent']}" + f"; From: {job['contact']}" * bool(job["contact"])
        yield f"  Robots    {'obeyed' if job['robots'] == 'obey' else 'ignored'}"
        yield from [f"  Why       {job['why']}"] * bool(job["why"])
    for one in report["robots"]:
        problem = f", which cannot be read: {one['problem']}" if one["problem"] else ""
        target = f", to {one['redirect']}" if one["redirect"] else ""
        yield f"{one['url']}, status {one['status']} at {one['fetched'][:19]}Z{target}{problem}"
        yield from (f"  | {one_line(line.expandtabs())}" for line in (one["text"] or "").splitlines()[:200])


def _tallied(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in [*counts.items()][:20])


def _overlap(one: str, other: str) -> bool:
    return one in host_and_parents(other) or other in host_and_parents(one)


def _captures(database: Database, storage: Storage | None, job: Job, name: str, end: float) -> Iterable[Row]:
    if not pruning.is_exported(job):
        return complaints.answered(database, job.id, name, end)
    if not storage:
        raise StorageError(f"job {job.id} is pruned, and its log is in the archive; set HARVESTER_ARCHIVE")
    return (row for row in pruning.exported_captures(storage, job) if name in host_and_parents(row["host"]))


def _described(database: Database, stay: _Stay) -> dict[str, Any]:
    job, first = stay.job, stay.first_at
    origin = watching.origins(database, [job.id]).get(job.id)
    agents, contacts, policies = (dict.fromkeys(one[part] for one in stay.manners if one[part]) for part in range(3))
    seed = complaints.seed_url(database, stay.way_in["seed_id"]) if stay.way_in else None
    return {
        **{"job": job.id, "harvest": origin.name if origin else None, "seed": seed},
        **{key: stay.counts[key] for key in _COUNTS},
        **{"first": first and iso_time(first), "last": first and iso_time(stay.last_at)},
        **{"user_agent": " or ".join(agents), "contact": " or ".join(contacts)},
        "robots": next((policy for policy in policies if policy != "obey"), "obey"),
        "why": _why(stay.way_in, seed) if stay.way_in else None,
    }


def _why(first: Row, seed: str | None) -> str:
    route = first["hops"].rstrip(hops.PREREQUISITE)
    if not route:
        return f"{seed} is a seed"
    if not route.strip(hops.REDIRECT):
        return f"the seed {seed} redirects here"
    source = f" ({first['via']})" * (first["url_id"] is not None)
    return (
        f"{_ROUTES.get(route.rstrip(hops.REDIRECT)[-1], 'a page links to it')}{source}, in a crawl from the seed {seed}"
    )


def _robots(database: Database, storage: Storage | None, name: str, job: Job, row: Row) -> dict[str, Any]:
    text, problem = None, None
    try:
        last = _followed(database, storage, name, job, row)
        text = _robots_text(database, storage, job, last) if 200 <= last["status"] < 300 else None
    except StorageError as error:
        problem = str(error)
    about = {"url": row["url"], "status": row["status"], "fetched": iso_time(row["fetched_at"]), "job": job.id}
    return about | {"redirect": row["redirect"], "text": text, "problem": problem}


def _followed(database: Database, storage: Storage | None, name: str, job: Job, row: Row) -> Row:
    """Where a redirect to another site ended. What the site serves itself is listed anyway."""
    for _ in range(_MOST_REDIRECTS):
        target, at = row["redirect"] or "", row["fetched_at"]
        if not target.startswith(urls.WEB_SCHEMES) or name in host_and_parents(host := urls.split(target).host):
            break
        rows = _captures(database, storage, job, host.removesuffix("."), at)
        if not (found := next((one for one in rows if one["url"] == target and one["fetched_at"] >= at), None)):
            break
        row = found
    return row


def _robots_text(database: Database, storage: Storage | None, job: Job, row: Row) -> str | None:
    payload = next(payloads.of_job(database, job.id, [{**row, "url_id": 0}]), None)
    if not (payload and storage):  # its file is still open, and the job has its latest at hand
        return explaining.robots(database, job.id, row["host"], row["origin"])
    response = read_payload(storage, payload, 2 * robots.MAX_BYTES, Path(tempfile.gettempdir()))
    return robots.to_text(response.decoded(robots.MAX_BYTES).content)
