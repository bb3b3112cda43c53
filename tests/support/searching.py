"""Searching from tests."""

import contextlib

from harvester.services.caller import Caller
from harvester.services.reading import search
from tests.support.harvesting import Archive
from tests.support.web import Reply, Web


def page(title, text, language=""):
    return Reply(f"<html lang='{language}'><title>{title}</title><p>{text}", kind="text/html; charset=utf-8")


def caller_of(place, **options):
    return Caller(place.database, lambda: place.workspace.storage, **options)


def ask(place, words, after="", limit=100, **filters):
    return search.search_archive(caller_of(place), words, search.Filters(**filters), after, limit)


def names(results):
    return [hit.url.rpartition("/")[2] for hit in results.items]


def marked(hit):
    return [hit.snippet[start:end] for start, end in hit.snippet_marks]


def harvest(place, web, name, seeds, options=""):
    place.apply(f"name = '{name}'\nactive = false\nseeds = {list(seeds)}\n", web, options)


@contextlib.contextmanager
def archive_of(folder, site):
    """For a fixture that outlasts one test."""
    place = Archive(folder)
    with place.workspace.claim(), contextlib.closing(Web(site)) as web:
        yield place, web
