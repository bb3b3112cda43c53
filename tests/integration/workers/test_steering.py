from tests.support.crawling import wait_for_more, wait_until
from tests.support.web import links, prose

HOSTS = ["a.test", "b.test", "c.test", "d.test"]


def site(hit):
    """Each item leads to one more piece of junk, so some are found only after the removal."""
    if hit.path == "/":
        return links(*(f"/{kind}/{number}" for number in range(40) for kind in ("item", "junk")))
    return links(hit.path.replace("/item/", "/junk/late"), text=prose(hit.url))


def test_a_pattern_is_removed_from_a_running_job_and_put_back(fleet, serve):
    web = serve(site)
    fleet.start("scheduler")
    fleet.worker()
    fleet.worker(disk="other")
    job = fleet.submit(web, *(f"http://{host}/" for host in HOSTS), "--delay", 1)
    wait_for_more(web, 12)

    assert fleet.json("frontier", "remove", ".*/junk/.*", "--job", job, "--apply")["urls"] > 40
    wait_for_more(web, 12)
    heard = len(web.hits)
    wait_for_more(web, 12)
    assert not [hit.url for hit in web.hits[heard:] if "junk" in hit.path]
    shown = fleet.json("frontier", "show", job)
    # What a shift found just before it heard stays queued, and is removed when its turn comes.
    assert {row["shape"] for row in shown["shapes"] if row["queued"] > 2} == {f"{host}/item/*" for host in HOSTS}

    assert fleet.json("frontier", "undo")["urls"] >= sum(row["removed"] for row in shown["domains"])
    wait_until(lambda: any("junk" in hit.path for hit in web.hits[heard:]))
    fleet.json("frontier", "add", job, "http://e.test/junk/0")
    fleet.json("job", "set", job, "politeness.delay=0")
    assert fleet.finished(job).reason == "completed"
    paths = ["/", *(f"/{kind}{number}" for kind in ("item/", "junk/", "junk/late") for number in range(40))]
    fleet.audit(["http://e.test/junk/0", *(f"http://{host}{path}" for host in HOSTS for path in paths)])
    assert [text.split()[0] for [text] in fleet.rows("SELECT text FROM edits ORDER BY id")] == [
        *("removal", "undid", "added", "set")
    ]
