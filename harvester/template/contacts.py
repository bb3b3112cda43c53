"""The example addresses in the stock templates of Heritrix and NetarchiveSuite, by which nobody can reach the crawl."""

from __future__ import annotations

import re

# NetarchiveSuite's Heritrix 3 templates come with its makers' own addresses, and a comment that says to change them.
NETARKIVETS_EMAIL = "info@netarkivet.dk"
_NETARKIVETS_PAGE = "http://netarkivet.dk/webcrawler/"

_EXAMPLES = (
    r"(?:https?://(?:www\.)?|\b[\w.-]{1,64}@)my_website\.com\b[^\s;)]*",
    r"ENTER_AN_\S{1,100}_CRAWL",
    r"\b[A-Z_]{1,60}_HERE\b",
    re.escape("[see override above]"),
    re.escape(_NETARKIVETS_PAGE),
)
_EXAMPLE = re.compile(rf"[;,]? ?\+{{0,2}}(?:{'|'.join(_EXAMPLES)})")
_ANONYMOUS = "Mozilla/5.0 (compatible)"


def holds_example(text: str) -> bool:
    return _EXAMPLE.search(text) is not None


def without_examples(user_agent: str, contact: str) -> tuple[str, str]:
    """Return the User-Agent and the From header, without any example address."""
    if holds_example(contact) or (contact == NETARKIVETS_EMAIL and _NETARKIVETS_PAGE in user_agent):
        contact = ""
    if holds_example(user_agent):
        user_agent = _EXAMPLE.sub("", user_agent).replace("(; ", "(").replace("()", "")
        user_agent = " ".join(user_agent.split()) or _ANONYMOUS
    return user_agent, contact
