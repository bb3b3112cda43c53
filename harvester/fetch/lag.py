"""Measures the event loop's lag, so that it is not counted in a server's response time and so in the next delay."""

from __future__ import annotations

import contextlib
import socket
import struct
import sys

_TCP_INFO = struct.Struct("52xI")  # Linux's tcpi_last_data_recv is the milliseconds since data last arrived.
MARGIN = 0.03  # The kernel counts in ticks of up to 10 ms, which a virtual machine may deliver late.


def seconds_unread(connection: socket.socket, at_most: float) -> float:
    """Return how long ago the latest data arrived, or the connection opened. Only Linux can tell; elsewhere it is 0."""
    if sys.platform == "linux" and at_most > MARGIN:
        with contextlib.suppress(OSError, struct.error):
            info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
            age: float = _TCP_INFO.unpack(info)[0] / 1000
            return min(age, at_most) if age > MARGIN else 0.0
    return 0.0
