"""A fault of ours or of a plug-in, after the fetch, costs neither the capture nor its links."""

import pytest

from harvester.engine.links import trap_checks
from harvester.engine.network import responses
from harvester.policy.ordering import policies
from tests.support.crawling import Crawler
from tests.support.web import tree, tree_urls


@pytest.mark.parametrize("limit", ["unlimited", 10])
def test_a_policy_that_raises_on_one_page(tmp_path, serve, monkeypatch, caplog, limit):
    share = policies.Opic.share

    def faulty(policy, page):
        if page.url.endswith("/1"):
            raise ValueError("no score")
        return share(policy, page)

    monkeypatch.setattr(policies.Opic, "share", faulty)
    crawl = Crawler(tmp_path)
    summary = crawl(
        "http://a.test/0", via=serve(tree(10)), settings={"frontier.policy": "opic", "limits.objects": limit}
    )
    assert summary.finished
    assert crawl.captured == sorted(tree_urls(["a.test"], 10))
    assert "internal-error" in crawl.logged("a.test/1")[-1]
    assert "no score" in caplog.text


@pytest.mark.parametrize(("module", "name"), [(trap_checks, "_learn"), (responses, "answer_of")])
def test_a_step_that_raises_on_every_page(tmp_path, serve, monkeypatch, module, name):
    monkeypatch.setattr(module, name, lambda *arguments: 1 / 0)
    crawl = Crawler(tmp_path)
    crawl("http://a.test/0", via=serve(tree(60)))
    assert crawl.captured == sorted(tree_urls(["a.test"], 60))


def test_a_page_whose_links_cannot_be_read_is_archived(tmp_path, serve, monkeypatch):
    monkeypatch.setattr(responses, "links_of", lambda *arguments: 1 / 0)
    crawl = Crawler(tmp_path)
    crawl("http://a.test/0", via=serve(tree(3)))
    assert "internal-error" in crawl.logged("a.test/0")[-1]
