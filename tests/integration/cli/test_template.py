import json

import pytest

from harvester.errors import InputError
from harvester.planning.templates import Store
from tests.support.crawling import command, crawl_arguments, started, wait_for_more
from tests.support.samples.heritrix import bean, beans, obj, order, rule
from tests.support.web import links, tree

ODD = order(obj("RobotsHonoringPolicy", type="ignore"), rules=[rule("OnHosts"), rule("Odd")]).replace("\n", "\r\n")
LOGIN = b'[[logins]]\nhost = "a.test"\nuser = "ann"\npassword = "s3cret"\n'


def test_create_update_list_and_download_as_in_netarchivesuite(tmp_path):
    def template(*arguments):
        return command("template", *arguments, cwd=tmp_path)

    (tmp_path / "first").write_bytes(first := ODD.encode("utf-16"))
    (tmp_path / "second").write_text("description = 'two'")
    assert "frontpages" in template("showall").stdout
    assert "make it with" in template("update", "papers", "first").stderr
    assert [template(verb, "papers", "first").returncode for verb in ("create", "create")] == [0, 2]
    assert template("create", "../papers", "first").returncode == 2
    assert template("download").stdout.split() == ["papers.xml"]
    assert "version 2" in template("update", "papers", "second").stdout
    assert (
        json.loads(template("list", "--json").stdout)[0].items()
        >= {"name": "papers", "version": 2, "description": "two"}.items()
    )
    assert template("download", "papers@1", "frontpages").returncode == 0
    assert (tmp_path / "papers.xml").read_bytes() == (tmp_path / "papers@1.xml").read_bytes() == first
    assert template("check", "frontpages.toml").returncode == 0


def test_an_unknown_rule_and_ignored_robots_are_announced_on_every_use(serve, tmp_path):
    (odd := tmp_path / "odd.xml").write_text(ODD)
    checked = command("template", "check", odd, "--json", cwd=tmp_path)
    assert checked.returncode == 0
    assert json.loads(checked.stdout)["unsupported"][0]["affects_scope"] is True
    (tmp_path / "odd.toml").write_text(command("template", "convert", odd, cwd=tmp_path).stdout)
    command("template", "create", "odd", odd, "--workspace", tmp_path / "w")
    for name in (odd, tmp_path / "odd.toml", "odd"):
        said = command(*crawl_arguments(tmp_path / "w", serve({"/": "x"}), "a.test", "--template", name, "-q")).stderr
        assert "OddDecideRule is not known" in said
        assert "ignores robots.txt" in said


def test_a_job_keeps_the_version_that_it_began_with(serve, tmp_path):
    web, folder = serve(tree(30, wait=0.1)), tmp_path / "w"
    arguments = crawl_arguments(folder, web, "http://a.test/0", "--template", "news", "--json")
    (file := tmp_path / "t").write_text("scope.max_hops = 9")
    command("template", "create", "news", file, "--workspace", folder)
    with started(*arguments):
        wait_for_more(web, 3)
    file.write_text("scope.max_hops = 0")
    command("template", "update", "news", file, "--workspace", folder)
    assert [json.loads(command(*arguments).stdout)["captured"] for _ in range(2)] == [30, 1]


def test_signed_lines_in_a_seed_file_change_the_scope(serve, tmp_path):
    web = serve({"http://a.test/": links("/no/x", "http://b.test/")})
    (tmp_path / "seeds").write_text("a.test\n+http://(test,b,\n-http://a.test/no/\n")
    done = command(*crawl_arguments(tmp_path / "w", web, "--seeds", tmp_path / "seeds"))
    assert web.pages == ["http://a.test/", "http://b.test/"]
    assert "line 3: not a seed" in done.stderr


def test_stored_passwords_are_encrypted(database, monkeypatch):
    store = Store(database)
    if database.is_remote:
        with pytest.raises(InputError, match="set HARVESTER_SECRET_KEY"):
            store.save("t", LOGIN, "file", None, is_new=True)
        monkeypatch.setenv("HARVESTER_SECRET_KEY", "sixteen characters")
    store.save("t", LOGIN, "file", None, is_new=True)
    with database.read() as connection:
        assert "s3cret" not in repr(connection.exec_driver_sql("SELECT * FROM templates").all())
    assert store.download("t").data == LOGIN
    assert store.find("t").logins[0].password == "s3cret"
    monkeypatch.setenv("HARVESTER_SECRET_KEY", "another key altogether")
    with pytest.raises(InputError, match="another key"):
        store.find("t")


@pytest.mark.parametrize(
    ("unused", "encoding"),
    [
        ('<!-- <property name="password"><value>s3cret</value></property> -->', "utf-8"),
        ('<!-- <property name="password" value="s3cret"/> -->', "utf-16"),
        ('<!-- <property name="formItems"><map><entry key="pin" value="s3cret"/></map></property> -->', "utf-8"),
        (bean("FetchHTTP", acceptHeaders=["Authorization: Bearer s3cret"]), "utf-8"),
    ],
)
def test_a_password_that_is_not_used_is_kept_from_others_too(tmp_path, unused, encoding):
    (tmp_path / "file").write_bytes(data := beans(unused).encode(encoding))
    (tmp_path / "t.xml").touch(0o644)
    place = ("--workspace", tmp_path / "w")
    command("template", "create", "t", tmp_path / "file", *place)
    command("template", "download", "t", "--to", tmp_path, *place)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "w").glob("harvester.db*"))
    assert b"s3cret" not in stored.replace(b"\0", b"")
    assert (tmp_path / "t.xml").read_bytes() == data
    assert (tmp_path / "t.xml").stat().st_mode & 0o777 == 0o600


def test_a_newcomers_mix_ups_are_named(tmp_path):
    (tmp_path / "h.toml").write_text('name = "h"\nseeds = ["a.test"]\n[schedule]\nevery = "1d"')
    (tmp_path / "t.toml").write_text('[http]\ncontact = "a@b.test"\n[politeness.domains."cdn.a.test"]\ndelay = 0')
    for typed, said in (
        ("template create news t.toml --workspace w", "not the built-in one"),
        ("template check h.toml", "looks like a harvest"),
        ("template check t.toml", "cdn.a.test.delay"),
        ("harvest apply t.toml", "set.http.contact under [options]"),
        ("job list --out w", "--workspace DIR"),
        ("verify w", "--workspace DIR"),
    ):
        done = command(*typed.split(), cwd=tmp_path)
        assert said in done.stdout + done.stderr
