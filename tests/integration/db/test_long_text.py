"""Postgres refuses an index entry of more than 2,704 bytes, after compression. Text from the web can be longer."""

import random

import sqlalchemy as sa
from alembic import command

from harvester.seeds import from_arguments
from harvester_db import schema
from harvester_db.crawl import frontier, leases, set_aside, trap_states
from harvester_db.crawl.commit import commit
from harvester_db.model import Batch, Candidate, Finding, FindingState, TrapState, UrlOutcome, UrlState
from tests.support.shifts import new_job, run_shifts, scalars
from tests.support.web import Reply, links, redirect


def incompressible(length):
    return "".join(random.Random(length).choices("abcdefghijklmnopqrstuvwxyz0123456789", k=length))


def parked(shape):
    return Finding(shape, "repeats", FindingState.PARKED, 9, 0, 9, [], None, False)


def test_long_shapes_that_differ_only_at_their_ends_are_parked_and_released_apart(database):
    shapes = [f"a.test/{incompressible(7000)}/{ending}/*" for ending in ("first", "second")]
    job_id = new_job(database, ["http://a.test/"])
    lease, _ = leases.join(database, job_id, "only", 60)
    link = Candidate(b"link", "http://a.test/link", "a.test", None, 1, "L", 1, 4)
    [queue] = commit(database, lease, Batch(candidates=[link], take=1)).queues
    outcomes = [
        UrlOutcome(url, UrlState.TRAPPED, set_aside.trapped_as(shape))
        for url, shape in zip(frontier.next_urls(database, {queue.id: 2}, 100), shapes, strict=True)
    ]
    trap_state = TrapState(queue.id, b"", [parked(shape) for shape in shapes])
    commit(database, lease, Batch(outcomes=outcomes, trap_states=[trap_state]))
    commit(database, lease, Batch(trap_states=[trap_state]))

    listed = trap_states.of_job(database, job_id)
    assert [(entry.finding.shape, entry.parked) for entry in listed] == [(shapes[0], 1), (shapes[1], 1)]
    assert trap_states.decide(database, listed[1], FindingState.RELEASED) == 1
    assert [entry.parked for entry in trap_states.of_job(database, job_id)] == [1, 0]
    assert trap_states.decisions(database, job_id) == {queue.id: {shapes[1]: FindingState.RELEASED}}


def test_no_long_host_or_folder_that_a_site_names_stops_its_job(database, tmp_path, serve):
    far = f"http://{incompressible(3500)}.test/"
    site = {
        "http://a.test/robots.txt": redirect(f"{far}robots.txt"),
        "http://a.test/login": redirect(far),
        "http://a.test/": links(far, f"http://b.test/{incompressible(7000)}/page"),
    }
    web = serve(lambda hit: site.get(hit.url) or Reply(headers={"Set-Cookie": "a=b"}))
    settings = {
        "http.proxy": web.url,
        "logins": [{"host": "a.test", "url": "http://a.test/login"}],
        "scope.rules": [{"accept": "everything"}],
        "scope.max_external_servers": 5,
        "scope.max_external_folders": 5,
    }
    job_id = new_job(database, ["http://a.test/"], **settings)
    assert run_shifts(database, tmp_path, job_id, 1) == [2]
    assert {hit.host for hit in web.hits} == {"a.test", "b.test"}
    assert scalars(database, "SELECT reason FROM urls WHERE state = 'refused'") == ["too-long"]


def test_a_seed_whose_host_is_longer_than_a_domain_name_is_refused():
    longest = "a." * 125 + "com"
    given = from_arguments([f"http://{longest}/", f"http://aa.{longest}/", f"{'a.' * 1900}com"])
    assert [seed.url for seed in given.seeds] == [f"http://{longest}/"]
    assert len(given.bad_rows) == 2
    for row in given.bad_rows:
        assert "its host is longer" in row.cause


def test_findings_of_the_first_schema_keep_their_shapes_and_their_parked_urls(empty_database):
    shapes = ["a.test/calendar/*", f"a.test/{incompressible(2000)}/*"]
    with empty_database.write() as connection:
        command.upgrade(schema.alembic_config(connection), "0001")
        for statement in (
            """INSERT INTO jobs (id, state, template, secrets, channel, priority, max_shifts, reported, closed,
               is_overtime, created_at) VALUES (1, 'paused', '{}', '{}', 'selective', 0, 1, false, false, false, 0)""",
            "INSERT INTO queues (id, job_id, name, trapped) VALUES (1, 1, 'a.test', 2)",
        ):
            connection.execute(sa.text(statement))
        for number, shape in enumerate(shapes):
            values = {"shape": shape, "reason": f"learned-trap: {shape}", "key": bytes([number])}
            for statement in (
                """INSERT INTO findings (job_id, queue_id, shape, kind, state, samples, changed_at)
                   VALUES (1, 1, :shape, 'repeats', 'parked', '[]', 0)""",
                """INSERT INTO urls (job_id, key, url, queue_id, state, reason, seed_id, hops, cost, priority)
                   VALUES (1, :key, 'http://a.test/', 1, 'trapped', :reason, 1, 'L', 1, 4)""",
            ):
                connection.execute(sa.text(statement), values)

    schema.upgrade(empty_database)

    listed = trap_states.of_job(empty_database, 1)
    assert [(entry.finding.shape, entry.parked) for entry in listed] == [(shapes[0], 1), (shapes[1], 1)]
    assert [trap_states.decide(empty_database, entry, FindingState.RELEASED) for entry in listed] == [1, 1]
    assert scalars(empty_database, "SELECT state FROM urls") == ["pending", "pending"]
