"""Cookie gates."""

import pytest

from tests.support.web import Reply, links, prose, redirect

PAGES = ["/a", "/b", "/c", "/d", "/e"]
PASS = {"Set-Cookie": "seen=1; Path=/"}


def refresh(to, **headers):
    return Reply(f'<meta http-equiv="refresh" content="0; url={to}">', headers=headers)


GATES = {
    "back to the last page": (lambda path: redirect("/gate"), lambda hit: redirect("/e", **PASS)),
    "on to the front page": (lambda path: redirect("/gate"), lambda hit: redirect("/", **PASS)),
    "with the way back in its query": (
        lambda path: redirect(f"/gate?back={path}"),
        lambda hit: redirect(hit.path.partition("=")[2], **({} if "cookie" in hit.headers else PASS)),
    ),
    "by refresh": (lambda path: refresh("/gate"), lambda hit: refresh("/a", **PASS)),
    "that only says welcome": (lambda path: redirect("/gate"), lambda hit: Reply("Welcome", headers=PASS)),
    "in each page": (lambda path: refresh(path, **PASS), None),
}


@pytest.mark.parametrize("patience", [0, 0.3])
@pytest.mark.parametrize("gate", GATES)
def test_every_page_that_met_the_gate_has_one_capture_and_it_is_the_page(crawl, serve, gate, patience):
    turn_away, let_in = GATES[gate]

    def site(hit):
        if hit.path.startswith("/gate"):
            return let_in(hit)
        if hit.path in PAGES:
            return links(f"{hit.path}/inner") if "cookie" in hit.headers else turn_away(hit.path)
        return links(*PAGES, text=prose(hit.path))

    crawl("http://a.test/", via=serve(site), settings={"http.patience": patience})
    for path in PAGES:
        assert b"/inner" in crawl.capture(f"a.test{path}").block
        assert crawl.capture(f"{path}/inner").status == 200


def test_a_gate_that_never_lets_us_in_is_tried_only_a_few_times(crawl, serve):
    def site(hit):
        if hit.path.startswith("/gate"):
            return redirect("/", **{"Set-Cookie": f"try{len(web.hits)}=1"})
        return redirect(f"/gate?n={len(web.hits)}") if hit.path == "/" else None

    crawl("http://a.test/", via=(web := serve(site)))
    assert web.paths.count("/") <= 4


def test_a_page_that_refreshes_itself_and_renews_its_cookie_is_fetched_once(crawl, serve):
    web = serve({"/": links("/news", headers=PASS), "/news": refresh("/news", **PASS)})
    crawl("http://a.test/", via=web)
    assert web.paths == ["/", "/news"]


def test_a_redirect_that_sets_a_session_cookie_is_no_gate(crawl, serve):
    web = serve({"/": redirect("/start"), "/start": redirect("/en/", **PASS), "/en/": prose(1)})
    crawl("http://a.test/", via=web)
    assert web.paths == ["/", "/start", "/en/"]
