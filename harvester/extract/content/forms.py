"""Finds the form on a login page."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from selectolax.lexbor import LexborHTMLParser

from harvester import urls
from harvester.extract.decoding import charsets, codings

_MAX_BYTES = 500_000


def login_form(
    url: str, headers: Sequence[tuple[str, str]], payload: Iterable[bytes]
) -> tuple[str | None, dict[str, str]]:
    """Return the action of the form with a password field, and its hidden fields, which often hold a CSRF token."""
    body = codings.decode(payload, codings.header_value(headers), _MAX_BYTES).content
    markup = charsets.page_as_utf8(body, dict(headers).get("content-type", ""), _MAX_BYTES)
    for form in LexborHTMLParser(markup).css("form"):
        if form.css_first("input[type=password i]"):
            action = urls.resolve(form.attributes.get("action") or "", url)
            hidden = (field.attributes for field in form.css("input[type=hidden i][name]"))
            found = {field["name"] or "": field.get("value") or "" for field in hidden}
            return action if action and action.startswith(urls.WEB_SCHEMES) else None, found
    return None, {}
