"""Removing from a mirror the files of earlier exports, of whatever job, that access rules now hide.

No list of those files outlives the next export, so they are known by their paths. All other files are left alone.
"""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Container, Iterator
from pathlib import Path

from harvester import urls
from harvester.errors import InputError
from harvester.policy.access.targets import Target
from harvester.postcrawl.export.mirror import paths
from harvester.postcrawl.export.mirror.paths import Parts
from harvester.postcrawl.index.screening import Screen
from harvester_db.model.access import Match


def remove_hidden(screen: Screen, root: Path, written: Container[Parts]) -> None:
    """Remove each file, other than those just `written`, that lies where a hidden capture would."""
    leftovers = defaultdict[str, list[Parts]](list)
    for folder, _, names in os.walk(root):
        above = Path(folder).relative_to(root).parts
        for parts in ((*above, name) for name in names if above and (*above, name) not in written):
            leftovers[paths.unnumbered(parts)].append(parts)
    servers = {found[0][0] for found in leftovers.values()}
    for host in {host for server in servers for host in paths.hosts_of(server)}:
        for url in _hidden_urls(screen, host):
            for path in paths.possible(urls.split(url)):
                for parts in leftovers.pop(path, ()):
                    _remove(root, parts)


def _hidden_urls(screen: Screen, host: str) -> Iterator[str]:
    try:
        target = Target.read(host, Match.DOMAIN)
    except InputError:  # The folder is one of the user's own.
        return
    yield from filter(None, (urls.resolve(entry.url) for entry in screen.hidden_under(target)))


def _remove(root: Path, parts: Parts) -> None:
    root.joinpath(*parts).unlink()
    with contextlib.suppress(OSError):  # A folder that is not empty stays.
        for end in range(len(parts) - 1, 0, -1):
            root.joinpath(*parts[:end]).rmdir()
