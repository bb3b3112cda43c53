"""Exports and replay, judged by the tools that archives use. scripts/test --all installs those."""

import gzip
import json
import os
import re
import signal
import subprocess
import zipfile
from pathlib import Path

import pytest

from harvester.archive.storage import FolderStorage
from harvester.errors import StorageError
from harvester.postcrawl.records import cdxj, originals
from harvester_db.archive.verification import Source
from tests.support import archive
from tests.support.crawling import command, crawl_arguments, started, wait_for_more
from tests.support.fleet import get
from tests.support.servers.ports import free_port
from tests.support.web import Reply, links, prose, tree

TOOLS = Path(__file__).parents[3] / ".tools/pywb/bin"
SEED = "http://www.a.test/"
TEXTS = {"chunked": "abc", "Packed?b=2&a=1": prose(1), "plain": prose(2)}


@pytest.fixture
def twice(crawl, serve):
    site = {
        "/": links(*TEXTS, "news"),
        "/chunked": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n",
        "/Packed?b=2&a=1": Reply(
            gzip.compress(prose(1).encode()), kind="text/plain", headers={"Content-Encoding": "gzip"}
        ),
        "/plain": Reply(prose(2), kind="text/plain"),
    }
    crawl(SEED, via=serve(site | {"/news": "first"}))
    assert crawl(SEED, via=serve(site | {"/news": "second"}), settings={"warc.prefix": "open-metadata"}).revisits == 4


def export(crawl, *arguments, status=0):
    done = command("export", *arguments, "--workspace", crawl.folder, "--json", cwd=crawl.folder.parent)
    assert done.returncode == status, done.stderr
    return done.stderr if status else json.loads(done.stdout)


def replayed(*arguments):
    """What pywb gives for each path, byte for byte."""
    env = os.environ | {"HARVESTER_PYWB": str(TOOLS)}
    with started("replay", "--port", free_port(), *arguments, env=env) as process:
        url = process.stdout.readline().strip().replace("localhost", "127.0.0.1")
        assert get(url)[0] == 200, url
        raw = re.sub(r"(/\d{14})/", r"\1id_/", url)
        found = {path: get(raw + path)[1] for path in (*TEXTS, "news")}
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert get(url)[0] is None
    return found


def test_a_package_stands_by_itself_or_says_what_it_needs(crawl, twice, tmp_path):
    assert export(crawl, "bag")["originals"] == 4
    assert len(archive.captures(archive.read(tmp_path / "job-2-bag"))) == 9  # which checks that revisits resolve
    [needed] = export(crawl, "bag", "--no-originals", "--to", "thin")["needs"]
    assert (tmp_path / "thin/data/needed-files.txt").read_text() == f"{needed}\n"
    assert "there already" in export(crawl, "bag", status=2)
    damaged = crawl.summary.files[0]
    damaged.write_bytes(damaged.read_bytes() + gzip.compress(b""))
    assert "has changed" in export(crawl, "wacz", status=1)
    assert not list(tmp_path.glob("*wacz*"))


@pytest.mark.tools
def test_wacz_and_bagit_accept_the_exports_and_pywb_reads_our_index(crawl, twice, tmp_path):
    fields = [f"--field={pair}" for pair in ("title=Ærø: a vote", "subject=One", "subject=Two", "rights=Ours")]
    for seed in ("", SEED):
        done = command("description", "set", "--job", 2, "--seed", seed, *fields, "--workspace", crawl.folder)
        assert done.returncode == 0, done.stderr
    for kind, check in (("wacz", ["wacz", "validate", "-f"]), ("bag", ["bagit.py", "--validate"])):
        done = subprocess.run(
            [TOOLS / check[0], *check[1:], export(crawl, kind)["path"]], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
    with zipfile.ZipFile(tmp_path / "job-2.wacz") as package:
        ours = gzip.decompress(package.read("indexes/index.cdx.gz")).decode().splitlines()
        assert json.loads(package.read("pages/pages.jsonl").splitlines()[1])["url"] == SEED
        package.extractall(tmp_path / "unpacked")
    theirs = subprocess.check_output([TOOLS / "cdx-indexer", "-j", "-s", tmp_path / "unpacked/archive"], text=True)

    def essence(lines):
        split = (line.split(" ", 2) for line in lines)
        return sorted(
            (key, time, *map(json.loads(rest).get, ("offset", "length", "filename"))) for key, time, rest in split
        )

    beside = crawl.summary.files[0].with_name(crawl.summary.files[0].name.replace(".warc.gz", ".cdxj"))
    assert beside.read_text().splitlines() == [line for line in ours if "originals" not in line]
    assert essence(ours) == essence(theirs.splitlines())


@pytest.mark.tools
def test_pywb_gives_the_original_bytes_of_a_first_and_a_deduplicated_run(crawl, twice):
    assert replayed("--workspace", crawl.folder, "--job", 1) == TEXTS | {"news": "first"}
    assert replayed("--workspace", crawl.folder, "--job", 2) == TEXTS | {"news": "second"}


@pytest.mark.tools
def test_a_crawl_that_was_killed_can_be_replayed(crawl, serve):
    pages = tree(10_000, 0.01)
    web = serve(lambda hit: links("news", "0") if hit.path == "/" else "here" if hit.path == "/news" else pages(hit))
    with started(*crawl_arguments(crawl.folder, web, SEED)):
        wait_for_more(web, 80)
    assert replayed("--workspace", crawl.folder)["news"] == "here"


@pytest.mark.parametrize(
    ("kind", "body", "key"),
    [
        ("application/x-www-form-urlencoded", b"b=x+y&a=1", "?__wb_method=post&a=1&b=x%20y"),
        ("application/json", b'{"a": [1, {"b": true}, 2]}', "?__wb_method=post&a=1&a.2_=2&b=true"),
        ("image/png", b"\xff", "?__wb_method=post&__wb_post_data=/w=="),
    ],
)
def test_a_posts_body_is_part_of_its_key(kind, body, key):
    entry = cdxj.CdxjEntry("http://a.test/", "1", "", "200", "", 0, 0, "POST", cdxj.as_query(kind, body))
    assert cdxj.line(entry, "f").split()[0] == f"test,a)/{key}"


def test_an_original_that_is_cut_anywhere_is_not_passed_on(crawl, serve, tmp_path):
    [path] = crawl(SEED, via=serve({"/": prose(1)})).files
    [line] = [line for line in next(path.parent.glob("*.cdxj")).read_text().splitlines() if "robots" not in line]
    entry, whole = json.loads(line.split(" ", 2)[2]), path.read_bytes()
    source = Source(SEED, entry["digest"], "", path.name, int(entry["offset"]), False)
    for length in range(0, int(entry["length"]) - 30, 15):
        path.write_bytes(whole[: source.offset + length])
        with pytest.raises(StorageError, match="damaged"):
            originals.write(FolderStorage(path.parent), [source], tmp_path / f"{length}.warc.gz")
