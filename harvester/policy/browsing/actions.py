"""What a page may send once something on it has been clicked. This holds even if a control was not what it seemed."""

from __future__ import annotations

import re
from enum import IntEnum
from itertools import chain
from urllib.parse import unquote_plus, urlsplit

from harvester.policy.browsing import words

_DEEDS = words.ACTIONS_IN_NAMES | {"pay"}
_VERBS = _DEEDS | {"add", "submit", "send", "save"}  # Consent is stored under these too.
# A GET of these reads a list, but a POST adds to it.
_MADE_BY_POST = _DEEDS | {"order", "payment", "subscription", "donation", "bid", "booking", "bookmark", "rating"}
# These parameters name what is to be done, in a query, a form or JSON.
_COMMAND = re.compile(r'(?:^|[&"])(?:action|act|op|cmd|do|task|method|operationName)(?:=|"\s*:\s*")([\w.-]{1,100})')
_KIND = re.compile(r'(?:^|[&"])(?:type|intent|reaction)(?:=|"\s*:\s*")([\w.-]{1,100})')
_LONGEST_NAME = 3  # in words
_MUTATION = re.compile(r'"query"\s*:\s*"(?:\s|\\n){0,100}mutation\b')  # GraphQL


class Caution(IntEnum):
    NONE = 0  # Nothing has been clicked, so the page's requests are its own doing.
    CONSENT = 1  # The page may save the answer, but not pay or subscribe.
    NO_ACTIONS = 2  # Many a list is loaded by POST, so only what is named as an action is refused.
    ONLY_GET = 3


def is_refused(caution: Caution, method: str, url: str, body: bytes = b"") -> bool:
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
    return any(word.removesuffix("s") in _MADE_BY_POST for word in named) or bool(_MUTATION.search(content))


def _is_file(step: str) -> bool:
    return "." in step and not step.endswith(".php")
