import json
import re

import pytest

from tests.support.crawling import typed
from tests.support.sites import traps

SEED = "http://town.test/"


def ask(crawl, *arguments):
    return json.loads(typed(*arguments, "--workspace", crawl.folder, "--json"))


@pytest.mark.parametrize("name", ["gallery-elsewhere", "gallery-with-ids"])
def test_pages_that_say_nothing_are_kept_for_what_they_lead_to(crawl, serve, monkeypatch, name):
    monkeypatch.setattr(traps, "SIZE", 220)
    web = serve(traps.town(traps.REAL[name]))
    assert crawl(SEED, via=web).traps == {}
    assert sum("/item/" in path for path in web.paths) == 220


def test_what_was_learned_outlives_the_shift_and_the_operator_has_the_last_word(crawl, serve):
    web = serve(traps.town(traps.calendar_of_days))
    crawl(SEED, via=web, settings={"quota.domain.objects": 130})
    assert [finding["state"] for finding in ask(crawl, "frontier", "traps")] == ["suspected"]
    ask(crawl, "job", "retry", 1, "--set", "quota.domain.objects=1000")
    crawl(via=web)

    [finding] = ask(crawl, "frontier", "traps")
    assert finding["kind"] == "calendar"
    assert finding["state"] == "parked"
    assert finding["shape"] == "town.test/x/*/*/*"
    assert 110 <= finding["fetched"] <= len(web.paths) - 62 < 200  # by both shifts; a few probes came after
    assert all(re.fullmatch(finding["rule"], sample) for sample in finding["samples"])
    assert not re.fullmatch(finding["rule"], f"{SEED}article/1")
    parked = next(line.split()[3] for line in crawl.report("crawl.log") if "learned-trap" in line)
    [answer] = ask(crawl, "explain", parked)
    assert answer["verdict"] == "parked"
    assert answer["chain"][0] == SEED

    assert ask(crawl, "frontier", "release", finding["finding"])["urls"] == finding["parked"] > 0
    ask(crawl, "job", "retry", 1, "--set", "quota.domain.objects=400")
    assert crawl(via=web).captured == 400

    ask(crawl, "frontier", "confirm", finding["finding"], "--keep")
    assert crawl(SEED, via=web).captured == 62


def test_learning_can_be_switched_off(crawl, serve):
    settings = {"frontier.learn_traps": False, "limits.objects": 400}
    assert crawl(SEED, via=serve(traps.town(traps.growing_path)), settings=settings).reason == "object-limit"
