"""Users, their sessions and API tokens, and the audit log."""

from pydantic import Field
from typing_extensions import TypedDict

from harvester.accounts import users
from harvester.accounts.users import Account, Role
from harvester.errors import InputError, NotFound
from harvester.formatting import iso_time, optional_time
from harvester.services.caller import Caller
from harvester.services.common import EVERYTHING, Id, Name, Page, Paging, Request
from harvester.services.revisions import State, Subject, as_lines, audited
from harvester_db.admin import accounts
from harvester_db.admin.accounts import User
from harvester_db.core.database import Database


class NewUser(Request):
    name: str
    role: Role
    password: str


class UserChange(Request):
    role: Role | None = None
    active: bool | None = None
    password: str | None = None


class NewPassword(Request):
    current: str
    new: str


class NewToken(Request):
    name: str = Field(min_length=1, max_length=100, description="What it is for")
    days: int | None = Field(None, ge=1, le=3650, description="Without it, the token lasts until it is revoked")


class TokenId(TypedDict):
    id: int


class IssuedToken(TokenId):
    name: str
    token: str


class ListedToken(TokenId):
    name: str
    user: str
    created: str
    expires: str | None


class AuditEntry(TypedDict):
    id: int
    at: str
    user: str
    address: str
    text: str


def has_admin(database: Database) -> bool:
    return accounts.has_admin(database)


def is_invited(database: Database, invitation: str) -> bool:
    return accounts.is_invitation(database, users.digest(invitation))


def set_up(database: Database, invitation: str, name: str, password: str, address: str) -> str:
    """Make the first admin, and return the token of a session."""
    user = users.add(database, name, "admin", password, invitation)
    return _session(database, user, address, "became the first admin")


def sign_in(database: Database, name: str, password: str, address: str) -> str:
    """Return the token of a new session."""
    if not (user := users.checked(database, name, password, address)):
        raise InputError("the name or the password is wrong")
    return _session(database, user, address, "signed in")


def sign_out(caller: Caller, session: str) -> None:
    accounts.remove_by_digest(caller.database, users.digest(session))
    accounts.remove_tokens_of(caller.database, _user(caller).id, users.REPLAY_KINDS)
    caller.did("signed out")


def get_me(caller: Caller) -> Account:
    return users.as_data(_user(caller))


def change_password(caller: Caller, given: NewPassword) -> Account:
    """Change your own password, which ends your sessions in the console."""
    if not users.checked(caller.database, caller.name, given.current, caller.address):
        raise InputError("the current password is wrong")
    users.change(caller.database, _user(caller), password=given.new)
    caller.did("changed their password")
    return get_me(caller)


def locked_out(caller: Caller) -> set[str]:
    """Return the names that may not sign in for now, from one address or from any."""
    return users.locked_out(caller.database)


def list_tokens(caller: Caller, paging: Paging) -> Page[ListedToken]:
    """List your own API tokens; or, for an admin, everybody's."""
    names = {user.id: user.name for user in accounts.every(caller.database)}
    return paging.by_position(
        {
            "id": row.id,
            "name": row.name,
            "user": names[row.user_id or 0],
            "created": iso_time(row.created_at),
            "expires": optional_time(row.expires_at),
        }
        for row in accounts.tokens_of(
            caller.database, "api", None if users.may(_user(caller), "admin") else _user(caller).id
        )
    )


def create_token(caller: Caller, given: NewToken) -> IssuedToken:
    """Make a token that has your role, whatever that becomes. It is shown only this once."""
    token_id, token = users.new_token(
        caller.database, _user(caller), "api", given.name, given.days and given.days * 86400
    )
    caller.did(f"made the API token “{given.name}”")
    return {"id": token_id, "name": given.name, "token": token}


def revoke_token(caller: Caller, token: Id) -> TokenId:
    found = next((listed for listed in list_tokens(caller, EVERYTHING).items if listed["id"] == token), None)
    if not found:
        raise NotFound(f"you have no token {token}")
    accounts.remove_token(caller.database, token)
    caller.did(f"revoked the API token “{found['name']}” of {found['user']}")
    return {"id": token}


def list_users(caller: Caller, paging: Paging = EVERYTHING) -> Page[Account]:
    return paging.by_position(map(users.as_data, accounts.every(caller.database)))


def create_user(caller: Caller, given: NewUser) -> Account:
    user = users.add(caller.database, given.name, given.role, given.password)
    caller.did(f"added the user {user.name}, as {user.role}")
    return users.as_data(user)


def subject(caller: Caller, name: str) -> Subject:
    def read() -> State:
        user = users.get(caller.database, name)
        return State(as_lines({"role": user.role, "may sign in": "yes" if user.active else "no"}), user.password)

    return Subject(f"the user {name}", read)


def get_user(caller: Caller, name: Name) -> Account:
    return users.as_data(users.get(caller.database, name))


def change_user(caller: Caller, name: Name, change: UserChange) -> Account:
    """Users are switched off and not deleted, so that the audit log keeps its meaning."""
    with audited(caller, subject(caller, name)) as did:
        user = users.get(caller.database, name)
        user = users.change(caller.database, user, change.role, change.active, change.password)
        did(f"changed the user {user.name}{' and their password' if change.password else ''}")
    return users.as_data(user)


def list_events(caller: Caller, paging: Paging) -> Page[AuditEntry]:
    """List who did what, the latest first."""
    entries = (
        AuditEntry(id=row.id, at=iso_time(row.at), user=row.user_name, address=row.address, text=row.text)
        for row in accounts.events(caller.database, paging.number, paging.limit + 1)
    )
    return paging.by_key(entries, lambda entry: entry["id"])


def _user(caller: Caller) -> User:
    assert caller.user, "only the console and the API have accounts of their own"
    return caller.user


def _session(database: Database, user: User, address: str, action: str) -> str:
    token = users.new_token(database, user, "session", "", users.SESSION_SECONDS)[1]
    Caller(database, name=user.name, address=address, user=user).did(action)
    return token
