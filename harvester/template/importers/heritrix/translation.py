"""The steps from a Heritrix file to a draft."""

from __future__ import annotations

from harvester.template.importers.draft import Draft, Setting
from harvester.template.importers.heritrix import (
    beans,
    fetch,
    leftovers,
    order,
    output,
    politeness,
    scope,
    sheets,
    umbra,
)
from harvester.template.importers.heritrix.profile import Profile
from harvester.template.importers.xml import Element
from harvester.template.text import Malformed

_DEFAULT_TAKEN = "the default in its Spring expression is taken, since no environment variable is read"
_NO_DEFAULT = "it is left out: its Spring expression has no plain default, and no environment variable is read"


def read_order(root: Element, draft: Draft) -> None:
    profile = order.profile_of(root)
    scope.read(profile, draft)
    _read_beyond_scope(profile, draft)
    folder = profile.setting("CrawlController", "settings-directory")
    if folder and folder.text and draft.folder and any((draft.folder / folder.text).glob("*/**/settings.xml")):
        draft.unsupported(folder, "the overrides for single domains in this folder are not read", affects_scope=True)
    leftovers.judge(profile, draft, [])


def read_beans(root: Element, draft: Draft) -> None:
    found = beans.Beans(root)
    profile = beans.profile_of(found.top, found.by_name)
    scope.read(profile, draft)
    _read_beyond_scope(profile, draft)
    umbra.read(found.top, profile, draft)
    if not profile.known:
        raise Malformed(root.line, "these are Spring beans, but none of them is Heritrix's")
    sheets.read(found, profile, draft, _read_beyond_scope)
    for stray in (*found.placeholders, *found.strays):
        _judge_stray(stray, draft)
    leftovers.judge(profile, draft, found.top)
    _note_expressions(found.evaluated, profile, draft)


def _read_beyond_scope(profile: Profile, draft: Draft) -> None:
    for part in (politeness, fetch, output):
        part.read(profile, draft)


def _note_expressions(evaluated: dict[Setting, bool], profile: Profile, draft: Draft) -> None:
    """Add a verdict for each Spring expression. None repeats a value, which may be a password."""
    of_scope = scope.sources(profile) if evaluated else set()
    switches = {bean.get("enabled") for bean in profile.root.walk() if bean.kind}
    properties = Setting("", 0, children=[child for bean in profile.known for child in bean.children])
    in_use = set(properties.walk(lambda setting: not setting.kind))
    for setting, has_default in evaluated.items():
        findings = draft.findings.get(setting)
        if not (findings or setting in switches or setting in in_use):
            continue  # The verdict on its bean says why it does not matter.
        if not has_default:
            draft.unsupported(setting, _NO_DEFAULT, affects_scope=setting in of_scope)
        elif findings:
            findings[-1] = findings[-1]._replace(text=f"{findings[-1].text}; {_DEFAULT_TAKEN}")
        else:
            draft.applied(setting, _DEFAULT_TAKEN)


def _judge_stray(stray: Setting, draft: Draft) -> None:
    if stray.name.startswith("%{UMBRA_"):
        draft.irrelevant(stray, umbra.PLACEHOLDER)
    elif stray.name.startswith("%{") or stray.is_placeholder:
        draft.irrelevant(stray, leftovers.PLACEHOLDER)
    elif stray.name.startswith("<"):
        why = "only beans are read; no other file is opened and no script is run"
        draft.unsupported(stray, why, affects_scope=True)
    else:
        why = "it names no property of a bean in this file"
        draft.unsupported(stray, why, affects_scope=stray.name.startswith("scope"))
