"""Everything that can die does, in a seeded order, during one job. Then each promise is audited."""

import contextlib
import random
import shutil
import signal
from collections import Counter

import psycopg
import pytest

from harvester_db.archive.lost_files import FETCHED_AGAIN
from harvester_db.errors import DatabaseError
from harvester_workers.app import make_app, send_shift
from harvester_workers.servers import Postgres
from tests.support import archive
from tests.support.crawling import wait_for_more, wait_until
from tests.support.fleet import Fleet
from tests.support.servers.ports import free_port
from tests.support.web import Reply, links

HOSTS = [f"{sub}.site{number}.test" for number in range(10) for sub in "ab"]
DELAY = 0.05


class Site:
    """Endless until it is closed, so that the job outlasts every fault on any machine."""

    def __init__(self):
        self.is_open, self.sent = True, {}

    def __call__(self, hit):
        if hit.path == "/robots.txt":
            return Reply("User-agent: *\nDisallow: /private", kind="text/plain")
        if hit.url not in self.sent:
            number = int(hit.path[1:])
            elsewhere = f"http://{random.Random(hit.url).choice(HOSTS)}/{number}"
            children = [f"/{number + 1}", f"/{number + 2}", elsewhere] if self.is_open else []
            self.sent[hit.url] = page = links(*children, "/private", f"#{hit.url}", wait=0.01)
            page.body += '<img src="http://10.0.0.1/inner">'
        return self.sent[hit.url]


class Faults:
    def __init__(self, fleet, postgres, web, chance):
        self.fleet, self.postgres, self.web, self.chance = fleet, postgres, web, chance
        self.schedulers = [fleet.start("scheduler") for _ in range(2)]
        self.workers = {disk: self.worker(disk) for disk in ("one", "two")}
        self.redis_wipes = 0

    def worker(self, disk):
        return self.fleet.worker(disk=disk, HARVESTER_GRACE_SECONDS="8")

    def kill_workers(self):
        for disk, worker in self.workers.items():
            worker.kill_all()
            self.workers[disk] = self.worker(disk)

    def wipe_redis(self):
        self.fleet.redis.stop(signal.SIGKILL)
        self.fleet.redis.start()
        self.redis_wipes += 1

    def kill_schedulers(self):
        for scheduler in self.schedulers:
            scheduler.kill_all()
        self.schedulers = [self.fleet.start("scheduler") for _ in range(2)]

    def crash_postgres(self):
        self.postgres.stop(signal.SIGQUIT)
        self.postgres.start()
        self.fleet.database.close()

    def freeze_workers(self):
        self._freeze(lambda: True)

    def freeze_workers_in_a_transaction(self):
        # They are stopped while they queue for the job's lock, so the first of them is frozen holding it.
        with psycopg.connect(self.postgres.url()) as connection:
            connection.execute("SELECT * FROM jobs FOR UPDATE")
            waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND application_name LIKE '%shift'"
            wait_until(lambda: self.fleet.rows(waiting))
            self._freeze(connection.rollback)

    def _freeze(self, then):
        for worker in self.workers.values():
            worker.signal_all(signal.SIGSTOP)
        then()
        stand_in = self.worker("one")
        wait_for_more(self.web, 100)
        stand_in.kill_all()
        for worker in self.workers.values():
            worker.signal_all(signal.SIGCONT)

    def double_the_messages(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HARVESTER_REDIS_URL", self.fleet.redis.url)
            for (name,) in wait_until(lambda: self.fleet.rows("SELECT name FROM shifts")):
                send_shift(make_app(), name, 2, "selective")
        spare = self.worker("two")
        wait_for_more(self.web, 300)
        spare.terminate()
        spare.wait()

    def lose_a_disk(self):
        renewed = "SELECT id FROM leases WHERE expires_at > extract(epoch FROM now()) + 3"
        busy = f"SELECT disk FROM files WHERE lease_id IN ({renewed}) AND length > 0"
        name = wait_until(lambda: self.fleet.rows(busy))[0].disk
        [disk] = [disk for disk in self.workers if (self.fleet.folder / disk / "disk-name").read_text() == name]
        self.workers[disk].kill_all()
        shutil.rmtree(self.fleet.folder / disk)
        self.workers[disk] = self.worker(disk)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", [1])
def test_no_fault_breaks_a_promise(tmp_path, open_folder, serve, seed):
    site, chance = Site(), random.Random(seed)
    web, seeds = serve(site), [f"http://{host}/{number}" for host in HOSTS for number in range(0, 40, 10)]
    with Postgres(open_folder(), free_port()) as postgres, Fleet(tmp_path, postgres.url(), lease=4) as fleet:
        faults, sealed = Faults(fleet, postgres, web, chance), {}
        # An earlier job, so that the one under test writes revisits too.
        earlier = fleet.finished(fleet.submit(web, *seeds, "--delay", DELAY, "--scope", "page"))
        options = ["--delay", DELAY, "--max-hops", 9999, "--set", "extract.favicon=false"]
        waiter = fleet.start("submit", "--wait", "--proxy", web.url, *options, *seeds)
        kinds = [
            name for name, method in vars(Faults).items() if callable(method) and name[0] != "_" and name != "worker"
        ]
        for name in chance.sample(kinds, len(kinds)):
            wait_for_more(web, chance.randint(100, 300))
            getattr(faults, name)()
            sealed |= {path: path.read_bytes() for path in fleet.archive.glob("*.gz") if path not in sealed}
        wait_for_more(web, 100)
        site.is_open = False
        assert waiter.wait(240) == 0, waiter.output

        # Each URL once per job, in whole files that have not changed, with every revisit resolving.
        with contextlib.suppress(DatabaseError):
            fleet.rows("SELECT 1")  # finds out a connection from before the crash
        fleet.wait_until_stored()
        records = archive.read(fleet.archive)
        # A file may be given up while its worker is frozen. It is kept when it comes back, beside what replaced it.
        # An answer that was in doubt is fetched again too, if a fault kept its probe from being sent.
        causes = {cause for (cause,) in fleet.rows("SELECT cause FROM superseded")}
        assert causes <= {FETCHED_AGAIN, "it may have been an outage's, and the probe could not be sent"}
        standing = archive.standing(fleet.database, records)
        archive.assert_each_once(standing, [*site.sent, *seeds])
        archive.assert_agrees(fleet.database, fleet.archive)
        assert all(path.read_bytes() == content for path, content in sealed.items())
        assert sum(record.type == "revisit" for record in standing) == earlier.objects
        assert fleet.rows("SELECT 1 FROM files WHERE state = 'lost' AND length > 0")
        wait_until(lambda: not list(tmp_path.rglob("*.open")))
        # As they came off the wire.
        responses = [record for record in archive.captures(records) if record.type == "response"]
        assert all(record.block == site.sent[record.url].wire() for record in responses)
        # The delay holds, but for one gap in each domain when the locks are lost.
        short = Counter()
        for number in range(10):
            short[number] = sum(gap < DELAY for gap in web.gaps(lambda hit: f"site{number}." in hit.host))  # noqa: B023
        assert max(short.values()) <= faults.redis_wipes
        # No private address, nothing that robots.txt forbids, and an answer for every URL that was seen.
        assert not [hit for hit in web.hits if hit.host not in HOSTS or hit.path == "/private"]
        assert dict(
            fleet.rows("SELECT url, state FROM urls WHERE job_id = 2 AND (state = 'done' OR reason != '')")
        ) == {
            **dict.fromkeys(site.sent, "done"),
            **dict.fromkeys(["http://10.0.0.1/inner", *(f"http://{host}/private" for host in HOSTS)], "refused"),
        }
        assert fleet.rows("SELECT count(*) FROM jobs") == [(2,)]
