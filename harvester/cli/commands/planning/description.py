"""`harvester description`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from harvester import services
from harvester.cli.support.backends import ID, Backend, with_backend
from harvester.cli.support.options import together
from harvester.errors import InputError

if TYPE_CHECKING:
    from harvester.services.planning.descriptions import Description, PastVersion


_what_is_described = together(
    click.argument("name", metavar="[HARVEST]", default=""),
    click.option("--job", metavar="JOB", type=ID, help="A job, in place of a harvest."),
    click.option("--seed", metavar="URL", default="", help="One of its seeds."),
)


@click.group()
def description() -> None:
    """See and change Dublin Core fields, rights and embargoes."""


@description.command()
@_what_is_described
@with_backend()
def show(backend: Backend, name: str, job: int | None, seed: str) -> None:
    """Show the description of a harvest, a job or one of their seeds."""
    _check_one(name, job)
    service = services.planning.descriptions
    _show(
        backend,
        service.get_job_description(backend, job, seed) if job else service.get_description(backend, name, seed),
    )


@description.command("set")
@_what_is_described
@click.option(
    "--field", "pairs", metavar="NAME=VALUE", multiple=True, help="Repeat it for more values. With none, it is removed."
)
@click.option("--embargo", metavar="TIME", help='Such as "6 months" after capture, a last day, or "none".')
@with_backend()
def set_(backend: Backend, name: str, job: int | None, seed: str, pairs: tuple[str, ...], embargo: str | None) -> None:
    """Set fields, such as title or rights, or the embargo. The rest stays as it is."""
    _check_one(name, job)
    service, fields = services.planning.descriptions, dict[str, Any]()
    for pair in pairs:
        field, is_pair, value = pair.partition("=")
        if not is_pair:
            raise InputError(f"write a field's name, then = and then its value, not {pair!r}")
        fields.setdefault(field, []).append(value)
    if not job:
        change = service.DescriptionChange(seed=seed, dublin_core=fields, embargo=embargo)
        _show(backend, service.describe_harvest(backend, name, change))
    elif embargo is None:
        _show(backend, service.describe_job(backend, job, service.FieldChange(seed=seed, dublin_core=fields)))
    else:
        raise InputError("an embargo is set for a harvest or its seed; to hide other captures, see: harvester access")


@description.command()
@_what_is_described
@with_backend()
def history(backend: Backend, name: str, job: int | None, seed: str) -> None:
    """List who changed what, the latest first. A harvest's list covers its seeds, the removed ones too."""
    from harvester.services.common import EVERYTHING

    _check_one(name, job)
    service = services.planning.descriptions
    page = (
        service.list_job_history(backend, job, EVERYTHING, seed)
        if job
        else service.list_history(backend, name, EVERYTHING, seed)
    )
    backend.show(page.items, [line for version in page.items for line in _past(version)] or ["It has no description."])


def _check_one(name: str, job: int | None) -> None:
    if bool(name) == bool(job):
        raise InputError("name either a harvest, or a job with --job")


def _show(backend: Backend, found: Description) -> None:
    lines = [f"{name}: {value}" for name, values in found["dublin_core"].items() for value in values]
    lines += [f"embargo: {found['embargo']}"] if found["embargo"] else []
    lines += [f"{column} (private): {value}" for column, value in found["private"].items()]
    lines += ["The seed has been removed. Its past captures keep this."] if found["removed"] else []
    for warning in found["warnings"]:
        backend.console.warn(warning)
    backend.show(found, lines or ["It has no description."])


def _past(version: PastVersion) -> Iterator[str]:
    by = f" by {version['author']}" if version["author"] else ""
    yield f"{version['time'][:19]}Z  {version['seed'] or 'Its own description'} was {version['event']}{by}"
    for change in version["changes"]:
        yield from (
            f"  {sign} {change['column']}: {value}"
            for sign, value in (("-", change["before"]), ("+", change["after"]))
            if value
        )
