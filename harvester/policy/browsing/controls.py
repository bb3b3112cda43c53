"""Which of a page's controls only show more of it. Anything that is not known to do so is left alone."""

from __future__ import annotations

import re
from enum import StrEnum
from typing import NamedTuple

from harvester.policy.browsing import words
from harvester.policy.browsing.actions import Caution

_LONGEST_COMMAND = 6  # A label of more words is a heading, such as "Why we delete old records after ten years".
_LONGEST_FILTER = 3
_PAGERS = {"pager": Caution.SAYS_MORE, "arrows": Caution.LIKELY}
_OF_FOLDS = frozenset(("menu", "nav", "navbar", "burger", "hamburger", "accordion", "collapse", "expand"))
_OF_PANELS = frozenset(("tab", "accordion", "burger", "hamburger"))  # These name a fold even with no role.
_PLUS_ONE = re.compile(r"(?:\+|plus) ?(?:1|one|un|eins)\b(?! ?[^\W\d])", re.IGNORECASE)
_ONE_CLAUSE = re.compile(r"[\w\s()]+\W*")


class Control(NamedTuple):
    """What a frame says about something that can be clicked. The frame may lie, so this only ever permits a click."""

    label: str
    names: str = ""  # The names are its id, its classes, and the values of its data attributes.
    role: str = ""  # The role is "tab", "fold" (which is closed), "switch" (which has a state), "field", or empty.
    # It is "carousel", "slides" (a carousel's dots or thumbnails), "player", "pager", "arrows" (a pager with no
    # numbers), "filters", "after-list", "question" (beside fields), "offer" (beside a price in a banner), or empty.
    place: str = ""
    link: str = ""  # A link leads "away" or to the "next-page" of a list. Otherwise this is empty.
    submits: bool = False
    has_fields: bool = False  # It is in a form that takes typing.
    is_chosen: bool = False  # A template's step has clicked it.


class Purpose(StrEnum):
    CONSENT = "consent"
    MORE = "more"
    NEXT = "next"  # This is a pager's.
    PAGE = "page"  # A page's number, or a filter, shows another part of a list.
    TAB = "tab"
    FOLD = "fold"
    SLIDE = "slide"
    PLAY = "play"
    HOVER = "hover"
    ROUTE = "route"


TURNING = frozenset((Purpose.NEXT, Purpose.PAGE))  # These put another part of a list in the place of the first.


class Click(NamedTuple):
    purpose: Purpose
    caution: Caution


def click_for(control: Control, is_signed_in: bool) -> Click | None:
    """Return why the control may be clicked, if it may, and how much is known of it."""
    label, names = words.of_text(control.label), words.of_names(control.names)
    if control.is_chosen:  # The step has clicked it once, but a list has more to give.
        click = _recognised(control, label, names)
        return click._replace(caution=Caution.STEP) if click and click.purpose in (Purpose.MORE, Purpose.NEXT) else None
    if control.submits or control.role in ("switch", "field") or _acts(control, label, names):
        return None
    click = _recognised(control, label, names)
    if click and not words.ACTIONS.isdisjoint(label):  # The word is taken for a noun, which may be wrong.
        click = click._replace(caution=max(click.caution, Caution.SHOWS))
    if not (click and is_signed_in):
        return click
    if click.caution == Caution.UNKNOWN:
        return None
    # Under a login even a GET may act in the user's name. "View" may begin any label, and a film is marked as seen.
    is_doubtful = click.purpose == Purpose.PLAY or click == Click(Purpose.MORE, Caution.SHOWS)
    is_sure = click.caution <= Caution.SHOWS and not is_doubtful
    return click._replace(caution=Caution.LIKELY if is_sure else Caution.UNKNOWN)


def may_hide_content(control: Control) -> bool:
    """Whether a control that may not be clicked looks as if it shows more, so that its page counts as lacking."""
    if control.role in ("switch", "field") or control.is_chosen:
        return False
    label, names = words.of_text(control.label), words.of_names(control.names)
    if not (click := _recognised(control, label, names)):
        return False
    if control.submits or _acts(control, label, names):
        return click.purpose == Purpose.TAB or click.caution == Caution.SAYS_MORE
    return click.purpose == Purpose.MORE  # Only a login keeps it from being clicked.


def may_push_route(control: Control) -> bool:
    """Whether a control could be a link in all but its markup, as a card with a click handler is."""
    if control.role or control.link or control.submits or control.has_fields or control.is_chosen:
        return False
    label, names = words.of_text(control.label), words.of_names(control.names)
    if len(label) > _LONGEST_COMMAND:  # A card's text may be about anything, and may give a price.
        return words.ACTIONS_IN_NAMES.isdisjoint(names)
    return not _acts(control, label, names)


def _acts(control: Control, label: list[str], names: list[str]) -> bool:
    verbs = _possible_verbs(control, label)
    is_said = not words.ACTIONS.isdisjoint(verbs) or bool(_PLUS_ONE.match(control.label))
    is_pledge = not control.role and not words.PLEDGES.isdisjoint(verbs)
    is_answer = bool(label) and set(label) <= words.ACCEPT | words.ACKNOWLEDGE | words.NO
    is_drawn = not label and not words.ACTION_SIGNS.isdisjoint(control.label)
    has_price = not control.role and bool(words.PRICE.search(control.label))
    is_named = not words.ACTIONS_IN_NAMES.isdisjoint(names)
    return is_said or is_pledge or is_answer or is_drawn or has_price or is_named


def _possible_verbs(control: Control, label: list[str]) -> list[str]:
    """Return the words of a label that may say what the control does. The others name what it shows."""
    if _is_heading(control, label):  # With no role, a question may be a call to act, as "Why not subscribe?" is.
        return label[:1] if control.role else [word for word in label if word not in words.ALSO_NOUNS - words.PLEDGES]
    if not label[1:] or not words.JOINING.isdisjoint(label) or not _ONE_CLAUSE.fullmatch(control.label):
        return label
    amounts = words.MORE | words.ALL
    verb_is_first = label[0] in words.SHOW and label[1] in amounts and not _states_a_taste(label)
    if verb_is_first or (label[0] in amounts and label[-1] in words.SHOW_LAST):
        return []  # "Show all votes" has its verb already.
    if label[0] in words.MORE | words.SHOW:
        nouns = words.ALSO_NOUNS if label[0] in words.MORE else words.ALSO_NOUNS - words.PLEDGES
        return [word for word in label if word not in nouns]
    begins_with_noun = label[0] in words.ALSO_NOUNS and label[1] not in words.AFTER_VERB
    return label[1:] if control.role and begins_with_noun else label


def _is_heading(control: Control, label: list[str]) -> bool:
    is_question = len(label) > 2 and label[0] in words.ASKING
    return is_question or (control.role == "fold" and (control.label.endswith("?") or len(label) > _LONGEST_COMMAND))


def _recognised(control: Control, label: list[str], names: list[str]) -> Click | None:
    is_named_more = any(name in "".join(names) for name in ("loadmore", "showmore"))
    if control.link == "away" and not is_named_more:
        return None  # The crawl follows it as a link.
    if control.role == "tab":
        return Click(Purpose.TAB, Caution.OPENS)
    if control.role == "fold":
        # A wordless button that opens something may be one for reactions, and "Order pizza" reads as "Order history".
        is_known = label[0] not in words.ALSO_NOUNS if label else not _OF_FOLDS.isdisjoint(names)
        return Click(Purpose.FOLD, Caution.SHOWS if is_known else Caution.UNKNOWN)
    says_next = bool(label) and label[0] in words.NEXT
    is_next = says_next or control.label in words.NEXT_SIGNS or "next" in (*names, *label)
    if control.place in ("carousel", "slides") and is_next:
        return Click(Purpose.SLIDE, Caution.SHOWS)
    if control.place == "slides":
        return Click(Purpose.FOLD, Caution.SHOWS)
    if control.place == "carousel" and "right" in (*names, *label):
        return Click(Purpose.SLIDE, Caution.UNKNOWN)  # Any button may have a class such as `float-right`.
    if control.place == "player" and not words.PLAY.isdisjoint((*names, *label)):
        return Click(Purpose.PLAY, Caution.OPENS)
    more = _as_more(control, label, is_named_more)
    if control.link or control.has_fields:
        return more
    if control.place in _PAGERS and is_next:
        return Click(Purpose.NEXT, _PAGERS[control.place])
    if control.place == "pager" and control.label and not (more and more.caution == Caution.SAYS_MORE):
        return Click(Purpose.PAGE, _PAGERS[control.place])
    if more and more.caution < Caution.UNKNOWN:
        return more
    if _is_heading(control, label) or not _OF_PANELS.isdisjoint(names):
        return Click(Purpose.FOLD, Caution.LIKELY)
    if control.place == "filters" and 0 < len(label) <= _LONGEST_FILTER:
        return Click(Purpose.PAGE, Caution.LIKELY)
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
    if _names_more_text(control, label):
        return Click(Purpose.MORE, Caution.SHOWS)
    if control.has_fields:
        return None  # "Next" there is a step towards sending it.
    if says_next and control.place == "question" and not control.link:
        return Click(Purpose.MORE, Caution.UNKNOWN)  # The fields may be a list's filters, or a poll.
    is_after_list = control.place in ("after-list", *_PAGERS)
    if is_named_more or (is_after_list and not words.MORE.isdisjoint(label)):
        return Click(Purpose.MORE, Caution.SAYS_MORE)
    if control.link or not (says_next or is_after_list):
        return None
    return Click(Purpose.MORE, Caution.LIKELY if says_next else Caution.UNKNOWN)


def _names_more_text(control: Control, label: list[str]) -> bool:
    """Whether it is a label such as "Continue reading" or "Comments (14)"."""
    is_counted = len(label) == 1 and label[0] in words.COMMENTS and any(map(str.isdigit, control.label))
    return is_counted or " ".join(label) in words.READ_ON


def _has_other_meaning(label: list[str]) -> bool:
    """Whether a label that begins as one that shows more may say something else."""
    match label:
        case ["lisaa", *things]:  # Finnish has one word for "add" and "more". After "more", a noun ends in a or ä.
            return not (things and things[-1].endswith("a"))
        case ["read"]:  # It may mark something as read.
            return True
        case [verb, person, *_] if verb in words.SHOW and person in words.PERSONS:
            return True
    return _states_a_taste(label)


def _states_a_taste(label: list[str]) -> bool:
    """A label such as "More of this" tells the site what a reader likes, whereas "More about this" only asks."""
    return not words.MORE.isdisjoint(label[:2]) and label[-1] in words.THIS and words.ABOUT.isdisjoint(label)
