"""The rules that hide captures."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple


class Match(StrEnum):
    """How far an address reaches."""

    URL = "url"
    PREFIX = "prefix"
    DOMAIN = "domain"


class RuleKind(StrEnum):
    """A withdrawal binds everyone. An embargo does not bind the curators who check a job."""

    WITHDRAWAL = "withdrawal"
    EMBARGO = "embargo"


class Rule(NamedTuple):
    """Hides the captures that meet all its conditions. A condition that is empty or None holds for every capture."""

    kind: str
    address: str  # A rule names a URL, a prefix or a domain.
    match: str
    reason: str
    made_by: str
    harvest_id: int | None = None
    since: float | None = None  # It hides what was captured from `since` and before `until`.
    until: float | None = None
    seconds: float | None = None  # It hides each capture until that is so old.
    expires_at: float | None = None  # It hides nothing from then on.
    job_id: int | None = None  # It hides only the captures of this job and its patches.
    id: int = 0
    made_at: float = 0.0
    lifted_at: float | None = None
