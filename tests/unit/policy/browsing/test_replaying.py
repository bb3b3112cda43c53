import pytest

from harvester.policy.browsing import replaying

A = "http://a.test"


@pytest.mark.parametrize(
    ("wanted", "captured", "expected"),
    [
        ("/app.js?v=2", "/app.js?v=1", True),
        ("/app.js?v=2", "/app.js", True),
        ("/app.js?v=2", "/app.json", False),
        ("/list.php?kind=2", "/list.php?kind=1", False),
        ("/api?kind=2", "/api?kind=1", False),
        ("/api?_=1700000000001", "/api", True),
        ("/api?kind=1&_=17", "/api?kind=1&_=99", True),
        ("/api?kind=1&_=17", "/api?kind=2&_=17", False),
        ("/api?a=1&cachebust=1700000000001", "/api?a=1&cachebust=1700000000999", True),
        ("/api?a=1&ts=5", "/api?a=1&ts=6", False),
        ("/api?a=1&utm_source=x", "/api?a=1", True),
        ("/api?callback=jsonp12", "/api?callback=jsonp34", True),
        ("/api?done=jQuery123_456", "/api?done=jQuery789_012", True),
        ("/api?__wb_method=POST&q=2", "/api?__wb_method=POST&q=1", True),
    ],
)
def test_a_capture_stands_in_for_a_cache_busting_url(wanted, captured, expected):
    assert replaying.stands_in(A + wanted, A + captured, "text/plain") == expected


def test_a_manifest_stands_in_whatever_its_query():
    assert replaying.stands_in(f"{A}/film?token=2", f"{A}/film?token=1", "application/dash+xml")


@pytest.mark.parametrize(
    ("wanted", "captured", "media_type", "expected"),
    [
        ("page=2", "page=1", "application/json", True),
        ("page=2&v=8", "page=2&v=7", "application/json", False),
        ("section=sport", "section=arts", "application/json", True),
        ("month=3", "", "text/xml", True),
        ("x=1700000000001&y=0.7475686997&z=k3j9x0a1b2", "", "application/json", False),
        ("width=300", "width=600", "image/svg+xml", False),
    ],
)
def test_other_data_is_no_stand_in_worth_having(wanted, captured, media_type, expected):
    assert replaying.is_other_part(f"{A}/a.file?{wanted}", f"{A}/a.file?{captured}", media_type) == expected


@pytest.mark.parametrize(
    ("method", "path", "kind", "expected"),
    [
        ("GET", "/logout", "fetch", True),
        ("GET", "/vote?up=1", "image", True),
        ("GET", "/cart/add.js?id=1", "xhr", True),
        ("POST", "/graphql", "fetch", True),
        ("GET", "/cart/icon.png", "image", False),
        ("GET", "/api/events", "fetch", False),
    ],
)
def test_what_may_act_is_left_to_its_page(method, path, kind, expected):
    assert replaying.may_act(method, A + path, kind) == expected


def test_a_plain_action_is_no_lack_but_a_title_may_be():
    assert replaying.is_action(f"{A}/cart/add?id=4", "fetch", b"")
    assert replaying.is_action(f"{A}/ajax.php", "xhr", b"action=like_post")
    assert not replaying.is_action(f"{A}/api/follow-the-money", "fetch", b"")
    assert not replaying.is_action(f"{A}/cart/icon.png", "image", b"")


@pytest.mark.parametrize(
    ("url", "kind", "expected"),
    [
        ("https://www.googletagmanager.com/gtm.js?id=1", "script", True),
        ("https://stats.g.doubleclick.net/x", "image", True),
        (f"{A}/stats/matomo.php?idsite=1", "image", True),
        (f"{A}/anything", "ping", True),
        (f"{A}/banners/front.jpg", "image", False),
        (f"{A}/story?about=doubleclick.net/", "xhr", False),
        ("https://notsegment.com/app.js", "script", False),
    ],
)
def test_analytics_and_adverts_are_known(url, kind, expected):
    assert replaying.is_tracking(url, kind) == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<title>Shop</title><div id=app></div><script>let text = 'words'</script>", True),
        ("<noscript>Please turn on JavaScript <img src=x></noscript><p>Loading, please wait…", True),
        ("<svg style='display: none'><symbol/></svg><div hidden><div>One</div><p>Two</div>", True),
        ("<div hidden><div>One</div></div><input hidden><p>Hello", False),
        ("<p>Hello", False),
        ("<img src=a.png>", False),
        ("<p>It was a long way to the sea, and the road went on and on...", False),
    ],
)
def test_a_blank_page_has_no_words_or_pictures(html, expected):
    assert replaying.is_blank(html) == expected
