import pytest

from harvester.extract.content.titles import title_of


@pytest.mark.parametrize(
    ("page", "title"),
    [
        (b"<TITLE lang=en>\n Fish &amp;\tchips\0</TITLE>", "Fish & chips"),
        (b"<!-- <title>old</title> --><script>'<title>no</title>'</script><title>new</title>", "new"),
        (b"<svg><title>icon</title></svg><titlebar>no</titlebar>", ""),
        ("<meta charset=koi8-r><title>Новости</title>".encode("koi8-r"), "Новости"),
        ("<title>Øl</title>".encode("utf-16"), "Øl"),
        (b"<title>" + b"x" * 9000, "x" * 500),
        (b"<title " * 100_000, ""),
        (b"<script><!--" * 100_000, ""),
        (b"", ""),
    ],
    ids=range(9),
)
def test_the_title_is_the_one_that_a_browser_shows(page, title):
    assert title_of(page, "text/html") == title
