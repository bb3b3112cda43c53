"""Times as people write them, in the zone of the user's browser."""

from __future__ import annotations

import re
from datetime import date, datetime

from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from harvester.formatting import one_line

# The word before it tells a time that a message speaks of from one that is part of a URL or of a quoted setting.
_TIME_IN_MESSAGE = re.compile(
    r"(?:(?<=\bat )|(?<=\buntil )|(?<=\bfrom )|(?<=\bsince ))(\d{4}-\d\d-\d\dT\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z)"
)


@pass_context
def moment(context: Context, iso: str | None, with_seconds: bool = False) -> str:
    """Return a <time> element, whose title has the exact time."""
    if not iso:
        return ""
    try:
        local = datetime.fromisoformat(iso).astimezone(context["zone"])
    except (ValueError, OverflowError):  # A message may quote a date that a site or a user has made up.
        return iso
    clock = f"{local:%H:%M:%S}" if with_seconds else f"{local:%H:%M}"
    exact = f"{local:%A} {local.day} {local:%B %Y, %H:%M:%S} in {context['zone']} ({iso})"
    shown = f"{local.day} {local:%b %Y}, {clock}"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(iso, exact, shown)


def period(iso: str) -> Markup:
    """Return a <time> element for a day, such as 2027-01-31, or a month, such as 2027-01."""
    first = date.fromisoformat(f"{iso}-01"[:10])
    shown = f"{first.day} {first:%b %Y}" if iso.count("-") == 2 else f"{first:%B %Y}"
    return Markup('<time datetime="{}">{}</time>').format(iso, shown)


@pass_context
def message(context: Context, text: str) -> Markup:
    """Show a sentence that a service has written, with a <time> element for each of its times."""
    pieces = _TIME_IN_MESSAGE.split(one_line(str(text)))
    pieces[1::2] = [moment(context, iso, with_seconds=iso.count(":") == 2) for iso in pieces[1::2]]
    return Markup().join(pieces)
