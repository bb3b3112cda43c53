"""Which controls may be clicked."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvester.policy.browsing import words
from harvester.policy.browsing.actions import Caution
from harvester.policy.browsing.consent import Banner, accepting, asks_about_cookies
from harvester.policy.browsing.controls import Click, Control, Purpose, click_for, may_hide_content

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
        ("We store data in order to offer you more. See our Cookie Policy", "Accept", "Decline"),
        ("We value your privacy, subscriber. See our Cookie Policy", "Accept all", "Accept"),
        ("By going on you accept our cookie policy", "Accept", "Decline"),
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


def test_a_banner_whose_only_acceptance_has_a_price_is_not_answered():
    assert chosen(COOKIES, Control("Akkoord", place="offer"), "Weigeren") is None


def test_a_price_beside_every_control_is_that_of_none():
    assert chosen(COOKIES, Control("Accept", place="offer"), Control("Subscribe", place="offer")) == "Accept"


@pytest.mark.parametrize(
    ("control", "expected"),
    [
        (Control("Load more and subscribe"), True),
        (Control("Order", role="tab"), True),
        (Control("Mehr laden", submits=True), True),
        (Control("", place="after-list"), True),
        (Control("Delete", place="after-list"), False),
        (Control("Search", place="after-list", submits=True), False),
        (Control("Show more", role="switch"), False),
        (Control("Read more", link="away"), False),
    ],
)
def test_a_control_that_is_left_alone_counts_if_it_seems_to_show_more(control, expected):
    assert click_for(control, is_signed_in=True) is None
    assert may_hide_content(control) == expected


def test_a_bar_that_only_links_to_a_cookie_policy_asks_nothing():
    buttons = [Control("Menu"), Control("Search")]
    assert asks_about_cookies(COOKIES, buttons)
    assert not asks_about_cookies(
        Banner("Menu Search Cookie policy"), [*buttons, Control("Cookie policy", link="away")]
    )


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
        (Banner("Subscribe to our daily news? See our cookie policy."), Control("I agree")),
        (Banner("Jetzt bestellen. Es gilt die Cookie-Richtlinie."), Control("Akzeptieren")),
        (Banner("Our terms and cookie policy apply.", is_whole_page=True), Control("Accept")),
        (COOKIES, Control("Accept", "subscribe-button")),
        (COOKIES, Control("Monatlich 3,99", "accept")),
    ],
)
def test_no_other_question_is_answered(banner, control):
    assert chosen(banner, control) is None


@pytest.mark.parametrize(
    ("control", "purpose", "caution", "signed_in"),
    [
        *((Control(label), "more", "SAYS_MORE", "LIKELY") for label in (
            "Load more", "Show all 12 comments", "Mehr laden", "Voir plus", "Vis flere nyheder", "Näytä lisää",
            "Pokaż więcej", "25 more", "もっと見る", "더보기", "Se flere", "Afficher la suite", "Wczytaj kolejne",
            "Lisää uutisia", "Read more about this", "Scopri di più", "Mai multe știri",
        )),
        (Control("Load more", link="next-page"), "more", "SAYS_MORE", "LIKELY"),
        (Control("", "js-loadMore"), "more", "SAYS_MORE", "LIKELY"),
        (Control("Prices", role="tab"), "tab", "OPENS", "LIKELY"),
        (Control("Support", role="tab"), "tab", "OPENS", "LIKELY"),
        (Control("Book reviews", role="tab"), "tab", "SHOWS", "LIKELY"),
        (Control("Order history", role="fold"), "fold", "UNKNOWN", None),
        (Control("Show all votes (12)"), "more", "SAYS_MORE", "LIKELY"),
        (Control("Weitere Folgen"), "more", "SAYS_MORE", "LIKELY"),
        (Control("Plus 1 article"), "more", "SAYS_MORE", "LIKELY"),
        *((Control(label), "more", "SHOWS", "UNKNOWN") for label in ("Load more book reviews", "More share prices")),
        *((Control(label), "more", "UNKNOWN", None) for label in ("Mehr davon", "Show more of this", "Read")),
        (Control("How do I cancel my order?", role="fold"), "fold", "SHOWS", "LIKELY"),
        (Control("", "navbar-toggler", role="fold"), "fold", "SHOWS", "LIKELY"),
        (Control("", "swiper-button-next", place="carousel"), "slide", "SHOWS", "LIKELY"),
        (Control("Kommentare anzeigen"), "more", "SHOWS", "UNKNOWN"),
        (Control("See details"), "more", "SHOWS", "UNKNOWN"),
        (Control("See you there"), "more", "UNKNOWN", None),
        (Control("Lisää suosikkeihin"), "more", "UNKNOWN", None),
        (Control("Toch meer nieuws", place="after-list"), "more", "SAYS_MORE", "LIKELY"),
        (Control("Show more", "tab-footer"), "more", "SAYS_MORE", "LIKELY"),
        (Control("Opening hours", "accordion-header"), "fold", "LIKELY", "UNKNOWN"),
        (Control("›", place="carousel"), "slide", "SHOWS", "LIKELY"),
        (Control("Afspil", place="player"), "play", "OPENS", "UNKNOWN"),
        (Control("", "vjs-big-play-button", place="player"), "play", "OPENS", "UNKNOWN"),
        (Control("Visa •••• 4242"), "more", "LIKELY", "UNKNOWN"),
        (Control("Weiter", place="question"), "more", "UNKNOWN", None),
        (Control("»", place="pager"), "next", "SAYS_MORE", "LIKELY"),
        (Control("»", place="arrows"), "next", "LIKELY", "UNKNOWN"),
        (Control("Last", place="pager"), "page", "SAYS_MORE", "LIKELY"),
        (Control("Load more", place="pager"), "more", "SAYS_MORE", "LIKELY"),
        (Control("続き", place="arrows"), "more", "UNKNOWN", None),
        (Control("3", place="pager"), "page", "SAYS_MORE", "LIKELY"),
        (Control("Sport", place="filters"), "page", "LIKELY", "UNKNOWN"),
        (Control("", place="slides"), "fold", "SHOWS", "LIKELY"),
        (Control("How to apply", role="fold"), "fold", "SHOWS", "LIKELY"),
        (Control("How do I renew a book?"), "fold", "LIKELY", "UNKNOWN"),
        *((Control(label), "more", "SHOWS", "UNKNOWN") for label in ("Read full post", "Fortsätt läsa", "3 replies")),
        (Control("Load more", submits=True, is_chosen=True), "more", "STEP", "STEP"),
        (Control("Next"), "more", "LIKELY", "UNKNOWN"),
        (Control("いいね", place="after-list"), "more", "UNKNOWN", None),
        (Control("", role="fold"), "fold", "UNKNOWN", None),
        (Control("", "float-right", place="carousel"), "slide", "UNKNOWN", None),
    ],
)  # fmt: skip
def test_the_less_is_known_of_a_control_the_greater_the_caution(control, purpose, caution, signed_in):
    assert click_for(control, is_signed_in=False) == Click(Purpose(purpose), Caution[caution])
    assert click_for(control, is_signed_in=True) == (signed_in and Click(Purpose(purpose), Caution[signed_in]))


@pytest.mark.parametrize(
    "control",
    [
        Control("Do it"),
        Control("Show less"),
        Control("Se désinscrire"),
        Control("Ne plus recevoir", place="after-list"),
        Control("Show more", submits=True),
        Control("Read more", link="away"),
        Control("Next", has_fields=True),
        Control("Next", place="pager", has_fields=True),
        Control("Show prices", role="switch"),
        Control("Show your support"),
        Control("Mehr kaufen"),
        Control("Read later"),
        Control("Why not subscribe?"),
        Control("Why wait? Buy now"),
        Control("Plus 1"),
        Control("+1 (12)", place="after-list"),
        Control("No", role="fold"),
        Control("Show interest"),
        Control("", place="filters"),
        Control("Allen folgen", place="after-list"),
        Control("See more like this"),
        Control("Read more – subscribe"),
        Control("Book now", role="tab"),
        Control("Place order", role="fold"),
        Control("Book tickets", place="after-list"),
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
