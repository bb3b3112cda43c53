"""What a render finds, in real Chromium. No server is needed: the tests answer its requests."""

import dataclasses
import gzip
import itertools
import struct
from contextlib import closing

import brotli
import gevent
import pytest
from gevent.event import Event

from harvester.browser.chromium import Browser, ChromiumSettings, Reply, check
from harvester.errors import HarvesterError, InputError
from harvester.extract import Options
from harvester.fetch.cookies import Cookies
from tests.support.sites.browsing import PAGE, QUICK, Site, links_of, reply

LINK = "const link = (href, to = document.body) => to.append(Object.assign(document.createElement('a'), {href}));"
LAZY = """const lazy = (element, load) => new IntersectionObserver(
  (changes) => changes.some((change) => change.isIntersecting) && load()).observe(element);"""


def page(html="", script=""):
    return f"<!doctype html><body>{html}<script>{LINK}{LAZY}{script}</script>"


@pytest.fixture(scope="module")
def browser():
    with closing(Browser(dataclasses.replace(QUICK, max_scrolls=20, max_requests=60, max_size=100_000))) as shared:
        yield shared


def test_links_come_from_every_frame_and_open_shadow_root(browser):
    script = """fetch('/api.json').then((r) => r.json()).then((data) => link('/story/' + data.id));
        const outer = host.attachShadow({mode: 'open'}), inner = outer.appendChild(document.createElement('p'));
        link('/in-shadow', inner.attachShadow({mode: 'open'}));
        alert('?'); link(confirm('?') || prompt('?') ? '/agreed' : '/dismissed');"""
    frames = "<iframe src=http://b.test/frame></iframe><iframe srcdoc='<a href=in-srcdoc></a>'></iframe>"
    site = Site({
        "/": page(f"<div id=host></div>{frames}<iframe src=/refused></iframe>", script),
        "/api.json": '{"id": 7}',
        "/frame": page(script="link('in-frame')"),
        "/refused": None,
    })  # fmt: skip
    rendered = browser.render(PAGE, site)
    found = {"/story/7", "/in-shadow", "/dismissed", "/in-srcdoc", "http://b.test/in-frame"}
    assert links_of(rendered) == found | {"http://b.test/frame", "/refused"}
    assert rendered.notes == []
    places = {"/": "page", "http://b.test/frame": "frame", "/refused": "frame", "/api.json": None}
    assert {url: site.request(url).navigation for url in site.asked} == places
    assert site.request("/api.json").headers["Referer"] == PAGE


def test_a_phone_gets_a_load_of_its_own_and_the_screenshot_is_of_the_whole_page():
    html = "<img srcset='/1x 1x, /3x 3x'><div style='height: 2000px; width: 3000px'></div>"
    script = "if (navigator.onLine) new Image().src = `/${innerWidth}/${navigator.userAgent}`; link(innerWidth + '')"
    site = Site({"/": page(html, script)})
    with closing(Browser(ChromiumSettings(screenshot=True, user_agent="ours", quiet=0.3))) as browser:
        rendered = browser.render(PAGE, site)
    assert sorted(site.asked) == ["/", "/", "/1366/ours", "/1x", "/390/ours", "/3x"]
    assert {"/1366", "/390"} <= links_of(rendered)
    width, height = struct.unpack("!II", rendered.screenshot[16:24])
    assert rendered.screenshot[1:4] == b"PNG"
    assert width == 1366
    assert height // 100 == 20


def test_only_a_page_that_can_tell_a_phone_apart_is_loaded_as_one():
    pages = {
        "plain": page("<style>@media print {p {color: red}}</style><p style='height: 2000px'><details><summary>x"),
        "style": page("<style>@supports (color: red) {@media (max-width: 600px) {p {color: red}}}</style>"),
        "foreign": page("<link rel=stylesheet href=http://b.test/x.css>"),
        "script": page(script="document.body.offsetWidth"),
        "frame": page("<iframe srcdoc='<script>matchMedia(`(hover)`)</script>'></iframe>"),
    }
    site = Site({"/x.css": "p {}", **{f"/{name}": html for name, html in pages.items()}})
    with closing(Browser(dataclasses.replace(QUICK, phone_width=390))) as browser:
        for name in pages:
            browser.render(PAGE + name, site)
    assert {name: site.asked.count(f"/{name}") for name in pages} == dict.fromkeys(pages, 2) | {"plain": 1}


def test_a_page_is_waited_for_through_each_kind_of_pause(browser):
    script = """(async () => {
        const pauses = [
            (done) => setTimeout(done, 200),
            (done) => { const timer = setInterval(() => done(clearInterval(timer)), 200) },
            (done) => document.body.animate({opacity: 0.5}, 200).onfinish = done,
            (done) => import('/module.js').then(done),
            (done) => new Worker('/worker.js').onmessage = done,
        ];
        for (const [n, pause] of pauses.entries()) await new Promise(pause), await fetch('/' + n);
    })()"""
    site = Site({"/": page(script=script), "/module.js": "", "/worker.js": "setTimeout(postMessage, 100, 0)"})
    browser.render(PAGE, site)
    assert site.asked[-1] == "/4"


def test_scrolling_reaches_boxes_frames_and_rows_that_go_again(browser):
    gap = "<div style='height: 2000px'></div>"
    html = f"""{gap}<div style='height: 600px; overflow: auto'>{gap}<p id=boxed>x</div>
        <div style='overflow-x: scroll'><p id=aside style='margin-left: 2500px; width: 9px'>x</div>
        <iframe height=600 src=http://b.test/frame></iframe>{gap}<p id=end>x</p><a id=row href=/row></a>"""
    script = """lazy(boxed, () => fetch('/boxed')); lazy(aside, () => fetch('/aside'));
        lazy(end, () => fetch('/end').then(() => { row.remove(); link('/after-end') }));"""
    site = Site({"/": page(html, script), "/frame": page(f"{gap}<p id=end>x", "lazy(end, () => fetch('/framed'))")})
    rendered = browser.render(PAGE, site)
    assert {"/boxed", "/aside", "/end", "http://b.test/framed"} <= set(site.asked)
    assert {"/row", "/after-end"} <= links_of(rendered)
    assert rendered.notes == []


def test_an_endless_page_is_scrolled_only_so_far(browser):
    script = """let n = 0; lazy(end, () => fetch('/more?' + ++n).then(() => {
        link('/item/' + n); room.style.height = 4000 * (n + 1) + 'px' }))"""
    site = Site({"/": page("<div id=room style='height: 4000px'></div><p id=end>x", script)})
    rendered = browser.render(PAGE, site)
    assert rendered.notes == ["browser:scroll-limit"]
    assert {"/item/1", "/item/3"} <= links_of(rendered)
    assert "/item/6" not in links_of(rendered)


def test_the_page_stays_where_it_is_and_is_read_to_its_end(browser):
    script = """open('/window'); open('/apart', '_blank', 'noopener'); saved.click(); history.back(); close();
        location = 'about:blank'; location = 'mailto:ann@a.test'; location = '/elsewhere';
        navigation.onnavigate = (event) => event.destination.url.endsWith('/refreshed') && fetch('/tried');
        fetch('/wait')"""
    # The page has a request open until Chromium has tried the refresh, which on a busy machine can take a while.
    tried = Event()
    html = "<meta http-equiv=refresh content='0; url=/refreshed'><a id=saved href=/saved download></a>"
    site = Site({
        "/": page(html, script) + "<script src=/late.js></script><a href=/last></a><iframe src=/frame></iframe>",
        "/frame": "<script>top.location = '/busted'</script>",
        "/tried": lambda _: tried.set() or "",
        "/wait": lambda _: str(tried.wait(20)),
    })  # fmt: skip
    rendered = browser.render(PAGE, site)
    assert sorted(site.asked) == ["/", "/frame", "/late.js", "/tried", "/wait"]
    held = {PAGE + name for name in ("window", "apart", "saved", "elsewhere", "refreshed", "busted")}
    assert set(rendered.held) == held
    assert {"/last", "/refreshed"} <= links_of(rendered)
    assert rendered.notes == []


def test_no_form_is_submitted(browser):
    forms = "".join(
        f"<form action=/sent method={method} target={target}><input name=a value=1><button></button></form>"
        for method, target in itertools.product(("get", "post"), ("_self", "_blank", "sink"))
    )
    script = """const root = host.attachShadow({mode: 'open'});
        root.innerHTML = forms.innerHTML;  // its events do not reach the window
        for (const form of document.forms) { form.submit(); form.requestSubmit(); form.lastChild.click() }
        [...root.children].forEach((form, n) => setTimeout(() => form.requestSubmit(), 20 * n + 20));
        setTimeout(() => fetch('/tried'), 150)"""
    html = page(f"<iframe name=sink></iframe><p id=host></p><div id=forms>{forms}</div>", script)
    site = Site({"/": html + "<iframe src=http://b.test/frame></iframe><a href=/last></a>", "/frame": html})
    rendered = browser.render(PAGE, site)
    assert set(site.asked) == {"/", "/tried", "http://b.test/frame", "http://b.test/tried"}
    assert rendered.held == []
    assert "/last" in links_of(rendered)


@pytest.mark.parametrize("mode", ["open", "closed", "declared"])
def test_a_form_in_a_shadow_root_does_not_pass_for_a_link(browser, mode):
    form = "<form action=/sent><input name=a value=1></form>"
    body = f"<div id=host><template shadowrootmode=open>{form}</template></div>"
    root = "const root = host.shadowRoot"
    if mode != "declared":
        body, root = (
            "<div id=host></div>",
            f"const root = host.attachShadow({{mode: '{mode}'}}); root.innerHTML = '{form}'",
        )
    site = Site({"/": page(body, f"{root}; onload = () => {{ root.firstChild.requestSubmit(); fetch('/tried') }}")})
    assert browser.render(PAGE, site).held == []
    assert set(site.asked) == {"/", "/tried"}


def test_a_scripts_own_requests_arrive_whole(browser):
    script = """const post = (url, body, more) => fetch(url, {method: 'POST', body, ...more});
        post('/json', '{"q": "ø"}',
            {headers: {'content-type': 'application/json', 'x-token': 't', range: 'bytes=0-1'}});
        post('/bytes', new Uint8Array([0, 255, 128])); post('/blob', new Blob(['from a blob'])); post('/empty');
        post('/huge', 'x'.repeat(5e6));
        const parts = new FormData(); parts.append('f', new Blob(['a file'])); post('/parts', parts);
        const xhr = new XMLHttpRequest(); xhr.open('PUT', '/put', false); xhr.send('a=1');
        navigator.sendBeacon('/beacon', 'bye')"""
    site = Site({"/": "<meta charset=utf-8>" + page(script=script)})
    rendered = browser.render(PAGE, site)
    sent = {url: (site.request(url).method, site.request(url).body) for url in site.asked}
    assert b"a file" in sent.pop("/parts")[1]
    assert sent == {
        "/": ("GET", None),
        "/json": ("POST", '{"q": "ø"}'.encode()),
        "/bytes": ("POST", b"\0\xff\x80"),
        "/blob": ("POST", b"from a blob"),
        "/empty": ("POST", b""),
        "/put": ("PUT", b"a=1"),
        "/beacon": ("POST", b"bye"),
    }
    headers = site.request("/json").headers
    assert headers["Content-Type"] == "application/json"
    assert headers["X-Token"] == "t"
    assert not {"Range", "User-Agent"} & set(headers)
    assert rendered.notes == ["browser:upload-refused"]


def test_replies_are_taken_as_they_came_off_the_wire(browser):
    script = """for (const name of ['br', 'file.gz', 'odd', 'bare', 'bomb', 'endless', 'refused', 'moved'])
        fetch(name).then(async (r) => link(`/${name}/${r.status}/${(await r.arrayBuffer()).byteLength}`),
            () => link(`/${name}/failed`));"""
    packed = gzip.compress(b"x" * 500)
    html = gzip.compress(page(script=script + "link('/søg?q=blå')").encode("latin-1"))
    site = Site({
        "/": reply([html[:9], html[9:]], "text/html; charset=latin1", content_encoding="gzip", content_length="1"),
        "/br": reply(brotli.compress(b"x" * 500), content_encoding="br", transfer_encoding="chunked"),
        "/file.gz": reply(packed),
        "/odd": Reply(799, [("bad name", "x"), ("x-odd", "\xff\0\r\nlocation: /no")], b"abc"),
        "/bare": Reply(200, [], b"ab"),
        "/bomb": reply(gzip.compress(bytes(10_000_000)), content_encoding="gzip"),
        "/endless": reply(itertools.repeat(b"x" * 1000)),
        "/refused": None,
        "/moved": reply(status=302, location="/k\xc3\xb8b"),
    })  # fmt: skip
    rendered = browser.render(PAGE, site)
    whole = {"/br/200/500", f"/file.gz/200/{len(packed)}", "/odd/799/3", "/bare/200/2", "/moved/404/0"}
    assert links_of(rendered) == whole | {"/bomb/failed", "/endless/failed", "/refused/failed", "/s%C3%B8g?q=bl%E5"}
    assert site.request("/k%C3%B8b").redirected_from == PAGE + "moved"
    assert rendered.notes == ["browser:too-large"]


def test_each_hop_of_the_pages_redirect_is_asked_for_and_its_robots_header_counts(browser):
    site = Site({
        "/": reply(status=301, location="https://b.test/next"),
        "/next": reply(status=307, location="/dir/last"),
        "/dir/last": reply(page(script="history.pushState(0, '', 'new'); link('x')"), x_robots_tag="nofollow"),
    })  # fmt: skip
    rendered = browser.render(PAGE, site)
    assert site.asked == ["/", "https://b.test/next", "https://b.test/dir/last"]
    assert {site.request(url).navigation for url in site.asked} == {"page"}
    assert "https://b.test/dir/x" in links_of(rendered)
    assert any("nofollow" in note for note in rendered.links(Options()).notes)


@pytest.mark.parametrize("answer", [None, reply(b"x", "application/zip"), reply(status=302, location="/")])
def test_a_url_that_gives_no_page_says_so(browser, answer):
    rendered = browser.render(PAGE, Site({"/": answer}))
    assert rendered.documents == []
    assert rendered.notes == ["browser:not-loaded"]


def test_pages_share_only_the_cookies_that_they_are_given(browser):
    first = page(script="document.cookie = 'made=1'; localStorage.kept = 1")
    rendered = browser.render(PAGE, Site({"/": reply(first, set_cookie="served=1")}))
    assert [(cookie.host, cookie.name) for cookie in rendered.cookies] == [("a.test", "made")]
    jar = Cookies()
    jar.accept(PAGE, ["given=2", "wide=3; Domain=a.test; Path=/other"])
    site = Site({"/": page(script="link(`/${document.cookie}/${localStorage.length}`)")})
    rendered = browser.render(PAGE, site, jar.listed())
    assert links_of(rendered) == {"/given=2/0"}
    assert site.request("/").cookie == "given=2"
    assert rendered.cookies == []


def test_requests_past_the_limit_are_refused(browser):
    site = Site({"/": page(script="for (let n = 0; n < 300; n++) fetch('/' + n)")})
    assert browser.render(PAGE, site).notes == ["browser:request-limit"]
    assert len(site.requests) == 60


def test_a_pages_replies_have_a_limit_together(browser, monkeypatch):
    monkeypatch.setattr("harvester.browser.chromium.pool.MAX_TOTAL_SIZE", 25_000)
    script = "(async () => { for (let n = 0; ; n++) { await fetch('/part?' + n); link('/got/' + n) } })()"
    rendered = browser.render(PAGE, Site({"/": page(script=script), "/part": "x" * 10_000}))
    assert links_of(rendered) == {"/got/0", "/got/1"}
    assert rendered.notes == ["browser:too-large"]


@pytest.mark.parametrize("poll", ["fetch('/poll')", "new Image().src = '/pixel?' + Date.now()"])
def test_a_page_that_polls_is_not_waited_for(browser, poll):
    site = Site({"/": page(script=f"setInterval(() => {poll}, 200)")}, wait=0.3)
    assert browser.render(PAGE, site).notes == []
    assert 3 < len(site.requests) < 60


def test_what_the_answer_raises_ends_the_render_and_its_other_answers(browser):
    waiting, ended = Event(), []

    def wait(_):
        try:
            waiting.set()
            gevent.sleep(100)
        finally:
            ended.append(True)

    site = Site({"/": "<img src=/slow><img src=/broken>", "/slow": wait, "/broken": lambda _: waiting.wait() / 0})
    with pytest.raises(ZeroDivisionError):
        browser.render(PAGE, site)
    assert ended == [True]
    assert links_of(browser.render(PAGE, Site({"/": "<a href=/next></a>"}))) == {"/next"}


def test_only_the_web_is_rendered(browser, tmp_path):
    with pytest.raises(InputError, match="only http and https"):
        browser.render(tmp_path.as_uri(), Site({}))


def test_what_is_missing_or_broken_is_named(monkeypatch, tmp_path):
    (broken := tmp_path / "broken").write_text("#!/bin/sh\necho 'libnss3.so is missing' >&2; exit 1\n")
    with pytest.raises(InputError, match="not a program that can be run"):
        Browser(ChromiumSettings(program=str(broken)))
    broken.chmod(0o755)
    monkeypatch.setenv("HARVESTER_CHROMIUM", str(broken))
    with pytest.raises(HarvesterError, match=r"broken did not start: libnss3\.so is missing"):
        Browser(QUICK).render(PAGE, Site({}))
    monkeypatch.delenv("HARVESTER_CHROMIUM")
    monkeypatch.setattr("shutil.which", lambda _: None)
    monkeypatch.setattr("importlib.util.find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"harvester\[browser\].*apt-get install chromium"):
        check()
