"""URLs and their parts: parsing, canonical forms, SURTs, domains, hop paths and the address guard."""

from harvester.urls.parsing import (
    FTP,
    HARVESTED_SCHEMES,
    MAX_HOST,
    MAX_LENGTH,
    WEB_SCHEMES,
    Url,
    is_fetchable,
    is_ftp_folder,
    resolve,
    resolve_page,
    split,
)

__all__ = [
    "FTP",
    "HARVESTED_SCHEMES",
    "MAX_HOST",
    "MAX_LENGTH",
    "WEB_SCHEMES",
    "Url",
    "is_fetchable",
    "is_ftp_folder",
    "resolve",
    "resolve_page",
    "split",
]
