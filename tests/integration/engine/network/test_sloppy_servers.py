"""Crawls of servers whose faults a browser forgives."""

from tests.support.web import Reply, links


def test_a_sloppy_cookie_opens_its_gate(crawl, serve):
    site = {
        "/": Reply('<a href="/gate">', headers={"Set-Cookie": "ok=1; Domain=; Max-Age=3600.0; Path=x"}),
        "/gate": lambda hit: links("/inside") if hit.headers.get("cookie") == "ok=1" else links(),
    }
    crawl((web := serve(site)).url)
    assert "/inside" in web.paths


def test_a_redirect_after_a_space_is_followed(crawl, serve):
    site = {
        "/": b" HTTP/1.1 301 Moved\r\nLocation: /new\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
        "/new": "a",
    }
    crawl((web := serve(site)).url)
    assert web.paths == ["/", "/new"]


def test_an_error_pages_missing_image_leads_to_no_further_error_pages(crawl, serve):
    error = Reply('<a href="/home"><img src="img/lost.png"></a>', status=404)
    crawl((web := serve(lambda hit: links("/old") if hit.path == "/" else error)).url)
    assert web.paths == ["/", "/old", "/img/lost.png"]
