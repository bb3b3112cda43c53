"""Two versions of a text, with a key for each passage: those that say the same have the same key."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from harvester.extract.content import addresses, text, wording
from harvester.extract.content.ages import Age
from harvester.extract.content.elements import Item
from harvester.extract.content.outline import WITHOUT_MARKS, Setting
from harvester.extract.content.text import Block
from harvester.extract.content.wording import Wording
from harvester.postcrawl.compare import order

_LONGEST_ADDRESS = 500  # A picture may be written out in its address, of which no more is shown.

Keyed = list[tuple[str, Hashable]]


class Passage(NamedTuple):
    """A paragraph, a heading, a row, a line or a picture."""

    text: str
    wording: Wording
    links: tuple[str, ...] = ()  # The links are kept as they are written.
    item: Item | None = None


class Content(NamedTuple):
    url: str
    captured: float
    passages: Sequence[Passage] = ()
    digest: bytes = b""  # This stands for a file that has no text.
    is_challenge: bool = False


class Versions(NamedTuple):
    before: Keyed
    now: Keyed
    are_same: bool


class _Line(NamedTuple):
    """A passage, or one of its links."""

    text: str
    key: Hashable
    item: Item | None


def of_page(url: str, captured: float, markup: bytes) -> Content:
    def passage(block: Block) -> Passage:
        shown = f"Shows {block.text[:_LONGEST_ADDRESS]}" if block.is_picture else block.text.translate(WITHOUT_MARKS)
        return Passage(shown, wording.of_block(block, url, captured), block.links, block.item)

    return Content(url, captured, [passage(block) for block in text.blocks(markup, url, by_row=True)])


def of_lines(url: str, captured: float, lines: Iterable[str]) -> Content:
    """Read a feed, a style sheet or the like."""
    return Content(url, captured, [Passage(line.strip(), wording.of(line, captured)) for line in lines if line.strip()])


def of_document(url: str, captured: float, lines: Iterable[str]) -> Content:
    """A spreadsheet has a line for each cell, so a time or a code that stands alone is the author's."""
    kept = filter(None, map(str.strip, lines))
    return Content(url, captured, [Passage(line, wording.of(line, captured, Setting.DATA)) for line in kept])


def of_redirect(url: str, captured: float, target: str) -> Content:
    return Content(url, captured, [Passage(f"Redirects to {target}", Wording(addresses.lasting(target, url)))])


def side_by_side(before: Content, now: Content) -> Versions:
    """A passage that is added, removed or moved is a change, even a repeated one."""
    old, new = _keys([passage.wording for passage in before.passages], [passage.wording for passage in now.passages])
    # A long key would otherwise be compared again for each of its passage's links.
    numbers = {key: number for number, key in enumerate((*old, *new))}
    old, new = [numbers[key] for key in old], [numbers[key] for key in new]
    written = [_links_by_key(content, keys) for content, keys in ((before, old), (now, new))]
    # Only where the text is the same is there a need to say that its links are not.
    relinked = {key for key, links in written[0].items() if written[1].get(key, links) != links}
    first, second = _with_moves_marked([*_lines(before, old, relinked)], [*_lines(now, new, relinked)])
    are_same = Counter(key for _, key in first) == Counter(key for _, key in second)
    return Versions(first, second, are_same and before.digest == now.digest)


def _with_moves_marked(before: Sequence[_Line], now: Sequence[_Line]) -> tuple[Keyed, Keyed]:
    """A line that has moved gets a key that the other version lacks."""
    numbers = {line.key: number for number, line in enumerate((*before, *now))}
    left, came = order.moved(*([(numbers[line.key], line.item) for line in lines] for lines in (before, now)))
    return (
        [(line.text, ("left", line.key) if at in left else line.key) for at, line in enumerate(before)],
        [(line.text, ("came", line.key) if at in came else line.key) for at, line in enumerate(now)],
    )


def _keys(before: Sequence[Wording], now: Sequence[Wording]) -> tuple[list[Hashable], list[Hashable]]:
    """A passage in which only a clock has moved on gets the key that it had."""
    old: list[Hashable] = [_literal(passage) for passage in before]
    new: list[Hashable] = [_literal(passage) for passage in now]
    if len(before) == len(now) and all(map(Wording.is_same_as, before, now)):
        return old, old  # A clock that now shows what another passage shows must not be taken for that one.
    lost, gained = Counter(old) - Counter(new), Counter(new) - Counter(old)
    unmatched = defaultdict[str, deque[Wording]](deque)
    for passage, key in zip(before, old, strict=True):
        if lost[key] > 0:
            lost[key] -= 1
            unmatched[passage.words].append(passage)
    for place, (passage, key) in enumerate(zip(now, new, strict=True)):
        if gained[key] > 0 and (alike := unmatched.get(passage.words)):
            gained[key] -= 1
            if (earlier := alike.popleft()).is_same_as(passage):
                new[place] = _literal(earlier)
    return old, new


def _literal(passage: Wording) -> Hashable:
    """Stamps are all alike, so that a teaser is the same wherever it stands and however old it is."""
    written = ("" if isinstance(moment, Age) and moment.is_stamp else moment.written for moment in passage.moments)
    return passage.words, *written


def _links_by_key(content: Content, keys: Sequence[Hashable]) -> dict[Hashable, list[str]]:
    found = defaultdict[Hashable, list[str]](list)
    for passage, key in zip(content.passages, keys, strict=True):
        found[key] += passage.links
    return found


def _lines(content: Content, keys: Sequence[Hashable], relinked: set[Hashable]) -> Iterator[_Line]:
    for passage, key in zip(content.passages, keys, strict=True):
        if passage.text:
            yield _Line(passage.text, key, passage.item)
        for link in passage.links if key in relinked else ():
            yield _Line(f"Link to {link}", ("link", key, addresses.lasting(link, content.url)), passage.item)
