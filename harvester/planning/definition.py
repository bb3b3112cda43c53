"""A harvest as an operator writes it. docs/guides/harvests.md gives the meaning of each key."""

from __future__ import annotations

import math
import re
import unicodedata
from datetime import date, datetime, time
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from harvester.policy.recrawl.revisits import RevisitPolicy
from harvester.policy.scheduling.schedule import Interval, Timetable, cron_after
from harvester.seeds import dublin_core
from harvester.template import trees, units
from harvester.template.model import Section
from harvester.template.secrets import BROKER
from harvester.template.shorthands import SHORTHANDS
from harvester.template.units import Line, OneOrMore, Pattern, PositiveCount
from harvester.urls import brokers
from harvester_db.model import embargoes

NAME = re.compile(r"\w[\w .-]{0,99}(?<! )")
LONGEST_VALUE = 10_000
CHANNEL = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
CHANNEL_RULE = "must be up to 40 small letters, digits, dashes and underscores"


def check_name(name: str) -> str:
    # Text pasted on a Mac may have its accents as separate characters (NFD).
    name = unicodedata.normalize("NFC", name)
    if not NAME.fullmatch(name):
        raise ValueError(f"must be up to 100 letters, digits, spaces, dots, dashes and underscores, not {name[:100]!r}")
    return name


def _channel(name: str) -> str:
    if not CHANNEL.fullmatch(name):
        raise ValueError(f"{CHANNEL_RULE}, not {name[:100]!r}")
    return name


def _moment(value: object) -> str:
    """Return a date or a time as ISO 8601 text, which keeps whether it has a time of day and a zone."""
    try:
        text = value.isoformat() if isinstance(value, date) else str(value).strip()
        moment = date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
        if 1971 <= moment.year <= 2999:
            return moment.isoformat()
    except ValueError:
        pass
    raise ValueError(f"must be a date or a time such as 2027-01-31 or 2027-01-31T06:00:00, not {str(value)[:100]!r}")


def _options(options: object) -> dict[str, Any]:
    if not isinstance(options, dict) or not isinstance(options.get("set", {}), dict):
        raise ValueError("is a table of keys, and so is its set")
    return {key.replace("-", "_"): value for key, value in options.items()}


def _entry(entry: object, key: str) -> object:
    return entry if isinstance(entry, dict) else {key: entry}


def _values(given: object) -> list[str]:
    """Return one value or a list of them, each on one line. TOML reads a bare date or number as such."""
    values = [
        value.isoformat() if isinstance(value, date) else value
        for value in (given if isinstance(given, list) else [given])
    ]
    return [
        text for value in values if (text := units.line(" ".join(value.split()) if isinstance(value, str) else value))
    ]


def _columns(entry: object) -> object:
    """Return a seed's columns, which may have lists as values and dotted keys, as in dc.subject = ["a", "b"]."""
    if not isinstance(entry, dict):
        return {"url": entry}
    return {
        name: dublin_core.BETWEEN_VALUES.join(_values(value))
        if isinstance(value, list | date) and name != "url"
        else value
        for name, value in trees.flattened(entry)
    }


def checked_fields(given: object) -> dublin_core.Fields:
    """Return Dublin Core fields under their standard names. Raises ValueError."""
    if not isinstance(given, dict):
        raise ValueError("is a table of fields, such as title and rights")
    fields: dublin_core.Fields = {}
    for heading, values in trees.flattened(given):
        fields.setdefault(dublin_core.named(heading), []).extend(_values(values))
    if any(len(value) > LONGEST_VALUE for values in fields.values() for value in values):
        raise ValueError(f"a value can have up to {LONGEST_VALUE:,} characters")
    return fields


def checked_embargo(given: object) -> str:
    """Return an embargo as it was written. Raises ValueError if it cannot be read."""
    text = "; ".join(_values("none" if given is False else given))
    for part in text.split(";"):
        embargoes.read(part)
    return text


Name = Annotated[Line, AfterValidator(check_name)]
Channel = Annotated[Line, AfterValidator(_channel)]
Moment = Annotated[str, BeforeValidator(_moment)]
Options = Annotated[dict[str, Any], BeforeValidator(_options)]


def settings_of(options: dict[str, Any]) -> dict[str, object]:
    """Turn a table of options into template settings, by dotted key."""
    settings = dict(trees.flattened(options.get("set", {})))
    return settings | {SHORTHANDS[name]: value for name, value in options.items() if name != "set"}


def without_broker_login(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the login from the broker's URL. The options must have been checked, which nests their keys."""
    if not (url := settings_of(options).get(BROKER)):
        return options
    return trees.merged(options, {"set": trees.nested(BROKER, brokers.without_login(str(url)))})


class Schedule(Section):
    """Says when a harvest fires: once, at an interval, or by a cron line."""

    timezone: Line = "UTC"
    every: Line = ""
    cron: Line = ""
    start: Moment | None = None
    end: Moment | None = None
    runs: PositiveCount | None = None

    @field_validator("timezone")
    @classmethod
    def _is_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"must be a zone such as Europe/Copenhagen, not {name[:100]!r}") from None
        return name

    @field_validator("every")
    @classmethod
    def _is_interval(cls, text: str) -> str:
        Interval.parse(text)
        return text

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, line: str, others: ValidationInfo) -> str:
        if others.data.get("every"):
            raise ValueError("a schedule has every or cron, not both")
        if cron_after(line, 1e9, ZoneInfo("UTC")) is None:
            raise ValueError(f"{line!r} never fires")
        return line

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.runs or 1) > 1 and not self.repeats:
            raise ValueError("more than one run needs every or cron")
        if self.start and self.timetable(0).end < self.timetable(0).anchor:
            raise ValueError("its end is before its start")
        return self

    @property
    def repeats(self) -> bool:
        return bool(self.every or self.cron)

    def timetable(self, since: float) -> Timetable:
        """Return the firing times. `since` is the start if none is given. An end that is a date includes that day."""
        zone = ZoneInfo(self.timezone)

        def seconds(text: str, time_of_day: time) -> float:
            moment = datetime.fromisoformat(text)
            if len(text) == 10:  # This is a date alone.
                moment = datetime.combine(moment.date(), time_of_day)
            return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()

        anchor = seconds(self.start, time.min) if self.start else since
        end = seconds(self.end, time.max) if self.end else math.inf
        return Timetable(anchor, zone, Interval.parse(self.every) if self.every else None, self.cron, end)


class Member(Section):
    """One configuration of a registered domain, within a harvest."""

    name: Line
    configuration: Line = ""
    channel: Channel | None = None
    options: Options = Field(default_factory=dict)

    @field_validator("options")
    @classmethod
    def _has_no_password(cls, options: dict[str, Any]) -> dict[str, Any]:
        if "@" in str(dict(trees.flattened(options.get("set", {}))).get(BROKER, "")):
            raise ValueError("a broker with a password can be set only for the whole harvest")
        return options


class Revisit(Section):
    budget: PositiveCount
    policy: RevisitPolicy = "age"


class Definition(Section):
    """A harvest's file, checked: what to crawl, with which template, and when."""

    name: Name
    kind: Literal["selective", "snapshot", "continuous"] = "selective"
    description: Line = ""
    # A file that leaves out one of these three does not change what a stored harvest has.
    dublin_core: Annotated[dict[str, list[str]], BeforeValidator(checked_fields)] | None = None
    embargo: Annotated[str, BeforeValidator(checked_embargo)] | None = None
    active: bool | None = None
    template: Line | dict[str, Any] = "default"
    seeds: OneOrMore[Annotated[dict[Line, Line], BeforeValidator(_columns)]] = ()
    seed_files: OneOrMore[Line] = ()
    seed_column: Line = ""
    domains: OneOrMore[Annotated[Member, BeforeValidator(lambda entry: _entry(entry, "name"))]] = ()
    continues: Line = ""
    traps: OneOrMore[Pattern] = ()
    channel: Channel | None = None
    priority: int = Field(0, ge=-1000, le=1000)
    overlap: Literal["skip", "queue", "run"] = "skip"
    schedule: Schedule = Schedule()
    revisit: Revisit | None = None
    options: Options = Field(default_factory=dict)

    @property
    def usual_channel(self) -> str:
        """The channel for the harvest's jobs that name none and need no browser."""
        return "snapshot" if self.kind == "snapshot" else "selective"

    def mismatch(self) -> tuple[str, str] | None:
        """Return a key that conflicts with the others, and the cause."""
        sources = [key for key in ("seeds", "seed_files", "domains") if getattr(self, key)]
        is_snapshot, is_continuous = self.kind == "snapshot", self.kind == "continuous"
        faults = (
            (is_snapshot and sources, sources[0] if sources else "", "a snapshot takes every registered domain"),
            (not is_snapshot and not sources, "seeds", "a harvest needs seeds, seed_files or domains"),
            (self.continues and not is_snapshot, "continues", 'only a harvest with kind = "snapshot" has steps'),
            (is_continuous and self.domains, "domains", "a continuous harvest takes seeds"),
            (is_continuous and not self.revisit, "kind", "a continuous harvest needs [revisit], with a daily budget"),
            (is_continuous and not self.schedule.repeats, "kind", "a continuous harvest needs [schedule], with every"),
            (is_continuous and self.overlap == "run", "overlap", "the cycles of a continuous harvest cannot overlap"),
            (self.revisit and not is_continuous, "revisit", 'is only for kind = "continuous"'),
        )
        return next(((key, cause) for is_so, key, cause in faults if is_so), None)


KEYS: trees.Tree = {
    **dict.fromkeys(Definition.model_fields),
    "dublin_core": dict.fromkeys(dublin_core.NAMES),
    "schedule": dict.fromkeys(Schedule.model_fields),
    "revisit": dict.fromkeys(Revisit.model_fields),
    "options": dict.fromkeys(SHORTHANDS),
}
