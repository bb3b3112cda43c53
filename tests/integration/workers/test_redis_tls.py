"""rediss://, against a real Redis behind a TLS front that notes all that clients send through it."""

import asyncio
import contextlib
import json
import threading

import gevent
import kombu.exceptions
import pytest
from flower.utils.broker import Broker
from redis import RedisError

from harvester.engine.state.locks import SlotClaim
from harvester_workers import doctor, monitoring
from harvester_workers.app import make_app, send_shift
from harvester_workers.locks import RedisLocks
from harvester_workers.servers import Redis
from tests.support.crawling import wait_until
from tests.support.fleet import get
from tests.support.servers.ports import free_port
from tests.support.web import tree, tree_urls


class Front:
    def __init__(self, redis, context):
        self.received = bytearray()
        self._redis, self._loop = redis, asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._relay, "127.0.0.1", 0, ssl=context))
        self.url = f"rediss://:{redis.password}@127.0.0.1:{self._server.sockets[0].getsockname()[1]}/0"
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()

    def close(self):
        asyncio.run_coroutine_threadsafe(self._hang_up(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _hang_up(self):
        self._server.close()
        relays = asyncio.all_tasks() - {asyncio.current_task()}
        for relay in relays:
            relay.cancel()
        await asyncio.gather(*relays, return_exceptions=True)

    async def _relay(self, from_client, to_client):
        async def copy(reader, writer, notes):
            try:
                while data := await reader.read(65536):
                    notes += data
                    writer.write(data)
            finally:
                writer.transport.abort()

        with contextlib.suppress(asyncio.CancelledError):
            from_redis, to_redis = await asyncio.open_connection("127.0.0.1", self._redis.port)
            both_ways = (copy(from_client, to_redis, self.received), copy(from_redis, to_client, bytearray()))
            await asyncio.gather(*both_ways, return_exceptions=True)


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis"), free_port()) as server:
        yield server


@pytest.fixture
def trusting(authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    return f"?ssl_ca_certs={tmp_path / 'authority.pem'}"


def by_celery(url):
    with make_app() as app, contextlib.suppress(kombu.exceptions.OperationalError):
        send_shift(app, "name", 1, "selective")


def by_flower(url):
    with make_app() as app, app.connection() as connection, contextlib.suppress(RedisError):
        broker = Broker(connection.as_uri(include_password=True), broker_use_ssl=app.conf.broker_use_ssl)
        asyncio.run(broker.queues(["selective"]))


def by_the_locks(url):
    with contextlib.closing(RedisLocks(url, 5)) as locks:
        gevent.spawn(locks.acquire, SlotClaim(job_id=1, lock="a.test", slots=1, address=None, address_slots=1)).get()


def by_the_health_check(url):
    monitoring.redis_problem()


@pytest.mark.parametrize("use", [by_celery, by_flower, by_the_locks, by_the_health_check])
@pytest.mark.parametrize(
    ("name", "options", "gets_password"),
    [
        ("127.0.0.1", "", False),
        ("127.0.0.1", "?socket_timeout=5", False),
        ("other.test", "{trusting}", False),
        ("127.0.0.1", "{trusting}", True),
        ("other.test", "?ssl_cert_reqs=none", True),
    ],
)
def test_only_a_trusted_server_gets_the_password(
    redis, tls_for, trusting, monkeypatch, use, name, options, gets_password
):
    with contextlib.closing(Front(redis, tls_for(name))) as front:
        url = front.url + options.format(trusting=trusting)
        monkeypatch.setenv("HARVESTER_REDIS_URL", url)
        use(url)
    assert (redis.password.encode() in front.received) == gets_password


@pytest.mark.parametrize(
    ("options", "verdict", "said"),
    [("", "problem", "ssl_ca_certs"), ("?ssl_cert_reqs=none", "note", "not checked"), ("{trusting}", "ok", "version")],
)
def test_the_doctor_says_whether_the_certificate_is_trusted(
    redis, tls_for, trusting, monkeypatch, options, verdict, said
):
    with contextlib.closing(Front(redis, tls_for("127.0.0.1"))) as front:
        monkeypatch.setenv("HARVESTER_REDIS_URL", front.url + options.format(trusting=trusting))
        finding = next(finding for finding in doctor.examine() if finding.subject == "redis")
    assert finding.verdict == verdict
    assert said in finding.text


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("redis://127.0.0.1", (None, None, "127.0.0.1", None, "0")),
        ("rediss://ann:a%40b%2F@[::1]:7000/3?socket_timeout=5", ("ann", "a@b/", "::1", 7000, "3")),
        ("redis://127.0.0.1:7000?password=a%25b&db=2", (None, "a%b", "127.0.0.1", 7000, "2")),
    ],
)
def test_celery_is_given_the_same_server_login_and_database_as_the_locks(monkeypatch, url, expected):
    monkeypatch.setenv("HARVESTER_REDIS_URL", url)
    with make_app() as app, app.connection() as lazy:
        assert (lazy.userid, lazy.password, lazy.hostname, lazy.port, lazy.virtual_host) == expected


def test_a_fleet_works_over_tls(fleet, serve, tls_for, trusting):
    front = fleet.enter_context(contextlib.closing(Front(fleet.redis, tls_for("127.0.0.1"))))
    fleet.env["HARVESTER_REDIS_URL"] = front.url + trusting
    fleet.start("flower", "--port", port := free_port())
    fleet.start("scheduler")
    fleet.worker()
    fleet.finished(fleet.submit(serve(tree(3)), "http://a.test/0"))
    fleet.audit(tree_urls(["a.test"], 3))
    wait_until(lambda: json.loads(get(f"http://127.0.0.1:{port}/api/workers?status=1")[1] or "{}"))
    assert get(f"http://127.0.0.1:{port}/api/queues/length")[0] == 200
