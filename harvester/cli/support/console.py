"""What the operator sees. Results go to stdout; progress and warnings go to stderr."""

from __future__ import annotations

import contextlib
import json
import logging
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from harvester.cli.support.hints import hinted
from harvester.formatting import counted, one_line, readable_size, readable_time

if TYPE_CHECKING:
    from rich.live import Live

    from harvester_db.model import Job

_PLAIN_EVERY = 10.0
_REDRAW_EVERY = 0.2
_RATE_OVER = 10.0


class Console(logging.Handler):
    """The terminal of one command. It also takes the records of the `harvester` logger."""

    def __init__(self, verbose: int = 0, quiet: bool = False, as_json: bool = False) -> None:
        super().__init__()
        self.verbose, self.quiet, self.as_json = verbose, quiet, as_json
        self._live: Live | None = None
        self._shown_at = time.monotonic()
        self._is_waiting = False
        self._recent: deque[tuple[float, int]] = deque()
        logger = logging.getLogger("harvester")
        logger.handlers, logger.propagate = [self], False
        logger.setLevel(logging.DEBUG if verbose > 1 else logging.WARNING)

    def default_to(self, verbosity: str) -> None:
        """Use the template's verbosity, unless a flag was given."""
        if not self.verbose and not self.quiet:
            self.verbose, self.quiet = {"urls": 1, "debug": 2}.get(verbosity, 0), verbosity == "quiet"
            logging.getLogger("harvester").setLevel(logging.DEBUG if self.verbose > 1 else logging.WARNING)

    def emit(self, record: logging.LogRecord) -> None:
        record.msg = hinted(record.msg)
        first, *traceback = self.format(record).split("\n")
        self._line(f"{record.levelname.lower()}: {first}")
        for line in traceback:
            self._line(f"  {line}")

    def say(self, text: str) -> None:
        if not self.quiet:
            self._line(text)

    def warn(self, text: str) -> None:
        self._line(f"warning: {hinted(text)}")

    def result(self, data: object, lines: Iterable[str]) -> None:
        if self.as_json:
            print(json.dumps(data, indent=2, default=vars))
        elif not self.quiet:
            for line in lines:
                print(one_line(line))

    @contextlib.contextmanager
    def progress(self) -> Iterator[None]:
        if self.quiet or not sys.stderr.isatty():
            yield
            return
        import rich.console
        import rich.live

        screen = rich.console.Console(stderr=True, markup=False, highlight=False, emoji=False)
        # The display has no thread of its own, so that workers can still be forked.
        live = rich.live.Live(console=screen, auto_refresh=False, transient=True, redirect_stdout=False)
        with live:
            self._live = live
            try:
                yield
            finally:
                self._live = None

    def show(self, job: Job, outage: str | None = None) -> None:
        """`outage` says which site the job is waiting for. The start of a wait is a warning."""
        now = time.monotonic()
        if outage and not self._is_waiting:
            self.warn(outage)
        self._is_waiting = bool(outage)
        self._recent.append((now, job.objects))
        while now - self._recent[0][0] > _RATE_OVER:
            self._recent.popleft()
        rate = (job.objects - self._recent[0][1]) / max(now - self._recent[0][0], 0.001)
        good, errors = job.objects - job.errors, f"{counted(job.errors, 'error answer')}, " if job.errors else ""
        text = (
            f"{readable_time(round(job.elapsed))}: {good:,} captured ({readable_size(job.bytes)}), {errors}"
            f"{job.pending:,} queued on {counted(job.active_queues, 'domain')}, {job.failed:,} failed, "
            f"{rate:,.{0 if rate >= 10 else 1}f} URLs/s"
        )
        if outage:
            text += f"; {outage}"
        if self._live:
            done = job.objects + job.failed
            _draw(self._live, text, done, max(done + job.pending, 1))
        elif now - self._shown_at >= _PLAIN_EVERY:
            self._shown_at = now
            self.say(text)

    def show_share(self, text: str, share: float) -> None:
        """Show how far some work has come. It may be called very often."""
        now = time.monotonic()
        if now - self._shown_at < (_REDRAW_EVERY if self._live else _PLAIN_EVERY):
            return
        self._shown_at = now
        if self._live:
            _draw(self._live, text, share, 1)
        else:
            self.say(text)

    def _line(self, text: str) -> None:
        # A reader that has gone away must not end the crawl.
        with contextlib.suppress(OSError):
            if self._live:
                self._live.console.print(one_line(text), soft_wrap=True)
            else:
                print(one_line(text), file=sys.stderr, flush=True)


def _draw(live: Live, text: str, done: float, total: float) -> None:
    from rich.console import Group
    from rich.progress_bar import ProgressBar

    live.update(Group(text, ProgressBar(total, done, width=60)), refresh=True)
