"""Spring's expressions in Heritrix 3 files."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvester.errors import InputError
from harvester.template.formats import Reader
from harvester.template.importers.heritrix.expressions import evaluate
from tests.support.samples.heritrix import bean, beans


def read(text):
    return Reader().of_bytes(text.encode(), "crawler-beans.cxml", None)


def or_else(default):
    return f"#{{systemEnvironment['SETTING'] ?: {default}}}"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (or_else("'false'"), "false"),
        (or_else("true"), "true"),
        (or_else("-1"), "-1"),
        (or_else("2.5"), "2.5"),
        (or_else("500L"), "500"),
        (or_else("500 * 1024"), "512000"),
        (or_else("localhost"), "localhost"),
        (or_else("'it''s {a} ?: b'"), "it's {a} ?: b"),
        (or_else('"quoted"'), "quoted"),
        (f"{or_else(repr('bot'))}/1 (+{or_else(repr(''))}x)", "bot/1 (+x)"),
        ("#{ systemProperties['a.b']\n?: systemEnvironment.B?:environment.getProperty('c') ?: 3 }", "3"),
        ("#{T(java.lang.System).getenv('A') ?: 'a'}", "a"),
        ("#{systemEnvironment['A'] != null ? systemEnvironment['A'] : 'a:b'}", "a:b"),
        ("#{systemEnvironment['A'] == null ? 7 : systemEnvironment['A']}", "7"),
        ("${launchId}/${a:b} #{ unclosed", "${launchId}/${a:b} #{ unclosed"),
    ],
)
def test_an_expression_is_read_as_if_nothing_were_set(text, value):
    assert evaluate(text) == (value, True)


@pytest.mark.parametrize(
    "expression", ["#{systemEnvironment['A']}", or_else("null"), or_else("other.value"), "#{bean}", "#{'a' + b}"]
)
def test_a_line_with_an_expression_that_has_no_plain_default_is_left_out(expression):
    assert evaluate(f"before\na{expression}b\nafter") == ("before\nafter", False)


@given(st.text(st.characters(exclude_characters="\0")))
def test_any_quoted_default_comes_out_as_it_went_in(default):
    assert evaluate(or_else("'" + default.replace("'", "''") + "'")) == (default, True)


def test_defaults_are_taken_wherever_they_stand_with_a_note_and_no_variable_is_read(monkeypatch):
    monkeypatch.setenv("SETTING", "99")
    rules = [
        bean("RejectDecideRule"),
        bean("SurtPrefixedDecideRule"),
        bean("TooManyHopsDecideRule", maxHops=or_else(7)),
        bean("AcceptDecideRule", enabled=or_else("'false'")),
        f'<ref bean="{or_else(repr("traps"))}"/>',
    ]
    parts = [
        bean("MatchesListRegexDecideRule", "traps", decision="REJECT", regexList=[or_else("'.*/a{2}'")]),
        bean("CrawlMetadata", "metadata", userAgentTemplate=or_else("'bot'") + "/1 (+http://lib.test/)"),
        bean("DispositionProcessor", "disposition"),
        bean("KafkaUrlReceiver", "kafka", topic=or_else("'uris'")),
    ]
    text = beans(*parts, rules=rules, overrides=f"disposition.minDelayMs={or_else(4000)}")
    template, _, findings = read(text)
    assert template.scope.max_hops == 7
    assert template.politeness.min_delay == 4
    assert template.http.user_agent == "bot/1 (+http://lib.test/)"
    assert not [rule for rule in template.scope.rules if rule.accept == "everything"]
    assert [rule.patterns for rule in template.scope.rules if rule.patterns] == [(".*/a{2}",)]
    noted = {finding.setting.rpartition(".")[2] for finding in findings if "Spring expression" in finding.text}
    assert noted == {"maxHops", "enabled", "rules", "regexList", "userAgentTemplate", "minDelayMs"}
    assert template.warnings == ()


def test_a_scope_that_rests_on_an_expression_without_a_default_is_warned_of():
    unknown = "#{systemEnvironment['SETTING']}"
    rules = [
        bean("RejectDecideRule"),
        bean("SurtPrefixedDecideRule"),
        bean("TooManyHopsDecideRule", maxHops=unknown),
        bean("MatchesListRegexDecideRule", decision="REJECT", regexList=[unknown, ".*/trap"]),
    ]
    template = read(beans(bean("DispositionProcessor", minDelayMs=unknown), rules=rules)).template
    assert template.scope.max_hops == 20
    assert template.politeness.min_delay == 3
    assert [rule.patterns for rule in template.scope.rules if rule.patterns] == [(".*/trap",)]
    assert len(template.warnings) == 2
    for warning in template.warnings:
        assert "no plain default" in warning


def test_a_placeholder_has_its_default_only_in_a_file_that_has_them_filled_in():
    pacer = bean("DispositionProcessor", minDelayMs="${crawl.delay:4000}")
    assert read(beans(pacer, bean("PropertyPlaceholderConfigurer"))).template.politeness.min_delay == 4
    with pytest.raises(InputError, match="must be a number"):
        read(beans(pacer))
