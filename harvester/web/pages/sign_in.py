"""Making the first admin, and signing in and out."""

from __future__ import annotations

import re

from fastapi import Request, Response

from harvester.accounts import passwords
from harvester.errors import InputError
from harvester.services import accounts
from harvester.web.access import CurrentCaller, Routes, address_of, cookie_name, csrf_token_of, open_to, site_of
from harvester.web.pages.rendering import Checkbox, Field, go, page

routes = Routes()


@routes("GET /health", "anyone")
def health(request: Request) -> Response:
    accounts.has_admin(site_of(request).database)
    return Response("ok\n", media_type="text/plain")


@routes("GET /setup", "anyone")
def show_setup(request: Request, token: str = "") -> Response:
    if accounts.has_admin(site_of(request).database):
        return go(request, "/sign-in", "That link is spent, since the first admin has been made. Sign in instead.")
    if not accounts.is_invited(site_of(request).database, token):
        return go(request, "/sign-in", "That link has expired or is incomplete. Start the server again for a new one.")
    return page(request, "accounts/setup.html", token=token, shortest=passwords.SHORTEST)


@routes("POST /setup", "anyone")
def set_up(request: Request, token: Field = "", name: Field = "", password: Field = "", again: Field = "") -> Response:
    if password != again:
        raise InputError("the two passwords differ")
    session = accounts.set_up(site_of(request).database, token, name, password, address_of(request))
    return _let_in(request, session, go(request, "/"))


@routes("GET /sign-in", "anyone")
def show_sign_in(request: Request, then: str = "/") -> Response:
    has_admin, is_open = accounts.has_admin(site_of(request).database), open_to(request) is not None
    return page(request, "accounts/sign_in.html", then=then, has_admin=has_admin, is_open=is_open)


@routes("POST /sign-in", "anyone")
def sign_in(
    request: Request, name: Field = "", password: Field = "", then: Field = "/", stay: Checkbox = False
) -> Response:
    session = accounts.sign_in(site_of(request).database, name, password, address_of(request))
    if stay:
        return _let_in(request, session, Response(status_code=204, headers={"HX-Trigger": "signed-in"}))
    return _let_in(request, session, go(request, then if re.fullmatch(r"/(?![/\\])[!-\[\]-~]*", then) else "/"))


@routes("POST /sign-out", "reader")
def sign_out(request: Request, caller: CurrentCaller) -> Response:
    accounts.sign_out(caller, request.cookies[cookie_name(request)])
    (response := go(request, "/sign-in")).delete_cookie(cookie_name(request))
    return response


def _let_in(request: Request, token: str, response: Response) -> Response:
    is_secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(cookie_name(request), token, secure=is_secure, httponly=True, samesite="lax")
    # Pages that were drawn before this sign-in read the token for their forms from here.
    response.set_cookie(cookie_name(request, "csrf"), csrf_token_of(token), secure=is_secure, samesite="lax")
    return response
