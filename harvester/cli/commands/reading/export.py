"""`harvester export`."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harvester import services
from harvester.cli.support.backends import Backend, optional_job, with_backend
from harvester.cli.support.counting import counting
from harvester.cli.support.options import together
from harvester.errors import HarvesterError, InputError
from harvester.formatting import counted

if TYPE_CHECKING:
    from harvester.services.reading.selections import Conditions, Form


@click.group()
def export() -> None:
    """Turn a job, or any selection of the archive, into other forms."""


@export.command()
@optional_job
@click.option("--to", "folder", metavar="DIR", help="In place of the template's mirror.basedir and mirror.name.")
@click.option("--set", "pairs", metavar="KEY=VALUE", multiple=True, help="A key of the template's [mirror].")
@with_backend()
def mirror(backend: Backend, job_id: int | None, folder: str | None, pairs: list[str]) -> None:
    """Make a browsable folder of files from a job, by default the latest. It needs no network."""
    from harvester.template.load import read_setting

    job_id, settings = backend.main_job(job_id), dict(map(read_setting, pairs))
    target = Path(folder).absolute() if folder else None
    root, done = services.archive.export_mirror(backend, backend.workspace, job_id, settings, target)
    left_out = f", {len(done.left_out):,} left out" if done.left_out else ""
    line = f"{counted(done.files, 'file')} of job {job_id}{left_out}; open {root / 'index.html'}"
    hidden = [f"Access rules kept {counted(done.hidden, 'capture')} out of it"] if done.hidden else []
    backend.show({"job": job_id, "folder": str(root), **done._asdict()}, [line, *hidden])
    if done.left_out and not done.files:
        raise HarvesterError("no file could be exported")


_conditions = together(
    click.option("--harvest", metavar="NAME", default="", help="Only this harvest."),
    click.option("--domain", metavar="NAME", default="", help="Only this domain, with its subdomains."),
    click.option("--url", metavar="URL", default="", help="Only this URL, or with URL* all that begins so."),
    click.option("--since", metavar="DATE", default="", help="Captured in this year, month or day or later, in UTC."),
    click.option("--until", metavar="DATE", default="", help="And in this one or earlier."),
    click.option("--search", "q", metavar="WORDS", default="", help="Only what this search finds."),
    click.option("--type", metavar="TYPE", default="", help="Narrow the search to html, pdf or another type."),
    click.option("--language", metavar="CODE", default="", help="Narrow the search to this language."),
    click.option("--all", "everything", is_flag=True, help="The whole archive, and not the latest job."),
)
_originals = click.option(
    "--originals/--no-originals", default=True, help="Bring along what a whole job's revisits refer to (it does)."
)


@export.command()
@optional_job
@click.option("--to", "target", metavar="DIR", help="(./job-JOB-dataset, or ./selection-dataset)")
@_conditions
@with_backend()
def dataset(backend: Backend, job_id: int | None, target: str | None, **asked: Any) -> None:
    """Write captures, their text and their links as Parquet: of the latest job, another, or any selection."""
    _export_selection(backend, "dataset", _read(backend, job_id, **asked), target, None)


@export.command()
@optional_job
@click.option("--to", "target", metavar="PATH", help="(./job-JOB.warc.gz, or ./selection.warc.gz)")
@_conditions
@click.option(
    "--embeds/--no-embeds", default=False, help="Add the styles, pictures and so on of its pages (it does not)."
)
@with_backend()
def warc(backend: Backend, job_id: int | None, target: str | None, embeds: bool, **asked: Any) -> None:
    """Make one WARC file that needs no other: of the latest job, another, or any selection."""
    _export_selection(backend, "warc", _read(backend, job_id, **asked), target, embeds)


@export.command()
@optional_job
@click.option("--to", "target", metavar="PATH", help="(./job-JOB.wacz, or ./selection.wacz)")
@_originals
@_conditions
@click.option(
    "--embeds/--no-embeds",
    default=None,
    help="Add the styles, pictures and so on of a selection's pages (it does for a domain, a URL or a search).",
)
@with_backend()
def wacz(
    backend: Backend, job_id: int | None, target: str | None, originals: bool, embeds: bool | None, **asked: Any
) -> None:
    """Make one file that replay tools open: of a finished job, by default the latest, or of any selection."""
    conditions = _read(backend, job_id, **asked)
    if conditions.job and conditions.given.keys() == {"job"}:
        _export_job(backend, "wacz", conditions.job, target or f"job-{conditions.job}.wacz", originals)
    elif originals:
        _export_selection(backend, "wacz", conditions, target, embeds)
    else:
        raise InputError("--no-originals is for a whole job; a selection always has the content of its revisits")


@export.command()
@optional_job
@click.option("--to", "target", metavar="PATH", help="(./job-JOB-bag)")
@_originals
@with_backend()
def bag(backend: Backend, job_id: int | None, target: str | None, originals: bool) -> None:
    """Make a BagIt bag of a finished job, by default the latest, with SHA-256 manifests."""
    job_id = backend.main_job(job_id)
    _export_job(backend, "bag", job_id, target or f"job-{job_id}-bag", originals)


def _read(backend: Backend, job_id: int | None, everything: bool, **asked: Any) -> Conditions:
    """With no condition, the latest job is meant."""
    conditions = services.reading.selections.Conditions(job_id, **asked)
    if everything and conditions.given:
        raise InputError("--all is the whole archive, and takes no job or other condition")
    if job_id or not (everything or conditions.given):
        return dataclasses.replace(conditions, job=backend.main_job(job_id))
    return conditions


def _export_selection(backend: Backend, form: Form, asked: Conditions, target: str | None, embeds: bool | None) -> None:
    path = Path(target or asked.name_for(form)).absolute()
    with counting(backend.console, "Exporting") as progress:
        done = services.reading.selections.export_selection(backend, form, asked, path, embeds, progress)
    added = f", with {done.embeds:,} more that the pages need" if done.embeds else ""
    lines = [f"Wrote {counted(done.captures, 'capture')} to {path}{added}"]
    lines += [f"{count:>12,} in {table}.parquet" for table, count in done.rows.items()]
    backend.show({"path": str(path), **vars(done)}, lines)


def _export_job(backend: Backend, kind: services.archive.Package, job_id: int, target: str, originals: bool) -> None:
    path = Path(target).absolute()
    done = services.archive.export_package(backend, job_id, kind, path, originals)
    if done.needs:
        backend.console.warn(f"its revisits need {counted(len(done.needs), 'file')} besides, such as {done.needs[0]}")
    brought = f", with {counted(done.originals, 'original')} from earlier jobs" if done.originals else ""
    lines = [f"Job {job_id} is in {path}{brought}"]
    lines += [f"Access rules kept {counted(done.left_out, 'record')} out of it"] if done.left_out else []
    backend.show({"job": job_id, "path": str(path), **done._asdict()}, lines)
