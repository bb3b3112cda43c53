"""Finds the links in JSON of no known schema."""

from __future__ import annotations

import re

from harvester.extract.common import guesses
from harvester.extract.decoding.body import Body
from harvester.extract.markup import html
from harvester.extract.streaming import json_values
from harvester.urls import WEB_SCHEMES
from harvester.urls.hops import GUESS, LINK

_OF_URL = re.compile(r"(?:href|src|ur[li]|link|location)s?$|^(?:next|prev|previous)$", re.IGNORECASE)
_OF_MEDIA = re.compile(r"src$|image|img|thumb|icon|logo|poster|avatar|photo|picture", re.IGNORECASE)
_OF_VOCABULARY = frozenset({"@context", "@type", "@vocab", "$schema"})


def read(body: Body) -> None:
    collector, may_guess = body.collector, body.options.scripts
    page = body.via if body.via and body.via.startswith(WEB_SCHEMES) else body.url
    for keys, text in json_values.read(body):
        if not text or ("/" not in text and "." not in text and "?" not in text) or not _OF_VOCABULARY.isdisjoint(keys):
            continue
        key, text = keys[-1] if keys else "", text.strip()
        if guesses.is_address(text):
            # A bare "url" is named by the object that holds it.
            name = keys[-2] if key == "url" and len(keys) > 1 else key
            # It is only a guess that a page shows this file, so it may leave the scope no further than guesses may.
            if may_guess and collector.has_guesses_left and (guesses.is_asset(text) or _OF_MEDIA.search(name)):
                collector.add(text, GUESS, "json", body.url)
            else:
                collector.take(text, LINK, "json")
        elif "<" in text:
            html.read_fragment(text, page, collector)
        elif not may_guess:
            continue
        elif guesses.is_likely(text, expected=(is_named := bool(_OF_URL.search(key)))):
            # A script would resolve it against its page; a manifest or an API means its own address.
            collector.add(text, GUESS, "json", page)
            if is_named:
                collector.add(text, GUESS, "json", body.url)
        elif is_named and text.startswith("?"):
            collector.add(text, GUESS, "json", body.url)
