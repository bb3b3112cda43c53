"""Gives a response's body in the forms that extractors read. Each form is made only when it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from harvester.extract.common import guesses
from harvester.extract.common.collector import SECONDS_PER_BYTE, Collector
from harvester.extract.decoding import charsets, codings, media, signatures
from harvester.urls.hops import EMBED, LINK

START_BYTES = 65_536

_PIECE = 262_144


class Body:
    """Implements the public `Document`, and adds the sniffed kind and decoded text that built-in extractors use."""

    def __init__(
        self, headers: Sequence[tuple[str, str]], source: codings.Source, via: str | None, collector: Collector
    ) -> None:
        self.url = collector.url
        self.via = via
        self.collector = collector
        self.options = collector.options
        # Browsers take the last of several Content-Type headers.
        self._content_type = next((value for name, value in reversed(headers) if name == "content-type" and value), "")
        self._coding = codings.header_value(headers)
        self.media_type = media.media_type(self._content_type)
        self.reader = ""  # This names the plug-in that is at work, as the context of its links.
        self._source = source
        self._bytes_credited = 0
        self._start: bytes | None = None
        self._whole: codings.Decoded | None = None
        self._kind: signatures.Kind | None = None

    @property
    def kind(self) -> signatures.Kind:
        if self._kind is None:
            self._kind = self._sniff()
        return self._kind

    @property
    def start(self) -> bytes:
        if self._start is None:
            self._start = b""  # This stays if the source fails, so that it is not tried again.
            limit = self.options.max_streamed_size
            pieces = codings.stream(self._source, self._coding, limit, lambda note: None, open_files=True)
            self._start = codings.start_of(pieces, START_BYTES)
        return self._start

    def chunks(self) -> Iterator[bytes]:
        limit = self.options.max_streamed_size
        for piece in codings.stream(self._sent, self._coding, limit, self.collector.note, open_files=True):
            self.collector.clock.check()
            if piece:
                yield piece

    def add(
        self, reference: str, *, embed: bool = False, base: str | None = None, modified: float | None = None
    ) -> None:
        when = None if modified is None else float(modified)
        self.collector.take(reference, EMBED if embed else LINK, self.reader, base, when)

    def text_chunks(self) -> Iterator[bytes]:
        """Return the body as a stream in which ASCII is itself. `decoder` turns the values in it into text."""
        return charsets.ascii_compatible(self.chunks(), self.start, self._content_type)

    def decoder(self) -> Callable[[bytes], str]:
        return charsets.value_decoder(self.start, self._content_type)

    def text(self, kind: media.BodyFormat) -> tuple[bytes, str]:
        """Return all of a page, style sheet or script as UTF-8, and the encoding that it came in."""
        body, note = self._decoded()
        self._whole = None
        self.collector.note(note)
        encoding = charsets.encoding_of(body, self._content_type, kind, self.url)
        body, cut = charsets.to_utf8(body, encoding, self.options.max_bytes)
        if cut:
            self.collector.note(codings.CUT)
        return body, encoding

    def page(self) -> tuple[bytes, str]:
        """Return `text` for a body that is HTML or XHTML."""
        return self.text("xhtml" if self.kind == "xhtml" else "html")

    def _decoded(self) -> codings.Decoded:
        if self._whole is None:
            self._whole = codings.decode(self._source(), self._coding, self.options.max_bytes)
        return self._whole

    def _sniff(self) -> signatures.Kind:
        if not media.has_links(self.media_type):
            is_played = self.media_type.startswith(("audio/", "video/")) or guesses.is_manifest(self.url)
            return (is_played and self._sniff_manifest()) or "other"
        declared = media.format_of(self.media_type)
        if declared == "css" or (declared == "script" and "json" not in self.media_type):
            return (signatures.may_be_manifest(self._decoded().content[:1000]) and self._sniff_manifest()) or declared
        # Browsers use many a mislabelled sheet or script. But a site may also answer for a missing one with a page.
        named = media.format_by_name(self.url, self.media_type)
        if named and not media.looks_like_html(self.start[: media.SNIFF_BYTES]):
            return named
        # A page is decoded only once: nearly all that is sent as one is one.
        if (declared == "html" or declared == "xhtml") and signatures.is_plainly_html(self._decoded().content):
            return declared
        if signatures.is_plainly_media(next(iter(self._source()), b"")):
            return "other"
        kind = self._kind_of_start()
        if kind not in ("html", "xhtml"):
            self._whole = None
        return kind

    def _sniff_manifest(self) -> signatures.Kind | None:
        """A stream's manifest is often labelled as the sound or video that it lists, or as what a CDN will cache."""
        if not (self._coding or signatures.may_be_manifest(next(iter(self._source()), b"")[:1000])):
            return None
        kind = self._kind_of_start()
        return kind if kind in ("hls", "dash") else None

    def _kind_of_start(self) -> signatures.Kind:
        opening = b"".join(charsets.ascii_compatible([self.start], self.start, self._content_type))
        return signatures.kind_of(self.start, opening, self.media_type)

    def _sent(self) -> Iterator[bytes]:
        """Yield the body as it was sent, and earn time for each byte the first time that it is read."""
        size = 0
        for piece in self._source():
            for offset in range(0, len(piece), _PIECE):
                size += len(part := piece[offset : offset + _PIECE])
                if size > self._bytes_credited:
                    self.collector.clock.earn((size - self._bytes_credited) * SECONDS_PER_BYTE)
                    self._bytes_credited = size
                yield part
