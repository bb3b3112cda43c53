"""Which renditions of a stream to archive, so that it plays on replay.

A player would switch among all the renditions that a manifest lists. So pywb and ReplayWeb.page remove all but one of
each group, by two limits that they read from the manifest's WARC record. The limits are set here to lead both to the
wanted rendition. Where one of them cannot be led there, what it picks is archived as well.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple

Wanted = int | Literal["best", "all"]  # A number is the greatest height.

WARC_FIELD = "WARC-JSON-Metadata"

_KEYS = ("adaptive_max_resolution", "adaptive_max_bandwidth")


class Rendition(NamedTuple):
    """One of a group of alternatives: the variants of an HLS playlist, or the representations of a DASH set."""

    place: int  # Renditions are numbered within their group.
    pixels: int  # This is 0 unless the manifest states both the width and the height.
    height: int
    bandwidth: int  # The unit is bits a second.
    is_usual: bool = True  # Any browser can play it, and it is not the sound alone of a film.


Group = Sequence[Rendition]


class ReplayLimits(NamedTuple):
    pixels: int
    bandwidth: int

    def as_json(self) -> str:
        return json.dumps(dict(zip(_KEYS, self, strict=True)))

    @classmethod
    def from_json(cls, text: str) -> ReplayLimits | None:
        """Return None for anything else that another crawler has put in the field."""
        try:
            fields = json.loads(text)
            pixels, bandwidth = (int(fields[key]) for key in _KEYS)
            return cls(pixels, bandwidth)
        except (ValueError, LookupError, TypeError, OverflowError):
            return None


def choose(groups: Sequence[Group], wanted: Wanted, is_hls: bool) -> tuple[list[list[int]], ReplayLimits | None]:
    """Return the places of the renditions to archive in each group, and the limits if any rendition is left out."""
    if wanted == "all":
        return [list(range(len(group))) for group in groups], None
    own = [_preferred(group, wanted, is_hls) for group in groups]
    # ReplayWeb.page disregards both limits if either is 0.
    limits = ReplayLimits(
        max([1, *(rendition.pixels for rendition in own)]),
        max([1, *(rendition.bandwidth for rendition in own if not rendition.pixels)]),
    )
    by_replayweb = _by_replayweb_for_hls if is_hls else _by_replayweb_for_dash
    places = []
    for group, preferred in zip(groups, own, strict=True):
        picks = (preferred, by_pywb(group, limits), by_replayweb(group, limits))
        places.append(sorted({pick.place for pick in picks if pick}))
    return places, limits if sum(map(len, places)) < sum(map(len, groups)) else None


def _preferred(group: Group, wanted: Wanted, is_hls: bool) -> Rendition:
    """Of several with one size of picture, both tools play the first, so the others are not considered."""
    firsts = {rendition.pixels: rendition for rendition in reversed(group) if rendition.pixels}
    offered = [*firsts.values()] or group
    offered = [rendition for rendition in offered if rendition.is_usual] or offered
    if isinstance(wanted, int):
        if is_hls and not firsts:
            return offered[0]  # ReplayWeb.page plays the first of these, whatever the limits.
        most = max(wanted, min(rendition.height for rendition in offered))
        offered = [rendition for rendition in offered if rendition.height <= most]
    return max(offered, key=lambda rendition: (rendition.pixels, rendition.height, rendition.bandwidth))


def by_pywb(group: Group, limits: ReplayLimits) -> Rendition | None:
    """Return the rendition that pywb 2.10 leaves in the manifest."""
    best = None
    for rendition in group:
        pixels, bandwidth = (best.pixels, best.bandwidth) if best else (0, 0)
        if pixels < rendition.pixels <= limits.pixels or (
            not rendition.pixels and bandwidth < rendition.bandwidth <= limits.bandwidth
        ):
            best = rendition
    return best


def _by_replayweb_for_hls(group: Group, limits: ReplayLimits) -> Rendition:
    within = [rendition for rendition in group if rendition.pixels <= limits.pixels]
    return max(within, key=_pixels) if within else min(group, key=_pixels)


def _by_replayweb_for_dash(group: Group, limits: ReplayLimits) -> Rendition | None:
    """Unlike pywb, ReplayWeb.page 2.4 judges a picture that is too large by its bandwidth."""
    best = None
    for rendition in group:
        pixels, bandwidth = (best.pixels, best.bandwidth) if best else (0, 0)
        is_within = 0 < rendition.pixels <= limits.pixels
        if rendition.pixels > pixels if is_within else bandwidth < rendition.bandwidth <= limits.bandwidth:
            best = rendition
    return best


def _pixels(rendition: Rendition) -> int:
    return rendition.pixels
