"""A registered domain's caps in the jobs that have a seed there."""

from collections import Counter

import pytest

from harvester.planning.domains import domain_edits
from harvester.planning.domains.domain_edits import DomainChange
from harvester.planning.harvests import firing, harvest_file, preview
from harvester.planning.jobs import lifecycle
from harvester.policy.limits import quotas
from harvester.seeds import Seed
from harvester.template import load
from harvester_db.model import JobTerms
from harvester_db.planning import harvests, runs
from harvester_db.planning import jobs as job_rows
from tests.integration.planning.test_firing import apply
from tests.support.web import tree

SEEDS = 'name = "h"\nseeds = ["http://a.test/0", "http://www.b.test/0", "http://c.test/0"]\n'
CONTINUOUS = 'kind = "continuous"\n[schedule]\nevery = "1d"\n[revisit]\nbudget = 1000\n'


def register(database):
    domain_edits.apply(database, "a.test", DomainChange(objects="3"))
    domain_edits.apply(database, "b.test", DomainChange(objects="900", bytes="5GB"))


def quotas_of(database, job_id=1):
    settings = load.from_stored(job_rows.template(database, job_id)).quota
    by_domain = [quotas.of_queue(settings, name) for name in ("a.test", "www.b.test", "c.test")]
    return [(quota.objects, quota.bytes) for quota in by_domain]


CAPPED = [(3, 10**9), (900, 10**9), (None, 10**9)]


@pytest.mark.parametrize("rest", ["", CONTINUOUS], ids=["selective", "continuous"])
def test_each_seed_of_a_harvest_gets_the_lower_of_its_cap_and_the_templates(database, rest):
    register(database)
    firing.start(database, apply(database, SEEDS + rest))
    assert len(runs.jobs_of(database, 1)) == 1
    assert quotas_of(database) == CAPPED


def test_caps_hold_for_a_submitted_job(database):
    register(database)
    seeds = [harvests.HarvestSeed(f"http://{name}.test/", False, None) for name in "abc"]
    harvests.add(database, JobTerms(load.to_stored(load.load()), {}, "selective", 0), seeds)
    firing.fire_due(database)
    assert quotas_of(database) == CAPPED


def test_caps_hold_for_a_crawl_and_are_read_again_when_it_is_resumed(place):
    database = place.database
    register(database)
    job_id = lifecycle.create(database, load.load(), [Seed(f"http://{name}.test/", False) for name in "abc"])
    assert quotas_of(database) == CAPPED
    assert lifecycle.forbidden_changes(job_rows.template(database, job_id), load.load()) == []
    domain_edits.apply(database, "a.test", DomainChange(objects=""))
    lifecycle.resume(database, job_id, load.load())
    assert quotas_of(database) == [(None, 10**9), *CAPPED[1:]]


def test_a_dry_run_counts_the_caps(place):
    register(place.database)
    applied = harvest_file.read(place.database, SEEDS + "[options]\nobjects_per_domain = 50", "file", None)
    assert preview.preview(place.database, applied)["most_objects"] == 3 + 50 + 50


def test_a_harvest_fetches_no_more_than_each_domains_cap(place, serve):
    register(place.database)
    place.apply(SEEDS, web := serve(tree(20)), "objects_per_domain = 6")
    place.run("h")
    assert Counter(url.split("/")[2] for url in web.pages) == {"a.test": 3, "www.b.test": 6, "c.test": 6}
