import json
import os

from tests.support.crawling import command, crawl_arguments
from tests.support.web import links

MODULE = """
import json

import harvester


class LongestFirst(harvester.Policy):
    def share(self, page):
        return [len(url) for url in page.links]


def longer_than(rule, setting):
    return lambda url, hops, via, context: len(url.path) > rule.options["characters"]


class Lines(harvester.Format):
    extension = "jsonl"

    def write(self, fetched):
        yield json.dumps([fetched.url, fetched.status, len(b"".join(fetched.payload()))]).encode() + b"\\n"
"""
ENTRY_POINTS = """
[harvester.policies]
longest-first = addons:LongestFirst
broken = addons:Missing
[harvester.scope_rules]
longer-than = addons:longer_than
[harvester.writers]
lines = addons:Lines
"""
TEMPLATE = """
writers = ["lines"]
frontier.policy = "longest-first"
scope.rules = [{ accept = "in-scope" }, { reject = "longer-than", options = { characters = 4 } }]
"""


def test_another_package_adds_a_policy_a_scope_rule_and_a_writer(crawl, serve, tmp_path):
    (info := tmp_path / "addons-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: addons\nVersion: 1\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    (tmp_path / "addons.py").write_text(MODULE)
    (template := tmp_path / "template.toml").write_text(TEMPLATE)
    web = serve({"/": links("/a", "/aaa", "/aa", "/aaaaa")})
    arguments = crawl_arguments(crawl.folder, web, "http://a.test/", "--template", template)
    env = os.environ | {"PYTHONPATH": str(tmp_path)}

    missing, broken = command(*arguments), command(*arguments, "--set", "frontier.policy=broken", env=env)
    assert missing.returncode == 2
    assert "must be one of" in missing.stderr
    assert broken.returncode == 2
    assert "addons:Missing" in broken.stderr
    assert command(*arguments, env=env).returncode == 0
    assert web.paths == ["/", "/aaa", "/aa", "/a"]
    [written] = crawl.folder.rglob("*.jsonl")
    lines = [json.loads(line) for line in written.read_text().splitlines()]
    assert [line[0] for line in lines] == [hit.url for hit in web.hits if not hit.is_probe]
    assert lines[1][1:] == [200, len(web.site["/"].body)]
    assert "longer-than" in command("explain", "a.test/aaaaa", "--workspace", crawl.folder, env=env).stdout
    # The archive outlives the package that helped to make it.
    assert command("job", "show", 1, "--workspace", crawl.folder).returncode == 0
