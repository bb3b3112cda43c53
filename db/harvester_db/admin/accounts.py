"""The console's users, their tokens, their failed attempts to sign in, and the log of what they did."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Final, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import attempts, audit, tokens, users

ADMIN: Final = "admin"

_LOCK = 0x55534552


class User(NamedTuple):
    id: int
    name: str
    role: str
    active: bool
    password: str  # This is a salted hash.
    created_at: float


class Token(NamedTuple):
    id: int
    user_id: int | None
    kind: str
    name: str
    created_at: float
    expires_at: float | None


class AuditEvent(NamedTuple):
    id: int
    at: float
    user_name: str
    address: str
    text: str


class LastAdmin(Exception):
    """The change would leave nobody who can manage users."""


_USERS = bulk.select(users, User._fields).order_by(users.c.name)
_TOKENS = bulk.select(tokens, Token._fields).order_by(tokens.c.id)
_ADMINS = sa.select(sa.func.count()).where(users.c.role == ADMIN, users.c.active)


def every(database: Database) -> list[User]:
    return database.all(User, _USERS)


def named(database: Database, name: str) -> User | None:
    return database.first(User, _USERS.where(users.c.name == name))


def has_admin(database: Database) -> bool:
    return bool(database.scalar(_ADMINS))


def add(database: Database, name: str, role: str, password: str, invitation: bytes | None = None) -> bool:
    """Return false if the name is taken, or if an invitation is given that no longer holds."""
    with database.write_in_turn(_LOCK) as connection:
        if connection.scalar(sa.select(users.c.id).where(users.c.name == name)):
            return False
        if invitation:
            valid = tokens.delete().where(_invitation(database, invitation))
            if connection.scalar(_ADMINS) or not connection.execute(valid).rowcount:
                return False
        connection.execute(
            users.insert().values(name=name, role=role, password=password, active=True, created_at=database.now)
        )
    return True


def is_invitation(database: Database, digest: bytes) -> bool:
    return database.scalar(sa.select(tokens.c.id).where(_invitation(database, digest))) is not None


def change(database: Database, user: User, values: Mapping[str, Any], ends_kinds: tuple[str, ...]) -> None:
    with database.write_in_turn(_LOCK) as connection:
        had_admin = connection.scalar(_ADMINS)
        connection.execute(users.update().where(users.c.id == user.id).values(values))
        if had_admin and not connection.scalar(_ADMINS):
            raise LastAdmin
        connection.execute(tokens.delete().where(tokens.c.user_id == user.id, tokens.c.kind.in_(ends_kinds)))


def add_token(
    database: Database, user_id: int | None, kind: str, name: str, digest: bytes, seconds: float | None
) -> int:
    values = {"user_id": user_id, "kind": kind, "name": name, "digest": digest, "created_at": database.now}
    with database.write() as connection:
        connection.execute(tokens.delete().where(~_unexpired(database)))
        row = tokens.insert().values(values).values(expires_at=database.now + seconds if seconds else None)
        token_id: int = connection.execute(row.returning(tokens.c.id)).scalar_one()
    return token_id


def holder(database: Database, kind: str, digest: bytes) -> User | None:
    query = _USERS.join(tokens).where(tokens.c.digest == digest, tokens.c.kind == kind)
    return database.first(User, query.where(_unexpired(database), users.c.active))


def tokens_of(database: Database, kind: str, user_id: int | None) -> list[Token]:
    """List a user's tokens, or everybody's if the user is None."""
    whose = sa.true() if user_id is None else tokens.c.user_id == user_id
    return database.all(Token, _TOKENS.where(tokens.c.kind == kind, whose, _unexpired(database)))


def remove_token(database: Database, token_id: int) -> None:
    database.write_one(tokens.delete().where(tokens.c.id == token_id))


def remove_by_digest(database: Database, digest: bytes) -> bool:
    """Return whether there was such a token."""
    return bool(database.write_one(tokens.delete().where(tokens.c.digest == digest)))


def remove_tokens_of(database: Database, user_id: int, kinds: tuple[str, ...]) -> None:
    database.write_one(tokens.delete().where(tokens.c.user_id == user_id, tokens.c.kind.in_(kinds)))


def attempt(database: Database, allowed: Mapping[str, int], window: float) -> list[int] | None:
    """Count a sign-in attempt against each key, before the password is checked. Return None if a key has none left."""
    with database.write_in_turn(_LOCK) as connection:
        connection.execute(attempts.delete().where(attempts.c.at < database.now - window))
        made = sa.select(attempts.c.key, sa.func.count()).where(attempts.c.key.in_(allowed)).group_by(attempts.c.key)
        if any(count >= allowed[key] for key, count in connection.execute(made)):
            return None
        rows = (attempts.insert().values(key=key, at=database.now).returning(attempts.c.id) for key in allowed)
        return [connection.execute(row).scalar_one() for row in rows]


def failures(database: Database, window: float) -> dict[str, int]:
    """Count the attempts that stand against each key."""
    recent = sa.select(attempts.c.key, sa.func.count().label("made")).where(attempts.c.at >= database.now - window)
    return {row.key: row.made for row in database.rows(recent.group_by(attempts.c.key))}


def forgive(database: Database, attempt_ids: list[int], key: str) -> None:
    database.write_one(attempts.delete().where(attempts.c.id.in_(attempt_ids) | (attempts.c.key == key)))


def record(database: Database, user_name: str, address: str, text: str) -> None:
    database.write_one(audit.insert().values(at=database.now, user_name=user_name, address=address, text=text))


def events(database: Database, before: int | None, most: int) -> list[AuditEvent]:
    query = bulk.select(audit, AuditEvent._fields).order_by(audit.c.id.desc()).limit(most)
    return database.all(AuditEvent, query.where(audit.c.id < (before or 2**62)))


def _invitation(database: Database, digest: bytes) -> sa.ColumnElement[bool]:
    return sa.and_(tokens.c.digest == digest, tokens.c.user_id.is_(None), _unexpired(database))


def _unexpired(database: Database) -> sa.ColumnElement[bool]:
    return tokens.c.expires_at.is_(None) | (tokens.c.expires_at > database.now)
