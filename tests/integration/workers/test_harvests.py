from collections import Counter

from tests.support.crawling import wait_for_more, wait_until
from tests.support.web import Reply, links, tree


def define(fleet, web, name, text, options=""):
    usual = f'delay = 0\nproxy = "{web.url}"\nset.http.contact = "us@library.test"\nset.http.retry_waits = []'
    (fleet.folder / "h.toml").write_text(f'name = "{name}"\n{text}\n[options]\n{usual}\n{options}')
    fleet.json("harvest", "apply", "h.toml")


def test_step_two_of_a_snapshot_fetches_only_what_step_one_left(fleet, serve):
    sizes = {"small.test": 3, "big.test": 30, "huge.test": 200}

    def site(hit):
        return (
            Reply(status=502)
            if hit.host not in sizes
            else links("/0")
            if hit.path == "/"
            else tree(sizes[hit.host])(hit)
        )

    web = serve(site)
    (fleet.folder / "domains").write_text("\n".join([*sizes, "dead.test"]))
    fleet.json("domain", "import", "domains")
    define(fleet, web, "one", 'kind = "snapshot"', "objects_per_domain = 10")
    define(fleet, web, "two", 'kind = "snapshot"\ncontinues = "one"\nactive = false', "objects_per_domain = 50")
    for _ in range(2):
        fleet.start("scheduler")
    fleet.worker()
    wait_until(lambda: fleet.rows("SELECT * FROM outcomes"))
    fleet.json("db", "auto-prune", "0s")
    wait_until(lambda: fleet.rows("SELECT * FROM audit WHERE text LIKE 'pruned job 1,%'"))
    first = len(web.hits)
    fleet.json("harvest", "activate", "two")
    wait_until(lambda: len(fleet.json("report")) == 2)
    assert Counter(hit.host for hit in web.hits[first:] if hit.path != "/robots.txt") == {
        "big.test": 21,
        "huge.test": 40,
    }
    assert len(web.pages) == len(set(web.pages)) == sum(row["objects"] for row in fleet.json("report"))
    assert [(run["state"], run["continues"]) for run in fleet.json("run", "list")] == [
        ("finished", None),
        ("finished", 1),
    ]


def test_a_run_is_paused_resumed_and_cancelled_with_all_its_jobs(fleet, serve):
    web = serve(tree(10**6, wait=0.05))
    for name, objects in (("a.test", 10**5), ("b.test", 10**6)):
        fleet.json("domain", "set", name, "--seed", f"http://{name}/0", "--max-objects", objects)
    define(fleet, web, "both", 'domains = ["a.test", "b.test"]')
    fleet.start("scheduler")
    fleet.worker()
    wait_until(lambda: len({hit.host for hit in web.hits}) == 2)
    assert fleet.json("run", "pause", 1)["state"] == "paused"
    wait_until(lambda: not fleet.rows("SELECT * FROM leases"))
    assert fleet.json("run", "resume", 1)["state"] == "running"
    wait_for_more(web, 6)
    fleet.json("run", "cancel", 1)
    wait_until(lambda: fleet.json("run", "show", 1)["state"] == "cancelled")
    assert [job["reason"] for job in fleet.json("run", "show", 1)["job_list"]] == ["cancelled"] * 2
    fleet.audit(web.pages)


def test_a_continuous_harvest_and_a_test_run_work_on_a_fleet(fleet, serve):
    web = serve(tree(5))
    text = (
        'kind = "continuous"\nseeds = "http://a.test/0"\n[revisit]\nbudget = 86400\n[schedule]\nevery = "3s"\nruns = 3'
    )
    fleet.start("scheduler")
    fleet.worker()
    define(fleet, web, "watch", text)
    wait_until(lambda: len(fleet.rows("SELECT * FROM outcomes")) == 3)
    assert len(web.pages) == 9
    assert len(set(web.pages)) == 5
    assert len(fleet.json("harvest", "show", "watch")["known_urls"]) == 5
    trial = fleet.json("harvest", "start", "watch", "--test", "--wait")
    assert trial["captured"] == 5
    assert fleet.json("run", "discard", trial["run"])["files"] == 2
    fleet.audit(web.pages[:9])
