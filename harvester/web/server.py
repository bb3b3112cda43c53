"""The console's web server."""

from __future__ import annotations

from contextlib import AbstractContextManager

from harvester.web import app, listening
from harvester.web.access import Site


def running(site: Site, address: str, port: int) -> AbstractContextManager[int]:
    """Serve the console during the block, and yield its port."""
    return listening.serving(app.create(site), address, port)
