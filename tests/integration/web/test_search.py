"""Search from the command line, the API and the console."""

import os
import pty
import re
import subprocess
import sys

import pytest

from harvester.services.reading import search
from harvester_db.access import openings
from tests.support.indexes import add_rule
from tests.support.searching import harvest, page
from tests.support.web import Reply, links

MARKUP = "<script>alert(1)</script> <b>"
SITE = {
    "a.test/": links("odd", "ferry", "odd.txt"),
    "a.test/odd": page(f"Harbour {MARKUP.replace('<', '&lt;')}", f"😀 harbour {MARKUP.replace('<', '&lt;')}"),
    "a.test/odd.txt": Reply("harbour \x1b[2J\x9b1m \u202eback", kind="text/plain; charset=utf-8"),
    "a.test/ferry": page("Ferries", "The harbour has a ferry and a hotel."),
    "b.test/": page("Closed", "The harbour of another town."),
}


@pytest.fixture
def archive(place, serve):
    web = serve(lambda hit: SITE.get(hit.host + hit.path))
    for name in "ab":
        harvest(place, web, name, [f"http://{name}.test/"])
        place.run(name)
    return place


def test_the_command_prints_hits_counts_and_clear_refusals(archive):
    hits = archive.json("search", "harbour", "-hotel", "--harvest", "a")
    assert [hit["url"] for hit in hits] == ["http://a.test/odd", "http://a.test/odd.txt"]
    assert (hits[0]["snippet"], hits[0]["snippet_marks"]) == (f"😀 harbour {MARKUP}", [[2, 9]])
    assert archive.json("search", "harbour", "--counts")["domain"][0] == {"value": "a.test", "captures": 3}
    assert re.search(r"^harvest +a +3\n +b +1$", archive.cli("search", "harbour", "--counts").stdout, re.MULTILINE)
    assert "Found in 4 captures; for more hits, add --skip 2" in archive.cli("search", "harbour", "--limit", 2).stdout
    assert archive.cli("search", "nowhere").stdout == "Nothing matches.\n"
    for words, cause in {
        ('"harbour',): "no closing quotation mark",
        ("-harbour",): "not only words to leave out",
        (): "give a word",
        ("a", "--type", "film"): "is not one of html, pdf",
        ("a", "--language", "Danish"): "is not a code",
        ("a", "--since", "soon"): "is not a date",
        ("a", "--jsno"): "No such option",
    }.items():
        assert cause in archive.cli("search", *words, status=2).stderr


def test_a_terminal_gets_a_bar_and_emphasis_but_no_control_character_of_a_page(archive):
    script = (
        "import sys; from harvester.cli import main, commands; import harvester.cli.commands.reading.search as search"
    )
    script += "; search._QUIET_FOR = 0; main(sys.argv[1:])"
    ours, its = pty.openpty()
    command = [sys.executable, "-c", script, "search", "harbour", "--workspace", archive.workspace.folder]
    with subprocess.Popen(command, stdout=its, stderr=its, env=os.environ | {"TERM": "xterm"}):
        os.close(its)
        shown = subprocess.run(["cat"], stdin=ours, capture_output=True, text=True).stdout
    os.close(ours)
    assert "Indexing: " in shown
    assert "\x1b[1mharbour\x1b[0m" in shown
    assert not re.search("\x1b\\[2J|\x9b|\u202e", shown)


def test_the_api_and_the_page_show_each_audience_its_own(archive, console_on, monkeypatch):
    monkeypatch.setattr(search, "_WAIT_ON_WEB", 60)
    console = console_on(archive.database, archive.workspace.warcs)
    reader, visitor = console.client("reader"), console.client()
    found = reader.ask("GET /search", q="harbour")
    assert (found["complete"], found["counts"]["captures"]) == (True, 4)
    assert len(reader.all_of("/search", q="harbour", limit=3)) == 4
    assert "no closing quotation mark" in reader.ask("GET /search", status=400, q="„harbour")
    visitor.ask("GET /search", status=401, q="harbour")

    openings.add(archive.database, 1, ["everyone"], "public", "us")
    add_rule(archive.database, "a.test/ferry")
    assert visitor.ask("GET /search", q="harbour")["counts"]["harvest"] == [{"value": "a", "captures": 2}]
    shown = visitor.get("/search?q=harbour").text
    assert "Found in 2 captures" in shown
    assert not re.search("b.test|hotel|<script>alert|<b>|incomplete", shown)
    assert "<mark>Harbour</mark> &lt;script&gt;" in shown
    assert re.search(r'href="/replay\?url=http%3A%2F%2Fa.test%2Fodd&amp;time=\d{14}"', shown)
    refused = visitor.get("/search", params={"q": '"<b>'})
    assert (refused.status_code, "no closing quotation mark" in refused.text, "<b>" in refused.text) == (
        400,
        True,
        False,
    )
