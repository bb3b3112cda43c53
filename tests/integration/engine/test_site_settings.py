"""What a template sets for one site stays on that site."""

from collections import Counter

import pytest

from tests.support.web import Reply, links, prose

OLD, NEW = [f"/old/{n}" for n in range(9)], [f"/new/{n}" for n in range(9)]
HOME = "http://a.test/"


def site(hit):
    return links(*OLD, *NEW, text=prose(hit.path))


def only(prefix, **sections):
    return {"sites": [{"prefixes": [prefix], "set": sections}]}


def by_folder(web):
    return Counter(path.split("/")[1] for path in web.paths if path != "/")


@pytest.mark.parametrize("unit", ["domain", "host", "server"])
@pytest.mark.parametrize("when_reached", ["park", "log", "retire"])
def test_a_quota_for_one_path_counts_and_stops_that_path_alone(crawl, serve, unit, when_reached):
    settings = only(f"{HOME}new/", quota={unit: {"objects": 3}}) | {"quota.when_reached": when_reached}
    crawl(HOME, via=(web := serve(site)), settings=settings)
    assert by_folder(web) == {"old": 9, "new": 3}
    assert crawl.logged("/new/8")[1] == "-5003"


def test_a_lower_quota_for_one_path_lies_within_the_domains(crawl, serve):
    settings = only(f"{HOME}old/", quota={"domain": {"objects": 3}}) | {"quota.domain.objects": 8}
    crawl(HOME, via=(web := serve(site)), settings=settings)
    assert by_folder(web) == {"old": 3, "new": 4}


@pytest.mark.parametrize("path", ["old", "new"])
def test_a_higher_quota_for_one_path_takes_nothing_from_the_rest(crawl, serve, path):
    settings = only(f"{HOME}{path}/", quota={"domain": {"objects": 8}}) | {"quota.domain.objects": 3}
    crawl(HOME, via=(web := serve(site)), settings=settings)
    assert by_folder(web) == {"old": 2, "new": 2} | {path: 8}


def test_a_quota_for_a_whole_domain_stops_its_queue(crawl, serve):
    summary = crawl(HOME, via=serve(site), settings=only("a.test", quota={"domain": {"objects": 3}}))
    assert summary.captured == 3
    assert summary.stopped_domains == {"a.test": "object-limit"}


def test_a_paths_quota_is_remembered_when_its_queue_changes_hands(crawl, serve):
    first_try = iter([Reply(status=500)])
    pages = {"/": links("/old/0", "/old/1", "/slow"), "/slow": lambda hit: next(first_try, links(*OLD))}
    web = serve(pages | {path: prose(path) for path in OLD})
    crawl(HOME, via=web, settings=only(f"{HOME}old/", quota={"domain": {"objects": 3}}) | {"http.retry_waits": [0.3]})
    assert by_folder(web)["old"] == 3


def test_ignoring_robots_txt_for_one_path_frees_no_other_when_the_file_cannot_be_had(crawl, serve):
    web = serve({"/robots.txt": Reply(status=500), "/open/": links("/open/a", "/private"), "/open/a": ""})
    summary = crawl(f"{HOME}open/", via=web, settings=only(f"{HOME}open/", robots={"policy": "ignore"}))
    assert web.paths == ["/open/", "/open/a"]
    assert summary.failed == 1


def test_obeying_robots_txt_for_one_path_holds_when_the_file_cannot_be_had(crawl, serve):
    web = serve({"/robots.txt": Reply(status=500), "/": links("/strict/a")})
    crawl(HOME, via=web, settings=only(f"{HOME}strict/", robots={"policy": "obey"}) | {"robots.policy": "ignore"})
    assert web.paths == ["/"]


def test_a_sites_user_agent_chooses_its_group_in_robots_txt(crawl, serve):
    robots = Reply("User-agent: libbot\nDisallow: /old/0\nDisallow: /new/0\n", kind="text/plain")
    web = serve(lambda hit: robots if hit.path == "/robots.txt" else site(hit))
    settings = only(f"{HOME}old/", http={"user_agent": "LibBot/2"}) | {"robots.match_user_agent": True}
    crawl(HOME, via=web, settings=settings)
    assert set(OLD + NEW) - set(web.paths) == {"/old/0"}
