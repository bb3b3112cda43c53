"""Telling whether a server gave the same answer twice. An outage shows as sameness, whatever its words or language."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

_ASCII = re.compile(r"[\x00-\x7f]+")
_LONGEST_WORD = 15  # A longer run of ASCII letters is likely to be a token.
_SIZE_SLACK = 200  # This many bytes leave room for a time, a request's id and the page's own address.
_FEW_LINKS = 3


class AnswerKind(StrEnum):
    TROUBLE = "trouble"  # There was no answer, or the status is 408, 429, or from 500 up.
    REFUSAL = "refusal"  # The answer has any other 4xx status, or is a challenge page.
    REDIRECT = "redirect"
    PAGE = "page"
    FILE = "file"


class Answer(NamedTuple):
    """What is remembered of one response, or of a request that got none."""

    kind: str
    status: int = 0
    detail: str = ""  # The detail is the digest of a page or a file, or an error in words.
    size: int = 0
    links: int = 0
    is_dead_end: bool = False  # It is a page with no link to its own server, other than to the front page.
    leads_to: str = ""  # A redirect or a refresh has this target.
    is_suspicious_as_last: bool = False  # It came at the end of a long chain, or is a page where a file was due.
    tags: int = 0  # These are counted only in a dead end, which has few links to tell it from others.
    gist: int | None = None  # This checksum of a page's words is made only if its digest and size do not decide.

    @property
    def is_error(self) -> bool:
        return self.kind in (AnswerKind.TROUBLE, AnswerKind.REFUSAL)

    @property
    def is_not_found(self) -> bool:
        return self.status in (404, 410)

    def in_words(self) -> str:
        """Describe the answer as the cause of an outage."""
        if self.is_error:
            return self.detail
        if self.kind == AnswerKind.REDIRECT:
            return f"everything redirects to {without_query(self.leads_to)}"
        return "everything gets the same page"


def kind_of(status: int, is_page: bool, has_target: bool) -> AnswerKind:
    if status >= 500 or status in (408, 429):
        return AnswerKind.TROUBLE
    if status >= 400:
        return AnswerKind.REFUSAL
    if status >= 300 and has_target:
        return AnswerKind.REDIRECT
    return AnswerKind.PAGE if is_page else AnswerKind.FILE


def without_query(url: str) -> str:
    """A redirect to a gate or a notice often carries the way back in its query, which is therefore disregarded."""
    return url.partition("?")[0]


def gist_of(paragraphs: Iterable[str], embeds: Iterable[str]) -> int:
    """Checksum a page's words and pictures, without the times, ids and addresses that change with each request."""
    # Only the file's name counts, since a notice's relative references resolve differently on every page.
    words = [without_query(url).rpartition("/")[2] for url in embeds]
    for word in " ".join(paragraphs).split():
        if not word.isascii():
            words.append(_ASCII.sub("", word))
        elif word.isalpha() and len(word) <= _LONGEST_WORD:
            words.append(word)
    return zlib.crc32(" ".join(words).encode(errors="replace"))


def may_be_same(first: Answer, second: Answer) -> bool:
    """Two pages of about the same size count as the same until the text of both is known."""
    if first.kind != second.kind:
        return False
    if first.kind == AnswerKind.TROUBLE:
        return True
    if first.kind == AnswerKind.REFUSAL:
        return first.status == second.status
    if first.kind == AnswerKind.REDIRECT:
        return without_query(first.leads_to) == without_query(second.leads_to)
    if first.detail == second.detail:
        return True
    if first.kind == AnswerKind.FILE or not has_same_size(first, second):
        return False
    if first.tags and second.tags and first.tags != second.tags:
        return False
    # A link to the page itself may coincide with one of a notice's few other links.
    if abs(first.links - second.links) > (1 if first.links <= _FEW_LINKS else 0):
        return False
    return first.gist is None or second.gist is None or first.gist == second.gist


def is_same(first: Answer, second: Answer) -> bool:
    is_known = first.kind != AnswerKind.PAGE or first.detail == second.detail or None not in (first.gist, second.gist)
    return is_known and may_be_same(first, second)


def differs_in_words_alone(first: Answer, second: Answer) -> bool:
    return first.is_dead_end == second.is_dead_end and may_be_same(first._replace(gist=None), second)


def has_recovered(before: Answer, now: Answer) -> bool:
    """Whether a URL now gives something better. A few other words are no proof: a page may have a quote of the day."""
    if now.is_error:
        return False
    return (before.is_dead_end and not now.is_dead_end) or not may_be_same(now._replace(gist=None), before)


def is_variant(page: Answer, other: Answer) -> bool:
    """Whether `other` may be the same page with a banner more or less. A notice would have lost the page's links."""
    are_pages = page.kind == other.kind == AnswerKind.PAGE
    return are_pages and not other.is_dead_end and abs(page.links - other.links) <= page.links // 5


def has_same_size(first: Answer, second: Answer) -> bool:
    return abs(first.size - second.size) <= _SIZE_SLACK + first.size // 100
