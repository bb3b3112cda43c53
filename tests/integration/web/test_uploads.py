import pytest

from harvester.planning.templates import Store

LOGIN = '[[logins]]\nhost = "a.test"\nuser = "u"\npassword = "${HARVESTER_LOGIN_A}"\n'
HARVEST = 'name = "h"\nseeds = ["a.test"]\n'


@pytest.fixture
def secret(tmp_path):
    (path := tmp_path / "secret").write_text("description = 'the secret ('")
    return path


def test_no_upload_reads_a_file_or_a_variable_or_chooses_a_folder(console, crawl, serve, secret):
    client = console.client("curator")
    crawl("http://a.test/", via=serve({}))
    keys = {f"{key}_file": str(secret) for key in ("scope.traps", "scope.junk", "http.cookies")}
    refusals = []
    for key, value in (keys | {"mirror.basedir": "/elsewhere"}).items():
        section, name = key.split(".")
        for text in (f"[options]\nset.{key} = '{value}'", f"template.{key} = '{value}'"):
            refusals.append(client.ask("POST /harvests", HARVEST + text, 400))
        for given in (
            {"settings": {key: value}},
            {"settings": {section: {name: value}}},
            {"template": {section: {name: value}}},
        ):
            refusals.append(client.ask("POST /submissions", {"seeds": ["a.test"], **given}, 400))
        refusals.append(client.ask("POST /jobs/1/actions/retry", {"settings": {key: value}}, 400))
        refusals.append(client.ask("PATCH /jobs/1", {"settings": {key: value}}, 400))
    for text in (LOGIN, f"extends = '{secret}'", *(f"{key} = '{value}'" for key, value in keys.items())):
        refusals += [client.ask(line, text, 400) for line in ("PUT /templates/t", "POST /template-checks")]
    for text in (f"template = '{secret}'", f"seed_files = ['{secret}']", LOGIN.replace("[[", "[[template.")):
        refusals.append(client.ask("POST /harvests", HARVEST + text, 400))
    refusals.append(client.ask("POST /submissions", {"seeds": ["a.test"], "template": str(secret)}, 400))
    refusals.append(client.ask("PATCH /domains/a.test", {"template": str(secret)}, 400))
    assert not [message for message in refusals if "the secret" in message]

    client.ask("PUT /templates/t", "mirror.basedir = '/elsewhere'")
    assert Store(console.database).find("t").mirror.basedir == ""


def test_tables_that_take_any_key_refuse_what_could_not_be_used(console):
    client = console.client("curator")
    for table in ("'http.timeout' = 3", "colour = {}", "name = {}"):
        assert "no section" in client.ask(
            "PUT /templates/t", f"sites = {{prefixes = 'a.test', set = {{{table}}}}}", 400
        )
    assert "nan" in client.ask("PUT /templates/t", "scope.rules = {accept = 'everything', options.a = [nan]}", 400)


def test_no_password_reaches_the_audit_log_or_a_page(console):
    admin = console.client("admin")
    hidden = {"http.proxy": "u:s3cret@p.test:1", "browser.umbra": "amqp://u:s3cret@q.test/"}
    options = "".join(f"options.set.{key} = '{value}'\n" for key, value in hidden.items())
    login = LOGIN.replace("[[", "[[template.").replace("${HARVESTER_LOGIN_A}", "s3cret")
    admin.ask("POST /harvests", HARVEST + options + login)
    admin.ask("POST /harvests/h/runs", {})
    settings = hidden | {"logins": [{"host": "a.test", "user": "u", "password": "s3cret"}], "politeness": {"delay": 2}}
    admin.ask("PATCH /jobs/1", {"settings": settings})
    admin.ask("POST /jobs/1/actions/retry", {"settings": settings})
    admin.ask("POST /submissions", {"seeds": ["a.test"], "settings": settings})
    admin.ask("POST /tokens", {"name": "for http://u:s3cret@p.test/"})
    assert "logins, politeness.delay in job 1" in admin.get("/audit").text
    for path in ("/audit", "/jobs/1/changes", "/harvests/h/definition", "/api/harvests/h"):
        answer = admin.get(path)
        assert answer.status_code == 200, path
        assert "s3cret" not in answer.text, path


def test_a_stored_templates_passwords_can_be_used_but_not_seen_or_diverted(console):
    curator = console.client("curator")
    Store(console.database).save("ours", LOGIN.encode(), "ours", None, True)
    curator.ask("POST /harvests", HARVEST + "template = 'ours'")
    assert "proxy" in curator.ask(
        "POST /harvests", HARVEST + "template = 'ours'\noptions.proxy = 'http://p.test:1'", 400
    )
    curator.ask("PUT /templates/mine", "extends = 'ours'", 400)

    curator.ask("PUT /templates/plain", text := LOGIN.replace("${HARVESTER_LOGIN_A}", "s3cret"))
    assert "s3cret" not in str(curator.ask("GET /templates/plain")) + curator.get("/templates/plain").text
    curator.ask("GET /templates/plain/file", status=403)
    for path in ("/templates", "/templates/plain"):
        assert "/templates/plain/file" not in curator.get(path).text
        assert "/templates/plain/file" in console.client("admin").get(path).text
    curator.ask("PUT /templates/mine", "extends = 'plain'\nhttp.proxy = 'http://p.test:1'", 400)
    assert console.client("admin").get("/api/templates/plain/file").text == text
