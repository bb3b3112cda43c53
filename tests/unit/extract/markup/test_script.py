import json

import pytest

from tests.support.extraction import SITE, hops, links, read

JS = "text/javascript"


@pytest.mark.parametrize(
    "text",
    [
        *("http://other.test/", "https://other.test/a?b=1", "//cdn.other.test/a", "http://192.0.2.1:81/a"),
        *("/i/a.png", "i/a.png", "../a.js", "js/a.min.js", "logo.png", "page2.html", "/show.php?id=3", "/api/v1/items"),
        *("/bl%C3%A5.png", "/blå.png", "/a@2x.png", "site.min.css"),
    ],
)
def test_likely_strings_are_guessed(text):
    assert [link.hop for link in read(f"x = {json.dumps(text)}", JS).links] == ["X"]


@pytest.mark.parametrize(
    "text",
    [
        *("text/html", "image/svg+xml", "application/json", "application/vnd.adobe.pdf", "1.2.3", "v1.0/2", "/1/2"),
        *("a.b.c", "window.location", "this.html", "Node.js", "com.example.pdf", "div.item", "click.bs.modal"),
        *("/i/%s.png", "/i/%02d.png", "/i/{id}.png", "/i/${id}.png", "/user/:id/edit", "/i/*.png", "/a.php?id="),
        *("/", "//", "./", "../", "/images/", "js/", "/edit", ".png", "_thumb.jpg", ".min.js", "@2x.png", "and/or"),
        *("MM/DD/YYYY", "Europe/Paris", "http://", "https://www.", "//comment", "http://www.w3.org/2000/svg"),
        *("a@b.test", "www.other.com/a.png", "./node_modules/a/b.js", "see a.png", "data:image/png;a.png", "/g"),
    ],
)
def test_doubtful_strings_are_not(text):
    assert links(f"x = {json.dumps(text)}", JS) == ""


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (r'f("\/a\u002Fb\x2epng", "/\u{62}.png")', "X:/a/b.png X:/b.png"),
        (r'f("//example.test/\ud83d\ude00")', "X:/%F0%9F%98%80"),
        ("f(`/a.png`, `/${b}.png`, '/c.png')", "X:/a.png X:/c.png"),
        ("// it's '/no.png'\n/* \"/no.png\" */ f('/a.png')", "X:/a.png"),
        ("""s.replace(/['"/]/g, ""); x = a / b; f("/a.png"); y = c / d""", "X:/a.png"),
        ('f(base + "/no/no.png", "/no/no" + id, "http://no.test/a/" + id)', ""),
        ('x = {"no.html":1, a: b === "no.png" ? "a.png":"b.png"}', "X:/d/a.png X:/d/b.png"),
        ('location.href = "/a"; fetch("/b/"); x = {url: "./c", src: "e.js"}', "X:/a X:/b/ X:/d/c X:/d/e.js"),
        ("""document.write('<img src="/a?b=1&amp;c=2&copy=3">')""", "X:/a?b=1&c=2&copy=3"),
        ("""e.style.background = "url('/a.png')" """, "X:/a.png"),
        ('f("/no.png\n"/a.png")', "X:/a.png"),
    ],
)
def test_literals_in_their_surroundings(code, expected):
    assert links(code, JS) == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('const {pathname} = new URL(x, "http://other.test")', ""),
        ("new URL(f(a, b), 'https://other.test/base/'); URL.canParse(a.b,`http://other.test/`)", ""),
        ('const $h="http://other.test",n=1;function f(e){return new URL(e,$h).pathname}', ""),
        ('new URL("http://other.test/"); new URL(x, h)', "X:http://other.test/"),
        ('f(new URL(x), "http://other.test/")', "X:http://other.test/"),
        ('h = "http://other.test/a.png"; new URL(x, h)', "X:http://other.test/a.png"),
    ],
)
def test_a_base_for_parsing_is_no_link(code, expected):
    assert links(code, JS) == expected


def test_a_request_that_is_named_as_an_action_is_not_guessed():
    acting = """fetch("/api/like"); $.get("vote.php?id=3"); $.ajax({url: "/cart/add"}); x = "/a.php?do=delete&id=7";"""
    others = """fetch("/api/likes"); fetch("/checkout/texts.json"); x = {url: "/save-the-date"}; fetch("http://[a/b")"""
    assert links(acting + others, JS) == "X:/api/likes X:/checkout/texts.json X:/save-the-date"


def test_guesses_are_relative_to_the_page_and_imports_to_the_script():
    code = 'import a from "./a.js"; import"./b"; export * from "../c.js"; import("./e.js");'
    code += 'import "lib/f.js"; g("i/h.png")'
    found = links(code, JS, url=SITE + "/js/main.js", via=SITE + "/p/")
    assert found == "E:/c.js E:/js/a.js E:/js/b E:/js/e.js X:/p/i/h.png"


def test_json():
    assert (
        links('{"next": "\\/api\\/items?page=2", "type": "text/html"}', "application/ld+json") == "X:/api/items?page=2"
    )


def test_guesses_are_capped_and_imports_are_not():
    found = read(json.dumps([f"/{n}.png" for n in range(600)]) + ';import "/a.js"', JS)
    assert len(found.links) == 501
    assert found.notes == ["links-cut:guesses"]
    assert "E:/a.js" in hops(found)
