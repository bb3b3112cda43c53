"""What a template or a harvest may not do when it comes over the network.

An upload can name no file, since it is read with no folder, and no template can loosen the SSRF guard. This module
checks the rest.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from harvester.errors import InputError
from harvester.planning import header_guards, routes
from harvester.planning.definition import settings_of
from harvester.planning.harvests import firing, harvest_file, preview
from harvester.planning.harvests.harvest_file import Applied
from harvester.planning.templates import Store
from harvester.policy.privacy import secret_headers
from harvester.template import builtin, headers, load, secrets, trees
from harvester.template.formats import Reader, ReadTemplate, with_files
from harvester.template.model import Template
from harvester.template.validation import Invalid, template_of
from harvester_db.core.database import Database
from harvester_db.planning import jobs, templates
from harvester_db.planning.harvests import Harvest

_NO_FOLDER = "mirror.basedir: an upload cannot choose where files are written"


class _GuardedStore(Store):
    """The template store as an upload sees it, in which templates with passwords cannot be extended."""

    is_for_web = True

    def find(self, name: str) -> Template | None:
        found = super().find(name)
        if found and (routes.site_secrets(found) or secrets.written_in(found)):
            raise InputError(f"extends: an upload cannot extend {name}, which holds passwords")
        return found


def harvest(database: Database, text: str) -> Applied:
    applied = harvest_file.read(database, text, "the harvest", None)
    named = applied.definition.template
    base = Store(database).named(named) if isinstance(named, str) else None
    check(applied.template, base)
    its_routes = routes.of(applied.template)
    for member in applied.definition.domains:
        its_routes |= routes.of(check(load.changed(applied.template, settings_of(member.options)), base))
    if base:
        header_guards.check_harvest(database, applied, base)
    if routes.untrusted(database, its_routes):
        # Planning refuses a route that a password would take. Each firing plans anew, since logins can be added later.
        preview.preview(database, applied)
    return applied._replace(is_upload=True)


def template(database: Database, source: str | trees.Tree, changes: Mapping[str, object]) -> Template:
    """Check an uploaded template, which is given by name or in full, and apply the changes."""
    base = None
    if isinstance(source, str):
        whole = base = Store(database).named(source)
    else:
        try:
            whole = template_of(trees.merged(builtin.defaults(), with_files(source, None)))
        except Invalid as invalid:
            raise InputError(f"template: {invalid}") from None
    found = check(load.changed(whole, settings(changes)), base)
    headers.check_whole(secrets.headers_of(found))
    return found


def settings(changes: Mapping[str, object]) -> Mapping[str, object]:
    for key, value in changes.items():
        if "mirror.basedir" in dict(trees.flattened(with_files(trees.nested(key, value), None))):
            raise InputError(_NO_FOLDER)
    return changes


def check(found: Template, base: Template | None = None) -> Template:
    """Refuse what an upload may not set. `base` is the stored template that it changes, which is trusted."""
    usual = base or load.load()
    if found.logins != usual.logins and secrets.names_variables(found):
        raise InputError("logins: an upload cannot name the server's variables; write the password itself")
    header_guards.check_changes(found, usual)
    if routes.site_secrets(usual) and routes.site_secrets(found):
        if found.logins != usual.logins and any(login.certificate for login in found.logins):
            raise InputError("logins: an upload cannot name a certificate to trust with stored passwords")
        if found.http.proxy != usual.http.proxy:
            raise InputError("http.proxy: an upload cannot send stored passwords through another proxy")
        if routes.steps_of(found) - routes.steps_of(usual):
            raise InputError("browser.steps: an upload cannot add steps to pages that stored passwords open")
        if found.browser.umbra not in ("", usual.browser.umbra):
            raise InputError("browser.umbra: an upload cannot give another broker the use of stored passwords")
    if found.mirror.basedir != usual.mirror.basedir:
        raise InputError(_NO_FOLDER)
    if found.http.cookies_file != usual.http.cookies_file:
        raise InputError("http.cookies_file: an upload cannot name a file")
    return found


def check_submitted_seeds(database: Database, source: str | trees.Tree, given: Iterable[str]) -> None:
    if isinstance(source, str):
        header_guards.check_seeds(Store(database).named(source), given)


def check_job_seeds(database: Database, job_id: int, given: Iterable[str]) -> None:
    plan = jobs.plan(database, job_id)
    known = (seed.url for seed in plan.seeds if seed.parent_id is None)
    header_guards.check_seeds(load.from_stored(plan.template), given, known)


def check_harvest_seeds(database: Database, stored: Harvest, given: Iterable[str]) -> None:
    definition = firing.definition_of(stored)
    source = definition.template
    base = Store(database).named(source) if isinstance(source, str) else load.from_stored(source)
    whole = load.changed(base, settings_of(definition.options))
    header_guards.check_seeds(whole, given, header_guards.seeds_of(database, stored))


def check_for_domain(database: Database, name: str) -> None:
    """Refuse a template with passwords, since every harvest that takes the domain would use it, snapshots too."""
    if routes.site_secrets(Store(database).named(name)):
        raise InputError(f"template: {name} holds passwords, so only the command line can give it to a domain")


def save_template(database: Database, name: str, data: bytes) -> tuple[int, ReadTemplate]:
    is_new = all(version.name != name for version in templates.versions(database))
    before = Store(database).named(name) if not is_new or name in builtin.names() else None

    def vet(found: Template) -> Template:
        # An operator's own files may extend a name that exists, and would take the new route along with their logins.
        if before and routes.untrusted(database, routes.steps_of(found) - routes.steps_of(before)):
            raise InputError(f"{name} may be in use, so an upload cannot add browser.steps to it; choose a new name")
        if before and (added := routes.untrusted(database, routes.of(found) - routes.of(before))):
            raise InputError(f"{name} may be in use, so an upload cannot reroute it to {min(added)}; choose a new name")
        # Its seeds would count as checked when an operator next stores the real values.
        if before and secret_headers.follow_the_seeds(before):
            raise InputError(f"{name} holds secret headers, so an upload cannot replace it; choose a new name")
        if before:
            header_guards.check_replacing(database, name, before)
        return _confined(found)

    return _GuardedStore(database).save(name, data, "the template", None, is_new, vet)


def read_template(database: Database, data: bytes) -> ReadTemplate:
    read = Reader(_GuardedStore(database).find).of_bytes(data, "the template", None)
    return read._replace(template=_confined(read.template))


def _confined(found: Template) -> Template:
    """Check a template, but drop its mirror folder instead of refusing it: most HarvestMan files name one."""
    return check(found.model_copy(update={"mirror": found.mirror.model_copy(update={"basedir": ""})}))
