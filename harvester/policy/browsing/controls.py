"""Which of a page's controls only show more of it. Anything that is not known to do so is left alone."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from harvester.policy.browsing import words
from harvester.policy.browsing.actions import Caution

_LONGEST_COMMAND = 6  # A label of more words is a heading, such as "Why we delete old records after ten years".
_OF_FOLDS = frozenset(("menu", "nav", "navbar", "burger", "hamburger", "accordion", "collapse", "expand"))
_OF_PANELS = frozenset(("tab", "accordion", "burger", "hamburger"))  # These name a fold even with no role.
_PRICE = re.compile(r"[€$£]|\d\s?(?:kr|zł|kč|ft|lei|eur|euros?|chf)\b|\b(?:kr|eur|chf)\.?\s?\d", re.IGNORECASE)


class Control(NamedTuple):
    """What a frame says about something that can be clicked. The frame may lie, so this only ever permits a click."""

    label: str
    names: str = ""  # The names are its id, its classes, and the values of its data attributes.
    role: str = ""  # The role is "tab", "fold" (which is closed), "switch" (which has a state), "field", or empty.
    place: str = ""  # It is "carousel", "player", "after-list", "offer" (by a price in a banner), or empty.
    link: str = ""  # A link leads "away" or to the "next-page" of a list. Otherwise this is empty.
    submits: bool = False
    has_fields: bool = False  # It is in a form that takes typing.


class Banner(NamedTuple):
    """A box that lies over the page or stands in for it, and may be asking for consent."""

    text: str
    is_whole_page: bool = False


class Purpose(StrEnum):
    CONSENT = "consent"
    MORE = "more"
    TAB = "tab"
    FOLD = "fold"
    SLIDE = "slide"
    PLAY = "play"
    ROUTE = "route"


class Click(NamedTuple):
    purpose: Purpose
    caution: Caution


def click_for(control: Control, is_signed_in: bool) -> Click | None:
    """Return why the control may be clicked, if it may, and how much is known of it."""
    label, names = words.of_text(control.label), words.of_names(control.names)
    if control.submits or control.role in ("switch", "field") or _acts(control, label, names):
        return None
    click = _recognised(control, label, names)
    if not (click and is_signed_in):
        return click
    if click.caution == Caution.UNKNOWN:
        return None
    # A verb such as "view" may begin any label, and under a login even a GET may act in the user's name.
    is_sure = click.caution <= Caution.SHOWS and click != Click(Purpose.MORE, Caution.SHOWS)
    return click._replace(caution=Caution.LIKELY if is_sure else Caution.UNKNOWN)


def may_hide_content(control: Control) -> bool:
    """Whether a control that may not be clicked looks as if it shows more, so that its page counts as lacking."""
    if control.role in ("switch", "field"):
        return False
    label, names = words.of_text(control.label), words.of_names(control.names)
    if not (click := _recognised(control, label, names)):
        return False
    if control.submits or _acts(control, label, names):
        return click.purpose == Purpose.TAB or click.caution == Caution.SAYS_MORE
    return click.purpose == Purpose.MORE  # Only a login keeps it from being clicked.


def may_turn_page(control: Control) -> bool:
    """Whether a control could be a link in all but its markup, as a card with a click handler is."""
    if control.role or control.link or control.submits or control.has_fields:
        return False
    label, names = words.of_text(control.label), words.of_names(control.names)
    if len(label) > _LONGEST_COMMAND:  # A card's text may be about anything, and may give a price.
        return words.ACTIONS_IN_NAMES.isdisjoint(names)
    return not _acts(control, label, names)


def accepting(banner: Banner, controls: Iterable[Control]) -> Control | None:
    """Return the control that accepts everything at no price, if the banner asks for consent and has one."""
    text = words.of_text(banner.text)
    # A price that stands beside some controls and not others is what those cost.
    controls = list(controls)
    controls = [control for control in controls if control.place != "offer"] or controls
    if not any(word.startswith(words.COOKIES) for word in text):
        if banner.is_whole_page or not any(word.startswith(words.PRIVACY) for word in text):
            return None
        controls = [control for control in controls if words.ALL.intersection(words.of_text(control.label))]
    # "OK" is safe only where the cookies are all that it could be an answer to.
    makes_offer = _PRICE.search(banner.text) or any(word.startswith(words.OFFERS) for word in text)
    is_plain = not banner.is_whole_page and not makes_offer and words.ACTIONS_IN_NAMES.isdisjoint(text)
    ranked = [(rank, control) for control in controls if (rank := _rank_as_consent(control, is_plain))]
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _rank_as_consent(control: Control, may_acknowledge: bool) -> int:
    label, names = set(words.of_text(control.label)), set(words.of_names(control.names))
    if _PRICE.search(control.label) or control.role or control.has_fields or names & words.ACTIONS_IN_NAMES:
        return 0
    is_named = bool(names & {"accept", "agree", "allow"}) and not names & words.NOT_ALL_IN_NAMES
    if label <= words.ACCEPT | words.ACKNOWLEDGE | words.BESIDE_ACCEPT:
        if label & words.ACCEPT or (label & words.WITH and label & words.ADS):
            return 4 if is_named else 3
        if label & words.ACKNOWLEDGE and may_acknowledge and not names & words.NOT_ALL_IN_NAMES:
            return 1
    has_digits = any(map(str.isdigit, control.label))
    return 2 if is_named and not has_digits and not label & words.ACTIONS else 0


def _acts(control: Control, label: list[str], names: list[str]) -> bool:
    is_heading = control.role == "fold" and (control.label.endswith("?") or len(label) > _LONGEST_COMMAND)
    is_said = not words.ACTIONS.isdisjoint(label[:1] if is_heading else label)
    is_answer = bool(label) and set(label) <= words.ACCEPT | words.ACKNOWLEDGE
    is_drawn = not label and not words.ACTION_SIGNS.isdisjoint(control.label)
    has_price = not control.role and bool(_PRICE.search(control.label))
    return is_said or is_answer or is_drawn or has_price or not words.ACTIONS_IN_NAMES.isdisjoint(names)


def _recognised(control: Control, label: list[str], names: list[str]) -> Click | None:
    is_named_more = any(name in "".join(names) for name in ("loadmore", "showmore"))
    if control.link == "away" and not is_named_more:
        return None  # The crawl follows it as a link.
    if control.role in ("tab", "fold"):
        # A wordless button that opens something may as well be one for reactions.
        is_known = label or control.role == "tab" or not _OF_FOLDS.isdisjoint(names)
        return Click(Purpose(control.role), Caution.SHOWS if is_known else Caution.UNKNOWN)
    says_next = bool(label) and label[0] in words.NEXT
    if control.place == "carousel" and (says_next or control.label in words.NEXT_SIGNS or "next" in (*names, *label)):
        return Click(Purpose.SLIDE, Caution.SHOWS)
    if control.place == "carousel" and "right" in (*names, *label):
        return Click(Purpose.SLIDE, Caution.UNKNOWN)  # Any button may have a class such as `float-right`.
    if control.place == "player" and not words.PLAY.isdisjoint((*names, *label)):
        return Click(Purpose.PLAY, Caution.LIKELY)
    more = _as_more(control, label, is_named_more)
    is_panel = not (control.link or control.has_fields or _OF_PANELS.isdisjoint(names))
    if is_panel and (not more or more.caution == Caution.UNKNOWN):
        return Click(Purpose.FOLD, Caution.LIKELY)
    return more


def _as_more(control: Control, label: list[str], is_named_more: bool) -> Click | None:
    says_next = bool(label) and label[0] in words.NEXT
    if len(label) > _LONGEST_COMMAND or not words.LESS.isdisjoint(label):
        return None
    if _has_other_meaning(label) and not is_named_more:
        return Click(Purpose.MORE, Caution.UNKNOWN)
    if label[1:] and label[0] in words.BEFORE_MORE and label[1] in words.MORE | words.ALL:
        return Click(Purpose.MORE, Caution.SAYS_MORE)
    if label and (label[0] in words.SHOW or label[0] in words.MORE or label[-1] in words.SHOW_LAST):
        if is_named_more or not (words.MORE | words.ALL | words.NEXT).isdisjoint(label):
            return Click(Purpose.MORE, Caution.SAYS_MORE)
        # A verb alone may be another language's noun, as "Visa" is.
        return Click(Purpose.MORE, Caution.SHOWS if len(label) > 1 else Caution.LIKELY)
    if control.has_fields:
        return None  # "Next" there is a step towards sending it.
    if is_named_more or (control.place == "after-list" and not words.MORE.isdisjoint(label)):
        return Click(Purpose.MORE, Caution.SAYS_MORE)
    if control.link or not (says_next or control.place == "after-list"):
        return None
    return Click(Purpose.MORE, Caution.LIKELY if says_next else Caution.UNKNOWN)


def _has_other_meaning(label: list[str]) -> bool:
    """Whether a label that begins as one that shows more may say something else."""
    match label:
        case ["lisaa", *things]:  # Finnish has one word for "add" and "more". After "more", a noun ends in a or ä.
            return not (things and things[-1].endswith("a"))
        case [verb, person, *_]:
            return verb in words.SHOW and person in words.PERSONS
    return False
