"""Which jobs get a browser, and on which channel. Nothing is rendered."""

import socket

import pytest

from harvester.errors import InputError
from harvester.local.service import Service
from harvester.planning.domains import registry
from harvester.planning.harvests import firing, harvest_file, store
from harvester.planning.jobs import lifecycle
from harvester.seeds import Seed
from harvester.system.vault import Vault
from harvester.template import load
from harvester.urls.address_guard import read_network
from harvester_db.planning import jobs, runs
from tests.support.crawling import no_such_name

DOMAINS = """domains = [
    "a.test",
    { name = "b.test", options.browser = false },
    { name = "c.test", channel = "own", options.set.browser.hops = "" },
]
"""
BROKER = "amqp://ann:s3cret@127.0.0.2:{}/"


def fired(place, harvest):
    return runs.jobs_of(place.database, firing.start(place.database, harvest))


@pytest.mark.parametrize(("named", "channels"), [("", ["browser", "selective"]), ('channel = "x"\n', ["x", "x"])])
def test_the_more_specific_setting_wins(place, named, channels):
    registry.import_bytes(place.database, b"a.test\nb.test\nc.test", "list", None)
    harvest = place.apply(f'name = "h"\n{named}{DOMAINS}', options='browser = true\nset.browser.hops = "L?"')
    found = {}
    for job in fired(place, harvest):
        plan = jobs.plan(place.database, job.id)
        browser = load.from_stored(plan.template).browser
        found[plan.seeds[0].url[7]] = (job.channel, browser.enabled, browser.hops, job.max_shifts == 1)
    assert found == {
        "a": (channels[0], True, "L?", False),
        "b": (channels[1], False, "L?", False),
        "c": ("own", True, "", False),
    }


@pytest.mark.parametrize(("options", "enabled"), [("", False), ('browser = "auto"', "auto"), ("browser = true", True)])
def test_a_snapshot_renders_only_if_asked(place, options, enabled):
    registry.import_bytes(place.database, b"a.test", "list", None)
    [job] = fired(place, place.apply('name = "all"\nkind = "snapshot"', options=options))
    assert load.from_stored(jobs.template(place.database, job.id)).browser.enabled == enabled


@pytest.mark.parametrize(
    ("settings", "is_shared"),
    [
        ({"browser.enabled": True}, True),
        ({"limits.objects": 5}, True),
        ({"browser.enabled": True, "limits.objects": 5}, False),
        ({"browser.enabled": True, "browser.umbra": "amqp://host/"}, False),
    ],
)
def test_which_jobs_can_be_rendered_by_several_shifts(settings, is_shared):
    assert (lifecycle.max_shifts(load.load(None, settings)) > 1) == is_shared


@pytest.mark.parametrize(
    ("settings", "named", "channel"),
    [
        ({}, None, "selective"),
        ({"browser.enabled": True}, None, "browser"),
        ({"browser.enabled": True}, "selective", "selective"),
        ({"sites": [{"prefixes": "a.test", "set": {"browser": {"enabled": True}}}]}, None, "browser"),
        ({"browser.enabled": True, "browser.umbra": "amqp://host/"}, None, "selective"),
    ],
)
def test_the_channel_of_a_submitted_job(place, settings, named, channel):
    store.submit(place.database, load.load(None, settings), [Seed("http://a.test/", False)], named, 0)
    firing.fire_due(place.database)
    assert jobs.get(place.database, 1).channel == channel


def test_a_brokers_password_is_sealed_and_its_address_is_guarded(place, serve):
    with socket.create_server(("127.0.0.2", 0)) as listener:
        url = BROKER.format(listener.getsockname()[1])
        options = f'browser = true\nset.browser.umbra = "{url}"'
        harvest = place.apply('name = "h"\nseeds = ["a.test"]', serve({"/": "<p>"}), options)
        [job] = fired(place, harvest)
        plan = jobs.plan(place.database, job.id)
        assert "s3cret" not in f"{harvest} {plan} {harvest_file.as_toml(place.database, harvest)}"
        assert Vault(False).open_secrets(plan.secrets) == {"browser.umbra": url}

        service = Service(place.workspace, [read_network("127.0.0.1/32")], no_such_name)
        service.run(lambda: jobs.get(place.database, job.id).state == "paused", fires=False)
        assert "private network that is not allowed" in jobs.get(place.database, job.id).reason
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    with pytest.raises(InputError, match="only for the whole harvest") as refusal:
        place.apply(f'name = "h"\ndomains = [{{ name = "a.test", options.set.browser.umbra = "{url}" }}]')
    assert "s3cret" not in str(refusal.value)
