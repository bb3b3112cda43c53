"""Short ways to call `extract` and to compare what it finds."""

from harvester.extract import Options, extract

SITE = "http://example.test"
PAGE = SITE + "/d/page.html"


def read(body, kind="text/html", headers=(), url=PAGE, status=200, via=None, **options):
    payload = [body.encode() if isinstance(body, str) else body]
    found = extract(
        url, status, [*([("content-type", kind)] if kind else []), *headers], payload, Options(**options), via
    )
    assert "links-cut:error" not in found.notes
    return found


def hops(found):
    """Links as "L:/path", sorted and joined by spaces."""
    return " ".join(sorted(f"{link.hop}:{link.url.removeprefix(SITE)}" for link in found.links))


def links(*args, **kwargs):
    return hops(read(*args, **kwargs))
