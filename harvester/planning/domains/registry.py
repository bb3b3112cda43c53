"""The registered domains, and what operators have set for each."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from pydantic import Field

from harvester import seeds, urls
from harvester.errors import InputError, Problem
from harvester.formatting import one_line
from harvester.seeds import addresses, decoding
from harvester.seeds.results import joined_columns
from harvester.system.vault import Vault
from harvester.template import load, secrets
from harvester.template.model import Login, Section
from harvester.urls.domains import is_address, is_public_suffix, registered_domain
from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.planning import registry
from harvester_db.planning.registry import DomainEntry

DEFAULT = "default"

_PLAIN = re.compile(r"((?:(?!xn--)[a-z0-9][a-z0-9-]{0,62}\.){1,5}([a-z]{2,24}))\.?")
_BATCH = 20_000


class Configuration(Section):
    """One way to crawl a domain, as in NetarchiveSuite: its template, seed lists, caps and logins."""

    template: str = ""  # If this is empty, the harvest's template is used.
    seed_lists: tuple[str, ...] = (DEFAULT,)
    objects: int | None = None
    bytes: int | None = None
    logins: tuple[Login, ...] = ()


class Details(Section):
    traps: tuple[str, ...] = ()
    seed_lists: dict[str, tuple[tuple[str, bool], ...]] = Field(default_factory=dict)
    configurations: dict[str, Configuration] = Field(default_factory=dict)
    default: str = DEFAULT
    notes: str = ""


# Validating these would build their schemas, which most crawls never need.
_USUAL, _NO_DETAILS = Configuration.model_construct(), Details.model_construct()


@dataclass(slots=True)
class RegisteredDomain:
    """A domain in the registry. Until more is set, it has one configuration, whose only seed is its name."""

    name: str
    alias_of: str | None
    details: Details
    sealed: dict[str, str]

    @classmethod
    def of(cls, entry: DomainEntry) -> RegisteredDomain:
        details = Details.model_validate(entry.details) if entry.details else _NO_DETAILS
        return cls(entry.name, entry.alias_of, details, entry.secrets or {})

    def configuration(self, name: str = "") -> Configuration:
        name = name or self.details.default
        if name != DEFAULT and name not in self.details.configurations:
            known = ", ".join({DEFAULT: None, **self.details.configurations})
            raise InputError(f"{self.name} has no configuration named {name}; it has {known}")
        return self.details.configurations.get(name, _USUAL)

    def seeds(self, configuration: Configuration) -> tuple[tuple[str, bool], ...]:
        own = ((f"http://{self.name}/", True),)
        if not self.details.seed_lists:
            return own
        return tuple(
            dict.fromkeys(seed for name in configuration.seed_lists for seed in self.details.seed_lists.get(name, own))
        )

    def logins(self, name: str, vault: Vault) -> tuple[Login, ...]:
        """Return a configuration's logins, with their passwords."""
        name = name or self.details.default
        logins = self.configuration(name).logins
        kept = vault.open_secrets(self.sealed).get(name) if logins else None
        return tuple(map(Login.model_validate, json.loads(kept))) if kept else logins

    def set_logins(self, name: str, logins: tuple[Login, ...], vault: Vault) -> tuple[Login, ...]:
        """Encrypt a configuration's logins into `sealed`, and return them without their passwords."""
        template = load.load().model_copy(update={"logins": logins})
        kept = {key: value for key, value in vault.open_secrets(self.sealed).items() if key != name}
        if secrets.written_in(template):
            kept[name] = json.dumps([login.model_dump(exclude_defaults=True) for login in logins])
        self.sealed = vault.seal_secrets(kept)
        return secrets.hidden(template).logins


@dataclass
class Imported:
    added: int = 0
    known: int = 0
    reduced: int = 0  # This counts the hosts and URLs that were reduced to their registered domains.
    bad_rows: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def name_of(text: str) -> str:
    """Return the registered domain of a name or a URL."""
    href = urls.resolve(text.strip() if "://" in text else f"http://{text.strip()}")
    host = urls.split(href).host if href and href.startswith(urls.HARVESTED_SCHEMES) else ""
    if not is_address(host) and (not host or is_public_suffix(host) or not re.fullmatch(r"[\w.-]{3,253}", host)):
        raise InputError(f"{text[:100]!r} is not a domain name")
    return registered_domain(host)


def searched(part: str) -> str:
    """Return a search term as names are stored: in lower case and in punycode."""
    part = one_line(part.strip().lower())
    return urls.split(href).host if not part.isascii() and (href := urls.resolve(f"http://{part}")) else part


def get(database: Database, text: str) -> RegisteredDomain:
    if not (entry := registry.get(database, name := name_of(text))):
        raise InputError(f"{name} is not registered", Problem.UNKNOWN_DOMAIN, name=name)
    return RegisteredDomain.of(entry)


def change(database: Database, text: str, edit: Callable[[RegisteredDomain], list[str]]) -> RegisteredDomain:
    """Register a domain if need be, and call `edit`, which changes it and returns lines for its history."""
    name = name_of(text)

    def edited(entry: DomainEntry) -> tuple[DomainEntry, list[str]]:
        said = edit(domain := RegisteredDomain.of(entry))
        details = domain.details.model_dump(mode="json", exclude_defaults=True)
        return entry._replace(alias_of=domain.alias_of, details=details or None, secrets=domain.sealed or None), said

    return RegisteredDomain.of(registry.change(database, name, edited))


def import_bytes(database: Database, data: bytes, source: str, column: str | None) -> Imported:
    """Read a list with a domain on each line; or any sheet of seeds, whose other columns are kept."""
    done = Imported()
    rows = _rows(data, source, column, done)
    for some in bulk.chunks(list(rows), _BATCH):
        done.added += registry.add(database, [(name, rows[name]) for name in some])
    done.known = len(rows) - done.added
    return done


def columns_replaced_by(database: Database, data: bytes, source: str) -> list[str]:
    given = {name: columns for name, columns in _rows(data, source, None, Imported()).items() if columns}
    return sorted(
        f"{entry.name}, {column}: {value}"
        for entry in registry.among(database, list(given))
        for column, value in json.loads(entry.metadata or "{}").items()
        if value and given[entry.name].get(column) != value
    )


def _rows(data: bytes, source: str, column: str | None, done: Imported) -> dict[str, dict[str, str] | None]:
    """Return each domain in a file, with its other columns."""
    rows, other_columns = dict[str, dict[str, str] | None](), []
    for host, metadata in _hosts(data, source, column, done):
        if is_public_suffix(host):
            done.bad_rows.append(f"{source}: {host} is a public suffix, not a domain")
            continue
        name = registered_domain(host)
        if name != host:
            done.reduced += 1
        rows[name] = None
        if metadata:
            other_columns.append((name, metadata))
    if not rows:
        raise InputError(f"there are no domains in {source}{f': {done.bad_rows[0]}' if done.bad_rows else ''}")
    return rows | joined_columns(other_columns)


def _hosts(data: bytes, source: str, column: str | None, done: Imported) -> Iterator[tuple[str, dict[str, str] | None]]:
    # A registry's list has millions of plain names, which need none of the care that a typed list does.
    if not column and not decoding.is_workbook(data) and (lines := _lines_of_list(data, source)):
        for number, line in enumerate(lines):
            if (plain := _PLAIN.fullmatch(line.strip().lower())) and addresses.is_top_level_domain(plain[2]):
                lines[number] = ""
                yield plain[1], None
        data = "\n".join(lines).encode()
    found = seeds.from_bytes(data, source, column)
    done.bad_rows += map(str, found.bad_rows)
    done.bad_rows += [f"{source}: {prefix} is a prefix, not a domain" for prefix in found.prefixes]
    done.notes += found.notes
    yield from ((urls.split(seed.url).host.removesuffix("."), found.metadata.get(seed.url)) for seed in found.seeds)


def _lines_of_list(data: bytes, source: str) -> list[str] | None:
    """Return the lines of a plain list, or None if the file may be a table."""
    try:
        text = decoding.decode(data)[0]
    except decoding.UnreadableError as error:
        raise InputError(f"the list {source} {error}") from None
    return None if re.search(r"^[^#\n,;\t|]*[,;\t|]", text[:100_000], re.MULTILINE) else text.split("\n")
