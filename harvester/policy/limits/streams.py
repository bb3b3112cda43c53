"""Whether what is left of a stream is worth going on with."""

from __future__ import annotations

from collections.abc import Iterable

from harvester.policy.limits import quotas
from harvester.policy.limits.site_quotas import Meter
from harvester_db.model import PartKind, StreamPart

OVER_QUOTA = "stream-over-quota"

_MAX_REFUSED_IN_A_ROW = 20
_FAR_MORE = 3  # This is a multiple of the stated size. A busy scene may well take twice the average.


class StreamProgress:
    """Counts what a stream still needs of one queue's quotas."""

    def __init__(self, queued: Iterable[StreamPart]) -> None:
        self.is_parked = False
        self.objects, self._size, self._seconds = 0, 0, 0.0
        for part in queued:
            self.objects += 1
            self._size += part.size
            self._seconds += part.seconds
        self._is_size_stated = self._size > 0
        self._fetched_size, self._fetched_seconds, self._refused = 0, 0.0, 0
        self._stated, self._real = 0, 0  # Both count the bytes of the fetched segments whose size was stated.

    @property
    def size(self) -> float:
        """Estimate the bytes that are left. If the manifests give no clue, or a false one, the segments so far do."""
        if self._real > _FAR_MORE * self._stated:
            return max(self._size, 0) * self._real / self._stated
        if self._is_size_stated or not self._fetched_seconds:
            return max(self._size, 0)
        return max(self._seconds, 0) * self._fetched_size / self._fetched_seconds

    @property
    def keeps_failing(self) -> bool:
        """Whether the rest would be asked for in vain, as when the signature in the URLs has expired."""
        return self._refused >= _MAX_REFUSED_IN_A_ROW

    def begin(self, part: StreamPart) -> None:
        self.objects = max(self.objects - 1, 0)
        self._size -= part.size
        self._seconds -= part.seconds

    def answered(self, part: StreamPart, status: int, size: int) -> None:
        self._refused = self._refused + 1 if 400 <= status < 500 else 0
        if status == 200 and part.size and part.kind == PartKind.SEGMENT:
            self._stated += part.size
            self._real += size
        if status == 200 and part.seconds:
            self._fetched_size += size
            self._fetched_seconds += part.seconds


def fit(streams: Iterable[StreamProgress], meters: Iterable[Meter]) -> bool:
    """Whether the quotas have room for the rest of all the streams that are going on."""
    going = [stream for stream in streams if not (stream.is_parked or stream.keeps_failing)]
    objects, size = sum(stream.objects for stream in going), sum(stream.size for stream in going)
    return not any(
        quotas.reached(meter.quota, meter.used, objects - 1) or size > quotas.bytes_left(meter.quota, meter.used)
        for meter in meters
    )
