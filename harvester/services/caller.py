"""Who calls a service, and the files that they bring. Every command imports this, so it stays light."""

from __future__ import annotations

import getpass
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harvester.errors import HarvesterError
from harvester.formatting import one_line

if TYPE_CHECKING:
    from harvester.access.gate import Audience
    from harvester.accounts.users import Role
    from harvester.archive.storage import Storage
    from harvester_db.admin.accounts import User
    from harvester_db.core.database import Database

_LOGIN_IN_URL = re.compile(r"://[^\s/:@]*:[^\s/]*@")


class InputFile(NamedTuple):
    data: bytes
    label: str  # Messages call the file by this name.
    folder: Path | None = None  # The files that it names are here. An upload may name none.


def _login_name() -> str:
    try:
        return one_line(getpass.getuser(), 100)
    except (KeyError, OSError):  # A container's user may have no name.
        return "the operator"


@dataclass
class Caller:
    """Who is acting, and on which database and archive. By default it is whoever runs this process."""

    database: Database
    storage_if_known: Callable[[], Storage | None] = lambda: None
    name: str = field(default_factory=_login_name)
    address: str = "the command line"
    user: User | None = None
    expected_revisions: list[str] | None = None  # If there are any, an edit is made only to one of these.
    zone: tzinfo = UTC  # A date that the caller gives is a day in this zone.
    visiting: Audience | None = None  # A visitor has no account, and is given only this.

    @property
    def is_on_web(self) -> bool:
        """Whether the caller came through the console or the API, and so may not use the server's files or secrets."""
        return self.user is not None or self.visiting is not None

    def may(self, role: Role) -> bool:
        """Whoever runs a command can read the archive's files anyway, and so counts as an admin."""
        from harvester.accounts import users

        return users.may(self.user, role) if self.user else not self.is_on_web

    def storage(self) -> Storage:
        if (storage := self.storage_if_known()) is None:
            raise HarvesterError("this server does not know where the archive is; set HARVESTER_ARCHIVE")
        return storage

    def warn(self, text: str) -> None:
        """Tell of something that does not stop the action."""
        logging.getLogger(__name__).warning("%s", text)

    def did(self, text: str) -> None:
        """Write an entry in the audit log."""
        from harvester_db.admin import accounts

        accounts.record(self.database, self.name, self.address, one_line(_LOGIN_IN_URL.sub("://***@", text), 1000))

    def read(self, text: str) -> None:
        """Audit a download or a check. A local caller can read the files anyway, perhaps on a read-only disk."""
        if self.is_on_web:
            self.did(text)
