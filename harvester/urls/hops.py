"""Hop paths: one letter for each step from a seed, as Heritrix writes them. A seed's path is empty.

A long path is folded, also as in Heritrix: "70+LLL" has seventy steps before the three that it spells out.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from harvester_db.model import RANK, StreamPart

LINK: Final = "L"
EMBED: Final = "E"
GUESS: Final = "X"
REDIRECT: Final = "R"
PREREQUISITE: Final = "P"
SITEMAP: Final = "M"  # This hop leads to a sitemap file, which Heritrix calls a manifest.
NEXT: Final = "N"  # This leads to the next page of a list. It counts as no step, and appears in no path.

_MOST_LETTERS = 50
_MOST_UNFOLDED = 1000
_NESTED_EMBEDS = 5  # This allows a frame, a player in it, its style sheet, one that this imports, and a font.


class Link(NamedTuple):
    """A resolved URL found in a response."""

    url: str
    hop: str
    context: str  # The metadata record says where the link stood, such as a/@href.
    nofollow: bool = False
    modified: float | None = None  # A sitemap, feed or repository says that the target last changed then.
    page: str | None = None  # A sitemap's image or video is an embed only if this page of it is in scope.
    part: StreamPart | None = None  # This is the target's role in the stream whose manifest lists it.


def extended(hops: str, hop: str) -> str:
    """Return the path of a link that is reached by `hop` from a URL with the path `hops`."""
    if hop == LINK:
        return fold(hops + hop, _MOST_LETTERS)
    if hop != NEXT:
        return hops + hop
    # If every page of a list redirects, that must not add up to a chain.
    return hops.rstrip(REDIRECT) + REDIRECT if hops.endswith(REDIRECT) else hops


def of_stream(hops: str) -> str:
    """Return the path of the parts of a stream whose manifest has the path `hops`. The whole stream is one embed."""
    path = hops.rstrip(REDIRECT)
    return (path[:-1] if path.endswith((EMBED, GUESS)) else path) + EMBED


def last_hop(hops: str) -> str:
    """Return the last hop that is not a redirect, or "" for a seed and what it redirects to."""
    return hops.rstrip(REDIRECT)[-1:]


def fold(hops: str, letters: int) -> str:
    """Return the same path, with no more than its last few `letters` spelt out."""
    if len(hops) <= letters:
        return hops
    kept = hops.rpartition("+")[2][-letters:]
    steps = length(hops) - len(kept)
    return f"{steps}+{kept}" if steps > 0 else hops


def folded_steps(hops: str) -> int:
    steps, plus, _ = hops.partition("+")
    return int(steps) if plus and steps.isdecimal() else 0


def unfolded(hops: str) -> str:
    """Spell the path in letters alone, for patterns to match. The folded steps are taken to be links."""
    return LINK * min(folded_steps(hops), _MOST_UNFOLDED) + hops.rpartition("+")[2]


def links(hops: str) -> int:
    """Count the links in a path. The folded steps are taken to be links."""
    return hops.count(LINK) + folded_steps(hops)


def embeds_in_a_row(hops: str) -> int:
    """Count the steps since the last link, redirects aside. If that link is folded away, all folded steps count."""
    tail = hops.rpartition(LINK)[2]
    letters = tail.rpartition("+")[2]
    return folded_steps(tail) + len(letters) - letters.count(REDIRECT)


def is_part_of_page(hops: str) -> bool:
    """Whether the path leads to an embed, but not to one in a long row of them, which may be a trap's."""
    steps = hops.replace(REDIRECT, "")
    return steps.endswith(EMBED) and not steps.endswith(EMBED * (_NESTED_EMBEDS + 1))


def length(hops: str) -> int:
    """Count the hops that the hop limit applies to. A seed's redirects are free: they end at the page asked for."""
    if "+" in hops:
        return folded_steps(hops) + len(hops.rpartition("+")[2])
    return len(hops.lstrip(REDIRECT))


def distance(hops: str) -> float:
    """Return the distance from the seed in links. A sitemap's entries count as two away, and a sitemap as further.

    So a small quota is spent on the front page and its links, and a larger one not on the thousand files of an index.
    """
    if hops.endswith(SITEMAP):
        return links(hops) + 2.5
    return links(hops) + 1 if SITEMAP in hops else links(hops)


def priority(hops: str) -> int:
    """Rank a path breadth first, lowest first. A page's embeds go before the next page, and its guesses after."""
    depth = min(3 * links(hops), RANK - 3)
    if not hops or hops[-1] == LINK:
        return depth + 1
    return depth + 2 if hops[-1] == GUESS else depth


def cost(hops: str) -> int:
    """Rate a path, so that a URL keeps its cheapest: any real link beats a guess, and then the shorter path wins."""
    return length(hops) + (1_000_000 if hops.endswith(GUESS) else 0)
