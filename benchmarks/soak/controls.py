"""An audit that passes means little unless it can fail, so each check is also given evidence with a planted flaw."""

from __future__ import annotations

from collections.abc import Iterator

from benchmarks.soak import checks
from benchmarks.soak.checks import Check
from benchmarks.soak.evidence import Evidence


def flawed(sound: Evidence) -> Iterator[tuple[str, Check, Evidence]]:
    """Yield the name of each flaw, the check that must find it, and the evidence that has it."""
    stands = checks.standing(sound)
    page = next(capture for capture in stands if not capture.refers_to)
    revisit = next(capture for capture in stands if capture.refers_to)
    twin = page._replace(id="<twin>")
    with_twin = sound._replace(captures=[*sound.captures, twin])

    yield "a missing URL", checks.each_url_stands_once, sound._replace(indexed=sound.indexed[1:])
    indexed = [*sound.indexed, (twin.url, twin.id)]
    yield "a second capture", checks.each_url_stands_once, with_twin._replace(indexed=indexed)
    yield "a stray record", checks.the_rest_is_superseded, with_twin

    captures = [capture for capture in sound.captures if capture.id != revisit.refers_to]
    yield "a lost original", checks.readers_get_the_page, sound._replace(captures=captures)
    captures = [page._replace(body=b"Away") if capture is page else capture for capture in sound.captures]
    yield "a wrong page", checks.readers_get_the_page, sound._replace(captures=captures)

    hits = [hit for hit in sound.hits if hit.url != page.url]
    yield "a page that was never sent", checks.the_server_sent_each, sound._replace(hits=hits)
    last = sound.hits[-1]
    hasty = last._replace(asked_at=last.answered_at + 0.9, answered_at=last.answered_at + 1)
    yield "a gap of 0.9 s", checks.delays_hold, sound._replace(hits=[*sound.hits, hasty])

    memory = {
        name: [size + 15 * number / len(samples) for number, size in enumerate(samples)]
        for name, samples in sound.memory.items()
    }
    yield "a leak of 15 MB", checks.memory_is_flat, sound._replace(memory=memory)
