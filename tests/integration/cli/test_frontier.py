import json

import pytest

from harvester import InputError
from harvester.cli.support.hints import hinted
from tests.support import archive
from tests.support.crawling import crawl_arguments, started, typed, wait_for_more, wait_until
from tests.support.web import Reply, links, prose, redirect


def shop(hit):
    if hit.path == "/robots.txt":
        return Reply("User-agent: *\nDisallow: /private/", kind="text/plain")
    if hit.path == "/":
        return links(*(f"/{kind}/{number}" for number in range(30) for kind in ("item", "junk")))
    return Reply(prose(hit.url))


@pytest.fixture
def ask(crawl):
    def run(*arguments, is_refused=False, as_json=True):
        arguments = (*arguments, "--workspace", crawl.folder, *["--json"] * as_json)
        if not is_refused:
            return json.loads(typed(*arguments)) if as_json else typed(*arguments)
        with pytest.raises(InputError) as caught:
            typed(*arguments)
        return hinted(caught.value)

    return run


def test_a_pattern_is_previewed_removed_and_put_back(crawl, serve, ask):
    web = serve(shop)
    crawl("http://a.test/", "http://b.test/", via=web, settings={"quota.domain.objects": 1})
    shown = ask("frontier", "show", "--domain", "A.test")
    assert [(row["domain"], row["queued"]) for row in shown["domains"]] == [("a.test", 60)]
    assert "quota" in shown["domains"][0]["waiting_for"]
    assert {row["shape"]: row["queued"] for row in shown["shapes"]} == {"a.test/item/*": 30, "a.test/junk/*": 30}
    pattern = next(row["pattern"] for row in shown["shapes"] if "junk" in row["shape"])

    assert ask("frontier", "remove", pattern, "--job", 1)["urls"] == 30
    assert "whole URL" in ask("frontier", "remove", "junk", "--job", 1, as_json=False)
    assert "not a regular expression" in ask("frontier", "remove", "(", is_refused=True)
    assert "--everywhere" in ask("frontier", "remove", pattern, "--apply", is_refused=True)
    assert ask("frontier", "remove", ".*/junk/.*", "--job", 1, "--domain", "b.test", "--apply")["urls"] == 30
    assert "frontier undo 1" in ask("explain", "b.test/junk/3", as_json=False)

    ask("job", "retry", 1, "--set", "quota.domain.objects=100")
    assert crawl(via=web).captured == 92
    assert "job retry 1" in ask("frontier", "undo", as_json=False)
    assert "no removal" in ask("frontier", "undo", is_refused=True)
    ask("job", "retry", 1)
    assert crawl(via=web).captured == 122


def test_what_is_asked_of_a_domain_is_taken_as_it_was_meant_or_refused(crawl, serve, ask):
    site = {"/robots.txt": shop, "/": links("/page", "/private/x", "/blå")}
    crawl("http://www.a.test/", via=serve(site), settings={"quota.domain.objects": 1})
    for domain, words in [("", "not a domain"), ("a.test/private", "more than a domain")]:
        assert words in ask("frontier", "remove", ".*", "--job", 1, "--domain", domain, "--apply", is_refused=True)
    assert [row["queued"] for row in ask("frontier", "show", "--domain", "www.a.test")["domains"]] == [3]
    assert "no queue for b.test" in ask("frontier", "show", "--domain", "b.test", is_refused=True)
    assert "besides those over quota" in ask("frontier", "show", as_json=False)
    assert "%C3%A5" in ask("frontier", "remove", ".*/blå", as_json=False)
    assert "a higher one would fetch it" in ask("explain", "www.a.test/page")[0]["why"]
    assert "Disallow: /private/" in ask("explain", "www.a.test/private/x")[0]["why"]


def test_a_removal_from_a_domain_holds_for_later_jobs_until_it_is_undone(crawl, serve, ask):
    web = serve(shop)
    crawl("http://other.test/item/1", via=web)
    ask("frontier", "remove", ".*/junk/.*", "--domain", "a.test", "--apply")
    assert crawl("http://www.a.test/", "http://b.test/", via=web).captured == 92
    assert crawl.logged("a.test/junk/0")[1] == "-6000"
    assert ask("frontier", "undo", 1)["by_job"] == {"2": 30}
    assert crawl("http://www.a.test/", via=web).captured == 61


def test_a_running_crawl_takes_new_seeds_delays_and_limits(crawl, serve, ask):
    web = serve(shop)
    arguments = crawl_arguments(crawl.folder, web, "http://a.test/", "--delay", 1, "--objects-per-domain", 20)
    with started(*arguments) as process:
        wait_for_more(web, 2)
        added = ask("frontier", "add", 1, "b.test/item/1", "http://a.test/")
        assert added == {"job": 1, "added": 1, "known": 1, "bad_rows": []}
        wait_until(lambda: "http://b.test/item/1" in web.pages)
        process.kill()
    with started(*arguments) as process:
        wait_for_more(web, 1)
        assert "only limits and delays" in ask("job", "set", 1, "scope.kind=page", is_refused=True)
        ask("job", "set", 1, "politeness.delay=0", "quota.domain.objects=1000", "limits.objects=50")
        assert process.wait(60) == 0
    assert [(job["reason"], job["captured"]) for job in ask("job", "list")] == [("object-limit", 50)]
    crawl.audit()
    [metadata] = crawl.folder.rglob("*-metadata-*.warc.gz")
    records = archive.parse(metadata.read_bytes(), metadata.name)
    [edits] = (record.block.decode() for record in records if "logs/edits.log" in (record.url or ""))
    assert "added the seed http://b.test/item/1" in edits
    assert "limits.objects = 50" in edits


def test_every_url_has_an_explanation(crawl, serve, ask):
    site = {
        "/robots.txt": shop,
        "/": links("/page", "/private/x", "http://far.test/", "/broken", "/?replytocom=1"),
        "/page": links("/moved"),
        "/moved": redirect("/deep"),
        "/deep": "Here",
        "/broken": b"",
    }
    web = serve(site)
    crawl("http://a.test/", via=web, settings={"frontier.max_refused": 1})
    for url, verdict, words in [
        ("a.test/private/x", "refused", "Disallow: /private/"),
        ("a.test/private/never-linked", "unseen", "Disallow: /private/"),
        ("far.test", "refused", "outside the scope"),
        ("a.test/?replytocom=1", "unseen", "replytocom"),
        ("a.test/broken", "failed", "3 tries"),
        ("a.test/other", "unseen", "no page"),
    ]:
        [answer] = ask("explain", url)
        assert answer["verdict"] == verdict, answer
        assert words in answer["why"], answer

    crawl("http://a.test/", via=web)
    again, first = ask("explain", "http://a.test/deep#part")
    assert first["chain"] == ["http://a.test/", "http://a.test/page", "http://a.test/moved"]
    assert again["capture"]["original"] == {key: first["capture"][key] for key in ("file", "offset", "time")}
    assert first["capture"]["file"] in ask("explain", "a.test/deep", as_json=False)

    ask("db", "prune", "--older-than", 0)
    assert [(answer["job"], answer["verdict"]) for answer in ask("explain", "a.test/deep")] == [(1, "captured")]
    assert "robots.txt" in ask("explain", "a.test/private/x", "--job", 1)[0]["why"]


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [
        (("a.test/x/y",), "accepted"),
        (("b.test/x", "--seed", "a.test"), "refused"),
        (("b.test/x.png", "--seed", "a.test", "--hops", "LE"), "accepted"),
        (("a.test/y", "--seed", "a.test/x/", "--set", "scope.kind=path"), "refused"),
    ],
)
def test_a_url_is_tried_against_a_template_without_a_workspace(tmp_path, monkeypatch, arguments, verdict):
    monkeypatch.chdir(tmp_path)
    assert json.loads(typed("explain", *arguments, "--template", "default", "--json"))[0]["verdict"] == verdict
    assert not (tmp_path / "harvest").exists()
