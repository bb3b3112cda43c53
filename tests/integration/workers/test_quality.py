import json

from tests.support.crawling import wait_for_more, wait_until
from tests.support.web import links, prose

PAGES = [f"/{number}" for number in range(60)]


def test_a_complaint_reaches_every_worker_and_the_job_is_patched_and_handed_over(fleet, serve):
    def site(hit):
        if hit.path == "/":
            return links(*PAGES, text="<img src=logo.png>")
        return b"" if hit.path == "/logo.png" and is_ill else prose(hit.url)

    is_ill, web, receiver = True, serve(site), serve(lambda hit: "")
    fleet.json("webhook", "add", receiver.url)
    fleet.start("scheduler")
    fleet.worker()
    fleet.worker(disk="other")
    jobs = [
        fleet.submit(web, f"http://{host}.shop.test/", "--delay", 0.3, "--set", "politeness.per=host") for host in "ab"
    ]
    wait_until(lambda: len({hit.host for hit in web.hits}) == 2)

    fleet.json("domain", "slow", "shop.test", "--delay", 0.6, "--reason", "case 12")
    wait_for_more(web, 5)
    slowed = len(web.hits)
    wait_for_more(web, 4)
    assert min(web.gaps()[slowed:]) >= 0.6
    fleet.json("domain", "block", "shop.test", "--reason", "case 12")
    assert [fleet.finished(job).reason for job in jobs] == ["completed"] * 2
    assert len(web.hits) < 100
    report = fleet.json("domain", "report", "shop.test")
    assert [entry["job"] for entry in report["jobs"]] == jobs
    assert [restraint["standing"] for restraint in report["restraints"]] == [False, True]

    # A job that goes on before its end is told is announced only once, at its second end.
    wait_until(lambda: len(receiver.hits) == 2)
    assert sum(fleet.json("domain", "release", "shop.test")["urls"].values()) > 20
    fleet.json("job", "retry", jobs[0], "--set", "politeness.delay=0")
    wait_until(lambda: len(receiver.hits) == 3)
    is_ill = False
    patch = fleet.json("qa", "patch", jobs[0], "--wait")
    assert patch["before"]["failed_embeds"] == 1
    assert patch["after"]["failed_embeds"] == 0
    assert patch["after"]["captured"] == 62
    assert fleet.json("qa", "accept", jobs[0])["state"] == "accepted"
    wait_until(lambda: len(receiver.hits) == 5)
    assert len(json.loads(receiver.hits[-1].body)["data"]["files"]) >= 5
