"""`harvester user`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from harvester import services
from harvester.cli.support import describe
from harvester.cli.support.backends import Backend, with_backend

if TYPE_CHECKING:
    from harvester.accounts.users import Role

_ROLES = click.Choice(["reader", "viewer", "curator", "admin"])


@click.group()
def user() -> None:
    """Manage the console's users. This works even when an admin's password is lost."""


@user.command("list")
@with_backend()
def list_(backend: Backend) -> None:
    """List the users."""
    found = services.accounts.list_users(backend).items
    rows = [(row["name"], row["role"], "" if row["active"] else "switched off") for row in found]
    backend.show(found, describe.table([("NAME", "ROLE", ""), *rows]) if rows else ["There are no users."])


@user.command()
@click.argument("name")
@click.option("--role", type=_ROLES, default="viewer", help="(viewer)")
@with_backend(create=True)
def add(backend: Backend, name: str, role: Role) -> None:
    """Add a user. The password is asked for, or read from stdin."""
    added = services.accounts.create_user(
        backend, services.accounts.NewUser(name=name, role=role, password=_password())
    )
    backend.show(added, [f"Added {added['name']}, as {role}"])


@user.command("set")
@click.argument("name")
@click.option("--role", type=_ROLES, help="The new role.")
@click.option("--active/--inactive", default=None, help="Switching a user off ends all sessions and tokens.")
@click.option("--password", "has_password", is_flag=True, help="Ask for a new one, or read it from stdin.")
@with_backend()
def set_(backend: Backend, name: str, role: Role | None, active: bool | None, has_password: bool) -> None:
    """Change a user."""
    change = services.accounts.UserChange(role=role, active=active, password=_password() if has_password else None)
    found = services.accounts.change_user(backend, name, change)
    state = "active" if found["active"] else "switched off"
    backend.show(found, [f"{found['name']}: {found['role']}, {state}{', a new password' if has_password else ''}"])


def _password() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")
