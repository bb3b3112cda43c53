"""Totals over the statistics of closed jobs, which outlive pruning."""

from __future__ import annotations

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any, cast

from typing_extensions import TypedDict

from harvester.errors import InputError
from harvester.formatting import iso_time, read_moment, spreadsheet_text
from harvester.planning.domains import registry
from harvester.planning.harvests import store
from harvester_db.core.database import Database
from harvester_db.reporting import outcomes
from harvester_db.reporting.outcomes import HistoryEntry

_KEYS: dict[str, Callable[[HistoryEntry], object]] = {
    "harvest": lambda entry: entry.harvest or "(none)",
    "run": lambda entry: entry.run_id or 0,
    "job": lambda entry: entry.job_id,
    "domain": lambda entry: entry.outcome.domain,
    "stop-reason": lambda entry: entry.outcome.stop_reason,
}
_PERIODS = {"year": "%Y", "month": "%Y-%m", "day": "%Y-%m-%d"}
_TALLIED = {"status": "statuses", "type": "media_types"}
_SUMS = ("objects", "bytes", "revisits", "saved_bytes")


class DomainResult(TypedDict):
    harvest: str | None
    run: int | None
    job: int
    ended: str
    domain: str
    objects: int
    bytes: int
    revisits: int
    saved_bytes: int
    remaining: int
    stop_reason: str
    statuses: dict[str, int]
    media_types: dict[str, int]


def report(
    database: Database,
    by: Sequence[str],
    harvest: str | None,
    domain: str | None,
    job_id: int | None,
    since: str | None,
    until: str | None,
    zone: tzinfo = UTC,
) -> tuple[list[str], list[dict[str, str | int]]]:
    """Return the report's columns and rows."""
    if _TALLIED.keys() <= set(by):
        raise InputError("a report is by status or by type, not both")
    start, end = moment("since", since, zone), moment("until", until, zone, is_end=True)
    if start and end and start > end:
        raise InputError("the period must begin before it ends")
    keys = list(dict.fromkeys(by or ["harvest"]))
    name = store.named(database, harvest, or_deleted=True).name if harvest else None
    entries = outcomes.entries(database, name, registry.name_of(domain) if domain else None, job_id, start, end)
    return columns(keys), totals(entries, keys, zone)


def as_csv(names: list[str], rows: Iterable[Iterable[object]]) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(names)
    for row in rows:
        writer.writerow([spreadsheet_text(value) if isinstance(value, str) else value for value in row])
    return text.getvalue()


def totals(entries: Iterable[HistoryEntry], by: list[str], zone: tzinfo) -> list[dict[str, Any]]:
    """A row for each combination of the keys in `by`, in their order. Only one may be status or type."""
    tallied = next((name for name in by if name in _TALLIED), None)
    rows = defaultdict[tuple[Any, ...], Counter[str]](Counter)
    for entry in entries:
        outcome, keys = entry.outcome, {name: _key(entry, name, zone) for name in by if name != tallied}
        if not tallied:
            rows[tuple(keys.values())].update({name: getattr(outcome, name) for name in _SUMS}, domains=1)
            continue
        for value, (objects, size) in getattr(outcome, _TALLIED[tallied]).items():
            rows[tuple(keys.get(name, value) for name in by)].update(objects=objects, bytes=size)
    names = columns(by)
    sums = names[len(by) :]
    return [dict(zip(names, (*key, *(rows[key][column] for column in sums)), strict=True)) for key in sorted(rows)]


def _key(entry: HistoryEntry, name: str, zone: tzinfo) -> object:
    if name in _PERIODS:
        return datetime.fromtimestamp(entry.ended_at, zone).strftime(_PERIODS[name])
    return _KEYS[name](entry)


def columns(by: list[str]) -> list[str]:
    sums = _SUMS[:2] if _TALLIED.keys() & by else ("domains", *_SUMS) if "stop-reason" in by else _SUMS
    return [*(name.replace("-", "_") for name in by), *sums]


def as_data(entry: HistoryEntry) -> DomainResult:
    """One domain in one job."""
    kept = {name: value for name, value in entry.outcome._asdict().items() if not name.startswith(("queue", "carried"))}
    tallies = {name: {key: pair[0] for key, pair in kept[name].items()} for name in _TALLIED.values()}
    origin = {"harvest": entry.harvest, "run": entry.run_id, "job": entry.job_id, "ended": iso_time(entry.ended_at)}
    return cast(DomainResult, origin | kept | tallies)


def moment(name: str, text: str | None, zone: tzinfo = UTC, is_end: bool = False) -> float | None:
    if not text:
        return None
    try:
        return read_moment(text.strip(), zone, is_end)
    except (ValueError, OverflowError):
        raise InputError(f"{name}: must be a date such as 2027-01-31, not {text[:100]!r}") from None
