"""Reads and writes harvest files. A file with any fault is refused whole."""

from __future__ import annotations

import difflib
import re
from pathlib import Path
from typing import Any, NamedTuple

from harvester import seeds
from harvester.errors import InputError, Problem
from harvester.planning import option_headers, seed_settings
from harvester.planning.definition import KEYS, Definition, Member, settings_of
from harvester.planning.domains import registry
from harvester.planning.templates import Store
from harvester.template import builtin, headers, load, secrets, toml, trees
from harvester.template.formats import Reader, with_files
from harvester.template.model import Template
from harvester.template.shorthands import SHORTHANDS
from harvester.template.text import Malformed
from harvester.template.validation import Invalid, checked, template_of
from harvester.urls.proxies import Proxy
from harvester_db.core.database import Database
from harvester_db.model import embargoes
from harvester_db.planning import harvests
from harvester_db.planning.harvests import HarvestSeed

MAX_BYTES = 50_000_000
NO_CONTACT = "a snapshot needs a contact address, so that site owners can reach you; add set.http.contact to [options]"

_LIST_TOKEN = re.compile(r""""(?:[^"\\\n]++|\\.)*"|'[^'\n]*'|#.*|[][{},]""")

Where = tuple[str | int, ...]


class Applied(NamedTuple):
    """A harvest file that has been checked and is ready to store.

    `definition` has no seeds and no passwords, and names its template only if that is stored or built in.
    """

    definition: Definition
    template: Template  # The harvest's options are applied to it.
    secrets: secrets.Secrets
    seeds: list[HarvestSeed]
    remarks: list[str]
    is_upload: bool = False  # It came through the console or the API.


def read(database: Database, text: str, label: object, folder: Path | None) -> Applied:
    """Check a harvest's text. The files that it names are in `folder`; with None, no file is opened."""
    try:
        if not text.strip():
            raise Malformed(0, "the file is empty")
        try:
            return _applied(database, checked(Definition, toml.parse(text), KEYS), folder)
        except Invalid as invalid:
            message = Malformed(_line_of(text, invalid.path), _reworded(invalid)).at(label)
            raise InputError(message, Problem.INVALID_LINE, key=invalid.key, fault=invalid.fault) from None
    except Malformed as malformed:
        raise InputError(malformed.at(label)) from None


def _line_of(text: str, path: Where) -> int:
    """Return the line of a key, which may be an option spelt with dashes, or of an entry in a list."""
    dashed = [part.replace("_", "-") if isinstance(part, str) and part in SHORTHANDS else part for part in path]
    key_line = toml.line_of(text, path)
    if (other := toml.line_of(text, dashed)) and str(dashed[-1]) in text.split("\n")[other - 1]:
        key_line = other
    if not key_line or len(path) < 2 or not isinstance(place := path[1], int):
        return key_line
    rest, depth = text.split("\n", key_line - 1)[-1], 0
    for token in _LIST_TOKEN.finditer(rest) if not rest.lstrip().startswith("[") else ():
        if depth == 1 and not place and token[0][0] != "#":
            return key_line + rest.count("\n", 0, token.start())
        if token[0] in "[{":
            depth += 1
        elif token[0] in "]}":
            depth -= 1
        elif depth == 1 and token[0] == ",":
            place -= 1
        if not depth:
            break
    return key_line


def _reworded(invalid: Invalid) -> str:
    """Explain a misplaced key. In TOML a key below a heading belongs to it, which is easily overlooked."""
    path = invalid.path
    if len(path) == 2 and path[1] in Definition.model_fields and invalid.fault.startswith("there is no such"):
        return f"{invalid.key}: {path[1]} belongs at the top of the file, above any [heading]"
    if len(path) > 1 and path[0] in builtin.defaults() and path[0] not in Definition.model_fields:
        return f"{invalid.key}: this is a template's key; write set.{invalid.key} under [options], or name a template"
    return str(invalid)


def as_toml(database: Database, harvest: harvests.Harvest) -> str:
    tree = option_headers.shown(harvest.definition) or {}
    if not harvest.active:
        tree["active"] = False
    entries = [entry_of(seed.url, seed.scheme_guessed, seed.metadata) for seed in harvests.seeds(database, harvest.id)]
    if not entries:
        return toml.dump(tree)
    listed = [toml.inline(entry if len(entry) > 1 else entry["url"]) for entry in entries]
    body = listed[0] if len(listed) == 1 else "".join(f"\n    {line}," for line in listed) + "\n"
    # The seeds go above the first heading, since a key below one would belong to it.
    top, *tables = re.split(r"^(?=\n?\[)", toml.dump(tree), maxsplit=1, flags=re.MULTILINE)
    return "".join([top, f"seeds = [{body}]\n", *tables])


def entry_of(url: str, is_guessed: bool, metadata: dict[str, str] | None) -> dict[str, str]:
    """Return a seed as a harvest's file lists it. A sheet's column that is named url cannot replace the URL."""
    others = {name: value for name, value in (metadata or {}).items() if name != "url"}
    return {"url": url.removeprefix("http://") if is_guessed else url, **others}


def _applied(database: Database, written: Definition, folder: Path | None) -> Applied:
    if mismatch := written.mismatch():
        raise Invalid((mismatch[0],), mismatch[1])
    base, is_named = _template(database, written, folder)
    options = _checked_options(written.options, base, folder, ("options",))
    template = load.changed(base, settings_of(options))
    if written.kind == "snapshot" and not template.http.has_contact:
        raise Invalid(("kind",), NO_CONTACT)
    _check_steps(database, written)
    found, remarks = _seeds(written, folder)
    if found.prefixes:
        scope = seed_settings.settled(template, [seeds.Seed("", False)], found.prefixes)[0].scope
        prefixes = {"prefixes": list(scope.prefixes), "excluded_prefixes": list(scope.excluded_prefixes)}
        options = trees.merged(options, {"set": {"scope": prefixes}})
        template = load.changed(base, settings_of(options))
    try:
        gathered = secrets.gather(template)
    except InputError as error:
        raise Invalid(("template",), str(error)) from None
    kept = {
        "template": written.template if is_named else load.beyond_default(secrets.hidden(base)),
        "options": _without_password(options),
        "domains": tuple(_members(database, written, base, folder)),
        "seeds": (),
        "seed_files": (),
        "seed_column": "",
    }
    rows = [HarvestSeed(seed.url, seed.scheme_guessed, found.metadata.get(seed.url)) for seed in found.seeds]
    definition = written.model_copy(update=kept)
    option_headers.check_whole(definition)
    headers.check_whole(secrets.headers_of(template))
    if is_named:
        # Each firing takes these from the template anew.
        of_template = headers.written_in(secrets.headers_of(template))
        gathered = {key: value for key, value in gathered.items() if key not in of_template}
    gathered |= option_headers.written_in(definition)
    return Applied(option_headers.all_hidden(definition), template, gathered, rows, remarks)


def _template(database: Database, written: Definition, folder: Path | None) -> tuple[Template, bool]:
    """Return the harvest's template, and whether each firing looks it up again by name."""
    if isinstance(written.template, dict):
        try:
            return template_of(trees.merged(builtin.defaults(), with_files(written.template, folder))), False
        except Invalid as invalid:
            raise Invalid(("template", *invalid.path), invalid.fault) from None
    try:
        reading = Reader(Store(database).find).named(written.template, folder)
    except InputError as error:
        raise Invalid(("template",), str(error)) from None
    return reading.template, bool(reading.template.version) or written.template in builtin.names()


def _checked_options(options: dict[str, Any], base: Template, folder: Path | None, where: Where) -> dict[str, Any]:
    """Check the options, and return them with the pattern files that they name read in."""
    for name in options:
        if name != "set" and name not in SHORTHANDS:
            near = difflib.get_close_matches(name, SHORTHANDS, 1)
            hint = f"did you mean {near[0]}?" if near else "a template's key goes under set, as in set.http.contact"
            raise Invalid((*where, name), f"there is no such option; {hint}")
    changes: trees.Tree = {}
    for key, value in trees.flattened(options.get("set", {})):
        if key in ("logins", "seeds"):
            raise Invalid((*where, "set", key), "belongs in the template")
        changes = trees.merged(changes, trees.nested(key, value))
    try:
        changes = with_files(changes, folder)
        options = {**options, "set": changes} if changes else options
        load.changed(base, settings_of(options))
    except Invalid as invalid:
        name = next((name for name, key in SHORTHANDS.items() if key == invalid.key and name in options), "")
        raise Invalid((*where, name) if name else (*where, "set", *invalid.path), invalid.fault) from None
    return options


def _without_password(options: dict[str, Any]) -> dict[str, Any]:
    if proxy := settings_of(options).get(secrets.PROXY):
        plain = {key: value for key, value in options.items() if key != "proxy"}
        origin = Proxy.parse(str(proxy)).url.origin
        if "proxy" in plain.get("set", {}).get("http", {}):
            return trees.merged(plain, {"set": {"http": {"proxy": origin}}})
        return plain | {"proxy": origin}
    return options


def _members(database: Database, written: Definition, base: Template, folder: Path | None) -> list[Member]:
    members = {}
    for number, member in enumerate(written.domains):
        try:
            domain = registry.get(database, member.name)
            domain.configuration(member.configuration)
        except InputError as error:
            raise Invalid(("domains", number), str(error)) from None
        options = member.options and _checked_options(member.options, base, folder, ("domains", number, "options"))
        if options != _without_password(options) and "@" in str(settings_of(options)[secrets.PROXY]):
            raise Invalid(
                ("domains", number, "options"), "a proxy with a password can be set only for the whole harvest"
            )
        member = member.model_copy(update={"name": domain.name, "options": options})
        members[member.model_dump_json()] = member  # A member that is listed twice is crawled once.
    return list(members.values())


def _check_steps(database: Database, written: Definition) -> None:
    name, passed = written.continues, {written.name}
    while name:
        earlier = harvests.named(database, name)
        if name in passed or not earlier or earlier.kind != "snapshot":
            raise Invalid(
                ("continues",), "the steps go in a circle" if name in passed else f"there is no snapshot named {name}"
            )
        passed.add(name)
        name = (earlier.definition or {}).get("continues", "")


def _seeds(written: Definition, folder: Path | None) -> tuple[seeds.SeedList, list[str]]:
    """Read the seeds and any remarks. A bad seed in the file itself is an error, but a bad row in a sheet is not."""
    remarks: list[str] = []
    lists = []
    for number, entry in enumerate(written.seeds):
        lists.append(listed := seeds.from_arguments([entry.get("url", "")]))
        if listed.bad_rows or not (listed.seeds or listed.prefixes):
            cause = f"{listed.bad_rows[0].text!r} {listed.bad_rows[0].cause}" if listed.bad_rows else "has no url"
            raise Invalid(("seeds", number), cause)
        if metadata := {name: value for name, value in entry.items() if name != "url"}:
            listed.metadata = {seed.url: metadata for seed in listed.seeds}
            remarks += (f"{entry['url']}: {warning}" for warning in embargoes.warnings(metadata))
    for name in written.seed_files:
        if folder is None:
            raise Invalid(("seed_files",), "an upload cannot name a file")
        try:
            lists.append(listed := seeds.from_file(folder / name, written.seed_column))
        except InputError as error:
            raise Invalid(("seed_files",), str(error)) from None
        remarks += [*map(str, listed.bad_rows), *listed.notes]
    found = seeds.merged(lists)
    if lists and not found.seeds and not written.domains:
        raise Invalid(("seed_files" if written.seed_files else "seeds",), "there is no seed in them")
    return found, remarks
