"""Finds the addresses in a line or a cell, among quotes, notes and other addresses."""

from __future__ import annotations

import re
from collections.abc import Iterator

from harvester import lazy_re
from harvester.seeds import addresses
from harvester.seeds.results import ParsedItem, Remark, RowFault, Seed

_ONE_CLEAN_ADDRESS = lazy_re.compile(
    r"(?:https?://)?\w[\w.:-]*+(?<![.:])(?:/[\w./%?=&~+#:-]*+(?<![.:]))?", re.IGNORECASE
)
_MAY_HOLD_URL = lazy_re.compile(r"[.。][^\W\d_]{2}|://|::|\d\.\d+\.\d+\.\d|localhost", re.IGNORECASE)
_EMAIL = lazy_re.compile(r"[\w.+-]++@[\w.-]++")
# Joiners are part of the spelling in Persian and Indic scripts, so they stay between such letters.
_INVISIBLE = lazy_re.compile(
    r"[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]"
    r"|(?<![\u0600-\u0dff])[\u200c\u200d]|[\u200c\u200d](?![\u0600-\u0dff])"
)
_ODD_SPACE = lazy_re.compile(r"[^\S\t\n ]")
_GAP_IN_SCHEME = lazy_re.compile(r"\b(https?|ftp) ?: ?// ?(?!https?:)", re.IGNORECASE)
_COMMENT = lazy_re.compile(r"(?:^|\s)(?:#|//(?:\s|$))")
_WORD = lazy_re.compile(r"[^\s<>]+")
_NEXT_URL = lazy_re.compile(
    r"""[,;|]["']?(?=https?://|ftp://|www\.)|\]\((?=https?://|ftp://)|^(?:href=|url[:=])(?=.)""", re.IGNORECASE
)
_UP_TO_PATH = lazy_re.compile(r"(?:(?:\w+://)?[\w.%-]*:(?!//|\d+[,;|])[^/]*@|\w+://)?([^/?#]*)")
_SEPARATOR = lazy_re.compile(r"[,;|，；、]")
_BULLET = lazy_re.compile(r"[-*•·–—]|\(?\d{1,7}[.):]?")
_EXPLICIT = lazy_re.compile(r"\w+:?//|https?:|www\.", re.IGNORECASE)
_QUOTED_WITH_SPACES = lazy_re.compile(
    r'["<“]((?:https?|ftp)://[^\s/]++/[^\s"<>]++(?<![/,;]) [\w /-]++)[">”]', re.IGNORECASE
)
_FORMULA = lazy_re.compile(r'=HYPERLINK\("([^"]++)"[,;)]', re.IGNORECASE)
_OPEN_PATH = lazy_re.compile(r"[^/]/[^/]")
_OPENERS = "\"'`“”„‘’«»([{*•"
_CLOSERS = {'"': '"', "'": "'", "`": "`", "(": ")", "[": "]", "{": "}", "*": "*"}
_TRAILERS = '"“”‘’«»,;|，；、。'
_MAX_WORDS_IN_PATH = 12


def read_argument(value: str) -> list[ParsedItem]:
    """Read a command-line argument as one seed, whatever it holds: the shell has already said where it ends."""
    text = _visible(value)
    if len(text) > 1 and text[0] in "<\"'“‘«" and text[-1] in ">\"'”’»":
        text = text[1:-1].strip()
    if not text:
        return [RowFault(value, "is not a URL: it is empty")]
    if "\n" in text or any(_EXPLICIT.match(word) for word in text.split()[1:]):
        return [RowFault(text, "is not one URL: give each as an argument of its own")]
    return addresses.read(text, deliberate=True)


def read(text: str) -> list[ParsedItem]:
    """Return all that a line or cell holds. An empty list means that it is blank or a comment."""
    if seed := addresses.ordinary(text):
        return [seed]
    if _ONE_CLEAN_ADDRESS.fullmatch(text):
        return addresses.read(text)
    return [item for line in _visible(text).split("\n") for item in _read_line(line)]


def seeds_in(text: str) -> list[Seed]:
    """Return only the seeds. This is quick for text that has none."""
    if not _MAY_HOLD_URL.search(text) or _EMAIL.fullmatch(text):
        return []
    return [item for item in read(text) if isinstance(item, Seed)]


def is_blank(text: str) -> bool:
    """Tell whether there is nothing to read but spaces or a ruler."""
    return not any(map(str.isalnum, text))


def _visible(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text.strip()
    return _ODD_SPACE.sub(" ", _INVISIBLE.sub("", text)).strip()


def _read_line(line: str) -> list[ParsedItem]:
    line = line.strip()
    if comment := _COMMENT.search(line):
        line = line[: comment.start()].rstrip()
    if not line.strip('"'):
        return []
    if line[0] in "+-" and line[1:2].isalpha() and "." in line:
        return [RowFault(line, "is a Heritrix scope rule, not a seed: it works only on a line of its own")]
    if quoted := _QUOTED_WITH_SPACES.fullmatch(line) or _FORMULA.match(line):
        line = quoted[1].strip().replace(" ", "%20")
    items: list[ParsedItem] = []
    mentions: list[ParsedItem] = []
    prose: list[str] = []
    pieces = list(_pieces(_GAP_IN_SCHEME.sub(r"\1://", line)))
    for number, piece in enumerate(pieces):
        address = _unwrapped(piece)
        if not address or (_BULLET.fullmatch(piece) and len(pieces) > 1):
            continue
        found = addresses.read(address)
        explicit = _EXPLICIT.match(address)
        if isinstance(found[0], RowFault):
            if explicit or len(pieces) == 1:
                items += found
            else:
                prose.append(piece)
        elif explicit or not prose or pieces[number - 1].endswith((":", "-", "–")):
            items += found
            if " " in address and isinstance(found[0], Seed):
                items.append(Remark("took the spaces for part of the URL", found[0].url))
        else:
            prose.append(piece)
            mentions.append(RowFault(address, "stands among other words: put it first, or put http:// before it"))
    if not items:
        return [RowFault(line, "is not a URL: it has spaces" if " " in line else "is not a URL: it has no host name")]
    if prose and isinstance(items[0], Seed):
        # The words themselves are not shown, since people note passwords beside URLs.
        items.append(Remark("ignored the words beside the URL", items[0].url))
    return items + mentions


def _pieces(line: str) -> Iterator[str]:
    """Yield the words of a line, with addresses that touch taken apart and a path that has spaces put together."""
    for run in re.split(r"\t|  +", line):
        words = [piece for word in _WORD.findall(run) for piece in _split_word(word)]
        start = 0
        while start < len(words):
            end = start + 1 + _rest_of_path(words[start], words[start + 1 : start + _MAX_WORDS_IN_PATH])
            yield " ".join(words[start:end])
            start = end


def _split_word(word: str) -> Iterator[str]:
    # A list of URLs in a query belongs to the URL that carries it.
    for part in [word] if "=http" in word[5:] else _NEXT_URL.split(word):
        found = _UP_TO_PATH.match(part)
        assert found  # Every part of the pattern is optional.
        first, *others = _SEPARATOR.split(found[1])
        # www,a.test is a slip of the finger, not two hosts.
        if others and first.lower() != "www":
            yield from filter(None, [part[: found.start(1)] + first, *others[:-1], others[-1] + part[found.end() :]])
        elif part:
            yield part


def _rest_of_path(word: str, following: list[str]) -> int:
    """Count the words that continue an unfinished path, up to one that ends in a file name or reads as a path."""
    if not following or word[-1] in "/\"')" + _TRAILERS or not _OPEN_PATH.search(word):
        return 0
    if addresses.FILE_EXTENSION.search(word) or not seeds_in(word):
        return 0
    taken, aside = 0, False
    for count, after in enumerate(following, 1):
        after = _unwrapped(after)
        if _EXPLICIT.match(after) or seeds_in(after):
            break
        if addresses.FILE_EXTENSION.search(after.partition("?")[0]):
            return count
        aside = aside or not following[count - 1][0].isalnum()
        if not aside and re.search(r"[^\W\d]/|/[^\W\d]|/$|[?&]\w+=", after):
            taken = count
    return taken


def _unwrapped(piece: str) -> str:
    """Strip the quotes, brackets and punctuation around an address. Brackets that pair up inside it stay."""
    start = len(piece) - len(piece.lstrip(_OPENERS))
    if start and piece[start - 1] == "[" and re.match(r"[0-9a-fA-F.]*:[0-9a-fA-F:.]*\]", piece[start:]):
        start -= 1
    text = piece[start:]
    trailers = _TRAILERS + "".join(_CLOSERS.get(opener, "") for opener in set(piece[:start]) - set("(["))
    trailers += "".join(close for opener, close in ("()", "[]") if text.count(close) > text.count(opener))
    if text.endswith(".") and text[-2:-1] in trailers + "/":
        text = text[:-1]
    stripped = text.rstrip(trailers)
    if ")" in trailers and stripped.count("(") > stripped.count(")"):
        stripped += ")"
    # A full stop may end a path, as in /wiki/Apple_Inc., but after a host it ends the sentence.
    return stripped if "/" in stripped.replace("//", "", 1) else stripped.rstrip(".:!?")
