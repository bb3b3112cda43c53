import pytest

from harvester.template import load
from harvester.template.formats import Reader
from tests.support.samples.heritrix import bean, beans

BROKER = "amqp://ann:s3cret@broker.test:8998/%2f"


def chain(*processors):
    return bean("FetchChain", "fetchProcessors", processors=list(processors))


@pytest.mark.parametrize("with_browser", [False, True])
def test_the_placeholders_change_nothing(saved, with_browser):
    fetch = chain(bean("FetchHTTP"))
    marked = beans(
        "%{UMBRA_PUBLISH_BEAN_PLACEHOLDER}\n%{UMBRA_RECEIVE_BEAN_PLACEHOLDER}",
        fetch.replace("</list>", "\n%{UMBRA_BEAN_REF_PLACEHOLDER}\n</list>"),
        overrides="%{UMBRA_SIMPLEOVERRIDES_PLACEHOLDER}",
    )
    settings = {"browser.enabled": with_browser}
    template = load.load(saved(marked), settings)
    assert template == load.load(saved(beans(fetch)), settings)
    assert template.needs_chromium == with_browser
    findings = [finding for finding in Reader(None).named(saved(marked)).findings if "UMBRA" in finding.setting]
    assert [finding.verdict for finding in findings] == ["irrelevant"] * 4
    for finding in findings:
        assert "--browser" in finding.text


def test_the_beans_themselves_give_the_broker_and_the_hops(saved):
    rules = [bean("RejectDecideRule"), bean("HopsPathMatchesRegexDecideRule", regex="^$|L")]
    rule = bean("DecideRuleSequence", rules=rules)
    publisher = bean("AMQPPublishProcessor", "umbra", amqpUri=BROKER, clientId="x", shouldProcessRule=rule)
    text = beans(publisher, bean("AMQPUrlReceiver", amqpUri=BROKER), chain('<ref bean="umbra"/>'))
    reading = Reader(None).named(saved(text))
    browser = reading.template.browser
    assert browser.enabled is True
    assert browser.umbra == BROKER
    assert browser.hops == "^$|L"
    assert [
        finding for finding in reading.findings if finding.verdict == "unsupported" or "s3cret" in finding.text
    ] == []
    assert "s3cret" not in str(load.to_stored(reading.template))
