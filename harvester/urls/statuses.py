"""Heritrix's status codes for what has no HTTP status. Operators search their crawl logs for these numbers."""

from enum import IntEnum


class Status(IntEnum):
    DNS_OK = 1
    DNS_FAILED = -1
    CONNECT_FAILED = -2
    CONNECTION_LOST = -3
    TIMEOUT = -4
    INTERNAL_ERROR = -5
    HOST_NOT_FOUND = -6
    UNUSABLE_URL = -7
    ROBOTS_UNREACHABLE = -61
    OUT_OF_SCOPE = -5000
    BLOCKED = -5002
    OVER_QUOTA = -5003
    REMOVED = -6000
    ROBOTS_FORBID = -9998
