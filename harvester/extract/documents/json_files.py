"""Finds the links in JSON of no known schema."""

from __future__ import annotations

import re

from harvester import lazy_re
from harvester.extract.common import guesses
from harvester.extract.decoding.body import Body
from harvester.extract.markup import frameworks, html, script, tables
from harvester.extract.streaming import json_values
from harvester.urls.hops import EMBED, GUESS, LINK

_OF_URL = re.compile(r"(?:href|src|ur[li]|link|location)s?$|^(?:next|prev|previous)$", re.IGNORECASE)
_OF_MEDIA = re.compile(rf"src$|{guesses.OF_MEDIA}", re.IGNORECASE)
_OF_CAPTION = re.compile(rf"(?:{guesses.OF_CAPTION})$", re.IGNORECASE)
_OF_STREAM = re.compile(rf"{guesses.OF_STREAM}$", re.IGNORECASE)
_STREAM_TYPE = re.compile(guesses.STREAM_TYPE, re.IGNORECASE)
_OF_SOURCE = frozenset({"src", "file", "url", "source"})
_OF_APP_MANIFEST = frozenset({"icons", "screenshots"})
_OF_VOCABULARY = frozenset({"@context", "@type", "@vocab", "$schema"})
_BUILT_BY_VITE = frozenset({"file", "css", "assets"})
_SOURCES_OF_VITE = frozenset({"src", "name", "names", "imports", "dynamicImports"})  # These are never served.
_MARKDOWN_IMAGE = lazy_re.compile(r"!\[[^\[\]]*+\]\( *+<?((?:[^\s()<>]|\([^\s()]*+\)){1,2000})[>\s)]")


def read(body: Body) -> None:
    collector, may_guess = body.collector, body.options.scripts
    collector.loader = collector.loaded_by
    page = collector.loader.base
    emoji, vite_root = tables.Emoji(), _root_of_vite(body.url)
    gatsby_root = frameworks.root_of_gatsby(body.url) if may_guess else None
    source, is_stream = "", False  # These say what the object at hand gives a player, whichever comes first.
    for keys, text in json_values.read(body):
        if text is None:
            if may_guess and is_stream and guesses.is_likely(source, expected=True):
                collector.add(source, EMBED, "json", page)
            source, is_stream = "", False
            continue
        key, text = keys[-1] if keys else "", text.strip()
        if gatsby_root and (further := frameworks.in_gatsby_data(keys, text)):
            collector.add(further, GUESS, "json", gatsby_root)
            continue
        if key in _OF_SOURCE:
            source = text
        elif key.endswith(("type", "Type")) and _STREAM_TYPE.fullmatch(text):
            is_stream = True
        if ("/" not in text and "." not in text and "?" not in text) or not _OF_VOCABULARY.isdisjoint(keys):
            continue
        if may_guess and emoji.holds(text):
            continue
        for shown in _MARKDOWN_IMAGE.finditer(text) if may_guess and "![" in text else ():
            collector.clock.tick()
            if guesses.is_likely(shown[1], expected=True):
                collector.add(shown[1], GUESS, "json", page)
        if guesses.is_whole_url(text):
            # A bare "url" is named by the object that holds it.
            name = keys[-2] if key == "url" and len(keys) > 1 else key
            if may_guess and (guesses.is_manifest(text) or _OF_STREAM.search(name)):
                collector.add(text, EMBED, "json", body.url)
            # It is only a guess that a page shows this file, so it may leave the scope no further than guesses may.
            elif may_guess and guesses.is_asset(text):  # It surely exists, so the limit on guesses is not for it.
                collector.take(text, GUESS, "json")
            elif may_guess and collector.has_guesses_left and _OF_MEDIA.search(name):
                collector.add(text, GUESS, "json", body.url)
            else:
                collector.take(text, LINK, "json")
        elif vite_root and len(keys) == 2 and "." in keys[0] and key in _BUILT_BY_VITE | _SOURCES_OF_VITE:
            if may_guess and key in _BUILT_BY_VITE and guesses.is_likely(text, expected=True):
                collector.add(text, GUESS, "json", vite_root)
        elif may_guess and _holds_more(text):
            for reference, hop, base in script.in_value(text, script.Bases(collector.loader), collector.clock):
                collector.add(reference, hop, "json", base)
        elif "<" in text:
            html.read_fragment(text, page, collector)
        elif not may_guess or ("/" not in text and _OF_CAPTION.search(key)):
            continue
        elif gatsby_root and not (text.startswith("/") and ("/static/" in text or _OF_URL.search(key))):
            continue  # Gatsby's data is full of slugs and the paths of source files.
        elif _OF_STREAM.search(key) and guesses.is_likely(text, expected=True):
            collector.add(text, EMBED, "json", page)
        elif key == "src" and not _OF_APP_MANIFEST.isdisjoint(keys) and "manifest" in body.url.rpartition("/")[2]:
            if guesses.is_likely(text, expected=True):
                collector.add(text, GUESS, "json", body.url)
        elif guesses.is_likely(text, (is_named := bool(_OF_URL.search(key))) or bool(_OF_MEDIA.search(key))):
            # A script would resolve it against its page; a manifest or an API means its own address.
            collector.add(text, GUESS, "json", page)
            if is_named:
                collector.add(text, GUESS, "json", body.url)
        elif is_named and text.startswith("?"):
            collector.add(text, GUESS, "json", body.url)
    for image in emoji.others():
        collector.add(image, GUESS, "json", page)


def _root_of_vite(url: str) -> str | None:
    """Return the folder of the build, if the URL could be that of Vite's manifest. Its keys are sources' names."""
    folder, _, name = url.partition("?")[0].rpartition("/")
    return folder.removesuffix("/.vite") + "/" if name == "manifest.json" else None


def _holds_more(text: str) -> bool:
    """Tell whether the string is JSON, CSS or the sizes of an image."""
    return text.startswith(('{"', '["', "[{")) or ("<" not in text and ("url(" in text or guesses.is_srcset(text)))
