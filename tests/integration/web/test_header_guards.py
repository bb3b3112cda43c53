"""No curator can read a stored secret header, in a page or on a server of their own."""

import pytest

from harvester.errors import InputError
from harvester.planning import uploads
from harvester.planning.domains import registry
from harvester.planning.templates import Store
from harvester_db.core import tables
from tests.integration.engine.network.test_secret_headers import put_in_clear
from tests.integration.web.test_routes import apply_as_operator, store_as_operator
from tests.support.samples.heritrix import obj, order

OURS = "seeds = ['https://a.test/']\nscope.kind = 'host'\nhttp.headers.X-Key = 's3cret'\n"
BOUND = "sites = {prefixes = 'a.test', set.http.headers.X-Key = 's3cret'}\n"
THEIRS = "https://theirs.test/"
REFUSAL = "stored secret header"


def harvest(seed, template="ours", name="h"):
    return f"name = '{name}'\nseeds = ['{seed}']\ntemplate = '{template}'\n"


def site_with(value):
    return [{"prefixes": "theirs.test", "set": {"http": {"headers": {"X-Key": value}}}}]


@pytest.mark.parametrize("value", ["s3cret", "${HARVESTER_LOGIN_KEY}"])
def test_a_curator_cannot_seed_a_server_of_their_own(console, value):
    curator = console.client("curator")
    store_as_operator(console.database, "ours", OURS.replace("s3cret", value))
    apply_as_operator(console.database, harvest("https://b.test/"))
    curator.ask("POST /harvests/h/runs", {})
    curator.ask("POST /domains", "theirs.test")
    for seed in (THEIRS, "http://b.test/", "https://b.test:8443/"):
        for line, body in [
            ("POST /harvests", harvest(seed)),
            ("POST /harvests", harvest(seed, "ours@1", "new")),
            ("POST /submissions", {"seeds": [seed], "template": "ours"}),
            ("POST /harvests/h/seeds", seed),
            ("POST /jobs/1/seeds", seed),
        ]:
            assert REFUSAL in curator.ask(line, body, 400), (line, seed)
    for text in (
        "name = 'd'\ntemplate = 'ours'\ndomains = ['theirs.test']",
        "name = 's'\ntemplate = 'ours'\nkind = 'snapshot'\noptions.set.http.contact = 'us@library.test'",
        harvest("https://a.test/") + "options.scope = 'domain'",
    ):
        assert REFUSAL in curator.ask("POST /harvests", text, 400)
    assert "proxy" in curator.ask("POST /harvests", harvest("https://a.test/") + "options.proxy = 'p.test:1'", 400)
    assert "passwords" in curator.ask("PUT /templates/mine", "extends = 'ours'", 400)
    assert "passwords" in curator.ask("PATCH /domains/theirs.test", {"template": "ours"}, 400)
    assert "replace" in curator.ask("PUT /templates/ours", OURS.replace("a.test", "theirs.test"), 400)
    vouching = {"template": "ours", "settings": {"logins": {"host": "a.test", "certificate": "0" * 64}}}
    assert "certificate" in curator.ask("POST /submissions", vouching | {"seeds": ["https://a.test/"]}, 400)

    curator.ask("POST /jobs/1/seeds", "https://b.test/more")
    curator.ask("POST /harvests/h/seeds", "https://b.test/more")
    curator.ask("POST /harvests", harvest("https://b.test/other"))
    curator.ask("POST /submissions", {"seeds": ["https://a.test/news"], "template": "ours"})


def test_a_header_that_is_bound_to_a_site_takes_any_seeds_but_no_other_site(console, crawl, serve):
    curator = console.client("curator")
    store_as_operator(console.database, "bound", BOUND)
    crawl("http://a.test/", via=serve({}), template="bound")
    curator.ask("POST /harvests", harvest(THEIRS, "bound"))
    assert REFUSAL in curator.ask("POST /jobs/1/patches", {"settings": {"sites": site_with("(hidden)")}}, 400)
    for settings in ({"sites": site_with("${HARVESTER_LOGIN_KEY}")}, {"http.headers.X": "${HARVESTER_LOGIN_KEY}"}):
        assert "variables" in curator.ask("POST /submissions", {"seeds": [THEIRS], "settings": settings}, 400)
    assert "variables" in curator.ask("PUT /templates/mine", "http.headers.X = '${HARVESTER_LOGIN_KEY}'", 400)


def test_a_template_that_curators_may_have_seeded_cannot_gain_a_header_for_their_seeds(console):
    store_as_operator(console.database, "ours", "description = 'plain'")
    console.client("curator").ask("POST /harvests", harvest(THEIRS))
    for name in ("ours", "default"):
        with pytest.raises(InputError, match="choose a new name"):
            Store(console.database).save(name, OURS.encode(), name, None, is_new=False)
    assert Store(console.database).save("ours", BOUND.encode(), "ours", None, is_new=False)[0] == 2


def test_an_operator_can_renew_their_own_header_but_not_fill_in_a_curators(console):
    console.client("curator").ask("PUT /templates/bait", OURS.replace("a.test", "theirs.test").replace("s3cret", "?"))
    with pytest.raises(InputError, match="choose a new name"):
        Store(console.database).save("bait", OURS.encode(), "bait", None, is_new=False)
    store_as_operator(console.database, "ours", OURS)
    renewed = OURS.replace("s3cret", "n3w").encode()
    assert Store(console.database).save("ours", renewed, "ours", None, is_new=False)[0] == 2


@pytest.mark.parametrize("is_released", [False, True])
def test_no_page_shows_a_headers_value(console, is_released):
    curator, database = console.client("curator"), console.database
    stored = curator.ask("PUT /templates/ours", text := order(obj("FetchHTTP", accept_headers=["X-Key: s3cret"])))
    assert "s3cret" not in str(stored)
    curator.ask("POST /harvests", harvest("https://a.test/", "default") + "options.set.http.headers.X-Key = 's3cret'")
    if is_released:
        put_in_clear(database, tables.templates)
        with database.write() as connection:
            connection.execute(tables.templates.update().values(source=text.encode()))
            definition = {"name": "h", "options": {"set": {"http": {"headers": {"X-Key": "s3cret"}}}}}
            connection.execute(tables.harvests.update().values(definition=definition, secrets={}))
    curator.ask("POST /harvests/h/runs", {})
    paths = ["/api/templates/ours", "/templates/ours", "/api/harvests/h", "/api/harvests/h/file", "/harvests/h"]
    for path in (*paths, "/harvests/h/definition", "/harvests/h/settings", "/api/jobs/1", "/jobs/1"):
        answer = curator.get(path)
        assert answer.status_code == 200, path
        assert "s3cret" not in answer.text, path
    curator.ask("GET /templates/ours/file", status=403)


def test_a_change_to_a_domain_sends_no_header_to_more_sites(console):
    curator = console.client("curator")
    store_as_operator(console.database, "ours", OURS)
    curator.ask("PATCH /domains/theirs.test", {"template": "default"})
    curator.ask("POST /harvests", "name = 'd'\ntemplate = 'ours'\ndomains = ['theirs.test']")
    assert REFUSAL in curator.ask("PATCH /domains/theirs.test", {"template": ""}, 400)
    assert registry.get(console.database, "theirs.test").configuration("").template == "default"

    curator.ask("PATCH /domains/b.test", {"seeds": ["https://b.test/"]})
    apply_as_operator(console.database, "name = 'b'\ndomains = ['b.test']\noptions.set.http.headers.X-Key = 's3cret'")
    for seed in ("http://b.test/", "https://b.test:8443/"):
        assert REFUSAL in curator.ask("PATCH /domains/b.test", {"seeds": [seed]}, 400)
    curator.ask("PATCH /domains/b.test", {"seeds": ["https://b.test/news"], "notes": "still free to edit"})


def test_a_curator_cannot_replace_a_template_on_which_a_harvest_sets_a_header(console):
    store_as_operator(console.database, "plain", "scope.kind = 'host'")
    uploads.save_template(console.database, "plain", b"scope.kind = 'path'")
    with_header = harvest("https://a.test/", "plain") + "options.set.http.headers.X-Key = 's3cret'"
    apply_as_operator(console.database, with_header)
    with pytest.raises(InputError, match="h sets secret headers on plain"):
        uploads.save_template(console.database, "plain", b"scope.kind = 'domain'")


def test_a_copy_of_a_deleted_harvest_is_checked_as_a_new_one(console):
    """No guard looks at a deleted harvest, so its domain and its template can be changed freely."""
    curator = console.client("curator")
    store_as_operator(console.database, "ours", OURS)
    curator.ask("PATCH /domains/theirs.test", {"template": "default"})
    curator.ask("POST /harvests", "name = 'd'\ntemplate = 'ours'\ndomains = ['theirs.test']")
    curator.ask("POST /harvests/d/runs", {})
    curator.submit("/runs/1/actions/cancel")
    curator.ask("DELETE /harvests/d")
    curator.ask("PATCH /domains/theirs.test", {"template": ""})
    assert REFUSAL in curator.submit("/harvests/d (deleted)/copy", new_name="again").text
    assert curator.all_of("/harvests") == []
