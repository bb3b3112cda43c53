"""URLs and their parts: parsing, canonical forms, SURTs, domains, hop paths and the address guard."""

from harvester.urls.parsing import MAX_HOST, MAX_LENGTH, WEB_SCHEMES, Url, is_fetchable, resolve, split

__all__ = ["MAX_HOST", "MAX_LENGTH", "WEB_SCHEMES", "Url", "is_fetchable", "resolve", "split"]
