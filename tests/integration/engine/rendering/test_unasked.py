"""What an operator who never mentions the browser gets from the command line."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from harvester.browser import chromium, setup
from harvester.errors import InputError
from harvester.local.crawl import CrawlRequest, prepared
from harvester.seeds import Seed
from tests.support.crawling import command
from tests.support.web import Reply, tree

SITE = {
    "/": Reply('<div id="root"></div><script>root.innerHTML = `<a href="/${6 * 7}">on</a>`</script>'),
    "/42": Reply("the story", kind="text/plain"),
}


@pytest.fixture
def run(tmp_path):
    def run(*arguments, **env):
        return command(*arguments, "--workspace", tmp_path / "w", "--json", env=os.environ | env)

    return run


def crawl_of(web):
    return ("crawl", "http://a.test/", "--proxy", web.url, "--delay", 0, "--set", "limits.min_free_disk=0")


def test_without_a_browser_the_crawl_ends_and_its_remedy_works_once_there_is_one(run, serve):
    web, none = serve(SITE), {"HARVESTER_CHROMIUM": "/no/such/program"}
    done = run(*crawl_of(web), **none)
    assert done.returncode == 0
    assert "/no/such/program" in done.stderr
    assert json.loads(done.stdout)["missing"] == {"needs-browser": 1}
    [remedy] = json.loads(run("qa", "show", 1).stdout)["remedies"]["needs-browser"]
    too_soon = run(*shlex.split(remedy)[1:], **none)
    assert too_soon.returncode == 2
    assert "HARVESTER_CHROMIUM" in too_soon.stderr
    assert run(*shlex.split(remedy)[1:]).returncode == 0
    assert "http://a.test/42" in web.pages
    assert json.loads(run("qa", "show", 1).stdout)["missing"] == {}


def test_the_browser_is_set_up_when_it_is_first_needed_among_several_workers(run, serve, tmp_path):
    program, installer = tmp_path / "chromium", tmp_path / "installer"
    installer.write_text(f"#!/bin/sh\n{shutil.which('ln')} -s {shlex.quote(str(chromium.check()))} {program}\n")
    installer.chmod(0o755)
    env = {"HARVESTER_CHROMIUM": str(program), setup.INSTALLER: str(installer)}
    assert run(*crawl_of(serve(tree(2))), **env).returncode == 0
    assert not program.exists()
    done = run(*crawl_of(web := serve(SITE)), "--workers", 2, **env)
    assert "is being set up" in done.stderr
    assert json.loads(done.stdout)["missing"] == {}
    assert web.pages.count("http://a.test/") == web.pages.count("http://a.test/42") == 1


def test_an_ordinary_crawl_imports_nothing_of_the_browser(serve, tmp_path):
    arguments = map(str, (*crawl_of(serve(lambda hit: Reply("<p>Words."))), "--workspace", tmp_path / "w"))
    argv = [sys.executable, "-X", "importtime", "-m", "harvester", *arguments]
    imported = subprocess.run(argv, capture_output=True, text=True, check=True).stderr
    assert "harvester.engine.rendering.on_demand" in imported
    assert "harvester.browser" not in imported


def test_a_job_that_began_without_a_browser_is_resumed_without_one(tmp_path):
    def job(**settings):
        request = CrawlRequest(tmp_path, [Seed("http://a.test/", False)], settings=settings)
        with prepared(request) as crawl:
            return crawl.config.job_id, crawl.config.template.browser.enabled

    assert job(**{"browser.enabled": False}) == job() == (1, False)
    with pytest.raises(InputError, match=r"browser\.enabled"):
        job(**{"browser.enabled": "auto"})
