"""Extractors from another package, which is installed as far as entry points go."""

import subprocess
import sys

import pytest

from harvester import InputError, plugins
from harvester.extract import check_installed, response
from tests.support.extraction import hops, links, read

MODULE = """
class Playlists:
    def accepts(self, document):
        return document.start.startswith(b"#EXTM3U")

    def extract(self, document):
        for line in b"".join(document.chunks()).decode().splitlines():
            if not line.startswith("#"):
                document.add(line, embed=True)

class Faulty:
    def accepts(self, document):
        return document.media_type == "text/html"

    def extract(self, document):
        document.add("/before")
        raise KeyError

class Shapeless:
    pass
"""
PLAYLIST = ("#EXTM3U\na.ts\nb.ts", "audio/mpegurl")


@pytest.fixture(autouse=True)
def _installed(tmp_path, monkeypatch):
    (tmp_path / "more_formats.py").write_text(MODULE)
    (about := tmp_path / "more_formats-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: more-formats\nVersion: 1\n")
    lines = [f"{name.lower()} = more_formats:{name}" for name in ("Playlists", "Faulty", "Shapeless")]
    (about / "entry_points.txt").write_text("\n".join(["[harvester.extractors]", *lines]))
    monkeypatch.syspath_prepend(tmp_path)
    caches = (plugins._declared, plugins.load, response._extractor)
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


def test_it_runs_only_when_it_is_named():
    assert links(*PLAYLIST) == ""
    assert links(*PLAYLIST, plugins=("playlists",)) == "E:/d/a.ts E:/d/b.ts"


def test_limits_hold_for_it():
    found = read(*PLAYLIST, plugins=("playlists",), max_links=1)
    assert hops(found) == "E:/d/a.ts"
    assert found.notes == ["links-cut:count"]


def test_one_that_raises_costs_a_note():
    found = read('<a href="/a">', plugins=("faulty", "playlists"))
    assert hops(found) == "L:/a L:/before"
    assert found.notes == ["extractor-failed:faulty"]


@pytest.mark.parametrize(("name", "words"), [("missing", "not among the installed"), ("shapeless", "must have")])
def test_one_that_cannot_run_is_refused(name, words):
    with pytest.raises(InputError, match=words):
        check_installed([name])


def test_reading_a_page_imports_no_other_format():
    code = "import sys; from tests.support.extraction import links; assert links('<a href=/a>'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {f"harvester.extract.streaming.{name}" for name in ("elements", "streams", "json_values")} & set(loaded)
