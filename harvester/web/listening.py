"""Serving an application from a thread, so that the main one is free to crawl and to hear Ctrl-C."""

from __future__ import annotations

import contextlib
import errno
import logging
import socket
import threading
from collections.abc import Iterator

import uvicorn
from starlette.types import ASGIApp

from harvester import environment
from harvester.errors import HarvesterError, Problem


@contextlib.contextmanager
def serving(application: ASGIApp, address: str, port: int) -> Iterator[int]:
    """Serve during the block, and yield the port."""
    proxies = environment.trusted_proxies()
    try:
        listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except (OSError, UnicodeError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0].lower()
        problem = Problem.PORT_IN_USE if getattr(error, "errno", None) == errno.EADDRINUSE else None
        raise HarvesterError(f"cannot listen on {address}:{port}: {cause}", problem) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # No access log: links with tokens would be in it, and what each reader reads. The audit log has what matters.
    config = uvicorn.Config(
        application,
        log_config=None,
        access_log=False,
        server_header=False,
        forwarded_allow_ips=proxies,
        lifespan="off",
        timeout_graceful_shutdown=2,
    )
    logging.getLogger("uvicorn").handlers = logging.getLogger("harvester").handlers
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    with listener:
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()
