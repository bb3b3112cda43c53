"""One's own account, the users, and the audit log."""

from __future__ import annotations

from typing import Annotated

from fastapi import Form, Request, Response

from harvester.accounts import passwords
from harvester.accounts.users import Role
from harvester.errors import InputError
from harvester.services import accounts
from harvester.services.common import After, Id, Name, Paging
from harvester.web.access import CurrentCaller
from harvester.web.pages.asking import Editor, Routes, confirm
from harvester.web.pages.rendering import Checkbox, Field, go, page

ChosenRole = Annotated[Role, Form()]

routes = Routes()


@routes("GET /account", "reader")
def show_account(request: Request, caller: CurrentCaller, after: After = "") -> Response:
    return page(
        request, "accounts/account.html", found=accounts.list_tokens(caller, Paging(after)), shortest=passwords.SHORTEST
    )


@routes("POST /account/password", "reader")
def change_password(
    request: Request, caller: CurrentCaller, current: Field = "", password: Field = "", again: Field = ""
) -> Response:
    if password != again:
        raise InputError("the two new passwords differ")
    accounts.change_password(caller, accounts.NewPassword(current=current, new=password))
    return go(request, "/sign-in", "Your password is changed. Sign in with the new one.")


@routes("POST /account/tokens", "reader")
def create_token(
    request: Request,
    caller: CurrentCaller,
    name: Annotated[str, Form(max_length=100)],
    days: Annotated[int | None, Form(ge=1, le=3650)] = None,
) -> Response:
    return page(
        request, "accounts/_token.html", found=accounts.create_token(caller, accounts.NewToken(name=name, days=days))
    )


@routes("POST /account/tokens/{token}/revoke", "reader")
def revoke_token(request: Request, caller: CurrentCaller, token: Id) -> Response:
    accounts.revoke_token(caller, token)
    return go(request, "/account", "The token is revoked.")


@routes("GET /users", "admin")
def show_users(request: Request, caller: CurrentCaller, after: After = "") -> Response:
    found = accounts.list_users(caller, Paging(after))
    revisions = {user["name"]: accounts.subject(caller, user["name"]).revision() for user in found.items}
    # Each user is read again, so that no form shows something older than its revision.
    found.items = [accounts.get_user(caller, name) for name in revisions]
    return page(
        request,
        "accounts/users.html",
        found=found,
        revisions=revisions,
        locked_out=accounts.locked_out(caller),
        shortest=passwords.SHORTEST,
    )


@routes("POST /users", "admin")
def create_user(
    request: Request, caller: CurrentCaller, name: Field = "", role: ChosenRole = "viewer", password: Field = ""
) -> Response:
    user = accounts.create_user(caller, accounts.NewUser(name=name, role=role, password=password))
    return go(request, "/users", f"{user['name']} is added.")


@routes("POST /users/{name}", "admin")
def change_user(
    request: Request,
    caller: Editor,
    name: Name,
    role: ChosenRole,
    active: Checkbox = False,
    password: Field = "",
) -> Response:
    is_stepping_down = accounts.get_user(caller, name)["name"] == caller.name and not (role == "admin" and active)
    # The question comes last and undoes the change, so that nobody is asked about one that would be refused.
    with caller.database.editing():
        accounts.change_user(caller, name, accounts.UserChange(role=role, active=active, password=password or None))
        if is_stepping_down:
            loss = "manage users" if active else "sign in"
            text = f"This is your own account. You could no longer {loss}, and only another admin could undo that."
            confirm(request, text, "Change my own account")
    return go(request, "/" if is_stepping_down else "/users", "Saved.")


@routes("GET /audit", "admin")
def show_audit(request: Request, caller: CurrentCaller, after: After = "") -> Response:
    return page(request, "accounts/audit.html", found=accounts.list_events(caller, Paging(after, 100)))
