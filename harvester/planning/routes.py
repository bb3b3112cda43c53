"""Keeping stored passwords away from a proxy or an Umbra broker that someone else has chosen.

A job is put together from a harvest, a template and its domains, which different people can change at any time. Whoever
runs its proxy can read its passwords, and whoever runs its broker can have pages fetched with them. So a password may
take a route, that is a proxy or a broker, only if the same file names both, or if an operator has named the route on
the command line. A list of browser steps counts as a route too, since its author acts within the signed-in pages.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

from harvester.errors import InputError
from harvester.template import headers, secrets, trees
from harvester.template.model import BrowserStep, Template
from harvester.urls import brokers
from harvester.urls.proxies import Proxy
from harvester_db.core.database import Database
from harvester_db.planning import trusted_routes

_STEPS = "browser.steps:"


def of(template: Template) -> set[str]:
    """Return the addresses of a template's proxy and broker, without their passwords, and the names of its steps."""
    return _addresses([template.http.proxy, template.browser.umbra]) | steps_of(template)


def steps_of(template: Template) -> set[str]:
    return _steps_in({"browser": {"steps": template.browser.steps}, "sites": [{"set": s.set} for s in template.sites]})


def in_settings(settings: Mapping[str, object]) -> set[str]:
    found = _addresses(str(settings.get(key, "")) for key in (secrets.PROXY, secrets.BROKER))
    return found.union(*(_steps_in(trees.nested(key, value)) for key, value in settings.items()))


def trust(database: Database, routes: set[str]) -> None:
    trusted_routes.add(database, routes)


def untrusted(database: Database, routes: set[str]) -> set[str]:
    return routes - _addresses(trusted_routes.every(database)) if routes else set()


def site_secrets(template: Template) -> set[object]:
    """Return what a template sends to sites and must keep from everyone else. The values are only for comparing."""
    written = {item for item in secrets.written_in(template).items() if item[0] not in (secrets.PROXY, secrets.BROKER)}
    logins = {login.model_dump_json() for login in template.logins}
    in_headers = headers.secret_values(secrets.headers_of(template)).items()
    return {*written, *logins, *in_headers, *filter(None, [template.http.cookies_file])}


def check_options(database: Database, stored: Template, template: Template, settings: Mapping[str, object]) -> None:
    """Check `template`, which is a stored one with a harvest's `settings` laid over it. Raises InputError."""
    if site_secrets(stored) and (routes := untrusted(database, of(template) - of(stored))):
        refuse(f"the passwords of the template {stored.name}", routes)
    adds_secrets = site_secrets(template) - site_secrets(stored)
    if adds_secrets and (routes := untrusted(database, of(template) - in_settings(settings))):
        refuse("the harvest's passwords", routes)


def check_domains(database: Database, template: Template, with_logins: Iterable[str]) -> None:
    """Check that these domains, which have logins of their own, may be crawled with a template. Raises InputError."""
    if (domain := next(iter(with_logins), None)) and (routes := untrusted(database, of(template))):
        refuse(f"the login for {domain}", routes)


def refuse(what: str, routes: set[str]) -> NoReturn:
    route = min(routes)
    if route.startswith(_STEPS):
        raise InputError(
            f"{what} cannot be used with browser.steps that were written in the console or the API; "
            "an operator can allow them, by storing a harvest or a template that has them from the command line"
        )
    kind = "broker" if _is_broker(route) else "proxy"
    raise InputError(
        f"{what} cannot go through the {kind} {route}, which was named in the console or the API; "
        "an operator can allow it, by storing a harvest or a template that names it from the command line"
    )


def _steps_in(tree: trees.Tree) -> set[str]:
    """Name each list of steps in these settings, and in those of their sites, by its checksum."""
    steps = [BrowserStep.model_validate(step).model_dump() for step in _listed(tree.get("browser", {}).get("steps"))]
    own = {_STEPS + hashlib.sha256(json.dumps(steps).encode()).hexdigest()} if steps else set()
    return own.union(*(_steps_in(site["set"]) for site in _listed(tree.get("sites"))))


def _listed(one_or_more: Any) -> Sequence[Any]:
    return [one_or_more] if isinstance(one_or_more, dict) else one_or_more or ()


def _addresses(given: Iterable[str]) -> set[str]:
    return {_address(text) for text in map(str.strip, given) if text}


def _address(text: str) -> str:
    if text.startswith(_STEPS):
        return text
    return brokers.without_login(text) if _is_broker(text) else Proxy.parse(text).url.origin


def _is_broker(text: str) -> bool:
    return text.lower().startswith(("amqp://", "amqps://"))
