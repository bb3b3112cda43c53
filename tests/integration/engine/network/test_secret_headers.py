"""Where a template's headers, a page's Authorization and the Referer go."""

import contextlib
import json

import pytest
import sqlalchemy as sa

from harvester.errors import InputError
from harvester.planning.harvests import firing, harvest_file, store
from harvester.planning.jobs import lifecycle, steering
from harvester.planning.templates import Store
from harvester.postcrawl.qa import patches
from harvester.seeds import Seed
from harvester.system.vault import Vault
from harvester.template import headers, load
from harvester_db.core import tables
from harvester_db.core.database import Database
from harvester_db.planning import jobs
from tests.integration.engine.network.test_logins import assert_nowhere
from tests.support.sites.browsing import BRISK, scripted
from tests.support.web import Reply, links, redirect, tree

SEED = "http://a.test/"
KEY = {"http.headers.X-Key": "s3cret"}


def embeds(*urls):
    return "".join(f'<img src="{url}">' for url in urls)


def sent(web, name):
    return {hit.host: hit.headers[name] for hit in web.hits if name in hit.headers}


def put_in_clear(database, table, key="http.headers.X-Key"):
    """Leave the table's one row as the first release wrote it."""
    with database.write() as connection:
        template = headers.restored(connection.scalar(sa.select(table.c.template)), {key: "s3cret"})
        connection.execute(table.update().values(template=template, secrets={}))


def test_secret_headers_go_to_the_jobs_own_sites_and_into_no_file(crawl, serve, monkeypatch):
    monkeypatch.setenv("HARVESTER_LOGIN_MEDIA", "s3cret-media")
    others = [f"http://{host}/i" for host in ("img.a.test", "a.test:81", "cdn.test", "media.test", "a.test.evil.test")]
    web = serve({SEED: embeds(*others), "http://b.test/": redirect("http://new.test/")})
    sites = [
        {"prefixes": ["media.test"], "set": {"http": {"headers": {"X-Media": "${HARVESTER_LOGIN_MEDIA}"}}}},
        {"patterns": [".*/i"], "set": {"http": {"headers": {"X-Image": "s3cret-image"}}}},
        {"prefixes": ["http://(test,"], "set": {"http": {"headers": {"X-Wide": "s3cret-wide"}}}},
    ]
    crawl(SEED, "http://b.test/", via=web, settings=KEY | {"http.headers.Accept-Language": "da", "sites": sites})
    own = {"a.test", "img.a.test", "b.test"}
    assert sent(web, "x-key") == dict.fromkeys(own, "s3cret")
    assert sent(web, "x-media") == {"media.test": "s3cret-media"}
    assert sent(web, "x-image").keys() == {"img.a.test"}
    assert sent(web, "x-wide").keys() == own
    assert sent(web, "accept-language").keys() == {hit.host for hit in web.hits} > {"new.test", "cdn.test"}
    assert_nowhere(crawl.folder, "s3cret")


def test_a_site_that_was_given_with_https_gets_no_header_in_clear(crawl, serve, tls_for, trusted):
    web = serve({"https://a.test/": links("http://a.test/plain")}, tunnel_tls=tls_for("a.test"))
    crawl("https://a.test/", via=web, settings=KEY)
    assert {(hit.url[:5], "x-key" in hit.headers) for hit in web.hits} == {("https", True), ("http:", False)}


def test_the_probes_of_our_own_network_carry_no_secret(crawl, serve, clock):
    web = serve(lambda hit: "page" if hit.host == "a.test" else b"")
    dead = [f"http://dead{number}.test/" for number in range(30)]
    crawl(SEED, *dead, via=web, settings=KEY | {"politeness.connections": 1})
    probes = [hit for hit in web.hits if hit.is_probe and hit.path == "/robots.txt"]
    assert probes
    assert not [hit for hit in probes if "x-key" in hit.headers]


@pytest.mark.parametrize("is_released", [False, True])
def test_a_job_keeps_its_header_through_changes_and_resumes_without_its_template(crawl, serve, is_released):
    web = serve(tree(6))
    crawl(f"{SEED}0", via=web, settings=KEY | {"limits.objects": 2})
    with contextlib.closing(Database(crawl.folder / "harvester.db")) as database:
        if is_released:
            put_in_clear(database, tables.jobs)
        lifecycle.run_again(database, jobs.get(database, 1), {"limits.objects": 4})
        steering.change_settings(database, 1, {"limits.objects": 100})
        with pytest.raises(InputError, match="X-Key: only limits"):
            steering.change_settings(database, 1, {"http.headers.X-Key": "other"})
    crawl(via=web)
    assert [hit.headers["x-key"] for hit in web.hits if hit.path != "/robots.txt"] == ["s3cret"] * 6
    assert_nowhere(crawl.summary.reports, "s3cret")
    assert_nowhere(crawl.folder / "warcs", "s3cret")


def test_a_harvests_headers_are_sent_and_not_stored_in_clear(place, serve):
    web = serve({})
    (place.folder / "domains.txt").write_text("b.test")
    place.cli("domain", "import", "domains.txt")
    member = '{name = "b.test", options.set.http.headers.X-Member = "s3cret-3"}'
    text = f'name = "h"\nseeds = ["{SEED}"]\ndomains = [{member}]\ntemplate.http.headers.X-Own = "s3cret-1"\n'
    harvest = place.apply(text, web, 'set.http.headers.X-Option = "s3cret-2"\n')
    place.run("h")
    assert sent(web, "x-own") == {"a.test": "s3cret-1", "b.test": "s3cret-1"}
    assert sent(web, "x-option") == {"a.test": "s3cret-2", "b.test": "s3cret-2"}
    assert sent(web, "x-member") == {"b.test": "s3cret-3"}
    assert_nowhere(place.folder, "s3cret")
    with pytest.raises(InputError, match="write the value itself"):
        place.apply_whole(harvest_file.as_toml(place.database, harvest))


def test_a_job_whose_variable_is_not_set_is_paused_with_the_cause(place, serve):
    web = serve({})
    place.apply(f'name = "h"\nseeds = ["{SEED}"]\n', web, 'set.http.headers.X-Key = "${HARVESTER_LOGIN_UNSET}"\n')
    firing.start(place.database, store.named(place.database, "h"))
    place.serve(lambda: jobs.get(place.database, 1).reason)
    assert "HARVESTER_LOGIN_UNSET" in jobs.get(place.database, 1).reason
    assert not web.hits


def test_what_the_release_stored_in_clear_still_makes_jobs_where_there_is_no_key(database, monkeypatch):
    monkeypatch.setenv("HARVESTER_SECRET_KEY", "a key for a moment")
    Store(database).save("ours", b"http.headers.X-Key = 's3cret'", "ours", None, is_new=True)
    store.submit(database, load.load(None, KEY), [Seed(SEED, False)], None, 0)
    put_in_clear(database, tables.templates)
    put_in_clear(database, tables.harvests)
    monkeypatch.delenv("HARVESTER_SECRET_KEY")
    store.apply(database, harvest_file.read(database, f"name='h'\nseeds=['{SEED}']\ntemplate='ours'", "h", None))
    store.submit(database, Store(database).find("ours"), [Seed(SEED, False)], None, 0)
    firing.fire_due(database)
    assert "s3cret" in json.dumps(jobs.template(database, 1))
    for plan in (jobs.plan(database, 2), jobs.plan(database, 3)):
        # A workspace makes a key of its own.
        assert "s3cret" in str(plan.template if database.is_remote else Vault(False).open_secrets(plan.secrets))
        assert ("s3cret" in str(plan.template)) == database.is_remote
    assert Store(database).download("ours").is_secret


def test_a_patch_is_sent_with_the_header(place, serve):
    web = serve({"/": links("/gone"), "/gone": Reply(status=403)})
    place.apply(f'name = "h"\nseeds = ["{SEED}"]\n', web, 'set.http.headers.X-Key = "s3cret"\n')
    place.run("h")
    with pytest.raises(InputError, match="another proxy"):
        patches.start(place.database, 1, patches.Wanted(settings={"http.proxy": "http://p.test:1"}), "ann")
    patch_id, _ = patches.start(place.database, 1, patches.Wanted(urls=[f"{SEED}gone"]), "ann")
    web.hits.clear()
    place.serve(lambda: jobs.get(place.database, patch_id).reason)
    assert sent(web, "x-key") == {"a.test": "s3cret"}


def test_another_origin_is_told_only_the_origin(crawl, serve, tls_for):
    page = "https://a.test/inbox?token=t"
    found = ["https://a.test/own", "https://img.a.test/sub", "https://a.test:8443/port", "http://b.test/clear"]
    web = serve(
        {page: embeds(*found, "/away"), "/away": redirect("https://b.test/there")}, tunnel_tls=tls_for("a.test")
    )
    crawl(page, via=web)
    referers = {hit.path: hit.headers["referer"] for hit in web.hits if "referer" in hit.headers}
    assert referers == {"/own": page, "/away": page} | dict.fromkeys(["/sub", "/port", "/there"], "https://a.test/")


def test_a_rendered_page_gives_away_no_secret(crawl, serve, tls_for, trusted):
    page = "https://a.test/inbox?token=t"
    script = """const secret = {headers: {Authorization: 'Bearer ' + 's3c' + 'ret'}, referrerPolicy: 'unsafe-url'};
        for (const host of ['a.test', 'false.a.test', 'cdn.test']) get(`https://${host}/api`, secret).catch(() => 0);"""
    open_to_all = Reply(headers={"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "authorization"})
    web = serve({page: scripted(script), "/api": open_to_all}, tunnel_tls=tls_for("a.test", "cdn.test"))
    crawl(page, via=web, settings=BRISK | KEY)
    assert sent(web, "authorization") == {"a.test": "Bearer s3cret"}
    assert sent(web, "x-key") == {"a.test": "s3cret"}
    referers = {hit.host: hit.headers["referer"] for hit in web.hits if hit.path == "/api"}
    assert referers == {"a.test": page, "false.a.test": "https://a.test/", "cdn.test": "https://a.test/"}
    assert_nowhere(crawl.folder, "s3cret")
