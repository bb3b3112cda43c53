"""Long work on links lets other greenlets run, and is not charged for their time."""

import time

import gevent

from harvester import extract
from harvester.engine.state.concurrency import PrioritySemaphore
from harvester.engine.state.turns import Turn

SITEMAP = "<urlset>" + "".join(f"<url><loc>/{number}</loc></url>" for number in range(500)) + "</urlset>"


def test_others_run_during_a_long_parse_and_cost_it_no_links(monkeypatch):
    now, rounds = [0.0], []

    def thread_time():
        now[0] += 0.004
        return now[0]

    def busy():
        while True:
            now[0] += 100
            rounds.append(turn.is_held)
            gevent.sleep(0)

    monkeypatch.setattr(time, "thread_time", thread_time)
    turn, other = Turn(PrioritySemaphore(1)), gevent.spawn(busy)
    token = extract.processor_time.set(turn.processor_time)
    try:
        headers = [("content-type", "application/xml")]
        found = extract.extract("http://a.test/map", 200, headers, [SITEMAP.encode()], extract.Options())
    finally:
        extract.processor_time.reset(token)
        other.kill()
    assert (len(found.links), found.notes) == (500, ["list:sitemap"])
    assert len(rounds) > 5
    assert all(rounds)
