"""Replaying a fleet's archive from S3."""

import pytest

from harvester.archive.s3 import S3Storage
from harvester.web import server
from harvester.web.access import Site
from harvester.web.replays import Replays
from tests.support import readers
from tests.support.console import Client, Console
from tests.support.crawling import wait_until
from tests.support.indexes import add_rule
from tests.support.readers import picture, widths
from tests.support.servers.ports import free_port


@pytest.mark.tools
def test_a_reader_browses_a_fleets_archive_in_s3_until_it_is_withdrawn(fleet, bucket, serve):
    port, site = free_port(), {"/": '<h1>News</h1><img src="a.png" alt="a">', "/a.png": picture(30)}
    origin, web = f"http://localhost:{port}", serve(site)
    fleet.env |= bucket.env | {"HARVESTER_ARCHIVE": "s3://archive/warcs", "HARVESTER_PYWB": str(readers.PYWB)}
    fleet.start("scheduler")
    fleet.worker()
    replay = fleet.start("replay", "--sign-in", "--port", port)
    for _ in range(2):
        job = fleet.finished(fleet.submit(web, "http://a.test/"))
        fleet.wait_until_stored()
    assert job.revisits == 2
    wait_until(lambda: "Replay is at" in replay.output)
    assert Client(origin).get("/archive/2020id_/http://a.test/").status_code == 403

    site = Site(fleet.database, S3Storage("s3://archive/warcs"), replays=Replays(server=origin))
    with server.running(site, "127.0.0.1", 0) as console_port, readers.chromium() as chromium:
        viewer = Console(site, f"http://127.0.0.1:{console_port}").client("viewer")
        page = chromium.new_page()
        page.goto(viewer.ask("GET /jobs/2/replay")["url"])
        frame = page.query_selector("iframe").content_frame()
        frame.wait_for_selector("h1")
        assert widths(frame) == {"a": 30}

        [file] = viewer.ask("GET /wasapi/v1/webdata?filename=*-1-00001.WARC.gz&crawl-start-after=2020")["files"]
        whole = viewer.get(file["locations"][0].removeprefix(viewer.url)).content
        line = viewer.get("/api/cdx?url=a.test/a.png&output=text&fl=filename,offset,length&limit=1").text
        name, offset, length = line.split()
        record = viewer.get(f"/api/records/{name}", headers={"Range": f"bytes={offset}-"}).content
        assert record == whole[int(offset) :][: int(length)]

        add_rule(fleet.database, "a.test/a.png", "url")
        page.reload()
        frame = page.query_selector("iframe").content_frame()
        frame.wait_for_selector("h1")
        assert widths(frame) == {"a": 0}
