"""Keeping Chromium off the network, in two ways that each suffice.

Interception covers what a page fetches. It does not cover WebSockets, WebRTC, preconnects or Chromium's own requests.
"""

from __future__ import annotations

import ctypes
import errno
import os
import platform
import shutil
import socket
import struct
import sys
from pathlib import Path

SWITCHES = (
    # Every TCP and QUIC connection begins with a look-up, even one to a literal address.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-quic",
    # WebRTC's UDP needs no look-up. Chrome knows the first switch, and its headless shell the second.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)

# Each processor has its AUDIT_ARCH number for seccomp, and its own number for the system call `socket`.
_LINUX = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_SET_SECCOMP, _FILTER, _SET_NO_NEW_PRIVILEGES = 22, 2, 38


def forbid_sockets() -> None:
    """Install a seccomp filter that refuses IP sockets to this thread and all that it starts, where Linux allows."""
    if sys.platform != "linux" or platform.machine() not in _LINUX:
        return
    architecture, socket_call = _LINUX[platform.machine()]
    steps = [  # This is BPF: a jump skips its first count of steps if equal, and otherwise its second.
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_JUMP_IF_EQUAL, 0, 6, architecture),
        (_LOAD, 0, 0, _CALL),
        (_JUMP_IF_EQUAL, 0, 4, socket_call),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_JUMP_IF_EQUAL, 1, 0, socket.AF_INET),
        (_JUMP_IF_EQUAL, 0, 1, socket.AF_INET6),
        (_RETURN, 0, 0, _FAIL | errno.EACCES),
        (_RETURN, 0, 0, _ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
    prctl(_SET_NO_NEW_PRIVILEGES, word(1), word(0), word(0), word(0))
    prctl(_SET_SECCOMP, word(_FILTER), program, word(0), word(0))


def environment(folder: Path) -> dict[str, str]:
    """Return an environment for Chromium that has no secrets, proxy or desktop, and no opener for mailto: links."""
    openers = folder / "bin"
    openers.mkdir()
    for name in ("xdg-open", "xdg-email"):
        (openers / name).symlink_to(shutil.which("true") or "/bin/true")
    wanted = ("LANG", "TZ", "LD_LIBRARY_PATH", "FONTCONFIG_FILE", "FONTCONFIG_PATH", "PLAYWRIGHT_NODEJS_PATH")
    kept = {name: os.environ[name] for name in wanted if name in os.environ}
    return kept | {
        "PATH": f"{openers}:{os.environ.get('PATH', os.defpath)}",
        "HOME": str(folder),
        "TMPDIR": str(folder),
    }
