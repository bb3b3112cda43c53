"""A template as a reader builds it up from another crawler's file, with a verdict on every setting in that file."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, cast

from harvester.formatting import one_line
from harvester.template import trees
from harvester.template.text import Malformed, read_text

T = TypeVar("T")
Verdict = Literal["applied", "irrelevant", "unsupported"]

_MAX_SIDE_FILE = 50_000_000
_BOUNDLESS = 10**15


class SettingVerdict(NamedTuple):
    verdict: Verdict
    line: int
    setting: str
    text: str
    affects_scope: bool = False


@dataclass(eq=False)
class Setting:
    """A value, a list or table of further settings, or an object of some class with its settings."""

    name: str
    line: int
    text: str = ""
    children: list[Setting] = field(default_factory=list)
    kind: str = ""  # An object's kind is its class.
    owner: str = ""

    @property
    def label(self) -> str:
        return ".".join(filter(None, (self.owner, self.name))) or self.kind

    @property
    def is_placeholder(self) -> bool:
        return re.fullmatch(r"%\{\w+\}", self.text) is not None

    @property
    def objects(self) -> list[Setting]:
        """The setting itself if it is an object, or else the objects that it holds."""
        return [self] if self.kind else [child for child in self.children if child.kind]

    def get(self, *names: str) -> Setting | None:
        wanted = {plain_name(name) for name in names}
        return next((child for child in reversed(self.children) if plain_name(child.name) in wanted), None)

    def walk(self, enters: Callable[[Setting], bool] = lambda _: True, backwards: bool = False) -> Iterator[Setting]:
        """Yield this setting and all below it, each once, in the order of the file or against it."""
        seen, stack = set(), [self]
        while stack:
            if (setting := stack.pop()) not in seen and enters(setting):
                seen.add(setting)
                yield setting
                stack += setting.children if backwards else reversed(setting.children)


ABSENT = Setting("", 0)  # This stands for an object that the file lacks, so that `get` finds nothing in it.


def plain_name(name: str) -> str:
    """Fold a name, so that Heritrix 1's max-hops equals Heritrix 3's maxHops."""
    return name.lower().replace("-", "").replace("regexp", "regex")


def text(setting: Setting) -> str:
    return " ".join(setting.text.split())


def flag(setting: Setting) -> bool:
    word = setting.text.lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise Malformed(setting.line, f"{setting.label} must be true or false, not {one_line(setting.text, 40)!r}")
    return word in ("true", "yes", "on", "1")


def number(setting: Setting) -> float:
    try:
        found = float(setting.text)
    except ValueError:
        found = math.nan
    if not math.isfinite(found):
        raise Malformed(setting.line, f"{setting.label} must be a number, not {one_line(setting.text, 40)!r}")
    return found


def whole(setting: Setting) -> int:
    return int(number(setting))


def negated(setting: Setting) -> bool:
    return not flag(setting)


def bound(setting: Setting) -> int:
    """Read a limit, or -1 for none. Java's largest number, and any other that nothing could reach, means none."""
    return whole(setting) if whole(setting) < _BOUNDLESS else -1


def limit(setting: Setting, unit: int = 1) -> int | str:
    """Read a limit for which 0 and below mean "unlimited"."""
    return bound(setting) * unit if bound(setting) > 0 else "unlimited"


class Draft:
    """Collects template keys from another crawler's file, and a verdict on each setting in that file.

    `folder` is where the files that a setting names are looked for. With None, no file is read.
    """

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.tree: trees.Tree = {}
        self.lines: dict[str, int] = {}  # Each key maps to its line in the source.
        self.findings: dict[Setting, list[SettingVerdict]] = {}

    def put(self, key: str, value: object, source: Setting | None = None, remark: str = "") -> None:
        self.tree = trees.merged(self.tree, trees.nested(key, value))
        if source:
            self.lines[key] = source.line
            self.applied(source, f"{key} = {one_line(json.dumps(value, ensure_ascii=False), 100)}{remark}")

    def take(self, setting: Setting | None, key: str, read: Callable[[Setting], object], default: Any = None) -> None:
        """Carry a setting over; or, where it is missing or empty, the other crawler's default."""
        if setting and self.is_given(setting):
            self.put(key, read(setting), setting)
        elif default is not None:
            self.put(key, default)

    def value(self, setting: Setting | None, read: Callable[[Setting], T], default: Any, use: str) -> T:
        """Read a setting that goes into something larger. The finding does not repeat it, so it may be a secret."""
        if not (setting and self.is_given(setting)):
            return cast(T, default)
        self.applied(setting, f"in {use}")
        return read(setting)

    @staticmethod
    def is_given(setting: Setting) -> bool:
        return bool(setting.children or setting.text) and not setting.is_placeholder

    def side_file(self, setting: Setting) -> str | None:
        """Return the text of the file that a setting names, if it is there."""
        path = self.folder / setting.text if self.folder else None
        try:
            return read_text(path, _MAX_SIDE_FILE) if path and path.is_file() else None
        except (OSError, ValueError) as error:
            raise Malformed(setting.line, f"{setting.text} cannot be read: {error}") from None

    def applied(self, setting: Setting, how: str) -> None:
        self._judge(setting, SettingVerdict("applied", setting.line, setting.label, how))

    def irrelevant(self, setting: Setting, why: str) -> None:
        self._judge(setting, SettingVerdict("irrelevant", setting.line, setting.label, why))

    def unsupported(self, setting: Setting, why: str, *, affects_scope: bool = False) -> None:
        self._judge(setting, SettingVerdict("unsupported", setting.line, setting.label, why, affects_scope))

    def report(self) -> list[SettingVerdict]:
        distinct = dict.fromkeys(verdict for verdicts in self.findings.values() for verdict in verdicts)
        return sorted(distinct, key=lambda verdict: verdict.line)

    def _judge(self, setting: Setting, finding: SettingVerdict) -> None:
        safe = finding._replace(setting=one_line(finding.setting, 200), text=one_line(finding.text, 400))
        self.findings.setdefault(setting, []).append(safe)
