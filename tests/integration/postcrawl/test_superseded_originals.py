"""A revisit still resolves when its original proves, later on, to have been an outage's answer."""

import sqlalchemy as sa

from harvester.archive.storage import FolderStorage
from harvester.postcrawl.export.mirror import export as mirror
from harvester.postcrawl.records import originals
from harvester.postcrawl.verify import verification
from harvester.template import load
from harvester_db.core import tables
from harvester_db.core.job_transaction import job_transaction
from harvester_db.crawl import files, recalls, subrequests
from harvester_db.model import Recall
from tests.support.shifts import new_job, run_shifts

SEED = "http://a.test/"


def capture_of_the_seed(database, job_id):
    captures = tables.captures
    with database.read() as connection:
        return connection.execute(sa.select(captures).where(captures.c.job_id == job_id, captures.c.url == SEED)).one()


def crawled(database, folder, web):
    job_id = new_job(database, [SEED], **{"http.proxy": web.url})
    run_shifts(database, folder, job_id, 1)
    return job_id


def test_another_jobs_revisit_outlives_the_capture_that_it_refers_to(database, tmp_path, serve):
    web, storage = serve({"/": "Back soon"}), FolderStorage(tmp_path / "warcs")
    first, second = crawled(database, tmp_path, web), crawled(database, tmp_path, web)
    original, revisit = capture_of_the_seed(database, first), capture_of_the_seed(database, second)
    assert revisit.original_id == original.id
    with job_transaction(database, first) as change:
        recalls.recall(change, [Recall(original.url_id, original.fetched_at, 5, "an outage", has_failed=True)])

    assert verification.verify(database, storage, None, None).faults == []
    to_pack = {file.name: () for file in files.stored(database, second)}
    assert original.record_id in {source.record_id for source in originals.needed(database, storage, to_pack, tmp_path)}
    assert subrequests.record_locations(database, second, revisit.url_id)[1].offset == original.record_offset
    mirror.export(database, storage, second, tmp_path / "mirror", load.load().mirror)
    assert (tmp_path / "mirror/a.test/index.html").read_text() == "Back soon"
    assert capture_of_the_seed(database, crawled(database, tmp_path, web)).original_id is None
