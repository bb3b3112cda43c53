"""What a script or data file needs to know of the page that loads it, in order to resolve its references."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from harvester import urls

MAX_FOLDERS = 30  # They are stored with each script that waits in a queue.

_MAX_ENTRY = 500


class Mapped(NamedTuple):
    """An entry of an import map."""

    scope: str  # It holds for the modules whose URL begins so.
    name: str
    url: str


class Loader(NamedTuple):
    """The page's base URL, and the entries of its import map that bear on whole folders."""

    base: str
    folders: tuple[Mapped, ...] = ()

    @classmethod
    def from_stored(cls, stored: str) -> Loader:
        base, folders = json.loads(stored)
        return cls(base, tuple(map(Mapped._make, folders)))

    @property
    def stored(self) -> str:
        return json.dumps(self, separators=(",", ":"))

    def with_map(self, entries: list[Mapped]) -> Loader:
        """Keep the folders, and the files that are mapped out of them. The page itself embeds every mapped file."""
        short = [entry for entry in entries if sum(map(len, entry)) <= _MAX_ENTRY]
        folders = [entry for entry in short if entry.name.endswith("/")][:MAX_FOLDERS]
        names = tuple(entry.name for entry in folders)
        exceptions = [entry for entry in short if entry.name.startswith(names) and not entry.name.endswith("/")]
        return self._replace(folders=tuple(folders + exceptions)[:MAX_FOLDERS])

    def module(self, name: str, importer: str) -> str | None:
        """Return the URL of an imported name. The narrowest scope decides, and in it the longest match."""
        matches = (
            entry
            for entry in self.folders
            if importer.startswith(entry.scope)
            and (name.startswith(entry.name) if entry.name.endswith("/") else name == entry.name)
        )
        best = max(matches, key=lambda entry: (len(entry.scope), len(entry.name)), default=None)
        return best.url + name[len(best.name) :] if best else None


def import_map(text: bytes, base: str) -> Iterator[Mapped]:
    """Yield the entries that a browser would take."""
    data = json_object(text)
    for scope, imports in (("", data.get("imports")), *_members(data.get("scopes")).items()):
        scope_url = scope and urls.resolve(scope[: urls.MAX_LENGTH], base)
        for name, target in _members(imports).items():
            is_url = isinstance(target, str) and target.startswith(("/", "./", "../", *urls.WEB_SCHEMES))
            url = urls.resolve(target[: urls.MAX_LENGTH], base) if is_url else None
            if url and scope_url is not None and name.endswith("/") == url.endswith("/"):
                yield Mapped(scope_url, name, url)


def json_object(text: bytes) -> dict[str, Any]:
    """Return the members of a JSON object, or none if the text is anything else."""
    try:
        return _members(json.loads(text))
    except (ValueError, RecursionError):
        return {}


def _members(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
