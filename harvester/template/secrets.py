"""A template's passwords, cookies and secret headers, which are kept apart from all that is stored or shown of it."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path

from harvester.errors import InputError
from harvester.template import cookies_file, headers, saved_logins
from harvester.template.headers import VARIABLE, is_written
from harvester.template.model import HIDDEN, Login, Template
from harvester.template.text import Malformed, read_text
from harvester.template.trees import Tree
from harvester.urls import brokers
from harvester.urls.proxies import Proxy

Secrets = dict[str, str]

PROXY, COOKIES, BROKER = "http.proxy", "http.cookies_file", "browser.umbra"
STORAGE = f"{COOKIES}.storage"  # A saved login has this beside its cookies.

MAX_COOKIES_FILE = 5_000_000


def written_in(template: Template) -> Secrets:
    """Return the secrets that are written in a template, by key. `hidden` takes out the same ones."""
    found = {}
    if template.http.proxy and Proxy.parse(template.http.proxy).authorization:
        found[PROXY] = template.http.proxy
    if "@" in template.browser.umbra:
        found[BROKER] = template.browser.umbra
    for number, login in enumerate(template.logins):
        found |= {f"logins.{number}.{name}": value for name, value in _values(login).items() if is_written(value)}
    return found | headers.written_in(headers_of(template))


def gather(template: Template) -> Secrets:
    """Return all the secrets that a job needs, its cookies file included."""
    found = written_in(template)
    if name := template.http.cookies_file:
        try:
            if saved_logins.is_saved_login(text := read_text(Path(name), MAX_COOKIES_FILE)):
                found[COOKIES], found[STORAGE] = map(json.dumps, saved_logins.parse(text))
            else:
                found[COOKIES] = json.dumps(cookies_file.parse(text))
        except (ValueError, InputError) as error:
            raise InputError(f"{COOKIES}: {name} cannot be read: {error}") from None
        except Malformed as malformed:
            raise InputError(malformed.at(name)) from None
    return found


def hidden(template: Template) -> Template:
    logins = tuple(
        _with_values(login, {name: HIDDEN if is_written(value) else value for name, value in _values(login).items()})
        for login in template.logins
    )
    proxy = template.http.proxy and Proxy.parse(template.http.proxy).url.origin
    template = _with_headers(template, headers.hidden(headers_of(template)))
    return _with_secrets(template, logins, proxy, brokers.without_login(template.browser.umbra))


def restored(template: Template, secrets: Mapping[str, str]) -> Template:
    logins = tuple(
        _with_values(login, {name: secrets.get(f"logins.{n}.{name}", value) for name, value in _values(login).items()})
        for n, login in enumerate(template.logins)
    )
    proxy, broker = secrets.get(PROXY, template.http.proxy), secrets.get(BROKER, template.browser.umbra)
    template = _with_headers(template, headers.restored(headers_of(template), secrets))
    return _with_secrets(template, logins, proxy, broker)


def usable(login: Login) -> Login:
    """Return a login with its variables filled in from this process's environment. Raises InputError."""

    def value_of(text: str) -> str:
        if text == HIDDEN:
            raise InputError(f"the password for {login.host} is not kept with the job; name the template again")
        return _from_environment(text, f"the login for {login.host}")

    filled = _with_values(login, {name: value_of(value) for name, value in _values(login).items()})
    return filled.model_copy(update={"user": value_of(login.user)})


def with_usable_headers(template: Template) -> Template:
    """Fill in the variables of secret headers from this process's environment. Raises InputError."""

    def value_of(key: str, text: str) -> str:
        name = key.partition("http.headers.")[2]
        if text == HIDDEN:
            raise InputError(f"the value of the header {name} is not kept with the job; name the template again")
        if not (value := _from_environment(text, f"the header {name}")).isprintable() and value != text:
            raise InputError(f"the header {name} needs one line of text in {text}")
        return value

    return _with_headers(template, headers.changed(headers_of(template), value_of))


def headers_of(template: Template) -> Tree:
    """Return the parts of a template that hold request headers, as the module `headers` takes them."""
    return {"http": {"headers": template.http.headers}, "sites": [{"set": site.set} for site in template.sites]}


def names_variables(template: Template) -> bool:
    texts = (text for login in template.logins for text in (login.user, *_values(login).values()))
    return any(map(VARIABLE.fullmatch, texts))


def _from_environment(text: str, needed_by: str) -> str:
    if not (variable := VARIABLE.fullmatch(text)):
        return text
    if not (found := os.environ.get(variable[1], "").rstrip("\r\n")):
        raise InputError(f"{needed_by} needs the variable {variable[1]}, which is not set")
    return found


def _with_headers(template: Template, tree: Tree) -> Template:
    http = template.http.model_copy(update={"headers": tree["http"]["headers"]})
    sites = tuple(
        site if site.set == new["set"] else site.model_copy(update=new)
        for site, new in zip(template.sites, tree["sites"], strict=True)
    )
    return template.model_copy(update={"http": http, "sites": sites})


def _values(login: Login) -> dict[str, str]:
    """Return the values that may be secret. Nothing tells which field of a form is the password, so all count."""
    return {"password": login.password} | {f"fields.{name}": value for name, value in login.fields.items()}


def _with_values(login: Login, values: Mapping[str, str]) -> Login:
    fields = {name: values[f"fields.{name}"] for name in login.fields}
    return login.model_copy(update={"password": values["password"], "fields": fields})


def _with_secrets(template: Template, logins: tuple[Login, ...], proxy: str, broker: str) -> Template:
    http = template.http.model_copy(update={"proxy": proxy})
    browser = template.browser.model_copy(update={"umbra": broker})
    return template.model_copy(update={"logins": logins, "http": http, "browser": browser})
