"""What HarvestMan fetches: its fetch levels, depths, filters and priorities."""

from __future__ import annotations

import re
from typing import Any

from harvester.template.importers.draft import Draft, Setting, flag, limit, negated, whole
from harvester.template.importers.harvestman.filters import Filter, read_filter, read_priorities
from harvester.template.text import Malformed
from harvester.urls.patterns import Patterns

Options = dict[str, Setting]
Rule = dict[str, Any]

_USE = "scope.rules"
_TYPES = {"images": "image", "javascript": "script", "javaapplet": "applet"}
_ENDINGS = {
    "movies": "3gp|asf|avi|flv|m4v|mkv|mov|mp4|mpe?g|qt|rm|webm|wmv",
    "sounds": "aac|aiff?|au|flac|m4a|midi?|mp[23]|og[ag]|ram?|wav|wma",
    "documents": "docx?|od[pst]|pdf|pptx?|ps|rtf|xlsx?",
    "flash": "swf",
}


def read(options: Options, listed: list[Setting], draft: Draft) -> None:
    get = options.get
    draft.take(get("subdomain"), "scope.servers_by", lambda given: "host" if flag(given) else "domain", "domain")
    server = draft.tree["scope"]["servers_by"]
    draft.put("politeness.per", server)
    level = _level(options, draft)
    draft.put("scope.kind", "path" if level in (0, 3) else server)

    # HarvestMan follows a redirect wherever it leads.
    rules: list[Rule] = [{"accept" if level == 4 else "reject": "everything"}]
    rules.append({"accept": "hops-match", "patterns": [".*R"]})
    if level in (2, 3):
        rules.append({"accept": "in-scope", "kind": server, "of": "referrer"})
    rules += _filter_rules(draft.value(get("serverfilter"), read_filter, Filter([], []), _USE), "host-matches")
    if level == 3:
        rules.append({"reject": "in-scope", "kind": server})
        rules.append({"accept": "hops-match", "patterns": ["R+"]})
    rules.append({"accept": "in-scope"})
    linked = {"linkedimages": "image", "linkedstylesheets": "stylesheet"}
    if always := [kind for name, kind in linked.items() if draft.value(get(name), flag, True, _USE)]:
        rules.append({"accept": "type", "types": always})
    rules += _filter_rules(draft.value(get("urlfilter"), read_filter, Filter([], []), _USE), "url-matches")
    rules += _later_filter_rules(listed, draft)
    if endings := [endings for name, endings in _ENDINGS.items() if not draft.value(get(name), flag, True, _USE)]:
        rules.append({"reject": "url-matches", "patterns": [rf"(?i)[^?]*\.({'|'.join(endings)})(\?.*)?"]})
    rules += [{"reject": name} for name in ("too-many-hops", "too-many-redirects", "excluded", "trap")]
    draft.put(_USE, [*rules, {"accept": "seed"}])
    draft.put("scope.max_hops", 1_000_000)
    draft.put("scope.builtin_traps", False)
    _read_filters(options, draft)
    _read_priorities(options, draft)


def _level(options: Options, draft: Draft) -> int:
    given, switches = options.get("fetchlevel"), [options.get(name) for name in ("extserverlinks", "extpagelinks")]
    if given:
        for switch in filter(None, switches):
            draft.irrelevant(switch, "the fetch level takes precedence, as in HarvestMan")
        if not 0 <= (level := draft.value(given, whole, 0, _USE)) <= 4:
            raise Malformed(given.line, f"{given.label} must be from 0 to 4, not {level}")
        return level
    other_servers = draft.value(switches[0], flag, False, _USE)
    other_folders = draft.value(switches[1], flag, True, _USE)
    return 0 if not other_servers else 2 if other_folders else 3


def _filter_rules(found: Filter, condition: str) -> list[Rule]:
    """Turn a filter into rules. A term that includes shuts out all else, and a URL that matches both kinds passes."""
    if found.included:
        return [{"reject": condition, "patterns": found.included, "negate": True}]
    return [{"reject": condition, "patterns": found.excluded}] if found.excluded else []


def _later_filter_rules(listed: list[Setting], draft: Draft) -> list[Rule]:
    """Read the filters of version 2, in which a term that includes only makes an exception."""
    included, excluded = list[str](), list[str]()
    for term in (term for term in listed if term.kind in ("urlfilter.path", "urlfilter.extension", "urlfilter.regex")):
        switch, case = term.get("enable"), term.get("case")
        if switch and not flag(switch):
            draft.irrelevant(term, "it is switched off")
            continue
        if term.kind == "urlfilter.regex":
            found = Filter([], [f"(?i).*(?:{term.text}).*"])
        else:
            found = read_filter(term, term.kind == "urlfilter.extension", any_case=not (case and flag(case)))
        try:
            Patterns(found.excluded)
        except ValueError as error:
            draft.unsupported(term, f"it is left out: {error}", affects_scope=True)
            continue
        draft.applied(term, f"in {_USE}")
        included, excluded = included + found.included, excluded + found.excluded
    return [{"reject": "url-matches", "patterns": excluded, "unless": included}] if excluded else []


def _read_filters(options: Options, draft: Draft) -> None:
    get, key = options.get, "scope.skip_types"
    draft.put(key, [kind for name, kind in _TYPES.items() if not draft.value(get(name), flag, True, key)])
    draft.take(get("skipqueryforms"), "scope.skip_queries", flag, True)
    draft.take(get("querylinks"), "scope.skip_queries", negated)
    draft.take(get("junkfilter"), "scope.junk_filter", flag, True)
    draft.take(
        get("depth"), "scope.max_folder_depth", lambda given: whole(given) if whole(given) >= 0 else "unlimited", 10
    )
    draft.take(get("extdepth"), "scope.max_external_depth", limit)
    draft.take(get("maxextservers"), "scope.max_external_servers", limit)
    draft.take(get("maxextdirs"), "scope.max_external_folders", limit)


def _read_priorities(options: Options, draft: Draft) -> None:
    key = "frontier.priorities"
    shapes = {"urlpriority": r"(?i)[^?]*\.{}(\?.*)?", "serverpriority": r"(?i)https?://[^/]*{}.*"}
    priorities = [
        {"pattern": shape.format(re.escape(name)), "priority": priority}
        for option, shape in shapes.items()
        for name, priority in draft.value(options.get(option), read_priorities, [], key)
    ]
    draft.put(key, priorities)
