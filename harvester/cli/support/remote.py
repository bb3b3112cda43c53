"""`harvester submit --server`: the same, through the REST API."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import requests

from harvester.cli.support.console import Console
from harvester.cli.support.describe import NO_CONTACT, captures, warn_of_scope
from harvester.errors import HarvesterError, InputError
from harvester.formatting import counted, one_line
from harvester.planning import seed_settings
from harvester.planning.jobs.lifecycle import BY_OPERATOR
from harvester.seeds import Seed, SeedList
from harvester.template import load

TOKEN = "HARVESTER_TOKEN"

_POLL = 0.5
_FOR_THE_JOB = 5.0
_SAY_EVERY = 10.0
_FOR_CLOSING = 60.0


class _Unreachable(HarvesterError):
    """The server did not answer or is failing, so it is worth asking again."""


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

    def submit(
        self, given: SeedList, source: str | None, settings: Mapping[str, object], channel: str | None, priority: int
    ) -> dict[str, Any]:
        """Submit the seeds. A template that is a local file is read here, with the files it names, and sent whole."""
        template: object = source or "default"
        seeds = given.seeds
        if source and Path(source).is_file():
            whole, known = seed_settings.settled(load.load(Path(source), settings), seeds, given.prefixes)
            template, seeds, settings = load.beyond_default(whole), list(known), {}
        elif given.prefixes:
            scope = seed_settings.settled(load.load(), [Seed("", False)], given.prefixes)[0].scope
            settings = {
                **settings,
                "scope.prefixes": scope.prefixes,
                "scope.excluded_prefixes": scope.excluded_prefixes,
            }
        lines = [url.removeprefix("http://") if is_guessed else url for url, is_guessed in seeds]
        body = {"seeds": lines, "template": template, "settings": settings, "channel": channel, "priority": priority}
        found = self._ask("POST", "submissions", body)
        self._console.say(
            f"Submitted harvest {found['submission']}, of {counted(found['seeds'], 'seed')}, to {self._url}"
        )
        warn_of_scope(found["warnings"], self._console)
        if not found["has_contact"]:
            self._console.warn(NO_CONTACT)
        return found

    def job_of(self, submission: int, waits: bool) -> int | None:
        deadline = time.monotonic() + _FOR_THE_JOB
        while not (found := self._patiently(f"submissions/{submission}"))["job"]:
            if found["problem"]:
                raise HarvesterError(f"harvest {submission} could not be planned: {found['problem']}")
            if time.monotonic() > deadline:
                if not waits:
                    return None
                self._console.warn("waiting: no scheduler has made its job yet")
                deadline = float("inf")
            time.sleep(_POLL)
        return int(found["job"])

    def summary_at_end(self, job_id: int) -> dict[str, Any]:
        self._console.say(f"  Job      {self._url}/jobs/{job_id}")
        said_at = running_at = time.monotonic()
        while True:
            job, now = self._patiently(f"jobs/{job_id}/progress"), time.monotonic()
            running_at = running_at if job["state"] == "finished" else now
            is_over = job["closed"] or now - running_at > _FOR_CLOSING
            if is_over or (job["state"] == "paused" and job["reason"] != BY_OPERATOR):
                return self._patiently(f"jobs/{job_id}/summary") | {"reports": f"{self._url}/jobs/{job_id}/files"}
            if now - said_at > _SAY_EVERY:
                said_at, counts = now, f"{captures(job)}, {job['pending']:,} queued"
                self._console.say(f"waiting: {job['waiting_for']}" if job["waiting_for"] else counts)
            time.sleep(_POLL)

    def _patiently(self, path: str) -> dict[str, Any]:
        said = ""
        while True:
            try:
                return self._ask("GET", path)
            except _Unreachable as error:
                if str(error) != said:
                    self._console.warn(f"waiting: {(said := str(error))}")
                time.sleep(2)

    def _ask(self, method: str, path: str, body: Any = None) -> dict[str, Any]:
        try:
            answer = self._session.request(
                method, f"{self._url}/api/{path}", json=body, timeout=(10, 300), allow_redirects=False
            )
        except requests.RequestException as error:
            is_untrusted = isinstance(error, requests.exceptions.SSLError)
            cause = "its certificate is not trusted" if is_untrusted else "it does not answer"
            raise _Unreachable(f"cannot reach {self._url}: {cause}") from None
        try:
            data: dict[str, Any] = answer.json()
            message = None if answer.status_code == 200 else one_line(str(data["error"]["message"]), 1000)
        except (ValueError, KeyError, TypeError):
            message = f"{self._url} answered with status {answer.status_code}, and not as Harvester's API does"
        if message is None:
            return data
        if answer.status_code == 401:
            raise InputError(f"{self._url} does not accept the token in {TOKEN}")
        raise _Unreachable(message) if answer.status_code >= 500 else InputError(message)
