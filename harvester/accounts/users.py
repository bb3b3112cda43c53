"""Users and their roles, and the tokens that stand for them."""

from __future__ import annotations

import hashlib
import secrets
import unicodedata
from typing import Final, Literal, get_args

from typing_extensions import TypedDict

from harvester.accounts import passwords
from harvester.errors import HarvesterError, InputError, NameTaken, NotFound
from harvester.formatting import is_name, iso_time, one_line
from harvester_db.admin import accounts
from harvester_db.admin.accounts import User
from harvester_db.core.database import Database

Role = Literal["reader", "viewer", "curator", "admin"]  # Each role may do all that those before it may.
TokenKind = Literal["session", "api", "invitation", "replay-link", "replay"]

SESSION_SECONDS: Final = 12 * 3600
WINDOW: Final = 900
REPLAY_KINDS: Final = ("replay-link", "replay")  # These come from a session, and end with it.

_INVITATION_SECONDS = 86400
_TRIES_FROM_AN_ADDRESS, _TRIES_FROM_ANYWHERE = 5, 50


class Throttled(HarvesterError):
    """Too many attempts have failed."""


class Account(TypedDict):
    name: str
    role: str
    active: bool
    created: str


def may(user: User, role: Role) -> bool:
    return get_args(Role).index(user.role) >= get_args(Role).index(role)


def as_data(user: User) -> Account:
    return {"name": user.name, "role": user.role, "active": user.active, "created": iso_time(user.created_at)}


def get(database: Database, name: str) -> User:
    if not (user := accounts.named(database, _plain(name))):
        raise NotFound(f"there is no user named {_plain(name)}")
    return user


def add(database: Database, name: str, role: Role, password: str, invitation: str | None = None) -> User:
    if not is_name(name := _plain(name), 80, "._@-"):
        raise InputError("a user's name must be up to 80 letters, digits, spaces, dots, dashes, underscores and @")
    given = None if invitation is None else digest(invitation)
    if accounts.add(database, name, role, passwords.hashed(password), given):
        return get(database, name)
    if given is None:
        raise NameTaken(f"there is a user named {name} already")
    raise InputError(
        "this link has been used or has expired; while there is no admin, the server prints a new one as it starts"
    )


def change(
    database: Database, user: User, role: Role | None = None, active: bool | None = None, password: str | None = None
) -> User:
    """Change a user. A new password ends sessions and a lockout. Switching a user off ends the API tokens too."""
    values = {"role": role, "active": active, "password": None if password is None else passwords.hashed(password)}
    sessions = ("session", *REPLAY_KINDS)
    ended = (*sessions, "api") if active is False else () if password is None else sessions
    try:
        if given := {key: value for key, value in values.items() if value is not None}:
            accounts.change(database, user, given, ended)
    except accounts.LastAdmin:
        raise InputError(f"{user.name} is the only admin; make another first") from None
    if password is not None:
        for key in accounts.failures(database, WINDOW):
            if key.rpartition(" from ")[0] == user.name:
                accounts.forgive(database, [], key)
    return get(database, user.name)


def checked(database: Database, name: str, password: str, address: str) -> User | None:
    """Return the user if the password is right, or else None. Raises Throttled after too many failures."""
    name = _plain(name)
    own = f"{name} from {address}"
    # The tight limit is for one address, so that a stranger cannot easily lock a user out.
    allowed = {own: _TRIES_FROM_AN_ADDRESS, f"from {address}": 30, f"{name} from anywhere": _TRIES_FROM_ANYWHERE}
    made = accounts.attempt(database, allowed, WINDOW)
    if made is None:
        raise Throttled(f"too many attempts have failed; try again in {WINDOW // 60} minutes")
    user = accounts.named(database, name)
    if not passwords.matches(password, user and user.password) or not (user and user.active):
        accounts.record(database, name if user else "-", address, "gave a wrong name or password")
        return None
    accounts.forgive(database, made, own)
    return user


def locked_out(database: Database) -> set[str]:
    names = set()
    for key, count in accounts.failures(database, WINDOW).items():
        name, _, address = key.rpartition(" from ")
        if name and count >= (_TRIES_FROM_ANYWHERE if address == "anywhere" else _TRIES_FROM_AN_ADDRESS):
            names.add(name)
    return names


def new_token(
    database: Database, user: User | None, kind: TokenKind, name: str = "", seconds: float | None = None
) -> tuple[int, str]:
    """Make a token, and return its id and its text. Only its digest is stored."""
    token = f"hv_{secrets.token_urlsafe(32)}"
    return accounts.add_token(database, user and user.id, kind, one_line(name, 100), digest(token), seconds), token


def invitation(database: Database) -> str | None:
    """Return a token with which to make the first admin, or None if there is an admin."""
    return None if accounts.has_admin(database) else new_token(database, None, "invitation", "", _INVITATION_SECONDS)[1]


def holder(database: Database, kind: TokenKind, token: str) -> User | None:
    return accounts.holder(database, kind, digest(token)) if token else None


def digest(token: str) -> bytes:
    return hashlib.sha256(token.encode("utf-8", "replace")).digest()


def _plain(name: str) -> str:
    return one_line(unicodedata.normalize("NFC", " ".join(name.lower().split())), 100)
