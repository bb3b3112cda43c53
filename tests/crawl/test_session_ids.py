"""A parameter such as `sid` is a session id only where the site treats it as one."""

import hashlib
import random
import re
from collections import Counter

import pytest

from tests.support import traps
from tests.support.simulation import HOME, simulate
from tests.support.typing_in import typed
from tests.support.web import Reply, links, prose, redirect

SIZE = 60


def story(number, name="sid"):
    return f"/story?{name}={hashlib.md5(bytes([number])).hexdigest()}"


STORIES = [story(number) for number in range(10)]


def session():
    return f"{random.getrandbits(128):032x}"


def forum(name_of=lambda number: f"/topic/{number}", dress=lambda text: text, size=SIZE):
    """Every answer has a new session id in its links."""
    numbers = {name_of(number): number for number in range(size)} | {"/": 0}

    def site(path):
        if (number := numbers.get(path.partition("?")[0])) is None:
            return None
        near, sid = {0, 1, number // 3, *range(3 * number + 1, min(3 * number + 4, size))}, session()
        return dress(prose(number)) + "".join(f'<a href="{name_of(other)}?sid={sid}">on</a>' for other in sorted(near))

    return site


def fetches(crawl):
    return Counter(path.partition("?")[0] for path in crawl.paths)


@pytest.mark.parametrize("name", ["sid", "SessionID", "session_id"])
def test_ten_stories_give_ten_captures(crawl, serve, name):
    paths = [story(number, name) for number in range(10)]
    crawl(HOME, via=serve({"/": links(*paths)} | {path: prose(path) for path in paths}))
    assert crawl.captured == sorted(HOME + path for path in ["/", *paths])


def test_stories_may_be_seeds(crawl, serve):
    crawl(*(HOME + path for path in STORIES), via=serve(dict.fromkeys(STORIES, "The same shell")))
    assert len(crawl.captured) == 10


def test_listed_stories_are_all_fetched_even_if_they_look_alike(tmp_path):
    crawl = simulate(lambda path: links(*STORIES) if path == "/" else "The same shell", tmp_path)
    assert crawl.paths == ["/", *STORIES]


@pytest.mark.parametrize(
    "body",
    [
        prose,
        lambda number: f"Story {number + 40}",
        lambda number: f'<img src="/photo/{number}.jpg">',
        lambda number: f"<p>{prose(number)}<p>{prose(number + 1, 10)}",
    ],
)
def test_stories_that_each_lead_only_to_the_next_are_all_fetched(tmp_path, body):
    site = {"/": links(story(0)), "/story": "All stories"}
    for number in range(30):
        onward = story(number + 1)
        site[story(number)] = links(onward, onward.replace("story", "print"), "/story", text=body(number))
    assert set(simulate(site.get, tmp_path).paths) >= set(site)


@pytest.mark.parametrize(
    "site",
    [forum(), forum(lambda number: f"/{prose(number, 1)}.php"), forum(dress=traps.page)],
    ids=["one program", "a program for each page", "with adverts and clocks"],
)
@pytest.mark.parametrize("learns", [True, False])
def test_a_real_session_id_does_not_multiply_the_site(tmp_path, site, learns):
    crawl = simulate(site, tmp_path, {"frontier.learn_traps": learns})
    assert len(fetches(crawl)) == SIZE + 1
    assert len(crawl.paths) <= SIZE + 15
    assert len(crawl.queued) < 3 * SIZE
    assert not crawl.parked


def test_one_host_may_use_the_name_for_both(tmp_path):
    topics = forum()

    def site(path):
        if path.startswith("/story"):
            number = STORIES.index(path)
            return links(*STORIES[number + 1 : number + 2], text=prose(path))
        return topics(path) + (f'<a href="{STORIES[0]}">' if path.startswith(f"/topic/{SIZE - 1}?") else "")

    crawl = simulate(site, tmp_path)
    assert set(crawl.paths) >= set(STORIES)
    assert len(crawl.paths) <= SIZE + 20


def test_a_page_that_redirects_to_itself_with_a_session_id_is_fetched_so(tmp_path):
    topics = forum()

    def site(path):
        if path == "/late":
            return redirect(f"/late?sid={session()}")
        return "Welcome" if "late" in path else topics(path) + ('<a href="/late">' if "/topic/50" in path else "")

    assert fetches(simulate(site, tmp_path))["/late"] == 2


def test_where_robots_txt_forbids_the_session_id_each_plain_url_is_fetched_once(crawl, serve):
    topics, rules = forum(size=8), Reply("User-agent: *\nDisallow: /*sid=", kind="text/plain")
    web = serve(lambda hit: rules if hit.path == "/robots.txt" else topics(hit.path))
    crawl(HOME, via=web)
    assert sorted(web.paths) == ["/", *(f"/topic/{number}" for number in range(8))]


def test_a_page_that_was_fetched_under_a_session_id_can_be_explained(crawl, serve):
    topics = forum(size=30)
    crawl(HOME, via=(web := serve(lambda hit: topics(hit.path))))
    assert len(web.pages) <= 30 + 6
    [last] = [url for url in web.pages if re.search(r"/topic/29\b", url)]
    assert "captured" in typed("explain", last, "--workspace", crawl.folder).lower()
    assert "captured" in typed("explain", f"{HOME}/topic/29?sid={session()}", "--workspace", crawl.folder).lower()
