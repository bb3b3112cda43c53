"""The reasons that the crawl log gives in a word, as sentences."""

from __future__ import annotations

from harvester.errors import Notice, Problem
from harvester.policy.completeness.lacks import Cause
from harvester_db.model import ARCHIVED_ALREADY, CHALLENGED, FOUND_ON_REPLAY

CHALLENGE = "the server answered with a challenge or block page"

_SENTENCES = {
    "out-of-scope": "it is outside the scope that the seeds give (scope.kind)",
    "too-many-hops": "it is too many steps from a seed (scope.max_hops)",
    "too-many-redirects": "it comes after too many redirects in a row (scope.max_redirects)",
    "repeating-path": "its path repeats itself (scope.max_repetitions)",
    "deep-path": "its path is too deep (scope.max_depth)",
    "deep-url": "it has too many slashes (scope.max_depth)",
    "excluded": "it is under the excluded prefix {detail}",
    "trap": "it matches the trap pattern {detail}",
    "junk": "it matches the junk filter's pattern {detail}",
    "skipped-type": "its type is skipped (scope.skip_types)",
    "session-id": "the same page was fetched under another session id",
    "likely-session-id": "it seems to differ from a fetched URL only by a session id, but that is not proved",
    "query": "it has a query (scope.skip_queries)",
    "too-deep": "its folder is too deep (scope.max_folder_depth, scope.max_external_depth)",
    "nofollow": "the link to it is marked nofollow (robots.nofollow)",
    "robots.txt": "robots.txt forbids it, with the line {detail}",
    "unsupported-scheme": "only http, https and ftp are fetched",
    "too-long": "it is too long to be a URL",
    "event-stream": "a page opened it as an event stream, which has no end",
    "would-log-out": "it would end the login",
    "guesses-keep-failing": "it is a guess from a script, and those keep failing here (extract.max_failed_guesses)",
    "other-rendition": "another rendition of its stream is archived instead (extract.rendition)",
    "stream-over-quota": "its stream would not fit in what is left of a quota; a higher one would fetch it",
    "private-address": "it is at the private address {detail}, which is not allowed",
    "learned-trap": "its shape, {detail}, had stopped yielding anything new",
    "removal": "the operator removed it, with removal {detail}",
    "blocked": "the operator has blocked its site",
    ARCHIVED_ALREADY: "an earlier run has captured it (dedup.only_new)",
    FOUND_ON_REPLAY: "its page asks for it on replay, but the crawl did not fetch it",
    "not due": "it is not due for another visit in this cycle",
}
_PROBLEMS = {
    "private-address": Problem.PRIVATE_ADDRESS,
    "learned-trap": Problem.URL_TRAPPED,
    "removal": Problem.URL_REMOVED,
    "blocked": Problem.SITE_BLOCKED,
}


def in_words(reason: str, job_id: int | None = None, opening: str = "") -> Notice:
    word, _, detail = reason.partition(": ")
    return Notice(opening + _sentence(word, detail), _PROBLEMS.get(word), detail=detail, job=job_id or "JOB")


def _sentence(word: str, detail: str) -> str:
    if word in _SENTENCES:
        return _SENTENCES[word].format(detail=detail)
    if word.endswith(("-object-limit", "-byte-limit")):
        unit, _, limit = word.partition("-")
        return f"its {unit} has reached its quota ({limit}); a higher one would fetch it"
    if word.startswith("job "):
        return f"{word}, which came before, has dealt with it"
    return f"the scope's rule {word} rejects it{f', by {detail}' if detail else ''}"


def of_capture(cause: Cause, notes: str) -> str:
    """What is lacking from a URL that was answered with success."""
    sentences = {
        Cause.TRUNCATED: "the answer was cut short",
        Cause.LOGIN_FAILED: "it was fetched without the login, which had failed",
        Cause.HOP_LIMIT: "the sitemaps that it lists are too many steps from a seed (scope.max_hops)",
        Cause.BLOCKED_BY_SITE: "the server sent a page in place of this part of a stream",
        Cause.DRM: "its stream is locked by DRM, and was not fetched",
        Cause.NEEDS_BROWSER: "it is empty without a browser",
        Cause.NEEDS_STEPS: _of_buttons(notes.split(",")),
    }
    return sentences.get(cause) or f"not all of its links were read ({notes})"


def _of_buttons(notes: list[str]) -> str:
    if "links-cut:consent" in notes:
        return "its cookie banner has no button that is known to accept at no price"
    labels = [note.removeprefix("button:").replace("-", " ") for note in notes if note.startswith("button:")]
    return "a button that may show more was not risked" + "".join(f'; it says "{label}"' for label in labels)


def of_queued(stop_reason: str, cause: Cause | None) -> str:
    """Why a URL of a finished job is still in its queue."""
    if stop_reason == CHALLENGED:
        return "challenge pages had paused its domain"
    if stop_reason:
        return in_words(f"domain-{stop_reason}")
    sentences = {Cause.CANCELLED: "the job was cancelled first", Cause.JOB_LIMIT: "the job reached its limit first"}
    return sentences.get(cause or Cause.UNFINISHED, "it was queued again after the job had ended")
