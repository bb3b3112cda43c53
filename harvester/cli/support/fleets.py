"""The two ways by which `harvester submit` reaches a fleet: its database, or its console's REST API."""

from __future__ import annotations

import math
import os
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import requests

from harvester.cli.support import describe, run_progress
from harvester.cli.support.backends import Backend
from harvester.cli.support.console import Console
from harvester.cli.support.hints import hinted
from harvester.cli.support.job_progress import Watcher
from harvester.errors import HarvesterError, InputError
from harvester.formatting import counted, one_line
from harvester.planning import seed_settings
from harvester.planning.jobs.lifecycle import BY_OPERATOR, channel_for
from harvester.planning.jobs.status import NO_SCHEDULER
from harvester.seeds import Seed, SeedList
from harvester.services import jobs, watching
from harvester.services.planning import harvests
from harvester.template import load
from harvester_db.errors import DatabaseError
from harvester_db.model import JobState

T = TypeVar("T")

TOKEN = "HARVESTER_TOKEN"
_POLL = 0.3
_FOR_THE_JOB = 5.0  # Without --wait, the command waits this long for the job's number.
_BEFORE_COMPLAINING = 3.0  # The rest of the fleet may be starting at this very moment.
_SAY_EVERY = 10.0
_FOR_CLOSING = 60.0


class NotYet(HarvesterError):
    """It is worth asking again. Its one argument says what stands in the way, and is empty if nothing does."""


def patiently(ask: Callable[[], T], console: Console, seconds: float = math.inf) -> T:
    """Ask until there is an answer, through any outage, and say once what stands in the way. Raises NotYet."""
    began, said = time.monotonic(), ""
    while True:
        try:
            return ask()
        except (NotYet, DatabaseError) as error:
            waited, obstacle = time.monotonic() - began, hinted(error.args[0])
        if waited >= seconds:
            raise NotYet(obstacle)
        if waited > _BEFORE_COMPLAINING and obstacle != said:
            said = obstacle
            if obstacle:
                console.warn(f"waiting: {obstacle}")
        time.sleep(_POLL)


class OwnFleet:
    """The fleet whose database the environment names."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._console, self._channel = backend, backend.console, ""

    def submit(self, given: SeedList, wanted: harvests.Submission) -> Mapping[str, Any]:
        console = self._console
        found, template = harvests.submit_seeds(self._backend, given, wanted)
        self._channel, seeds = channel_for(template, wanted.channel), counted(found["seeds"], "seed")
        console.default_to(template.verbosity)
        console.say(f"Submitted harvest {found['submission']}, of {seeds}, to the channel {self._channel}")
        for line in describe.opening(template):
            console.say(line)
        describe.warn_at_start(template, console)
        if template.mirror.enabled:
            console.warn("a fleet makes no mirror by itself; when the job has ended, run: harvester export mirror")
        return found

    def brief_wait(self) -> float:
        """Warn of what the fleet lacks, and return how many seconds to wait for the job's number."""
        run_progress.warn_if_idle(self._backend, self._channel)
        return 0 if watching.lack_in_fleet(self._backend) == NO_SCHEDULER else _FOR_THE_JOB

    def job_of(self, harvest_id: int) -> int:
        return _job_in(harvests.get_submission(self._backend, harvest_id), watching.lack_in_fleet(self._backend) or "")

    def place_of(self, job_id: int | None) -> str:
        return f"harvester job show {job_id}" if job_id else "harvester job list"

    def summary_at_end(self, job_id: int) -> Mapping[str, Any]:
        backend, watcher = self._backend, Watcher(self._backend, self._console)

        def summary() -> Mapping[str, Any]:
            watcher.show(job := watching.job_row(backend, job_id))
            if not watching.is_job_over(backend, job):
                raise NotYet((job.reason if job.state == JobState.PAUSED else watching.obstacle(backend, job)) or "")
            return jobs.get_summary(backend, job_id)

        self._console.say(f"  Job      {job_id}")
        with self._console.progress():
            return patiently(summary, self._console)


class RemoteServer:
    """A client of a console's REST API."""

    def __init__(self, url: str, console: Console) -> None:
        token = os.environ.get(TOKEN, "").strip()
        if not re.fullmatch(r"https?://[^\s@?#]+", url):
            raise InputError(
                f"--server: must be the console's address, such as https://harvester.example.org, not {url[:100]!r}"
            )
        if not re.fullmatch(r"[!-~]+", token):
            raise InputError(f"{TOKEN} must hold an API token; make one in the console, on your account's page")
        self._url, self._console, self._session = url.rstrip("/"), console, requests.Session()
        # The token is the session's own authentication, so that no .netrc takes its place.
        self._session.auth = lambda request: (request.headers.update(Authorization=f"Bearer {token}"), request)[1]

    def submit(self, given: SeedList, wanted: harvests.Submission) -> Mapping[str, Any]:
        """Submit the seeds. A template that is a local file is read here, with the files it names, and sent whole."""
        body, seeds, path = wanted.model_dump(exclude={"metadata"}), given.seeds, Path(str(wanted.template))
        if wanted.template != "default" and path.is_file():
            whole, known = seed_settings.settled(load.load(path, wanted.settings), seeds, given.prefixes)
            body["template"], body["settings"], seeds = load.beyond_default(whole), {}, list(known)
        elif given.prefixes:
            scope = seed_settings.settled(load.load(), [Seed("", False)], given.prefixes)[0].scope
            body["settings"] |= {"scope.prefixes": scope.prefixes, "scope.excluded_prefixes": scope.excluded_prefixes}
        body["seeds"] = [url.removeprefix("http://") if is_guessed else url for url, is_guessed in seeds]
        body |= {"metadata": given.metadata} if given.metadata else {}
        found = self._ask("POST", "submissions", body)
        count = counted(found["seeds"], "seed")
        self._console.say(f"Submitted harvest {found['submission']}, of {count}, to {self._url}")
        describe.warn_of_scope(found["warnings"], self._console)
        if not found["has_contact"]:
            self._console.warn(describe.NO_CONTACT)
        return found

    def brief_wait(self) -> float:
        return _FOR_THE_JOB

    def job_of(self, harvest_id: int) -> int:
        return _job_in(self._ask("GET", f"submissions/{harvest_id}"), "no scheduler has made its job yet")

    def place_of(self, job_id: int | None) -> str:
        return f"{self._url}/jobs/{job_id}" if job_id else f"{self._url}/jobs"

    def summary_at_end(self, job_id: int) -> Mapping[str, Any]:
        said_at = running_at = time.monotonic()

        def summary() -> Mapping[str, Any]:
            nonlocal said_at, running_at
            job, now = self._ask("GET", f"jobs/{job_id}/progress"), time.monotonic()
            running_at = running_at if job["state"] == JobState.FINISHED else now
            is_over = job["closed"] or now - running_at > _FOR_CLOSING
            if is_over or (job["state"] == JobState.PAUSED and job["reason"] != BY_OPERATOR):
                return self._ask("GET", f"jobs/{job_id}/summary") | {"reports": f"{self.place_of(job_id)}/files"}
            if now - said_at > _SAY_EVERY:
                said_at, counts = now, f"{describe.captures(job)}, {job['pending']:,} queued"
                self._console.say(f"waiting: {job['waiting_for']}" if job["waiting_for"] else counts)
            raise NotYet("")

        self._console.say(f"  Job      {self.place_of(job_id)}")
        return patiently(summary, self._console)

    def _ask(self, method: str, path: str, body: Any = None) -> dict[str, Any]:
        try:
            answer = self._session.request(
                method, f"{self._url}/api/{path}", json=body, timeout=(10, 300), allow_redirects=False
            )
        except requests.RequestException as error:
            is_untrusted = isinstance(error, requests.exceptions.SSLError)
            cause = "its certificate is not trusted" if is_untrusted else "it does not answer"
            raise NotYet(f"cannot reach {self._url}: {cause}") from None
        try:
            data: dict[str, Any] = answer.json()
            message = None if answer.status_code == 200 else one_line(str(data["error"]["message"]), 1000)
        except (ValueError, KeyError, TypeError):
            message = f"{self._url} answered with status {answer.status_code}, and not as Harvester's API does"
        if message is None:
            return data
        if answer.status_code == 401:
            raise InputError(f"{self._url} does not accept the token in {TOKEN}")
        raise NotYet(message) if answer.status_code >= 500 else InputError(message)


def _job_in(submission: Mapping[str, Any], obstacle: str) -> int:
    if submission["problem"]:
        raise HarvesterError(f"harvest {submission['submission']} could not be planned: {submission['problem']}")
    if not submission["job"]:
        raise NotYet(obstacle)
    return int(submission["job"])
