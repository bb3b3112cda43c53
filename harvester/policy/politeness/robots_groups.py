"""Which of the groups in a robots.txt a template goes by."""

from __future__ import annotations

from collections.abc import Mapping

from harvester.policy.politeness import robots
from harvester.template.model import RobotsSettings

_MOST_FAVOURED = 20  # No more groups than this are tried, since each costs a pass over the file.


class AnyOf(robots.Robots):
    """Allows what one of several agents is allowed. The first is the crawler's own."""

    def __init__(self, by_agent: Mapping[str, robots.Robots], masquerades: bool) -> None:
        self._by_agent, self._masquerades = by_agent, masquerades
        self._own = own = next(iter(by_agent.values()))
        super().__init__((), own.crawl_delay, own.sitemaps)

    def refusal(self, target: str) -> str | None:
        return None if self._favoured(target) is not None else self._own.refusal(target)

    def masquerade_agent(self, target: str) -> str | None:
        agent = self._favoured(target) if self._masquerades else None
        return None if agent in ("", "*") else agent

    def _favoured(self, target: str) -> str | None:
        return next((agent for agent, rules in self._by_agent.items() if not rules.refusal(target)), None)


def rules_for(text: str, settings: RobotsSettings, user_agent: str) -> robots.Robots:
    text = settings.custom or text
    if not (settings.agents or settings.match_user_agent or settings.group == "most-favoured"):
        return robots.parse(text, settings.agent)
    named = robots.agents(text)
    listed = [agent for agent in map(str.lower, settings.agents) if agent in named]
    in_header = [agent for agent in named if settings.match_user_agent and agent in user_agent.lower()]
    own = next((agent for agent in (*in_header, settings.agent.lower()) if agent in named), settings.agent)
    if settings.group == "first-named":
        chosen = next(iter(listed), own)
        return AnyOf({chosen if listed else "": robots.parse(text, chosen)}, settings.masquerade)
    others = listed if settings.agents else [*list(named)[:_MOST_FAVOURED], "*"]
    by_agent = {"": robots.parse(text, own)} | {agent: robots.parse(text, agent) for agent in others}
    return AnyOf(by_agent, settings.masquerade)
