"""Who is given what in replay, and how a user's sign-in is carried from the console to the replay server.

The two have different origins, so that archived scripts cannot reach the console. The console makes a link that works
once, and the replay server turns it into a session that is good for replaying one collection and for nothing else.
"""

import re
import secrets

from harvester.access.gate import Audience
from harvester.accounts import users
from harvester.errors import Forbidden, NotFound
from harvester.postcrawl.replay import start
from harvester.postcrawl.replay.addresses import COLLECTION, JOB_PREFIX
from harvester.services.caller import Caller
from harvester.services.reading import captures
from harvester_db.admin import accounts
from harvester_db.admin.accounts import User
from harvester_db.core.database import Database
from harvester_db.planning import jobs

LINK_SECONDS = 300


def collection_of(caller: Caller, job: int) -> str:
    return f"{JOB_PREFIX}{jobs.get(caller.database, job).main_id}"


def audience_in(caller: Caller, collection: str) -> Audience:
    """A job by itself is for the staff, and a curator who checks one is also shown what is embargoed or rejected."""
    if collection == COLLECTION:
        return captures.audience_of(caller)
    if not (job := re.fullmatch(f"{JOB_PREFIX}([1-9][0-9]{{0,14}})", collection)):
        raise NotFound("there is no such collection")
    if not caller.may("viewer"):
        raise Forbidden("a job is replayed by itself only for the staff")
    return Audience(job_id=int(job[1]), is_checking=caller.may("curator"))


def first_page(caller: Caller, audience: Audience, url: str | None = None) -> str:
    """Bring the index up to date, and return the TIME/URL at which this audience's replay opens."""
    if caller.storage_if_known():
        captures.view_for(caller, audience)
    return start.of_audience(caller.database, audience, url)


def hand_over(caller: Caller, collection: str) -> str | None:
    """Return the token for a link that admits this user to a collection. A visitor needs none."""
    if not caller.user:
        return None
    if audience_in(caller, collection).is_checking:
        caller.read(f"opened {collection} in replay, with what is embargoed or rejected")
    return _new_token(caller.database, caller.user, "replay-link", collection, LINK_SECONDS)


def take_over(database: Database, collection: str, token: str) -> str | None:
    """Spend a link's token, and return a session in its place."""
    user = users.holder(database, "replay-link", f"{collection} {token}")
    if not (user and accounts.remove_by_digest(database, users.digest(f"{collection} {token}"))):
        return None
    return _new_token(database, user, "replay", collection, users.SESSION_SECONDS)


def holder(database: Database, collection: str, session: str) -> User | None:
    return users.holder(database, "replay", f"{collection} {session}") if session else None


def _new_token(database: Database, user: User, kind: users.TokenKind, collection: str, seconds: float) -> str:
    token = secrets.token_urlsafe(32)
    accounts.add_token(database, user.id, kind, collection, users.digest(f"{collection} {token}"), seconds)
    return token
