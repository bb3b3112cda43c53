"""Heritrix 3's sheets: other settings for some sites.

A sheet can name any property. So it is laid over the beans, they are translated again, and what then differs is what
the sheet means.
"""

from __future__ import annotations

import contextlib
import copy
from collections import defaultdict
from collections.abc import Callable, Iterator

from harvester.template import builtin, trees
from harvester.template.importers import java
from harvester.template.importers.draft import ABSENT, Draft, Setting
from harvester.template.importers.heritrix import beans as syntax
from harvester.template.importers.heritrix import leftovers, scope
from harvester.template.importers.heritrix.profile import Profile
from harvester.template.model import SITE_KEYS
from harvester.urls import surts

Names = tuple[str, ...]  # These are names of sheets, of which the later ones win.
Translate = Callable[[Profile, Draft], None]  # This translates everything but the scope.

_DELAYS = ("politeness.delay_factor", "politeness.min_delay", "politeness.max_delay")


def read(beans: syntax.Beans, profile: Profile, draft: Draft, translate: Translate) -> None:
    sheets = _Sheets(beans, profile, draft, translate)
    by_prefix, by_pattern = defaultdict[str, Names](tuple), []
    for association in (bean for bean in beans.top if bean.kind.endswith("SheetAssociation")):
        names = tuple(name.text for name in (association.get("targetSheetNames") or ABSENT).children)
        sheets.judge(association, names)
        prefixes, patterns = _places(association, draft)
        for prefix in prefixes:
            by_prefix[prefix] += names
        if patterns and (meaning := sheets.meaning([names])):
            by_pattern.append({"patterns": patterns, "set": meaning})
        if prefixes or patterns:
            draft.applied(association, "in sites")
            draft.lines.setdefault("sites", association.line)
        elif association not in draft.findings:
            draft.irrelevant(association, "it names no sites")
    # In Heritrix the sheet of the longer prefix wins, and here the later site.
    alike = defaultdict[tuple[Names, ...], list[str]](list)
    for prefix in by_prefix:
        around = (prefix[:end] for end in range(len(prefix) + 1))
        alike[tuple(by_prefix[outer] for outer in around if outer in by_prefix)].append(prefix)
    sites = [{"prefixes": alike[layers], "set": sheets.meaning(list(layers))} for layers in sorted(alike, key=len)]
    draft.put("sites", [*(site for site in sites if site["set"]), *by_pattern])


def _places(association: Setting, draft: Draft) -> tuple[list[str], list[str]]:
    """Return an association's prefixes and its patterns."""
    try:
        if listed := association.get("surtPrefixes"):
            return [surts.prefix(entry.text) for entry in listed.children if Draft.is_given(entry)], []
        [rule] = (association.get("rules") or ABSENT).objects or [ABSENT]
        given, decision = rule.get("regex", "regexList"), rule.get("decision")
        is_plain = not (decision and decision.text.upper() != "ACCEPT") and not rule.get("listLogicalOr")
        if rule.kind in ("MatchesRegexDecideRule", "MatchesListRegexDecideRule") and given and is_plain:
            return [], [java.translate(entry.text) for entry in given.children or [given]]
        why = "only prefixes and patterns can choose its sites"
    except ValueError as error:
        why = str(error)
    draft.unsupported(association, f"its sheets are not applied: {why}", affects_scope=True)
    return [], []


class _Sheets:
    """Works out which template keys a list of sheets changes."""

    def __init__(self, beans: syntax.Beans, profile: Profile, draft: Draft, translate: Translate) -> None:
        self._beans, self._draft, self._translate = beans, draft, translate
        self._top = [bean for bean in beans.top if "Sheet" not in bean.kind]
        self._by_name = {name: bean for name, bean in beans.by_name.items() if "Sheet" not in bean.kind}
        self._of_scope = scope.sources(profile)
        # The defaults are included, since a sheet may ask for one where the file at large does not.
        self._base = dict(trees.flattened(trees.merged(builtin.defaults(), draft.tree)))
        self._changes: dict[Names, dict[str, object]] = {}

    def meaning(self, layers: list[Names]) -> trees.Tree:
        """Return the settings for sites that have the last layer of sheets, and lie inside sites with the others."""
        names: Names = ()
        keys: dict[str, object] = {}
        for layer in layers:
            names += layer
            if names not in self._changes:
                with self._laid_over(names):
                    pass
            keys |= self._changes[names]
        wanted = [key for key in keys if key.startswith(SITE_KEYS)]
        meaning: trees.Tree = {}
        if any(key in keys for key in _DELAYS):
            # A fixed --delay is for the job at large, and must not undo what one site was promised.
            meaning, wanted = {"politeness": {"delay": "auto"}}, [*wanted, *_DELAYS]
        values = self._base | self._changes[names]
        for key in (key for key in wanted if key in values):
            meaning = trees.merged(meaning, trees.nested(key, values[key]))
        return meaning

    def judge(self, association: Setting, names: Names) -> None:
        draft = self._draft
        for name in names:
            if sheet := self._beans.by_name.get(name):
                draft.findings.setdefault(sheet, [])
            else:
                draft.unsupported(association, f"there is no sheet named {name}", affects_scope=True)
        if names in self._changes:
            return
        with self._laid_over(names) as (places, profile, laid_over):
            barred = [key for key in self._changes[names] if not key.startswith(SITE_KEYS)]
            for entry, place in places.items():
                is_of_scope = entry.name.startswith("scope")
                if place is None:
                    draft.unsupported(entry, "it names no property of a bean in this file", affects_scope=is_of_scope)
                elif any(laid_over.lines.get(key) == entry.line for key in barred):
                    draft.unsupported(entry, "this can be set only for a whole job", affects_scope=is_of_scope)
                elif found := [setting for setting in place.walk() if setting in laid_over.findings]:
                    for setting in found:
                        draft.findings[entry if setting is place else setting] = laid_over.findings[setting]
                    for child in entry.children if place not in laid_over.findings or entry.objects else ():
                        leftovers.judge_within(child, profile, draft)
                else:
                    leftovers.judge_value(copy.copy(place), draft)
            for key in (key for key in barred if key not in laid_over.lines):
                draft.unsupported(association, f"{key} can be set only for a whole job")

    @contextlib.contextmanager
    def _laid_over(self, names: Names) -> Iterator[tuple[dict[Setting, Setting | None], Profile, Draft]]:
        """Apply sheets to the beans for the length of the block. Yield where each entry went, and the translation."""
        maps = (sheet.get("map") for sheet in map(self._beans.by_name.get, names) if sheet)
        entries = [entry for table in maps if table for entry in table.children]
        before: syntax.Originals = {}
        try:
            places = {entry: syntax.override(self._by_name, entry, before) for entry in entries}
            profile, laid_over = syntax.profile_of(self._top, self._by_name), Draft(self._draft.folder)
            # Seeds and traps are most of a large file, and few sheets touch them.
            if self._of_scope.isdisjoint(before):
                laid_over.tree = {"scope": self._draft.tree["scope"]}
            else:
                scope.read(profile, laid_over)
            self._translate(profile, laid_over)
            values = trees.flattened(trees.merged(builtin.defaults(), laid_over.tree))
            self._changes[names] = {
                key: value for key, value in values if key != "seeds" and self._base.get(key) != value
            }
            yield places, profile, laid_over
        finally:
            for setting, (text, line, children) in before.items():
                setting.text, setting.line, setting.children = text, line, children
