"""The objects of a Heritrix file that would take part in a crawl."""

from __future__ import annotations

from collections.abc import Iterable

from harvester.template.importers.draft import Draft, Setting, flag

# These map subclasses and later names to the class whose settings they share.
_SAME_AS = {
    "NasCrawlMetadata": "CrawlMetadata",
    "ModifiedDispositionProcessor": "DispositionProcessor",
    "PrerequisiteIgnoringQuotaEnforcer": "QuotaEnforcer",
    "FetchHTTP2": "FetchHTTP",
    "AggressiveExtractorHTML": "ExtractorHTML",
    "JerichoExtractorHTML": "ExtractorHTML",
    "IcelandicExtractorJS": "ExtractorJS",
    "WARCWriterChainProcessor": "WARCWriterProcessor",
    "NasWARCProcessor": "WARCWriterProcessor",
    "ExtendedWARCWriterProcessor": "WARCWriterProcessor",
    "ExperimentalWARCWriterProcessor": "WARCWriterProcessor",
    "AccountableDecideRuleSequence": "DecideRuleSequence",
    "WatchedFileSurtPrefixedDecideRule": "SurtPrefixedDecideRule",
    "FixupQueryStr": "FixupQueryString",
}


def kind_of(class_name: str) -> str:
    name = class_name.strip().rpartition(".")[2].replace("RegExp", "Regex")
    return _SAME_AS.get(name, name) or "object"


def is_enabled(setting: Setting) -> bool:
    switch = setting.get("enabled") if setting.kind else None
    return switch is None or not Draft.is_given(switch) or flag(switch)


class Profile:
    """Finds the enabled objects of a Heritrix 1 or 3 file, and remembers which the translation has used."""

    def __init__(self, version: int, roots: Iterable[Setting], scope: Setting | None, lists_extractors: bool) -> None:
        self.version, self.scope = version, scope
        self.lists_extractors = lists_extractors  # If so, a missing extractor was left out on purpose.
        self.root = Setting("", 0, children=list(roots))
        self.active = [setting for setting in self.root.walk(is_enabled) if setting.kind]
        self.known: set[Setting] = set()  # The translation has looked at these objects.

    def all(self, *kinds: str) -> list[Setting]:
        found = [bean for bean in self.active if bean.kind in kinds]
        self.known.update(found)
        return found

    def first(self, *kinds: str) -> Setting | None:
        found = next((bean for bean in self.active if bean.kind in kinds), None)
        self.known.update([found] if found else [])
        return found

    def setting(self, kinds: str, *names: str) -> Setting | None:
        """Find a setting under any of these names, in the first object of any of these kinds."""
        objects = filter(None, map(self.first, kinds.split()))
        return next(filter(None, [bean.get(*names) for bean in objects]), None)

    def by_version(self, first: object, third: object) -> object:
        return first if self.version == 1 else third
