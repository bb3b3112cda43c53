"""Our index keys against those that pywb itself makes."""

import json
import random
import subprocess

import pytest

from harvester import urls
from harvester.postcrawl.records import cdxj
from harvester.urls.index_keys import pywb_key
from tests.support.readers import PYWB

HEX = "0123456789abcdefABCDEF0123456789"
HOSTS = ["a.test", "www.a.test", "WWW2.a.test", "www.www.a.test", "wwwx.a.test", "a.test.", "a..test", "bücher.test"]
HOSTS += ["192.0.2.1", "[2001:db8::1]", "localhost", "www.test", "user:secret@a.test", "a_b.test"]
PORTS = ["", "", "", ":80", ":443", ":8080", ":0", ":"]
IN_PATHS = [
    *"////aB.~;=@:+ é語%|\\",
    "..",
    "/./",
    "/../",
    "%2F",
    "%2e",
    "%7E",
    "%25",
    "%252F",
    "%23",
    "%3F",
    "%20",
    "%FF",
]
IN_PATHS += ["%zz", "%0A", f"/({HEX[:24]})/", f"/(S({HEX[:24]})F({HEX[:24]}))/", "x.aspx", f";jsessionid={HEX}"]
IN_QUERIES = [*"&&&&===aB2-+?/,é %#'\"<", "page", "%26", "%3D", "%2C", "%2520", "%00", "%23", f"sid={HEX}", "\n"]
IN_QUERIES += [f"PHPSESSID={HEX}", f"jsessionid={HEX}", f"ASPSESSIONIDabcdefgh={'X' * 24}", "CFID=1&CFTOKEN=2"]

ASK_FOR_KEYS = """
import json, sys
from pywb.utils.canonicalize import canonicalize
print(json.dumps([canonicalize(url) for url in json.load(sys.stdin)]))
"""
ASK_FOR_POSTS = """
import io, json, sys
from pywb.utils.canonicalize import canonicalize
from pywb.warcserver.inputrequest import MethodQueryCanonicalizer
def key(kind, text):
    body = text.encode("latin-1")
    return canonicalize(MethodQueryCanonicalizer("POST", kind, len(body), io.BytesIO(body)).append_query("http://a.test/"))
print(json.dumps([key(*request) for request in json.load(sys.stdin)]))
"""


def ask_pywb(program, question):
    return json.loads(subprocess.check_output([PYWB / "python", "-c", program], input=json.dumps(question), text=True))


def generated(count):
    """Each as a page might write it, as the crawler stores it, and some as the names of screenshots."""
    chance = random.Random(14)
    for number in range(count):
        url = f"{chance.choice(['http', 'https'])}://{chance.choice(HOSTS)}{chance.choice(PORTS)}/"
        url += "".join(chance.choices(IN_PATHS, k=chance.randrange(7)))
        if chance.random() < 0.7:
            url += "?" + "".join(chance.choices(IN_QUERIES, k=chance.randrange(9)))
        yield url
        if stored := urls.resolve(url):
            yield stored if number % 10 else f"urn:screenshot:{stored}"


@pytest.mark.tools
def test_keys_are_pywbs_own_for_thousands_of_generated_urls():
    asked = list(generated(10_000))
    pairs = zip(asked, ask_pywb(ASK_FOR_KEYS, asked), strict=True)
    assert [(url, key, pywb_key(url)) for url, key in pairs if pywb_key(url) != key][:5] == []


@pytest.mark.tools
def test_the_keys_of_posts_are_pywbs_own():
    field = '--x\r\nContent-Disposition: form-data; name="{}"{}\r\n\r\n{}\r\n'.format
    form = (
        field("q", "", "caf\xc3\xa9 & tea") + field("q", "", "") + field("f", '; filename="a"', "\xff\0") + "--x--\r\n"
    )
    requests = [
        ("application/x-www-form-urlencoded; charset=UTF-8", "b=x+y%0A&a=%23top&c=%C3%A9 "),
        ("application/x-www-form-urlencoded", "a=\xff"),
        ("application/json", '{"a": [1.0, 2.5, {"b": null, "a": false}], "text": "\\u00e9 &"}'),
        ("application/json", json.dumps({"long": "x" * 70_000, "a": 1})),
        ("application/json", "{broken"),
        ("application/json", ""),
        ("text/plain;charset=UTF-8", '{"a": 1}'),
        ("text/plain", "not JSON"),
        ("multipart/form-data; boundary=x", form),
        ("multipart/form-data", form),
        ("", "\xff" * 5000),
    ]
    entry = cdxj.CdxjEntry("http://a.test/", "1", "", "200", "", 0, 0)
    posts = [cdxj.with_request(entry, "POST", kind, text.encode("latin-1")) for kind, text in requests]
    assert [cdxj.line(post, "f").split()[0] for post in posts] == ask_pywb(ASK_FOR_POSTS, requests)
