"""No link is lost to a rule that was meant for traps, or to a plug-in that raises."""

import random

import pytest

from harvester import plugins
from harvester.policy.ordering.policies import Policy
from harvester_db.model import ERROR_NOTE
from tests.support.simulation import HOME, simulate, simulate_town
from tests.support.sites import traps
from tests.support.web import Reply, links, prose, redirect

DEEP = "/" + "".join(f"part{number}/" for number in range(25)) + "file"
TRAP_LIKE = [DEEP, "/x/x/x/x/x/file", "/fit/a%252525b.png", "/calendar.aspx?view=monthly"]


@pytest.mark.parametrize("path", TRAP_LIKE)
def test_a_url_that_looks_like_a_trap_is_fetched_as_an_embed_but_not_as_a_link(tmp_path, path):
    site = {"/": f'<iframe src="/frame"></iframe><a href="/linked{path}">', "/frame": f'<img src="{path}">'}
    assert simulate(site.get, tmp_path).paths == ["/", "/frame", path]


def test_an_enclosure_is_fetched_through_deep_redirects(tmp_path):
    feed = Reply(f'<rss><channel><item><enclosure url="{DEEP}1"/></item></channel></rss>', kind="application/rss+xml")
    site = {"/": feed, f"{DEEP}1": redirect(f"{DEEP}2")}
    assert simulate(site.get, tmp_path).paths == ["/", f"{DEEP}1", f"{DEEP}2"]


def test_frames_within_frames_still_end_at_a_repeating_path(tmp_path):
    crawl = simulate(lambda path: f'{prose(path)}<iframe src="x/"></iframe>', tmp_path)
    assert crawl.refused == {f"{HOME}/{'x/' * 4}": "repeating-path"}


def test_the_operator_s_own_traps_hold_for_embeds(tmp_path):
    crawl = simulate({"/": '<img src="/advert.png">'}.get, tmp_path, {"scope.traps": [".*advert.*"]})
    assert crawl.paths == ["/"]


@pytest.mark.parametrize(("trap", "prices", "fan"), [(traps.growing_path, 900, 1), (traps.filters, 60, 3)])
def test_pages_that_differ_by_a_price_in_folders_named_by_words_outlast_a_trap(tmp_path, trap, prices, fan):
    shop = [f"/x/shop/{name}/" for name in dict.fromkeys(prose("goods", 300).split())]

    def part(path):
        if path not in shop:
            return trap(path) + (f'<a href="{shop[0]}">' if path == "/x" else "")
        number = shop.index(path)
        price = random.Random(number).randint(1, prices)
        return traps.page(f"It costs {price} kr", *shop[fan * number + 1 : fan * (number + 1) + 1])

    crawl = simulate_town(part, tmp_path)
    assert set(crawl.paths) >= set(shop)
    assert len(crawl.paths) < len(shop) + 700


class Fragile(Policy):
    def of_route(self, hops):
        return 1 / (len(hops) - 2)


def fragile_rule(rule, setting):
    if rule.options:
        raise ValueError("it takes no options")
    return lambda url, hops, via, context: {"/": False, "/a": False, "/c": False, "/no": True}[url.path]


@pytest.fixture
def _fragile_plugins(monkeypatch):
    added = {"policies": Fragile, "scope_rules": fragile_rule}
    names, load, is_built_in = plugins.names, plugins.load, plugins.is_built_in
    monkeypatch.setattr(plugins, "is_built_in", lambda kind, name: name != "fragile" and is_built_in(kind, name))
    monkeypatch.setattr(plugins, "names", lambda kind: [*names(kind), "fragile"])
    monkeypatch.setattr(plugins, "load", lambda kind, name: added[kind] if name == "fragile" else load(kind, name))


@pytest.mark.usefixtures("_fragile_plugins")
def test_a_scope_rule_that_raises_leaves_the_link_to_the_other_rules(crawl, serve, caplog):
    rules = [{"accept": "in-scope"}, {"reject": "fragile"}]
    web = serve({"/": links("/a", "/b", "/c", "/no", "http://b.test/b"), "/a": redirect("/d")})
    crawl(HOME, via=web, settings={"scope.rules": rules})
    assert sorted(web.paths) == ["/", "/a", "/b", "/c", "/d"]
    assert ERROR_NOTE in crawl.logged(f"{HOME}/")[11]
    assert ERROR_NOTE not in crawl.logged("/c")[11]
    assert "the scope rule fragile raised KeyError" in caplog.text


@pytest.mark.usefixtures("_fragile_plugins")
def test_a_rule_that_cannot_be_made_for_one_site_costs_no_link_to_another(tmp_path):
    rules = [{"reject": "fragile", "options": {"any": 1}}]
    settings = {"sites": [{"prefixes": [f"{HOME}/b/"], "set": {"scope": {"rules": rules}}}]}
    site = {"/": links("/a", "/b/", "/c", headers={"Refresh": "9; url=/b/"})}
    assert simulate(site.get, tmp_path, settings).paths == ["/", "/a", "/c"]


@pytest.mark.usefixtures("_fragile_plugins")
def test_where_a_policy_raises_the_links_are_queued_breadth_first(crawl, serve):
    web = serve({"/": links("/a", "/b"), "/a": links("/c", "/d"), "/b": links("/e")})
    crawl(HOME, via=web, settings={"frontier.policy": "fragile"})
    assert web.paths == ["/", "/a", "/b", "/c", "/d", "/e"]
    assert ERROR_NOTE in crawl.logged("/a")[11]
    assert ERROR_NOTE in crawl.logged("/b")[11]
