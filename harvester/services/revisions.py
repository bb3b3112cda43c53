"""Revisions, by which a change is refused if what it changes is no longer as the caller saw it.

A revision is a digest of what is stored, so no table keeps one, and a harvest's firing does not make a form stale.
"""

import contextlib
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from harvester.errors import InputError
from harvester.formatting import one_line
from harvester.services.caller import Caller
from harvester.template import trees

ABSENT = "none"  # This is the revision of a thing that does not exist, which a form that adds one carries.

_LINES_AUDITED = 5


class State(NamedTuple):
    lines: Sequence[str]  # They describe the thing to whoever may change it, one fact on each line.
    unshown: object = None  # It is part of the revision, but is never shown: a password's hash, for example.


class Subject(NamedTuple):
    """Something that can be edited."""

    title: str
    read: Callable[[], State | None]

    def revision(self) -> str:
        """Return the revision. Call this before reading what is shown, so that a change in between counts as unseen."""
        return revision_of(self.read())


class Stale(InputError):
    """The caller has not seen what the change would replace. Nothing was changed."""

    def __init__(self, title: str, is_taken: bool, stored: State | None, wanted: State | None) -> None:
        happened = "exists already" if is_taken else "has changed since you read it" if stored else "does not exist"
        super().__init__(f"{title} {happened}, so nothing was saved")
        self.title, self.is_taken, self.revision = title, is_taken, revision_of(stored)
        self.lost, self.gained = only_in(stored, wanted), only_in(wanted, stored)


@contextlib.contextmanager
def editing(caller: Caller, subject: Subject) -> Iterator[None]:
    """Make the block one transaction, which is undone if the caller expected another revision of the subject.

    A stale change is carried out before it is undone, since that is how to learn exactly what it would have replaced.
    """
    with caller.database.editing():
        if caller.expected_revisions is None:
            yield
            return
        stored = subject.read()
        yield
        if revision_of(stored) not in caller.expected_revisions and not (stored and "*" in caller.expected_revisions):
            raise Stale(subject.title, caller.expected_revisions == [ABSENT], stored, subject.read())


@contextlib.contextmanager
def audited(caller: Caller, subject: Subject) -> Iterator[Callable[[str], None]]:
    """As `editing`, and give the block the subject's `auditor`, to call when it has made its change."""
    with editing(caller, subject):
        yield auditor(caller, subject)


def auditor(caller: Caller, subject: Subject) -> Callable[[str], None]:
    """Return a function like `caller.did`, whose entry also says how the subject has changed since now."""
    before = subject.read()

    def did(text: str) -> None:
        after = subject.read() if before else None  # Something new has nothing to be compared with.
        changes = changes_in_words(only_in(before, after), only_in(after, before))
        caller.did(f"{text} ({changes})" if changes else text)

    return did


def changes_in_words(lost: list[str], gained: list[str]) -> str:
    """Say which values have changed, and which other lines were removed or added."""
    old, new = _single_values(lost), _single_values(gained)
    changed = {key: f"{key} from {one_line(old[key], 80)} to {one_line(new[key], 80)}" for key in old if key in new}
    parts = [_first_of([*changed.values()], longest=240)]
    for verb, lines in (("removed", lost), ("added", gained)):
        if others := [line for line in lines if line.partition(": ")[0] not in changed]:
            parts.append(f"{verb} {_first_of(others)}")
    return "; ".join(filter(None, parts))


def _single_values(lines: list[str]) -> dict[str, str]:
    """Return the value of each key that has only one line, and so is not a list."""
    pairs = [line.partition(": ") for line in lines]
    counts = Counter(key for key, _, _ in pairs)
    return {key: value for key, _, value in pairs if value and counts[key] == 1}


def as_lines(tree: trees.Tree) -> list[str]:
    """Describe a tree with a line for each key, or for each item of a key's list. Empty values get no line."""
    lines = []
    for key, value in trees.flattened(tree):
        for item in value if isinstance(value, list | tuple) else [value]:
            if item not in (None, ""):
                lines.append(f"{key}: {item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)}")
    return lines


def listed(lines: list[str], longest: int = 80) -> str:
    return f"({_first_of(lines, longest)})"


def _first_of(lines: list[str], longest: int = 80) -> str:
    more = f"; and {len(lines) - _LINES_AUDITED:,} more" if len(lines) > _LINES_AUDITED else ""
    return "; ".join(one_line(line, longest) for line in lines[:_LINES_AUDITED]) + more


def revision_of(state: State | None) -> str:
    return hashlib.sha256(json.dumps(state, sort_keys=True).encode()).hexdigest()[:32] if state else ABSENT


def only_in(state: State | None, other: State | None) -> list[str]:
    shared = set(other.lines if other else ())
    return [line for line in (state.lines if state else ()) if line not in shared]
