"""The encrypted file that `harvester login` writes, which a template names as its cookies file."""

from __future__ import annotations

import json
from typing import Any, NamedTuple, NotRequired

from typing_extensions import TypedDict

from harvester.system.vault import Vault
from harvester.template.cookies_file import FileCookie

_FIRST_LINE = "Harvester login, version 1"


class Storage(TypedDict):
    """What the scripts of one origin can read of a session."""

    local: dict[str, str]
    session: dict[str, str]
    cookies: str  # The format is that of document.cookie.
    databases: NotRequired[list[Any]]  # IndexedDB's databases are kept as Playwright saves them.


class SavedLogin(NamedTuple):
    cookies: list[FileCookie]
    storage: dict[str, Storage]


def as_text(login: SavedLogin) -> str:
    sealed = Vault(is_shared=False).seal(json.dumps(login._asdict()).encode())
    return f"{_FIRST_LINE}\n{sealed.decode()}\n"


def is_saved_login(text: str) -> bool:
    return text.lstrip().startswith(_FIRST_LINE)


def parse(text: str) -> SavedLogin:
    """Raises InputError if the file is damaged, or was written under another key."""
    sealed = "".join(text.lstrip().removeprefix(_FIRST_LINE).split())
    stored = json.loads(Vault(is_shared=False).open(sealed.encode()))
    return SavedLogin([FileCookie._make(fields) for fields in stored["cookies"]], stored["storage"])
