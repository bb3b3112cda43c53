"""What a page may send after a press."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvester.policy.browsing.actions import Caution, Gate, is_report

MULTIPART = '--b\r\nContent-Disposition: form-data; name="page"\r\n\r\n2\r\n--b--'
QUERY = {"query": "query Likes { likes }"}
# The requests under each caution are held from that one on.
HELD_FROM = {
    Caution.CONSENT: [
        ("POST", "/wp-admin/admin-ajax.php", "id=2&action=post_like"), ("POST", "/api/items/7/deleteItem", ""),
        ("GET", "/logout.php", ""), ("GET", "/index.php?do=vote&id=2", ""), ("POST", "/api/pay", ""),
        ("POST", "/api/list", "page=2&_method=DELETE"), ("GET", "/events/7/rsvp", ""), ("GET", "/sign-out", ""),
        ("GET", "/?action=logOut", ""), ("POST", "/api/posts/7/likes", ""), ("POST", "/api/orders", ""),
        ("POST", "/poll/7/castVote", ""), ("POST", "/api/reactions", {"type": "like"}),
    ],
    Caution.STEP: [
        ("POST", "/consent/save", ""), ("GET", "/shop?add-to-cart=12", ""), ("GET", "/items?delete=7", ""),
        ("POST", "/api", "mutation { pin }"), ("POST", "/api", {"query": "# Pin it\nmutation { pin }", "page": 2}),
        ("POST", "/api", {"query": "fragment A on B { c }\n mutation { pin }"}),
        ("POST", "/api", [QUERY, {"query": "mutation Pin { pin }"}]), ("GET", "/api?query=mutation%7Bpin%7D", ""),
    ],
    Caution.SAYS_MORE: [
        ("POST", "/do/1", ""), ("POST", "/api/x", {"id": 7}), ("POST", "/api/comments", "text=hello"),
        ("POST", "/search/7/pin", ""), ("POST", "/api/seen", {"page": "/news"}), ("POST", "/api/seen", "page_id=7"),
        ("POST", "/api", {"operationName": "Pin"}), ("POST", "/api", {"query": "a word"}),
        ("POST", "/api", [QUERY, {"id": "5f3a"}]), ("POST", "/api/mine", {**QUERY, "title": "Mine"}),
        ("POST", "/api", {"variables": {"after": None}}), ("POST", "/api", []), ("POST", "/a.asmx", "{id: 7}"),
        ("POST", "/api/credits", {"limit": 10}),
    ],
    Caution.OPENS: [
        ("POST", "/api/items", {"page": 2}), ("POST", "/api/items?offset=20", ""), ("POST", "/api", MULTIPART),
        ("POST", "/api/items", {"pageNumber": "2"}), ("POST", "/views/ajax", "view_name=news&args%5Bpaged%5D=2"),
        ("POST", "/api", {"variables": {"after": "YQ=="}}), ("POST", "/api", "last_id=a7"),
    ],
    Caution.SHOWS: [
        ("POST", "/api/playback", {"id": 7}), ("POST", "/wp-admin/admin-ajax.php", "action=load_tab&tab=news"),
        ("POST", "/api", {"operationName": "GetStories"}), ("POST", "/News.aspx", "__EVENTTARGET=btnMore"),
        ("POST", "/api/list", {"type": "news", "order": "desc"}), ("POST", "/rpc", {"method": "list.join"}),
    ],
    Caution.LIKELY: [
        ("POST", "/wp-admin/admin-ajax.php", "action=load_posts&page=2"), ("POST", "/news/page/2", ""),
        ("POST", "/1/indexes/*/queries", {"requests": [{"indexName": "a", "params": "query=&page=1"}]}),
    ],
    Caution.UNKNOWN: [
        ("GET", "/r?story=7&page=1", ""), ("GET", "/data/vote.json", ""), ("GET", "/api/posts/7/likes", ""),
        ("GET", "/news/vote-on-sunday-is-close", ""), ("OPTIONS", "/api/items", ""), ("GET", "/r?id=7&page=1", ""),
        ("GET", "/posts/7/pin?page=1", ""), ("GET", "/do/4", ""), ("GET", "/r?storyId=7&page=2", ""),
    ],
    Caution.ROUTE: [
        ("GET", "/news?page=2&_=1700000000", ""), ("GET", "/news/page/2/", ""), ("GET", "/list/2", ""),
        ("GET", "/api/list?page=2&order=desc", ""), ("GET", "/news?topic=4&offset=10&size=10", ""),
        ("POST", "/graphql", QUERY), ("POST", "/api", [{"query": "{ stories { title } }"}, QUERY]),
    ],
}  # fmt: skip


def admits(gate, caution, method, path, body="", kind="fetch"):
    gate.caution = caution
    sent = body if isinstance(body, str) else json.dumps(body)
    return gate.admits(method, f"http://a.test{path}", sent.encode(), kind)


@pytest.mark.parametrize(("least", "sent"), [(least, sent) for least in HELD_FROM for sent in HELD_FROM[least]])
def test_the_less_is_known_of_a_control_the_more_a_request_must_show(least, sent):
    held = [caution for caution in Caution if not admits(Gate(), caution, *sent)]
    assert held == [caution for caution in Caution if caution >= least]


@pytest.mark.parametrize(
    ("body", "is_admitted"),
    [
        ({"hash": "a", "variables": {"of": "news", "after": "Yg=="}}, True),
        ({"variables": {"of": "news", "limit": 40}, "hash": "a"}, True),
        ({"hash": "b", "variables": {"of": "news", "after": "Yg=="}}, False),
        ({"hash": "a", "variables": {"of": "sport", "after": "Yg=="}}, False),
        ({"hash": "a", "variables": {"of": "news", "star": True}}, False),
    ],
)
def test_the_pages_own_request_may_be_sent_again_with_only_its_paging_changed(body, is_admitted):
    gate = Gate()
    assert admits(gate, Caution.NONE, "POST", "/api", {"hash": "a", "variables": {"of": "news", "after": None}})
    assert admits(gate, Caution.UNKNOWN, "POST", "/api", body) == is_admitted


def test_a_step_vouches_for_other_values_but_not_for_another_command():
    gate = Gate()
    assert admits(gate, Caution.STEP, "POST", "/api", "op=nyheder&n=1")
    bodies = ("n=2&op=nyheder", "op=stjerne&n=2", "op=nyheder&n=2&stjerne=1")
    assert [admits(gate, Caution.LIKELY, "POST", "/api", body) for body in bodies] == [True, False, False]


def test_a_list_of_offers_may_be_read_but_no_consent_takes_one_up():
    assert not admits(Gate(), Caution.CONSENT, "POST", "/api/offers/3/accept")
    assert admits(Gate(), Caution.SAYS_MORE, "POST", "/api/offers", {"page": 2})
    assert admits(Gate(), Caution.SAYS_MORE, "POST", "/api/ratings/search", {"page": 2})


def test_files_pass_where_a_scripts_requests_do_not():
    assert admits(Gate(), Caution.UNKNOWN, "GET", "/cart/icon.png?v=2", kind="image")
    assert not admits(Gate(), Caution.UNKNOWN, "GET", "/r.gif?id=7", kind="image")
    assert not admits(Gate(), Caution.SAYS_MORE, "POST", "/list", "page=2", kind="ping")
    kinds = ("script", "image", "xhr")
    assert [kind for kind in kinds if admits(Gate(), Caution.ROUTE, "GET", "/7.js", kind=kind)] == ["script"]


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("/api/event", '{"n": "more"}', True),
        ("/t", "event_name=click", True),
        ("/t", '{"u": "http://a.test/news"}', True),
        ("/api/event", "page=2", False),
        ("/api/event/list", "month=5", False),
        ("/api/events", "month=5", False),
        ("/stats", "", False),
    ],
)
def test_a_sites_own_analytics_are_told_from_its_lists(path, body, expected):
    assert is_report(f"http://a.test{path}", body.encode(), "http://a.test/news") == expected


@given(st.binary() | st.text('[]{}":,=&a1').map(str.encode) | st.sampled_from([b"[" * 5000, b"[" * 500 + b"]" * 500]))
def test_no_body_gets_past_an_unknown_control_by_chance(body):
    gate = Gate()
    gate.caution = Caution.UNKNOWN
    assert not gate.admits("POST", "http://a.test/api", body, "fetch")
