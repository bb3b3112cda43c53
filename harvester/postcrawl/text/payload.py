"""What the extractor is given to read, and which captures may have a document."""

from __future__ import annotations

import re
from typing import NamedTuple

MAX_BYTES = 100_000_000
TOO_LARGE = f"it is larger than {MAX_BYTES // 10**6} MB"

# Servers give documents all manner of types, so only those that are surely something else are ruled out.
_NO_DOCUMENT = re.compile(
    r"(?:image|video|audio|font|model)/"
    r"|text/(?:css|dns|vtt|calendar|event-stream|x-component)"
    r"|.*(?:script|json|font|wasm|mpegurl|protobuf|[/-](?:g?zip|tar|bzip2|xz|7z-compressed|iso9660-image)$)"
    r"|application/(?:rss|atom|dash|rdf)\+xml"
)
# A server that goes by content takes these for ZIP files.
_ZIPPED_NAME = re.compile(r"\.(?:docx|xlsx|pptx|od[tsp]|epub)(?:$|[?&])", re.IGNORECASE)


class Payload(NamedTuple):
    url: str  # Its top-level domain is a hint at an encoding that is not declared.
    content: bytes  # This is as it was sent, without chunk framing.
    content_type: str
    content_encoding: str = ""
    is_cut: bool = False
    is_rendered: bool = False


def may_be_document(media_type: str, url: str = "") -> bool:
    return not _NO_DOCUMENT.match(media_type) or (media_type.endswith("/zip") and bool(_ZIPPED_NAME.search(url)))
