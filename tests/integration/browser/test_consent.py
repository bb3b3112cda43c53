"""Which consent banners real Chromium accepts, and how."""

import pytest

from harvester.browser.chromium import PageSettings
from tests.support.readers import TOOLS
from tests.support.sites.browsing import PAGE, Site, links_of, reply, scripted

LIBRARY = TOOLS / "vanilla-cookieconsent/dist"
BANNER = "<div id=ask role=dialog>Wir verwenden Cookies. <button id=pay>Pur-Abo für 3 €</button> {}</div>"


def test_a_banner_that_cannot_be_answered_counts_as_lacking(browser):
    html = "<div role=dialog>Cookie を使用します。<button>拒否</button><button>同意する</button></div>"
    site = Site({"/": scripted("", html)})
    assert browser.render(PAGE, site, of_page=PageSettings(steps=[{"wait": 0.01}])).notes == ["links-cut:consent"]
    assert browser.render(PAGE, site, of_page=PageSettings(steps=[{"script": "document.body.remove()"}])).notes == []


def test_the_choice_with_a_price_in_crowns_is_not_taken(browser):
    html = """<div role=dialog>Cookies.
        <div><p>Uden reklamer: 29 kr.</p><button class=accept onclick="get('/dear')">Acceptér</button></div>
        <div><p>Med reklamer: 0 kr.</p><button onclick="get('/free')">Tillad</button></div></div>"""
    browser.render(PAGE, site := Site({"/": scripted("", html)}))
    assert site.asked == ["/", "/free"]


def test_consent_that_is_asked_for_behind_a_tab_is_given(browser):
    html = """<button role=tab onclick="ask.hidden = false">Film</button><div id=ask role=dialog hidden>Cookies?
        <button onclick="get('/yes', {method: 'POST'}); ask.remove()">Accept all</button></div>"""
    browser.render(PAGE, site := Site({"/": scripted("", html)}))
    assert site.asked == ["/", "/yes"]


def test_consent_is_given_in_a_frame_and_in_a_shadow_root(browser):
    banner = BANNER.format(
        "<button onclick='get(`/save`, {method: `POST`}); parent.postMessage(1, `*`)'>Zustimmen</button>"
    )
    script = """onmessage = () => {
        asking.remove();
        const root = host.attachShadow({mode: 'open'});
        root.innerHTML = '<div style="position: fixed; top: 0">Des cookies ? <a>Tout refuser</a> <a>Tout accepter</a>';
        root.querySelector('a + a').onclick = () => { host.remove(); get('/behind') } }"""
    site = Site({
        "/": scripted(script, "<iframe id=asking src=http://b.test/frame></iframe><div id=host></div>"),
        "/frame": scripted("pay.onclick = () => get('/paid')", banner),
    })  # fmt: skip
    assert browser.render(PAGE, site).notes == ["clicked:consent:2"]
    assert site.asked == ["/", "http://b.test/frame", "http://b.test/save", "/behind"]


def test_a_page_that_reloads_itself_on_consent_is_loaded_again(browser):
    script = """if (localStorage.agreed) { ask.remove(); link('/behind') }
        else yes.onclick = () => { localStorage.agreed = 1; location.reload() }"""
    rendered = browser.render(PAGE, Site({"/": scripted(script, BANNER.format("<button id=yes>Akzeptieren</button>"))}))
    assert "/behind" in links_of(rendered)
    assert not rendered.was_consent_gate


def test_consent_is_given_by_form(browser):
    form = """<form method=post action=/consent><input type=hidden name=token value=t>
        <button name=choice value=none>Ablehnen</button>
        <button name=choice value=all>Alle akzeptieren</button></form>"""
    site = Site({"/": BANNER.format(form), "/consent": reply(status=204, set_cookie="consent=all; HttpOnly")})
    assert browser.render(PAGE, site).was_consent_gate
    assert [request.body for request in site.requests if request.method == "POST"] == [b"token=t&choice=all"]


@pytest.mark.tools
def test_a_real_consent_library_lets_its_scripts_run(browser):
    html = """<link rel=stylesheet href=/c.css><script src=/c.js></script>
        <script type=text/plain data-category=media>fetch('/behind')</script>"""
    script = """CookieConsent.run({hideFromBots: false, categories: {media: {}},
        language: {default: 'da', translations: {da: {
        consentModal: {title: 'Vi bruger cookies', acceptAllBtn: 'Tillad alle', acceptNecessaryBtn: 'Kun nødvendige'},
        preferencesModal: {sections: []}}}}})"""
    files = {"/c.js": "cookieconsent.umd.js", "/c.css": "cookieconsent.css"}
    site = Site({"/": scripted(script, html), **{path: (LIBRARY / name).read_text() for path, name in files.items()}})
    rendered = browser.render(PAGE, site)
    assert "/behind" in site.asked
    assert [cookie.name for cookie in rendered.cookies] == ["cc_cookie"]
