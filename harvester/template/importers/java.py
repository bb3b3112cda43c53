"""Java's regular expressions, put into the syntax of `urls.patterns`.

What they are matched against is always one line of ASCII. That makes it possible to work out any character class in
full, however it is nested or intersected, and lets several flags be dropped.
"""

from __future__ import annotations

import functools
import re
import string
import unicodedata

from harvester.urls.patterns import Patterns

Letters = frozenset[str]

_ASCII = frozenset(map(chr, range(128)))
_NOTHING = r"[^\x00-\x7f]"
_MAX_NESTING = 50
_SHORT_CLASSES = {
    "d": string.digits,
    "w": string.ascii_letters + string.digits + "_",
    "s": string.whitespace,
    "h": " \t",
    "v": "\n\v\f\r",
}
_NAMED_CLASSES = {
    name: letters
    for names, letters in (
        ("lower lowercase", string.ascii_lowercase),
        ("upper uppercase", string.ascii_uppercase),
        ("alpha alphabetic letter latin", string.ascii_letters),
        ("digit", string.digits),
        ("alnum letterordigit", string.ascii_letters + string.digits),
        ("punct", string.punctuation),
        ("graph", string.ascii_letters + string.digits + string.punctuation),
        ("print", string.ascii_letters + string.digits + string.punctuation + " "),
        ("blank", " \t"),
        ("space whitespace white_space", string.whitespace),
        ("cntrl control", "".join(map(chr, (*range(32), 127)))),
        ("xdigit hex_digit", string.hexdigits),
        ("ascii basiclatin basic_latin", "".join(_ASCII)),
    )
    for name in names.split()
}
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "a": "\a", "e": "\x1b"}
_ANCHORS = {"A": "^", "G": "^", "Z": "$", "z": "$", "b": r"\b", "B": r"\B", "R": r"[\n-\r]", "X": "."}
_CODE = re.compile(r"0([0-3]?[0-7]{1,2})|x([0-9a-fA-F]{2})|x\{([0-9a-fA-F]{1,6})\}|u([0-9a-fA-F]{4})|c(.)")
_GROUP = re.compile(r"\?(?:(<?[=!]|>)|<([a-zA-Z][a-zA-Z0-9]*)>|([idmsuxU]*)(?:-([idmsuxU]*))?([:)]))")
_COUNT = re.compile(r"\d+(?:,\d*)?\}")
_QUOTED = re.compile(r"\\Q(.*?)(?:\\E|\Z)|(\\.)", re.DOTALL)


@functools.lru_cache(maxsize=20_000)
def translate(pattern: str) -> str:
    """Translate a pattern. Raises ValueError if Java would refuse it, or if it has no equivalent."""
    unquoted = _QUOTED.sub(lambda found: found[2] or "".join(map(_literal, found[1])), pattern)
    translated = _Translator(unquoted).run()
    Patterns([translated])
    return translated


class _Translator:
    """Reads a Java pattern from left to right, and writes each piece in our syntax."""

    def __init__(self, pattern: str) -> None:
        self._text, self._at = pattern, 0
        self._is_spaced = [False]  # This says for each open group whether (?x) holds.
        self._groups = 0

    def run(self) -> str:
        pieces = []
        while letter := self._next():
            pieces.append(self._piece(letter))
        if len(self._is_spaced) > 1:
            raise ValueError("a ( is not closed")
        return "".join(pieces)

    def _next(self, skip_space: bool = True) -> str:
        if skip_space and self._is_spaced[-1]:
            self._take(re.compile(r"(?:\s|#.*)+"))
        self._at += 1
        return self._text[self._at - 1 : self._at]

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self._text, self._at)
        self._at = found.end() if found else self._at
        return found

    def _piece(self, letter: str) -> str:
        match letter:
            case "\\":
                return self._escape()
            case "[":
                is_negated, members = self._class(0)
                return _spelt(members, is_negated)
            case "(":
                return self._group()
            case ")":
                if len(self._is_spaced) == 1:
                    raise ValueError("a ) closes nothing")
                self._is_spaced.pop()
                return letter
            case "{":
                if not (count := self._take(_COUNT)):
                    raise ValueError("a { must begin a count, or be escaped")
                return "{" + count[0]
        return letter if letter in ".*+?|^$" else _literal(letter)

    def _group(self) -> str:
        self._is_spaced.append(self._is_spaced[-1])
        if not (found := self._take(_GROUP)):
            if self._text.startswith("?", self._at):
                raise ValueError("(? begins no group that Java knows")
            self._groups += 1
            return "("
        look, name, on, off, end = found.groups("")
        if name:
            self._groups += 1
            return f"(?P<{name}>"
        if look:
            return f"(?{look}"
        if end == ")":
            self._is_spaced.pop()
            if self._text.startswith(("*", "+", "?", "{"), self._at):
                raise ValueError("flags cannot be repeated")
        if "x" in on + off:
            self._is_spaced[-1] = "x" not in off
        flag = "-i" if "i" in off else "i" if "i" in on else ""
        return f"(?{flag}{end}" if flag or end == ":" else ""

    def _escape(self) -> str:
        if found := self._take(re.compile(r"[1-9]")):
            number = found[0]
            # A further digit belongs to the reference only if there are that many groups.
            while (digit := self._text[self._at : self._at + 1]).isdigit() and int(number + digit) <= self._groups:
                number, self._at = number + digit, self._at + 1
            return rf"\g<{number}>"
        if found := self._take(re.compile(r"k<(\w+)>")):
            return f"(?P={found[1]})"
        if found := self._take(re.compile("[AGZzbBRX]")):
            return _ANCHORS[found[0]]
        if found := self._take(re.compile("[dDwW]")):
            return "\\" + found[0]
        is_negated, escaped = self._text.startswith("P", self._at), self._escaped()
        if isinstance(escaped, str):
            return _literal(escaped)
        # The two spellings differ when case is ignored.
        return _spelt(_ASCII - escaped, True) if is_negated else _spelt(escaped)

    def _escaped(self) -> str | Letters:
        """Read an escape that may also stand in a class, and return its character or its set of characters."""
        if code := self._take(_CODE):
            number = (
                int(code[1], 8) if code[1] else ord(code[5]) ^ 64 if code[5] else int(code[code.lastindex or 0], 16)
            )
            return chr(min(number, 0x10FFFF))
        if named := self._take(re.compile(r"([pP])(?:\{([^}]*)\}|([A-Z]))")):
            members = _named_class(named[2] or named[3] or "")
            return members if named[1] == "p" else _ASCII - members
        letter = self._next(skip_space=False)
        if letter.lower() in _SHORT_CLASSES:
            members = frozenset(_SHORT_CLASSES[letter.lower()])
            return members if letter.islower() else _ASCII - members
        if letter in _CONTROLS:
            return _CONTROLS[letter]
        if not letter or (letter.isascii() and letter.isalnum()):
            raise ValueError(f"\\{letter} is not an escape that Java knows" if letter else "it ends in a backslash")
        return letter

    def _class(self, depth: int) -> tuple[bool, Letters]:
        if depth > _MAX_NESTING:
            raise ValueError("its classes are nested too deeply")
        is_negated = bool(self._take(re.compile(r"\^")))
        allowed, members, is_first = _ASCII, None, True
        while (letter := self._next()) != "]" or is_first:
            is_first = False
            if not letter:
                raise ValueError("a [ is not closed")
            if letter == "&" and self._take(re.compile("&")):
                if members is None or self._text.startswith("]", self._at):
                    raise ValueError("&& needs a class on both sides")
                allowed, members = allowed & members, None
                continue
            if letter == "[":
                is_inner_negated, more = self._class(depth + 1)
                more = _ASCII - more if is_inner_negated else more
            else:
                more = self._range(self._escaped() if letter == "\\" else letter)
            members = more if members is None else members | more
        return is_negated, allowed if members is None else allowed & members

    def _range(self, first: str | Letters) -> Letters:
        if not isinstance(first, str):
            return first
        last: str | Letters = first
        if self._take(re.compile(r"-(?=[^\[\]])")):
            letter = self._next()
            last = self._escaped() if letter == "\\" else letter
        if not isinstance(last, str) or last < first:
            raise ValueError("a range of characters runs backwards, or ends in a class")
        return frozenset(letter for letter in _ASCII if first <= letter <= last)


def _named_class(name: str) -> Letters:
    bare = re.sub(r"^(?:Is|In|java|\w+=)", "", name)
    if bare.lower() in _NAMED_CLASSES:
        return frozenset(_NAMED_CLASSES[bare.lower()])
    if re.fullmatch(r"[LMNPSZC][a-z]?", bare):
        return frozenset(letter for letter in _ASCII if unicodedata.category(letter).startswith(bare))
    raise ValueError(f"the class \\p{{{name}}} is not known")


def _literal(letter: str) -> str:
    if letter in "\\.*+?|^$()[]{}# ":
        return "\\" + letter if letter != " " else r"\x20"
    return _NOTHING if not letter.isascii() else letter if letter.isprintable() else rf"\x{ord(letter):02x}"


def _spelt(members: Letters, is_negated: bool = False) -> str:
    def spell(code: int) -> str:
        letter = chr(code)
        return rf"\x{code:02x}" if not letter.isprintable() else "\\" + letter if letter in "\\[]^-&|~:" else letter

    if not members:
        return "." if is_negated else _NOTHING
    runs: list[list[int]] = []
    for code in sorted(map(ord, members)):
        if runs and runs[-1][-1] == code - 1:
            runs[-1].append(code)
        else:
            runs.append([code])
    body = "".join(f"{spell(run[0])}-{spell(run[-1])}" if len(run) > 3 else "".join(map(spell, run)) for run in runs)
    return f"[^{body}]" if is_negated else f"[{body}]"
