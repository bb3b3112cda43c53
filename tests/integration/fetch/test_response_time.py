"""A response's time is the server's, however busy the crawler is."""

import sys
import threading
import time

import gevent
import pytest

STALL = 0.6


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says when data arrived")
def test_the_time_that_an_answer_lay_unread_is_left_out(serve, send):
    asked, is_busy = threading.Event(), threading.Event()

    def answer(_):
        asked.set()
        is_busy.wait()
        time.sleep(0.2)
        return "page"

    began, fetch = time.monotonic(), gevent.spawn(send, (web := serve({"/": answer})).url + "/")
    while not asked.is_set():
        gevent.sleep(0.01)
    is_busy.set()
    while not web.hits[0].ended:
        time.sleep(0.01)
    time.sleep(STALL)
    seconds = fetch.get().seconds
    assert seconds >= 0.18
    assert seconds <= time.monotonic() - began - STALL / 2
