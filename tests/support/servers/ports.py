"""Ports for servers that bind later, or again, or never.

The system hands its own free ports to whoever asks next, and tests in other processes ask all the time. These lie
below that range, and each test process has its own.
"""

import contextlib
import itertools
import os
import socket

_EACH = 500
_FIRST = 20_000 + _EACH * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 24)
# From a place of its own, in case the suite is running twice.
_PORTS = (_FIRST + number % _EACH for number in itertools.count(os.getpid() * 37))


def free_port():
    for port in itertools.islice(_PORTS, _EACH):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError(f"no port is free from {_FIRST} on")
