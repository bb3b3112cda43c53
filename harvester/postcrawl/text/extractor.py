"""A process that reads one payload after another. A payload that hangs or crashes it costs nothing but itself."""

from __future__ import annotations

import contextlib
import pickle
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from typing import IO, NamedTuple

from harvester.errors import HarvesterError
from harvester.extract.decoding import media
from harvester.formatting import one_line
from harvester.postcrawl.text.document import Document
from harvester.postcrawl.text.payload import Payload

LENGTH_BYTES = 4  # Each answer follows its length.
NOT_INSTALLED = 3  # The process exits with this if it lacks a library.
OUT_OF_MEMORY = 4

_NICENESS = 10  # In the background, crawling comes first.
_PROGRAM = "harvester.postcrawl.text.formats"
_STOPS = (-signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP)


class Limits(NamedTuple):
    seconds: float = 30.0  # This is processor time, so that a busy machine reads the same files as an idle one.
    memory: int = 2_000_000_000


class Extractor(contextlib.AbstractContextManager["Extractor"]):
    """Starts its process when it is first needed, and again after each death."""

    def __init__(self, limits: Limits, is_background: bool = False) -> None:
        self.unreadable = Counter[str]()  # This counts by cause the payloads that could not be read.
        self._limits, self._niceness = limits, _NICENESS if is_background else 0
        self._process: subprocess.Popen[bytes] | None = None
        self._resources = contextlib.ExitStack()
        self._errors: IO[bytes]

    def __exit__(self, *_: object) -> None:
        self._stop()

    def read(self, payload: Payload) -> bytes:
        """Return the packed document, or nothing if the payload is none."""
        answer = self._ask(payload)
        # The process may have been killed from outside, or have been short of memory through earlier payloads.
        if isinstance(answer, int) and answer != -signal.SIGPROF:
            answer = self._ask(payload)
        if answer in _STOPS:
            raise HarvesterError("the process that extracts text was stopped")
        if isinstance(answer, int):
            answer = answer_of(Document(media_type=media.media_type(payload.content_type), problem=self._cause(answer)))
        problem, _, packed = answer.partition(b"\n")
        if problem:
            self.unreadable[problem.decode(errors="replace")] += 1
        return packed

    def _cause(self, status: int) -> str:
        if status in (-signal.SIGPROF, -signal.SIGALRM):
            return f"it takes more than {self._limits.seconds:g} s to read"
        if status == OUT_OF_MEMORY:
            return f"it takes more than {self._limits.memory // 10**6} MB of memory to read"
        return "it crashed the reader, or took too much memory"

    def _ask(self, payload: Payload) -> bytes | int:
        """Return the answer, or the exit status if the process ended without one."""
        process = self._process or self._start()
        assert process.stdin
        with contextlib.suppress(BrokenPipeError):
            pickle.dump(tuple(payload), process.stdin)
            process.stdin.flush()
        if (answer := _answer(process)) is not None:
            return answer
        if (status := process.wait()) == NOT_INSTALLED:
            raise self._failure()
        self._stop()
        return status

    def _start(self) -> subprocess.Popen[bytes]:
        try:
            self._errors = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            # In a process group of its own it does not get the terminal's Ctrl-C. It ends when its input does.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", _PROGRAM, *map(str, (*self._limits, self._niceness))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                process_group=0,
            )
        except OSError as error:
            raise HarvesterError(f"cannot start the process that extracts text: {error.strerror}") from error
        # It says when it is ready, so that no payload is blamed for a broken installation.
        if _answer(self._process) is None:
            raise self._failure()
        return self._process

    def _failure(self) -> HarvesterError:
        self._errors.seek(0)
        last_line = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        self._stop()
        return HarvesterError(
            f"the process that extracts text cannot run: {one_line(last_line, 300) or 'it was killed'}"
        )

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(BrokenPipeError), process:
                process.kill()
            process.wait()
        self._resources.close()


def answer_of(document: Document) -> bytes:
    """A line with the problem comes first, so that no document need be unpacked to learn that it has none."""
    return f"{document.problem}\n".encode() + document.packed()


def _answer(process: subprocess.Popen[bytes]) -> bytes | None:
    """The answer is plain bytes and no pickle, since a hostile file may have taken the process over."""
    assert process.stdout
    if len(head := process.stdout.read(LENGTH_BYTES)) < LENGTH_BYTES:
        return None
    answer = process.stdout.read(length := int.from_bytes(head))
    return answer if len(answer) == length else None
