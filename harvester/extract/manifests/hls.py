"""Reads HLS playlists (RFC 8216), as leniently as players do.

The package m3u8 gives up a whole playlist for one malformed date or number, and takes quadratic time over its keys.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import parse_qsl

from harvester.extract.common.collector import MAX_REFERENCE, Collector, LimitReached
from harvester.extract.decoding.body import Body
from harvester.extract.manifests.parts import DRM, LIVE, UNREAD, Parts, number
from harvester.extract.streaming import streams
from harvester.policy.scope import renditions
from harvester.policy.scope.renditions import Rendition, ReplayLimits
from harvester_db.model import PartKind

_VARIANT = "#EXT-X-STREAM-INF"
_MOST_ALTERNATIVES = 10_000  # The limit holds for variants, tracks and variables.
_MOST_ATTRIBUTES = 40
_LONGEST_LINE = 1_000_000
_ATTRIBUTE = re.compile(r'([\w-]++)\s*+(?:=\s*+(?:"([^"]*+)"|([^,]*+)))?')
_DURATION = re.compile(r"\s*([\d.]*)")
_VARIABLE = re.compile(r"\{\$([\w-]++)\}")
_OF_PICTURES = re.compile(r"avc|av01|vp0?[89]")
_OF_SOME_BROWSERS = re.compile(r"hvc1|hev1|dvh[1e]|[ae]c-[34]")


class _Variant(NamedTuple):
    reference: str
    attributes: dict[str, str]


def read(body: Body) -> None:
    playlist = _Playlist(body.collector)
    for line in _lines(body):
        playlist.take(line)
    playlist.end()


def narrowed(content: bytes, limits: ReplayLimits) -> bytes:
    """Return a master playlist with only the variant that pywb would leave in it."""
    lines, variants, opened = content.splitlines(keepends=True), list[tuple[int, int]](), None
    for index, line in enumerate(line.strip() for line in lines):
        if line.startswith(f"{_VARIANT}:".encode()):
            opened = index
        elif opened is not None and line and not line.startswith(b"#"):
            variants.append((opened, index))
            opened = None
    group = _group(_attributes(lines[tag].decode("latin-1").partition(":")[2]) for tag, _ in variants)
    if not (kept := renditions.by_pywb(group, limits)):
        return content
    dropped = {index for place, variant in enumerate(variants) if place != kept.place for index in variant}
    return b"".join(line for index, line in enumerate(lines) if index not in dropped)


class _Playlist:
    """Takes the lines of a master playlist or a media playlist in turn."""

    def __init__(self, collector: Collector) -> None:
        self._collector, self._parts = collector, Parts(collector, "hls")
        self._variants: list[_Variant] = []
        self._tracks: list[dict[str, str]] = []
        self._variables: dict[str, str] = {}
        self._next: dict[str, str] = {}  # These tags describe the next URL.
        self._has_plain_key = self._has_drm_key = False  # These count the keys since the last segment.
        self._bytes_a_second = 0.0
        self._is_live, self._has_drm, self._lacks_variable = True, False, False

    def take(self, line: str) -> None:
        if not line.startswith("#"):
            self._take_url(self._filled(line))
            return
        tag, _, value = line.partition(":")
        match tag:
            case "#EXTINF" | "#EXT-X-BYTERANGE" | "#EXT-X-GAP" | "#EXT-X-STREAM-INF":
                self._next[tag] = value
            case "#EXT-X-BITRATE":
                self._bytes_a_second = number(value) * 1000 / 8
            case "#EXT-X-MAP":
                self._parts.add(PartKind.INIT, self._filled(_attributes(value).get("URI", "")))
            case "#EXT-X-KEY" | "#EXT-X-SESSION-KEY":
                self._take_key(_attributes(value), is_needed=tag == "#EXT-X-KEY")
            case "#EXT-X-MEDIA":
                self._tracks.append(_attributes(value))
            case "#EXT-X-DEFINE":
                self._define(_attributes(value))
            case "#EXT-X-ENDLIST":
                self._is_live = False
            case "#EXT-X-PLAYLIST-TYPE" if value.strip() == "VOD":
                self._is_live = False
        if max(len(self._variants), len(self._tracks), len(self._variables)) > _MOST_ALTERNATIVES:
            raise LimitReached("manifest")

    def end(self) -> None:
        if self._variants:
            self._settle_keys()
            self._choose()
        elif self._is_live:
            self._collector.note(LIVE)
        if self._has_drm or self._lacks_variable:
            self._collector.note(DRM if self._has_drm else UNREAD)
        else:
            self._parts.hand_over()

    def _take_url(self, reference: str) -> None:
        tags, self._next = self._next, {}
        if _VARIANT in tags:
            self._variants.append(_Variant(reference, _attributes(tags[_VARIANT])))
        elif "#EXTINF" in tags and "#EXT-X-GAP" not in tags:
            self._settle_keys()
            seconds = number(found[1] if (found := _DURATION.match(tags["#EXTINF"])) else None)
            size = number(tags.get("#EXT-X-BYTERANGE", "").partition("@")[0], seconds * self._bytes_a_second)
            self._parts.add(PartKind.SEGMENT, reference, seconds=seconds, size=size)

    def _take_key(self, key: dict[str, str], is_needed: bool) -> None:
        if key.get("METHOD", "NONE") == "NONE":
            return
        if key.get("KEYFORMAT", "identity") != "identity" or key.get("URI", "").startswith("skd:"):
            self._has_drm_key = True
            return
        self._has_plain_key = True
        if is_needed:
            self._parts.add(PartKind.KEY, self._filled(key.get("URI", "")))

    def _settle_keys(self) -> None:
        """Keys in several formats are alternatives, and a plain one is enough."""
        self._has_drm |= self._has_drm_key and not self._has_plain_key
        self._has_plain_key = self._has_drm_key = False

    def _choose(self) -> None:
        group = _group(variant.attributes for variant in self._variants)
        [places], limits = renditions.choose([group], self._collector.options.rendition, is_hls=True)
        chosen = [self._variants[place] for place in places]
        for reference, attributes in chosen:
            bandwidth = number(attributes.get("AVERAGE-BANDWIDTH")) or number(attributes.get("BANDWIDTH"))
            self._parts.add(PartKind.PLAYLIST, reference, seconds=1, size=bandwidth / 8)
        # A variant's attribute AUDIO names the group of its tracks of the type AUDIO, and so on.
        wanted = {pair for variant in chosen for pair in variant.attributes.items()}
        for track in self._tracks:
            kind = PartKind.PLAYLIST if (track.get("TYPE"), track.get("GROUP-ID")) in wanted else PartKind.OTHER
            self._parts.add(kind, self._filled(track.get("URI", "")))
        for variant in self._variants:
            self._parts.add(PartKind.OTHER, variant.reference)
        self._collector.replay_limits = limits

    def _define(self, attributes: dict[str, str]) -> None:
        """A variable that is imported from the master playlist stays unknown."""
        if "NAME" in attributes:
            self._variables[attributes["NAME"]] = attributes.get("VALUE", "")
        elif name := attributes.get("QUERYPARAM"):
            query = parse_qsl(self._collector.url.partition("?")[2].replace("+", "%2B"))
            self._variables |= {key: value for key, value in query if key == name}

    def _filled(self, reference: str) -> str:
        if "{$" not in reference:
            return reference
        names = _VARIABLE.findall(reference)
        if (
            not self._variables.keys() >= set(names)
            or sum(len(self._variables[name]) for name in names) > MAX_REFERENCE
        ):
            self._lacks_variable = True
            return ""
        return _VARIABLE.sub(lambda found: self._variables[found[1]], reference)


def _lines(body: Body) -> Iterator[str]:
    decode, tick = body.decoder(), body.collector.clock.tick
    for piece in streams.cut_before(b"\r\n", body.text_chunks(), _LONGEST_LINE):
        for line in piece.splitlines():
            tick()
            if line := line.strip():
                yield decode(line)


def _attributes(text: str) -> dict[str, str]:
    found = itertools.islice(_ATTRIBUTE.finditer(text), _MOST_ATTRIBUTES)
    return {attribute[1]: attribute[2] or (attribute[3] or "").strip() for attribute in found}


def _group(variants: Iterable[dict[str, str]]) -> list[Rendition]:
    group = []
    for place, attributes in enumerate(variants):
        across, _, down = attributes.get("RESOLUTION", "").partition("x")
        width, height, codecs = int(number(across)), int(number(down)), attributes.get("CODECS", "avc")
        is_usual = bool(_OF_PICTURES.search(codecs)) and not _OF_SOME_BROWSERS.search(codecs)
        group.append(Rendition(place, width * height, height, int(number(attributes.get("BANDWIDTH"))), is_usual))
    return group
