"""The syntax of Heritrix 3's crawler-beans: Spring's beans, references and override lines. No bean is ever run."""

from __future__ import annotations

import re
from collections.abc import Iterator

from harvester.template.importers.draft import Setting
from harvester.template.importers.heritrix import expressions
from harvester.template.importers.heritrix.profile import Profile, kind_of
from harvester.template.importers.xml import Element

MISSING = "missing bean"

Originals = dict[Setting, tuple[str, int, list[Setting]]]  # This keeps what each setting had before an override.

_CHAINS = ("CandidateChain", "FetchChain", "DispositionChain")
# Spring wires these in by their type, wherever they stand.
_AUTOWIRED = re.compile(
    r"CrawlMetadata|\w*SeedModule|CrawlController|\w*Frontier|CrawlLimitEnforcer|DiskSpaceMonitor|CredentialStore"
)
_POLICIES = ("queueAssignmentPolicy", "costAssignmentPolicy", "canonicalizationPolicy")
_STEP = re.compile(r"\[([^\]]*)\]|([^.\[]+)")
_PAIR = re.compile(r"((?:\\.|[^\s=:\\])*)\s*[=:]?\s*(.*)", re.DOTALL)
_PLACEHOLDER = re.compile(r"%\{\w+\}")


class Beans:
    """Holds a file's beans as settings, with references resolved, overrides applied and expressions evaluated."""

    def __init__(self, root: Element) -> None:
        self.by_name: dict[str, Setting] = {}
        self.placeholders: list[Setting] = []  # These stand for whole beans or lines.
        self.strays: list[Setting] = []  # These elements and override lines belong to no bean.
        self.evaluated: dict[Setting, bool] = {}  # This says, for each that held an expression, if it had a default.
        self._references: list[tuple[Setting, int, str]] = []
        self._has_placeholders = any(map(_fills_placeholders, root.children))
        self._note_placeholders(root)
        self.top = [self._bean(element) for element in root.children if element.tag == "bean"]
        for element in root.children:
            if element.tag == "alias" and (bean := self.by_name.get(element.attributes.get("name", ""))):
                self.by_name[element.attributes.get("alias", "")] = bean
            elif element.tag not in ("bean", "annotation-config", "description"):
                self.strays.append(Setting(f"<{element.tag}>", element.line))
        for holder, place, name in self._references:
            holder.children[place] = self.by_name.get(name) or Setting(name, holder.children[place].line, kind=MISSING)
        for configurer in self.of_kind("PropertyOverrideConfigurer"):
            self.strays += [line for line in _overrides(configurer) if not override(self.by_name, line, {})]
        in_use = [bean for bean in self.top if bean.kind != "PropertyOverrideConfigurer"]
        for setting in Setting("", 0, children=in_use).walk():
            setting.text = self._evaluate(setting.text, setting)

    def of_kind(self, *kinds: str) -> list[Setting]:
        return [bean for bean in self.top if bean.kind in kinds]

    def _bean(self, element: Element) -> Setting:
        name = element.attributes.get("id") or element.attributes.get("name", "")
        bean = Setting(name, element.line)
        bean.kind = kind_of(self._evaluate(element.attributes.get("class", ""), bean))
        if name:
            self.by_name[name] = bean
        for attribute, value in element.attributes.items():
            if attribute.startswith("p:"):  # This is Spring's short form of a property.
                key, is_reference, _ = attribute[2:].partition("-ref")
                short = Element("property", {"name": key, "ref" if is_reference else "value": value}, element.line)
                bean.children.append(self._holder(short, bean.label))
            elif attribute == "parent":
                bean.children.append(Setting(attribute, element.line, value, owner=bean.label))
        bean.children += [self._holder(child, bean.label) for child in element.children if child.tag != "description"]
        return bean

    def _holder(self, element: Element, owner: str) -> Setting:
        """Return the setting for a property, or for an entry of a map."""
        get = element.attributes.get
        key = next((child.children[0].text for child in element.children if child.tag == "key" and child.children), "")
        holder = Setting(get("name") or get("key") or key or element.tag, element.line, owner=owner)
        holder.text = get("value", element.text if element.tag == "prop" else "").strip()
        if element.tag == "prop":
            holder.line = _first_line(element)
        if name := get("ref") or get("value-ref") or (element.tag == "ref" and get("bean")):
            self._refer(holder, name, element.line)
        for child in element.children:
            if child.tag == "value":
                holder.text, holder.line = child.text.strip(), _first_line(child)
            elif child.tag != "key":
                self._fill(holder, child)
        return holder

    def _fill(self, holder: Setting, element: Element) -> None:
        if element.tag == "bean":
            holder.children.append(self._bean(element))
        elif element.tag == "ref":
            self._refer(holder, element.attributes.get("bean") or element.attributes.get("local", ""), element.line)
        elif element.tag in ("list", "set", "array", "map", "props"):
            self._note_placeholders(element)
            for child in element.children:
                self._fill(holder, child)
        elif element.tag == "value":
            holder.children.append(Setting(holder.name, element.line, element.text.strip(), owner=holder.owner))
        elif element.tag != "null":
            holder.children.append(self._holder(element, holder.label))

    def _refer(self, holder: Setting, name: str, line: int) -> None:
        name = self._evaluate(name, holder) or name
        self._references.append((holder, len(holder.children), name))
        holder.children.append(Setting(name, line))

    def _evaluate(self, text: str, setting: Setting) -> str:
        found = expressions.evaluate(text, self._has_placeholders)
        if found.text == text:
            return text
        self.evaluated[setting] = found.is_whole and self.evaluated.get(setting, True)
        return found.text.strip()

    def _note_placeholders(self, element: Element) -> None:
        for line, piece in element.pieces:
            self.placeholders += [Setting(found, line) for found in _PLACEHOLDER.findall(piece)]


def _fills_placeholders(element: Element) -> bool:
    is_configurer = element.attributes.get("class", "").endswith("PlaceholderConfigurer")
    return is_configurer or element.tag == "property-placeholder"


def profile_of(top: list[Setting], by_name: dict[str, Setting]) -> Profile:
    scope, chains = by_name.get("scope"), [bean for bean in top if bean.kind in _CHAINS]
    if chains:
        roots = [*chains, *(bean for bean in top if _AUTOWIRED.fullmatch(bean.kind))]
    else:  # The file is a fragment, in which every bean that is written is meant to be used.
        roots = [bean for bean in top if not re.search("Sheet|Configurer|Policy$|Rule$", bean.kind)]
    for name in _POLICIES:
        is_named = any(bean.get(name) for bean in top)
        candidates = [bean for bean in top if bean.kind.lower().endswith(name.lower())]
        if not is_named and (policy := by_name.get(name) or (candidates[0] if len(candidates) == 1 else None)):
            roots.append(policy)
    return Profile(3, [*filter(None, [scope]), *roots], scope, any(bean.kind == "FetchChain" for bean in chains))


def override(by_name: dict[str, Setting], line: Setting, before: Originals) -> Setting | None:
    """Set the property that a line such as scope.rules[2].maxHops names. None if there is no such place."""
    steps = list(_STEP.finditer(line.name))
    place = by_name.get(steps[0][0]) if len(steps) > 1 else None
    for step in steps[1:]:
        if place is None:
            return None
        if step[2] and not place.kind:
            place = next(iter(place.objects), None)
        if place:
            before.setdefault(place, (place.text, place.line, place.children))
        place = place and _step(place, step[1] or step[2] or "", is_index=not step[2], is_last=step is steps[-1])
    if place is None or place.kind:
        return None
    before.setdefault(place, (place.text, place.line, place.children))
    place.text, place.line, place.children = line.text, line.line, line.children
    return place


def _step(place: Setting, name: str, is_index: bool, is_last: bool) -> Setting | None:
    if is_index and name.isdecimal():
        if len(name) < 10 and int(name) < len(place.children):
            return place.children[int(name)]
        if not is_last:
            return None
    elif found := place.get(name.strip("'\"")):
        return found
    place.children = [*place.children, Setting(name.strip("'\""), place.line, owner=place.label)]
    return place.children[-1]


def _overrides(configurer: Setting) -> Iterator[Setting]:
    for setting in configurer.children:
        if setting.name == "properties":
            yield from setting.children
            yield from _property_lines(setting)
        else:
            yield setting


def _property_lines(setting: Setting) -> Iterator[Setting]:
    """Yield the entries of text in the format of Java's properties files."""
    text, first = "", 0
    for number, line in enumerate([*setting.text.split("\n"), ""], setting.line):
        line = line.strip()
        if not text and (not line or line.startswith(("#", "!"))):
            continue
        text, first = text + line, first if text else number
        if (len(text) - len(text.rstrip("\\"))) % 2:
            text = text[:-1]
        elif pair := _PAIR.fullmatch(text):
            yield Setting(_unescaped(pair[1]), first, _unescaped(pair[2]))
            text = ""


def _unescaped(text: str) -> str:
    def plain(escape: re.Match[str]) -> str:
        return chr(int(escape[1], 16)) if escape[1] else {"n": "\n", "t": "\t", "r": "\r"}.get(escape[2], escape[2])

    return re.sub(r"\\(?:u([0-9a-fA-F]{4})|(.))", plain, text)


def _first_line(element: Element) -> int:
    return next((line for line, piece in element.pieces if piece.strip()), element.line)
