"""The jar keeps and sends what a browser does."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvester.fetch.cookies import MAX_HEADER, Cookies
from harvester.template import cookies_file
from harvester.template.text import Malformed

PAGE = "http://www.a.test/dir/page"
PAST = "Thu, 01 Jan 1970 00:00:00 GMT"

# The Set-Cookie headers of an answer from PAGE, and the Cookie header of the next request for it.
ON_ONE_PAGE = [
    (["a=1; Domain="], "a=1"),
    (["a=1; Max-Age=3600.5"], "a=1"),
    (["a=1; Max-Age=0.0"], "a=1"),
    (["a=1; Max-Age=soon; Expires=" + PAST], None),
    (["a=1; Max-Age=60; Expires=" + PAST], "a=1"),
    (["a=1; Max-Age=" + "9" * 30], "a=1"),
    (["a=1; Max-Age"], "a=1"),
    (["a=1", "a=; Max-Age=0"], None),
    (["a=1", "a=; Max-Age=-1"], None),
    (["a=1", "a=deleted; expires=" + PAST], None),
    (["a=1", "a=x; expires=Thu, 01-Jan-70 00:00:01 GMT"], None),
    (["a=1", "a=x; expires=Wed, 31 Dec 1969 23:59:59 GMT"], None),
    (["a=1", "a=x; expires=Mon, 01 Jan 0001 00:00:00 GMT"], None),
    (["a=1", "a=x; expires=Mon, 01 Jan 1600 00:00:00 GMT"], None),
    (["a=1; expires=Sun Nov  6 08:49:37 1994"], None),
    (['a=1; expires="1994 november 6 8:49:37 +0100"'], None),
    (["a=1; expires=Tue, 01-Jan-69 00:00:00 GMT"], "a=1"),
    (["a=1; expires=Fri, 31 Dec 9999 23:59:59 GMT"], "a=1"),
    (["a=1; expires=31 Feb 1999 00:00:00"], "a=1"),
    (["a=1; expires=01 Jan 1999"], "a=1"),
    (["a=1; expires=0", "b=2; expires=-1"], "a=1; b=2"),
    (["a=1; Path=x", "b=2; Path=", "c=3; Path"], "a=1; b=2; c=3"),
    (['a=1; Path="/other"'], "a=1"),
    (["a=1; Path=/di", "b=2; Path=/dir/page/", "c=3; Path=/DIR"], None),
    (["a=1; Path=/other; Path=/"], "a=1"),
    (["a=1; Path=/", "b=2; Path=/dir/page", "c=3", "d=4; Path=/"], "b=2; c=3; a=1; d=4"),
    (["z=1", "a=2", "z=1"], "z=1; a=2"),
    (["a=1", "a=2; Domain=www.a.test"], "a=1; a=2"),
    (["token"], "token"),
    (["=token", "=other"], "other"),
    (["=a=b", "=", ";"], None),
    (["a="], "a="),
    ([' a b = "x, y" ; c'], 'a b="x, y"'),
    (['a="x;y"'], 'a="x'),
    (["a=b=c", "path=1", "$v=2"], "a=b=c; path=1; $v=2"),
    (["a=bl\xc3\xa5\xc3\xa0"], "a=bl\xc3\xa5\xc3\xa0"),
    (["a=1\x01"], None),
    (["a=1; Version=1; Port=99; Discard; HttpOnly; SameSite=Strict"], "a=1"),
    (["a=1; Secure"], None),
    (["__Secure-a=1", "__host-b=2; Path=/"], None),
    (["a=" + "x" * 4095 + "; Path=/"], "a=" + "x" * 4095),
    (["a=" + "x" * 4096], None),
    (["a=1; Path=/" + "x" * 1024], "a=1"),
]
# Where the header came from, the header, the next request, and whether it carries the cookie.
ACROSS_PAGES = [
    (PAGE, "a=1", "http://www.a.test/dir", True),
    (PAGE, "a=1", "http://www.a.test/", False),
    ("http://www.a.test/page?x=/y/z", "a=1", "http://www.a.test/other", True),
    (PAGE, 'a=1; Path="/"', "http://www.a.test/", False),
    (PAGE, "a=1; Path=/", "http://www.a.test:8080/", True),
    (PAGE, "a=1; Path=/", "http://sub.www.a.test/", False),
    (PAGE, "a=1; Path=/; Domain=", "http://sub.www.a.test/", False),
    (PAGE, "a=1; Path=/; Domain=A.TEST", "http://a.test/", True),
    (PAGE, "a=1; Path=/; Domain=.a.test", "http://x.y.a.test/", True),
    (PAGE, "a=1; Path=/; Domain=a.test", "http://aa.test/", False),
    (PAGE, "a=1; Path=/; Domain=a.test.", "http://www.a.test/", False),
    (PAGE, "a=1; Path=/; Domain=www.a.test:80", "http://www.a.test/", False),
    (PAGE, "a=1; Path=/; Domain=other.a.test", "http://other.a.test/", False),
    (PAGE, "a=1; Path=/; Domain=test", "http://www.a.test/", False),
    ("http://a.co.uk/", "a=1; Domain=co.uk", "http://a.co.uk/", False),
    ("http://a.github.io/", "a=1; Domain=github.io", "http://a.github.io/", False),
    ("http://github.io/", "a=1; Domain=github.io", "http://github.io/", True),
    ("http://github.io/", "a=1; Domain=github.io", "http://a.github.io/", False),
    ("http://xn--bl-zia.test/", "a=1; Domain=bl\xc3\xa5.test", "http://www.xn--bl-zia.test/", True),
    ("http://intranet/", "a=1", "http://intranet/", True),
    ("http://intranet/", "a=1; Domain=intranet", "http://intranet/", True),
    ("http://intranet/", "a=1", "http://intranet.local/", False),
    ("http://192.0.2.1/", "a=1; Domain=192.0.2.1", "http://192.0.2.1/", True),
    ("http://192.0.2.1/", "a=1; Domain=0.2.1", "http://192.0.2.1/", False),
    ("http://[2001:db8::1]/", "a=1", "http://[2001:db8::1]:81/", True),
    ("http://localhost/", "a=1; Secure", "http://localhost/", True),
]


def after(url, headers):
    jar = Cookies()
    jar.accept(url, headers)
    return jar


@pytest.mark.parametrize(("headers", "sent"), ON_ONE_PAGE, ids=lambda value: str(value)[:60])
def test_headers_are_read_as_a_browser_reads_them(headers, sent):
    assert after(PAGE, headers).header_for(PAGE) == sent


@pytest.mark.parametrize(("source", "header", "target", "is_sent"), ACROSS_PAGES)
def test_a_cookie_goes_where_a_browser_sends_it(source, header, target, is_sent):
    assert after(source, [header]).header_for(target) == ("a=1" if is_sent else None)


def test_a_secure_cookie_is_neither_sent_nor_replaced_in_clear():
    jar = after("https://a.test/", ["a=1; Secure", "__Host-b=2; Secure; Path=/", "__Host-c=3; Secure; Domain=a.test"])
    jar.accept("http://a.test/", ["a=forged"])
    assert jar.header_for("https://a.test/") == "a=1; __Host-b=2"
    assert jar.header_for("http://a.test/") is None


def test_a_cookie_expires():
    now = 1000.0
    jar = Cookies(clock=lambda: now)
    jar.accept(PAGE, ["a=1; Max-Age=10", "b=2"])
    now += 10
    assert jar.header_for(PAGE) == "b=2"


def test_a_flood_of_cookies_does_not_push_out_one_that_is_renewed():
    jar = Cookies()
    for number in range(500):
        jar.accept(PAGE, ["session=1", f"seen{number}={'x' * 100}"])
    header = jar.header_for(PAGE)
    assert header.startswith("session=1; ")
    assert "seen499=" in header
    assert len(header) <= MAX_HEADER
    assert len(jar.listed()) == 180


def test_the_cookies_of_other_hosts_take_no_room_in_a_header():
    jar = after(PAGE, ["session=1"])
    for number in range(5):
        jar.accept(f"http://h{number}.a.test/", ["big=" + "x" * 3000])
    assert jar.header_for(PAGE) == "session=1"


@given(st.lists(st.text(st.characters(max_codepoint=255)) | st.sampled_from([case[0][0] for case in ON_ONE_PAGE])))
def test_any_headers_give_a_safe_header_that_outlasts_storing(headers):
    jar = after(PAGE, headers)
    sent = jar.header_for(PAGE)
    assert not {"\r", "\n", "\0"} & set(sent or "")
    assert Cookies(jar.stored()).header_for(PAGE) == sent


def test_a_jar_of_the_first_release_is_read():
    def stored(name, value, domain, **changes):
        fields = {"version": 0, "name": name, "value": value, "port": None, "port_specified": False, "domain": domain}
        fields |= {"domain_specified": domain[0] == ".", "domain_initial_dot": False, "path": "/", "secure": False}
        return fields | {"path_specified": True, "expires": None, "discard": True, "rfc2109": False} | changes

    cookies = [stored("a", "1", ".a.test"), stored("bare", None, "www.a.test"), stored("own", "2", "a.test")]
    cookies += [stored("old", "3", ".a.test", expires=1), stored("b", "4", "intranet.local")]
    jar = Cookies(json.dumps(cookies))
    assert jar.header_for(PAGE) == "a=1; bare"
    assert jar.header_for("http://intranet/") == "b=4"


@pytest.mark.parametrize(
    ("line", "sent"),
    [
        (".a.test\tFALSE\t/\tFALSE\t4000000000\tk\tv", "k=v"),
        ("a.test\tTRUE\t/\tFALSE\t\tk\tv w", "k=v w"),
        ("a.test\tFALSE\t/\tFALSE\t0\tk\tv", None),
        ("www.a.test:8080\tFALSE\t/\tFALSE\t0\tk\t", "k="),
        (".a.test\tTRUE\t/\tFALSE\t0\t\ttoken", "token"),
        (".a.test\tTRUE\t/\tFALSE\t0\tmy key\tv", "my key=v"),
        (".a.test\tTRUE\t/\tFALSE\t\t12\tv", "12=v"),
        (".a.test  true  /  false  1.8E+10  k  blå", "k=bl\xc3\xa5"),
    ],
)
def test_a_line_of_a_cookies_file(line, sent):
    jar = Cookies()
    jar.add(*cookies_file.parse(line))
    assert jar.header_for(PAGE) == sent


def test_cookies_exported_as_json_are_refused_by_name():
    with pytest.raises(Malformed, match="JSON"):
        cookies_file.parse('[\n{"domain": ".a.test", "name": "k", "value": "v"}]')
