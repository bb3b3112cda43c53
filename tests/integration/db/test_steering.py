import random
import threading
from concurrent.futures import ThreadPoolExecutor

from harvester.planning.jobs import steering
from harvester.planning.jobs.steering import RemovalTarget
from harvester.reports import frontier
from harvester_db.planning import jobs
from tests.support import archive
from tests.support.shifts import new_job, run_shifts
from tests.support.sites import traps
from tests.support.web import tree, tree_urls

HOSTS = ["a.test", "b.test", "c.test"]


def test_removing_and_undoing_at_any_moment_loses_nothing(database, tmp_path, serve):
    web, over, chance = serve(tree(150, 0.005, across=HOSTS)), threading.Event(), random.Random(1)
    job = new_job(database, ["http://a.test/0", "http://b.test/0", "http://c.test/0"], **{"http.proxy": web.url})

    def meddle():
        """Returns how many URLs were brought back."""
        total = 0
        while not over.wait(chance.random() / 20):
            removal, _ = steering.remove(database, f".*[{chance.randint(1, 9)}-9]", RemovalTarget(job))
            over.wait(chance.random() / 10)
            total += sum(steering.undo(database, removal.id)[1].values())
        return total

    with ThreadPoolExecutor(1) as pool:
        operator = pool.submit(meddle)
        try:
            run_shifts(database, tmp_path, job, 2)
        finally:
            over.set()
    assert operator.result() > 0
    run_shifts(database, tmp_path, job, 1)
    archive.assert_each_once(archive.read(tmp_path / "warcs"), tree_urls(HOSTS, 150))
    archive.assert_agrees(database, tmp_path / "warcs")


def test_findings_and_scores_are_kept_in_either_database(database, tmp_path, serve):
    web = serve(traps.town(traps.soft_404))
    job = new_job(database, ["http://town.test/"], **{"http.proxy": web.url, "frontier.policy": "pagerank"})
    run_shifts(database, tmp_path, job, 1)
    [finding] = (finding for finding in frontier.findings(database, job) if finding["parked"])
    assert finding["kind"] == "soft 404"
    assert finding["barren"] >= 80
    assert steering.release(database, finding["finding"])[1] == finding["parked"] == jobs.get(database, job).pending
    archive.assert_agrees(database, tmp_path / "warcs")
