"""What a page may send once something on it has been pressed.

A press does nothing by itself; only a request can act. So the less is known of the control, the more a request must
show that it only reads. docs/guides/browser.md gives the rule as a table.
"""

from __future__ import annotations

import re
from enum import IntEnum
from itertools import chain
from urllib.parse import urlsplit

from harvester.policy.browsing import fields, words
from harvester.policy.browsing.fields import Field

SCRIPTED = ("xhr", "fetch", "eventsource")  # Chromium gives these types to a script's requests for data.

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_DEEDS = words.ACTIONS_IN_NAMES | {"pay", "rsvp"}
_VERBS = _DEEDS | {"add", "submit", "send", "save", "toggle", "mutation"}  # Consent is stored under these too.
# A GET of these reads a list, but a POST adds to it.
_MADE_BY_POST = _DEEDS | {"order", "payment", "subscription", "donation", "bid", "booking", "bookmark", "rating"}
_NO_CONSENT = _MADE_BY_POST | {"offer", "newsletter"}  # A box that asks for one of these may pass for a banner.
# These fields say what is to be done.
_COMMANDS = ("action", "act", "op", "cmd", "do", "task", "method", "_method", "operationName", "__EVENTTARGET")
_KINDS = ("type", "intent", "reaction")
_MAX_NAME_WORDS = 3
_GRAPHQL = re.compile(r"(?:\s|#[^\n]*\n)*(?:(?:query|mutation|subscription|fragment)\b[^{]*)?\{\s*[a-zA-Z_.#]")
_OF_GRAPHQL = {"query", "variables", "operationName", "extensions"}
_WRITING = re.compile(r"\b(?:mutation|subscription)\b")
_FILE = re.compile(r"[^?]*\.(?:m?js|css|png|jpe?g|gif|webp|avif|svg|ico|woff2?|ttf|otf)(?:\?(?:v|ver)=[\w.]*)?")


class Caution(IntEnum):
    """What is known of the control that was pressed last."""

    NONE = 0  # Nothing has been pressed, so the page's requests are its own doing.
    CONSENT = 1  # The page may save the answer, but not pay or subscribe.
    STEP = 2  # An operator has chosen it.
    SAYS_MORE = 3  # It says that it loads more of a list.
    OPENS = 4  # It is a tab, or a player's play button.
    SHOWS = 5  # Its state or its label says that it shows something.
    LIKELY = 6  # It probably shows something. Under a login, no control is trusted further.
    UNKNOWN = 7  # Only its place speaks for it.
    ROUTE = 8  # Nothing speaks for it. It is pressed to see which route it pushes.


class Gate:
    """Judges the requests of one load of a page, and remembers those that the page has sent by itself."""

    def __init__(self) -> None:
        self.caution = Caution.NONE
        self._own: set[object] = set()
        self._of_steps: set[object] = set()

    def admits(self, method: str, url: str, body: bytes, kind: str) -> bool:
        """`kind` is Chromium's type of resource, in lower case."""
        caution = self.caution
        is_file = method == "GET" and kind not in SCRIPTED and bool(_FILE.fullmatch(url))
        if is_file or caution == Caution.ROUTE:
            return is_file and (caution != Caution.ROUTE or kind in ("script", "stylesheet"))
        place, found = fields.of_request(url, body)
        # The requests for each part of one list differ only in their paging.
        rest = frozenset(field for field in found if not field.is_paging)
        if (method, place, rest) in self._own or _is_graphql_query(body):
            return True
        if caution and is_named_as_action(method, url, body, caution == Caution.CONSENT):
            return False
        # An operator's step vouches for its control, whatever the values that it sends.
        form = (
            method,
            place,
            frozenset(field if field.name in (*_COMMANDS, "sha256Hash") else field.name for field in rest),
        )
        if caution <= Caution.STEP:
            self._own.add((method, place, rest))
            self._of_steps |= {form} if caution == Caution.STEP else set()
            return True
        if form in self._of_steps:
            return True
        has_paging = any(field.is_paging and field.value for field in found)
        if method in _SAFE_METHODS:
            # An action may say that it was done on the first page, and it names the thing that it is done to.
            is_further = any(field.is_paging and field.value not in ("", "0", "1") for field in found)
            is_of_list = not rest or (is_further and not any(field.is_identifier for field in rest))
            return caution < Caution.UNKNOWN or (has_paging and is_of_list)
        is_read = _is_named_as_read(url, found)
        # A limit alone may be that of anything, such as a credit.
        has_position = any(field.is_paging and field.value and "limit" not in field.name.lower() for field in found)
        enough = {
            Caution.SAYS_MORE: is_read or has_position,
            Caution.OPENS: is_read,
            Caution.SHOWS: is_read and has_paging,
        }
        return kind in SCRIPTED and enough.get(caution, False)


def is_named_as_action(method: str, url: str, body: bytes = b"", may_save: bool = False) -> bool:
    """With `may_save`, only what buys, votes, subscribes and the like counts."""
    found, steps = fields.of_request(url, body)[1], _steps(url)
    # A step such as `addItem` is a command, but `why-we-vote-on-sundays` is the name of a thing.
    # A verb may be written in two words, as `sign-out` is.
    commands = _said(found, _COMMANDS)
    verbs = [*(step[0] for step in steps), *commands, *("".join(name[:2]) for name in (*steps, commands))]
    if not (_DEEDS if may_save else _VERBS).isdisjoint(verbs):
        return True
    named = [] if method in _SAFE_METHODS else [*chain(*steps), *_said(found, _KINDS)]
    made = _NO_CONSENT if may_save else _MADE_BY_POST
    is_search = bool(steps) and steps[-1] == ["search"]
    if not is_search and any(word.removesuffix("s") in made for word in named):
        return True
    documents = (field.value for field in found if field.name in ("query", "") and _GRAPHQL.match(field.value))
    return not may_save and (any(map(_WRITING.search, documents)) or any(map(_is_named_as_deed, found)))


def _is_named_as_deed(field: Field) -> bool:
    """Whether a field's name is the verb and its value the thing, as in `?add-to-cart=12` and `?delete=7`."""
    said = words.of_names(field.name)
    return field.value.isdigit() and field.value != "0" and (said[:2] == ["add", "to"] or "".join(said) in _DEEDS)


def is_report(url: str, body: bytes, referrer: str) -> bool:
    """Whether a request with a body looks like a site's own analytics. It is named so, or says where the reader is."""
    found = fields.of_request(url, body)[1]
    if not body or any(field.is_paging and field.value for field in found) or _is_named_as_read(url, found):
        return False
    names = [*chain(*_steps(url)), *(word for field in found for word in words.of_names(field.name)[:1])]
    return not words.REPORTING.isdisjoint(names) or (bool(referrer) and any(field.value == referrer for field in found))


def _is_named_as_read(url: str, found: list[Field]) -> bool:
    """A path ends in what it does: /search/7/pin is no search."""
    return not words.READING.isdisjoint([*chain(*_steps(url)[-1:]), *_said(found, _COMMANDS)])


def _is_graphql_query(body: bytes) -> bool:
    """A persisted query does not count, since only the server knows what its hash stands for."""
    sent = fields.parsed(body.decode(errors="replace"))
    for operation in sent if sent and isinstance(sent, list) else [sent]:
        document = operation.get("query") if isinstance(operation, dict) and operation.keys() <= _OF_GRAPHQL else None
        if not (isinstance(document, str) and _GRAPHQL.match(document)) or _WRITING.search(document):
            return False
    return True


def _steps(url: str) -> list[list[str]]:
    """Return the words of each short step of the path. A file such as `vote.json` is a thing, and is left out."""
    steps = (step.removesuffix(".php") for step in urlsplit(url).path.split("/"))
    return [said for step in steps if "." not in step and 0 < len(said := words.of_names(step)) <= _MAX_NAME_WORDS]


def _said(found: list[Field], names: tuple[str, ...]) -> list[str]:
    return words.of_names(" ".join(field.value[:100] for field in found if field.name in names))
