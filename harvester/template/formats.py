"""Reads a template from a file in any of the formats, which are told apart by content."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from harvester.errors import InputError, Problem
from harvester.template import builtin, toml, trees
from harvester.template.importers.draft import Draft, SettingVerdict
from harvester.template.model import Template
from harvester.template.text import Malformed, as_typed, read_bytes, read_text
from harvester.template.trees import Tree
from harvester.template.validation import Invalid, template_of
from harvester.urls.patterns import Patterns

MAX_BYTES = 5_000_000
TOML, ORDER, BEANS = "TOML", "Heritrix 1 order.xml", "Heritrix 3 crawler-beans"
CONFIG_TEXT, CONFIG_XML = "HarvestMan config.txt", "HarvestMan config.xml"

Library = Callable[[str], Template | None]

_MAX_EXTENDS = 10
# Other crawlers count hops, whatever the pages hold, and start no browser of their own accord.
_IMPORTED: Tree = {"scope": {"max_hops": 25}, "browser": {"enabled": False}}


class ReadTemplate(NamedTuple):
    """A template, with the format of its file and a verdict on each setting in that file."""

    template: Template
    format: str
    findings: list[SettingVerdict]


class Reader:
    """Finds templates by name, reads their files, and follows `extends`."""

    def __init__(self, library: Library | None = None) -> None:
        self._library = library or (lambda _: None)
        self._depth = 0

    def named(self, source: str | Path, folder: Path | None = Path()) -> ReadTemplate:
        """Return the stored template of this name, or else the built-in one, or else the file."""
        if isinstance(source, str) and not (source == "default" and self._depth) and (stored := self._library(source)):
            return ReadTemplate(stored, "stored", [])
        if source in builtin.names():
            return self.built_in(str(source))
        path = folder / source if folder else None
        try:
            if path and path.exists():
                return self.of_bytes(file_bytes(path), source, path.parent)
        except (OSError, ValueError):  # No file can have such a name.
            pass
        what = "no such file, and no such template" if folder else "no such template"
        raise InputError(f"{source}: there is {what}", Problem.UNKNOWN_TEMPLATE)

    def file_or_named(self, source: str) -> ReadTemplate:
        """Prefer a file to a template of the same name, so that the library is asked only if it is needed."""
        with contextlib.suppress(OSError):
            if (path := Path(source)).is_file():
                return self.of_bytes(file_bytes(path), source, path.parent)
        return self.named(source)

    def built_in(self, name: str) -> ReadTemplate:
        if name == "default":
            return ReadTemplate(template_of(builtin.defaults()), TOML, [])
        # This reader has no library, so that a stored template cannot change what a built-in one extends.
        return Reader().of_bytes(builtin.path_of(name).read_bytes(), name, builtin.FOLDER)

    def of_bytes(self, data: bytes, label: object, folder: Path | None) -> ReadTemplate:
        """Read a template's source. The files that it names are in `folder`; with None, no file is opened."""
        try:
            if len(data) > MAX_BYTES:
                raise Malformed(0, f"a template can be at most {MAX_BYTES // 1_000_000} MB")
            text = as_typed(data)
            if not text.strip():
                raise Malformed(0, "the file is empty")
            if re.search(r"[\0-\x08\x0e-\x19\x1c-\x1f]", text[:20]):
                raise Malformed(0, "this is not a text file, or is UTF-16 without a byte order mark; save it as UTF-8")
            if text.lstrip().startswith("<"):
                return _of_xml(text, Draft(folder))
            if re.search(r"^[ \t]*(?i:project|network|download|control|system|indexer)\.", text, re.MULTILINE):
                from harvester.template.importers.harvestman import syntax, translation

                translation.read(syntax.from_text(text), draft := Draft(folder))
                return _finished(draft, CONFIG_TEXT)
            return self._of_toml(text, folder)
        except Malformed as malformed:
            raise InputError(malformed.at(label)) from None

    def _of_toml(self, text: str, folder: Path | None) -> ReadTemplate:
        tree = toml.parse(text)
        base = tree.pop("extends", "default")
        if not isinstance(base, str) or self._depth >= _MAX_EXTENDS:
            cause = "they extend each other in a circle" if isinstance(base, str) else "must be a name or a file"
            raise Malformed(toml.line_of(text, ["extends"]), f"extends: {cause}")
        self._depth += 1
        try:
            under = builtin.defaults() if base == "default" else plain(self.named(base, folder).template)
            template = template_of(trees.merged(under | {"name": "", "version": 0}, with_files(tree, folder)))
        except Invalid as invalid:
            cause = str(invalid)
            if invalid.path[:1] in (("schedule",), ("options",), ("kind",), ("template",)):
                cause = f"{invalid.key}: this looks like a harvest, not a template"
            raise Malformed(toml.line_of(text, invalid.path), cause) from None
        finally:
            self._depth -= 1
        keys = (key for key, _ in trees.flattened(tree))
        findings = [SettingVerdict("applied", 0, key, "as written") for key in keys]
        for warning in template.warnings:
            findings.append(SettingVerdict("unsupported", 0, "warnings", warning, affects_scope=True))
        return ReadTemplate(template, TOML, findings)


def file_bytes(path: Path, most: int = MAX_BYTES) -> bytes:
    try:
        return read_bytes(path, most)
    except ValueError as error:
        raise InputError(f"{path}: cannot be read: {error}") from None


def plain(template: Template) -> Tree:
    return template.model_dump(mode="json", exclude_defaults=True)


def with_files(tree: Tree, folder: Path | None) -> Tree:
    """Read in the pattern files that a tree names, and make its cookies file's path absolute. Raises Invalid."""
    for section, key in (("scope", "traps_file"), ("scope", "junk_file"), ("http", "cookies_file")):
        table = tree.get(section)
        if not isinstance(table, dict) or not (name := table.get(key)):
            continue
        if folder is None or not isinstance(name, str):
            raise Invalid((section, key), "must be the name of a file" if folder else "an upload cannot name a file")
        path, table = (folder / Path(name).expanduser()).absolute(), dict(table)
        if key == "cookies_file":
            table[key] = str(path)
        else:
            try:
                own = table.get(listed := key.removesuffix("_file"), [])
                table[listed] = [*(own if isinstance(own, list) else [own]), *_patterns_in(path)]
            except ValueError as error:
                raise Invalid((section, key), f"{name}: {error}") from None
            del table[key]
        tree = {**tree, section: table}
    return tree


def _patterns_in(path: Path) -> list[str]:
    patterns = []
    for number, line in enumerate(map(str.strip, read_text(path, MAX_BYTES).split("\n")), 1):
        if line and not line.startswith("#"):
            try:
                Patterns([line])
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
            patterns.append(line)
    return patterns


def _of_xml(text: str, draft: Draft) -> ReadTemplate:
    from harvester.template.importers import xml
    from harvester.template.importers.harvestman import syntax, translation
    from harvester.template.importers.heritrix.translation import read_beans, read_order

    root = xml.parse(text)
    match root.tag.lower():
        case "crawl-order":
            read_order(root, draft)
            return _finished(draft, ORDER)
        case "beans":
            read_beans(root, draft)
            return _finished(draft, BEANS)
        case "harvestman":
            translation.read(syntax.from_xml(root), draft)
            return _finished(draft, CONFIG_XML)
    raise Malformed(root.line, f"<{root.tag[:40]}> begins no template; <crawl-order>, <beans> and <HarvestMan> do")


def _finished(draft: Draft, format_: str) -> ReadTemplate:
    findings = draft.report()
    warnings = [f"line {found.line}: {found.setting}: {found.text}" for found in findings if found.affects_scope]
    under = trees.merged(builtin.defaults(), _IMPORTED)
    try:
        return ReadTemplate(template_of(trees.merged(under, draft.tree | {"warnings": warnings})), format_, findings)
    except Invalid as invalid:
        keys = (".".join(map(str, invalid.path[:end])) for end in range(len(invalid.path), 0, -1))
        raise Malformed(next(filter(None, map(draft.lines.get, keys)), 0), str(invalid)) from None
