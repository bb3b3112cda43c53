"""What real Chromium clicks, and what it leaves alone."""

import dataclasses
from contextlib import closing

import pytest

from harvester.browser.chromium import Browser, PageSettings
from tests.support.sites.browsing import PAGE, QUICK, Site, links_of, scripted

ITEMS = "<ul id=list><li>a<li>b<li>c</ul>"


def test_lists_tabs_folds_slides_and_players_are_gone_through(browser):
    html = f"""{ITEMS}<div id=more>Vis flere</div>
        <button role=tab onclick="show(1)">Staff</button><button role=tab onclick="show(2)">Prices</button>
        <p id=panel></p><details ontoggle="get('/fold')"><summary>Why?</summary>
            <button aria-expanded=false onclick="get('/inner')">Menu</button></details>
        <div class=carousel><img id=slide>
            <i class=arrow-next onclick="slide.src = '/slide/' + (++shown % 3)">></i></div>
        <div class=player><button aria-label=Play onclick="get('/film.m3u8')"></button></div>
        <video onplay="get('/other.mpd')"></video>"""
    script = """let page = 0, shown = 0;
        more.addEventListener('click', () => get('/list', {method: 'POST', body: ++page}).then(() => {
            if (page <= 25) link('/item/' + page) }));
        const show = (n) => get('/tab/' + n).then(() => {
            panel.innerHTML = `<a href=/in-tab/${n}></a>`; history.pushState(0, '', '/route/' + n) });"""
    site = Site({"/": scripted(script, html)}, wait=0.02)
    rendered = browser.render(PAGE, site)
    assert {"/fold", "/inner", "/slide/0", "/slide/1", "/slide/2", "/film.m3u8", "/other.mpd"} <= set(site.asked)
    assert {"/item/25", "/in-tab/1", "/in-tab/2", "/route/1", "/route/2"} <= links_of(rendered)
    counts = {"more": 26, "tab": 2, "fold": 2, "slide": 7, "play": 2}
    assert set(rendered.notes) == {f"clicked:{purpose}:{count}" for purpose, count in counts.items()}


def test_a_button_that_turns_to_another_route_does_not_cost_the_others(browser):
    script = """const go = (to) => {
        history.pushState(0, '', to);
        if (location.href.endsWith(to)) document.body.replaceChildren() }"""
    html = """<button onclick="go('/new')">View newest</button><button onclick="go('#/all')">View all</button>
        <button onclick="link('/item')">Load more</button>"""
    rendered = browser.render(PAGE, Site({"/": scripted(script, html)}))
    assert {"/new", "/#/all", "/item"} <= links_of(rendered)


def test_cards_that_are_no_links_give_their_routes_and_can_send_nothing(browser):
    script = """const go = (to) => { history.pushState(0, '', to); document.body.replaceChildren() };
        late.addEventListener('click', () => Promise.resolve().then(() => go('/story/2')))"""
    html = """<div onclick="go('/story/1')"><h2>Council to vote on the bridge, for 3 € a head</h2></div>
        <div id=late>Second story</div><button onclick="location.hash = '/about'">About us</button>
        <button onclick="get('/do/1'); new Image().src = '/do/2'; open('/do/3'); location = '/do/4'">
            &#x524a;&#x9664;</button>
        <button onclick="go('/gone')">Delete</button><button onclick="go('#/items/7/delete')">Tidy</button>"""
    site = Site({"/": scripted(script, html)})
    rendered = browser.render(PAGE, site)
    assert links_of(rendered) == {"/story/1", "/story/2", "/#/about"}
    assert site.asked == ["/"]
    assert rendered.notes == ["links-cut:held", "button:削除", "clicked:route:3"]  # Its GET may have been a read.
    assert "Second story" in rendered.documents[0].html


def test_cards_whose_routes_first_load_their_data_give_them_too(browser):
    script = """let latest;
        const byXhr = (url) => new Promise((resolve, reject) => {
            const request = Object.assign(new XMLHttpRequest(), {onload: resolve, onerror: reject});
            request.open('GET', url); request.send() });
        const go = (load, to) => load('/data' + (latest = to)).catch(() => {}).then(() => {
            if (to == latest) history.pushState(0, '', to) })"""
    loads = ("fetch", "byXhr", "fetch", "byXhr")
    html = "".join(f"""<div onclick="go({load}, '/story/{n}')">A story</div>""" for n, load in enumerate(loads))
    site = Site({"/": scripted(script, html)})
    assert links_of(browser.render(PAGE, site)) == {f"/story/{n}" for n in range(4)}
    assert site.asked == ["/"]


def test_cards_whose_routes_first_load_their_code_give_them_too(browser):
    script = """let latest; const loaded = {};
        const go = async (name) => {
            latest = name;
            loaded[name] ??= await import(`/code/${name}.js`);
            if (name == latest) history.pushState(0, '', loaded[name].default) }"""
    html = "".join(f"""<div onclick="go('{name}')">A story</div>""" for name in "abc")
    code = {f"/code/{name}.js": f"import './shared.js'; export default '/story/{name}'" for name in "abc"}
    site = Site({"/": scripted(script, html), "/code/shared.js": "fetch('/do/1'); new Image().src = '/2.gif'", **code})
    assert links_of(browser.render(PAGE, site)) == {f"/story/{name}" for name in "abc"}
    assert set(site.asked) == {"/", "/code/shared.js", *code}


def test_a_list_with_no_end_is_cut_and_says_so(browser):
    site = Site({"/": scripted("let n = 0", "<button onclick='link(++n + ``)'>Load more</button>")})
    assert browser.render(PAGE, site).notes == ["browser:click-limit", "clicked:more:40"]


def test_nothing_acts_even_if_its_control_is_not_what_it_seems(browser):
    html = f"""<button onclick="get('/do/1')">Delete account</button>
        <button aria-expanded=false onclick="get('/do/2')">Like</button>
        <form onsubmit="get('/do/3')"><input name=q><button>Show more</button>
            <button type=button onclick="form.requestSubmit()">Show all</button></form>
        <button onclick="get('/items/7/delete', {{method: 'POST'}})">View details</button>
        <button onclick="location = '/logout'">See more</button>
        <div>{ITEMS}<button onclick="get('/do/4', {{method: 'POST'}}); get('/guessed')">続き</button></div>
        <div role=dialog>Ann invites you. <button onclick="get('/do/5')">Accept</button></div>
        <a href=/cookies>Cookie policy</a>"""
    site = Site({"/": scripted("", html)})
    rendered = browser.render(PAGE, site)
    assert site.asked == ["/"]
    assert rendered.held == []
    notes = [note for note in rendered.notes if not note.startswith("button:")]
    assert notes == ["links-cut:unclicked", "browser:action-refused", "links-cut:held", "clicked:more:4"]


ACTING = """const post = (url, body) => get(url, {method: 'POST', body: JSON.stringify(body)});
    post('/gql', {hash: 'a', variables: {id: 7}});
    control.onclick = () => {
        post('/r', {id: 7, page: 1}); post('/me/list', {id: 7}); post('/gql', {hash: 'b', variables: {id: 7}});
        post('/gql', {query: 'mutation { r }'}); post('/rpc', {method: 'list.join', params: [7]});
        setTimeout(() => post('/late', {id: 7, from: 3}), 200);
        navigator.sendBeacon('/list', 'page=1'); new Image().src = '/like?id=7'; get('/rsvp?id=7');
        document.head.append(Object.assign(document.createElement('script'), {src: '/vote?id=7'}));
        if (!isUnknown) return;
        get('/r?id=7&page=1'); new Image().src = '/r?id=8'; open('/r?id=9'); location = '/r?id=10' }"""


@pytest.mark.parametrize(
    ("control", "is_signed_in", "is_unknown"),
    [
        ("<button id=control>いいね</button>", False, True),
        ("<button id=control aria-haspopup=true><svg></svg></button>", False, True),
        ("<button id=control>See you there</button>", False, True),
        ("<button id=control>See it through</button>", True, True),
        ("<button id=control>See it through</button>", False, False),
    ],
)
def test_an_action_is_held_however_it_is_sent(browser, control, is_signed_in, is_unknown):
    site = Site({"/": scripted(f"const isUnknown = {int(is_unknown)}; {ACTING}", f"<div>{ITEMS}{control}</div>")})
    rendered = browser.render(PAGE, site, of_page=PageSettings(is_signed_in))
    assert (site.asked, rendered.held) == (["/", "/gql"], [])
    assert "links-cut:held" in rendered.notes


def test_an_unknown_button_may_go_on_with_the_pages_own_list_or_push_a_route(browser):
    script = """let page = 0;
        const more = () => get('/api', {method: 'POST', body: 'of=news&page=' + ++page}).then(() => {
            if (page < 4) link('/item/' + page) });
        more()"""
    html = f"""<div>{ITEMS}<button onclick="more()">↓</button></div>
        <div>{ITEMS}<button onclick="history.pushState(0, '', '/all')">すべて</button></div>"""
    rendered = browser.render(PAGE, Site({"/": scripted(script, html)}))
    assert links_of(rendered) == {"/item/1", "/item/2", "/item/3", "/all"}
    assert "links-cut:held" not in rendered.notes


def test_a_post_that_does_not_show_that_it_reads_is_held_and_counted_unless_a_step_clicks(browser):
    script = """const post = (url, body) => get(url, {method: 'POST', body});
        let sent = 0;
        post('/a', 'side=1')"""
    html = """<button role=tab onclick="post('/a', 'side=2'); post('/a', 'id=7')">News</button>
        <button role=tab onclick="post('/b', '{&quot;query&quot;: &quot;{ a }&quot;}')">Sport</button>
        <button id=more onclick="post('/c', 'n=' + ++sent).then(() => sent < 3 && link('/' + sent))">
            Show more</button>"""
    site = Site({"/": scripted(script, html)})
    assert {"browser:action-refused", "links-cut:held"} <= set(browser.render(PAGE, site).notes)
    assert [request.body for request in site.requests[1:]] == [b"side=1", b"side=2", b'{"query": "{ a }"}']

    site = Site({"/": scripted(script, html)})
    rendered = browser.render(PAGE, site, of_page=PageSettings(steps=[{"click": "#more"}]))
    assert {"/1", "/2"} <= links_of(rendered)
    assert [request.body for request in site.requests if request.url.endswith("/c")] == [b"n=1", b"n=2", b"n=3"]


def test_under_a_login_nothing_is_guessed_and_a_post_needs_proof(browser):
    html = f"""<button role=tab onclick="get('/tab'); get('/list?page=2', {{method: 'POST'}})">Mail</button>
        <div>{ITEMS}<button onclick="get('/guessed?page=2')">続き</button></div>"""
    site = Site({"/": scripted("", html)})
    assert "links-cut:held" in browser.render(PAGE, site, of_page=PageSettings(is_signed_in=True)).notes
    assert site.asked == ["/", "/tab"]


@pytest.mark.parametrize(
    ("control", "is_signed_in", "lacks"),
    [
        ("<button onclick=\"get('/list?page=2')\"><svg></svg></button>", True, ["links-cut:unclicked"]),
        ("<p><b onclick=\"get('/hours')\">Opening hours</b>.<p>", False, ["links-cut:held"]),
        ("<button onclick=\"get('/t', {method: 'POST', body: 'u=' + location})\">Load more</button>", False, []),
    ],
    ids=["not clicked under a login", "asks for data and has no route", "analytics"],
)
def test_what_a_reader_would_get_counts_as_lacking(browser, control, is_signed_in, lacks):
    site = Site({"/": scripted("", f"<div>{ITEMS}{control}</div>")})
    rendered = browser.render(PAGE, site, of_page=PageSettings(is_signed_in))
    assert site.asked == ["/"]
    assert [note for note in rendered.notes if note.startswith("links-cut:")] == lacks


def test_a_button_in_a_form_is_clicked_only_if_there_is_nothing_near_it_to_send(browser):
    html = """<form><nav><input name=q></nav><main><button onclick="get('/news')">Load more</button></main>
            <div id=cookie-bar>Cookies? <button type=button onclick="get('/yes')">Accept all</button></div></form>
        <form><input type=radio name=a checked><button onclick="get('/do/1')">View results</button></form>
        <div><label><input type=radio checked>Yes</label>
            <p class=pager><b>1</b><button onclick="get('/do/2', {method: 'POST', body: 'page=2'})">Weiter</button>
        </div>"""
    browser.render(PAGE, site := Site({"/": scripted("", html)}))
    assert site.asked == ["/", "/yes", "/news"]


def test_pagers_and_filters_are_gone_through_but_the_pages_text_is_its_first_parts(browser):
    script = """const turn = (page) => get('/part/' + page).then(() => {
            list.innerHTML = `Part ${page} <details ontoggle="get('/fold/${page}')"><summary>Why?</summary></details>`;
            pager.innerHTML = [page, page + 1].filter((n) => n < 5).map((n) => `<a onclick=turn(${n})>${n}</a>`) });
        turn(1)"""
    html = """<div class=filters><button onclick="get('/sport')">Sport</button></div>
        <div id=list></div><div id=pager></div>"""
    rendered = browser.render(PAGE, site := Site({"/": scripted(script, html)}))
    assert {"/sport", "/fold/1", "/part/4", "/fold/4"} <= set(site.asked)
    assert "Part 1" in rendered.documents[0].html


def test_a_teaser_or_thumbnail_whose_router_is_slow_does_not_take_the_page_away(browser):
    script = """const go = (to) => get('/data' + to).then(() => {
        history.pushState(0, '', to); document.body.replaceChildren() })"""
    html = """<button onclick="go('/story/1')">Why the harbour is closing</button>
        <div class=gallery><img width=80 src=data: onclick="go('/story/2')"></div>
        <button onclick="go('/story/3')">How the ferry was saved</button>"""
    rendered = browser.render(PAGE, Site({"/": scripted(script, html)}))
    assert {"/story/1", "/story/2", "/story/3"} <= links_of(rendered)
    assert "the harbour" in rendered.documents[0].html


def test_thumbnails_dots_modals_and_menus_that_open_on_hover_are_opened(browser):
    html = """<div class=gallery><img width=80 height=60 src=data: onclick="get('/large')">
            <img width=16 height=16 src=data: onclick="get('/do/1')"></div>
        <div class=slider><p class=dots><button onclick="get('/slide')"></button></div>
        <button data-bs-toggle=modal onclick="get('/hours')">Opening hours</button>
        <nav><li onmouseenter="get('/menu')"><a href=/>Departments</a></nav>"""
    browser.render(PAGE, site := Site({"/": scripted("", html)}))
    assert set(site.asked) == {"/", "/large", "/slide", "/hours", "/menu"}


def test_a_step_mends_a_button_that_was_left_alone(browser):
    script = """let shown = 1;
        const draw = () => box.innerHTML = `<form onsubmit="get('/part/' + ++shown).then(draw)">
            Part ${shown} ${shown < 4 ? '<button id=more>Load more</button>' : ''}</form>`;
        draw()"""
    site = Site({"/": scripted(script, "<div id=box></div>")})
    assert browser.render(PAGE, site).notes == ["links-cut:unclicked", "button:load-more"]
    rendered = browser.render(PAGE, site, of_page=PageSettings(steps=[{"click": "#more"}]))
    assert (site.asked[-1], rendered.notes) == ("/part/4", ["clicked:more:2"])


def test_a_tab_and_a_player_may_post_what_is_named_as_a_read(browser):
    html = """<button role=tab onclick="post('/ajax', 'action=load_tab&id=2'); post('/r', 'id=2&page=1')">News</button>
        <div class=player><button aria-label=Play onclick="post('/playback', 'id=7')"></button></div>"""
    site = Site({"/": scripted("const post = (url, body) => get(url, {method: 'POST', body})", html)})
    browser.render(PAGE, site)
    assert site.asked == ["/", "/ajax", "/playback"]


def test_an_icons_words_are_its_buttons_label(browser):
    html = """<button onclick="get('/news')"><img alt="Mehr laden"></button>
        <button onclick="get('/sport')"><svg><title>Load more</title></svg></button>"""
    browser.render(PAGE, site := Site({"/": scripted("", html)}))
    assert site.asked == ["/", "/news", "/sport"]


def test_a_templates_steps_are_taken_in_order_and_one_that_fails_is_noted():
    html = """<b id=enter onclick="setTimeout(() => box.hidden = false, 400)">Enter</b>
        <div id=box hidden style='height: 100px; overflow: auto'><p style='height: 300px'></div>"""
    steps = [
        {"click": "#enter"}, {"wait_for": "#box"}, {"scroll": "#box"}, {"click": "#none"}, {"script": "nothing()"},
        {"wait": 0.1}, {"script": "await get('/at-end/' + (box.scrollTop > 200)) // a comment"},
    ]  # fmt: skip
    site = Site({"/": scripted("", html)})
    with closing(Browser(dataclasses.replace(QUICK, timeout=12))) as browser:
        rendered = browser.render(PAGE, site, of_page=PageSettings(steps=steps))
    assert site.asked == ["/", "/at-end/true"]
    assert rendered.notes == ["browser:step-failed:4", "browser:step-failed:5"]
