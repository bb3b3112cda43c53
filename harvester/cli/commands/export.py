"""`harvester export`."""

from __future__ import annotations

from pathlib import Path

import click

from harvester import services
from harvester.cli.support.backends import Backend, optional_job, with_backend
from harvester.errors import HarvesterError
from harvester.formatting import counted


@click.group()
def export() -> None:
    """Turn a job's archive into other forms."""


@export.command()
@optional_job
@click.option("--to", "folder", metavar="DIR", help="In place of the template's mirror.basedir and mirror.name.")
@click.option("--set", "pairs", metavar="KEY=VALUE", multiple=True, help="A key of the template's [mirror].")
@with_backend()
def mirror(backend: Backend, job_id: int | None, folder: str | None, pairs: list[str]) -> None:
    """Make a browsable folder of files from a job, by default the latest. It needs no network."""
    from harvester.template.load import read_setting

    job = services.watching.job_row(backend, backend.main_job(job_id))
    # On a fleet the template may be somebody else's, and must not choose where this user writes.
    settings = ({} if backend.workspace else {"mirror.basedir": ""}) | dict(map(read_setting, pairs))
    usual = (backend.workspace.folder if backend.workspace else Path()) / "mirror"
    if job.state != "finished":
        backend.console.warn(f"job {job.id} has not finished, so the mirror lacks what is not in stored files yet")
    root, done = services.archive.export_mirror(
        backend, job.id, settings, Path(folder).absolute() if folder else None, usual
    )
    left_out = f", {len(done.left_out):,} left out" if done.left_out else ""
    line = f"{counted(done.files, 'file')} of job {job.id}{left_out}; open {root / 'index.html'}"
    hidden = [f"Access rules kept {counted(done.hidden, 'capture')} out of it"] if done.hidden else []
    backend.show({"job": job.id, "folder": str(root), **done._asdict()}, [line, *hidden])
    if done.left_out and not done.files:
        raise HarvesterError("no file could be exported")


def _package(kind: services.archive.Package, ending: str, help_text: str) -> None:
    @export.command(kind, help=help_text)
    @optional_job
    @click.option("--to", "target", metavar="PATH", help=f"(./job-JOB{ending})")
    @click.option("--originals/--no-originals", default=True, help="Bring along what its revisits refer to (it does).")
    @with_backend()
    def pack(backend: Backend, job_id: int | None, target: str | None, originals: bool) -> None:
        job_id = backend.main_job(job_id)
        path = Path(target or f"job-{job_id}{ending}").absolute()
        done = services.archive.export_package(backend, job_id, kind, path, originals)
        if done.needs:
            backend.console.warn(
                f"its revisits need {counted(len(done.needs), 'file')} besides, such as {done.needs[0]}"
            )
        brought = f", with {counted(done.originals, 'original')} from earlier jobs" if done.originals else ""
        lines = [f"Job {job_id} is in {path}{brought}"]
        lines += [f"Access rules kept {counted(done.left_out, 'record')} out of it"] if done.left_out else []
        backend.show({"job": job_id, "path": str(path), **done._asdict()}, lines)


_package("wacz", ".wacz", "Make one file of a finished job, by default the latest, that replay tools open.")
_package("bag", "-bag", "Make a BagIt bag of a finished job, by default the latest, with SHA-256 manifests.")
