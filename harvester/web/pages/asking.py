"""How a form asks before it replaces or ends something.

The question is the form's answer, so what was typed stays. Its button sends the form again with `agreed`, which
lists all that the user has agreed to. An agreement names what was shown, and is void once that has changed.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Callable, Coroutine, Sequence
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from starlette.datastructures import FormData

from harvester.services.revisions import ABSENT, Stale
from harvester.web import access
from harvester.web.access import CurrentCaller, WebCaller
from harvester.web.pages.rendering import page

_REVISION = "revision:"
_ACTION = "action:"
_BUTTONS = ("action", "verdict")  # A form with several buttons gives them one of these names.


@dataclasses.dataclass
class Question(Exception):
    text: str
    button: str
    lost: Sequence[str] = ()
    gained: Sequence[str] = ()
    remark: str = ""
    agreement: str = ""


def confirm(request: Request, text: str, button: str, lost: Sequence[str] = ()) -> None:
    """Return if the user has agreed to this very question. Otherwise end the request by asking it."""
    agreement = hashlib.sha256(json.dumps([text, lost]).encode()).hexdigest()[:32]
    if agreement not in _agreed(request.state.form):
        raise Question(text, button, lost, agreement=agreement)


def has_agreed_to_replace(request: Request) -> bool:
    """Whether the user has been shown what a stale save would lose, and has chosen to save."""
    return _latest(request.state.form, _REVISION) is not None


def action_asked_about(request: Request) -> str | None:
    """Return the value of the button that led to a question, since the question's own button now sends the form."""
    return _latest(request.state.form, _ACTION)


def instead_of(stale: Stale, remark: str = "") -> Question:
    """Word a refused save as the question whether to make it all the same."""
    if stale.is_taken:
        text, button = f"This would replace {stale.title}. Nothing is saved yet.", "Replace it"
    elif stale.revision == ABSENT:
        text, button = f"Nothing was saved, because {stale.title} has been renamed or deleted.", "Make it anew"
    else:
        text, button = f"Nothing was saved, because {stale.title} has changed since you opened it.", "Save mine anyway"
    return Question(text, button, stale.lost, stale.gained, remark, _REVISION + stale.revision)


def _editor(request: Request, caller: CurrentCaller) -> WebCaller:
    form = request.state.form
    revision = _latest(form, _REVISION) or form.get("revision")
    return dataclasses.replace(caller, expected_revisions=[str(revision)] if revision else None)


# This caller expects the revision that the form carries, or a later one that the user has been shown and agreed to.
Editor = Annotated[WebCaller, Depends(_editor)]


class _AskingRoute(access.GuardedRoute):
    def inner_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().inner_handler()

        async def asking(request: Request) -> Response:
            request.state.form = await request.form()
            try:
                return await handle(request)
            except Stale as stale:
                return _ask(request, instead_of(stale))
            except Question as question:
                return _ask(request, question)

        return asking


class Routes(access.Routes):
    """Pages whose forms may ask."""

    def __init__(self) -> None:
        super().__init__()
        self.router.route_class = _AskingRoute


def _agreed(form: FormData) -> list[str]:
    return str(form.get("agreed", "")).split()


def _latest(form: FormData, kind: str) -> str | None:
    return next((entry.removeprefix(kind) for entry in reversed(_agreed(form)) if entry.startswith(kind)), None)


def _ask(request: Request, question: Question) -> Response:
    form = request.state.form
    # Without htmx, and for a lone button, the question is not shown inside the form, and must bring its own.
    is_in_form = "hx-request" in request.headers and request.headers.get("hx-target") != "outcome"
    pressed = [f"{_ACTION}{form[name]}" for name in _BUTTONS if name in form]
    return page(
        request,
        "_question.html",
        409,
        title="Are you sure?",
        question=question,
        agreed=" ".join([*_agreed(form), *pressed, question.agreement]),
        sent=None if is_in_form else [(name, value) for name, value in form.multi_items() if name != "agreed"],
    )
