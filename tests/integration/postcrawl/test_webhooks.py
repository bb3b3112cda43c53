import base64
import contextlib
import hashlib
import hmac
import itertools
import json
import time
from pathlib import Path

import pytest

from harvester.errors import InputError
from harvester.postcrawl.notifications import webhooks
from harvester.postcrawl.notifications.webhooks import Sender
from harvester.postcrawl.qa import review
from harvester.urls.address_guard import read_network
from harvester_db.admin.webhooks import make_due
from harvester_db.core.database import Database
from tests.support.crawling import command
from tests.support.web import Reply, in_turn, redirect

LOOPBACK = [read_network("127.0.0.1")]


def events(receiver, secret):
    key = base64.b64decode(secret.removeprefix("whsec_"))
    for hit in receiver.hits:
        signed = f"{hit.headers['webhook-id']}.{hit.headers['webhook-timestamp']}.".encode() + hit.body
        assert hit.headers["webhook-signature"] == f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}"
    return [json.loads(hit.body) for hit in receiver.hits]


def test_the_end_and_the_acceptance_of_a_job_are_signed_and_tried_until_they_arrive(crawl, serve):
    receiver = serve(in_turn(redirect("/elsewhere"), Reply(status=204)))
    added = command("webhook", "add", f"{receiver.url}/in?key=1", "--workspace", crawl.folder, "--json")
    secret = json.loads(added.stdout)["secret"]
    assert base64.b64decode(secret[6:]) not in (crawl.folder / "harvester.db").read_bytes()
    crawl("http://a.test/", "http://b.test/", via=serve({"/": "here"}), networks=["127.0.0.1"])
    first, again = events(receiver, secret)
    assert receiver.paths == ["/in?key=1"] * 2
    assert first == again
    assert receiver.hits[0].headers["webhook-id"] == receiver.hits[1].headers["webhook-id"]
    assert first["type"] == "job.ended"
    assert first["data"]["captured"] == 2
    assert len(first["data"]["files"]) == 2
    assert first["data"]["missing"] == {}
    for file in first["data"]["files"]:
        assert hashlib.sha256(Path(file["location"]).read_bytes()).hexdigest() == file["sha256"]

    with contextlib.closing(Database(crawl.folder / "harvester.db")) as database:
        for decision, seeds in (("reject", ["b.test"]), ("accept", []), ("accept", ["a.test"])):
            review.decide(database, None, 1, decision, seeds, "seen", "curator")
            Sender(database, LOOPBACK).send_due()
    [accepted] = events(receiver, secret)[2:]
    assert accepted["type"] == "job.accepted"
    assert accepted["data"]["by"] == "curator"
    assert accepted["data"]["rejected_seeds"] == [{"seed": "http://b.test/", "note": "seen"}]


def test_a_crawl_sends_to_a_network_that_the_environment_allows(crawl, serve, monkeypatch):
    monkeypatch.setenv("HARVESTER_ALLOW_NETWORKS", "127.0.0.1")
    command("webhook", "add", (receiver := serve({"/": ""})).url, "--workspace", crawl.folder)
    crawl("http://a.test/", via=serve({"/": "here"}))
    assert [json.loads(hit.body)["type"] for hit in receiver.hits] == ["job.ended"]


def test_a_webhook_obeys_the_guard_and_checks_certificates_and_can_be_tried_again(
    place, serve, tls_for, authority, tmp_path, monkeypatch
):
    receiver, database = serve(lambda hit: "", tls=tls_for("ingest.test")), place.database
    place.apply('name = "one"\nseeds = ["http://a.test/"]\n', serve({"/": "here"}))
    place.run("one")
    webhook, secret = webhooks.add(database, f"https://ingest.test:{receiver.port}/")
    review.decide(database, None, 1, "accept", [], "", "curator")
    monkeypatch.setattr(webhooks, "WAITS", ())

    def sent(networks):
        make_due(database, webhook)
        Sender(database, networks, lambda host: ["127.0.0.1"]).send_due()
        return webhooks.listed(database)[0]

    assert "private network" in sent([])["problem"]
    assert "certificate" in (listed := sent(LOOPBACK))["problem"]
    assert listed["given_up"] == 1
    assert receiver.hits == []
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert [sent(LOOPBACK)[key] for key in ("delivered", "given_up", "problem")] == [1, 0, None]
    assert [event["data"]["harvest"] for event in events(receiver, secret)] == ["one"]


def test_a_receiver_that_drips_or_talks_nonsense_keeps_no_other_waiting(place, serve, monkeypatch):
    def dripping(hit):
        return itertools.chain([b"HTTP/1.1 200 OK\r\nX: "], (time.sleep(0.05) or b"x" for _ in itertools.count()))

    place.apply('name = "one"\nseeds = ["http://a.test/"]\n', serve({"/": "here"}))
    place.run("one")
    for answer in (dripping, b"nonsense\r\n", ""):
        webhooks.add(place.database, serve({"/": answer}).url)
    review.decide(place.database, None, 1, "accept", [], "", "curator")
    monkeypatch.setattr(webhooks, "_TIMEOUT", 2.0)
    Sender(place.database, LOOPBACK).send_due()
    slow, odd, sound = webhooks.listed(place.database)
    assert [webhook["delivered"] for webhook in (slow, odd, sound)] == [0, 0, 1]
    assert "more than 2 s" in slow["problem"]


@pytest.mark.parametrize("url", ["ingest.test", "file:///etc/passwd", "http://user:password@ingest.test/"])
def test_only_a_plain_web_address_can_be_one(url):
    with pytest.raises(InputError):
        webhooks.add(None, url)
