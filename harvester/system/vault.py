"""Encryption of the secrets that are stored. The key is never in the database or the workspace."""

from __future__ import annotations

import base64
import contextlib
import functools
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from harvester.errors import InputError
from harvester.system.disk import storage_errors, sync_file

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

KEY = "HARVESTER_SECRET_KEY"

_SHORTEST = 16


class Vault:
    """Encrypts secrets. A fleet's machines must all be given the key; a workspace makes one in the user's home."""

    def __init__(self, is_shared: bool) -> None:
        self._is_shared = is_shared

    @property
    def can_seal(self) -> bool:
        return not self._is_shared or bool(os.environ.get(KEY))

    def seal(self, data: bytes) -> bytes:
        return _cipher(self._key(may_make=True)).encrypt(data)

    def open(self, sealed: bytes) -> bytes:
        from cryptography.fernet import InvalidToken

        try:
            return _cipher(self._key(may_make=False)).decrypt(sealed)
        except InvalidToken:
            raise InputError(f"the stored passwords were encrypted with another key; set {KEY} to that one") from None

    def seal_secrets(self, secrets: Mapping[str, str]) -> dict[str, str]:
        return {"sealed": self.seal(json.dumps(secrets).encode()).decode()} if secrets else {}

    def open_secrets(self, sealed: Mapping[str, str]) -> dict[str, str]:
        return dict(json.loads(self.open(sealed["sealed"].encode()))) if sealed else {}

    def _key(self, may_make: bool) -> str:
        if key := os.environ.get(KEY, "").strip():
            if len(key) < _SHORTEST:
                raise InputError(f"{KEY} must have {_SHORTEST} characters or more; make one with: openssl rand -hex 32")
            return key
        path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "harvester" / "secret.key"
        if self._is_shared or not (may_make or path.exists()):
            raise InputError(f"passwords are stored only encrypted; set {KEY}, to the same value on every machine")
        return key_in(path)


def key_in(path: Path) -> str:
    """Read the key from a file, which is made if it is missing."""
    with storage_errors(path.parent):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            part = path.with_name(f".{path.name}.{os.getpid()}")
            with os.fdopen(os.open(part, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
                file.write(os.urandom(32).hex())
                file.flush()
                sync_file(file.fileno())
            with contextlib.suppress(FileExistsError):  # Another process has made its key first.
                os.link(part, path)
            part.unlink()
        return path.read_text().strip()


@functools.lru_cache(maxsize=4)
def _cipher(key: str) -> Fernet:
    from cryptography.fernet import Fernet

    stretched = hashlib.scrypt(key.encode(errors="surrogateescape"), salt=b"harvester", n=1 << 14, r=8, p=1, dklen=32)
    return Fernet(base64.urlsafe_b64encode(stretched))
