"""Reads DASH manifests (MPD files, ISO/IEC 23009-1), and works out the URLs of their segments."""

from __future__ import annotations

import contextlib
import itertools
import math
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from harvester import urls
from harvester.extract.common.collector import MAX_REFERENCE, CpuClock, LimitReached
from harvester.extract.decoding.body import Body
from harvester.extract.listings import dates
from harvester.extract.manifests.parts import DRM, LIVE, UNREAD, Parts, number
from harvester.extract.streaming import elements
from harvester.policy.scope import renditions
from harvester.policy.scope.renditions import Rendition, ReplayLimits
from harvester_db.model import PartKind

_ITEMS_PER_LINK = 15  # These are elements and attributes. A manifest may list the segments of every rendition.
_LIVE_WINDOW = 3600.0  # This many seconds are taken of a live stream that has no timeShiftBufferDepth.
_SLACK = 1e-6  # This fraction of a segment is ignored, so that an error in rounding does not add a segment.
_TRICK_MODE = "http://dashif.org/guidelines/trickmode"  # Such a set serves only for fast-forwarding.
_RESOLVE_TO_ZERO = "urn:mpeg:dash:resolve-to-zero:2013"  # An xlink:href with this value refers to nothing.
_IDENTIFIER = re.compile(r"\$(|RepresentationID|Number|Bandwidth|Time)(?:%0(\d{1,2})d)?\$")
_DURATION = re.compile(r"P(?:0+Y)?(?:0+M)?(?:([\d.]+)D)?(?:T(?:([\d.]+)H)?(?:([\d.]+)M)?(?:([\d.]+)S)?)?")
_WHOLE = re.compile(r"-?[0-9]{1,20}")


class _Element(NamedTuple):
    attributes: dict[str, str]
    text: str
    children: Mapping[str, Sequence[_Element]]

    def all(self, name: str) -> Sequence[_Element]:
        return self.children.get(name, ())


class _Span(NamedTuple):
    """The part of a period that can be had, in seconds from its start."""

    start: float
    end: float  # The end is infinite if the manifest does not give it.
    is_open: bool  # The period is still going on, so the segment that crosses the end is not made yet.


_Levels = Sequence[_Element]  # The levels are an MPD, a period, an adaptation set and a representation.


def read(body: Body) -> None:
    collector, parts, root = body.collector, Parts(body.collector, "dash"), _root(body)
    sets = []
    for period, span in _periods(root):
        for element in (period, *period.all("adaptationset")):
            if element.attributes.get("xlink:href", _RESOLVE_TO_ZERO) != _RESOLVE_TO_ZERO:
                collector.note(UNREAD)
        sets += [(period, adaptation, span) for adaptation in period.all("adaptationset") if _is_played(adaptation)]
    groups = [_group(offered.attributes for offered in adaptation.all("representation")) for _, adaptation, _ in sets]
    places, limits = renditions.choose(groups, collector.options.rendition, is_hls=False)
    chosen = [
        ((root, period, adaptation, adaptation.all("representation")[place]), span)
        for (period, adaptation, span), some in zip(sets, places, strict=True)
        for place in some
    ]
    if any(level.all("contentprotection") for levels, _ in chosen for level in levels[2:]):
        collector.note(DRM)
        return
    if root.attributes.get("type") == "dynamic":
        collector.note(LIVE)
    for levels, span in chosen:
        _add_representation(parts, levels, span, body.url, collector.clock)
    parts.hand_over()
    collector.replay_limits = limits


def narrowed(content: bytes, limits: ReplayLimits) -> bytes:
    """Return a manifest with only the representations that pywb would leave in it."""
    if b"<!ENTITY" in content.replace(b"\0", b""):
        return content
    with contextlib.suppress(ExpatError, ValueError, LookupError, RecursionError):
        document = minidom.parseString(content)
        for adaptation in document.getElementsByTagNameNS("*", "AdaptationSet"):
            offered = adaptation.getElementsByTagNameNS("*", "Representation")
            if kept := renditions.by_pywb(_group(dict(element.attributes.items()) for element in offered), limits):
                dropped = {*offered} - {offered[kept.place]}
                adaptation.childNodes[:] = [child for child in adaptation.childNodes if child not in dropped]
        return document.toxml("utf-8")
    return content


def _root(body: Body) -> _Element:
    children: dict[elements.StreamedElement, dict[str, list[_Element]]] = {}
    root, room = _Element({}, "", {}), _ITEMS_PER_LINK * max(body.options.max_links, 1000)
    for streamed in elements.read(body):
        text = streamed.text if streamed.name == "baseurl" else ""
        element = _Element(streamed.attributes, text, children.pop(streamed, {}))
        if (room := room - 1 - len(element.attributes)) < 0:
            raise LimitReached("count")
        children.setdefault(streamed.parent, {}).setdefault(streamed.name, []).append(element)
        root = element if streamed.name == "mpd" else root
    return root


def _periods(root: _Element) -> Iterator[tuple[_Element, _Span]]:
    periods, given = root.all("period"), root.attributes
    now, oldest = math.inf, 0.0  # Both are seconds from the stream's start.
    if given.get("type") == "dynamic" and (began := given.get("availabilitystarttime")):
        now = time.time() - (dates.seconds(began) or 0)  # Many count from 1970, which that takes for no date.
        oldest = now - _seconds(given.get("timeshiftbufferdepth"), _LIVE_WINDOW)
    end = 0.0
    for period, following in itertools.zip_longest(periods, periods[1:]):
        start = _seconds(period.attributes.get("start"), end if end < math.inf else 0.0)
        stated = following.attributes.get("start") if following else given.get("mediapresentationduration")
        end = _seconds(stated, math.inf)
        end = min(end, start + _seconds(period.attributes.get("duration"), math.inf))
        yield period, _Span(max(oldest - start, 0), min(end, now) - start, now < end)


def _is_played(adaptation_set: _Element) -> bool:
    schemes = (essential.attributes.get("schemeiduri") for essential in adaptation_set.all("essentialproperty"))
    return bool(adaptation_set.all("representation")) and _TRICK_MODE not in schemes


def _group(representations: Iterable[Mapping[str, str]]) -> list[Rendition]:
    group = []
    for place, attributes in enumerate(representations):
        width, height, bandwidth = (int(number(attributes.get(name))) for name in ("width", "height", "bandwidth"))
        group.append(Rendition(place, width * height, height, bandwidth))
    return group


def _add_representation(parts: Parts, levels: _Levels, span: _Span, manifest: str, clock: CpuClock) -> None:
    clock.check()
    base, own = manifest, levels[-1].attributes
    for given in (given for level in levels for given in level.all("baseurl")[:1]):  # Any others are mirrors.
        base = urls.resolve(given.text[:MAX_REFERENCE], base) or base
    rate = number(own.get("bandwidth")) / 8
    # The lowest level says how segments are named, and takes from those above it what it leaves out.
    kinds = (kind for level in levels[::-1] for kind in ("segmenttemplate", "segmentlist") if level.all(kind))
    described = _inherited(levels, next(kinds, "segmentbase"))
    values: dict[str, object] = {"": "$", "RepresentationID": own.get("id", ""), "Bandwidth": round(rate * 8)}
    parts.add(PartKind.INIT, _filled(described.attributes.get("initialization", ""), values), base)
    for first in (*described.all("initialization"), *described.all("representationindex")):
        parts.add(PartKind.INIT, first.attributes.get("sourceurl", ""), base)
    if template := described.attributes.get("media"):
        for serial, start, seconds in _segments(described, span, clock):
            values.update(Number=serial, Time=start)
            parts.add(PartKind.SEGMENT, _filled(template, values), base, seconds, seconds * rate)
    elif listed := described.all("segmenturl"):
        stated = (seconds for _, _, seconds in _segments(described, _Span(0, 1e12, is_open=False), clock))
        for segment, seconds in zip(listed, itertools.chain(stated, itertools.repeat(0.0)), strict=False):
            seconds = min(seconds, max(span.end, 0))
            parts.add(PartKind.SEGMENT, segment.attributes.get("media") or base, base, seconds, seconds * rate)
    else:
        seconds = span.end if 0 < span.end < math.inf else 0.0
        parts.add(PartKind.SEGMENT, base, None, seconds, seconds * rate)


def _inherited(levels: _Levels, name: str) -> _Element:
    attributes, children = dict[str, str](), dict[str, Sequence[_Element]]()
    for element in (element for level in levels for element in level.all(name)[:1]):
        attributes |= element.attributes
        children |= element.children
    return _Element(attributes, "", children)


def _segments(described: _Element, span: _Span, clock: CpuClock) -> Iterator[tuple[int, int, float]]:
    """Yield the number, the time and the seconds of each segment within the span."""
    given = described.attributes
    scale, offset = max(_whole(given.get("timescale"), 1), 1), _whole(given.get("presentationtimeoffset"), 0)
    following, last = _whole(given.get("startnumber"), 1), _whole(given.get("endnumber"), 10**20)
    runs = [run.attributes for timeline in described.all("segmenttimeline")[:1] for run in timeline.all("s")]
    if not runs and not number(given.get("duration")):
        yield following, offset, span.end if 0 < span.end < math.inf else 0.0
        return
    # Segments of one duration are as a timeline of one run that repeats to the end.
    runs = runs or [{"d": given["duration"], "r": "-1"}]
    at: float = offset
    for run, next_run in itertools.zip_longest(runs, runs[1:], fillvalue=dict[str, str]()):
        clock.tick()
        if (length := number(run.get("d"))) < 1e-3:
            continue
        length = int(length) if length.is_integer() else length  # Times may be too large for a float to keep exact.
        at, following = _whole(run.get("t"), int(at)), _whole(run.get("n"), following)
        count, first = _whole(run.get("r"), 0) + 1, 0
        if count <= 0:
            left = _whole(next_run["t"], 0) - at if "t" in next_run else span.end * scale - (at - offset)
            if left == math.inf and "endnumber" not in given:
                raise LimitReached("manifest")
            fit = min(left / length, 1e20)
            count = math.floor(fit) if span.is_open and "t" not in next_run else math.ceil(fit - _SLACK)
            first = max(math.ceil((span.start * scale - (at - offset)) / length - _SLACK), 0)
        for index in range(first, min(count, last - following + 1)):
            yield following + index, int(at + index * length), length / scale
        at, following = at + max(count, 0) * length, following + max(count, 0)


def _filled(template: str, values: Mapping[str, object]) -> str:
    def value(found: re.Match[str]) -> str:
        return str(values.get(found[1], found[0])).zfill(int(found[2] or 0))

    if len(template) + template.count("$RepresentationID") * len(str(values["RepresentationID"])) > MAX_REFERENCE:
        raise LimitReached("manifest")
    return _IDENTIFIER.sub(value, template)


def _seconds(duration: str | None, default: float) -> float:
    if not duration or not (found := _DURATION.fullmatch(duration)):
        return default
    return sum(number(amount) * unit for amount, unit in zip(found.groups(), (86400, 3600, 60, 1), strict=True))


def _whole(text: str | None, default: int) -> int:
    return int(text) if text and _WHOLE.fullmatch(text) else default
