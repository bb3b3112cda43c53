"""Removes from a manifest the renditions that are not archived, so that a player asks for nothing else."""

from __future__ import annotations

from harvester.extract.decoding import signatures
from harvester.policy.scope.renditions import ReplayLimits

MAX_SIZE = 4_000_000


def narrowed(content: bytes, limits: ReplayLimits) -> bytes:
    from harvester.extract.manifests import dash, hls  # Every crawl imports this module, and few need these.

    return hls.narrowed(content, limits) if signatures.is_hls(content) else dash.narrowed(content, limits)
