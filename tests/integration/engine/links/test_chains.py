"""Chains of pages are followed for as long as they bring something new, unless a number is given for hops."""

import contextlib
import datetime
import random
import re
from urllib.parse import quote

import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from harvester.policy.traps import chains
from harvester.template import builtin, load
from harvester.urls import hops
from harvester_db.core.database import Database
from harvester_db.core.tables import jobs
from tests.support.simulation import HOME, simulate
from tests.support.sites import traps
from tests.support.web import Reply, links, prose, redirect

LENGTH = 200


def chain(body, length=LENGTH, onward="/page/{}"):
    """The front page is the first of them. Posts have words of their own, and each image has bytes of its own."""

    def site(path):
        if path.startswith("/img"):
            return Reply(f"GIF89a{path}", kind="image/gif")
        if path.startswith("/go/"):
            return redirect(path.removeprefix("/go"))
        if path.startswith("/post/"):
            return prose(path, 20)
        if path.startswith("/frame/"):
            return links(path.replace("frame", "post"))
        if path.startswith("/empty/"):
            return "Nothing is planned"
        if found := re.fullmatch(r"/(?:page/(\d+))?", path):
            number = int(found[1] or 1)
            return body(number) + (f'<a href="{onward.format(number + 1)}">older</a>' if number < length else "")
        return None

    return site


def pages_of(crawl):
    return sum(re.fullmatch(r"/(page/\d+)?", path) is not None for path in crawl.paths)


def words(number):
    return prose(number, 12)


REAL = {
    "words": chain(words),
    "one word": chain(lambda number: prose(number, 1)),
    "a price": chain(lambda number: f"A pound is 1.{random.Random(number).randint(100, 999)} euros"),
    "an image": chain(lambda number: f'<img src="/img/{number}.png">'),
    "an image by its query": chain(lambda number: f'<img src="/img?r={number}">'),
    "an image that is gone": chain(lambda number: f'<img src="/gone/{number}.png">'),
    "an image elsewhere": chain(lambda number: f'<img src="http://cdn.test/{1_700_000_000 + number}.png">'),
    "an image through a service": chain(lambda number: f'<img src="http://cdn.test/fit?url=a.test%2F{number}.jpg">'),
    "a wordless list": chain(lambda number: f'<a href="/post/{number}">read</a>'),
    "a list of wordless frames": chain(lambda number: f'<a href="/frame/{number}">read</a>'),
    "through redirects": chain(words, onward="/go/page/{}"),
    "with gaps": chain(lambda number: words(number) if number % 20 == 0 else "Empty"),
    "by script": chain(lambda number: f'{words(number)}<script>go("/page/{min(number + 1, LENGTH)}")</script>', 0),
}
BARREN = {
    "one word": lambda number: "Empty",
    "its own number": lambda number: f"Page {number} has no results",
    "a date": lambda number: f"{datetime.date(2027, 1, 1) + datetime.timedelta(31 * number):%B %Y}: no events",
    "tokens and adverts": lambda number: traps.page("Empty"),
    "a menu with a session id": lambda number: "".join(
        f'<a href="/post/{post}?PHPSESSID={random.getrandbits(64):x}">on</a>' for post in range(min(number, 20))
    ),
    "empty days": lambda number: f'<a href="/empty/{number}">day</a>',
    "a counter elsewhere": lambda number: (
        f'<img src="http://ads.test/p.gif?v={random.getrandbits(64):x}a1&r={number}">'
    ),
    "a widget elsewhere": lambda number: (
        f'<iframe src="http://s.test/like?href={quote(f"{HOME}/page/{number}")}"></iframe>'
    ),
}


@pytest.mark.parametrize("name", REAL)
def test_a_chain_that_brings_something_new_is_followed_to_its_end(tmp_path, name):
    assert pages_of(simulate(REAL[name], tmp_path)) == LENGTH


@pytest.mark.parametrize("name", ["words", "a wordless list"])
def test_it_is_so_without_the_trap_learner_too(tmp_path, name):
    assert pages_of(simulate(REAL[name], tmp_path, {"frontier.learn_traps": False})) == LENGTH


@pytest.mark.parametrize("name", BARREN)
@pytest.mark.parametrize("learns", [True, False])
def test_a_chain_with_nothing_new_ends_soon(tmp_path, name, learns):
    crawl = simulate(chain(BARREN[name], 400), tmp_path, {"frontier.learn_traps": learns})
    assert 25 < pages_of(crawl) < 80
    assert set(crawl.refused.values()) == {"too-many-hops"}


def test_a_chain_ends_soon_after_its_last_new_page(tmp_path):
    crawl = simulate(chain(lambda number: words(number) if number <= 100 else "Empty", 1000), tmp_path)
    assert 100 < pages_of(crawl) < 200


def test_empty_pages_of_two_kinds_that_name_each_other_end_soon(tmp_path):
    def site(path):
        kind, number = ("month", 0) if path == "/" else (path.split("/")[1], int(path.split("/")[2]))
        onward = f"/day/{number}" if kind == "month" else f"/month/{number + 1}"
        return links(onward, text=prose(path) if number < 30 else "Empty")

    assert 60 < len(simulate(site, tmp_path).paths) < 250


def test_empty_frames_within_frames_end_soon(tmp_path):
    crawl = simulate(lambda path: f'<iframe src="/{int(path[1:] or 0) + 1}"></iframe>', tmp_path)
    assert len(crawl.paths) < 150


def test_a_list_is_followed_whose_posts_were_all_fetched_before(tmp_path):
    front = "".join(f'<a href="/post/{number}">post</a>' for number in range(1, LENGTH + 1))
    site = chain(lambda number: front if number == 1 else f'{prose(f"/post/{number}", 20)}<a href="/post/{number}">')
    assert pages_of(simulate(site, tmp_path)) == LENGTH


def test_a_comic_of_thousands_keeps_its_rows_small(tmp_path):
    crawl = simulate(chain(lambda number: f'<img src="http://cdn.test/{number}.png">', 2000), tmp_path)
    last = crawl.queued[f"{HOME}/page/2000"]
    assert last.hops == "1989+LLLLLLLLLL"
    assert last.cost == 1999
    assert "http://cdn.test/2000.png" in crawl.queued


def test_machine_made_pages_end_at_the_backstop(tmp_path, monkeypatch):
    monkeypatch.setattr(chains, "BACKSTOP", 60)
    crawl = simulate(chain(words), tmp_path)
    assert crawl.refused == {f"{HOME}/page/62": "too-many-hops"}


def test_a_random_number_on_every_page_has_a_nearer_backstop(tmp_path):
    crawl = simulate(chain(lambda number: f"Request {random.randrange(10_000, 99_999)}", 2000), tmp_path)
    assert 1000 < pages_of(crawl) < 1100


HOP_RULES = [{"accept": "in-scope"}, {"reject": "too-many-hops"}]


@pytest.mark.parametrize(
    ("template", "settings", "most"),
    [
        (None, {"scope.max_hops": 25}, 25),
        (None, {"scope.max_hops": 70}, 70),
        (None, {"scope.rules": [{"accept": "in-scope"}, {"reject": "too-many-hops", "limit": 25}]}, 25),
        (None, {"scope.rules": [*HOP_RULES, {"reject": "hops-match", "patterns": ["L{61,}"]}]}, 60),
        (None, {"sites": [{"prefixes": [f"{HOME}/page/"], "set": {"scope": {"max_hops": 25}}}]}, 25),
        ("default_orderxml", None, 25),
        ("host_100levels_orderxml", None, 100),
    ],
)
def test_a_number_for_hops_is_exact(tmp_path, template, settings, most):
    assert pages_of(simulate(chain(words), tmp_path, settings, template)) == most + 1


def test_only_the_default_template_has_no_number_for_hops():
    assert [name for name in builtin.names() if load.load(name).scope.max_hops is None] == ["default"]


def test_an_imported_template_has_a_number_for_hops_even_if_its_scope_is_not_known(tmp_path):
    order = '<crawl-order><controller><newObject name="scope" class="our.OwnScope"/></controller></crawl-order>'
    (tmp_path / "order.xml").write_text(order)
    assert load.load(tmp_path / "order.xml").scope.max_hops == 25


def test_a_template_that_is_shown_whole_reads_back_the_same(tmp_path):
    (tmp_path / "whole.toml").write_text(load.as_toml(load.load(), is_whole=True))
    assert load.load(tmp_path / "whole.toml") == load.load()


@given(st.lists(st.tuples(st.sampled_from("LLLERXM"), st.booleans()), max_size=120))
def test_folding_keeps_a_path_s_length_and_its_last_steps(steps):
    whole = folded = ""
    for letter, is_renewed in steps:
        whole, folded = whole + letter, hops.extended(folded, letter)
        folded = hops.fold(folded, 10) if is_renewed else folded
        assert hops.length(folded) == hops.length(whole)
        assert folded[-10:] == whole[-10:]
        assert hops.embeds_in_a_row(folded) >= min(hops.embeds_in_a_row(whole), 1)


def test_a_blog_is_archived_with_its_posts_their_images_and_their_links(crawl, serve):
    site = {"/": links("/page/1")}
    for number in range(1, 41):
        site[f"/page/{number}"] = links(f"/page/{min(number + 1, 40)}", f"/post/{number}", text=words(number))
        site[f"/post/{number}"] = links(f"/notes/{number}", text=f'{prose(number)}<img src="http://cdn.test/{number}">')
    crawl(HOME, via=serve(site))
    assert len(crawl.captured) == 1 + 4 * 40
    assert crawl.logged("/page/40")[4] == "30+LLLLLLLLLL"


def test_a_job_that_was_begun_under_the_earlier_default_resumes_with_the_same_command(crawl, serve):
    web = serve(lambda hit: chain(words, 30)(hit.path))
    crawl(HOME, via=web, settings={"scope.max_hops": 25, "limits.objects": 3})
    with contextlib.closing(Database(crawl.folder / "harvester.db")) as database:
        database.write_one(sa.update(jobs).values(state="paused", reason=None, closed=False, ended_at=None))
    assert crawl(HOME, via=web).captured == 26
