"""A parameter such as `sid` is a session id only where the site treats it as one."""

import hashlib
import random
import re
from collections import Counter

import pytest

from harvester.policy.completeness import lacks
from tests.support.crawling import typed
from tests.support.simulation import HOME, simulate
from tests.support.sites import traps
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
    assert len(crawl.paths) <= SIZE + 25
    assert len(crawl.queued) < 4 * SIZE
    assert not crawl.parked
    assert not lacking(crawl)


def test_one_host_may_use_the_name_for_both(tmp_path):
    topics = forum()

    def site(path):
        if path.startswith("/story"):
            number = STORIES.index(path)
            return links(*STORIES[number + 1 : number + 2], text=prose(path))
        return topics(path) + (f'<a href="{STORIES[0]}">' if path.startswith(f"/topic/{SIZE - 1}?") else "")

    crawl = simulate(site, tmp_path)
    assert set(crawl.paths) >= set(STORIES)
    assert len(crawl.paths) <= SIZE + 35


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
    topics = forum()
    crawl(HOME, via=(web := serve(lambda hit: topics(hit.path))))
    assert len(web.pages) <= SIZE + 25
    [last] = [url for url in web.pages if re.search(r"/topic/59\b", url)]
    assert "captured" in typed("explain", last, "--workspace", crawl.folder).lower()
    assert "captured" in typed("explain", f"{HOME}/topic/59?sid={session()}", "--workspace", crawl.folder).lower()


PAYWALL = "This story is for subscribers only."
FOOTER = f"<footer>{prose('small print', 150)}</footer>"
CHANGING_LINES = {
    "nothing": lambda: "",
    "words": lambda: f"<p>Online now: {prose(session(), 3)}",
    "numbers": lambda: f"<p>Made with {random.randint(10, 40)} queries. Online: {random.randint(100, 999)} guests",
    "words and a long footer": lambda: f"<p>Online now: {prose(session(), 3)}{FOOTER}",
}


def dense_forum(values, line=CHANGING_LINES["words"], size=15):
    """Every page links to every topic. `values` says how long a session id lasts."""

    def site(path):
        page, _, given = path.partition("?sid=")
        sid = {"stable": "a" * 32, "visit": given}.get(values) or session()
        topics = (f"/topic/{number}?sid={session() if values == 'link' else sid}" for number in range(size))
        return links(*topics, *(f"/entrance/{number}" for number in range(5)), text=f"<p>{prose(page)}{line()}")

    return site


def magazine(pages, is_chain=False):
    """Twenty stories, of which the first six are behind a paywall. Each of `pages` takes a story's id."""
    site = {"/": links(*(f"/day/{number}" for number in range(1 if is_chain else 20)))}
    for number in range(20):
        own = [page.format(story(number).partition("?")[2]) for page in pages]
        onward = [story(number + 1)] if is_chain and number < 19 else []
        if number == 0 or not is_chain:
            site[f"/day/{number}"] = links(*own, text=prose(number))
        for page, path in zip(pages, own, strict=True):
            if "story" in page:
                text = f"{PAYWALL} Part {pages.index(page)}." if number < 6 else prose(path)
            else:
                text = prose(path if number == 18 else page)  # Only one story has any comments, or the like.
            site[path] = links(*own, *onward, text=f"<p>{text}{FOOTER}")
    return site


MAGAZINES = {
    "one page": ["/story?{}"],
    "several pages": ["/comments?{}", "/print?{}", "/share?{}", "/story?{}", "/story?{}&page=2"],
    "many parts": ["/story?{}", *(f"/story?{{}}&page={number}" for number in range(2, 11))],
}


def lacking(crawl):
    return [url for url, why in crawl.refused.items() if lacks.of_uncaptured("page", "refused", None, why, "completed")]


@pytest.mark.parametrize("line", CHANGING_LINES)
@pytest.mark.parametrize("values", ["stable", "visit", "response", "link"])
def test_a_changing_line_does_not_hide_a_session_id(tmp_path, values, line):
    crawl = simulate(dense_forum(values, CHANGING_LINES[line]), tmp_path, limit=200)
    assert len(fetches(crawl)) == 21
    assert len(crawl.paths) <= 2 * 21
    # Without a value that several links share, nothing is proved.
    assert bool(lacking(crawl)) == (values == "link")


def test_a_new_value_in_each_link_to_many_programs_does_not_multiply_the_site(tmp_path):
    def site(path):
        programs = (f"/{prose(number, 1)}.php?sid={session()}" for number in range(15))
        return links(*programs, text=prose(path.partition("?")[0]))

    crawl = simulate(site, tmp_path, limit=200)
    assert len(fetches(crawl)) == 16
    assert len(crawl.paths) <= 3 * 16


@pytest.mark.parametrize("values", ["response", "link"])
@pytest.mark.parametrize("size", [1, 5])
def test_a_forum_too_small_for_proof_ends_and_counts_what_it_left(tmp_path, size, values):
    crawl = simulate(dense_forum(values, size=size), tmp_path, limit=200)
    assert len(fetches(crawl)) == size + 6
    assert len(crawl.paths) <= 25 * size + 40
    assert lacking(crawl)


@pytest.mark.parametrize("is_chain", [False, True])
@pytest.mark.parametrize("pages", MAGAZINES)
def test_stories_that_look_alike_cost_no_other_story(tmp_path, pages, is_chain):
    site, topics = magazine(MAGAZINES[pages], is_chain), forum()
    if pages == "several pages":  # The crawl meets them after it has proved the forum's session id.
        site["/magazine"] = site.pop("/")

    def both(path):
        return site.get(path) or topics(path) + ('<a href="/magazine">' if "/topic/50?" in path else "")

    crawl = simulate(both, tmp_path)
    assert set(site) - set(crawl.paths) == set()
    assert len(crawl.paths) <= len(site) + 2 * SIZE


def test_photos_are_not_taken_for_copies_of_their_album(tmp_path):
    site = {"/": links(*(story(20 * album).replace("story", f"album/{album}") for album in range(10)))}
    for number in range(200):
        here, onward = (story(at).replace("story", f"album/{at // 20}") for at in (number, min(number + 1, 199)))
        text = f'<p>{prose(number // 20)}<p>{prose(here, 3)}<img src="/photo/{number}.jpg">'
        site[here] = links(onward, f"{onward}&large", text=text)
    assert set(site) - set(simulate(site.get, tmp_path).paths) == set()


def test_what_is_refused_without_proof_is_among_the_misses(crawl, serve):
    topics = dense_forum("link", size=2)
    crawl(HOME, via=serve(lambda hit: topics(hit.path)))
    assert "session id, but that is not proved" in typed("qa", "misses", "1", "--workspace", crawl.folder)
