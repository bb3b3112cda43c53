"""Which controls may be clicked, and what a page may send afterwards."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvester.policy.browsing import words
from harvester.policy.browsing.actions import Caution, is_refused, shape
from harvester.policy.browsing.controls import Banner, Click, Control, Purpose, accepting, click_for

COOKIES = Banner("We use cookies.")


def chosen(banner, *controls):
    found = accepting(banner, [Control(control) if isinstance(control, str) else control for control in controls])
    return found and found.label


@pytest.mark.parametrize(
    ("text", "yes", "others"),
    [
        ("We use cookies", "Accept all", "Reject all|Accept only necessary|Do not accept|OK|Settings"),
        ("Wir verwenden Cookies", "Akzeptieren und weiter", "Pur-Abo abschließen|Nicht einverstanden|Auswahl erlauben"),
        ("Ce site utilise des traceurs", "J’accepte", "Continuer sans accepter|Refuser et s'abonner"),
        ("Usamos cookies", "Aceptar y continuar", "Rechazar y pagar|Aceptar las necesarias"),
        ("Usiamo i cookie", "ACCETTA TUTTI", "Rifiuta e abbonati|Non accetto"),
        ("Wij gebruiken cookies", "Alles accepteren", "Niet akkoord|Weigeren"),
        ("Vi bruger cookies", "Acceptér alle", "Afvis alle|Tillad valgte"),
        ("Vi använder kakor", "Godkänn alla kakor", "Godkänn nödvändiga"),
        ("Käytämme evästeitä", "Hyväksy kaikki", "Hyväksy vain välttämättömät"),
        ("Używamy ciasteczek i plików cookie", "Zgadzam się", "Nie zgadzam się"),
        ("Používáme cookies", "Přijmout vše", "Nesouhlasím"),
        ("Χρησιμοποιούμε cookies", "ΑΠΟΔΟΧΗ ΟΛΩΝ", "Δεν αποδέχομαι"),
        ("We value your privacy", "Accept all", "Accept|Manage"),
        ("This site uses cookies", "Got it!", "Learn more"),
        ("Cookies, oder 3 € im Monat", "Weiter mit Werbung", "Weiter ohne Werbung|Ja"),
        ("Cookies, or pay", "Accept for free", "Accept and subscribe|Accept for 2.99 €|Pay"),
    ],
)
def test_a_banner_is_answered_with_its_free_acceptance_of_everything(text, yes, others):
    assert chosen(Banner(text), *others.split("|"), yes) == yes
    assert chosen(Banner(text), *others.split("|")) in (None, "OK")


def test_of_two_acceptances_the_one_beside_a_price_is_passed_over():
    assert chosen(COOKIES, Control("Accept", "accept", place="offer"), "Agree") == "Agree"


def test_in_another_language_the_buttons_name_decides():
    needed, everything = Control("必須のみ", "accept-necessary"), Control("同意する", "onetrust-accept-btn-handler")
    assert chosen(COOKIES, needed, everything) == everything.label


@pytest.mark.parametrize(
    ("banner", "control"),
    [
        (Banner("Ann invites you to her team"), Control("Accept", "accept")),
        (Banner("I consent to take part in the study"), Control("I agree")),
        (Banner("Our privacy terms have changed", is_whole_page=True), Control("Accept all")),
        (Banner("Delete your account and its cookies?"), Control("Yes")),
        (Banner("A recipe for cookies", is_whole_page=True), Control("OK")),
        (Banner("Our newsletter. We use cookies."), Control("I agree", has_fields=True)),
        (Banner("Newsletter abonnieren? Wir verwenden Cookies."), Control("Ja")),
        (Banner("Chocolate cookies, 2 boxes: 90 kr"), Control("Continue")),
        (COOKIES, Control("Accept", "subscribe-button")),
        (COOKIES, Control("Monatlich 3,99", "accept")),
    ],
)
def test_no_other_question_is_answered(banner, control):
    assert chosen(banner, control) is None


@pytest.mark.parametrize(
    ("control", "click"),
    [
        *((Control(label), Click(Purpose.MORE)) for label in (
            "Load more", "Show all 12 comments", "Mehr laden", "Kommentare anzeigen", "Voir plus", "Vis flere nyheder",
            "Näytä lisää", "Pokaż więcej", "25 more",
        )),
        (Control("Load more", link="next-page"), Click(Purpose.MORE)),
        (Control("Prices", role="tab"), Click(Purpose.TAB)),
        (Control("How do I cancel my order?", role="fold"), Click(Purpose.FOLD)),
        (Control("", "swiper-button-next", place="carousel"), Click(Purpose.SLIDE)),
        (Control("", "vjs-big-play-button", place="player"), Click(Purpose.PLAY, is_guess=True)),
        (Control("もっと見る", place="after-list"), Click(Purpose.MORE, is_guess=True)),
        (Control("Visa •••• 4242"), Click(Purpose.MORE, is_guess=True)),
        (Control("", "float-right", place="carousel"), Click(Purpose.SLIDE, is_guess=True)),
        (Control("", "js-loadMore"), Click(Purpose.MORE, is_guess=True)),
    ],
)  # fmt: skip
def test_what_shows_more_is_clicked_and_under_a_login_no_guess_is(control, click):
    assert click_for(control, is_signed_in=False) == click
    assert click_for(control, is_signed_in=True) == (None if click.is_guess else click)


@pytest.mark.parametrize(
    "control",
    [
        Control("Do it"),
        Control("Show less"),
        Control("Show more", submits=True),
        Control("Read more", link="away"),
        Control("Next", has_fields=True),
        Control("Show prices", role="switch"),
        Control("Show your support"),
        Control("Mehr kaufen"),
        Control("Read later"),
        Control("More storage for €5"),
        Control("Yes", role="fold"),
        Control("👍 12", role="fold"),
        Control("Play", "lottery"),
        Control("Log ud", role="fold"),
        Control("Delete?", role="fold"),
        Control("", "icon likeButton", role="fold"),
        Control("Supprimer", place="after-list"),
    ],
)
def test_anything_else_is_left_alone(control):
    assert click_for(control, is_signed_in=False) is None


@given(
    st.sampled_from(sorted(words.ACTIONS)),
    st.sampled_from(["{}", "{} more", "Show and {}"]),
    st.sampled_from(["", "tab", "fold"]),
    st.sampled_from(["", "carousel", "player", "after-list"]),
)
def test_no_role_or_place_lets_an_action_be_clicked(word, label, role, place):
    assert click_for(Control(label.format(word), "load-more next play", role, place), is_signed_in=False) is None


def test_no_word_both_permits_and_forbids():
    permitting = words.ACCEPT | words.BESIDE_ACCEPT | words.SHOW | words.MORE | words.SHOW_LAST | words.NEXT
    assert permitting & words.ACTIONS == set()


@pytest.mark.parametrize(
    ("method", "path", "body", "refused_from"),
    [
        ("GET", "/api/list?page=2&order=desc", "", None),
        ("GET", "/data/vote.json", "", None),
        ("GET", "/news/vote-on-sunday-is-close", "", None),
        ("POST", "/wp-admin/admin-ajax.php", "action=load_posts&page=2", Caution.ONLY_GET),
        ("POST", "/graphql", '{"query": "query { likes }"}', Caution.ONLY_GET),
        ("POST", "/graphql", '{"query": "\\n mutation { x }"}', Caution.NO_ACTIONS),
        ("POST", "/wp-admin/admin-ajax.php", "id=2&action=post_like", Caution.CONSENT),
        ("POST", "/api/items/7/deleteItem", "", Caution.CONSENT),
        ("GET", "/logout.php", "", Caution.CONSENT),
        ("GET", "/index.php?do=vote&id=2", "", Caution.CONSENT),
        ("POST", "/api/pay", "", Caution.CONSENT),
        ("POST", "/consent/save", "", Caution.NO_ACTIONS),
        ("GET", "/api/posts/7/likes", "", None),
        ("POST", "/api/posts/7/likes", "", Caution.NO_ACTIONS),
        ("POST", "/api/orders", "", Caution.NO_ACTIONS),
        ("POST", "/poll/7/castVote", "", Caution.NO_ACTIONS),
        ("POST", "/api/reactions", '{"type": "like"}', Caution.NO_ACTIONS),
        ("POST", "/api/list", '{"type": "news", "order": "desc"}', Caution.ONLY_GET),
        *(("POST", path, body, Caution.ONLY_GET) for path, body in [
            ("/api/items", '{"page": 2}'), ("/api/items?offset=20", ""), ("/api/items", '{"pageNumber":"2"}'),
            ("/views/ajax", "view_name=news&args%5Bpaged%5D=2"), ("/api", '{"variables": {"after": "YQ=="}}'),
            ("/api", '--b\r\nContent-Disposition: form-data; name="page"\r\n\r\n2'), ("/api", "last_id=a7"),
            ("/api", '[{"query": "{ stories { title } }"}]'), ("/api", "query Stories { title }"),
            ("/api", '{"operationName": "GetStories"}'), ("/1/indexes/*/queries", ""), ("/news/page/2", ""),
            ("/News.aspx", "__EVENTTARGET=btnMore"),
        ]),
        *(("POST", path, body, Caution.ONLY_READS) for path, body in [
            ("/do/1", ""), ("/api/x", '{"id": 7}'), ("/api/comments", "text=hello"), ("/search/7/pin", ""),
            ("/api/seen", '{"page": "/news"}'), ("/api/seen", "page_id=7"), ("/api", '{"operationName": "Pin"}'),
            ("/api", '{"query": "a word"}'),
        ]),
        ("POST", "/api", "mutation { pin }", Caution.NO_ACTIONS),
        ("POST", "/api", '{"query": "fragment A on B { c }\\n mutation { pin }"}', Caution.NO_ACTIONS),
        ("OPTIONS", "/api/items", "", Caution.ONLY_GET),
    ],
)  # fmt: skip
def test_a_click_cannot_be_followed_by_an_action(method, path, body, refused_from):
    refusing = [caution for caution in Caution if is_refused(caution, method, f"http://a.test{path}", body.encode())]
    assert min(refusing, default=None) == refused_from


def test_a_post_may_follow_a_click_if_the_page_has_sent_its_like_unprompted():
    unprompted = {shape("http://a.test/api", b"op=nyheder&side=1")}
    bodies = (b"side=2&op=nyheder", b"op=stjerne&side=2", b"op=nyheder&side=2&stjerne=1")
    refused = [is_refused(Caution.ONLY_READS, "POST", "http://a.test/api", body, unprompted) for body in bodies]
    assert refused == [False, True, True]
