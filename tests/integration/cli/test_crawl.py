import json
import os
import pty
import select
import subprocess
import sys
from pathlib import Path

import pytest

import harvester
from tests.support import archive
from tests.support.crawling import QUICK, command, crawl_arguments, started
from tests.support.web import Reply, tree

ROOT = Path(__file__).parents[3]


def test_it_opens_with_its_plan_and_closes_with_its_files_and_failed_seeds(tmp_path, serve):
    web = serve({"http://a.test/": "", "http://b.test/robots.txt": "User-agent: *\nDisallow: /"})
    done = command(*crawl_arguments(tmp_path, web, "a.test", "b.test", "--max-objects", 50, "-v"))
    assert done.returncode == 0
    for said in (
        "each seed's site",
        "1 GB per domain, 50 URLs in all",
        str(tmp_path),
        "http.contact",
        "200 http://a.test/",
    ):
        assert said in done.stderr
    assert str(next(tmp_path.rglob("*-00001.warc.gz"))) in done.stdout
    assert "http://b.test/  robots.txt forbids it: Disallow: /" in done.stdout


def test_json_is_all_that_goes_to_stdout_and_quiet_says_nothing(tmp_path, serve):
    arguments = crawl_arguments(tmp_path, serve(tree(3)), "a.test/0", "--set", "http.contact=web@library.test")
    summary = json.loads(command(*arguments, "--json").stdout)
    assert summary["captured"] == 3
    assert summary["reason"] == "completed"
    assert Path(summary["files"][0]).exists()
    done = command(*arguments, "--quiet")
    assert done.returncode == 0
    assert done.stdout == ""
    assert done.stderr == ""


@pytest.mark.parametrize("source", [[], ["-"], ["--seeds", "-"]])
def test_seeds_come_from_stdin_and_bad_rows_are_named(tmp_path, serve, source):
    web = serve({"/": ""})
    done = command(*crawl_arguments(tmp_path, web, *source), stdin="a.test\nask the editor\nb.test\n")
    assert done.returncode == 0
    assert sorted(web.pages) == ["http://a.test/", "http://b.test/"]
    assert 'stdin line 2: "ask the editor"' in done.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "no seeds"),
        (["not a url"], "not a url"),
        (["--seeds", "missing.txt"], "missing.txt"),
        (["a.test", "--delay", "soon"], "--delay (politeness.delay): "),
        (["a.test", "--scope", "world"], "--scope (scope.kind): must be"),
        (["a.test", "--set", "scope.maxhops=1"], "did you mean scope.max_hops?"),
        (["a.test", "--set", "scope.traps=("], "scope.traps"),
        (["a.test", "--template", "nothing"], "no such template"),
        (["a.test", "--workers", "0"], "workers must be"),
        (["a.test", "--allow-network", "lan"], "--allow-network: 'lan'"),
        (["a.test", "--dealy", "1"], "--delay"),
        (["a.test", "--out", __file__], "is a file"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing_behind(tmp_path, arguments, said):
    done = command("crawl", "--proxy", "127.0.0.1:9", *arguments, cwd=tmp_path)
    [line] = done.stderr.splitlines()
    assert done.returncode == 2
    assert list(tmp_path.iterdir()) == []
    assert said in line


def test_capturing_nothing_is_a_failure(tmp_path, serve):
    done = command(*crawl_arguments(tmp_path, serve({"/robots.txt": Reply(status=500)}), "http://a.test/"))
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1] == "harvester: nothing was captured"


def test_a_damaged_database_is_named(tmp_path, serve):
    (tmp_path / "harvester.db").write_text("not a database" * 100)
    done = command(*crawl_arguments(tmp_path, serve({}), "a.test"))
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert "harvester.db" in line


def test_a_terminal_gets_a_live_display(tmp_path, serve):
    screen, terminal = pty.openpty()
    arguments = crawl_arguments(tmp_path, serve(tree(4, wait=0.3)), "a.test/0")
    with started(*arguments, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        shown = b""
        while process.poll() is None:
            shown += os.read(screen, 9999) if select.select([screen], [], [], 0.1)[0] else b""
    for descriptor in (screen, terminal):
        os.close(descriptor)
    assert b"queued on 1 domain" in shown
    assert b"\x1b[2K" in shown


def test_help_does_not_load_the_engine():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "harvester", "--help"], capture_output=True, text=True
    )
    assert "crawl" in done.stdout
    assert not any(heavy in done.stderr for heavy in ("sqlalchemy", "pydantic", "gevent", "celery"))


def test_the_python_api_runs_the_same_job(tmp_path, serve):
    web, seen = serve(tree(5)), []
    summary = harvester.run_crawl(f"{web.url}/0", workspace=tmp_path, settings=QUICK, on_progress=seen.append)
    assert isinstance(summary, harvester.Summary)
    assert summary.captured == 5
    assert seen[-1].captured == 5
    assert len(archive.captures(archive.read(tmp_path))) == 5
    with pytest.raises(harvester.InputError, match=r"scope\.max_hops"):
        harvester.run_crawl([web.url], workspace=tmp_path, settings={"scope.max_hops": -1})


def test_a_wheel_crawls_outside_the_checkout(tmp_path):
    import hatchling.build

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        wheel = tmp_path / hatchling.build.build_wheel(str(tmp_path))
    site = tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index", "-t", site, wheel], check=True
    )
    # With -S the editable install's paths are not added, so only the wheel can supply Harvester.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), str(Path(pytest.__file__).parents[1])])}
    python = [sys.executable, "-S"]
    done = subprocess.run(
        [*python, site / "bin/harvester", "demo", "--json"], cwd=tmp_path, env=environment, capture_output=True
    )
    assert json.loads(done.stdout)["captured"] == 9
    migrate = (
        "import pathlib; from harvester_db.core import database; from harvester_db import schema\n"
        "with database.Database(pathlib.Path('new.db')).write() as connection: schema.migrate(connection)"
    )
    subprocess.run([*python, "-c", migrate], cwd=tmp_path, env=environment, check=True)


@pytest.mark.parametrize("workers", [1, 2])
def test_the_command_line_adds_its_hint_to_a_warning_of_the_engine(tmp_path, serve, workers):
    arguments = crawl_arguments(tmp_path, serve({"/": "<p>the same twice"}), "http://a.test/", "--workers", workers)
    assert command(*arguments).returncode == 0
    for path in tmp_path.glob("warcs/*.warc.gz"):
        path.unlink()
    assert "is stored again; see: harvester verify" in command(*arguments).stderr
