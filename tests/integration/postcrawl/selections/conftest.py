import pytest

from tests.support.readers import picture
from tests.support.samples import documents
from tests.support.web import Reply, links, redirect

PROMISE = "We promise to build a bridge across the fjord before the next election."
FILLER = "<p>" + "The party works for the town and all who live in it. " * 20
HEAD = '<title>Programme</title><link rel="stylesheet" href="http://cdn.test/s.css">'
LINKS = '<a href="http://paper.test/">The paper</a> <a href="http://paper.test/news">News</a>'


@pytest.fixture
def archive(place, serve):
    """Jobs 1 to 3 are runs of one harvest. The programme loses its promise in the third, and all else stays."""
    site = {
        "party.test/": links("programme", "plan.pdf", "broken.pdf", "gone", text=f"<title>Party</title>{FILLER}"),
        "party.test/programme": Reply(
            f'{HEAD}<p>{PROMISE}{FILLER}<p>{LINKS}<img alt="logo" src="http://cdn.test/old">'
        ),
        "party.test/plan.pdf": Reply(documents.pdf("The harbour plan", title="Plan"), kind="application/pdf"),
        "party.test/broken.pdf": Reply(b"%PDF-1.4 and no more", kind="application/pdf"),
        "www.union.test/": Reply(f"<title>Union</title>{FILLER}<p>{LINKS}"),
        "cdn.test/s.css": Reply("body {background: url(back.png)}", kind="text/css"),
        "cdn.test/back.png": picture(3),
        "cdn.test/old": redirect("http://cdn.test/logo.png"),
        "cdn.test/logo.png": picture(7),
    }
    web = serve(lambda hit: site.get(hit.host + hit.path, Reply(status=404)))
    place.apply('name = "election"\nseeds = ["http://party.test/", "http://www.union.test/"]\nactive = false\n', web)
    place.run("election")
    place.run("election")
    programme = site["party.test/programme"]
    programme.body = programme.body.replace(PROMISE, "")
    place.run("election")
    return place
