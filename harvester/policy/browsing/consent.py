"""Which box is a consent banner, and which of its buttons accepts everything at no price."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from harvester.policy.browsing import words
from harvester.policy.browsing.controls import Control


class Banner(NamedTuple):
    """A box that lies over the page or stands in for it, and may be asking for consent."""

    text: str
    is_whole_page: bool = False


def accepting(banner: Banner, controls: Iterable[Control]) -> Control | None:
    """Return the control that accepts everything at no price, if the banner asks for consent and has one."""
    text = words.of_text(banner.text)
    # A price that stands beside some controls and not others is what those cost.
    controls = list(controls)
    controls = [control for control in controls if control.place != "offer"] or controls
    if not any(word.startswith(words.COOKIES) for word in text) or _is_about_something_else(banner, text):
        if banner.is_whole_page or not any(word.startswith(words.PRIVACY) for word in text):
            return None
        controls = [control for control in controls if words.ALL.intersection(words.of_text(control.label))]
    # "OK" is safe only where the cookies are all that it could be an answer to.
    makes_offer = words.PRICE.search(banner.text) or any(word.startswith(words.OFFERS) for word in text)
    is_plain = not banner.is_whole_page and not makes_offer and words.ACTIONS_IN_NAMES.isdisjoint(text)
    ranked = [(rank, control) for control in controls if (rank := _rank_as_consent(control, is_plain))]
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def asks_about_cookies(banner: Banner, controls: Collection[Control]) -> bool:
    """Whether a box gives a choice about cookies. A bar of links that has "Cookie policy" among them does not."""

    def mentions(text: str) -> int:
        return sum(word.startswith(words.COOKIES) for word in words.of_text(text))

    choices = [control for control in controls if not (control.link or control.role)]
    in_labels = sum(mentions(control.label) for control in controls)
    if banner.is_whole_page or _is_about_something_else(banner, words.of_text(banner.text)):
        return False
    return len(choices) > 1 and mentions(banner.text) > in_labels


def _is_about_something_else(banner: Banner, text: list[str]) -> bool:
    """Whether a box makes an offer, and has the word for cookies only in the name of a policy."""
    places = [place for place, word in enumerate(text) if word.startswith(words.COOKIES)]
    surroundings = (" ".join(text[max(place - 2, 0) : place + 2]) for place in places)
    only_refers = bool(places) and all(any(stem in near for stem in words.POLICY) for near in surroundings)
    return only_refers and (banner.is_whole_page or any(word.startswith(words.DEALS) for word in text))


def _rank_as_consent(control: Control, may_acknowledge: bool) -> int:
    label, names = set(words.of_text(control.label)), set(words.of_names(control.names))
    if words.PRICE.search(control.label) or control.role or control.has_fields or names & words.ACTIONS_IN_NAMES:
        return 0
    is_named = bool(names & {"accept", "agree", "allow"}) and not names & words.NOT_ALL_IN_NAMES
    if label <= words.ACCEPT | words.ACKNOWLEDGE | words.BESIDE_ACCEPT:
        if label & words.ACCEPT or (label & words.WITH and label & words.ADS):
            return 4 if is_named else 3
        if label & words.ACKNOWLEDGE and may_acknowledge and not names & words.NOT_ALL_IN_NAMES:
            return 1
    has_digits = any(map(str.isdigit, control.label))
    return 2 if is_named and not has_digits and not label & words.ACTIONS else 0
