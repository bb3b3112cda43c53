"""An import in the console."""

import re

from harvester.postcrawl.importing.importer import Importer, Watcher
from harvester.postcrawl.importing.sources import files_in
from tests.support.samples.foreign import response, revisit, warc


def test_every_page_that_an_import_leads_to_opens(console, tmp_path):
    records = response("http://a.test/", b"page"), revisit("http://a.test/lost", b"gone", "2016-01-01T00:00:00Z")
    (path := tmp_path / "old.warc.gz").write_bytes(warc(*records))
    Importer(console.site.database, console.site.storage, tmp_path, None, False, Watcher()).run(files_in([path]))
    admin, seen, left = console.client("admin"), set(), ["/", "/harvests/imported", "/jobs/1", "/reports"]
    while left:
        seen.add(address := left.pop())
        answer = admin.get(address)
        assert answer.status_code == 200, address
        links = re.findall(r'href="(/(?:jobs/1|runs/1|harvests/imported)[^"?#]*)"', answer.text)
        left += {link for link in links if not link.endswith("/replay")} - seen - set(left)
    assert {"/runs/1", "/jobs/1/files", "/jobs/1/qa"} < seen
