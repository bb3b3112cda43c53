"""The web server, in a thread, so that the main one is free to crawl and to hear Ctrl-C."""

from __future__ import annotations

import contextlib
import logging
import socket
import threading
from collections.abc import Iterator

import uvicorn

from harvester import environment
from harvester.errors import HarvesterError
from harvester.web import app
from harvester.web.access import Site


@contextlib.contextmanager
def running(site: Site, address: str, port: int) -> Iterator[int]:
    """Serve the console during the block, and yield its port."""
    proxies = environment.trusted_proxies()
    try:
        listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except (OSError, UnicodeError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0].lower()
        raise HarvesterError(f"cannot listen on {address}:{port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # No access log: a link to make the first admin would be in it, and the audit log has what matters.
    config = uvicorn.Config(
        app.create(site),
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
