import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harvester.system import interrupts


def press():
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(("presses", "expected"), [(1, ["told", "finished"]), (2, ["told"])])
def test_a_first_ctrl_c_waits_for_the_end_of_the_block_and_a_second_does_not(presses, expected):
    seen = []

    def block():
        with interrupts.deferred(lambda: seen.append("told")):
            for _ in range(presses):
                press()
            seen.append("finished")

    with pytest.raises(KeyboardInterrupt):
        block()
    assert seen == expected
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_programs_own_handler_is_left_alone_and_any_thread_may_ask():
    def handler_within():
        with interrupts.deferred():
            return signal.getsignal(signal.SIGINT)

    with ThreadPoolExecutor() as pool:
        assert pool.submit(handler_within).result() is signal.default_int_handler
    before = signal.signal(signal.SIGINT, own := lambda *_: None)
    try:
        assert handler_within() is own
    finally:
        signal.signal(signal.SIGINT, before)
