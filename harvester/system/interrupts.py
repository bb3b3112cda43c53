"""Deferring Ctrl-C to a safe moment.

At an arbitrary line, KeyboardInterrupt can be swallowed by a finaliser or leave a database connection half closed.
"""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextlib.contextmanager
def deferred(at_once: Callable[[], None] = lambda: None) -> Iterator[None]:
    """A first Ctrl-C calls `at_once`, and is raised when the block ends. A second does not wait.

    A program's own signal handlers are left alone.
    """
    is_asked = False

    def on_signal(*_: object) -> None:
        nonlocal is_asked
        if is_asked:
            raise KeyboardInterrupt
        is_asked = True
        at_once()

    is_main = threading.current_thread() is threading.main_thread()
    ours = [number for number in _SIGNALS if is_main and signal.getsignal(number) is signal.default_int_handler]
    try:
        for number in ours:
            signal.signal(number, on_signal)
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.default_int_handler)
        if is_asked:
            raise KeyboardInterrupt
