"""The syntax of Heritrix 1's order.xml."""

from __future__ import annotations

from harvester.template.importers.draft import Setting
from harvester.template.importers.heritrix.profile import Profile, kind_of
from harvester.template.importers.xml import Element
from harvester.template.text import Malformed

_OBJECTS = {"meta": "CrawlMetadata", "controller": "CrawlController"}


def profile_of(root: Element) -> Profile:
    top = _setting(root, "")
    if not (controller := top.get("controller")):
        raise Malformed(root.line, "the crawl order has no <controller>")
    return Profile(1, top.children, controller.get("scope"), controller.get("extract-processors") is not None)


def _setting(element: Element, owner: str) -> Setting:
    name = element.attributes.get("name", element.tag)
    kind = kind_of(element.attributes["class"]) if "class" in element.attributes else _OBJECTS.get(element.tag, "")
    inner_owner = name if kind or element.tag == "stringList" else owner
    children = [_setting(child, inner_owner) for child in element.children]
    return Setting(name, element.line, element.text.strip(), children, kind, "" if kind else owner)
