from harvester import urls
from harvester.fetch import forwarded_headers
from harvester.policy.scope import page_requests
from harvester.template import load
from harvester_db.model import Candidate

ROUTE = Candidate(b"key", "http://a.test/x", "a.test", 1, 1, "E", 1, 0)


def test_each_method_and_body_has_a_row_of_its_own():
    requests = [("GET", None), ("HEAD", None), ("POST", b""), ("POST", b"1"), ("POST", b"2")]
    keys = [page_requests.judged(ROUTE, method, body, "*/*", False).key for method, body in requests * 2]
    assert keys[0] == ROUTE.key
    assert len(set(keys)) == len(requests)


def test_another_sites_page_cannot_post_with_a_login():
    def refusal(method, page):
        is_foreign = page_requests.uses_foreign_login(urls.split(ROUTE.url), urls.split(page), {"a.test"})
        return page_requests.judged(ROUTE, method, None, "*/*", is_foreign).refusal

    assert refusal("POST", "http://b.test/") == "cross-site-post"
    assert refusal("GET", "http://b.test/") is refusal("POST", "http://www.a.test/") is None


def test_the_template_and_the_jar_go_before_what_a_page_says():
    http = load.load(None, {"http.referer": False, "http.headers": {"accept-language": "da"}}).http
    of_page = {"Referer": "http://a.test/", "Accept-Language": "en", "X-Key": "k"}
    assert forwarded_headers.merged(of_page, {"User-Agent": "masquerade"}, urls.split("http://a.test/api"), http) == {
        "X-Key": "k",
        "User-Agent": "masquerade",
    }
    assert forwarded_headers.with_cookies("a=new", f"a=old; b=1; c=\r\nX: y; d={'x' * 7000}") == "a=new; b=1"
