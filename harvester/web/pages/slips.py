"""Values that files and commands accept, but that in a form are almost surely a slip."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence

from pydantic import ValidationError

from harvester.errors import InputError, invalid_argument
from harvester.planning.definition import Schedule
from harvester.template import trees

_CAPS = ("objects_per_domain", "bytes_per_domain", "max_objects", "max_bytes", "objects", "bytes")
_PERIODS = ("expires", "time_limit")
_NEVER = "it would never run, since no firing is left before its last day"
_ZERO = re.compile(r"[0.]+\s*[a-zA-Z]*")
_BARE_NUMBER = re.compile(r"[0-9.]+")
_CONTACT = re.compile(r"[^\s@]@[^\s@]+\.\w|https?://\S")


def check(field: str, typed: str) -> None:
    """Raise InputError if what was typed into the field cannot be meant."""
    text = typed.strip()
    if field in _CAPS and _ZERO.fullmatch(text):
        raise invalid_argument(field, "must be above 0, or nothing would be fetched")
    if field in _PERIODS and _BARE_NUMBER.fullmatch(text):
        raise invalid_argument(field, f"must be a time with its unit, such as 12h or 30d, not {text!r}")
    if field == "contact" and text and not _CONTACT.search(text):
        raise invalid_argument("set.http.contact", f"must be an e-mail or web address, not {text!r}")


def check_schedule(written: trees.Tree) -> None:
    try:
        schedule = Schedule.model_validate(written)
    except ValidationError:
        return  # Storing the harvest reports this, under the field's name.
    if _never_fires(schedule):
        raise invalid_argument("schedule", _NEVER)


def in_lines(gained: Sequence[str], schedule: Schedule) -> list[str]:
    """Describe the slips among the lines that a typed definition adds. A bare number is seconds there, as in a file."""
    doubts = []
    for key, _, value in (line.partition(": ") for line in gained if line.startswith(("options.", "template."))):
        try:
            if (field := key.rpartition(".")[2]) not in _PERIODS:
                check(field, value)
        except InputError as error:
            doubts.append(f"{key} {error.facts['fault']}")
    if any(line.startswith("schedule.") for line in gained) and _never_fires(schedule):
        doubts.append(_NEVER)
    return doubts


def _never_fires(schedule: Schedule) -> bool:
    now = time.time()
    timetable = schedule.timetable(now)
    return timetable.end < now or timetable.first(now) is None
