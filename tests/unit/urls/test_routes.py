"""A route is part of a page's address, and of nothing that is sent."""

import pytest

from harvester import urls
from harvester.urls.canonical import canonical


@pytest.mark.parametrize(
    ("typed", "route"),
    [
        ("#/about", "#/about"),
        ("#!/a?b=1#c", "#!/a?b=1#c"),
        ("#!news", "#!news"),
        ("#/blå bær", "#/bl%C3%A5%20b%C3%A6r"),
        *((fragment, "") for fragment in ("", "#", "#top", "#/", "#!", "#!/", "#top#/a")),
    ],
)
def test_only_a_route_is_kept(typed, route):
    url = urls.split(urls.resolve_page(f"http://ann:secret@a.test/app?x=1{typed}"))
    assert (url.without_route, url.target, url.route) == ("http://a.test/app?x=1", "/app?x=1", route)
    assert canonical(url, ("case", "query-order")) == f"http://a.test/app?x=1{route}"
