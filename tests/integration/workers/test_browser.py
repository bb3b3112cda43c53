from tests.support.crawling import wait_until
from tests.support.sites.browsing import scripted
from tests.support.web import Reply

HARVEST = """name = "mixed"
domains = ["plain.test", { name = "app.test", options.browser = true }]
[options]
delay = 0
proxy = "PROXY"
set.extract.scripts = false
set.browser.phone_width = 0
"""
NO_CHROMIUM = {"HARVESTER_CHROMIUM": "/no/such/program"}


def test_only_a_worker_with_chromium_takes_the_browsers_job(fleet, serve):
    page = scripted("get('http://cdn.test/api').then((text) => link('/' + text))", "<a href=/2></a>")
    web = serve(
        {"/": page, "/2": page, "/api": Reply("story", kind="text/plain", headers={"Access-Control-Allow-Origin": "*"})}
    )
    (fleet.folder / "domains").write_text("plain.test\napp.test")
    (fleet.folder / "h.toml").write_text(HARVEST.replace("PROXY", web.url))
    fleet.start("scheduler")
    lacking = fleet.worker("--channel", "selective,browser", **NO_CHROMIUM)
    useless = fleet.worker("--channel", "browser", **NO_CHROMIUM)
    fleet.json("domain", "import", "domains")
    fleet.json("harvest", "apply", "h.toml")
    jobs = {job.channel: job.id for job in map(fleet.job, (1, 2))}
    assert fleet.finished(jobs["selective"]).objects == 2
    assert useless.wait() == 2
    assert "HARVESTER_CHROMIUM" in useless.output
    assert "cannot serve the channel browser" in lacking.output
    waiting = fleet.job(jobs["browser"])
    assert waiting.state == "running"
    assert waiting.started_at is None

    fleet.worker("--channel", "browser", disk="other")
    fleet.finished(waiting.id)
    urls = [f"http://{host}.test/{name}" for host in ("plain", "app") for name in ("", "2")]
    icons = [url for url in web.pages if url.endswith("/favicon.ico")][:1]  # Chromium may or may not ask
    fleet.audit(urls := [*urls, *icons, "http://cdn.test/api", "http://app.test/story"])
    assert sorted(web.pages) == sorted(urls)
    notes = dict(fleet.rows("SELECT url, notes FROM captures"))
    assert notes["http://app.test/2"] == "sentToAMQP"
    assert notes["http://cdn.test/api"] == "receivedFromAMQP"


def test_an_empty_page_goes_to_a_browsers_worker_if_there_is_one(fleet, serve):
    shell = Reply('<div id="root"></div><script>root.innerHTML = `<img src="/${6 * 7}.png">`</script>')
    web = serve(lambda hit: shell if hit.url == "http://app.test/" else Reply("plain", kind="text/plain"))
    seeds = ("http://app.test/", "http://plain.test/")
    fleet.start("scheduler")
    fleet.worker()
    fleet.finished(first := fleet.submit(web, *seeds))
    assert fleet.json("job", "show", first)["missing"] == {"needs-browser": 1}

    fleet.worker("--channel", "browser", disk="other")
    wait_until(lambda: len(fleet.rows("SELECT name FROM nodes WHERE role = 'worker'")) == 2)
    job = fleet.finished(fleet.submit(web, *seeds))
    assert job.channel == "selective"
    assert fleet.json("job", "show", job.id)["missing"] == {}
    query = f"SELECT url, disk FROM captures JOIN files ON files.id = file_id WHERE captures.job_id = {job.id}"
    disks = dict(fleet.rows(query))
    assert disks["http://app.test/"] == disks["http://app.test/42.png"] != disks["http://plain.test/"]
