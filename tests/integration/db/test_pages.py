"""The long queries give the same rows whatever the size of their pages."""

import json

from harvester.archive.storage import FolderStorage
from harvester.postcrawl.closing.closer import Closer
from harvester_db.core import bulk
from harvester_db.crawl import files
from harvester_db.model import JobState, UrlState
from harvester_db.planning import jobs, steering, workload
from harvester_db.postcrawl import closing, misses
from harvester_db.reporting import complaints, outcomes, reports
from tests.support.shifts import new_job, run_shifts, scalars
from tests.support.web import links, redirect


def site(hit):
    if hit.path == "/":
        return links(*(f"/{number}" for number in range(9)))
    return redirect(f"/moved{hit.path}") if hit.path[1:].isdigit() else None


def test_small_pages_lose_and_repeat_no_row(database, tmp_path, serve, monkeypatch):
    seeds = [f"http://{name}.test/" for name in "abc"]
    job = new_job(database, seeds, **{"http.proxy": serve(site).url})
    run_shifts(database, tmp_path, job, 1)
    assert [work.poll.job.state for work in workload.read(database)] == [JobState.RUNNING]
    jobs.finish(database, job, lambda _: "completed")
    Closer(database, FolderStorage(tmp_path / "warcs"), tmp_path / "warcs", "disk").close_all()
    new_job(database, [f"http://waiting.test/{number}" for number in range(4)])

    def read(size):
        queues = scalars(database, "SELECT id FROM queues ORDER BY id")
        return {
            "log": list(reports.log(database, job)),
            "index": list(closing.captures_in(database, files.stored(database, job)[0])),
            "complaint": list(complaints.answered(database, job, ["a.test"])),
            "redirects": list(misses.redirects(database, job)),
            "troubles": list(misses.troubles(database, job, misses.Signs([404], ["truncated"], []))),
            "outcomes": list(outcomes.entries(database)),
            "queued": [url for queue in queues for page in steering.queued(database, queue, size) for url in page],
        }

    whole = read(1000)
    assert [name for name, rows in whole.items() if len(rows) < 3] == []
    for module in (reports, closing, outcomes):
        monkeypatch.setattr(module, "_PAGE", 2)
    monkeypatch.setattr(bulk.chunks, "__defaults__", (2,))
    assert read(2) == whole


def test_a_state_is_text_in_json_and_in_format_strings():
    assert json.dumps({UrlState.DONE: JobState.PAUSED}) == '{"done": "paused"}'
    assert f"{UrlState.DONE:>5} {JobState.PAUSED!s}" == " done paused"
