"""Telling an outage from a page's own error, given only the answers."""

import random

import pytest

from harvester.policy.failures import answers
from harvester.policy.failures.answers import Answer, AnswerKind
from harvester.policy.failures.health import Health, OutageCheck, SuspectTry, Witness

SERVER_ERROR = Answer(AnswerKind.TROUBLE, 500, "status 500")
HANG_UP = Answer(AnswerKind.TROUBLE, 0, "the server hung up")
FORBIDDEN = Answer(AnswerKind.REFUSAL, 403, "status 403", size=300)
NOT_FOUND = Answer(AnswerKind.REFUSAL, 404, "status 404", size=300)
TO_NOTICE = Answer(AnswerKind.REDIRECT, 302, leads_to="http://a.test/notice?from=1")
NOTICE = Answer(AnswerKind.PAGE, 200, "notice", size=400, is_dead_end=True, gist=1)
SYMPTOMS = [SERVER_ERROR, HANG_UP, FORBIDDEN, NOT_FOUND, TO_NOTICE, NOTICE]


def page(number):
    return Answer(AnswerKind.PAGE, 200, f"digest {number}", size=5000, links=10, gist=1000 + number)


def after(*given, connections=1):
    health = Health()
    for number, answer in enumerate(given):
        suspect = SuspectTry(number, 0, float(number), True)
        health.add(f"http://a.test/{number}", None, answer, suspect, float(number), connections)
    return health


def test_different_pages_raise_no_doubt():
    assert after(*map(page, range(200))).doubt(is_last=True) is None


@pytest.mark.parametrize("symptom", SYMPTOMS)
def test_the_third_answer_of_a_kind_calls_for_a_probe_of_a_good_page(symptom):
    assert after(page(0), page(1), symptom, symptom).doubt() is None
    health = after(page(0), page(1), symptom, symptom, symptom)
    assert health.doubt().answer == symptom
    assert {witness.url for witness in health.witnesses_for(health.doubt())} == {"http://a.test/0", "http://a.test/1"}


@pytest.mark.parametrize("symptom", SYMPTOMS)
def test_one_odd_answer_is_enough_when_it_is_the_last(symptom):
    assert after(page(0), page(1), page(2), symptom).doubt(is_last=True).answer == symptom


def test_pages_that_were_in_flight_do_not_vouch_for_a_notice_that_overtook_them():
    health = after(page(0), page(1), NOTICE, page(2), page(3), page(4), NOTICE, NOTICE, connections=4)
    assert [suspect.url_id for suspect in health.doubt().suspects] == [2, 6, 7]


def test_a_parked_domain_has_no_witness():
    health = after(NOTICE, NOTICE, NOTICE)
    assert health.witnesses_for(health.doubt()) == []


def test_an_answer_that_proved_to_be_the_pages_own_takes_twenty_to_raise_a_doubt_again():
    health = after(page(0), page(1), NOT_FOUND, NOT_FOUND, NOT_FOUND)
    health.clear(health.doubt())
    for number in range(10, 30):
        assert health.doubt() is None
        health.add(f"http://a.test/{number}", None, NOT_FOUND, SuspectTry(number, 0, 0.0, True), 0.0)
    assert health.doubt().answer == NOT_FOUND


def test_an_outage_recalls_each_url_once_with_the_tries_that_it_had_before():
    health = after(page(0), page(1), FORBIDDEN, SERVER_ERROR, HANG_UP)
    health.add("http://a.test/3", None, SERVER_ERROR, SuspectTry(3, 1, None, False), 5.0)
    suspects = health.take_suspects(health.doubt())
    assert sorted((suspect.url_id, suspect.tries) for suspect in suspects) == [(2, 0), (3, 0), (4, 0)]


@pytest.mark.parametrize(
    ("now", "is_there"),
    [
        (page(0), True),
        (page(7), True),
        (Answer(AnswerKind.REDIRECT, 301, leads_to="https://b.test/story"), True),
        (TO_NOTICE, False),
        (NOTICE, False),
        (FORBIDDEN, False),
    ],
)
def test_a_witness_may_have_changed_or_moved_but_must_still_be_a_real_page(now, is_there):
    assert Witness("http://a.test/story", None, page(0)).is_confirmed_by(now, SERVER_ERROR) is is_there


def verdict(doubted, *witnesses_and_answers):
    check = OutageCheck(doubted)
    for witness, now in witnesses_and_answers:
        if (is_away := check.add(witness, now)) is not None:
            return is_away
    return check.finds_an_outage


FRONT = Witness("http://a.test/", None, page(0))
INNER = Witness("http://a.test/story", "http://a.test/", page(1))


def test_a_front_page_that_still_answers_does_not_outweigh_a_page_that_gives_the_notice():
    assert verdict(NOTICE, (INNER, NOTICE), (FRONT, page(0)))


def test_an_inner_page_that_still_answers_shows_that_the_site_is_there():
    assert not verdict(NOT_FOUND, (INNER, NOT_FOUND), (INNER._replace(url="http://a.test/other"), page(1)))


def test_pages_whose_rotating_words_happen_to_match_are_no_outage():
    assert not verdict(page(9), (INNER, page(9)), (INNER, page(9)), (FRONT, page(0)))


@pytest.mark.parametrize("text", ["Back soon, at {}. Request {}", "メンテナンス中です{} 番号{}", "نعود قريباً {} {}"])
def test_the_gist_of_a_notice_disregards_times_and_ids(text):
    first = answers.gist_of([text.format("12:00", "a1b2")], ["http://a.test/x/logo.png?v=1"])
    assert answers.gist_of([text.format("12:07", "9f3c77")], ["http://a.test/y/logo.png?v=2"]) == first
    assert answers.gist_of([text.format("12:00", "a1b2"), "News"], ["http://a.test/x/logo.png"]) != first


@pytest.mark.parametrize("seed", range(10))
def test_health_stays_small_and_survives_being_stored(seed):
    chance, health = random.Random(seed), Health()
    for number in range(500):
        answer = chance.choice(SYMPTOMS) if chance.random() < 0.4 else page(number)
        health.add(f"http://a.test/{number}", None, answer, SuspectTry(number, 0, float(number), True), float(number))
        while group := health.doubt():
            health.probes += 1
            chance.choice([health.clear, health.take_suspects])(group)
        stored = health.stored()
        assert Health.from_stored(stored).stored() == stored
        assert len(stored) < 8000
