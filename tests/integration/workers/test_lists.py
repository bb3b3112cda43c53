from tests.support.crawling import wait_until
from tests.support.sites.repository import LIST, Repository


def test_a_second_harvest_of_a_repository_asks_for_what_is_new(fleet, serve):
    web = serve(repository := Repository(a="2020-01-01", b="2020-01-02"))
    fleet.start("scheduler")
    fleet.worker()
    fleet.finished(fleet.submit(web, LIST))
    wait_until(lambda: not fleet.rows("SELECT id FROM files WHERE state <> 'stored'"))
    repository.records["c"] = "2020-02-02"
    fleet.finished(fleet.submit(web, LIST))
    assert repository.asked_since == [None, "2020-02-01"]
    assert sorted(path for path in web.paths if not path.startswith("/oai")) == ["/a", "/b", "/c"]
