"""How long a job has been trying without receiving anything. Polite waits are not trying."""

from __future__ import annotations

# Failures are instant when a network is down, so the time between them counts as well.
_AFTER_FAILURE = 30.0


class StallClock:
    """Counts the seconds for which a job has had requests in flight, or failing, without receiving a byte."""

    def __init__(self, now: float) -> None:
        self.in_flight = 0
        self.last_failure: str | None = None
        self._seconds = 0.0
        self._read_at = now
        self._failed_at = now - _AFTER_FAILURE

    def failed(self, cause: str, now: float) -> None:
        self.last_failure, self._failed_at = cause, now

    def read(self, received: bool, now: float) -> float:
        """`received` says whether any shift of the job got a byte since the last reading."""
        if received:
            self._seconds, self.last_failure = 0.0, None
        elif self.in_flight or (self.last_failure and now - self._failed_at < _AFTER_FAILURE):
            self._seconds += now - self._read_at
        self._read_at = now
        return self._seconds
