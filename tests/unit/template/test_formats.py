"""What holds for templates in every format."""

import random
import re

import pytest

from harvester.errors import InputError
from harvester.template import builtin, load
from harvester.template.formats import Reader
from harvester.urls.patterns import Patterns
from tests.support.samples.heritrix import bean, beans, obj, order, rule
from tests.support.samples.shared import shared_data

SHEET = bean("Sheet", "s", map={"d.minDelayMs": 9000}) + bean(
    "SurtPrefixesSheetAssociation", surtPrefixes=["a.test"], targetSheetNames=["s"]
)
SAMPLES = {
    "order": order(
        obj("QuotaEnforcer", group_max_all_kb=7), rules=[rule("Odd"), rule("MatchesRegExp", regexp="æ'\\d")]
    ),
    "beans": beans(bean("DispositionProcessor", "d"), SHEET, bean("CrawlMetadata", "m"), overrides="m.operator=Blå"),
    "text": "project.url a.test/blåbær\ndownload.fetchlevel 3\ncontrol.urlpriority png+2\n",
    "xml": '<HarvestMan><url>a.test/blåbær</url><depth value="2"/></HarvestMan>',
    "toml": 'quota.domain.bytes = "unlimited"\nwarc.info."a.b" = "blåbær"\n[[logins]]\nhost = "a.test"\nuser = "u"\n',
}
PREDEFINED = [name for name in builtin.names() if name != "default" and re.match("default_|front|host_|path_", name)]


def converted(template, saved):
    return load.load(saved(load.as_toml(template), "converted.toml"))


@pytest.mark.parametrize("kind", SAMPLES)
def test_converting_to_toml_and_freezing_change_nothing(saved, kind):
    template = load.load(saved(SAMPLES[kind]))
    assert converted(template, saved) == template != load.load()
    assert load.from_stored(load.to_stored(template)) == template.model_copy(update={"seeds": ()})


def test_real_files_convert_to_the_same_template(saved):
    files = [*shared_data("heritrix").glob("*/*ml"), *shared_data("harvestman").glob("config-1*")]
    assert len(files) > 30
    for file in files:
        template = load.load(file)
        assert converted(template, saved) == template, file
        assert template.warnings == (), file


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_editors_save_it_is_the_same(saved, kind, encoding):
    resaved = ("\n" + SAMPLES[kind]).replace("\n", "\r\n").encode(encoding)
    assert load.load(saved(resaved, "a")).model_copy(update={"warnings": ()}) == load.load(
        saved(SAMPLES[kind], "b")
    ).model_copy(update={"warnings": ()})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "<crawl-order>\n<controller>\n</crawl-order>",
            "line 3: not well-formed XML: mismatched tag; <controller> of line 2",
        ),
        ("<html><body>Not Found</body></html>", "line 1: <html> begins no template"),
        ("<beans><bean class='com.Shop'/></beans>", "none of them is Heritrix's"),
        (
            '<!DOCTYPE a [\n<!ENTITY x SYSTEM "file:///etc/passwd">]><crawl-order>&x;</crawl-order>',
            "line 2: entities are not",
        ),
        ('<!DOCTYPE a SYSTEM "a.dtd">\n<HarvestMan><url>&x;</url></HarvestMan>', "line 2: entities are not"),
        ("<beans>" + "<a>" * 5000, "nested too deeply"),
        (
            order(rules=[rule("TooManyHops", max_hops="many")]),
            r"line 8: TooManyHopsDecideRule.max-hops must be a number",
        ),
        (
            beans(bean("FetchHTTP", "f"), overrides="\n\n# note\nf.soTimeoutMs=long"),
            "line 6: f.soTimeoutMs must be a number",
        ),
        (order(obj("BdbFrontier", delay_factor=-1)), r"line 1\d: politeness.delay_factor: must be a number from 0 up"),
        ("[scope]\n\nmax_hops = -1", "line 3: scope.max_hops: must be"),
        (
            '[[sites]]\nprefixes = "a.test"\nset = {}\n[[sites]]\nprefixes = "b.test"\nset.scope.max_hops = "x"',
            r"line 6: sites\[2\]",
        ),
        (
            '[[sites]]\nprefixes = "a.test"\nset.warc.prefix = "x"',
            "warc.prefix is not a key that can be set for one site",
        ),
        ("warc.enabled = false", "nothing would be kept"),
        (b"\x1f\x8b\x08\0\0\0", "not a text file"),
    ],
)
def test_a_malformed_file_gets_its_line_and_the_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        load.load(saved(text))


def test_beans_that_refer_to_each_other_in_a_circle_are_read(saved):
    rules = [bean("AcceptDecideRule"), '<ref bean="scope"/>', '<ref bean="nowhere"/>']
    assert "no bean has this name" in load.load(saved(beans(rules=rules))).warnings[0]


@pytest.mark.parametrize("kind", SAMPLES)
def test_no_damage_raises_anything_but_an_input_error(kind):
    chance, words = random.Random(1), re.split(r"(\w+)", SAMPLES[kind])
    outcomes = set()
    for _ in range(300):
        damaged = list(words)
        damaged[chance.randrange(1, len(words), 2)] = chance.choice(["", "-1", "1e99", "0", "true", *words[1::2]])
        try:
            outcomes.add(bool(Reader().of_bytes("".join(damaged).encode(), "file", None)))
        except InputError:
            outcomes.add(False)
    assert outcomes == {True, False}


def test_an_upload_cannot_name_a_file(saved):
    for text in (f'extends = "{saved("")}"', 'http.cookies_file = "c.txt"', 'scope.traps_file = "t.txt"'):
        with pytest.raises(InputError, match=r"no such template|cannot name a file"):
            Reader().of_bytes(text.encode(), "upload", None)


@pytest.mark.parametrize("name", PREDEFINED)
def test_a_predefined_template_agrees_with_its_order_xml(name):
    def essence(template):
        scope, politeness = template.scope, template.politeness.model_dump()
        limits = (scope.kind, scope.max_hops, scope.max_embed_hops, scope.max_repetitions, scope.seed_redirects)
        return limits, politeness, template.robots.policy, template.extract.forms, template.http.max_time

    assert len(PREDEFINED) == 12
    assert essence(load.load(name)) == essence(load.load(shared_data(f"heritrix/nas38-h1/{name}.xml")))


@pytest.mark.parametrize(
    "path",
    [
        *("?core.UserAdmin=1&core.UserLogin", "w/index.php?title=Speciel:Recentchanges", "?act=calendar&cal_id=3"),
        *("?tx_advCalendar_pi1=2", "cal.asp?date=1", "cal.asp?view=weekly&date=1", "index.php?iDate=5"),
        *("index.php?module=PostCalendar&func=view", "index.php?option=com_events&task=view_detail&year=2001"),
    ],
)
def test_the_predefined_templates_shun_each_kind_of_trap(path):
    traps = Patterns([*load.load("frontpages").scope.traps, *builtin.lists().traps])
    assert traps.first_match(f"http://a.test/{path}")
    assert not traps.first_match("http://a.test/news/calendar-reform.html?page=2")
