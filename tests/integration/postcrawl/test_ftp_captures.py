"""What becomes of files from an FTP server once they are in the archive."""

import contextlib
import json
import shutil
import zipfile

import pytest

from harvester.urls.index_keys import pywb_key
from tests.support.crawling import Crawler, typed
from tests.support.fleet import get
from tests.support.servers.ftp import Tunnels, sending

FILES = {"pub/a b.txt": b"HTTP/1.1 404 No\r\n\r\none", "pub/<b>/c.bin": b"two", "pub/empty": b""}
PATHS = ["/pub/", "/pub/%3Cb%3E/", "/pub/%3Cb%3E/c.bin", "/pub/a%20b.txt", "/pub/empty"]


@pytest.fixture
def ftp(serve_ftp):
    return serve_ftp(FILES)


def twice(crawl, ftp, **settings):
    """The second job has revisits, and both have a redirect and errors."""
    for _ in range(2):
        crawl(f"{ftp.url}/pub", f"{ftp.url}/gone", settings=settings)
    return lambda *arguments: typed(*arguments, "--workspace", crawl.folder)


@pytest.mark.parametrize(
    "settings", [{}, {"dedup.conditional": True}, {"warc.enabled": False, "arc.enabled": True}], ids=str
)
def test_they_verify_and_a_mirror_leads_to_each(crawl, ftp, tmp_path, settings):
    run = twice(crawl, ftp, **settings)
    assert json.loads(run("verify", "--json"))["faults"] == []
    run("export", "mirror", "--to", tmp_path / "mirror")
    folder = tmp_path / f"mirror/ftp_127.0.0.1_{ftp.port}/pub"
    assert (folder / "a b.txt").read_bytes() == FILES["pub/a b.txt"]
    assert (folder / "_b_/c.bin").read_bytes() == b"two"
    assert '<a href="_b_/index.html">&lt;b&gt;/</a>' in (folder / "index.html").read_text()


def test_indexes_and_packages_list_them_without_the_errors(crawl, ftp, tmp_path):
    run = twice(crawl, ftp)
    for index in crawl.folder.rglob("*.cdxj"):
        lines = [line.split(" ", 2) for line in index.read_text().splitlines()]
        found = [(key, json.loads(fields)["url"]) for key, _, fields in lines]
        assert found == [(pywb_key(ftp.url + path), ftp.url + path) for path in PATHS]
    assert len([*crawl.folder.rglob("*.cdxj")]) == 2
    run("export", "wacz", "--to", tmp_path / "a.wacz")
    with zipfile.ZipFile(tmp_path / "a.wacz") as package:
        assert [name for name in package.namelist() if "originals" in name]


def test_explain_and_a_complaint_tell_of_them(crawl, ftp):
    run = twice(crawl, ftp)
    assert f"{ftp.url}/pub/" in run("explain", f"{ftp.url}/pub/a b.txt")
    assert "404" in run("explain", f"{ftp.url}/gone")
    assert json.loads(run("domain", "report", "127.0.0.1", "--json"))["requests"] >= 2 * (len(PATHS) + 3)


def test_a_patch_fetches_what_was_cut(crawl, ftp):
    ftp.answers["RETR /pub/a b.txt"] = sending(b"HT", "426 Aborted")
    assert crawl(f"{ftp.url}/pub/").missing == {"truncated": 1}
    ftp.answers.clear()
    typed("qa", "patch", "1", "--workspace", crawl.folder)
    assert crawl.captures[-1].block == FILES["pub/a b.txt"]
    assert json.loads(typed("qa", "misses", "1", "--json", "--workspace", crawl.folder)) == []


def test_a_blocked_server_is_not_called(crawl, ftp):
    crawl(f"{ftp.url}/gone")
    typed("domain", "block", ftp.url, "--reason", "asked", "--workspace", crawl.folder)
    ftp.lines.clear()
    assert (crawl(f"{ftp.url}/pub/").missing, ftp.lines) == ({"blocked": 1}, [])


def test_a_folder_never_takes_the_place_of_a_web_page_in_an_index(crawl, ftp, serve, tls_for):
    web = serve({"/pub": "A page"}, tls=tls_for("www.a.test"))
    with Tunnels({21: ftp.port, 443: int(web.url.rpartition(":")[2])}) as proxy:
        crawl("ftp://a.test/pub/", "https://www.a.test/pub", via=proxy)
    [index] = crawl.folder.rglob("*.cdxj")
    found = [json.loads(line.split(" ", 2)[2])["url"] for line in index.read_text().splitlines()]
    assert [url for url in found if "/pub" in url][:2] == ["https://www.a.test/pub", "ftp://a.test/pub/%3Cb%3E/"]
    assert "ftp://a.test/pub/" in crawl.captured


def test_a_restored_database_adopts_them_and_another_archive_refers_to_them(crawl, ftp, tmp_path):
    crawl(f"{ftp.url}/pub/empty")
    shutil.copy(crawl.folder / "harvester.db", tmp_path / "backup.db")
    crawl(f"{ftp.url}/pub")
    shutil.copy(tmp_path / "backup.db", crawl.folder / "harvester.db")
    adoption = json.loads(typed("db", "adopt", "--json", "--workspace", crawl.folder))
    assert (len(adoption["adopted"]), adoption["refused"]) == (2, {})

    other = Crawler(tmp_path / "other")
    other(f"{ftp.url}/gone")
    typed("dedup", "import", *crawl.folder.glob("warcs/*.warc.gz"), "--workspace", other.folder)
    other(f"{ftp.url}/pub/a b.txt")
    assert "duplicate" in other.logged("/a%20b.txt")[-1]
    assert json.loads(typed("verify", "--json", "--workspace", other.folder))["faults"] == []


@pytest.mark.tools
@pytest.mark.parametrize("settings", [{}, {"dedup.conditional": True}], ids=str)
def test_a_reader_browses_the_folders_in_pywb(crawl, ftp, settings):
    from tests.support import readers

    twice(crawl, ftp, **settings)
    with readers.pywb("--workspace", crawl.folder) as url, readers.chromium() as chromium:
        page = chromium.new_page()
        page.goto(url)
        frame = page.frame_locator("iframe")
        frame.get_by_role("link", name="a b.txt").click()
        frame.get_by_text("404 No").wait_for()
        archive = url.partition("/archive/")[0] + "/archive"
        for time in ("2000", "2999"):
            assert get(f"{archive}/{time}id_/{ftp.url}/pub/%3Cb%3E/c.bin") == (200, "two")
        assert get(f"{archive}/2999id_/{ftp.url}/gone")[0] == 404


@pytest.mark.tools
def test_a_reader_browses_the_folders_in_replayweb_page(crawl, serve_ftp, tmp_path):
    from tests.support import readers

    ftp = serve_ftp({"pub/a b.txt": b"Some words"})
    for _ in range(2):
        crawl(f"{ftp.url}/pub/")
    typed("export", "wacz", "--to", tmp_path / "a.wacz", "--workspace", crawl.folder)
    with (
        readers.chromium() as chromium,
        contextlib.closing(readers.ReplayWebPage(chromium, tmp_path / "a.wacz")) as app,
    ):
        frame = app.open("/pub/")
        frame.get_by_role("link", name="a b.txt").click()
        frame.get_by_text("Some words").wait_for()
