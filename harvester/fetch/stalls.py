"""Telling how long a server took from how long this process, busy with other fetches, took to look."""

from __future__ import annotations

import contextlib
import socket
import struct
import sys

_TCP_INFO = struct.Struct("52xI")  # Linux's tcpi_last_data_recv is the milliseconds since data last arrived.
JIFFY = 0.01  # The kernel's figure may be wrong by this many seconds.


def seconds_unread(connection: socket.socket, at_most: float) -> float:
    """Return how long ago the latest data arrived, or the connection opened. Only Linux can tell; elsewhere it is 0."""
    if sys.platform == "linux" and at_most > JIFFY:
        with contextlib.suppress(OSError, struct.error):
            info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
            age: float = _TCP_INFO.unpack(info)[0] / 1000
            return min(age, at_most) if age > JIFFY else 0.0
    return 0.0
