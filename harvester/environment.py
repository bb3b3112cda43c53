"""Reads a fleet's settings from environment variables. No error repeats a value that may hold a password."""

from __future__ import annotations

import ipaddress
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from harvester.errors import NEEDS_EXTRA, HarvesterError, InputError, Problem

if TYPE_CHECKING:
    from harvester.archive.storage import Storage
    from harvester.urls.address_guard import Network
    from harvester_db.core.database import Database

T = TypeVar("T")

DATABASE_URL = "HARVESTER_DATABASE_URL"
REDIS_URL = "HARVESTER_REDIS_URL"
ARCHIVE = "HARVESTER_ARCHIVE"
WORK_FOLDER = "HARVESTER_WORK_FOLDER"
OPENSEARCH_URL = "HARVESTER_OPENSEARCH_URL"
PROXIES = "FORWARDED_ALLOW_IPS"


_EXAMPLES = {
    DATABASE_URL: "postgresql://user:password@host/name",
    REDIS_URL: "redis://:password@host:6379/0",
    ARCHIVE: "a folder or s3://bucket/prefix",
}


def has_fleet() -> bool:
    return bool(_value(DATABASE_URL))


def database(client: str = "") -> Database:
    from harvester_db.core.database import Database
    from harvester_db.errors import DatabaseError

    try:
        return Database(_required(DATABASE_URL), client)
    except DatabaseError as error:
        raise InputError(f"{DATABASE_URL}: {error}") from None
    except ImportError:
        raise HarvesterError(NEEDS_EXTRA.format("fleet")) from None


def redis_url() -> str:
    url = _required(REDIS_URL)
    if not re.fullmatch(r"rediss?://([^/?#]*@)?([\w.-]+|\[[\w:]+\])(:\d{1,5})?(/\d*)?(\?.*)?", url):
        raise InputError(f"{REDIS_URL}: must look like {_EXAMPLES[REDIS_URL]}")
    import redis

    try:
        redis.ConnectionPool.from_url(url).make_connection()  # This checks the options, and does not connect.
    except (ValueError, TypeError, redis.RedisError):
        raise InputError(f"{REDIS_URL}: its port, or an option after the question mark, is not valid") from None
    return url


def has_storage() -> bool:
    return bool(_value(ARCHIVE))


def storage() -> Storage:
    from harvester.archive.storage import FolderStorage

    place = _required(ARCHIVE)
    if place.startswith("s3://"):
        try:
            from harvester.archive.s3 import S3Storage
        except ImportError:
            raise HarvesterError(NEEDS_EXTRA.format("s3")) from None
        return _read(ARCHIVE, "", S3Storage)
    if "://" in place or place.lower().startswith("s3:"):
        raise InputError(f"{ARCHIVE}: must be {_EXAMPLES[ARCHIVE]}")
    return FolderStorage(Path(place).expanduser().absolute())


def work_folder() -> Path:
    return Path(_value(WORK_FOLDER) or "harvester-work").expanduser().absolute()


def opensearch_url() -> str:
    """This is empty if the fleet has none."""
    return _value(OPENSEARCH_URL)


def web_address(name: str) -> str | None:
    if (url := _value(name)) and not re.match(r"https?://", url):
        raise InputError(f"{name}: must begin with http:// or https://")
    return url or None


def networks() -> list[Network]:
    from harvester.urls.address_guard import read_network

    return _read("HARVESTER_ALLOW_NETWORKS", "", lambda text: list(map(read_network, text.replace(",", " ").split())))


def trusted_proxies() -> list[str]:
    """Return the networks whose X-Forwarded-For and X-Forwarded-Proto headers the console believes."""
    words = (_value(PROXIES) or "127.0.0.1,::1").replace(",", " ").split()
    if words == ["*"]:
        return words
    try:
        return [str(ipaddress.ip_network(word, strict=False)) for word in words]
    except ValueError:
        raise InputError(f"{PROXIES}: must be addresses or networks, such as 10.0.0.5,172.16.0.0/12, or *") from None


def lease_seconds() -> float:
    from harvester.template.units import duration

    seconds = _read("HARVESTER_LEASE_SECONDS", "30", duration)
    if seconds < 2:
        raise InputError("HARVESTER_LEASE_SECONDS: must be at least 2")
    return seconds


def grace_seconds() -> float:
    """Return how long a vanished worker has to come back before its unstored files count as lost."""
    from harvester.template.units import duration

    return _read("HARVESTER_GRACE_SECONDS", f"{10 * lease_seconds():f}", duration)


def checks_replay() -> bool:
    """Return whether named harvests check their replay where their templates leave that open."""
    if (word := _value("HARVESTER_CHECK_REPLAY") or "yes") not in ("yes", "no"):
        raise InputError("HARVESTER_CHECK_REPLAY should be yes or no")
    return word == "yes"


def min_free_disk() -> int:
    from harvester.template.units import size

    return _read("HARVESTER_MIN_FREE_DISK", "2GB", size)


def _value(name: str) -> str:
    return os.environ.get(name, "").strip()


def _required(name: str) -> str:
    if not _value(name):
        raise InputError(f"{name} is not set; it should be {_EXAMPLES[name]}", Problem.FLEET_NOT_SET)
    return _value(name)


def _read(name: str, default: str, parse: Callable[[str], T]) -> T:
    try:
        return parse(_value(name) or default)
    except (ValueError, InputError) as error:
        raise InputError(f"{name}: {error}") from None
