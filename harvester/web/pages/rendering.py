"""From values to HTML. Everything is escaped, and no crawled URL becomes a link."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, unquote, urlencode

import jinja2
from fastapi import File, Form, Request, Response, UploadFile
from fastapi.responses import HTMLResponse, RedirectResponse

from harvester.accounts import users
from harvester.errors import InputError
from harvester.reports import lacks
from harvester.rules.statuses import Status
from harvester.web import access
from harvester.web.messages import for_the_web
from harvester.web.pages import charts
from harvester.wording import counted, one_line, readable_size, readable_time

Field = Annotated[str, Form()]
Tick = Annotated[bool, Form()]
Upload = Annotated[UploadFile | str | None, File()]  # a browser sends an empty choice as text or as a nameless file

_TITLES = {400: "That cannot be done", 403: "Not allowed", 404: "Not found", 413: "Too large", 429: "Please wait"}
_INTERVALS = {
    **{"1h": "Every hour", "6h": "Four times a day", "1d": "Every day", "1w": "Every week"},
    **{"1mo": "Every month", "3mo": "Every three months", "12mo": "Every year"},
}
_STATUSES = {int(status): status.name.lower().replace("_", " ") for status in Status}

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
    "moment": lambda text: f"{text[:10]} {text[11:16]}" if text else "",
    "counted": counted,
    "rhythm": lambda text: re.sub(r"^every (\S+)", lambda found: _INTERVALS.get(found[1], found[0]).lower(), text),
    "meaning": lambda status: _STATUSES.get(status, ""),
    "as_options": lambda names: [(name, name) for name in names],
    "segment": lambda text: quote(str(text), safe=""),
    "visible": lambda text: one_line(str(text)),
}
_environment.globals["lacks"] = lacks
_environment.globals |= {"chart": charts.line, "intervals": _INTERVALS, "most_upload": readable_size(access.MAX_UPLOAD)}


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    """A template whose name begins with _ is a part of a page; asked for without htmx, it gets a page around it."""
    user, notice = getattr(request.state, "user", None), access.cookie_name(request, "notice")
    is_part = template.startswith("_") and _is_htmx(request)

    def query(**changes: object) -> str:
        kept = [pair for pair in request.query_params.multi_items() if pair[0] not in changes]
        return urlencode([*kept, *((key, value) for key, value in changes.items() if value)])

    text = _environment.get_template("part.html" if template.startswith("_") and not is_part else template).render(
        **{
            "part": template,
            "user": user,
            "csrf": access.csrf_token(request),
            "path": request.url.path,
            "query": query,
        },
        may=lambda role: user is not None and users.may(user, role),
        notice="" if is_part else unquote(request.cookies.get(notice, "")),
        **values,
    )
    response = HTMLResponse(text, status)
    if notice in request.cookies and not is_part:
        response.delete_cookie(notice)
    return response


def go(request: Request, path: str, notice: str = "") -> Response:
    response = Response(headers={"HX-Redirect": path}) if _is_htmx(request) else RedirectResponse(path, 303)
    if notice:
        response.set_cookie(access.cookie_name(request, "notice"), quote(notice[:300]), 60, httponly=True)
    return response


def failure(request: Request, status: int, message: str) -> Response:
    if status == 401:
        is_page = request.method == "GET" and not _is_htmx(request) and request.url.path != "/"
        then = f"{quote(request.scope['path'])}?{request.url.query}".rstrip("?")
        return go(request, "/sign-in" + f"?{urlencode({'then': then})}" * is_page)
    title = _TITLES.get(status, "Something went wrong")
    return page(request, "_error.html", status, title=title, message=_sentence(message))


def content(upload: UploadFile | str | None) -> bytes:
    return b"" if upload is None or isinstance(upload, str) else upload.file.read()


def chosen(upload: UploadFile | str | None, typed: str = "") -> bytes:
    """One of a file and a text box."""
    data = content(upload)
    if bool(data) == bool(typed.strip()):
        raise InputError("choose a file or type into the box, not both" if data else "there is nothing in it to send")
    return data or typed.encode()


@contextlib.contextmanager
def labelled(labels: Mapping[str, str]) -> Iterator[None]:
    """An error about a key names the form's field for it instead."""
    try:
        yield
    except InputError as error:
        message = for_the_web(str(error))
        for key, label in labels.items():
            if found := re.search(rf"(?:^|: )(?:options\.)?{re.escape(key)}: (.*)", message):
                raise InputError(f"{label}: {found[1]}") from None
        raise


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _sentence(message: str) -> str:
    """A name, a key or an address at its start keeps its spelling."""
    return message[:1].upper() + message[1:] if re.match(r"[a-z]+ ", message) else message


def _is_htmx(request: Request) -> bool:
    return "hx-request" in request.headers
