import gevent

from harvester.engine.state.concurrency import Event


def test_a_new_waiter_is_not_left_asleep_when_the_last_waiter_goes():
    event = Event()
    waiter = gevent.spawn(event.wait)
    gevent.sleep(0)
    waiter.kill(block=False)
    event.set()
    assert gevent.with_timeout(5, event.wait, timeout_value=False)
