"""Finds the links in a response, with one module for each format.

Nothing here does I/O, and no input makes it raise.
"""

from harvester.extract.common.collector import MANIFEST, Found, Listing, Options, processor_time
from harvester.extract.common.loaders import Loader
from harvester.extract.decoding.media import has_links, is_streamed, media_type
from harvester.extract.markup.shells import NEEDS_BROWSER
from harvester.extract.response import check_installed, extract

__all__ = [
    "MANIFEST",
    "NEEDS_BROWSER",
    "Found",
    "Listing",
    "Loader",
    "Options",
    "check_installed",
    "extract",
    "has_links",
    "is_streamed",
    "media_type",
    "processor_time",
]
