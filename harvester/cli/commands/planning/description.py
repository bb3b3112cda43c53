"""`harvester description`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import click

from harvester import services
from harvester.cli.support.backends import Backend, with_backend
from harvester.errors import InputError

if TYPE_CHECKING:
    from harvester.services.planning.descriptions import Description, PastVersion

F = TypeVar("F", bound=Callable[..., Any])


def _what_is_described(command: F) -> F:
    command = click.option("--seed", metavar="URL", default="", help="One of its seeds.")(command)
    job_type = click.IntRange(1, 2**62)
    command = click.option("--job", metavar="JOB", type=job_type, help="A job, in place of a harvest.")(command)
    return click.argument("name", metavar="[HARVEST]", default="")(command)


@click.group()
def description() -> None:
    """See and change Dublin Core fields, rights and embargoes."""


@description.command()
@_what_is_described
@with_backend()
def show(backend: Backend, name: str, job: int | None, seed: str) -> None:
    """Show the description of a harvest, a job or one of their seeds."""
    _check_one(name, job)
    its = services.planning.descriptions
    _show(backend, its.get_job_description(backend, job, seed) if job else its.get_description(backend, name, seed))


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
    its, fields = services.planning.descriptions, dict[str, Any]()
    for pair in pairs:
        field, is_pair, value = pair.partition("=")
        if not is_pair:
            raise InputError(f"write a field's name, then = and then its value, not {pair!r}")
        fields.setdefault(field, []).append(value)
    if not job:
        change = its.DescriptionChange(seed=seed, dublin_core=fields, embargo=embargo)
        _show(backend, its.describe_harvest(backend, name, change))
    elif embargo is None:
        _show(backend, its.describe_job(backend, job, its.FieldChange(seed=seed, dublin_core=fields)))
    else:
        raise InputError("an embargo is set for a harvest or its seed; to hide other captures, see: harvester access")


@description.command()
@_what_is_described
@with_backend()
def history(backend: Backend, name: str, job: int | None, seed: str) -> None:
    """List who changed what, the latest first. A harvest's list covers its seeds, the removed ones too."""
    from harvester.services.common import EVERYTHING

    _check_one(name, job)
    its = services.planning.descriptions
    page = (
        its.list_job_history(backend, job, EVERYTHING, seed)
        if job
        else its.list_history(backend, name, EVERYTHING, seed)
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
