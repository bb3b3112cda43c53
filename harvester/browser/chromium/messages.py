"""What the crawler and a driver say to each other: two lengths, a JSON object, and a block of bytes.

To the driver go `start`, `render` and `reply`. From it come `ready` or `failed`, and then for each page any number of
`request`, `document`, `held`, `screenshot`, `cookies` and `note`, ended by `done`. Findings are sent as they are made,
so that they outlive a crash.
"""

from __future__ import annotations

import json
import struct
from typing import Any, Protocol

Message = dict[str, Any]

LENGTHS = struct.Struct("!II")


class Send(Protocol):
    def __call__(self, kind: str, block: bytes = b"", /, **fields: object) -> None: ...


def pack(kind: str, block: bytes = b"", /, **fields: object) -> bytes:
    text = json.dumps({"is": kind, **fields}).encode()
    return b"".join((LENGTHS.pack(len(text), len(block)), text, block))


def unpack(text: bytes, block: bytes) -> Message:
    return {**json.loads(text), "block": block}
