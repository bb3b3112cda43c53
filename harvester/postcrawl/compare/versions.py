"""Two versions of a text, with a key for each passage: those that say the same have the same key."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from harvester import urls
from harvester.extract.content import text, wording
from harvester.extract.content.wording import Wording
from harvester.urls.index_keys import pywb_key

# These parameters say nothing of where a link leads.
_INCIDENTAL = re.compile(
    r"(?:utm_\w+|\w*(?:token|csrf|xsrf|nonce|sess|clid|cache|rand|stamp|hash|expires|signature)\w*"
    r"|_\w*|[rstv]|cb|ts|sid|sig|ver|rnd|ref|time)(?:=.*)?"
)
_SESSION_IN_PATH = re.compile(r";\w{0,9}sess\w{0,9}=[^/?]*", re.IGNORECASE)

Keyed = list[tuple[str, Hashable]]


class Passage(NamedTuple):
    """A paragraph, a heading, a row, a line or a picture."""

    text: str
    wording: Wording
    links: tuple[str, ...] = ()  # The links are kept as they are written.


class Content(NamedTuple):
    url: str
    captured: float
    passages: Sequence[Passage] = ()
    digest: bytes = b""  # This stands for a file that has no text.
    is_ordered: bool = False  # A spreadsheet has a line for each cell, whose place is what gives it its meaning.
    is_challenge: bool = False


class Versions(NamedTuple):
    before: Keyed
    now: Keyed
    are_same: bool


def of_page(url: str, captured: float, markup: bytes) -> Content:
    passages = [
        Passage(f"Shows {block.text}", Wording(f"<{_key(block.text, url)}"))
        if block.is_picture
        else Passage(block.text.translate(text.WITHOUT_MARKS), wording.of(block.text, captured), block.links)
        for block in text.blocks(markup, by_row=True)
    ]
    return Content(url, captured, passages)


def of_lines(url: str, captured: float, lines: Iterable[str]) -> Content:
    return Content(url, captured, [Passage(line.strip(), wording.of(line, captured)) for line in lines if line.strip()])


def of_redirect(url: str, captured: float, target: str) -> Content:
    place, _, query = pywb_key(target).partition("?")
    words = f"{place}?{_lasting_query(query, captured)}"
    return Content(url, captured, [Passage(f"Redirects to {target}", Wording(words))])


def side_by_side(before: Content, now: Content) -> Versions:
    """The order of a page's passages makes no difference. One that is added or removed does, even a repeated one."""
    old, new = _keys([passage.wording for passage in before.passages], [passage.wording for passage in now.passages])
    written = [_links_by_key(content, keys) for content, keys in ((before, old), (now, new))]
    # Only where the text is the same is there a need to say that its links are not.
    relinked = {key for key, links in written[0].items() if written[1].get(key, links) != links}
    first, second = [*_keyed(before, old, relinked)], [*_keyed(now, new, relinked)]
    arranged = list if before.is_ordered else Counter
    are_same = arranged(key for _, key in first) == arranged(key for _, key in second)
    return Versions(first, second, are_same and before.digest == now.digest)


def _keys(before: Sequence[Wording], now: Sequence[Wording]) -> tuple[list[Hashable], list[Hashable]]:
    """A passage in which only a clock has moved on gets the key that it had."""
    old: list[Hashable] = [_literal(passage) for passage in before]
    new: list[Hashable] = [_literal(passage) for passage in now]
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
    return passage.words, *(moment.text for moment in passage.moments)


def _links_by_key(content: Content, keys: Sequence[Hashable]) -> dict[Hashable, list[str]]:
    found = defaultdict[Hashable, list[str]](list)
    for passage, key in zip(content.passages, keys, strict=True):
        found[key] += passage.links
    return found


def _keyed(content: Content, keys: Sequence[Hashable], relinked: set[Hashable]) -> Iterator[tuple[str, Hashable]]:
    for passage, key in zip(content.passages, keys, strict=True):
        if passage.text:
            yield passage.text, key
        for link in passage.links if key in relinked else ():
            place, _, query = _key(link, content.url).partition("?")
            lasting = wording.of(place, content.captured).words, _lasting_query(query, content.captured)
            yield f"Link to {link}", ("link", key, lasting)


def _key(reference: str, base: str) -> str:
    """A move to https or www is no change, and nor is a session id."""
    url = urls.resolve(_SESSION_IN_PATH.sub("", reference), base)
    return pywb_key(url) if url and urls.is_fetchable(url) else reference


def _lasting_query(query: str, captured: float) -> str:
    return wording.of("&".join(part for part in query.split("&") if not _INCIDENTAL.fullmatch(part)), captured).words
