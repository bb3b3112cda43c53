"""Heritrix's seeds and decide rules."""

from __future__ import annotations

import re
from typing import Any

from harvester.template.importers import java
from harvester.template.importers.draft import Draft, Setting, flag, text, whole
from harvester.template.importers.heritrix.beans import MISSING
from harvester.template.importers.heritrix.profile import Profile, is_enabled
from harvester.urls import surts

Rule = dict[str, Any]

_KINDS = {
    "SurtPrefixed": "surt",
    "NASSurtPrefixed": "surt-www",
    "ViaSurtPrefixed": "surt",
    "ScopePlusOne": "subdomains",
    "OnHosts": "host",
    "OnDomains": "subdomains",
    "OnNSDomains": "domain",
}
_CLASSIC_SCOPES = {
    "DomainScope": "subdomains",
    "HostScope": "host",
    "PathScope": "surt",
    "SurtPrefixScope": "surt",
    "BroadScope": "",
}
_FILE_TYPES = {
    "images": "bmp|gif|jpe?g|png|svg|tiff?",
    "audio": "aac|aiff?|m3u|m4a|midi?|mp2|mp3|mp4|mpa|ogg|ra|ram|wav|wma",
    "video": "asf|asx|avi|flv|mov|mp4|mpe?g|qt|rm|smil?|swf|wmv",
    "misc": "doc|pdf|ppt|swf",
}
_NO_EFFECT = {
    "PrerequisiteAccept": "DNS and robots.txt are always fetched",
    "AddRedirectFromRootServerToScope": "scope.seed_redirects decides this",
    "ContentTypeMatchesRegex": "no type is known before a fetch, so in a scope it never applies",
    "HopsFilter": "the scope's own limits apply",
}
_USE = "scope.rules"
_SCHEMES = ["http", "https", "ftp"]


def read(profile: Profile, draft: Draft) -> None:
    reader = _Reader(profile, draft)
    reader.read_seeds()
    if profile.scope:
        reader.read_scope(profile.scope)
    reader.read_preselector()
    if profile.scope or reader.rules:
        # Heritrix follows redirects without end, and NetarchiveSuite adds a job's traps last.
        first = [] if profile.scope else [{"reject": "everything"}, {"accept": "in-scope"}, {"accept": "embedded"}]
        last = ["too-many-redirects", "excluded", "trap"]
        if any(rule.get("reject") == "excluded" for rule in reader.rules):
            last.remove("excluded")
        if profile.first("FetchHTTP") and not profile.first("FetchFTP"):
            reader.rules.append({"reject": "url-matches", "patterns": ["ftp:.*"]})
        draft.put(_USE, [*first, *reader.rules, *({"reject": condition} for condition in last)])
    draft.put("scope.builtin_traps", False)
    draft.put("scope.max_redirects", 20)
    promotes = profile.setting("LinksScoper CandidatesProcessor", "seed-redirects-new-seed", "seedsRedirectNewSeeds")
    draft.take(promotes, "scope.seed_redirects", lambda given: "anywhere" if flag(given) else "nowhere", "anywhere")


def sources(profile: Profile) -> set[Setting]:
    """Return every setting that `read` may look at."""
    kinds = ("TextSeedModule", "Preselector", "LinksScoper", "CandidatesProcessor")
    others = (bean for bean in profile.root.walk() if bean.kind in kinds)
    return set(Setting("", 0, children=[*filter(None, [profile.scope]), *others]).walk())


class _Reader:
    """Turns Heritrix's seeds, decide rules and filters into `scope.rules`, in the same order."""

    def __init__(self, profile: Profile, draft: Draft) -> None:
        self.rules: list[Rule] = []
        self._profile, self._draft = profile, draft
        self._keys_taken: set[str] = set()
        self._seed_file = ""

    def read_seeds(self) -> None:
        profile, draft = self._profile, self._draft
        source = profile.setting("TextSeedModule", "textSource") or (profile.scope and profile.scope.get("seedsfile"))
        if not source or not (source := self._source(source)):
            return
        self._seed_file = source.text
        lines = self._lines(source)
        if lines is None:
            draft.irrelevant(source, f"{source.text} is not beside this file, so seeds must be given")
            return
        draft.applied(source, "in seeds")
        draft.put("seeds", [line for line in lines if line[0] not in "+-"])
        for sign, key in (("+", "scope.prefixes"), ("-", "scope.excluded_prefixes")):
            draft.put(key, self._prefixes(source, [line[1:] for line in lines if line[0] == sign], "surt"))

    def read_scope(self, scope: Setting) -> None:
        self._profile.known.add(scope)
        if scope.kind in _CLASSIC_SCOPES:
            self._read_classic_scope(scope)
        elif scope.kind == "DecidingScope" or scope.kind.endswith(("DecideRule", "DecideRuleSequence")):
            sequence = scope.get("decide-rules") if scope.kind == "DecidingScope" else scope
            # Of a rule that is named twice, only the last place counts.
            for rule in reversed([*sequence.walk(self._is_part_of_sequence, backwards=True)] if sequence else []):
                self._read_rule(rule)
        else:
            why = f"the scope {scope.kind} is not known; each seed's site is crawled"
            self._draft.unsupported(scope, why, affects_scope=True)
            self.rules += [{"reject": "everything"}, {"accept": "in-scope"}, {"reject": "too-many-hops"}]
            self.rules += [{"accept": "embedded"}, {"reject": "repeating-path"}, {"reject": "deep-path"}]

    def read_preselector(self) -> None:
        if not (selector := self._profile.first("Preselector")):
            return
        if self._draft.value(selector.get("block-all"), flag, False, _USE):
            self.rules.append({"reject": "everything"})
        for name, more in (("block-by-regex", {}), ("allow-by-regex", {"negate": True})):
            if (given := selector.get(name)) and given.text:
                self._add_patterns({"reject": "url-matches", **more}, [given])

    def _is_part_of_sequence(self, setting: Setting) -> bool:
        """Tell whether to walk into a setting. A nested sequence is flattened, since the last verdict wins."""
        return is_enabled(setting) and (bool(setting.kind) or setting.name == "rules")

    def _read_rule(self, rule: Setting) -> None:
        if not rule.kind:
            return
        draft = self._draft
        self._profile.known.add(rule)
        if rule.kind == "DecideRuleSequence":
            return
        name = rule.kind.removesuffix("DecideRule")
        decision = draft.value(rule.get("decision"), text, "accept", _USE).lower()
        if decision not in ("accept", "reject") or name in _NO_EFFECT:
            self._profile.known.remove(rule)
            draft.irrelevant(rule, _NO_EFFECT.get(name, "it gives no verdict"))
        elif self._add_rule(rule, name, decision):
            draft.applied(rule, f"in {_USE}")
        else:
            self._profile.known.remove(rule)
            why = "no bean has this name" if rule.kind == MISSING else f"the rule {rule.kind} is not known"
            draft.unsupported(rule, f"{why}, and is left out of the scope", affects_scope=True)

    def _add_rule(self, rule: Setting, name: str, decision: str) -> bool:
        by_version = self._profile.by_version
        negation = {"negate": True} if name.startswith("Not") else {}
        match name.removeprefix("Not"):
            case "Accept" | "Reject":
                self.rules.append({name.lower(): "everything"})
            case "SeedAccept":
                self.rules.append({"accept": "seed"})
            case "HasVia":
                self.rules.append({decision: "seed", "negate": True})
            case "TooManyHops":
                self.rules.append({"reject": "too-many-hops", **self._limit(rule.get("max-hops"), "max_hops", 20)})
            case "Transclusion":
                hops = self._limit(rule.get("max-trans-hops"), "max_embed_hops", by_version(3, 2))
                guesses = self._limit(rule.get("max-speculative-hops"), "max_speculative_hops", 1, "speculative_limit")
                self.rules.append({"accept": "embedded", **hops, **guesses})
            case "PathologicalPath" | "PathologicalPathFilter":
                most = self._limit(rule.get("max-repetitions", "repetitions"), "max_repetitions", 2)
                self.rules.append({"reject": "repeating-path", **most})
            case "TooManyPathSegments" | "PathDepthFilter":
                most = self._limit(rule.get("max-path-depth"), "max_depth", 20)
                self.rules.append({"reject": by_version("deep-url", "deep-path"), **most})
            case "SchemeNotInSet":
                allowed = self._draft.value(rule.get("schemes"), _texts, _SCHEMES, _USE)
                if refused := [f"{scheme}:.*" for scheme in _SCHEMES if scheme not in allowed]:
                    self.rules.append({"reject": "url-matches", "patterns": refused})
            case "MatchesRegex" | "HopsPathMatchesRegex" | "URIRegexFilter":
                condition = "hops-match" if "Hops" in name else "url-matches"
                self._add_patterns({decision: condition, **negation}, [*filter(None, [rule.get("regex")])])
            case "MatchesListRegex" | "URIListRegexFilter":
                is_any = self._draft.value(rule.get("listLogicalOr"), flag, True, _USE)
                needs_all = not is_any or self._draft.value(rule.get("list-logic"), text, "", _USE).upper() == "AND"
                listed = self._draft.value(rule.get("regex-list"), lambda given: given.children, [], _USE)
                mode = {"all": True} if needs_all else {}
                self._add_patterns({decision: "url-matches", **negation, **mode}, listed)
            case "MatchesFilePattern" | "FilePatternFilter":
                self._add_file_types(rule, {decision: "url-matches", **negation})
            case bare if bare in _KINDS:
                self._add_prefix_rule(rule, bare, decision, negation)
            case _:
                return False
        return True

    def _limit(self, setting: Setting | None, key: str, default: object, field: str = "limit") -> Rule:
        """Read a rule's limit. The first of its kind sets the template's key, so that --max-hops and the like work."""

        def read(given: Setting) -> int:
            return max(whole(given), 0)

        if key in self._keys_taken:
            return {field: self._draft.value(setting, read, default, _USE)}
        self._keys_taken.add(key)
        self._draft.take(setting, f"scope.{key}", read, default)
        return {}

    def _kind(self, kind: str) -> Rule:
        if "kind" not in self._keys_taken:
            self._keys_taken.add("kind")
            self._draft.put("scope.kind", kind)
        return {} if self._draft.tree["scope"]["kind"] == kind else {"kind": kind}

    def _add_patterns(self, rule: Rule, settings: list[Setting]) -> None:
        patterns = []
        for setting in settings:
            if not self._draft.is_given(setting):
                continue
            try:
                patterns.append(java.translate(setting.text))
                self._draft.findings.setdefault(setting, [])  # The verdict on its rule covers it.
            except ValueError as error:
                # With one pattern fewer, such a rule would apply to more URLs than was meant.
                is_whole_rule = bool(rule.get("negate") or rule.get("all"))
                left_out = "its rule is left out" if is_whole_rule else "it is left out"
                why = f"{setting.text[:150]} cannot run, so {left_out}: {error}"
                self._draft.unsupported(setting, why, affects_scope=True)
                if is_whole_rule:
                    return
        if len(settings) == 1 and patterns:
            self._draft.applied(settings[0], f"in {_USE}")
        if patterns:
            self.rules.append({**rule, "patterns": patterns})

    def _add_file_types(self, rule: Setting, ours: Rule) -> None:
        preset = rule.get("use-preset-pattern", "usePreset", "use-default-patterns")
        name = self._draft.value(preset, text, "all", _USE).lower().replace("miscellaneous", "misc")
        if name == "all" or name in _FILE_TYPES:
            endings = _FILE_TYPES.get(name) or "|".join(_FILE_TYPES.values())
            self.rules.append({**ours, "patterns": [rf"(?i).*\.({endings})"]})
        else:
            self._add_patterns(ours, [*filter(None, [rule.get("regex")])])

    def _add_prefix_rule(self, rule: Setting, name: str, decision: str, negation: Rule) -> None:
        draft, kind = self._draft, _KINDS[name]
        if name == "ScopePlusOne" and draft.value(rule.get("supplementary-scope"), text, "", _USE).lower() == "host":
            kind = "host"
        from_seeds = draft.value(rule.get("seeds-as-surt-prefixes"), flag, name != "ViaSurtPrefixed", _USE)
        lines = draft.value(rule.get("surtPrefixes"), _texts, [], _USE)
        source = rule.get("surts-source-file", "surtsSource")
        if source and (source := self._source(source)):
            found = [] if source.text == self._seed_file else self._lines(source)
            from_seeds |= source.text == self._seed_file
            if found is None:
                why = f"{source.text} is not beside this file, so its prefixes are missing"
                draft.unsupported(source, why, affects_scope=True)
            else:
                draft.applied(source, f"in {_USE}")
                lines += [line.lstrip("+-") for line in found]
        # Lines that begin with + or - among the seeds go to the rules that accept, or reject, what they match.
        unseeded = "listed" if (decision == "accept") != bool(negation) else "excluded"
        ours = {decision: "in-scope", **self._kind(kind)} if from_seeds else {decision: unseeded}
        if name == "ScopePlusOne" or draft.value(rule.get("also-check-via"), flag, False, _USE):
            ours["of"] = "either"
        elif name == "ViaSurtPrefixed":
            ours["of"] = "referrer"
        prefixes = self._prefixes(source or rule, lines, kind)
        self.rules.append({**ours, **negation, **({"prefixes": prefixes} if prefixes else {})})

    def _read_classic_scope(self, scope: Setting) -> None:
        """Read a scope from before decide rules: what is in focus or embedded, less what a filter excludes."""
        draft, kind = self._draft, _CLASSIC_SCOPES[scope.kind]
        self.rules.append({"reject" if kind else "accept": "everything"})
        if scope.kind == "SurtPrefixScope":
            self._add_prefix_rule(scope, "SurtPrefixed", "accept", {})
        elif kind:
            self.rules.append({"accept": "in-scope", **self._kind(kind)})
        self._add_filters(scope.get("additionalScopeFocus"), "accept")
        self.rules.append({"reject": "too-many-hops", **self._limit(scope.get("max-link-hops"), "max_hops", 25)})
        self.rules.append({"accept": "embedded", **self._limit(scope.get("max-trans-hops"), "max_embed_hops", 5)})
        if embeds := scope.get("transitiveFilter"):
            self._profile.known.add(embeds)
            self._limit(embeds.get("max-speculative-hops"), "max_speculative_hops", 1)
            most = draft.value(embeds.get("max-embed-hops"), whole, -1, "scope.max_embed_hops")
            if 0 <= most < draft.tree["scope"]["max_embed_hops"]:
                draft.put("scope.max_embed_hops", most)
        self._add_filters(scope.get("exclude-filter"), "reject")
        self._add_filters(scope.get("force-accept-filter"), "accept")

    def _add_filters(self, top: Setting | None, decision: str) -> None:
        def is_filter(setting: Setting) -> bool:
            return is_enabled(setting) and (bool(setting.kind) or setting.name == "filters")

        for rule in top.walk(is_filter) if top else ():
            if not rule.kind:
                continue
            on_match = self._draft.value(rule.get("if-match-return", "if-matches-return"), flag, True, _USE)
            on_match &= not self._draft.value(rule.get("path-less-or-equal-return"), flag, False, _USE)
            can_negate = rule.kind.startswith(("URI", "FilePattern"))
            if rule.kind in _NO_EFFECT:
                self._draft.irrelevant(rule, _NO_EFFECT[rule.kind])
            elif (on_match or can_negate) and (
                rule.kind == "OrFilter" or self._add_rule(rule, rule.kind if on_match else f"Not{rule.kind}", decision)
            ):
                self._profile.known.add(rule)
            else:
                why = f"this use of {rule.kind} is not known, and is left out of the scope"
                self._draft.unsupported(rule, why, affects_scope=True)

    def _source(self, setting: Setting) -> Setting | None:
        """Return the setting that holds some lines of text, if its name is `value`, or else names their file."""
        for inner in setting.objects:
            self._profile.known.add(inner)
        holder = next(iter(setting.children), setting)
        if holder.kind or setting.children:
            found = (holder if holder.kind else setting).get("value", "path")
            return found if found and self._draft.is_given(found) else None
        return setting if self._draft.is_given(setting) else None

    def _lines(self, source: Setting) -> list[str] | None:
        """Return the lines of a source. Each must be one word, as in Heritrix."""
        content = source.text if source.name == "value" else self._draft.side_file(source)
        if content is None:
            return None
        lines = [re.sub(r"(?:^|\s)#.*", "", line).split() for line in content.split("\n")]
        for words in [words for words in lines if len(words) > 1][:10]:
            self._draft.unsupported(source, f"the line {' '.join(words)!r} is more than one word, and is left out")
        return [words[0] for words in lines if len(words) == 1]

    def _prefixes(self, source: Setting, lines: list[str], kind: str) -> list[str]:
        prefixes = []
        for line in lines:
            try:
                prefixes.append(surts.widened(surts.prefix(line), kind))
            except ValueError as error:
                self._draft.unsupported(source, f"{error}, and is left out", affects_scope=True)
        return prefixes


def _texts(setting: Setting) -> list[str]:
    return [child.text for child in setting.children if child.text]
