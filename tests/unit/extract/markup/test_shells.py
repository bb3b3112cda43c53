"""Pages that are empty without their scripts, and error pages."""

import pytest

from harvester.extract import NEEDS_BROWSER, Options, extract
from tests.support.extraction import PAGE, hops, links, read

BUNDLE = '<script type="module" src="/assets/index-4f2a.js"></script>'
NOSCRIPT = f"<noscript><p>{'This app does not work unless JavaScript is on. ' * 10}</p><img src=/n.png></noscript>"
ANALYTICS = (
    '<script async src="https://www.googletagmanager.com/gtag/js?id=G-1"></script>'
    "<script>var s = document.createElement('script'); s.src = '/matomo.js'; document.body.appendChild(s)</script>"
)
MENU = '<nav><a href="/">Home</a><a href="/about">About</a></nav>'
HEADER = f'<header><img src="/brand.png"><input name="q">{"".join(f"<a href=/{n}>{n}</a>" for n in range(40))}</header>'
FOOTER = f'<div class="site-footer"><p>{"Our address and our opening hours. " * 30}</p></div>'

SHELLS = {
    "react": f'<!doctype html><title>Shop</title>{BUNDLE}<body>{NOSCRIPT}<div id="root"></div>',
    "vue": '<div id="app"><p>{{ message }}</p></div><script>new Vue({el: "#app"})</script>',
    "angular": '<body><app-root>Indlæser…</app-root><SCRIPT SRC="main.js"></SCRIPT>',
    "angularjs": f'<body ng-app="x">{MENU}<div ng-view></div><script src="app.js"></script>',
    "docsify": '<div id="app">Please wait...</div><script>$docsify = {}</script><script src="/docsify"></script>',
    "inline": '<div id="x"></div><script>fetch(api).then(d => { x.innerHTML = d })</script>',
    "routes": '<a href="#/team">Team</a><main id="view"></main><script>view.innerHTML = load()</script>',
    "splash screen": f'<div id="root"><img src="/logo.svg"><svg><text>Wait</text></svg></div>{BUNDLE}',
    "menu and footer": f'{MENU}<div id="app"></div><footer>© The Library</footer>{BUNDLE}{ANALYTICS}',
    "a site's header and footer": f'{HEADER}<div id="root"><div class="spinner"></div></div>{FOOTER}{BUNDLE}',
    "empty main": f"{HEADER}<main>\n</main>{FOOTER}{BUNDLE}",
    "any name after a header": f'{HEADER}<div id="catalogue"></div>{FOOTER}{BUNDLE}',
    "any name below a heading": f'<h1>Catalogue</h1>{NOSCRIPT}<div id="catalogue">Henter…</div>{BUNDLE}',
    "any custom element": f"{MENU}<book-list>Wait</book-list>{BUNDLE}",
    "text and routes": f'<p>{"Words of a story. " * 30}</p><a href="#!team">Team</a>{BUNDLE}',
    "data in an attribute": f'<div id="app" data-page="{"x" * 9000}"></div><p>Hello</p>{BUNDLE}',
    "nothing but a script": '<body><script src="flutter_bootstrap.js" async></script>',
}
OTHERS = {
    "article": f'<div id="root"><p>{"Words of a story. " * 30}</p></div>{BUNDLE}',
    "article after an empty root": f'<div id="root"></div><p>{"Words of a story. " * 30}</p>{BUNDLE}',
    "article in a site": f'{HEADER}<main><p>{"Words of a story. " * 30}</p></main><div id="app"></div>{BUNDLE}',
    "short in a site": f"{HEADER}<main><p>Closed today</p></main>{FOOTER}{BUNDLE}",
    "picture in a site": f'{HEADER}<main><img src="/1.jpg"></main>{FOOTER}{BUNDLE}',
    "only a header and a footer": f"{HEADER}{FOOTER}{BUNDLE}",
    "short with an icon": f"<p>Sent.</p><ion-icon></ion-icon>{BUNDLE}",
    "links that lead nowhere": f'<p>Hello</p><a href="#!">a</a><a href="#/">b</a><a href="#!/">c</a>{BUNDLE}',
    "routes of a template": f'<p>Hello</p><a href="#/item/{{{{id}}}}">a</a>{BUNDLE}',
    "short and rendered": f'<div id="__next"><h1>Contact</h1><a href="/map">Map</a></div>{BUNDLE}',
    "short with analytics": f'<h1>Closed</h1><div id="app"></div>{ANALYTICS}',
    "empty with analytics": ANALYTICS,
    "short with a library": '<p>Open 9 to 5.</p><div id="spacer"></div><script src="/jquery.js"></script>',
    "year in the footer": '<p>Hello <span id="year"></span></p><script>year.textContent = 2020</script>',
    "frameset": f'{BUNDLE}<frameset><frame src="a.html"></frameset>',
    "frame": f'<iframe src="/inner"></iframe>{BUNDLE}',
    "picture": f'<div id="app"><img class="lazyload" src="/uploads/strip.png"></div>{BUNDLE}',
    "refresh": f'<meta http-equiv="Refresh" content="0; url=/new">{BUNDLE}',
    "redirect by script": '<script>location.href = "/new"</script>',
    "data only": '<div id="root"></div><script type="application/ld+json">{"a": ".append("}</script>',
    "form": f'<form><input name="q"></form>{BUNDLE}',
    "list of links": "".join(f'<a href="/{n}">{n}</a>' for n in range(20)) + f'<div id="app"></div>{BUNDLE}',
    "no script": '<div id="root"></div>',
}


@pytest.mark.parametrize("name", SHELLS)
def test_a_shell_is_noted(name):
    assert read(SHELLS[name]).notes == [NEEDS_BROWSER]


@pytest.mark.parametrize("name", OTHERS)
def test_a_page_with_content_or_without_an_app_is_no_shell(name):
    assert read(OTHERS[name]).notes == []


def test_a_page_with_scripts_needs_a_browser_at_any_route():
    assert read(OTHERS["article"], url=f"{PAGE}#/two").notes == [NEEDS_BROWSER]
    assert read(OTHERS["no script"], url=f"{PAGE}#/two").notes == []


def test_a_route_of_another_page_is_a_link_if_it_can_be_rendered():
    page = '<a href="/app#/one">1</a><a href=/app#!two>2</a><a href="/app#top">3</a><img src="/i#/x">'
    assert links(page, routes=True) == "E:/i L:/app L:/app#!two L:/app#/one"
    assert links(page) == "E:/i L:/app"
    assert links("", status=302, headers=[("location", "/app#/one")], routes=True) == "L:/app#/one R:/app"


def test_an_error_page_is_no_shell():
    assert read(SHELLS["react"], status=404).notes == []


ERROR_PAGE = (
    '<link rel="stylesheet" href="/e.css"><meta http-equiv="refresh" content="5; url=/"><a href="/home">Home</a>'
    '<img src="lost.png"><p style="background: url(/bg.png)"><script>open("/a/guess.html")</script>'
)


@pytest.mark.parametrize("status", [403, 404, 410, 500, 503])
def test_an_error_page_gives_its_embeds_and_no_links(status):
    assert links(ERROR_PAGE, status=status) == "E:/bg.png E:/d/lost.png E:/e.css"


@pytest.mark.parametrize(
    ("hop_path", "is_read"), [("", True), ("R", True), ("LLR", True), ("LE", False), ("LXR", False)]
)
def test_an_error_page_is_read_only_where_a_reader_would_see_it(hop_path, is_read):
    found = extract(PAGE, 404, [("content-type", "text/html")], [ERROR_PAGE.encode()], Options(), None, hop_path)
    assert bool(hops(found)) == is_read


def test_an_error_in_another_format_gives_nothing():
    assert links('{"image": "http://example.test/a.png"}', "application/json", status=404) == ""


def test_frames_nested_past_the_limit_are_noted():
    page = "<img src=deep.png>"
    for _ in range(4):
        page = '<iframe srcdoc="{}"></iframe>'.format(page.replace("&", "&amp;").replace('"', "&quot;"))
    assert read(page).notes == ["links-cut:depth"]


def test_a_very_long_string_in_a_script_is_read():
    sheet = "a{color:red}" * 16_666 + "b{background:url(/img/edge.png)}" + "a{color:red}" * 20_000
    assert links(f'add("{sheet}")', "text/javascript") == "X:/img/edge.png"
