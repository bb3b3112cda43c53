import random

import pytest

from harvester.urls.index_keys import pywb_key, replayweb_key

HEX = "0123456789abcdefABCDEF0123456789"


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("http://a.test/%7Eann/", "test,a)/~ann"),
        ("http://a.test/x?tags=a%2Cb", "test,a)/x?tags=a,b"),
        ("http://a.test/y?page2=1&page=2", "test,a)/y?page=2&page2=1"),
        ("http://a.test/img//b.png", "test,a)/img/b.png"),
        ("https://www2.a.test:443/Z?", "test,a)/z"),
        (f"http://a.test/?PHPSESSID={HEX}&a=1", "test,a)/?a=1"),
        ("http://192.0.2.1:8080/caf%C3%A9", "1,2,0,192:8080)/caf%c3%a9"),
    ],
)
def test_the_key_of_a_url(url, key):
    assert pywb_key(url) == key


def test_replaywebpage_keeps_slashes_and_escapes():
    assert replayweb_key("https://www2.A.test:8443/%7Eann//?p=2&p2=1") == "test,a:8443)/%7eann//?p2=1&p=2"


def test_a_plain_url_has_the_key_that_any_other_would():
    rng = random.Random(1)
    for _ in range(3000):
        host = "".join(rng.choices(("www", "a", "1", ".", "-"), k=rng.randrange(1, 5)))
        url = f"http://{host}{''.join(rng.choices(('/', '/', 'A', 'b.aspx', '.', '_'), k=rng.randrange(6)))}"
        assert pywb_key(url) == pywb_key(f"{url}#")
