"""The beans that send pages to Umbra, as NetarchiveSuite puts them in the place of its placeholders."""

from __future__ import annotations

from harvester.template.importers import java
from harvester.template.importers.draft import Draft, Setting, text
from harvester.template.importers.heritrix.profile import Profile, is_enabled
from harvester.urls import brokers

PLACEHOLDER = "it is not needed: with --browser pages are rendered, and without it they are not"

_USUAL = {"exchange": "umbra", "routingKey": "urls"}
_UNCONDITIONAL = ("DecideRuleSequence", "RejectDecideRule")


def read(top: list[Setting], profile: Profile, draft: Draft) -> None:
    if not (publisher := profile.first("AMQPPublishProcessor")):
        return
    draft.put("browser.enabled", True, publisher)
    if (broker := publisher.get("amqpUri")) and (url := draft.value(broker, text, "", "browser.umbra")):
        try:
            brokers.host_and_port(url)
            draft.put("browser.umbra", url)
        except ValueError as error:
            draft.unsupported(broker, f"the built-in browser is used instead, since {error}")
    for name, usual in _USUAL.items():
        if (setting := publisher.get(name)) and setting.text == usual:
            draft.irrelevant(setting, "Harvester always works this way")
    if client := publisher.get("clientId"):
        draft.irrelevant(client, "each job has a client id of its own")
    _read_hops(publisher.get("shouldProcessRule"), profile, draft)
    for receiver in (bean for bean in top if bean.kind == "AMQPUrlReceiver" and is_enabled(bean)):
        draft.applied(receiver, "in browser.enabled; what a page loads is always queued")


def _read_hops(top: Setting | None, profile: Profile, draft: Draft) -> None:
    """Read which pages are rendered. The usual rules reject everything, and then accept by the hop path."""
    rules = [rule for rule in top.walk() if rule.kind] if top else []
    others = [rule for rule in rules if rule.kind not in _UNCONDITIONAL]
    if len(others) != 1 or others[0].kind != "HopsPathMatchesRegexDecideRule":
        return
    pattern, decision = others[0].get("regex"), others[0].get("decision")
    if not pattern or draft.value(decision, text, "accept", "browser.hops").lower() != "accept":
        return
    profile.known.update(rules)
    try:
        draft.take(pattern, "browser.hops", lambda given: java.translate(given.text))
    except ValueError as error:
        draft.unsupported(pattern, f"it cannot run, so seeds and links are rendered: {error}")
