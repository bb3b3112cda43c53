import signal

import pytest

from harvester.local import service
from tests.support.web import tree


class Finaliser:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)  # Python ignores what is raised here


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
