"""When a channel needs a worker although it has nothing to fetch."""

from harvester.archive import recovery
from harvester.archive.storage import FolderStorage
from harvester.planning.jobs import lifecycle
from harvester.postcrawl.closing.closer import Closer
from harvester_db.crawl import leases
from harvester_db.planning import jobs, shifts
from tests.support.shifts import new_job


def test_a_cancelled_job_needs_a_worker_until_its_metadata_is_stored(database, tmp_path):
    storage, job_id = FolderStorage(tmp_path), new_job(database, ["http://a.test/"])
    assert shifts.channels_with_chores(database) == set()

    lease, _ = leases.join(database, job_id, "only", 60)
    jobs.pause(database, job_id, "for now")
    assert shifts.channels_with_chores(database) == {"selective"}
    leases.leave(database, lease)
    assert shifts.channels_with_chores(database) == set()

    assert lifecycle.cancel(database, job_id).state == "finished"
    assert shifts.channels_with_chores(database) == {"selective"}
    Closer(database, storage, tmp_path, "disk").close_all()
    assert shifts.channels_with_chores(database) == {"selective"}
    recovery.recover(database, storage, tmp_path, "disk")
    assert shifts.channels_with_chores(database) == set()
