"""A query of the CDX API, in the dialect of pywb's CDX server."""

from __future__ import annotations

import calendar
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import re2
from pydantic import BaseModel, Field

from harvester.errors import InputError
from harvester.formatting import one_line
from harvester.policy.access.targets import Target
from harvester.postcrawl.index.view import Selection
from harvester_db.model.access import Match

MAX_LINES = 10_000
FIELDS = ("urlkey", "timestamp", "url", "mime", "status", "digest", "length", "offset", "filename")
REQUEST_FIELDS = ("method", "requestBody")

Line = Mapping[str, str]
Stamp = Annotated[str, Field(pattern=r"^([0-9]{4,17}|now)?$")]
Short = Annotated[str, Field(max_length=2000)]

_WAYBACK_NAMES = {"original": "url", "mimetype": "mime", "statuscode": "status"}
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_FILTER = re.compile(r"(!?)([=~]?)(!?)([^:]*):(.*)", re.DOTALL)
_LAST_SECOND = 253402300799


class Query(BaseModel):
    """The parameters keep the spelling that clients send. As in other CDX servers, unknown ones are ignored."""

    url: Annotated[str, Field(min_length=1, max_length=32_000)]
    match: Literal["", "exact", "prefix", "host", "domain"] = Field("", alias="matchType")
    since: Stamp = Field("", alias="from", description="YYYYMMDDhhmmss in UTC, or its start")
    until: Stamp = Field("", alias="to", description="This period is included")
    closest: Stamp = Field("", description="Sort by distance from this time")
    sort: Literal["", "closest", "reverse"] = ""
    limit: Annotated[int, Field(ge=1)] = MAX_LINES
    filters: Annotated[list[Short], Field(max_length=20)] = Field([], alias="filter", description="[!][=|~]FIELD:TEXT")
    collapse: Short = Field("", description="FIELD[:LENGTH]. Of neighbours that agree in this, the first is kept")
    fields: Short = Field("", alias="fl", description="The fields to give, with commas between")
    output: Literal["cdxj", "json", "text"] = "cdxj"
    resume_key: Short = Field("", alias="resumeKey", description="From the Link header of the answer before")
    page: Annotated[int, Field(ge=0, le=10**6)] = 0
    counts_pages: bool = Field(False, alias="showNumPages")
    playable: bool = Field(False, description="Name each capture's playable record, not the stored one")

    def selection(self) -> Selection:
        since = seconds(self.since) if self.since else None
        until = seconds(self.until, is_end=True) + 1 if self.until else None
        return Selection(self._target(), since=since, until=until)

    def chosen_fields(self) -> Sequence[str]:
        return [_field("fl", name) for name in self.fields.split(",") if name]

    def tests(self) -> list[Callable[[Line], bool]]:
        return [_Filter.read(text).passes for text in self.filters if text]

    def collapsing(self) -> Callable[[Line], str] | None:
        if not self.collapse:
            return None
        name, _, length = self.collapse.partition(":")
        if not re.fullmatch(r"[0-9]{0,5}", length):
            raise InputError("collapse: must be a field and perhaps a length, such as timestamp:8")
        field, end = _field("collapse", name), int(length) if length else None
        return lambda line: line.get(field, "")[:end]

    def _target(self) -> Target:
        url, match = self.url.strip(), self.match
        if match == "domain" or (not match and url.startswith("*.")):
            return Target.read(_authority(url.removeprefix("*.")), Match.DOMAIN)
        if not match and url.endswith("*"):
            url, match = url[:-1], "prefix"
        if match == "host":
            return Target(f"http://{_authority(url)}/", Match.PREFIX)
        # The URL is not resolved as a typed one is: pywb must find a capture under the very key that it would make.
        return Target(url if _SCHEME.match(url) else f"http://{url}", Match.PREFIX if match == "prefix" else Match.URL)


def seconds(stamp: str, is_end: bool = False) -> int:
    """Read the first digits of a time as the first or last second that they cover. Like pywb, it takes a 13th month."""
    if stamp == "now":
        return _LAST_SECOND
    digits = stamp[:14].ljust(14, "9" if is_end else "0")
    year, month = max(int(digits[:4]), 1), min(max(int(digits[4:6]), 1), 12)
    day = min(max(int(digits[6:8]), 1), calendar.monthrange(year, month)[1])
    clock = min(int(digits[8:10]), 23), min(int(digits[10:12]), 59), min(int(digits[12:]), 59)
    return calendar.timegm((year, month, day, *clock))


@dataclass(frozen=True)
class _Filter:
    field: str
    matches: Callable[[str], object]
    is_inverted: bool

    @classmethod
    def read(cls, text: str) -> _Filter:
        if not (found := _FILTER.fullmatch(text)):
            raise InputError(f"filter: {one_line(text, 100)!r} is not a field and a text, such as =status:200")
        wanted, field, is_inverted = found[5], _field("filter", found[4]), bool(found[1] or found[3])
        if found[2] != "~":
            return cls(field, wanted.__eq__ if found[2] else lambda value: wanted in value, is_inverted)
        options = re2.Options()
        options.log_errors = False
        try:
            return cls(field, re2.compile(wanted, options).match, is_inverted)
        except re2.error:
            raise InputError(f"filter: {one_line(wanted, 100)!r} is not a regular expression that RE2 takes") from None

    def passes(self, line: Line) -> bool:
        return bool(self.matches(line.get(self.field, ""))) != self.is_inverted


def _field(parameter: str, name: str) -> str:
    if (field := _WAYBACK_NAMES.get(name, name)) not in (*FIELDS, *REQUEST_FIELDS):
        raise InputError(f"{parameter}: {one_line(name, 40)!r} is not one of {', '.join((*FIELDS, *REQUEST_FIELDS))}")
    return field


def _authority(url: str) -> str:
    return re.split(r"[/?#]", _SCHEME.sub("", url, 1) if _SCHEME.match(url) else url, maxsplit=1)[0]
