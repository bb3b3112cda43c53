"""From values to HTML. Everything is escaped, and no crawled URL becomes a link."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import quote, unquote, urlencode

import jinja2
from fastapi import File, Form, Request, Response, UploadFile
from fastapi.responses import HTMLResponse, RedirectResponse

from harvester.accounts import users
from harvester.errors import HarvesterError, InputError, Problem
from harvester.formatting import counted, one_line, readable_size, readable_time
from harvester.reports.job import lacks
from harvester.reports.job.crawl_log import LogLine
from harvester.services import frontier
from harvester.services.planning import harvests
from harvester.services.revisions import revision_of
from harvester.template.shorthands import SHORTHANDS
from harvester.urls.statuses import Status
from harvester.web import access
from harvester.web.pages import charts, tables, times

T = TypeVar("T")

Field = Annotated[str, Form()]
Checkbox = Annotated[bool, Form()]
Upload = Annotated[UploadFile | str | None, File()]  # A browser sends an empty choice as text or a nameless file.

_TITLES = {400: "That cannot be done", 403: "Not allowed", 404: "Not found", 413: "Too large", 429: "Please wait"}
_INTERVALS = {
    "1h": "Every hour",
    "6h": "Four times a day",
    "1d": "Every day",
    "1w": "Every week",
    "1mo": "Every month",
    "3mo": "Every three months",
    "12mo": "Every year",
}
_LIMITS = {
    "objects_per_domain": "Most URLs from a domain",
    "bytes_per_domain": "Most data from a domain",
    "max_objects": "Most URLs in all",
    "max_bytes": "Most data in all",
    "time_limit": "Longest time",
    "delay": "Pause between requests",
}
_LABELS = {
    **_LIMITS,
    **{SHORTHANDS[name]: label for name, label in _LIMITS.items()},
    "name": "Name",
    "description": "Description",
    "set.http.contact": "Contact address",
    "schedule": "When",
    "schedule.timezone": "Time zone",
    "schedule.start": "First run",
    "schedule.end": "Last day",
    "expires": "Expires",
    "objects": "Most URLs",
    "bytes": "Most bytes",
    "configuration": "Name",
    "column": "Column",
}
_HINTS = {
    Problem.JOB_AT_LIMIT: "raise that under Changes",
    Problem.NO_DOMAINS: "register some under Domains",
}
_STATUSES = {int(status): status.name.lower().replace("_", " ") for status in Status}
# Heritrix has one status for several outcomes, which the first word of a line's notes tells apart.
_OUTCOMES = {"learned-trap": "parked as a trap", "blocked": "its site is blocked"}


def _meaning(line: LogLine) -> str:
    words = (note.partition(":")[0] for note in (line["annotations"] or "").split(","))
    return next((_OUTCOMES[word] for word in words if word in _OUTCOMES), _STATUSES.get(line["status"], ""))


_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parents[1] / "templates"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters |= {
    "number": lambda value: f"{value:,}",
    "size": readable_size,
    "duration": readable_time,
    "moment": times.moment,
    "period": times.period,
    "message": times.message,
    "labelled": tables.labelled,
    "counted": counted,
    "rhythm": lambda text: re.sub(r"^every (\S+)", lambda found: _INTERVALS.get(found[1], found[0]).lower(), text),
    "meaning": _meaning,
    "as_options": lambda names: [(name, name) for name in names],
    "segment": lambda text: quote(str(text), safe=""),
    "harvest_revision": lambda harvest: revision_of(harvests.settings_state(harvest)),
    "finding_revision": lambda finding: revision_of(frontier.decision_on(finding)),
    "visible": lambda text: one_line(str(text)),
}
_environment.globals["lacks"] = lacks
_environment.globals |= {"chart": charts.line, "intervals": _INTERVALS, "most_upload": readable_size(access.MAX_UPLOAD)}


def page(request: Request, template: str, status: int = 200, /, refusal: str = "", **values: Any) -> Response:
    """Render a template. One whose file name begins with _ is a fragment, and without htmx gets a page around it.

    A `refusal` says what is wrong with the query, and is shown above the page's form.
    """
    user, notice = getattr(request.state, "user", None), access.cookie_name(request, "notice")
    site = access.site_of(request)
    is_fragment = Path(template).name.startswith("_")
    is_part = is_fragment and _is_htmx(request)
    # Another tab that shows what was just deleted reloads into an error, and must not use up the notice.
    shows_notice = not _is_htmx(request) and status < 400

    def query(**changes: object) -> str:
        kept = [pair for pair in request.query_params.multi_items() if pair[0] not in changes]
        return urlencode([*kept, *((key, value) for key, value in changes.items() if value)])

    is_visitor = user is None and hasattr(request.state, "caller")

    def may(role: users.Role | Literal["visitor"]) -> bool:
        return (is_visitor or user is not None) if role == "visitor" else user is not None and users.may(user, role)

    text = _environment.get_template("part.html" if is_fragment and not is_part else template).render(
        part=template,
        user=user,
        csrf=access.csrf_token(request),
        csrf_cookie=access.cookie_name(request, "csrf"),
        zone=access.zone_of(request),
        zone_cookie=access.cookie_name(request, "zone"),
        path=request.url.path,
        address=_address(request),
        refusal=refusal,
        can_replay=site.replays.is_available(site.storage, request.url.hostname or ""),
        query=query,
        may=may,
        notice=unquote(request.cookies.get(notice, "")) if shows_notice else "",
        **values,
    )
    response = HTMLResponse(text, 400 if refusal else status)
    if notice in request.cookies and shows_notice:
        response.delete_cookie(notice)
    if is_part and request.method == "POST" and status == 200:
        # The answer stays below its form, so the page's live parts must be told to draw themselves again.
        response.headers["HX-Trigger-After-Swap"] = "saved"
    return response


def looked_up(look_up: Callable[[], T]) -> tuple[T | None, str]:
    """Return what a search form finds, or else the `refusal` for its page, which can then keep the form."""
    try:
        return look_up(), ""
    except InputError as error:
        return None, _sentence(one_line(worded(error), 2000))


def go(request: Request, path: str, notice: str = "") -> Response:
    response = Response(headers={"HX-Redirect": path}) if _is_htmx(request) else RedirectResponse(path, 303)
    if notice:
        response.set_cookie(access.cookie_name(request, "notice"), quote(notice[:300]), 60, httponly=True)
    return response


def failure(request: Request, status: int, message: str) -> Response:
    if status == 401:
        return _ask_to_sign_in(request)
    if status == 404 and request.method == "GET" and _is_htmx(request):
        # What an open page follows has been renamed or deleted, and a refresh of its parts would leave them blank.
        return Response(status_code=status, headers={"HX-Refresh": "true"})
    title = _TITLES.get(status, "Something went wrong")
    return page(request, "_error.html", status, title=title, message=_sentence(message))


def content(upload: UploadFile | str | None) -> bytes:
    return b"" if upload is None or isinstance(upload, str) else upload.file.read()


def chosen(upload: UploadFile | str | None, typed: str = "") -> bytes:
    """Return what was sent either as a file or in a text box."""
    data = content(upload)
    if bool(data) == bool(typed.strip()):
        raise InputError("choose a file or type into the box, not both" if data else "there is nothing in it to send")
    return data or typed.encode()


def worded(error: Exception) -> str:
    """Word an error for a page: a bad value under its field's label, and anything else with the console's hint."""
    if not isinstance(error, HarvesterError):
        return str(error)
    if error.cause in (Problem.INVALID_ARGUMENT, Problem.INVALID_SETTING):
        key = str(error.facts["key"])
        return f"{_LABELS.get(key, key)}: {error.facts['fault']}" if key else str(error)
    return f"{error}; {_HINTS[error.cause]}" if error.cause in _HINTS else str(error)


def added(count: int, noun: str, known: int, bad_rows: list[str]) -> str:
    bad = f" {counted(len(bad_rows), 'row')} could not be read, such as: {bad_rows[0]}" if bad_rows else ""
    return f"{counted(count, noun)} added, {known:,} known already.{bad}"


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _ask_to_sign_in(request: Request) -> Response:
    """Ask in a dialog where a page is open, so that its forms keep their input, and otherwise on a page."""
    if request.url.path == "/sign-out":
        return go(request, "/sign-in")
    if _is_htmx(request):
        response = page(request, "accounts/_sign_in_again.html", 401)
        response.headers.update({"HX-Retarget": "#sign-in-again", "HX-Reswap": "innerHTML", "HX-Reselect": "dialog"})
        return response
    is_page = request.method == "GET" and request.url.path != "/"
    notice = "Your sign-in has expired." if access.cookie_name(request) in request.cookies else ""
    return go(request, f"/sign-in?{urlencode({'then': _address(request)})}" if is_page else "/sign-in", notice)


def _address(request: Request) -> str:
    return f"{quote(request.scope['path'])}?{request.url.query}".rstrip("?")


def _sentence(message: str) -> str:
    """Capitalise a message, unless it begins with a name, a key or an address."""
    return message[:1].upper() + message[1:] if re.match(r"[a-z]+ ", message) else message


def _is_htmx(request: Request) -> bool:
    return "hx-request" in request.headers
