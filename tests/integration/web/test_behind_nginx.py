"""The console, and a receiver of webhooks, behind a real HTTPS proxy."""

import contextlib
import json

import pytest
from requests.adapters import HTTPAdapter

from harvester.accounts import users
from harvester.errors import InputError
from harvester.postcrawl.notifications import webhooks
from harvester.postcrawl.qa import review
from harvester.urls.address_guard import read_network
from tests.support.console import PASSWORD, Client
from tests.support.servers.nginx import https_front

pytestmark = pytest.mark.tools

ELSEWHERE = "127.0.0.9"  # stands for a proxy on another machine, or for Docker's gateway


class FromAddress(HTTPAdapter):
    def __init__(self, address):
        self.address = address
        super().__init__()

    def init_poolmanager(self, *arguments, **options):
        super().init_poolmanager(*arguments, source_address=(self.address, 0), **options)


@pytest.fixture
def authority_file(authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    return str(tmp_path / "authority.pem")


@pytest.fixture
def behind_nginx(console_on, place, authority, authority_file, tmp_path):
    """Starts the console and its proxy, and gives a function that makes a browser at some address."""
    users.add(place.database, "ann", "admin", PASSWORD)
    with contextlib.ExitStack() as stack:

        def start(proxy_address):
            console = console_on(place.database, place.workspace.warcs)
            front = https_front(tmp_path / "nginx", authority.issue_cert("127.0.0.1"), console.url, proxy_address)
            url = f"https://127.0.0.1:{stack.enter_context(front)}"

            def browser_at(address):
                browser = stack.enter_context(Client(url))
                browser.mount("https://", FromAddress(address))
                browser.verify, browser.headers["Origin"] = authority_file, url
                return browser

            return browser_at

        yield start


def sign_in(browser, name="ann", password=PASSWORD):
    return browser.post("/sign-in", data={"name": name, "password": password})


def test_a_user_signs_in_uploads_and_downloads_through_the_proxy(behind_nginx, place, serve):
    place.apply('name = "one"\nseeds = ["http://a.test/"]\n', serve({"/": "here"}))
    place.run("one")
    browser = behind_nginx("127.0.0.1")("127.0.0.2")
    assert browser.get("/jobs").headers["Location"] == "/sign-in?then=%2Fjobs"
    assert "Secure" in sign_in(browser).headers["Set-Cookie"]

    large = 'name = "two"\nseeds = ["b.test"]\n' + "# more than nginx takes by default\n" * 40_000
    assert browser.submit("/harvests", files={"file": large}).headers["Location"] == "/harvests/two"

    token = users.new_token(place.database, users.get(place.database, "ann"), "api")[1]
    browser.headers["Authorization"] = f"Bearer {token}"
    name = browser.all_of("/jobs/1/files")[0]["name"]
    assert browser.get(f"/api/jobs/1/files/{name}").content == (place.workspace.warcs / name).read_bytes()
    assert {event["address"] for event in browser.all_of("/audit")} == {"127.0.0.2"}


@pytest.mark.parametrize(("proxy_address", "trusted"), [("127.0.0.1", ""), (ELSEWHERE, "10.0.0.0/8, 127.0.0.9/31")])
def test_a_strangers_failures_lock_out_nobody_else(behind_nginx, monkeypatch, caplog, proxy_address, trusted):
    monkeypatch.setenv("FORWARDED_ALLOW_IPS", trusted)
    browser_at = behind_nginx(proxy_address)
    stranger = browser_at("127.0.0.3")
    for number in range(30):
        stranger.headers["X-Forwarded-For"] = f"192.0.2.{number}"
        assert sign_in(stranger, f"guess{number}", "wrong").status_code == 400
    assert sign_in(stranger).status_code == 429
    assert sign_in(browser_at("127.0.0.2")).status_code == 303
    assert "FORWARDED_ALLOW_IPS" not in caplog.text


def test_a_proxy_that_is_not_trusted_is_named_in_the_log_once(behind_nginx, caplog):
    browser = behind_nginx(ELSEWHERE)("127.0.0.2")
    sign_in(browser)
    assert browser.get("/jobs").status_code == 200
    assert caplog.text.count(f"{ELSEWHERE} forwards requests but is not in FORWARDED_ALLOW_IPS") == 1


def test_a_proxy_that_is_given_by_name_is_refused(console_on, place, monkeypatch):
    monkeypatch.setenv("FORWARDED_ALLOW_IPS", "nginx")
    with pytest.raises(InputError, match="FORWARDED_ALLOW_IPS: must be addresses"):
        console_on(place.database)


def test_a_webhook_reaches_an_https_receiver_only_under_the_name_in_its_certificate(
    place, serve, authority, authority_file, tmp_path, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", authority_file)
    place.apply('name = "one"\nseeds = ["http://a.test/"]\n', serve({"/": "here"}))
    place.run("one")
    receiver = serve(lambda hit: "")
    with https_front(tmp_path / "nginx", authority.issue_cert("ingest.test"), receiver.url) as port:
        for host in ("ingest.test", "other.test"):
            webhooks.add(place.database, f"https://{host}:{port}/in?key=1")
        review.decide(place.database, None, 1, "accept", [], "", "ann")
        webhooks.Sender(place.database, [read_network("127.0.0.1")], lambda host: ["127.0.0.1"]).send_due()
    [hit] = receiver.hits
    assert hit.url == f"http://ingest.test:{port}/in?key=1"
    assert json.loads(hit.body)["type"] == "job.accepted"
    assert "other.test" in webhooks.listed(place.database)[1]["problem"]
