"""Why a URL is in the archive, or is not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from typing_extensions import TypedDict

from harvester import seeds as seed_lists
from harvester import urls
from harvester.archive.storage import Storage
from harvester.errors import InputError, Notice, Problem
from harvester.extract import MANIFEST
from harvester.extract.manifests.parts import LIVE
from harvester.fetch.client import user_agent
from harvester.formatting import counted, iso_time, one_line, readable_size
from harvester.policy.completeness import lacks
from harvester.policy.completeness.misses import role_of
from harvester.policy.ordering import selection
from harvester.policy.politeness.robots_groups import rules_for
from harvester.policy.scope.link_judge import LinkJudge
from harvester.policy.scope.removals import Removals
from harvester.policy.traps.session_ids import suspect_in
from harvester.reports.job import pruning, reasons, surplus
from harvester.template import builtin, load
from harvester.template.model import Template
from harvester.urls.canonical import key_of, seen_key, sessionless, short_hash, without_noise
from harvester.urls.domains import registered_domain
from harvester.urls.hops import LINK, Link, extended
from harvester_db.core.database import Database
from harvester_db.crawl import contacts, stream_parts
from harvester_db.crawl.surplus import Sighting
from harvester_db.model import CHALLENGE_NOTE, CHALLENGED, FileState, JobSeed, PendingUrl, Trail, UrlState
from harvester_db.planning import jobs, steering
from harvester_db.reporting import url_history
from harvester_db.reporting.url_history import CaptureRow, UrlRow

_NEWEST_JOBS, _EARLIER_JOBS = 20, 100
_VERDICTS: dict[str, str] = {UrlState.TRAPPED: "parked", UrlState.EARLIER: "skipped"}
_RULES_TRIED = 3  # The rules of this many jobs are applied again to a URL for which none has a row.
_ERROR_ANSWER = "; but that is an error answer"


class RecordPlace(TypedDict):
    file: str
    offset: int
    time: str


class CaptureRecord(RecordPlace):
    status: int
    type: str | None
    notes: str
    redirect: str | None
    original: RecordPlace | None


class SupersededRecord(RecordPlace):
    status: int
    cause: str


@dataclass
class Explanation:
    """What one job did with a URL, and why."""

    job: int | None
    verdict: str  # It is captured, queued, refused, parked, removed, failed, skipped, unseen or accepted.
    why: str
    url: str
    hops: str | None = None
    chain: list[str] = field(default_factory=list)
    capture: CaptureRecord | None = None
    superseded: list[SupersededRecord] = field(default_factory=list)  # These answers are in a WARC, but no capture.
    status: int | None = None  # A pruned job may know the captured answer's status without the record.


def as_url(text: str) -> str:
    found = seed_lists.from_arguments([text])
    if len(found.seeds) != 1:
        cause = found.bad_rows[0].cause if found.bad_rows else "is not one URL"
        raise InputError(f"{one_line(text, 200) or repr(text)} {cause}")
    return found.seeds[0].url


def explain(database: Database, storage: Storage | None, href: str, job_id: int | None, most: int) -> list[Explanation]:
    """Return one explanation for each job that met the URL, the latest first."""
    url = urls.split(href)
    domain = registered_domain(url.host)
    job_ids = (
        [jobs.get(database, job_id).id]
        if job_id
        else url_history.likely_jobs(database, domain, _NEWEST_JOBS, _EARLIER_JOBS)
    )
    rules = steering.template_part(database, job_ids, "frontier", "canonicalise")
    usual = load.load().frontier.canonicalise
    keys = {job: seen_key(url, usual if rules[job] is None else rules[job]) for job in job_ids}
    rows = url_history.rows(database, keys)
    if suspect_in(href):
        # Where the parameter proved to be a session id, the row has the key of the plain URL.
        without_row = keys.keys() - {row.job_id for row in rows}
        plain = {job: key_of(sessionless(url, usual if rules[job] is None else rules[job])) for job in without_row}
        rows += [row for row in url_history.rows(database, plain) if suspect_in(row.url)]
    found = {row.job_id: _of_row(database, storage, row) for row in rows[:most]}
    for place in url_history.originals(database, href, short_hash(href), most):
        if job_id in (None, place.job_id) and place.job_id not in found:
            found[place.job_id] = _captured(database, storage, Explanation(place.job_id, "", "", href), place)
    with_queue = url_history.with_queue(database, job_ids, [domain, url.host])
    for its_id, queue_by in steering.template_part(database, job_ids, "frontier", "queue_by").items():
        may_hold = its_id not in found and (its_id in with_queue or queue_by == "seed")
        if may_hold and (sighting := surplus.sighting(database, its_id, href)):
            found[its_id] = _of_surplus(database, sighting, href)
    if job_id and not found and storage and pruning.is_exported(job := jobs.get(database, job_id)):
        answer = next(_from_log(pruning.exported_log(storage, job), job.id, href), None)
        # A URL that was never processed has no line in the log.
        if not answer and (exported := pruning.exported_url(storage, job, href)):
            answer = _of_row(database, storage, url_history.from_export(database, exported))
        found = {job.id: answer} if answer else {}
    if not found:
        met = with_queue | {contact.job_id for contact in contacts.with_site(database, domain)}
        related = [job for job in job_ids if job in met] or job_ids
        found = {job: _unseen(database, job, href) for job in related[:_RULES_TRIED]}
    latest = sorted(found, reverse=True)[:most]
    for its_id in latest:
        found[its_id].superseded = _superseded(database, its_id, {href, found[its_id].url})
    return [found[its_id] for its_id in latest]


def _superseded(database: Database, job_id: int, hrefs: set[str]) -> list[SupersededRecord]:
    return [
        {
            "status": answer.status,
            "cause": answer.cause,
            "time": iso_time(answer.fetched_at),
            "file": file_name,
            "offset": answer.record_offset,
        }
        for answer, file_name in url_history.superseded_answers(database, job_id, hrefs)
    ]


def tried(template: Template, seeds: Sequence[str], href: str, hops: str = LINK, via: str | None = None) -> Explanation:
    """Say what the scope alone makes of a URL that is reached by these hops."""
    listed = [JobSeed(number, seed, False, None) for number, seed in enumerate(seeds)]
    refusal = _refusal(template, listed, href, hops, via)
    if refusal:
        return Explanation(None, "refused", reasons.in_words(refusal), href, hops)
    return Explanation(None, "accepted", "it is in scope; robots.txt and quotas may still stop it", href, hops)


def _refusal(template: Template, seeds: Sequence[JobSeed], href: str, hops: str, via: str | None) -> str | None:
    link_judge = LinkJudge(template, builtin.lists())
    for seed in seeds:
        link_judge.add_seed(seed)
    if not hops or href in {seed.url for seed in seeds}:
        return link_judge.of_seed(JobSeed(0, href, False, None)).refusal
    source = PendingUrl(0, 0, via or seeds[0].url, None, 0, hops[:-1], 0, 0, 0, None)
    return link_judge.of_links(source, "", [Link(href, hops[-1], "")])[0].refusal


def _of_row(database: Database, storage: Storage | None, row: UrlRow) -> Explanation:
    answer = Explanation(row.job_id, "", "", row.url, row.hops, url_history.chain(database, row))
    if row.state == UrlState.DONE:
        place = url_history.capture_of(database, row)
        if place:
            _captured(database, storage, answer, place)
            if MANIFEST in place.notes:
                answer.why += _of_stream(database, row, place.notes)
            return answer
        answer.verdict, answer.why = "captured", Notice("the job is pruned", Problem.JOB_PRUNED, job=row.job_id)
        answer.status = row.status
    elif row.state == UrlState.PENDING:
        answer.verdict, answer.why = "parked" if row.stop_reason else "queued", _waiting(row)
        template = load.from_stored(jobs.template(database, row.job_id))
        if refusal := _robots_refusal(database, row.job_id, template, row.url):
            answer.why = f"when its turn comes it will be refused: {reasons.in_words(refusal)}"
    else:
        answer.verdict = _VERDICTS.get(row.state, row.state)
        answer.why = reasons.in_words(row.reason or "", row.job_id)
        if row.state == UrlState.FAILED:
            answer.why = f"{row.reason} (status {row.status}, after {row.tries} {'try' if row.tries == 1 else 'tries'})"
    return answer


def _of_stream(database: Database, manifest: UrlRow, notes: str) -> str:
    part = Trail(url_history.trail(database, manifest)).part
    captured, listed = stream_parts.segments_of(database, manifest.job_id, part.stream if part else manifest.id)
    live = "; it is live, and was taken once, as it stood" if LIVE in notes else ""
    return f"{live}; the job has {captured:,} of {counted(listed, 'segment')} of its stream" if listed else live


def _of_surplus(database: Database, sighting: Sighting, href: str) -> Explanation:
    """Explain a link that was set aside. It has not been judged, so the job's rules are applied to it now."""
    job_id, queue, hops = sighting.job_id, sighting.queue, extended(sighting.hops, LINK)
    if not pruning.is_exported(jobs.get(database, job_id)) and (refusal := _would_refuse(database, job_id, href)):
        return Explanation(job_id, "refused", reasons.in_words(refusal, job_id), href, hops, [sighting.page])
    if sighting.stop_reason == CHALLENGED:
        why = f"{queue} is paused, after too many challenge or block pages in a row"
    elif sighting.stop_reason:
        used = f"{counted(sighting.objects, 'URL')} and {readable_size(sighting.bytes)}"
        why = f"{queue} has reached its quota ({sighting.stop_reason}), at {used}; a higher one would fetch it"
    else:
        why = f"it waits behind all that {queue} is likely to fetch within its quota and the job's limits"
    return Explanation(job_id, "parked" if sighting.stop_reason else "queued", why, href, hops, [sighting.page])


def _waiting(row: UrlRow) -> str:
    if row.stop_reason:
        return _held_up(row.queue, row.stop_reason)
    if row.tries:
        return f"it is to be tried again from {iso_time(row.not_before)[:19]}Z, after: {row.reason}"
    if selection.is_at_back(row.priority):
        return f"it waits at the back of the queue of {row.queue}, since its shape is a suspected trap"
    return _held_up(row.queue, None)


def _held_up(queue: str, stop_reason: str | None) -> str:
    if stop_reason == CHALLENGED:
        return f"{queue} is paused, after too many challenge or block pages in a row"
    if stop_reason:
        return f"{queue} has reached its quota ({stop_reason}); a higher one would fetch it"
    return f"its turn in the queue of {queue} has not come"


def _captured(database: Database, storage: Storage | None, answer: Explanation, place: CaptureRow) -> Explanation:
    def located(record: CaptureRow) -> RecordPlace:
        name = storage.locate(record.file) if storage and record.file_state == FileState.STORED else record.file
        return {"file": name, "offset": record.record_offset, "time": iso_time(record.fetched_at)}

    original = url_history.capture(database, place.original_id) if place.original_id else None
    answer.capture = {
        **located(place),
        "status": place.status,
        "type": place.media_type,
        "notes": place.notes,
        "redirect": place.redirect,
        "original": located(original) if original else None,
    }
    answer.verdict, answer.status = "captured", place.status
    answer.why = f"status {place.status}, {place.media_type}{', unchanged' if place.original_id else ''}"
    if CHALLENGE_NOTE in place.notes:
        answer.why += f"; but {reasons.CHALLENGE}"
    elif place.status >= 400:
        answer.why += _ERROR_ANSWER
    elif cause := lacks.of_capture(role_of(answer.hops or ""), place.status, place.notes, job_renders=True):
        answer.why += f"; but {reasons.of_capture(cause, place.notes)}"
    return answer


def _from_log(lines: Iterator[str], job_id: int, href: str) -> Iterator[Explanation]:
    for columns in (line.split() for line in lines if f" {href} " in line):
        if columns[3] == href:
            status, hops, via = int(columns[1]), columns[4].strip("-"), [] if columns[5] == "-" else [columns[5]]
            verdict = "captured" if status > 0 else "refused" if status <= -5000 else "failed"
            why = f"status {status} at {columns[0]}, by the pruned job's log: {columns[11]}"
            why += _ERROR_ANSWER if status >= 400 else ""
            yield Explanation(job_id, verdict, why, href, hops, via, status=status if status > 0 else None)


def _robots_refusal(database: Database, job_id: int, template: Template, href: str) -> str | None:
    url = urls.split(href)
    text = url_history.robots(database, job_id, url.host, url.origin)
    if text is None or template.robots.policy != "obey":
        return None
    rules = rules_for(text, template.robots, user_agent(template.http))
    rule = rules.refusal(without_noise(url, template.frontier.canonicalise).target) and rules.refusal(url.target)
    return rule and f"robots.txt: {rule}"


def _would_refuse(database: Database, job_id: int, href: str) -> str | None:
    plan = jobs.plan(database, job_id)
    template = load.from_stored(plan.template)
    refusal = _refusal(template, plan.seeds, href, LINK, None)
    if not refusal and (removal := Removals(steering.removals_for(database, job_id)).of(href)):
        refusal = f"removal: {removal}"
    return refusal or _robots_refusal(database, job_id, template, href)


def _unseen(database: Database, job_id: int, href: str) -> Explanation:
    """Explain a URL that has no row. A job lists only so many refused URLs, so its rules are applied again."""
    if pruning.is_exported(jobs.get(database, job_id)):
        why, host = "the job is pruned", urls.split(href).host
        # The fingerprints of a surplus go with the frontier, after which the queue's bound is the answer.
        if full := url_history.queue_with_surplus(database, job_id, [host, registered_domain(host)]):
            queue, stop_reason = full
            why += f", but this may be among the links that it had no room to list: {_held_up(queue, stop_reason)}"
        return Explanation(job_id, "unseen", Notice(why, Problem.JOB_PRUNED, job=job_id), href)
    if refusal := _would_refuse(database, job_id, href):
        return Explanation(job_id, "unseen", reasons.in_words(refusal, job_id, "a link to it would be refused: "), href)
    return Explanation(job_id, "unseen", "it is in scope, but no page that was fetched links to it", href)
