"""When a continuous harvest gives up on a URL."""

from harvester_db.planning import revisit_schedule
from tests.support.web import Reply, links


def test_a_page_that_is_gone_is_forgotten_and_one_that_is_away_is_not(place, serve):
    site = {"/": links("/gone", "/error", "/silent"), "/gone": "a", "/error": "b", "/silent": "c"}
    web = serve(lambda hit: site.get(hit.path))
    text = 'name = "n"\nkind = "continuous"\nseeds = "http://a.test/"\nrevisit.budget = 9600\nschedule.every = "1h"\n'
    stored = place.apply(text, web, patience=0)
    place.run("n")
    site |= {"/": links(), "/gone": Reply(status=404), "/error": Reply(status=500), "/silent": b""}
    for _ in range(3):
        place.run("n")
    known = {page.url.removeprefix("http://a.test") for page in revisit_schedule.every(place.database, stored.id)}
    assert known == {"/", "/error", "/silent"}
