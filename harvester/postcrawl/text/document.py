"""What is extracted from a payload, and the compact form in which it is kept."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pydantic_core

from harvester import urls

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class Link(NamedTuple):
    url: str
    text: str


@dataclass(frozen=True)
class Document:
    """Equal payloads share all but `url`, which is that of the capture for which the document was looked up."""

    title: str = ""
    text: str = ""  # Each paragraph, heading, cell or other block has a line of its own.
    language: str = ""  # This is an ISO 639 code, or empty if the text does not show it.
    media_type: str = ""  # This is what the payload proved to be, whatever its server said.
    problem: str = ""  # This says why the payload could not be read.
    is_cut: bool = False  # The payload had more text or links than are kept.
    is_rendered: bool = False  # The text is what a browser showed, after the page's scripts had run.
    references: Sequence[Sequence[str]] = ()  # Each link is here as it was written, with its text.
    base: str = ""  # This is the page's <base>, as it was written.
    encoding: str = "utf-8"  # The queries of its links are sent in this.
    url: str = ""

    @cached_property
    def links(self) -> list[Link]:
        """Return the links that a reader can follow to another address, in order and without repeats."""
        base = urls.resolve(self.base, self.url) or ""
        base = base if base.startswith(urls.HARVESTED_SCHEMES) else self.url
        found = (Link(_resolved(to, base, self.encoding), text) for to, text in self.references)
        return [
            link
            for link in dict.fromkeys(found)
            if link.url.startswith(urls.HARVESTED_SCHEMES) and link.url != self.url
        ]

    def packed(self) -> bytes:
        fields = {name: value for name, value in vars(self).items() if value and name not in ("url", "links")}
        return zstd.compress(pydantic_core.to_json(fields))  # The json module takes four times as long.

    @classmethod
    def unpacked(cls, data: bytes, url: str) -> Document:
        return cls(**pydantic_core.from_json(zstd.decompress(data), cache_strings=False), url=url)


def _resolved(reference: str, base: str, encoding: str) -> str:
    """Keep a fragment only if a single-page application chooses its page by it, as the crawler does."""
    href, fragment = urls.resolve(reference, base, encoding), reference.partition("#")[2]
    return (urls.resolve_page(f"{href}#{fragment}") if href and fragment.startswith(("/", "!")) else href) or ""
