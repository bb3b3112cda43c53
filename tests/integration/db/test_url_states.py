"""The table of a URL's states, and the decisions that go by it. No database is needed."""

import pytest

from harvester_db.model import ARCHIVED_ALREADY, NOT_DUE, Trail, UrlEvent, UrlState, url_states
from harvester_db.model.url_states import NEW, TRANSITIONS, Amendment, KnownUrl


def test_every_event_is_in_the_table():
    assert set(TRANSITIONS) == set(UrlEvent)


def test_every_state_is_reached_from_pending():
    reached = {
        url_states.state_after("pending", event) for event in UrlEvent if url_states.can_happen("pending", event)
    }
    assert reached == set(UrlState)


def test_every_state_has_a_way_back_into_the_queue():
    ways_back = [sources for sources, target in TRANSITIONS.values() if target == UrlState.PENDING]
    assert set().union(*ways_back) == {NEW, *UrlState}


def test_a_captured_url_changes_only_when_its_capture_goes():
    events = {event for event in UrlEvent if url_states.can_happen("done", event)}
    assert events == {UrlEvent.RECALL, UrlEvent.RECALL_TOO_OFTEN, UrlEvent.LOSE_FILE}


def test_a_transition_that_the_table_lacks_is_an_error():
    with pytest.raises(ValueError, match="fetch cannot happen to a URL that is done"):
        url_states.state_after("done", UrlEvent.FETCH)


@pytest.mark.parametrize(("refusal", "state"), [("out-of-scope", "refused"), (NOT_DUE, "earlier")])
def test_the_first_state_of_a_refused_url(refusal, state):
    assert url_states.state_after(NEW, url_states.on_refusal(refusal)) == state


def known(state, reason=None, status=None):
    return KnownUrl(b"key", 1, 1, state, reason, status, cost=2, modified=100.0)


REOPEN, REDATE = UrlEvent.FIND_BETTER_ROUTE, UrlEvent.FIND_NEWER_DATE
ROUTE, DATE = Amendment.ROUTE, Amendment.DATE
SIGHTS = {  # Each is a cost, whether the route is accepted, and a date.
    "same": (2, True, 100.0),
    "shorter": (1, True, None),
    "newer": (3, True, 200.0),
    "shorter but refused": (1, False, 50.0),
    "newer but refused": (1, False, 200.0),
}


@pytest.mark.parametrize(
    ("url", "effects"),
    [
        (known("pending"), {"shorter": ROUTE, "newer": DATE, "newer but refused": DATE}),
        (known("done"), {"shorter": ROUTE, "newer": DATE, "newer but refused": DATE}),
        (known("failed"), {}),
        (known("refused"), {"same": REOPEN, "shorter": REOPEN, "newer": REOPEN, "newer but refused": DATE}),
        (known("refused", status=-9998), {"shorter": REOPEN, "newer but refused": DATE}),
        (known("parked"), {"shorter": ROUTE}),
        (known("trapped"), {"shorter": REOPEN}),
        (known("removed"), {"shorter": ROUTE}),
        (known("earlier", "job 1"), {}),
        (known("earlier", ARCHIVED_ALREADY), {"newer": REDATE, "newer but refused": REDATE}),
    ],
)
def test_what_finding_a_url_again_does(url, effects):
    decided = {name: url_states.on_next_sight(url, *sight) for name, sight in SIGHTS.items()}
    assert {name: effect for name, effect in decided.items() if effect} == effects


@pytest.mark.parametrize(
    ("state", "is_amended", "is_current", "standing"),
    [
        ("pending", False, True, set(UrlState)),
        ("pending", False, False, set(UrlState) - {"trapped", "removed"}),
        ("pending", True, True, {"done"}),
        ("removed", False, True, {"done"}),
    ],
)
def test_which_outcomes_stand(state, is_amended, is_current, standing):
    events = {asked: url_states.on_outcome(state, asked, is_amended, is_current) for asked in UrlState}
    reached = {asked: url_states.state_after(state, event) for asked, event in events.items() if event}
    assert reached == {asked: asked for asked in standing}


def test_a_trail_keeps_its_flags_apart_from_its_urls():
    trail = Trail(Trail.FOUND_BY_BROWSER)
    trail.add_redirect("http://a.test/+not-get", set_cookie=True)
    trail.add_redirect("http://a.test/b", set_cookie=False)
    assert trail.stored == "+browser http://a.test/+not-get +cookie http://a.test/b"
    assert trail.urls == ["http://a.test/+not-get", "http://a.test/b"]
    assert trail.is_by_browser
    assert trail.has_set_cookie
    assert not trail.is_not_get
