"""The fleet's machines, and its channels with what is mapped to each."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from typing_extensions import TypedDict

from harvester_db.core.database import Database
from harvester_db.planning import harvests, nodes
from harvester_db.reporting import dashboard


class Machine(TypedDict):
    name: str
    role: str
    channels: Sequence[str]
    processes: int | None
    problem: str | None


class ChannelUser(TypedDict):
    harvest: str | None
    domain: str | None


class Channel(TypedDict):
    name: str
    workers: int | None
    unfinished_jobs: int
    mappings: list[ChannelUser]


def machines(database: Database) -> list[Machine]:
    return [
        {
            "name": node.name,
            "role": node.role,
            "channels": node.channels,
            "processes": node.target,
            "problem": node.problem or node.storing_problem,
        }
        for node in nodes.alive(database)
    ]


def channels(database: Database) -> list[Channel]:
    """List the channels. A workspace has no workers to count, since its one process serves every channel."""
    mapped = defaultdict[str, list[ChannelUser]](list)
    for harvest in harvests.every(database):
        mapped[harvest.terms.channel].append({"harvest": harvest.name, "domain": None})
        for member in (harvest.definition or {}).get("domains", ()):
            if member.get("channel"):
                mapped[member["channel"]].append({"harvest": harvest.name, "domain": member["name"]})
    workers = Counter(channel for node in nodes.alive(database) for channel in node.channels)
    jobs = Counter(job.channel for job in dashboard.page_of_jobs(database, None, 10_000, only_unfinished=True))
    return [
        {
            "name": name,
            "workers": workers[name] if database.is_remote else None,
            "unfinished_jobs": jobs[name],
            "mappings": mapped[name],
        }
        for name in sorted({"selective", "snapshot", *mapped, *workers, *jobs})
    ]
