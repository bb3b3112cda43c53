"""robots.txt, parsed and matched by RFC 9309.

Protego is not used because it departs from the RFC in ways that change what is archived: a byte-order mark loses
the first group, the group `my` captures the agent `mybot` while `mybot/1.0` does not, Crawl-delay splits groups,
allowing `index.html` allows its folder, and different non-UTF-8 escapes match each other.

Slips whose meaning is plain are forgiven: misspelt keys, a missing colon or leading slash, a whole URL for a path,
and several agents on one line. What a status code or a redirect means is the fetcher's business.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from harvester import lazy_re, text_encoding

MAX_BYTES = 512_000

_MAX_RULE_SHOWN = 200
_FEW_WILDCARDS = 32  # Up to this many, trying each rule is cheaper than an index.
_NGRAM = 4  # Wildcard rules are indexed by substrings of this length.

_UTF8_BOM = re.compile(rb"\A(?:\xef\xbb\xbf)*(?:\xef\xbb?(?![\x80-\xff]))?")  # A BOM may be doubled or cut short.
_UNDECODED = {0xDC00 + byte: f"%{byte:02X}" for byte in range(0x80, 0x100)}
_BLANK = " \t\v\f\x1a\xa0\u200b\ufeff"
_RECORD = lazy_re.compile(
    r"(?:(?P<agent>user[-_ ]?agents?)|(?P<allow>allow)|(?P<disallow>dis{1,2}-?al{1,2}[oa]w|diasllow)"
    r"|(?P<delay>crawl[-_ ]?delay)|(?P<sitemap>site[-_ ]?maps?))"
    # Without a colon only one word may follow, or the prose of an error page would pass for rules.
    r"(?:\s*+[:：]|\s++(?=\S+$))",
    re.IGNORECASE,
)
_AGENT = lazy_re.compile(r"""(?:^|,|\(compatible;)[\s"']*+(\*(?![\w.])|[\w-]+(?:\.[\w-]+)*)""")
_SECONDS = re.compile(r"\d+(?:[.,]\d+)?|\.\d+", re.ASCII)
_ORIGIN = re.compile(r"https?://[^/?]*", re.IGNORECASE)

# An escape equals the character it stands for, except where escaping changes how a server reads the URL.
_DELIMITERS = "/?&=;+"
_PLAIN = frozenset(map(chr, range(0x21, 0x7F))) - frozenset(_DELIMITERS + "%#*$")
_RESPELT = re.compile(r"%[0-9A-Fa-f]{2}|[%#*$]|[^!-~]")


class _Rule(NamedTuple):
    """Rules compare by precedence: the longer pattern wins, and Allow wins a tie."""

    length: int
    allows: bool
    pieces: tuple[str, ...]  # The pieces are the literal text between wildcards.
    anchored: bool
    written: str

    def matches(self, target: str) -> bool:
        """Taking each piece at its first occurrence is always right, so the target is read once."""
        head, *rest = self.pieces
        if not target.startswith(head):
            return False
        start, end = len(head), len(target)
        if self.anchored:
            if not rest:
                return start == end
            tail = rest.pop()
            if not target.endswith(tail, start):
                return False
            end -= len(tail)
        for piece in rest:
            start = target.find(piece, start, end)
            if start < 0:
                return False
            start += len(piece)
        return True


_NO_RULE = _Rule(0, True, ("",), False, "")


class Robots:
    """What one robots.txt asks of one agent."""

    def __init__(self, rules: Iterable[_Rule] = (), crawl_delay: float = 0.0, sitemaps: tuple[str, ...] = ()) -> None:
        self.crawl_delay = crawl_delay
        self.sitemaps = sitemaps
        self._prefixes: dict[str, _Rule] = {}
        self._exact: dict[str, _Rule] = {}
        wildcards = []
        for rule in sorted(set(rules)):
            if len(rule.pieces) > 1:
                wildcards.append(rule)
            else:
                (self._exact if rule.anchored else self._prefixes)[rule.pieces[0]] = rule
        self._prefix_lengths = sorted({len(prefix) for prefix in self._prefixes})
        self._by_ngram = _by_rarest_ngram(wildcards) if len(wildcards) > _FEW_WILDCARDS else {"": wildcards}
        self._always_tried = self._by_ngram.pop("", [])

    def refusal(self, target: str) -> str | None:
        """Return the rule that forbids this path and query, as one printable line, or None if it may be fetched."""
        target = _canonical(target)
        best = self._exact.get(target, _NO_RULE)
        for length in self._prefix_lengths:
            if length > len(target):
                break
            if (rule := self._prefixes.get(target[:length])) and rule > best:
                best = rule
        for rule in self._wildcards_for(target):
            if rule > best and rule.matches(target):
                best = rule
        return None if best.allows or target == "/robots.txt" else _shown(best.written)

    def masquerade_agent(self, target: str) -> str | None:
        """Return the agent to pose as when asking for this, if any."""
        return None

    def _wildcards_for(self, target: str) -> list[_Rule]:
        if not self._by_ngram:
            return self._always_tried
        return self._always_tried + [rule for ngram in set(_ngrams(target)) for rule in self._by_ngram.get(ngram, ())]


@dataclass
class _Group:
    """All that the file says to one agent, in however many places."""

    named: bool = False
    rules: list[_Rule] = field(default_factory=list)
    delay: float = 0.0


def to_text(body: bytes) -> str:
    """Decode a robots.txt to text that any database can store. Bytes that are not UTF-8 become percent escapes.

    A body that reaches MAX_BYTES loses its unfinished last line, since half a rule matches more than the whole.
    """
    head = body[:MAX_BYTES]
    encoding = text_encoding.from_bom(head) or text_encoding.UTF8
    if encoding != text_encoding.UTF8:
        text = text_encoding.decode(head, encoding)
    else:
        text = _UTF8_BOM.sub(b"", head).decode("utf-8", "surrogateescape").translate(_UNDECODED)
    if len(body) >= MAX_BYTES and not body.startswith((b"\n", b"\r"), MAX_BYTES):
        text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
    # This also recovers ASCII that was saved as UTF-16 with no byte-order mark.
    return text.replace("\0", "")


def parse(text: str, agent: str) -> Robots:
    """Return the rules for `agent`, a bare product token: those of the groups that name it, else those for `*`."""
    groups = {agent.lower(): _Group(), "*": _Group()}
    sitemaps: dict[str, None] = {}
    ruled: set[str] = set()
    # Crawl-delay must not end a group (section 2.2.4), yet it is meant only for the agents just above it.
    delayed: set[str] = set()
    has_rules = past_agents = False
    for key, value in _records(text):
        if key == "agent":
            names = groups.keys() & _AGENT.findall(value.lower())
            ruled = names if has_rules else ruled | names
            delayed = names if past_agents else delayed | names
            has_rules = past_agents = False
            for name in names:
                groups[name].named = True
        elif key == "sitemap":
            sitemaps[value] = None
        elif key == "delay":
            past_agents = True
            for name in delayed:
                groups[name].delay = max(groups[name].delay, _seconds(value))
        else:
            has_rules = past_agents = True
            for name in ruled:
                groups[name].rules.extend(_rules(value, allows=key == "allow"))
    group = next((group for group in groups.values() if group.named), _Group())
    return Robots(group.rules, group.delay, tuple(filter(None, sitemaps)))


def agents(text: str) -> dict[str, None]:
    """List the agents that have a group, in order and in lower case."""
    names = (name for key, value in _records(text) if key == "agent" for name in _AGENT.findall(value.lower()))
    return dict.fromkeys(name for name in names if name != "*")


def _records(text: str) -> Iterator[tuple[str | None, str]]:
    for line in text.replace("\r", "\n").split("\n"):
        line = line.partition("#")[0].strip(_BLANK)
        if found := _RECORD.match(line):
            yield found.lastgroup, line[found.end() :].lstrip(_BLANK)


def _seconds(value: str) -> float:
    found = _SECONDS.match(value)
    seconds = float(found[0].replace(",", ".")) if found else 0.0
    return seconds if math.isfinite(seconds) else 0.0


def _rules(written: str, *, allows: bool) -> Iterator[_Rule]:
    pattern = written
    if origin := _ORIGIN.match(written):
        # A URL with no path is usually about another host, such as a staging site, and must not close this one.
        pattern = written[origin.end() :].removeprefix("/")
    if not pattern:
        return
    if not pattern.startswith(("/", "*")):
        pattern = "/" + pattern
    path, mark, query = pattern.partition("?")
    anchored = pattern.endswith("$")
    # By the table in section 2.2.2, a URL inside a rule's query also matches its escaped form.
    for spelling in {pattern, path + mark + query.replace("/", "%2F")}:
        pieces = [_canonical(piece) for piece in spelling.removesuffix("$").split("*")]
        length = len("*".join(pieces)) + (1 if anchored else 0)
        pieces[1:-1] = filter(None, pieces[1:-1])
        yield _Rule(length, allows, tuple(pieces), anchored, written)


def _canonical(text: str) -> str:
    """Give all the ways of escaping the same path one spelling."""
    return _RESPELT.sub(_respell, text)


def _respell(found: re.Match[str]) -> str:
    if len(found[0]) == 1:
        return "".join(f"%{byte:02X}" for byte in found[0].encode("utf-8", "surrogatepass"))
    character = chr(int(found[0][1:], 16))
    return character if character in _PLAIN else found[0].upper()


def _ngrams(text: str) -> list[str]:
    return [text[start : start + _NGRAM] for start in range(len(text) - _NGRAM + 1)]


def _by_rarest_ngram(rules: list[_Rule]) -> dict[str, list[_Rule]]:
    """File each rule under a substring that every target it matches must hold, or under "" if it has none."""
    ngrams = [[ngram for piece in rule.pieces for ngram in _ngrams(piece)] for rule in rules]
    uses = Counter(ngram for of_rule in ngrams for ngram in of_rule)
    index: dict[str, list[_Rule]] = {}
    for rule, of_rule in zip(rules, ngrams, strict=True):
        index.setdefault(min(of_rule, key=uses.__getitem__, default=""), []).append(rule)
    return index


def _shown(written: str) -> str:
    line = f"Disallow: {written[:_MAX_RULE_SHOWN]}"
    if not line.isprintable():
        line = "".join(character if character.isprintable() else _canonical(character) for character in line)
    return line if len(line) <= _MAX_RULE_SHOWN else line[: _MAX_RULE_SHOWN - 3] + "..."


EVERYTHING_ALLOWED = Robots()
