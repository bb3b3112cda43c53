import pytest

from harvester import InputError
from harvester.cli.support.hints import hinted
from harvester.local.crawl import CrawlRequest, prepared
from harvester.seeds import from_arguments
from tests.support.archive import assert_each_once
from tests.support.crawling import command
from tests.support.web import Reply, links, tree, tree_urls

ENDLESS = tree(10**6)


def stop_reasons(crawl):
    return {line.split()[2]: line.split()[4] for line in crawl.report("domains-report.txt")[1:]}


@pytest.mark.parametrize("connections", [1, 8])
def test_a_domain_quota_is_met_exactly_and_announced(crawl, serve, caplog, connections):
    web = serve(lambda hit: (ENDLESS if hit.host.endswith("big.test") else tree(13))(hit))
    settings = {"quota.domain.objects": 13, "politeness.connections_per_domain": connections}
    summary = crawl("http://a.big.test/0", "http://b.big.test/0", "http://small.test/0", via=web, settings=settings)
    assert len(web.pages) == summary.captured == 26
    assert stop_reasons(crawl) == {"big.test": "object-limit", "small.test": "completed"}
    assert "big.test has reached its quota" in caplog.text


def test_the_response_that_crosses_a_byte_quota_is_kept_whole(crawl, serve):
    site = {"/": links("/1", "/2", "/3"), **{f"/{n}": Reply(bytes(6000), kind="image/png") for n in (1, 2, 3)}}
    summary = crawl("http://a.test/", via=serve(site), settings={"quota.domain.bytes": "10kB"})
    assert summary.captured == 3
    assert summary.stopped_domains == {"a.test": "byte-limit"}


def test_a_quota_can_count_successes_only(crawl, serve):
    site = {"/": links("/x", "/y", "/a", "/z", "/b"), "/a": "", "/b": ""}
    crawl("http://a.test/", via=(web := serve(site)), settings={"quota.domain.ok_objects": 2})
    assert web.paths == ["/", "/x", "/y", "/a"]


@pytest.mark.parametrize(("unit", "captured"), [("host", 6), ("server", 9)])
def test_hosts_and_servers_have_quotas_of_their_own(crawl, serve, unit, captured):
    seeds = ("http://x.a.test/0", "http://x.a.test:81/0", "http://y.a.test/0")
    summary = crawl(*seeds, via=serve(ENDLESS), settings={f"quota.{unit}.objects": 3})
    assert summary.captured == captured
    assert crawl.logged("y.a.test/4")[1::10] == ["-5003", f"{unit}-object-limit"]


def test_embeds_can_count_against_the_site_that_uses_them(crawl, serve):
    front = "".join(f'<img src="http://cdn.test/{n}">' for n in range(9))
    crawl("http://a.test/", via=serve({"/": front}), settings={"frontier.queue_by": "seed", "quota.domain.objects": 4})
    assert len(crawl.captured) == 4
    assert stop_reasons(crawl) == {"a.test": "object-limit"}


@pytest.mark.parametrize("workers", [1, 3])
def test_a_limit_on_the_jobs_objects_is_met_exactly(crawl, serve, workers):
    seeds = [f"http://site{n}.test/0" for n in range(70)]
    summary = crawl(*seeds, via=(web := serve(ENDLESS)), settings={"limits.objects": 333}, workers=workers)
    assert summary.finished is True
    assert summary.reason == "object-limit"
    assert summary.captured == 333
    assert len(web.pages) == 333
    assert set(stop_reasons(crawl).values()) == {"job-object-limit"}


def test_a_limit_on_the_jobs_bytes_is_passed_by_one_response_at_most(crawl, serve):
    summary = crawl("http://a.test/0", via=serve(ENDLESS), settings={"limits.bytes": "20kB"})
    assert summary.reason == "byte-limit"
    assert 20_000 <= summary.bytes < 20_400


@pytest.mark.parametrize("delay", [0, 3000])
def test_a_time_limit_ends_the_job(crawl, serve, delay):
    summary = crawl("http://a.test/0", via=serve(ENDLESS), settings={"limits.time": 0.7, "politeness.delay": delay})
    assert summary.finished is True
    assert summary.reason == "time-limit"
    assert summary.seconds >= 0.7


def test_a_stalled_job_pauses_says_why_and_resumes(crawl, serve):
    web = serve(lambda hit: b"")
    settings = {"limits.stall": 0.5, "http.retry_waits": [0.1] * 500}
    summary = crawl("http://a.test/0", via=web, settings=settings)
    assert not summary.finished
    assert "stalled" in summary.reason
    assert "hung up" in summary.reason
    web.site = tree(5)
    assert crawl("http://a.test/0", via=web).captured == 5


def test_polite_waits_are_no_stall(crawl, serve):
    assert crawl(
        "http://a.test/0", via=serve(tree(1)), settings={"limits.stall": 0.6, "politeness.delay": 1.2}
    ).finished


def interrupted_once(holds):
    done = []

    def watch(job):
        if not done and holds(job):
            done.append(job)
            raise KeyboardInterrupt

    return watch


def test_a_resumed_job_takes_new_limits_and_refuses_other_changes(crawl, serve):
    pages = tree(9)
    web = serve(lambda hit: Reply(status=503, headers={"Retry-After": "3"}) if hit.host == "b.test" else pages(hit))
    seeds = ("http://a.test/0", "http://b.test/0")
    first = crawl(
        *seeds, via=web, settings={"quota.domain.objects": 4}, watch=interrupted_once(lambda job: job.objects == 4)
    )
    assert not first.finished
    with pytest.raises(InputError, match=r"differs in scope\.kind"):
        crawl(*seeds, via=web, settings={"scope.kind": "page"})
    with pytest.raises(InputError, match="differs in the seeds") as refused:
        crawl(seeds[0], via=web)
    assert "--fresh" in hinted(refused.value)
    web.site = pages
    second = crawl(settings={"quota.domain.objects": 100})
    assert second.job == first.job
    assert second.finished is True
    assert_each_once(crawl.records, tree_urls(["a.test", "b.test"], 9))


def test_the_same_command_does_not_undo_what_an_operator_has_set(crawl, serve):
    web = serve(tree(10**6, wait=0.01))
    own = {"http.proxy": web.url, "politeness.delay": 0.01, "limits.objects": 900, "limits.min_free_disk": 0}

    def resumed(seeds, settings):
        with prepared(CrawlRequest(crawl.folder, from_arguments(seeds).seeds, settings=settings)) as job:
            return job.config.template.politeness.delay, job.changed, job.kept

    resumed(seeds := ["http://a.test/0"], own)
    slower = ("politeness.delay=5s", "politeness.domains.cdn.a.test.delay=9")
    assert command("job", "set", 1, *slower, "--workspace", crawl.folder).returncode == 0
    for _ in range(2):
        delay, changed, kept = resumed(seeds, own)
        assert delay == 5
        assert changed == []
        assert kept[0] == "politeness.delay = 5.0"
        assert "politeness.domains.cdn.a.test.delay = 9.0" in kept
    del own["limits.objects"]
    assert resumed(seeds, own)[:2] == (5, ['limits.objects from 900 to "unlimited"'])
    assert resumed(seeds, own | {"politeness.delay": 2})[0] == 2
    assert resumed([], {"http.proxy": web.url, "politeness.delay": 0})[0] == 0
    assert resumed(seeds, own | {"politeness.delay": 2})[0] == 2


def test_fresh_leaves_an_unfinished_job_with_its_files_and_reports(crawl, serve):
    web = serve(tree(10**6, wait=0.01))
    first = crawl("http://a.test/0", via=web, watch=interrupted_once(lambda job: job.objects))
    second = crawl("http://b.test/0", via=web, settings={"scope.kind": "page"}, fresh=True)
    assert second.job == 2
    assert second.captured == 1
    assert first.files[0].exists()
    assert "status: finished: abandoned" in (first.reports / "crawl-report.txt").read_text()
