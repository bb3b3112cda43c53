import json

from tests.support.crawling import wait_for_more, wait_until
from tests.support.sites.streams import HLS, playlist
from tests.support.web import Reply, links, prose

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


def test_of_two_streams_the_one_that_fits_is_fetched_in_order_and_a_patch_fetches_the_other(fleet, serve):
    names = {film: [f"http://cdn.test/{film}/{number}.ts" for number in range(10)] for film in "ab"}
    site = {f"/{film}.m3u8": Reply(playlist(names[film], 0.1), kind=HLS) for film in "ab"}
    site |= {url: Reply(url, kind="video/mp2t") for url in names["a"] + names["b"]}
    web = serve(site | {"/": '<video src="/a.m3u8"></video><video src="/b.m3u8"></video>'})
    fleet.start("scheduler")
    fleet.worker()
    job = fleet.submit(web, "http://a.test/", "--set", "quota.domain.objects=15")
    wait_until(lambda: fleet.job(job).closed)
    fleet.wait_until_stored()
    assert [url for url in web.pages if url.endswith(".ts")] == names["a"]
    assert "0 of 10 segments" in fleet.json("explain", "http://a.test/b.m3u8")[0]["why"]
    fleet.json("qa", "patch", job, "--wait")
    assert [url for url in web.pages if url.endswith(".ts")] == names["a"] + names["b"]
    [seed] = fleet.json("qa", "show", job)["seeds"]
    assert (seed["captured_segments"], seed["segments"]) == (20, 20)
