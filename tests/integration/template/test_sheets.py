"""Heritrix 3's sheets, beyond the plain cases."""

import pytest

from harvester import urls
from harvester.policy.scope.overlays import Overlays
from harvester.template import load
from harvester.template.formats import Reader
from harvester.template.importers import java
from tests.support.samples.heritrix import bean, beans
from tests.support.web import Reply, links

A = "http://(test,a,"
TRAPS = [bean("AcceptDecideRule"), bean("MatchesListRegexDecideRule", "traps", decision="REJECT", regexList=["a"])]


def sheet(name, prefix, entries):
    association = bean("SurtPrefixesSheetAssociation", surtPrefixes=[prefix], targetSheetNames=[name])
    return bean("Sheet", name, map=entries) + association


def at(template, host):
    return Overlays(template).of(urls.split(f"http://{host}/"))


def test_a_sheet_can_obey_robots_txt_where_the_file_ignores_it(crawl, serve, saved):
    metadata = bean("CrawlMetadata", "metadata", robotsPolicyName="ignore")
    text = beans(metadata, sheet("polite", A, {"metadata.robotsPolicyName": "obey"}))
    web = serve({"/robots.txt": Reply("User-agent: *\nDisallow: /x", kind="text/plain"), "/": links("/x")})
    crawl("http://a.test/", "http://b.test/", via=web, template=saved(text))
    assert [url for url in web.pages if url.endswith("/x")] == ["http://b.test/x"]


def test_a_sheet_can_lift_a_quota(saved):
    text = beans(bean("QuotaEnforcer", "q", hostMaxAllKb=5), sheet("free", A, {"q.hostMaxAllKb": -1}))
    template = load.load(saved(text))
    assert [at(template, host).quota.host.bytes for host in ("a.test", "b.test")] == [None, 5120]


def test_a_longer_prefix_undoes_what_it_names_and_inherits_the_rest(saved):
    inner = sheet("inner", f"{A}www,", {"d.minDelayMs": 3000, "d.maxDelayMs": 9000, "traps.decision": "ACCEPT"})
    outer = sheet("outer", A, {"d.minDelayMs": 0, "d.delayFactor": 1, "traps.regexList": ["b"]})
    template = load.load(saved(beans(bean("DispositionProcessor", "d"), inner, outer, rules=TRAPS)))
    found = [
        (
            effective.politeness.min_delay,
            effective.politeness.delay_factor,
            effective.scope.rules[1].accept,
            *effective.scope.rules[1].patterns,
        )
        for effective in (at(template, host) for host in ("b.test", "a.test", "www.a.test"))
    ]
    assert found == [(3, 5, None, "a"), (0, 1, None, "b"), (3, 1, "url-matches", "b")]
    assert load.load(saved(load.as_toml(template))) == template


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"traps.regexList": ["(", "b"]}, "is not closed"),
        ({"scope.rules": [bean("AcceptDecideRule"), bean("OddDecideRule")]}, "OddDecideRule is not known"),
    ],
)
def test_what_a_sheet_cannot_bring_to_the_scope_is_warned_of(saved, entries, cause):
    read = Reader().named(saved(beans(sheet("s", A, entries), rules=TRAPS)))
    [warning] = read.template.warnings
    assert cause in warning
    assert sum(finding.verdict == "unsupported" for finding in read.findings) == 1


def test_traps_are_not_read_again_for_a_sheet_that_leaves_them_alone(saved, monkeypatch):
    seen = []
    monkeypatch.setattr(java, "translate", lambda pattern: seen.append(pattern) or pattern)
    sheets = [sheet(f"s{n}", f"{n}.test", {"d.minDelayMs": n}) for n in range(5)]
    template = load.load(saved(beans(bean("DispositionProcessor", "d"), *sheets, rules=TRAPS)))
    assert len(template.sites) == 5
    assert seen == ["a"]


def test_long_chains_of_references_and_huge_indexes_are_read(saved):
    chain = [bean("Odd", f"b{n}", next=f'<ref bean="b{n + 1}"/>') for n in range(600)]
    text = beans(sheet("s", A, {"scope.rules[2].maxHops": 1, f"scope.rules[{'9' * 5000}].x": 1}), *chain)
    assert at(load.load(saved(text)), "a.test").scope.max_hops == 1
