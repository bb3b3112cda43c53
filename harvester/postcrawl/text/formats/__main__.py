"""The extractor's process. It takes payloads on standard input, and answers each with a packed document."""

from __future__ import annotations

import contextlib
import os
import pickle
import resource
import signal
import sys
import traceback
from typing import IO

from harvester.extract.decoding import media
from harvester.postcrawl.text.document import Document
from harvester.postcrawl.text.extractor import LENGTH_BYTES, NOT_INSTALLED, OUT_OF_MEMORY, answer_of
from harvester.postcrawl.text.formats import language, payloads
from harvester.postcrawl.text.payload import Payload
from harvester.system.memory import tune_gc

_WALL_TIME_FACTOR = 60  # A reader that hangs without using the processor gets this many times the limit.


def main(seconds: float, memory: int, niceness: int) -> None:
    os.nice(niceness)
    tune_gc()
    requests, answers = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not pass for an answer.
    for kind, limit in {resource.RLIMIT_AS: memory, resource.RLIMIT_CORE: 0}.items():
        with contextlib.suppress(ValueError, OSError):  # A lower limit may be in force already.
            resource.setrlimit(kind, (limit, limit))
    language.language_of("This loads the model.", "")
    _send(answers, b"")
    while requests.peek():
        payload = Payload._make(pickle.load(requests))
        # These signals have no handler, so they end the process even within a library's own code.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        signal.setitimer(signal.ITIMER_REAL, _WALL_TIME_FACTOR * seconds)
        answer = _answer(payload)
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)
        _send(answers, answer)


def _answer(payload: Payload) -> bytes:
    try:
        document = payloads.read(payload)
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    except ImportError:
        traceback.print_exc()
        sys.exit(NOT_INSTALLED)
    except BaseException:  # A panic in Rust is not an Exception, and each parser has errors of its own.
        document = Document(media_type=media.media_type(payload.content_type), problem="it is damaged")
    return answer_of(document) if document else b""


def _send(answers: IO[bytes], answer: bytes) -> None:
    answers.write(len(answer).to_bytes(LENGTH_BYTES) + answer)
    answers.flush()


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
