"""Telling a replaced front page from one with new stories or a new design."""

import pytest

from harvester.policy.recrawl.takeovers import front_page, is_unrelated
from tests.support.web import prose

URL = "https://www.harbourparty.test/"
MENU = [f"{URL}{path}" for path in ("", "about/", "programme/", "join/", "contact/", "theme.css", "favicon.ico")]
OURS = """The Harbour Party works for cheaper ferries and a cleaner coast. Read what our candidates have to say about
schools, housing and fishing quotas, and come to the meeting this week. We would like to hear from you."""
CASINO = """Play the best slots online and claim your welcome bonus this week. Our casino has roulette, poker and live
dealers. Read what winners have to say about fast payouts. We would like to see you at the tables."""
JAPANESE = "港の党は、安いフェリーときれいな海岸のために活動しています。候補者の意見をお読みください。"
PARTY = front_page(URL, "Harbour Party - Home", [OURS], MENU)


@pytest.mark.parametrize(
    "now",
    [
        front_page(URL, "Best Online Casino - Home", [CASINO], [URL, f"{URL}slots/", f"{URL}about/", *MENU[-1:]]),
        front_page(URL, "harbourparty.test", ["harbourparty.test is for sale"], ["https://parking.test/about/"]),
        front_page(URL, "Welcome to nginx!", ["The web server is successfully installed and working."], []),
        front_page(URL, "", [], [f"{URL}lander"]),
        front_page(URL, "harbourparty.test", ["Related searches"], [f"{URL}contact/"]),
        front_page(URL, "Harbour Party Resources and Information", ["This domain may be for sale!"], []),
        front_page(URL, "Harbour Party - the best casino bonuses", [CASINO], []),
        front_page(URL, "Harbour Party", [CASINO], MENU),
        front_page(URL, "Harbour Party", ["Hacked by Xx"], []),
        front_page(URL, "Harbour Party", ["This domain has been seized by the police."], []),
        front_page(URL, "Harbour Party", ["Diese Website wurde gesperrt."], []),
        front_page(URL, "Harbour Party - Account suspended", ["Please contact support."], [f"{URL}contact/"]),
        front_page(URL, "Harbour Party is for sale", ["Make an offer."], []),
        front_page(URL, "Harbour Party | Buy Viagra", ["Discreet shipping."], []),
        front_page(URL, "Index of /", ["Name", "Last modified"], MENU),
        front_page(URL, "", ["Running shoes, with free shipping."], [f"{URL}about/", f"{URL}contact/"]),
        front_page(URL, "Party Supplies", [prose("balloons")], []),
        front_page("https://casino.test/", "Casino", [CASINO], ["https://casino.test/bonus"]),
    ],
)
def test_a_casino_a_parking_page_and_an_empty_server_are_unrelated(now):
    assert is_unrelated(PARTY, now)


@pytest.mark.parametrize(
    "now",
    [
        front_page(URL, "Storm closes the bridge", [prose("news", 2000)], [*MENU, *(f"{URL}{n}" for n in range(90))]),
        front_page(URL, "Harbour Party says no to the casino", [prose("news", 2000)], MENU),
        front_page(URL, "Home", [prose("new design"), "Harbour Party, 2027"], [f"{URL}en/who"]),
        front_page(URL, "Together for tomorrow", [prose("new design"), "© Harbour Party"], [f"{URL}en/who"]),
        front_page(URL, "Harbour Party", ["Bank hacked by gang", "Our account has been suspended"], MENU),
        front_page(URL, "Harbour Party - maintenance", ["We will be back shortly."], []),
        front_page(URL, "Welcome to the Harbour Party", [prose("new design")], [f"{URL}en/who"]),
        front_page("https://coast.test/", "Coast Alliance", [OURS.replace("Harbour Party", "Coast Alliance")], []),
    ],
)
def test_new_stories_a_new_design_and_a_new_name_are_not(now):
    assert not is_unrelated(PARTY, now)


def test_a_newspaper_keeps_its_name_or_its_menu():
    def paper(day, title, menu):
        return front_page(URL, title, [prose(day, 2000)], [f"{URL}{path}" for path in (*menu, *range(day, day + 300))])

    before = paper(1000, "Posten - seneste nyt fra ind- og udland", "abcdef")
    assert not is_unrelated(before, paper(2000, "Danmarks ældste avis siden 1749 | Posten", ""))
    assert not is_unrelated(before, paper(2000, "Stormen lukker broen", "abcdef"))
    assert is_unrelated(before, paper(2000, "Billige lån uden sikkerhed", ""))


def test_text_without_spaces_is_compared_too():
    before = front_page(URL, "", [JAPANESE], [])
    assert not is_unrelated(before, front_page(URL, "", [JAPANESE.replace("安い", "速い")], []))
    assert is_unrelated(before, front_page(URL, "", ["オンラインカジノで今すぐボーナスを受け取ってください。"], []))


def test_a_page_that_had_nothing_cannot_be_replaced():
    assert not is_unrelated(front_page(URL, "", ["Coming soon"], []), PARTY)


def test_sites_of_one_kind_are_unrelated():
    def site(title, key):
        return front_page(URL, title, [prose(key)], [f"{URL}{key}"])

    assert is_unrelated(site("Ferries | Shop", "a"), site("Watches | Shop", "b"))
    assert not is_unrelated(site("Ferries | Shop", "a"), site("Shop at Ferries", "b"))
