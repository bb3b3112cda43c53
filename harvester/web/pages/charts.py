"""The geometry of a small line chart."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

WIDTH, HEIGHT = 600, 120


class Line(NamedTuple):
    points: str
    area: str
    top: float
    seconds: float


def line(samples: Sequence[Mapping[str, float]], key: str) -> Line:
    top, start, end = max(sample[key] for sample in samples), samples[0]["seconds"], samples[-1]["seconds"]
    spots = [
        (WIDTH * (sample["seconds"] - start) / (end - start or 1), HEIGHT - 2 - (HEIGHT - 4) * sample[key] / (top or 1))
        for sample in samples
    ]
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in spots)
    return Line(points, f"{spots[0][0]:.1f},{HEIGHT} {points} {spots[-1][0]:.1f},{HEIGHT}", top, end)
