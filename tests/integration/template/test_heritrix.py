"""What each part of a Heritrix file does to a crawl."""

import gzip

import pytest
from warcio.archiveiterator import ArchiveIterator

from harvester.errors import InputError
from harvester.template import load
from harvester.template.formats import Reader
from tests.support.crawling import OWN
from tests.support.samples.heritrix import bean, beans, obj, order, rule, table
from tests.support.web import Reply, links, redirect, tree

SEED = "http://www.a.test/x/"
SPREAD = [
    *("http://www.a.test/x/in", "http://www.a.test/X/case", "http://www.a.test/up", "http://sub.www.a.test/"),
    *("http://a.test/x/bare", "http://shop.a.test/", "http://b.test/"),
]
IMAGE = Reply(b"GIF89a", kind="image/gif")


def fetched(crawl, serve, template, site=None, seeds=(SEED,), **options):
    web = serve(site or {SEED: links(*SPREAD)})
    crawl(*seeds, via=web, template=template, **options)
    return set(web.pages) - {SEED}


@pytest.mark.parametrize(
    ("rules", "wanted"),
    [
        ([rule("OnNSDomains")], [0, 1, 2, 3, 4, 5]),
        ([rule("OnDomains")], [0, 1, 2, 3, 4, 5]),
        ([rule("OnHosts")], [0, 1, 2]),
        ([rule("SurtPrefixed")], [0, 1]),
        ([rule("NASSurtPrefixed")], [0, 1, 4]),
        ([rule("OnNSDomains", seeds_as_surt_prefixes="false", surts_source_file="seeds.txt")], [0, 1, 2, 3, 4, 5]),
        ([rule("SurtPrefixed", also_check_via="true")], [0, 1, 2, 3, 4, 5, 6]),
        ([rule("Accept"), rule("NotOnHosts", decision="REJECT")], [0, 1, 2]),
        ([rule("OnHosts"), rule("MatchesRegExp", decision="REJECT", regexp=".*up")], [0, 1]),
        ([rule("MatchesRegExp", decision="REJECT", regexp=".*up"), rule("OnHosts")], [0, 1, 2]),
        ([rule("OnHosts"), rule("MatchesRegExp", decision="REJECT", regexp="up")], [0, 1, 2]),
        ([rule("OnHosts"), rule("MatchesRegExp", decision="PASS", regexp=".*")], [0, 1, 2]),
        (
            [
                rule("OnHosts"),
                rule("MatchesListRegExp", decision="REJECT", list_logic="AND", regexp_list=[".*x/.*", ".*n"]),
            ],
            [1, 2],
        ),
        ([rule("OnHosts"), rule("NotMatchesRegExp", decision="REJECT", regexp=".*/x/.*")], [0]),
        (
            [
                rule("SurtPrefixed"),
                rule("HopsPathMatchesRegExp", regexp="L"),
                rule("TooManyPathSegments", max_path_depth=2),
            ],
            range(7),
        ),
        ([rule("OnHosts"), rule("TooManyHops", max_hops=5), rule("TooManyHops", max_hops=0)], []),
        ([rule("SurtPrefixed"), rule("OnHosts", enabled="false")], [0, 1]),
    ],
)
def test_decide_rules_apply_in_their_order(crawl, serve, saved, rules, wanted):
    assert fetched(crawl, serve, saved(order(rules=[rule("Reject"), *rules]))) == {SPREAD[n] for n in wanted}


def test_the_standard_rules_limit_hops_embeds_repetitions_and_depth(crawl, serve, saved):
    rules = [
        *(rule("Reject"), rule("OnHosts"), rule("TooManyHops", max_hops=1), rule("Transclusion", max_trans_hops=1)),
        *(rule("PathologicalPath", max_repetitions=1), rule("TooManyPathSegments", max_path_depth=3)),
    ]
    site = {
        SEED: links("/1", "/r/r/", "/a/b/c/d", "/q?/a/b/c"),
        "/1": '<a href="/2"></a><iframe src="http://b.test/f"></iframe>',
        "/f": '<img src="/deeper.png">',
    }
    assert fetched(crawl, serve, saved(order(rules=rules)), site) == {"http://www.a.test/1", "http://b.test/f"}


def test_a_classic_scope_runs_with_its_filters(crawl, serve, saved):
    exclude = obj("OrFilter", "exclude-filter", table("filters", obj("URIListRegExpFilter", regexp_list=[".*up"])))
    text = f"<crawl-order><controller>{obj('HostScope', 'scope', exclude, max_link_hops=3)}</controller></crawl-order>"
    assert fetched(crawl, serve, saved(text)) == set(SPREAD[:2])


def test_seeds_and_signed_lines_come_from_the_file_beside_it(crawl, serve, saved):
    saved(f"# ours\n{SEED} # the first\n+http://(test,b,\n+shop.a.test\n-http://(test,a,www,)/x/in\n", "seeds.txt")
    template = saved(order(rules=[rule("Reject"), rule("SurtPrefixed")]))
    assert fetched(crawl, serve, template, seeds=()) == {"http://b.test/", "http://shop.a.test/", SPREAD[1]}
    assert fetched(crawl, serve, template, {}, seeds=["http://c.test/"]) == {"http://c.test/"}


def test_prefixes_come_from_a_rules_own_file_and_from_arguments(crawl, serve, saved):
    saved("http://(test,a,www,)/up\n", "barred.txt")
    barring = rule("SurtPrefixed", decision="REJECT", seeds_as_surt_prefixes="false", surts_source_file="barred.txt")
    template = saved(order(rules=[rule("Reject"), rule("OnHosts"), barring]))
    assert fetched(crawl, serve, template, seeds=[SEED, "+b.test"]) == {*SPREAD[:2], "http://b.test/"}


@pytest.mark.parametrize(("promotes", "pages"), [("true", 3), ("false", 2)])
def test_a_seeds_redirect_widens_the_scope_if_the_template_says_so(crawl, serve, saved, promotes, pages):
    template = saved(order(obj("LinksScoper", seed_redirects_new_seed=promotes)))
    site = {SEED: redirect("http://b.test/deep/page"), "/deep/page": links("/more")}
    assert len(fetched(crawl, serve, template, site)) + 1 == pages


@pytest.mark.parametrize("unit", ["server", "host", "group"])
@pytest.mark.parametrize(
    ("measure", "limit", "captured"),
    [("fetch_successes", 2, 3), ("success_kb", 3, 4), ("fetch_responses", 2, 2), ("all_kb", 3, 3)],
)
def test_each_limit_of_the_quota_enforcer_stops_the_crawl(crawl, serve, saved, unit, measure, limit, captured):
    def site(hit):
        page = links(*(f"/{n}" for n in range(1, 9))).body if hit.url == SEED else ""
        return Reply(page.ljust(1100), 404 if hit.path in ("/1", "/robots.txt") else 200)

    enforcer = obj("QuotaEnforcer", force_retire="false", **{f"{unit}_max_{measure}": limit})
    assert len(fetched(crawl, serve, saved(order(enforcer)), site)) + 1 == captured
    assert sum(" -5003 " in line for line in crawl.report("crawl.log")) == 9 - captured


@pytest.mark.parametrize("unit", ["host", "group"])
def test_force_retire_parks_the_queue_and_logs_nothing(crawl, serve, saved, unit):
    template = saved(order(obj("QuotaEnforcer", force_retire="true", **{f"{unit}_max_fetch_responses": 2})))
    crawl("http://a.test/0", via=serve(tree(9)), template=template)
    assert crawl.summary.captured == 2
    assert crawl.summary.stopped_domains == {"a.test": "object-limit"}
    assert not any("-5003" in line for line in crawl.report("crawl.log"))


@pytest.mark.parametrize(
    ("settings", "revisits"),
    [
        ({}, {"/a.gif"}),
        ({"enabled": "false"}, set()),
        ({"try_equivalent": "true"}, {"/a.gif", "/b.gif?2"}),
        ({"mime_filter": "^text/.*", "filter_mode": "Whitelist"}, {"/text"}),
        ({"mime_filter": "^video/.*", "matching_method": "By content digest"}, {"/a.gif", "/text"}),
    ],
)
def test_the_deduplicator_decides_what_is_stored_again(crawl, serve, saved, settings, revisits):
    template = saved(order(obj("DeDuplicator", **settings)))
    for run in (1, 2):
        site = {
            SEED: links("/a.gif", f"/b.gif?{run}", "/text"),
            "/a.gif": IMAGE,
            f"/b.gif?{run}": IMAGE,
            "/text": "same",
        }
        fetched(crawl, serve, template, site)
    assert {
        record.url.removeprefix("http://www.a.test") for record in crawl.records if record.type == "revisit"
    } == revisits


def test_the_deduplicator_can_count_nothing_and_name_its_own_origin(crawl, serve, saved):
    handling = {"origin_handling": "Use processor configuration", "origin": "old crawl"}
    template = saved(order(obj("DeDuplicator", change_content_size="true", **handling)))
    for _ in range(2):
        fetched(crawl, serve, template, {SEED: IMAGE})
    assert crawl.summary.bytes == 0
    assert crawl.logged("/x/")[-1] == 'duplicate:"old_crawl",content-size:0'


def test_http_headers_are_sent_and_the_content_size_is_logged(crawl, serve, saved):
    headers = '<string name="user-agent">Bot/1 (+http://lib.test/)</string><string name="from">us@lib.test</string>'
    fetcher = obj("FetchHTTP", accept_headers=["Accept-Language: da"], send_referer="false")
    web = serve({SEED: links("/1")})
    crawl(
        SEED,
        via=web,
        template=saved(order(table("http-headers", headers), fetcher, obj("ContentSizeAnnotationPostProcessor"))),
    )
    sent = web.hits[-1].headers
    assert sent["user-agent"] == "Bot/1 (+http://lib.test/)"
    assert sent["from"] == "us@lib.test"
    assert sent["accept-language"] == "da"
    assert "referer" not in sent
    assert crawl.logged("/x/")[-1] == f"content-size:{len(links('/1').wire())}"


def arc_records(folder):
    found = []
    for path in sorted(folder.rglob("*.arc*")):
        with path.open("rb") as file:
            for record in ArchiveIterator(file):
                found.append((record.rec_headers.get_header("uri"), record.content_stream().read()))
    return found


@pytest.mark.parametrize("compress", ["true", "false"])
def test_the_archiver_writes_arc_beside_warc(crawl, serve, saved, compress):
    archiver = obj("ARCWriterProcessor", "Archiver", compress=compress, prefix="IAH", suffix="east", max_size_bytes=1)
    fetched(crawl, serve, saved(order(archiver)), {SEED: links("/a.gif"), "/a.gif": IMAGE})
    names = [path.name for path in crawl.summary.files if "warc" not in path.name]
    assert len(names) == 3
    assert all(name.startswith("IAH-") and name.endswith("-east.arc" + ".gz" * (compress == "true")) for name in names)
    assert ("http://www.a.test/a.gif", b"GIF89a") in arc_records(crawl.folder)
    assert crawl.captured == ["http://www.a.test/a.gif", SEED]


def test_arc_alone_leaves_duplicates_to_the_crawl_log_and_serves_a_later_warc(crawl, serve):
    alone = {"arc.enabled": True, "warc.enabled": False}
    for settings in (alone, alone, {}):
        fetched(crawl, serve, None, {SEED: IMAGE}, settings=settings)
        last = crawl.logged("/x/")[-1]
    assert [url for url, _ in arc_records(crawl.folder)].count(SEED) == 1
    assert ".arc.gz," in last
    [warc] = (path for path in crawl.folder.rglob("*.warc.gz") if "-metadata-" not in path.name)
    assert b"WARC-Refers-To-Target-URI" in (data := gzip.decompress(warc.read_bytes()))
    assert b"WARC-Refers-To:" not in data


def test_the_warc_writers_settings_apply(crawl, serve, saved):
    writer = bean(
        "NasWARCProcessor", compress="false", prefix="kb", writeRequests="false", metadataItems={"harvestInfo.a": "b"}
    )
    fetched(crawl, serve, saved(beans(writer)), {})
    assert [(path.name[:3], path.suffix) for path in crawl.summary.files] == [("kb-", ".warc")]
    assert {record.type for record in crawl.records} == {"warcinfo", "response", "metadata"}
    assert b"harvestInfo.a: b\r\n" in crawl.records[0].block


@pytest.mark.parametrize(
    ("rules", "pages"),
    [
        ([], 6),
        (["LowercaseRule"], 5),
        (["StripWWWRule"], 5),
        (["StripSessionIDs"], 5),
        (["FixupQueryStr"], 5),
        (["StripExtraSlashes"], 5),
    ],
)
def test_each_canonicalisation_rule_joins_two_urls(crawl, serve, saved, rules, pages):
    site = {SEED: links("/p", "/P", "http://a.test/p", "/p?", f"/p?PHPSESSID={'a' * 32}", "//www.a.test//p")}
    assert (
        len(fetched(crawl, serve, saved(order(table("uri-canonicalization-rules", *map(obj, rules)))), site)) == pages
    )


ROBOTS = (
    "User-agent: *\nDisallow: /\n\nUser-agent: libbot\nDisallow: /b\nDisallow: /c\n\nUser-agent: big\nDisallow: /c\n"
)


@pytest.mark.parametrize(
    ("policy", "paths", "agent"),
    [
        ({"type": "classic"}, "a", "LibBot/1"),
        ({"type": "ignore"}, "abc", "LibBot/1"),
        ({"type": "custom", "custom_robots": "User-agent: *\nDisallow: /a"}, "bc", "LibBot/1"),
        ({"type": "most-favored"}, "ab", "LibBot/1"),
        ({"type": "most-favored", "masquerade": "true"}, "ab", "big"),
        ({"type": "most-favored-set", "user_agents": ["other"]}, "a", "LibBot/1"),
    ],
)
def test_robots_policies(crawl, serve, saved, policy, paths, agent):
    web = serve({SEED: links("/a", "/b", "/c"), "/robots.txt": Reply(ROBOTS, kind="text/plain")})
    headers = table("http-headers", '<string name="user-agent">LibBot/1</string>')
    crawl(SEED, via=web, template=saved(order(headers, obj("RobotsHonoringPolicy", **policy))))
    assert "".join(path[1] for path in web.paths[1:]) == paths
    assert [hit for hit in web.hits if not hit.is_probe][-1].headers["user-agent"] == agent


def test_rel_nofollow_is_followed_and_meta_nofollow_is_not(crawl, serve, saved):
    site = {SEED: '<a rel="nofollow" href="/1">', "/1": '<meta name="robots" content="nofollow"><a href="/2">'}
    assert fetched(crawl, serve, saved(beans(rules=[bean("AcceptDecideRule")])), site) == {"http://www.a.test/1"}


def test_politeness_keeps_the_gap_and_errors_are_not_retried(crawl, serve, saved):
    web = serve({SEED: links("/1", "/2"), "/1": Reply(status=500)})
    frontier = obj("BdbFrontier", delay_factor=0, min_delay_ms=200, max_delay_ms=200, max_retries=3)
    crawl(SEED, via=web, template=saved(order(frontier)), settings={"politeness.delay": OWN, "http.retry_waits": OWN})
    assert web.paths == ["/x/", "/1", "/2"]
    assert min(web.gaps()) >= 0.2


PAGE = """<link rel=stylesheet href=/s.css><script src=/s.js></script><script>go("/inline.html")</script>
<form action=/form></form><option value="/option.html"><iframe src="http://b.test/frame"></iframe>"""


@pytest.mark.parametrize(
    ("absent", "html", "missing"),
    [
        ("", {}, ""),
        ("ExtractorCSS", {}, "/css.png"),
        ("ExtractorJS", {}, "/js.html"),
        ("", {"extract_javascript": "false"}, "/inline.html"),
        ("", {"ignore_form_action_urls": "true"}, "/form"),
        ("", {"extract_value_attributes": "false"}, "/option.html"),
        ("", {"treat_frames_as_embed_links": "false"}, "/frame"),
    ],
)
def test_extractors(crawl, serve, saved, absent, html, missing):
    extractors = [
        obj("ExtractorHTML", **html),
        *(obj(name) for name in ("ExtractorCSS", "ExtractorJS") if name != absent),
    ]
    sheet, script = Reply("a{b:url(/css.png)}", kind="text/css"), Reply('go("/js.html")', kind="text/javascript")
    web = serve({SEED: PAGE, "/s.css": sheet, "/s.js": script})
    crawl(SEED, via=web, template=saved(order(table("extract-processors", *extractors))))
    everything = {"/x/", "/s.css", "/s.js", "/css.png", "/js.html", "/inline.html", "/form", "/option.html", "/frame"}
    assert set(web.paths) == everything - {missing}


@pytest.mark.parametrize(
    ("extractor", "keys"),
    [
        ("ExtractorHTML", set()),
        ("ExtractorXML", {"xml", "feeds"}),
        ("ExtractorOAI", {"oai"}),
        ("ExtractorSitemap", {"sitemaps"}),
        ("ExtractorRobotsTxt", {"sitemaps"}),
        ("ExtractorPDF", {"pdf"}),
        ("ExtractorDOC", {"office"}),
        ("ExtractorJson", {"json_files"}),
    ],
)
def test_other_formats_are_read_only_where_the_file_says_so(saved, extractor, keys):
    chain = bean("FetchChain", "fetchProcessors", processors=[bean(extractor)])
    for text in (order(table("extract-processors", obj(extractor))), beans(chain)):
        wanted = load.load(saved(text)).extract.model_dump()
        assert {
            key for key in ("sitemaps", "feeds", "oai", "json_files", "xml", "pdf", "office") if wanted[key]
        } == keys


def test_override_lines_beat_beans_and_placeholders_leave_the_default(saved):
    lines = (
        "# a comment\nscope.rules[2].maxHops = 7\n%{A_PLACEHOLDER}\nq.groupMaxAllKb=%{B}\nm.operator: A\\u00e6 \\\n  B"
    )
    parts = bean("QuotaEnforcer", "q", groupMaxAllKb=5), bean("CrawlMetadata", "m", operator="overridden")
    template = load.load(saved(beans(*parts, overrides=lines)))
    assert template.scope.max_hops == 7
    assert template.quota.domain.bytes == 10**9
    assert template.warc.operator == "Aæ B"
    assert load.changed(template, {"scope.max_hops": 2}).scope.rules == template.scope.rules


def test_a_processor_counts_only_if_it_is_in_a_chain(saved):
    chain = bean("FetchChain", "fetchProcessors", processors=['<ref bean="html"/>'])
    template = load.load(
        saved(beans(chain, bean("ExtractorHTML", "html"), bean("ExtractorJS", "js"), bean("DeDuplicator")))
    )
    assert template.extract.html is True
    assert template.extract.script_files is False
    assert template.dedup.match == "off"


def test_sheets_change_settings_for_their_sites_alone(crawl, serve, saved):
    def sheet(name, prefix, **entries):
        association = bean("SurtPrefixesSheetAssociation", surtPrefixes=[prefix], targetSheetNames=[name])
        return bean("Sheet", name, map=entries) + association

    text = beans(
        bean("BdbFrontier", "frontier"),
        bean("DispositionProcessor", "disposition"),
        bean("CrawlController", "crawlController"),
        sheet("small", "http://(test,b,", **{"frontier.queueTotalBudget": 2, "crawlController.maxToeThreads": 1}),
        sheet("shallow", "http://(test,c,", **{"scope.rules[2].maxHops": 0}),
        sheet("slow", "d.test", **{"disposition.minDelayMs": 150, "disposition.maxDelayMs": 150}),
        sheet("retired", "http://(test,e,", **{"disposition.forceRetire": "true"}),
    )
    web, hosts = serve(tree(4)), [f"{letter}.test" for letter in "abcde"]
    crawl(*(f"http://{host}/0" for host in hosts), via=web, template=saved(text))
    assert [sum(host in url for url in web.pages) for host in hosts] == [4, 2, 1, 4, 0]
    assert min(web.gaps(lambda hit: hit.host == "d.test")) >= 0.15
    [unsupported] = [finding for finding in Reader().named(saved(text)).findings if finding.verdict == "unsupported"]
    assert "maxToeThreads" in unsupported.setting
    assert "whole job" in unsupported.text


def test_credentials_become_logins(saved):
    basic = bean("HttpAuthenticationCredential", domain="a.test:81", realm="R", login="ann", password="s3cret")
    form = bean("HtmlFormCredential", domain="b.test", loginUri="http://b.test/in", formItems={"pw": "s3cret"})
    read = Reader().named(saved(beans(bean("CredentialStore", credentials={"a": basic, "b": form}))))
    assert [(login.host, login.password, login.fields) for login in read.template.logins] == [
        ("a.test:81", "s3cret", {}),
        ("b.test", "", {"pw": "s3cret"}),
    ]
    assert "s3cret" not in f"{read.findings} {load.to_stored(read.template)}"


def test_what_is_not_known_is_reported_by_line_and_the_rest_loads(saved, tmp_path):
    script = f"new File('{tmp_path}/ran').createNewFile()"
    rules = [rule("Accept"), rule("BeanShell", script=script), rule("MatchesListRegExp", regexp_list=["a", "(b", "c"])]
    text = order(
        obj("FetchHTTP", None, obj("MatchesRegExpDecideRule", "midfetch"), http_bind_address="10.0.0.1"), rules=rules
    )
    read, lines = Reader().named(saved(text)), text.split("\n")
    unsupported = [
        (lines[finding.line - 1], finding.affects_scope)
        for finding in read.findings
        if finding.verdict == "unsupported"
    ]
    expected = [("BeanShell", True), ("(b", True), ("http-bind-address", False), ("midfetch", True)]
    for (line, affects_scope), (word, should_affect_scope) in zip(unsupported, expected, strict=True):
        assert word in line
        assert affects_scope == should_affect_scope
    assert len(read.template.warnings) == 3
    assert read.template.scope.rules[1].patterns == ("a", "c")
    assert not (tmp_path / "ran").exists()


def test_a_form_on_port_443_is_sent_over_tls(saved):
    form = bean("HtmlFormCredential", domain="b.test:443", loginUri="/in", httpMethod="Method.GET", formItems={"a": 1})
    [login] = load.load(saved(beans(form))).logins
    assert login.url == "https://b.test/in"
    assert login.method == "get"


def test_the_largest_number_of_java_is_no_limit(saved):
    most = 2**63 - 1
    parts = (
        *(bean("QuotaEnforcer", hostMaxAllKb=most), bean("BdbFrontier", queueTotalBudget=most)),
        *(bean("CrawlLimitEnforcer", maxTimeSeconds=most), bean("FetchHTTP", maxLengthBytes=most)),
    )
    template = load.load(saved(beans(*parts)))
    assert template.quota.host.bytes is None
    assert template.quota.domain.objects is None
    assert template.limits.time is None


def test_a_rule_that_is_named_twice_has_the_last_word(crawl, serve, saved):
    no_up, twice = bean("MatchesRegexDecideRule", "up", decision="REJECT", regex=".*up"), '<ref bean="up"/>'
    text = beans(no_up, rules=[bean("RejectDecideRule"), twice, bean("OnHostsDecideRule"), twice])
    assert fetched(crawl, serve, saved(text)) == set(SPREAD[:2])


def test_the_chain_writer_writes_the_records_that_it_has_builders_for(saved):
    chain = [bean(f"{name}RecordBuilder") for name in ("DnsResponse", "HttpResponse", "Revisit", "Metadata")]
    fetcher = bean("FetchHTTP", shouldFetchBodyRule=bean("AcceptDecideRule"), httpProxyPort=0)
    read = Reader().named(saved(beans(bean("WARCWriterChainProcessor", chain=chain), fetcher)))
    assert read.template.warc.requests is False
    assert read.template.warc.metadata is True
    assert not [finding for finding in read.findings if finding.verdict == "unsupported"]


def test_a_bad_proxy_is_named_by_its_line(saved):
    with pytest.raises(InputError, match=r"line \d+: http.proxy"):
        load.load(saved(beans(bean("FetchHTTP", httpProxyHost="a b"))))


@pytest.mark.parametrize("fetchers", [["FetchHTTP"], ["FetchHTTP", "FetchFTP"]])
def test_ftp_is_fetched_only_with_its_fetcher_and_never_with_a_password_for_all(crawl, serve_ftp, tmp_path, fetchers):
    ftp = serve_ftp({"a": b"1"})
    (template := tmp_path / "order.xml").write_text(
        order(table("fetch-processors", *(obj(kind, username="ann", password="s3cret") for kind in fetchers)))
    )
    crawl(ftp.url, template=template)
    assert crawl.captured == ([f"{ftp.url}/", f"{ftp.url}/a"] if "FetchFTP" in fetchers else [])
    assert ftp.sent("USER") in ([], ["anonymous"])
