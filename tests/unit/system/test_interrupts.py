import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harvester.local import service
from harvester.system import interrupts
from tests.support.web import tree


def press():
    signal.raise_signal(signal.SIGINT)


class Finaliser:
    def __del__(self):
        press()  # Python ignores what is raised here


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


def test_a_scheduler_hears_a_ctrl_c_that_comes_in_a_finaliser(place, monkeypatch):
    ticks = []
    monkeypatch.setattr(service.firing, "fire_due", lambda _: ticks.append(bool(Finaliser())))
    with pytest.raises(KeyboardInterrupt):
        service.Service(place.workspace, []).run(lambda: len(ticks) > 1)
    assert len(ticks) == 1


def test_a_crawl_hears_a_ctrl_c_that_comes_in_a_finaliser(crawl, serve):
    once = [Finaliser]
    summary = crawl(
        "http://a.test/0",
        via=serve(tree(200)),
        settings={"politeness.delay": 0.1},
        watch=lambda _: once and once.pop()(),
    )
    assert not summary.finished
