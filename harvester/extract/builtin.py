"""Defines the built-in extractors that the entry points name. A rare format's module is imported on first use."""

from __future__ import annotations

from functools import partial
from importlib import import_module

from harvester.extract.decoding import media
from harvester.extract.decoding.body import Body
from harvester.extract.decoding.signatures import Kind
from harvester.extract.markup import css, html
from harvester.urls.hops import EMBED


class Html:
    """Reads HTML and XHTML, and also a body that is only labelled as a page, if no other extractor takes it."""

    def accepts(self, body: Body) -> bool:
        is_labelled = media.format_of(body.media_type) in ("html", "xhtml") and body.kind not in ("css", "script")
        is_page = body.kind == "html" or is_labelled
        return body.options.html and (is_page or (body.kind == "xhtml" and body.options.xml))

    def extract(self, body: Body) -> None:
        markup, encoding = body.page()
        html.read(markup, encoding, body.collector)


class Css:
    def accepts(self, body: Body) -> bool:
        return body.options.css and body.options.css_files and body.kind == "css"

    def extract(self, body: Body) -> None:
        sheet, encoding = body.text("css")
        for reference in css.references(sheet, body.collector.clock):
            body.collector.add(reference, EMBED, "css", body.url, encoding)


class Scripts:
    """Reads JavaScript. Like Heritrix's ExtractorJS, it also guesses at JSON that no other extractor takes."""

    def accepts(self, body: Body) -> bool:
        wanted = body.options.scripts and body.options.script_files
        return wanted and (body.kind == "script" or (body.kind in ("json", "json-feed") and "json" in body.media_type))

    def extract(self, body: Body) -> None:
        from harvester.extract.markup import script

        code, encoding = body.text("script")
        script.read(code, encoding, body.collector)


class _Streamed:
    """Reads the bodies of some kinds with the `read` function of a module, if an option is on."""

    def __init__(self, module: str, option: str, kinds: tuple[Kind, ...]) -> None:
        self._module, self._option, self._kinds = f"harvester.extract.{module}", option, kinds

    def accepts(self, body: Body) -> bool:
        return getattr(body.options, self._option) and body.kind in self._kinds

    def extract(self, body: Body) -> None:
        import_module(self._module).read(body)


Hls = partial(_Streamed, "manifests.hls", option="streams", kinds=("hls",))
Dash = partial(_Streamed, "manifests.dash", option="streams", kinds=("dash",))
Sitemaps = partial(_Streamed, "listings.sitemaps", option="sitemaps", kinds=("sitemap", "text-sitemap"))
Feeds = partial(_Streamed, "listings.feeds", option="feeds", kinds=("feed", "json-feed"))
Oai = partial(_Streamed, "listings.oai", option="oai", kinds=("oai",))
Json = partial(_Streamed, "documents.json_files", option="json_files", kinds=("json",))
Xml = partial(_Streamed, "documents.xml_files", option="xml", kinds=("xml", "svg"))
Pdf = partial(_Streamed, "documents.pdf", option="pdf", kinds=("pdf",))
Office = partial(_Streamed, "documents.office", option="office", kinds=("zipped-office", "binary-office", "rtf"))
