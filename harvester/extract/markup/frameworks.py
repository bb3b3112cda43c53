"""Finds the files that a framework works out from the settings that it leaves in a page, and that no string names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote, urlencode

from harvester import lazy_re, urls

_STEMMED = "ar da de el es fi fr he hi hu hy it ja kn ko nl no pt ro ru sa sv ta te th tr vi zh"  # languages
_PUSH = lazy_re.compile(rb'\s*+self\.__next_f\.push\(\[1, ?"(.*)"\]\);?\s*+', re.DOTALL)


def piece_of_next(code: bytes) -> bytes | None:
    """Next.js cuts a page's data into pieces wherever a buffer ends, even in a URL, and gives each piece a script."""
    return found[1] if (found := _PUSH.fullmatch(code)) else None


def script_of_next(pieces: Iterable[bytes]) -> bytes:
    return b'self.__next_f.push([1,"%b"])' % b"".join(pieces)


def of_next(data: dict[str, Any], page: str, language: str) -> Iterator[str]:
    """Next.js loads a generated page's data as JSON when a reader comes to it from another page."""
    route, build, query, locale = (data.get(key) for key in ("page", "buildId", "query", "locale"))
    if not (data.get("gsp") and isinstance(route, str) and isinstance(build, str) and isinstance(query, dict)):
        return
    parameters = {name: query[name] for name in re.findall(r"\[(?:\.\.\.)?(\w+)\]", route) if name in query}
    fixed = [part for part in route.split("/") if part and not part.startswith("[")]
    depth = len(fixed) + sum(len(value) if isinstance(value, list) else 1 for value in parameters.values())
    # What the page's path has before its route is the folder of the whole site, and perhaps a language.
    parts = [part for part in urls.split(page).path.split("/") if part]
    if depth > len(parts):
        return
    root, path = parts[: len(parts) - depth], parts[len(parts) - depth :]
    if isinstance(locale, str):
        root, path = root[:-1] if root[-1:] == [locale] else root, [locale, *path]
    file = "/".join(["", *root, "_next", "data", quote(build, errors="replace"), *(path or ["index"])])
    yield f"{file}.json?{urlencode(parameters, doseq=True, errors='replace')}".removesuffix("?")


def of_mkdocs_material(data: dict[str, Any], page: str, language: str) -> Iterator[str]:
    """Material for MkDocs loads its search index, the stemmer of its language, and a sitemap for instant loading."""
    root, worker, features = (data.get(key) for key in ("base", "search", "features"))
    if not (isinstance(root, str) and isinstance(worker, str) and isinstance(features, list)):
        return
    root = root.removesuffix("/")
    yield f"{root}/search/search_index.json"
    if "navigation.instant" in features:
        yield f"{root}/sitemap.xml"
    if (language := language.partition("-")[0]) in _STEMMED.split():
        for name in ("stemmer.support", language):
            yield f"{root}/assets/javascripts/lunr/min/lunr.{name}.min.js"


# The keys are the ids of the script elements that hold the settings. Each function yields references from the page.
BY_ID: dict[str, Callable[[dict[str, Any], str, str], Iterator[str]]] = {
    "__NEXT_DATA__": of_next,
    "__config": of_mkdocs_material,
}
