import psycopg

from harvester.archive.records import digest_of
from harvester.postcrawl.text import store
from harvester_db.archive import entries
from tests.support.crawling import wait_until
from tests.support.web import Reply, links

PAGES = 150


def test_another_worker_carries_on_the_text_of_one_that_died(fleet, serve, postgres_url):
    site = {"/": links(*range(PAGES))} | {f"/{number}": Reply(f"Page {number}") for number in range(PAGES)}
    web = serve(lambda hit: site.get(hit.path, Reply(status=404)))
    fleet.start("scheduler")
    first = fleet.worker(HARVESTER_LEASE_SECONDS="6")
    unfinished = "SELECT id FROM files WHERE text_due_at IS NOT NULL AND text_offset > 0"
    with psycopg.connect(postgres_url) as holder:
        # An uncommitted row for the last page holds the first worker up in its second batch.
        last = store.key_of(f"payload {digest_of(f'Page {PAGES - 1}'.encode())}", None)
        holder.execute("INSERT INTO texts VALUES (%s, '')", [last])
        fleet.finished(fleet.submit(web, "http://a.test/"))
        wait_until(lambda: fleet.rows(unfinished), 90)
        assert fleet.finished(fleet.submit(web, "http://b.test/none")).objects  # Its one process is free for shifts.
        first.kill_all()
        holder.rollback()
    [(file_id,)], before = fleet.rows(unfinished), len(fleet.rows("SELECT key FROM texts"))
    assert 0 < before < PAGES

    second = fleet.worker(disk="other")
    wait_until(lambda: f'"payloads": {PAGES + 1 - before}' in second.output, 90)
    found = store.documents(fleet.database, entries.in_file(fleet.database, file_id))
    assert {document.text for document in found.values()} >= {f"Page {number}" for number in range(PAGES)}
    assert not fleet.rows(unfinished)
    second.terminate()
    assert second.wait(30) == 0
    wait_until(lambda: not second.group_size())
