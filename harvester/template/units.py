"""The kinds of value in a template, read as people write them."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from typing import Annotated, Literal, TypeVar

from pydantic import BeforeValidator

from harvester.urls import surts
from harvester.urls.patterns import Patterns

T = TypeVar("T")

_LARGEST = 2**62  # A database integer holds this, with room for sums.
_LONGEST = 100 * 365 * 86400
_NUMBER = r"(\d+(?:\.\d*)?|\.\d+)"
_BYTES = {"": 1} | {
    unit + binary: base**power for power, unit in enumerate("kmgtp", 1) for binary, base in (("", 1000), ("i", 1024))
}
_SECONDS = {
    name: seconds
    for names, seconds in (
        ("ms", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("w week weeks", 604800),
    )
    for name in names.split()
}


def number(value: object) -> float:
    try:
        found = float(value) if isinstance(value, int | float | str) and not isinstance(value, bool) else math.nan
    except (ValueError, OverflowError):
        found = math.nan
    if not 0 <= found <= _LARGEST:
        raise ValueError(f"must be a number from 0 up, not {value!r}")
    return found


def count(value: object) -> int:
    if not re.fullmatch(r"\d{1,18}", str(value).strip(), re.ASCII):
        raise ValueError(f"must be a whole number from 0 up, not {value!r}")
    return int(str(value))


def size(value: object) -> int:
    found = re.fullmatch(rf"{_NUMBER}\s*([kmgtp]i?|)(?:b|bytes?)?", str(value).strip().lower())
    if not found or float(found[1]) * _BYTES[found[2]] > _LARGEST:
        raise ValueError(f"must be a size such as 500kB or 1.5GB, not {value!r}")
    return round(float(found[1]) * _BYTES[found[2]])


def duration(value: object) -> float:
    text = str(value).strip().lower()
    parts = re.findall(rf"{_NUMBER}\s*([a-z]+)\s*", text)
    if parts and re.fullmatch(rf"(?:{_NUMBER}\s*[a-z]+\s*)+", text) and all(unit in _SECONDS for _, unit in parts):
        seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in parts)
    else:
        try:
            seconds = number(value)
        except ValueError:
            raise ValueError(f"must be a duration such as 0.5, 90s or 1h30m, not {value!r}") from None
    if seconds > _LONGEST:
        raise ValueError(f"must be under 100 years, not {value!r}")
    return seconds


def _or_none(word: str, read: Callable[[object], T]) -> BeforeValidator:
    def read_or_none(value: object) -> T | None:
        try:
            return None if value is None or value == word else read(value)
        except ValueError as error:
            raise ValueError(f'{error}; "{word}" is also allowed') from None

    return BeforeValidator(read_or_none)


def _positive(read: Callable[[object], float]) -> Callable[[object], float]:
    def read_positive(value: object) -> float:
        if not (found := read(value)):
            raise ValueError("must be more than 0")
        return found

    return read_positive


def _rendition(value: object) -> object:
    if value in ("best", "all"):
        return value
    if not re.fullmatch(r"[1-9]\d{0,4}p?", str(value), re.ASCII):
        raise ValueError(f'must be a height such as 720, or "best" or "all", not {value!r}')
    return int(str(value).removesuffix("p"))


def line(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"must be text, not {value!r}")
    if re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", str(value)):
        raise ValueError("must be one line, without control characters")
    return str(value)


def _pattern(value: object) -> str:
    return _valid_pattern(line(value))


@functools.lru_cache(maxsize=20_000)  # A template is validated again each time that it is changed or read back.
def _valid_pattern(text: str) -> str:
    Patterns([text])
    return text


def _secret(value: object) -> str:
    try:
        text = line(value)
    except ValueError:
        raise ValueError("must be one line of text") from None
    if re.fullmatch(r"\$\{(?!HARVESTER_LOGIN_)\w+\}", text):
        raise ValueError("only variables whose names begin with HARVESTER_LOGIN_ can be used")
    return text


def _shaped(shape: str, wanted: str) -> BeforeValidator:
    def read(value: object) -> str:
        if not re.fullmatch(shape, text := line(value), re.ASCII):
            raise ValueError(f"must be {wanted}, not {text[:100]!r}")
        return text

    return BeforeValidator(read)


Number = Annotated[float, BeforeValidator(number)]
Count = Annotated[int, BeforeValidator(count)]
PositiveCount = Annotated[int, BeforeValidator(_positive(count))]
Size = Annotated[int, BeforeValidator(size)]
PositiveSize = Annotated[int, BeforeValidator(_positive(size))]
Duration = Annotated[float, BeforeValidator(duration)]
PositiveDuration = Annotated[float, BeforeValidator(_positive(duration))]
CountLimit = Annotated[int | None, _or_none("unlimited", count)]
HopLimit = Annotated[int | None, _or_none("auto", count)]
SizeLimit = Annotated[int | None, _or_none("unlimited", size)]
RateLimit = Annotated[int | None, _or_none("unlimited", _positive(size))]
TimeLimit = Annotated[float | None, _or_none("unlimited", _positive(duration))]
ResponseTime = Annotated[float | None, _or_none("auto", _positive(duration))]
Delay = Annotated[float | None, _or_none("auto", duration)]
Speed = Annotated[float | None, _or_none("unlimited", _positive(number))]
Rendition = Annotated[int | Literal["best", "all"], BeforeValidator(_rendition)]
Line = Annotated[str, BeforeValidator(line)]
Pattern = Annotated[str, BeforeValidator(_pattern)]
Prefix = Annotated[str, BeforeValidator(lambda value: surts.prefix(line(value)))]
Secret = Annotated[str, BeforeValidator(_secret)]
HeaderName = Annotated[str, _shaped(r"[\w.-]{1,100}", "the name of a header")]
AgentToken = Annotated[str, _shaped(r"[A-Za-z][\w.-]*", "one word, without a version")]
FileNamePart = Annotated[
    str, _shaped(r"(?![.-])(?:[\w.-]|\{host\}){0,64}", "up to 64 letters, digits, dots, dashes and underscores")
]
# A list of one may be written without its brackets, which is what --set invites.
OneOrMore = Annotated[
    tuple[T, ...], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
]
