import gzip
import itertools
import json

import pytest
import sqlalchemy as sa

from harvester import InputError
from harvester.archive.recovery import recover
from harvester.archive.storage import FolderStorage
from harvester.planning.jobs import lifecycle
from harvester.postcrawl.closing.closer import Closer
from harvester.reports.job import crawl_log, tables
from harvester.reports.job.pruning import exported_log, prune
from harvester.reports.job.report import JobReport
from harvester_db.errors import DatabaseError
from harvester_db.planning import jobs
from harvester_db.reporting import pruning
from tests.support.shifts import new_job, run_shifts, scalars
from tests.support.web import tree

SEEDS = ["http://small.test/0", "http://big.test/0", "http://gone.test/x"]


@pytest.fixture
def crawled(database, tmp_path, serve, monkeypatch):
    """Runs one more job, in which big.test reaches its quota."""
    monkeypatch.setattr(pruning, "PAGE", 7)
    small, big = tree(10), tree(1000)
    web = serve(lambda hit: (big if hit.host == "big.test" else small)(hit))

    def run():
        job_id = new_job(database, SEEDS, **{"http.proxy": web.url, "quota.domain.objects": 12})
        run_shifts(database, tmp_path, job_id, 1)
        jobs.finish(database, job_id, lambda job: "completed")
        storage = FolderStorage(tmp_path / "warcs")
        assert Closer(database, storage, storage.folder, "disk").close(job_id)
        recover(database, storage, storage.folder, "disk")
        return job_id

    return run


def everything_reported(database, job_id):
    report = JobReport(database, job_id, None)
    return report.figures, [list(report.lines(name)) for name in tables.NAMES]


def test_pruning_keeps_reports_the_log_originals_and_an_unfinished_frontier(database, tmp_path, crawled):
    storage, jobs_run = FolderStorage(tmp_path / "warcs"), [crawled(), crawled()]
    before = [(everything_reported(database, job), list(crawl_log.lines(database, job))) for job in jobs_run]
    all_urls = scalars(database, "SELECT url FROM urls WHERE job_id = 1")
    assert pruning.candidates(database, 3600, False) == []
    for job in pruning.candidates(database, 0, False):
        prune(database, storage, tmp_path, job, False)

    logs = [list(exported_log(storage, jobs.get(database, job))) for job in jobs_run]
    assert [(everything_reported(database, job), log) for job, log in zip(jobs_run, logs, strict=True)] == before
    [exported] = storage.folder.glob("job-1-*-urls.jsonl.gz")
    assert sorted(json.loads(line)["url"] for line in gzip.decompress(exported.read_bytes()).splitlines()) == sorted(
        all_urls
    )
    assert sorted(scalars(database, "SELECT url FROM urls WHERE job_id = 1")) == sorted(
        u for u in all_urls if "big" in u
    )
    assert scalars(database, "SELECT job_id FROM captures") == [1] * 22
    assert JobReport(database, crawled(), None).figures["revisits"] == 22
    with pytest.raises(InputError, match="pruned"):
        lifecycle.run_again(database, jobs.get(database, 1), {})

    assert pruning.candidates(database, 0, False) == [3]
    for job in pruning.candidates(database, 0, True):
        prune(database, storage, tmp_path, job, True)
    assert scalars(database, "SELECT count(*) FROM urls") == [0]


def test_pruning_that_is_cut_short_at_any_write_can_be_run_again(database, tmp_path, crawled):
    storage, job = FolderStorage(tmp_path / "warcs"), crawled()
    before, log = everything_reported(database, job), list(crawl_log.lines(database, job))
    for turn in itertools.count(1):
        writes = itertools.count(1)

        def fail(_connection, _cursor, statement, *_, turn=turn, writes=writes):
            if not statement.lstrip().startswith(("SELECT", "BEGIN")) and next(writes) == turn:
                raise DatabaseError("cut short")

        sa.event.listen(sa.Engine, "before_cursor_execute", fail)
        try:
            prune(database, storage, tmp_path, job, True)
            break
        except DatabaseError:
            assert everything_reported(database, job) == before
        finally:
            sa.event.remove(sa.Engine, "before_cursor_execute", fail)
    assert turn > 3
    assert everything_reported(database, job) == before
    assert list(exported_log(storage, jobs.get(database, job))) == log


def test_a_run_that_another_overtakes_leaves_the_others_files_whole(database, tmp_path, crawled, monkeypatch):
    storage, job = FolderStorage(tmp_path / "warcs"), crawled()
    before, log = everything_reported(database, job), list(crawl_log.lines(database, job))

    def overtaken_lines(*_):
        monkeypatch.undo()
        yield log[0]
        prune(database, storage, tmp_path, job, True)

    monkeypatch.setattr(crawl_log, "lines", overtaken_lines)
    prune(database, storage, tmp_path, job, True)
    assert everything_reported(database, job) == before
    assert list(exported_log(storage, jobs.get(database, job))) == log
    assert not list(tmp_path.glob(".job-*"))
