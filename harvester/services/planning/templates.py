"""Stored and built-in templates."""

import contextlib

from pydantic import Field

from harvester.errors import Forbidden, InputError
from harvester.planning import uploads
from harvester.planning.domains.registry import RegisteredDomain
from harvester.planning.harvests import firing
from harvester.planning.templates import Download, Store, built_in
from harvester.reports import templates
from harvester.reports.templates import TemplateCheck, TemplateVersion
from harvester.services.caller import Caller, InputFile
from harvester.services.common import EVERYTHING, Id, Name, Page, Paging, Request, looking_up
from harvester.services.revisions import State, Subject, as_lines, audited
from harvester.template import builtin, load, secrets
from harvester.template.formats import Library, Reader
from harvester.template.model import Template
from harvester_db.planning import harvests, registry
from harvester_db.planning import templates as rows


class StoredTemplate(TemplateCheck):
    name: str
    version: int | None


class TemplateInFull(StoredTemplate):
    description: str
    toml: str


class ConvertedTemplate(TemplateCheck):
    toml: str
    has_passwords: bool


class EarlierVersion(Request):
    version: Id | None = Field(description="With null, the built-in template of this name")


def subject(caller: Caller, name: str) -> Subject:
    def read() -> State | None:
        if stored := name.isprintable() and rows.get(caller.database, name, None):
            return _state(load.from_stored(stored[1].template), stored[0])
        return _state(Store(caller.database).named(name), None) if is_built_in(name) else None

    return Subject(f"the template {name}", read)


def _state(template: Template, version: int | None) -> State:
    return State(as_lines(secrets.hidden(template).model_dump(mode="json", exclude={"name", "version"})), version)


def is_built_in(name: str) -> bool:
    return name in builtin.names()


def harvests_using(caller: Caller, name: str) -> list[str]:
    """Name the harvests that take a template's latest version at each run, themselves or for one of their domains."""
    # Each pair is a domain and its configuration. The default one is also there with no name, as harvests ask for it.
    configured, is_in_snapshots = set[tuple[str, str]](), False
    for domain in map(RegisteredDomain.of, registry.with_details(caller.database)):
        for its_name in ("", *domain.details.configurations):
            if domain.configuration(its_name).template == name:
                configured.add((domain.name, its_name))
                is_in_snapshots |= not its_name and not domain.alias_of
    return [
        definition.name
        for definition in map(firing.definition_of, harvests.every(caller.database))
        if definition.template == name
        or (definition.kind == "snapshot" and is_in_snapshots)
        or any((member.name, member.configuration) in configured for member in definition.domains)
    ]


def list_templates(caller: Caller, versions: bool = False, paging: Paging = EVERYTHING) -> Page[TemplateVersion]:
    return paging.by_position(templates.listed(caller.database, versions))


def check_template(caller: Caller, file: InputFile) -> TemplateCheck:
    """Say what becomes of each setting in an uploaded file. Nothing is stored."""
    return templates.checked(uploads.read_template(caller.database, file.data))


def find_stored(caller: Caller, name: str) -> Template | None:
    return Store(caller.database).find(name)


def check_local(source: str, library: Library) -> tuple[TemplateCheck, Template]:
    """Check a file of this machine, or else a named template, with its cookies file. It needs no caller or database."""
    read = Reader(library).file_or_named(source)
    secrets.gather(read.template)
    return templates.checked(read), read.template


def convert_local(source: str, library: Library) -> ConvertedTemplate:
    read = Reader(library).file_or_named(source)
    has_passwords = bool(secrets.written_in(read.template))
    return {**templates.checked(read), "toml": load.as_toml(read.template), "has_passwords": has_passwords}


def get_template(caller: Caller, name: Name) -> TemplateInFull:
    """Show NAME or NAME@VERSION: its settings where they differ from the default, without passwords; and its check."""
    store, check = Store(caller.database), TemplateCheck()
    with looking_up():
        found = Reader(store.find).named(name, None).template
    # A file that was stored with files beside it cannot be read again alone.
    with contextlib.suppress(InputError):
        if found.version and not (source := store.download(name)).is_secret:
            check = templates.checked(Reader(store.find).of_bytes(source.data, name, None))
    stored: StoredTemplate = {**check, "name": name.partition("@")[0], "version": found.version or None}
    toml = load.as_toml(secrets.hidden(found))
    return {**stored, "description": found.description, "warnings": found.warnings, "toml": toml}


def put_template(caller: Caller, name: Name, file: InputFile, *, is_new: bool = False) -> StoredTemplate:
    """Store a file in any of the formats, as a new template or the next version, and say what the check found."""
    with audited(caller, subject(caller, name)) as did:
        if caller.is_on_web:
            version, read = uploads.save_template(caller.database, name, file.data)
        else:
            version, read = Store(caller.database).save(name, file.data, file.label, file.folder, is_new)
        did(f"stored version {version} of the template {name}")
    return {**templates.checked(read), "name": name, "version": version}


def restore_template(caller: Caller, name: Name, given: EarlierVersion) -> StoredTemplate:
    """Store the file of an earlier version, or of the built-in template, again as the next version."""
    with looking_up():
        found = Store(caller.database).download(f"{name}@{given.version}") if given.version else built_in(name)
    if found.is_secret:
        raise Forbidden("that version holds passwords, so its file must be stored again by whoever has it")
    return put_template(caller, name, InputFile(found.data, found.file_name))


def may_download(caller: Caller, name: str) -> bool:
    """Whether `template_file` would give the file. It is told without opening any sealed password."""
    return caller.may("admin") or not Store(caller.database).holds_passwords(name)


def template_file(caller: Caller, name: str) -> Download:
    with looking_up():
        found = Store(caller.database).download(name)
    if found.is_secret:
        if not caller.may("admin"):
            raise Forbidden(f"{name} holds passwords, so only an admin may download it")
        caller.read(f"downloaded the template {name}, which holds passwords")
    return found
