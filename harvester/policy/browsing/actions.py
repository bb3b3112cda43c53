"""What a page may send once something on it has been clicked. This holds even if a control was not what it seemed."""

from __future__ import annotations

import re
from collections.abc import Collection
from enum import IntEnum
from itertools import chain
from urllib.parse import unquote_plus, urlsplit

from harvester.policy.browsing import words

_DEEDS = words.ACTIONS_IN_NAMES | {"pay"}
_VERBS = _DEEDS | {"add", "submit", "send", "save"}  # Consent is stored under these too.
# A GET of these reads a list, but a POST adds to it.
_MADE_BY_POST = _DEEDS | {"order", "payment", "subscription", "donation", "bid", "booking", "bookmark", "rating"}
# These parameters name what is to be done, in a query, a form or JSON.
_COMMAND = re.compile(
    r'(?:^|[&"])(?:action|act|op|cmd|do|task|method|operationName|__EVENTTARGET)(?:=|"\s*:\s*")([\w.-]{1,100})'
)
_KIND = re.compile(r'(?:^|[&"])(?:type|intent|reaction)(?:=|"\s*:\s*")([\w.-]{1,100})')
_LONGEST_NAME = 3  # in words
_MUTATION = re.compile(r'(?:^|\}|"query"\s*:\s*")(?:\s|\\n){0,100}mutation\b')  # GraphQL
_QUERY = re.compile(r'(?:^|"query"\s*:\s*")(?:\s|\\n){0,100}(?:query\b|fragment\b|\{(?:\s|\\n){0,100}[a-zA-Z_])')
# A field and the start of its value, in a query, a form, JSON or a multipart body.
_FIELD = re.compile(r'(?:^|[&"])([\w.\[\]$-]{1,100})(?:=|\\?"\s{0,9}:\s{0,9}(?:\\?")?|"\r\n\r\n)(\d?)')
_READ_OF_BODY = 100_000  # characters
_READING = frozenset(
    words.of_text("get load loadmore more next fetch list listing search query queries find filter browse feed tab")
    + words.of_text("results page paging pager paginate pagination")
)
# These say which part of a list is wanted: the first by a number, and the others by any value.
_POSITIONS = frozenset(words.of_text("page paged pagenum pagenumber pageno pg offset skip start from limit"))
_CURSORS = re.compile(r"cursor|continuation|^after$|^before$|(?:page|next)token|(?:last|max|since|after|before)id")


class Caution(IntEnum):
    NONE = 0  # Nothing has been clicked, so the page's requests are its own doing.
    CONSENT = 1  # The page may save the answer, but not pay or subscribe.
    NO_ACTIONS = 2  # An operator has chosen the control, so only what is named as an action is refused.
    ONLY_READS = 3  # Many a list is loaded by POST, which must then show that it only reads.
    ONLY_GET = 4


def is_refused(caution: Caution, method: str, url: str, body: bytes = b"", unprompted: Collection[str] = ()) -> bool:
    """`unprompted` has the `shape` of each POST that the page has sent before we chose anything to click."""
    if not caution:
        return False
    is_reading = method in ("GET", "HEAD")
    if caution == Caution.ONLY_GET and not is_reading:
        return True
    parts, content = urlsplit(url), body.decode(errors="replace")
    # A step such as `addItem` is a command, but `why-we-vote-on-sundays` and `vote.json` are names of things.
    steps = [words.of_names(step.removesuffix(".php")) for step in parts.path.split("/") if not _is_file(step)]
    steps = [step for step in steps if 0 < len(step) <= _LONGEST_NAME]
    commands = words.of_names(" ".join(_COMMAND.findall(f"{unquote_plus(parts.query)}&{content}")))
    if not (_DEEDS if caution == Caution.CONSENT else _VERBS).isdisjoint([*(step[0] for step in steps), *commands]):
        return True
    if is_reading or caution == Caution.CONSENT:
        return False
    named = [*chain(*steps), *words.of_names(" ".join(_KIND.findall(content)))]
    if any(word.removesuffix("s") in _MADE_BY_POST for word in named) or _MUTATION.search(content):
        return True
    if caution == Caution.NO_ACTIONS or method == "OPTIONS" or shape(url, body) in unprompted:
        return False
    # A path ends in what it does: /search/7/pin is no search.
    is_named_as_read = not _READING.isdisjoint([*chain(*steps[-1:]), *commands])
    return not (is_named_as_read or _QUERY.search(content) or _asks_for_part(_fields_of(url, body)))


def shape(url: str, body: bytes) -> str:
    """Return what the requests for each part of one list have in common: their path, commands and fields' names."""
    fields = _fields_of(url, body)
    names = sorted({name for name, _ in _FIELD.findall(fields)})
    return " ".join([url.partition("?")[0], *_COMMAND.findall(fields), *_KIND.findall(fields), *names])


def _fields_of(url: str, body: bytes) -> str:
    return unquote_plus(f"{urlsplit(url).query}&{body[:_READ_OF_BODY].decode(errors='replace')}")


def _asks_for_part(fields: str) -> bool:
    for name, digit in _FIELD.findall(fields):
        parts = words.of_names(name)
        if _CURSORS.search("".join(parts)) or (digit and "id" not in parts and not _POSITIONS.isdisjoint(parts)):
            return True
    return False


def _is_file(step: str) -> bool:
    return "." in step and not step.endswith(".php")
