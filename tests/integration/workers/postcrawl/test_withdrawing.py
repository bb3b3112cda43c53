from harvester.access.openings import audience_at
from harvester.postcrawl.qa import replay_report
from harvester_db.postcrawl import replay_checks
from tests.support.unpacking import holds
from tests.support.web import links, redirect

SITE = {
    "http://old.test/": redirect("http://a.test/"),
    "http://a.test/": links("letter", text="the front page"),
    "http://a.test/letter": "a private letter",
    "http://b.test/": "a parked domain",
}


def test_a_fleet_obeys_withdrawals_rejections_and_openings(fleet, serve):
    seeds = ["http://old.test/", "http://b.test/"]
    definition = f'name = "news"\nseeds = {seeds}\nactive = false\n[options]\ndelay = 0\nproxy = "{serve(SITE).url}"\n'
    (fleet.folder / "news.toml").write_text(definition)
    fleet.start("scheduler")
    fleet.worker()
    fleet.json("harvest", "apply", "news.toml")
    fleet.json("harvest", "start", "news", "--wait")
    fleet.wait_until_stored()
    played = {"url": "http://a.test/", "is_seed": True, "is_blank": False, "trouble": None, "share": 1, "failed": []}
    replay_checks.store(fleet.database, 1, [(played, b"a picture")], [], 0)

    def exported(name):
        fleet.json("export", "wacz", 1, "--to", name)
        data = (fleet.folder / name).read_bytes()
        return [holds(data, text) for text in ("the front page", "a private letter", "a parked domain")]

    assert fleet.json("access", "withdraw", "a.test/letter", "--reason", "asked")["captures"] == 1
    fleet.json("qa", "reject", 1, "b.test")
    assert exported("first.wacz") == [True, False, False]
    assert replay_report.of_job(fleet.database, 1)["pages"][0]["screenshot"] is None
    fleet.json("access", "lift", 1)
    fleet.json("qa", "reject", 1, "old.test")
    fleet.json("qa", "accept", 1, "b.test")
    assert exported("second.wacz") == [False, False, True]

    for _ in range(2):
        fleet.json("access", "open", "news", "--network", "192.0.2.0/24")
    assert (audience_at(fleet.database, "192.0.2.7").harvest_ids, audience_at(fleet.database, "::1")) == ({1}, None)
    assert fleet.json("access", "close", "news") == []
