"""Imports beside the archive's own crawls and harvests."""

import os
import shutil
import subprocess

import pytest

from harvester.errors import InputError
from harvester.local.workspace import Workspace
from harvester.planning.harvests import firing, store
from harvester.planning.jobs import control
from harvester.postcrawl.closing.closer import Closer
from harvester.postcrawl.export import packages
from harvester.postcrawl.export.mirror import export as mirror
from harvester.postcrawl.qa import patches, review
from harvester.template import load
from harvester_db.planning import harvests, runs
from tests.support.samples.flawed_archives import patch, supersede
from tests.support.samples.foreign import response, sha256, warc
from tests.support.web import Reply, in_turn, links

A, B = "http://a.test/", "http://a.test/b"
NEWS = f'name = "news"\nseeds = ["{A}"]\n'
CHUNKED = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n0\r\n\r\n"


def bodies(library, url):
    return [body for shown, _, body in library.shown() if shown == url]


def wget(web, folder, name, *more):
    folder.mkdir(exist_ok=True)
    flags = ["--no-config", "-q", "-r", "-nd", "--delete-after", f"--warc-file={name}", "--warc-cdx", *more]
    subprocess.run(["wget", *flags, A], cwd=folder, env={"PATH": os.environ["PATH"], "http_proxy": web.url}, timeout=60)


needs_wget = pytest.mark.skipif(not shutil.which("wget"), reason="wget is not installed")


@needs_wget
def test_wgets_files_play_and_serve_a_crawl_as_originals(place, own, serve):
    web = serve({A: links(B), B: CHUNKED})
    wget(web, own.inbox, "first")
    wget(web, own.inbox, "again", "--warc-dedup=first.cdx", "--no-warc-compression")
    done = own.take()
    assert (done.files, done.damaged, done.without_original) == (2, {}, 0)
    shutil.rmtree(own.inbox)

    place.apply(NEWS, web)
    place.run("news")
    assert place.json("job", "show", 2)["revisits"] == 2
    assert (bodies(own, B), own.faults()) == ([b"one"] * 3, [])
    assert packages.wacz(own.database, own.storage, 2, own.folder / "2.wacz", True).needs == []
    for job in (1, 2):
        mirror.export(own.database, own.storage, job, own.folder / f"m{job}", load.load(None, {}).mirror)
        assert [path.read_bytes() for path in (own.folder / f"m{job}").rglob("b*.html")] == [b"one"]


def test_a_record_with_another_kind_of_digest_is_an_original_until_its_file_is_gone(place, own, serve):
    own.take(own.save("a.warc.gz", warc(response(A, b"same", digest=sha256))), in_place=True)
    place.apply(NEWS, serve({A: Reply(b"same")}))
    place.run("news")
    assert (place.json("job", "show", 2)["revisits"], bodies(own, A), own.faults()) == (1, [b"same"] * 2, [])
    shutil.rmtree(own.inbox)
    assert "harvester locate" in place.cli("verify", status=1).stdout
    place.run("news")
    assert place.json("job", "show", 3)["revisits"] == 0


@needs_wget
@pytest.mark.parametrize("remedy", ["locate", "import", "import renamed"])
def test_a_crawl_that_refers_to_an_index_plays_once_the_warc_is_given(place, own, serve, remedy):
    web = serve({A: Reply(b"page")})
    wget(web, own.inbox, "old")
    place.cli("dedup", "import", own.inbox / "old.cdx")
    place.apply(NEWS, web)
    place.run("news")
    assert bodies(own, A) == [None]

    wrong = own.save("wrong/old.warc.gz", warc(response(B, b"other")))
    assert "are not where the index" in place.cli("locate", wrong, status=2).stderr
    path = own.inbox / "old.warc.gz"
    place.cli(remedy.split()[0], path.rename(own.inbox / "new.warc.gz") if "renamed" in remedy else path)
    if remedy != "locate":
        shutil.rmtree(own.inbox)
    assert (set(bodies(own, A)), own.faults()) == ({b"page"}, [])
    packed = packages.wacz(own.database, own.storage, 1, own.folder / "1.wacz", True)
    assert (packed.originals, packed.needs) == (1, [])


def test_an_import_leaves_a_harvests_schedule_and_comparisons_alone(place, own, serve):
    before = place.apply(f'{NEWS}[schedule]\nevery = "1d"\n', serve({A: Reply(b"now")}))
    own.take(own.save("a.warc.gz", warc(response(A, b"then"))), harvest="news")
    assert harvests.get(own.database, before.id)[:-1] == before[:-1]
    first = place.run("news")
    own.take(own.save("b.warc.gz", warc(response(A, b"later"))), harvest="news")
    assert runs.latest(own.database, before.id).id == first.id
    assert (first.number, place.run("news").number) == (1, 2)
    assert review.of_job(own.database, 4)["seeds"][0]["previous"]["job"] == 2
    assert not [change for change in place.json("compare", 4) if change["url"] == A]
    with pytest.raises(InputError, match="was imported"):
        control.act(own.database, 1, "retry")
    with pytest.raises(InputError, match="was imported"):
        patches.start(own.database, 1, patches.Wanted(urls=[B]), "us")


def test_a_harvest_that_an_import_made_fires_only_once_it_has_seeds(place, own):
    own.take(own.save("a.warc.gz", warc(response(A, b"then"))), harvest="news")
    place.cli("description", "set", "news", "--field", "title=Old news")
    assert not firing.fire_due(own.database)
    with pytest.raises(InputError, match="only holds imports"):
        firing.start(own.database, store.named(own.database, "news"))
    assert place.json("harvest", "list")[0]["next_firings"] == []
    place.apply(NEWS)
    assert firing.fire_due(own.database)


@pytest.fixture
def crawled(place, own, serve, monkeypatch):
    """Two runs, a patch and a test run. An answer is superseded, one is mended, and one needs a stand-in."""
    odd = b"junkHTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 3\r\n\r\nodd"
    front = links(f"{A}odd", f"{A}outage", text=f'<img src="{B}">')
    table = {A: front, f"{A}odd": odd, f"{A}outage": Reply("down"), B: in_turn(Reply(status=404), Reply("mended"))}
    place.apply(NEWS, serve(table), "set.arc.enabled = true\n")
    close = Closer._close
    with monkeypatch.context() as patched:
        patched.setattr(Closer, "_close", lambda *given: (supersede(own.database, 1, f"{A}outage"), close(*given)))
        place.run("news")
    patch(place, 1, urls=[B])
    table[f"{A}outage"] = Reply("up")
    place.run("news")
    place.run("news", is_test=True)
    assert (bodies(own, B), bodies(own, f"{A}outage")) == ([b"mended"] * 2, [b"up"])
    return own


def test_an_archive_is_rebuilt_from_its_own_folder_or_packages(crawled, library_at, tmp_path):
    whole, names = sorted(crawled.shown()), set(crawled.storage.listing())
    done = crawled.take(crawled.storage.folder)
    assert (done.files, done.damaged, set(crawled.storage.listing())) == (0, {}, names)

    shutil.copytree(crawled.storage.folder, tmp_path / "rebuilt/warcs")
    rebuilt = library_at(Workspace(tmp_path / "rebuilt"))
    done = rebuilt.take(rebuilt.storage.folder)
    assert (done.jobs, done.superseded) == (dict.fromkeys((1, 2, 3), "news"), 2)
    assert (sorted(rebuilt.shown()), rebuilt.faults(), set(rebuilt.storage.listing())) == (whole, [], names)

    first, second = (tmp_path / f"{job}.wacz" for job in (1, 3))
    for job, path in ((1, first), (3, second)):
        packages.wacz(crawled.database, crawled.storage, job, path, True)
    assert crawled.take(first, second).captures == 0
    # The second package has copies of the first one's records, and both have stand-ins.
    other = library_at(Workspace(tmp_path / "other"))
    assert other.take(second).without_original == 0
    other.take(first)
    assert (sorted(other.shown()), other.faults()) == (whole, [])
