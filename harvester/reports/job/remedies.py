"""The patches that mend what a job lacks."""

from __future__ import annotations

import math
import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from harvester.policy.completeness.lacks import Cause
from harvester.reports.job import account
from harvester.template import load
from harvester.template.model import HIDDEN, Template
from harvester.template.shorthands import SHORTHANDS
from harvester_db.core.database import Database
from harvester_db.model import Job, JobState
from harvester_db.planning import jobs
from harvester_db.postcrawl import misses

_FLAGS = {key: f"--{name.replace('_', '-')}" for name, key in SHORTHANDS.items()}
_MORE_HOPS = 1000
_TRAP_ALLOWANCE = 1000  # A real trap has no end, so only this many URLs are allowed beyond those that are parked.
_TIMES_LARGER = 10


class Remedy(NamedTuple):
    job_id: int
    causes: Sequence[Cause]
    settings: Mapping[str, object]
    before: Sequence[str] = ()
    needs_template: bool = False

    @property
    def commands(self) -> list[str]:
        words = ["harvester", "qa", "patch", str(self.job_id)]
        for cause in self.causes:
            words += ["--cause", cause.value]
        if Cause.REPLAY in self.causes:  # What is fetched may lead to more, which only another replay shows.
            words = ["harvester", "qa", "replay", str(self.job_id), "--patch"]
        for key, value in self.settings.items():
            if key == SHORTHANDS["browser"]:
                words.append("--browser")
            elif key in _FLAGS:
                words += [_FLAGS[key], str(value)]
            else:
                words += ["--set", f"{key}={str(value).lower() if isinstance(value, bool) else value}"]
        if self.needs_template:
            words += ["--template", "FILE"]
        return [*self.before, shlex.join(words)]


def for_job(database: Database, job: Job, missing: Mapping[str, int] | None) -> dict[Cause, Remedy]:
    """Return a remedy for each cause that a patch can mend. A job that has not finished gets none."""
    subject = jobs.get(database, job.patch_of) if job.patch_of else job
    if not missing or subject.pruning or job.state != JobState.FINISHED:
        return {}
    family = [subject.id, *(patch.id for patch in misses.patches_of(database, subject.id))]
    template, latest = (load.from_stored(jobs.template(database, job_id)) for job_id in (family[0], family[-1]))
    unlisted, found = account.unlisted(database, subject.id), dict[Cause, Remedy]()
    for name, count in missing.items():
        cause = Cause(name)
        if cause in (Cause.BLOCKED, Cause.REMOVED):
            # Undoing the operator's order puts the URLs back in the queues of the job, which has ended.
            found[cause] = Remedy(subject.id, [cause, Cause.UNFINISHED], {}, _undoing(database, family, cause))
        elif cause == Cause.DRM or count <= unlisted[cause]:
            continue
        elif cause == Cause.HOP_LIMIT:
            hops = max(_MORE_HOPS, _TIMES_LARGER * misses.deepest_refusal(database, family))
            found[cause] = Remedy(subject.id, [cause], {"scope.max_hops": hops})
        else:
            found[cause] = Remedy(subject.id, [cause], _settings(cause, count, template, latest))
    needs_template = needs_template_again(subject, template)
    return {cause: remedy._replace(needs_template=needs_template) for cause, remedy in found.items()}


def needs_template_again(job: Job, template: Template) -> bool:
    """Whether the job's passwords were written in a file given to `harvester crawl`, and so are kept nowhere."""
    has_hidden = any(HIDDEN in (login.password, *login.fields.values()) for login in template.logins)
    return has_hidden and not job.run_id and not template.version


def _settings(cause: Cause, count: int, template: Template, latest: Template) -> Mapping[str, object]:
    """What a patch must change, in order not to lack the same again.

    It starts from the job's `template`. A limit that it raises must also pass that of the `latest` patch.
    """
    match cause:
        case Cause.QUOTA:
            quotas = template.quota.model_dump(include={"domain", "host", "server"}, exclude_none=True)
            return {f"quota.{unit}.{key}": "unlimited" for unit, limits in quotas.items() for key in limits}
        case Cause.JOB_LIMIT:
            limits = template.limits.model_dump(include={"objects", "bytes", "time"}, exclude_none=True)
            return {f"limits.{key}": "unlimited" for key in limits}
        case Cause.ROBOTS:
            return {"robots.policy": "ignore"}
        case Cause.NOFOLLOW:
            return {"robots.nofollow": False}
        case Cause.TRAP:
            return {"frontier.learn_traps": False, "limits.objects": count + _TRAP_ALLOWANCE}
        case Cause.TRUNCATED:
            return _raised("http", ("max_size", "max_stream_size", "max_time"), latest)
        case Cause.LINKS_CUT:
            return _raised("extract", ("max_links", "max_size", "max_streamed_size"), latest)
        case Cause.NEEDS_BROWSER:
            return {"browser.enabled": True}
    return {}


def _raised(section: str, keys: Sequence[str], template: Template) -> dict[str, object]:
    """Ten times these limits, or ten times their defaults if those are higher."""
    own, defaults = getattr(template, section), getattr(load.load(), section)
    raised = dict[str, object]()
    for key in keys:
        # A time limit that is "auto" counts as an hour.
        limit: Any = _TIMES_LARGER * max(getattr(own, key) or 0, getattr(defaults, key) or 3600)
        if key.endswith("size"):
            limit = f"{math.ceil(limit / 1e6)}MB"
        elif key.endswith("time"):
            limit = f"{math.ceil(limit / 3600)}h"
        raised[f"{section}.{key}"] = limit
    return raised


def _undoing(database: Database, job_ids: Sequence[int], cause: Cause) -> list[str]:
    blocked, removals = misses.orders_against(database, job_ids)
    if cause == Cause.BLOCKED:
        return [f"harvester domain release {shlex.quote(name)}" for name in blocked]
    return [f"harvester frontier undo {removal}" for removal in removals]
