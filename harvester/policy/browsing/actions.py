"""What a page may send once something on it has been clicked. This holds even if a control was not what it seemed."""

from __future__ import annotations

import re
from enum import IntEnum
from urllib.parse import unquote_plus, urlsplit

from harvester.policy.browsing import words

_VERBS = words.ACTIONS_IN_NAMES | {"add", "submit", "send", "save"}
# These parameters name what is to be done, in a query, a form or JSON.
_COMMAND = re.compile(r'(?:^|[&"])(?:action|act|op|cmd|do|task|method|operationName)(?:=|"\s*:\s*")([\w.-]{1,100})')
_MUTATION = re.compile(r'"query"\s*:\s*"(?:\s|\\n){0,100}mutation\b')  # GraphQL


class Caution(IntEnum):
    NONE = 0  # Nothing has been clicked, so the page's requests are its own doing.
    NO_ACTIONS = 1  # Many a list is loaded by POST, so only what is named as an action is refused.
    ONLY_GET = 2


def is_refused(caution: Caution, method: str, url: str, body: bytes = b"") -> bool:
    if not caution:
        return False
    return (caution == Caution.ONLY_GET and method not in ("GET", "HEAD")) or _is_named_as_action(url, body)


def _is_named_as_action(url: str, body: bytes) -> bool:
    parts, content = urlsplit(url), body.decode(errors="replace")
    # A step such as `addItem` is a command, but `why-we-vote-on-sundays` and `vote.json` are names of things.
    steps = (words.of_names(step.removesuffix(".php")) for step in parts.path.split("/") if not _is_file(step))
    if any(len(step) <= 3 and not _VERBS.isdisjoint(step[:1]) for step in steps):
        return True
    commands = (*_COMMAND.findall(unquote_plus(parts.query)), *_COMMAND.findall(content))
    return any(_VERBS.intersection(words.of_names(command)) for command in commands) or bool(_MUTATION.search(content))


def _is_file(step: str) -> bool:
    return "." in step and not step.endswith(".php")
