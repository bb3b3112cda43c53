"""The templates that operators store, under a name and in versions."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from harvester import lazy_re
from harvester.errors import InputError, Problem
from harvester.formatting import is_name
from harvester.planning import routes
from harvester.policy.privacy import secret_headers
from harvester.system.vault import Vault
from harvester.template import builtin, formats, headers, load, secrets
from harvester.template.formats import Reader, ReadTemplate
from harvester.template.model import Template
from harvester.template.text import as_typed
from harvester_db.admin import accounts
from harvester_db.core.database import Database
from harvester_db.planning import templates
from harvester_db.planning.templates import Upload

_NAME = lazy_re.compile(r"(\w[^@\x00-\x1f\ud800-\udfff]{0,99})(?:@([1-9][0-9]{0,8}))?")
_ENDINGS = {formats.TOML: ".toml", formats.CONFIG_TEXT: ".txt"}
# This finds a password in a template's source, also in a comment or in a setting that is not used.
_PASSWORD = lazy_re.compile(
    r"""passw(?:or)?d(?:\W{0,3}(?:value=\W|[\s=>]+)|["']>\s*<value>\s*)(?![\s<*$"'])"""
    r"|\b(?:authorization|cookie):\s*\S|(?<=[.\"'])form-?items",
    re.IGNORECASE,
)


class Download(NamedTuple):
    """A template's source file, as it is handed back to a user."""

    file_name: str
    data: bytes
    is_secret: bool = False


class Store:
    """Saves and finds versions of templates, with their passwords encrypted apart."""

    is_for_web = False  # Otherwise what is saved here, such as a template's proxy, counts as an operator's choice.

    def __init__(self, database: Database) -> None:
        self._database, self._vault = database, Vault(database.is_remote)

    def find(self, name: str) -> Template | None:
        """Return the stored template NAME or NAME@VERSION, with its passwords."""
        if not (found := self._get(name)):
            return None
        bare, version, upload = found
        template = secrets.restored(load.from_stored(upload.template), self._vault.open_secrets(upload.secrets))
        return template.model_copy(update={"name": bare, "version": version})

    def named(self, name: str) -> Template:
        """Return a stored template, or else a built-in one. Raises InputError."""
        return Reader(self.find).named(name, None).template

    def save(
        self,
        name: str,
        data: bytes,
        label: object,
        folder: Path | None,
        is_new: bool,
        vet: Callable[[Template], Template] = lambda found: found,
    ) -> tuple[int, ReadTemplate]:
        """Store a new version, and return its number and how the file was read. It may take a built-in name."""
        if not is_name(name.replace("_", "a"), 100, ".-"):  # An underscore counts as a letter, and so may come first.
            raise InputError(
                f"a template's name must be up to 100 letters, digits, spaces, dots, dashes and _, not {name!r}"
            )
        read = Reader(self.find).of_bytes(data, label, folder)
        read = read._replace(template=vet(read.template))
        headers.check_whole(secrets.headers_of(read.template))
        if not is_new or name in builtin.names():
            self._check_headers_are_not_new(name, read.template)
        found = secrets.written_in(read.template)
        if found or (_PASSWORD.search(as_typed(data)) and self._vault.can_seal):
            # An entry that is never empty is what marks the source as encrypted.
            data, found = self._vault.seal(data), found | {"source": "sealed"}
        stored = formats.plain(secrets.hidden(read.template))
        upload = Upload(read.format, data, stored, self._vault.seal_secrets(found), self.is_for_web)
        exists = None if name in builtin.names() and not is_new else not is_new
        if version := templates.add(self._database, name, upload, exists):
            if not self.is_for_web:
                routes.trust(self._database, routes.of(read.template))
            return version, read
        if is_new:
            raise InputError(f"there is a template named {name} already", Problem.TEMPLATE_EXISTS)
        raise InputError(f"there is no template named {name}", Problem.UNKNOWN_TEMPLATE)

    def download(self, name: str) -> Download:
        """Return the bytes that were uploaded, or the file of a built-in template."""
        if found := self._get(name):
            upload = found[2]
            data = self._vault.open(upload.source) if upload.secrets else upload.source
            return Download(name + _ENDINGS.get(upload.format, ".xml"), data, _is_secret(upload))
        return built_in(name)

    def holds_passwords(self, name: str) -> bool:
        found = self._get(name)
        return found is not None and _is_secret(found[2])

    def _check_headers_are_not_new(self, name: str, template: Template) -> None:
        """Refuse new secret headers under a name that curators may already use with seeds of their own."""
        if not secret_headers.follow_the_seeds(template) or not accounts.every(self._database):
            return
        before = self._get(name)
        is_in_use = before or name in builtin.names()
        # An operator's headers have kept curators' seeds out. A curator's own headers came with that curator's seeds.
        was_guarded = (
            before
            and not before[2].is_from_web
            and secret_headers.follow_the_seeds(load.from_stored(before[2].template))
        )
        if is_in_use and not was_guarded:
            raise InputError(
                f"{name} may be in use with anyone's seeds, which would be sent its new secret headers; "
                "choose a new name, or set them under [[sites]] with prefixes"
            )

    def _get(self, name: str) -> tuple[str, int, Upload] | None:
        parts = _NAME.fullmatch(name)
        found = parts and templates.get(self._database, parts[1], int(parts[2]) if parts[2] else None)
        return (parts[1], *found) if parts and found else None


def _is_secret(upload: Upload) -> bool:
    # Earlier releases did not take headers for secrets, and stored them in clear.
    return bool(upload.secrets or headers.written_in(upload.template))


def built_in(name: str) -> Download:
    if name not in builtin.names():
        raise InputError(f"there is no template named {name}", Problem.UNKNOWN_TEMPLATE)
    text = builtin.path_of(name).read_text("utf-8")
    # A template that names a list beside it would not work elsewhere, so it is written out in full.
    return Download(f"{name}.toml", (load.as_toml(load.load(name)) if "\ntraps_file" in text else text).encode())
