"""Defines the built-in extractors that the entry points name. A rare format's module is imported on first use."""

from __future__ import annotations

from harvester.extract.decoding import media
from harvester.extract.decoding.body import Body
from harvester.extract.markup import css, html, script
from harvester.urls import WEB_SCHEMES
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
        code, encoding = body.text("script")
        page = body.via if body.via and body.via.startswith(WEB_SCHEMES) else body.url
        for reference, hop in script.references(code, body.collector.clock):
            base, context = (body.url, "script/import") if hop == EMBED else (page, "script")
            body.collector.add(reference, hop, context, base, encoding)


class Sitemaps:
    def accepts(self, body: Body) -> bool:
        return body.options.sitemaps and body.kind in ("sitemap", "text-sitemap")

    def extract(self, body: Body) -> None:
        from harvester.extract.listings import sitemaps

        sitemaps.read(body)


class Feeds:
    def accepts(self, body: Body) -> bool:
        return body.options.feeds and body.kind in ("feed", "json-feed")

    def extract(self, body: Body) -> None:
        from harvester.extract.listings import feeds

        feeds.read(body)


class Oai:
    def accepts(self, body: Body) -> bool:
        return body.options.oai and body.kind == "oai"

    def extract(self, body: Body) -> None:
        from harvester.extract.listings import oai

        oai.read(body)


class Json:
    def accepts(self, body: Body) -> bool:
        return body.options.json_files and body.kind == "json"

    def extract(self, body: Body) -> None:
        from harvester.extract.documents import json_files

        json_files.read(body)


class Xml:
    def accepts(self, body: Body) -> bool:
        return body.options.xml and body.kind in ("xml", "svg")

    def extract(self, body: Body) -> None:
        from harvester.extract.documents import xml_files

        xml_files.read(body)


class Pdf:
    def accepts(self, body: Body) -> bool:
        return body.options.pdf and body.kind == "pdf"

    def extract(self, body: Body) -> None:
        from harvester.extract.documents import pdf

        pdf.read(body)


class Office:
    def accepts(self, body: Body) -> bool:
        return body.options.office and body.kind in ("zipped-office", "binary-office", "rtf")

    def extract(self, body: Body) -> None:
        from harvester.extract.documents import office

        office.read(body)
