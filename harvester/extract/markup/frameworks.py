"""Finds the files that a framework works out from what it leaves in a page, and that no string names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from harvester import lazy_re, urls
from harvester.extract.common.collector import CpuClock
from harvester.patterns import many

_STEMMED_LANGUAGES = "ar da de el es fi fr he hi hu hy it ja kn ko nl no pt ro ru sa sv ta te th tr vi zh"
_PUSH = lazy_re.compile(rb'\s*+self\.__next_f\.push\(\[1, ?"(.*)"\]\);?\s*+', re.DOTALL)

_GATSBY_PATH = lazy_re.compile(rb'window\.pagePath="(/[^"\\]{0,2000}+)"')
_GATSBY_RUNTIME = lazy_re.compile(r"(.*/)webpack-runtime-\w++\.js(?:\?.*)?")
_GATSBY_DATA = lazy_re.compile(r"(.*?/)(?:page-data/(?:.+/page-data|sq/d/\w+)|slice-data/.+)\.json")

_NUXT_APP = lazy_re.compile(rb"app:\{(baseURL:[^{}]{0,2000}+)")
_NUXT_SETTING = lazy_re.compile(r'(\w{1,20}+):"([^"\\]*+)"')

_SVELTEKIT_DATA = lazy_re.compile(rb"\sdata(?::| =) ?\[")
_STRING = lazy_re.compile(rb'"%b"?' % many(rb'[^"\\]++|\\.'))
_QUOTED_USES = lazy_re.compile(rb'"uses":\{[^{}]{0,1000}+\}')  # Older versions quote these keys.
_PUNCTUATION = lazy_re.compile(rb"[\[\](){},]")
_NO_DATA = lazy_re.compile(rb"\s*+(?:null\s*+\Z|\Z|\{[^,]++,[^:]++:null,)")
_USES_ADDRESS = lazy_re.compile(rb"\b(?:url|route|params|search_params):[1\[]")
_MAX_NODES = 12  # These are a page and the layouts around it.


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
    if (language := language.partition("-")[0]) in _STEMMED_LANGUAGES.split():
        for name in ("stemmer.support", language):
            yield f"{root}/assets/javascripts/lunr/min/lunr.{name}.min.js"


def of_vitepress(preloaded: str) -> str | None:
    """A VitePress page preloads its own module without the text. A click on a link to it loads the whole module."""
    return preloaded.removesuffix("lean.js") + "js" if preloaded.endswith(".lean.js") and ".md." in preloaded else None


def of_script(code: bytes, page: str, scripts: Iterable[str], clock: CpuClock) -> Iterable[str]:
    """Return the references that follow from an inline script, if it starts a framework. `scripts` are its page's."""
    start = code[:200]
    if b"__sveltekit_" in start:
        return _of_sveltekit(code, page, clock)
    if b"window.__NUXT__" in start:
        return _of_nuxt(code)
    return _of_gatsby(code, scripts) if b"window.pagePath=" in start else ()


def _of_nuxt(code: bytes) -> Iterator[str]:
    """Nuxt's router loads a page's payload only if the build's manifest lists the page."""
    if not (app := _NUXT_APP.search(code)):
        return
    settings = dict(_NUXT_SETTING.findall(app[1].decode(errors="replace")))
    if settings.get("buildId") and settings.get("buildAssetsDir"):
        root = settings.get("cdnURL") or settings.get("baseURL", "")
        yield f"{root.rstrip('/')}/{settings['buildAssetsDir'].strip('/')}/builds/meta/{settings['buildId']}.json"


def _of_gatsby(code: bytes, scripts: Iterable[str]) -> Iterator[str]:
    """Gatsby starts only once it has the page's data, which lies in a folder beside its runtime."""
    runtime = next(filter(None, map(_GATSBY_RUNTIME.fullmatch, scripts)), None)
    if runtime and (path := _GATSBY_PATH.search(code)):
        yield f"{runtime[1]}page-data/{path[1].decode(errors='replace').strip('/') or 'index'}/page-data.json"


def root_of_gatsby(url: str) -> str | None:
    """Return the folder of the site, if the URL is that of the data of one of Gatsby's pages, slices or queries."""
    found = _GATSBY_DATA.fullmatch(url) if "-data/" in url else None
    return found[1] if found else None


def in_gatsby_data(keys: list[str], text: str) -> str | None:
    """Return the path below the site's folder of the further data that a value names, if it names any."""
    if keys == ["staticQueryHashes"]:
        return f"page-data/sq/d/{text}.json"
    return f"slice-data/{text}.json" if len(keys) == 2 and keys[0] == "slicesMap" else None


def _of_sveltekit(code: bytes, page: str, clock: CpuClock) -> Iterator[str]:
    """SvelteKit loads a page's server data as JSON when a reader comes to it from another page.

    The URL has a digit for each layout and one for the page, which is 1 if the router wants that node's data. It wants
    none for the outer layouts that both pages share, unless their data depends on the address.
    """
    if b"error: null" not in code or not (start := _SVELTEKIT_DATA.search(code)):
        return
    nodes = list(islice(_items(code[start.end() :], clock), _MAX_NODES + 1))
    if len(nodes) > _MAX_NODES:
        return
    has_data = [not _NO_DATA.match(node) for node in nodes]
    varies = [bool(_USES_ADDRESS.search(node, max(0, node.rfind(b"uses:{")))) for node in nodes]
    address, _, query = page.partition("#")[0].partition("?")
    file = address + "__data.json" if address.endswith(("/", ".html")) else address + "/__data.json"
    # The router writes the page's own query anew, as a form would.
    parameters = parse_qsl(query, keep_blank_values=True)
    if address.endswith("/"):
        parameters.append(("x-sveltekit-trailing-slash", "1"))
    for shared in range(1, len(nodes)):
        digits = "".join("1" if has_data[n] and (n >= shared or varies[n]) else "0" for n in range(len(nodes)))
        if "1" in digits:
            written = urlencode([*parameters, ("x-sveltekit-invalidated", digits)], safe="*")
            yield f"{file}?{written.replace('~', '%7E')}"


def _items(code: bytes, clock: CpuClock) -> Iterator[bytes]:
    """Yield the items of the array whose opening bracket came just before the code, with their strings emptied."""
    code = _STRING.sub(b'""', _QUOTED_USES.sub(lambda found: found[0].replace(b'"', b""), code))
    depth = start = 0
    for mark in _PUNCTUATION.finditer(code):
        clock.tick()
        if mark[0] in b"[({":
            depth += 1
        elif not depth:
            yield code[start : mark.start()]
            start = mark.end()
            if mark[0] != b",":
                return
        elif mark[0] != b",":
            depth -= 1


# The keys are the ids of the script elements that hold the settings. Each function yields references from the page.
BY_ID: dict[str, Callable[[dict[str, Any], str, str], Iterator[str]]] = {
    "__NEXT_DATA__": of_next,
    "__config": of_mkdocs_material,
}
