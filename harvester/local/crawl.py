"""A whole crawl in a workspace, with no server: choose the job, run it, and write its log and reports."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harvester import environment
from harvester.errors import HarvesterError, InputError, Problem
from harvester.fetch.resolver import Lookup, system_lookup
from harvester.local.supervisor import Supervisor
from harvester.local.worker import WorkerConfig
from harvester.local.workspace import Workspace
from harvester.planning import seed_settings
from harvester.planning.jobs import lifecycle
from harvester.policy.scheduling import local_workers
from harvester.reports.job.folder import write_reports
from harvester.reports.job.summary import Summary
from harvester.seeds import Seed
from harvester.system import cores
from harvester.system.vault import Vault
from harvester.template import builtin, load, secrets, trees
from harvester.template.model import Template
from harvester.urls.address_guard import Network
from harvester_db import schema
from harvester_db.admin import webhooks
from harvester_db.core.database import Database
from harvester_db.errors import DatabaseError
from harvester_db.model import Job, JobState
from harvester_db.planning import jobs, steering

ABANDONED = "abandoned"
MAX_WORKERS = 256


@dataclass(frozen=True)
class CrawlRequest:
    """Holds what the operator asked for, on the command line or through the Python API."""

    folder: Path
    seeds: Sequence[Seed] = ()
    template: str | Path | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    workers: int | None = 1  # With None, as many are started as the job and the machine's cores call for.
    networks: Sequence[Network] = ()
    fresh: bool = False
    lookup: Lookup = system_lookup
    prefixes: Sequence[str] = ()  # These are the +PREFIX and -PREFIX lines among the seeds.
    passwords: Mapping[str, str] = field(default_factory=dict)  # A patch needs these, since its job has kept none.
    # This stores the columns of the seeds' sheet, in the transaction that makes the job, and again on resuming.
    describe: Callable[[Database, int], None] = lambda database, job_id: None


@dataclass
class Crawl:
    """A job that is ready to run in a claimed workspace."""

    workspace: Workspace
    config: WorkerConfig
    resumed: bool
    seeds: int
    changed: Sequence[str] = ()  # These describe the limits and delays that were changed on resuming.
    kept: Sequence[str] = ()  # These differ from the command's, because an operator set them in the job.
    interrupted: bool = False

    def run(self, watch: Callable[[Job], None] = lambda _: None) -> Summary:
        supervisor = Supervisor(self.workspace, self.config, watch)
        supervisor.run()
        self.interrupted = supervisor.interrupted
        if supervisor.error:
            with contextlib.suppress(HarvesterError, DatabaseError):
                _report(self.workspace, self.config.job_id)
            raise supervisor.error
        if self.config.template.qa.replay == "always" and not self.interrupted:
            self._check_replay(watch)
        summary = _report(self.workspace, self.config.job_id, self.config.template)
        if summary.finished and webhooks.has_any(self.workspace.database):
            from harvester.postcrawl.notifications.webhooks import Sender

            networks = [*self.config.networks, *environment.networks()]
            Sender(self.workspace.database, networks, self.config.lookup).send_before_leaving()
        return summary

    def _check_replay(self, watch: Callable[[Job], None]) -> None:
        """Make the check that the job asks for as it closes, and crawl its patches."""
        from harvester.postcrawl.qa.checker import Checker

        workspace, config = self.workspace, self.config
        workspace.close_jobs()
        checker = Checker(workspace.database, workspace.storage, has_passwords=True)
        passwords = secrets.written_in(config.template)
        request = CrawlRequest(workspace.folder, networks=config.networks, lookup=config.lookup, passwords=passwords)
        while patch_id := checker.step(config.job_id):
            patch = _resumed(workspace, patch_id, request, load.load())
            if not patch.run(watch).finished:
                self.interrupted = patch.interrupted
                return


@contextlib.contextmanager
def prepared(request: CrawlRequest) -> Iterator[Crawl]:
    """Claim the workspace, and yield its unfinished job or else a new one."""
    if request.workers is not None and not (isinstance(request.workers, int) and 1 <= request.workers <= MAX_WORKERS):
        raise InputError(f"workers must be from 1 to {MAX_WORKERS}, not {request.workers!r}")
    workspace = Workspace(request.folder)
    template, seeds = _template(workspace, request, request.template)
    if request.template is not None or request.fresh or not workspace.exists:
        request = dataclasses.replace(request, seeds=seeds)
    _secrets(template)  # This reports a missing variable or file before there is a job.
    _check_renderer(template)
    if not request.seeds and (request.fresh or not workspace.exists):
        raise InputError("a fresh start needs seeds") if request.fresh else _no_seeds(workspace)
    try:
        with workspace.claim():
            yield _choose(workspace, request, template)
    except DatabaseError as error:
        raise HarvesterError(str(error)) from error


@contextlib.contextmanager
def prepared_patch(
    workspace: Workspace, job_id: int, networks: Sequence[Network], passwords: secrets.Secrets | None = None
) -> Iterator[Crawl]:
    """Yield the patch of a job that `crawl` made. Its seeds and proxy are trusted, since the operator typed them."""
    with workspace.claim():
        request = CrawlRequest(workspace.folder, networks=networks, passwords=passwords or {})
        yield _resumed(workspace, job_id, request, load.load())


def _template(
    workspace: Workspace, request: CrawlRequest, source: str | Path | None
) -> tuple[Template, Sequence[Seed]]:
    def find(name: str) -> Template | None:
        if not workspace.exists:
            return None
        from harvester.planning.templates import Store

        with contextlib.closing(workspace.database):
            schema.upgrade(workspace.database)
            return Store(workspace.database).find(name)

    try:
        return seed_settings.settled(load.load(source, request.settings, find), request.seeds, request.prefixes)
    except DatabaseError as error:
        raise HarvesterError(str(error)) from error


def _secrets(template: Template) -> secrets.Secrets:
    for login in template.logins:
        secrets.usable(login)
    secrets.with_usable_headers(template)
    return secrets.gather(template)


def _check_renderer(template: Template) -> None:
    if template.needs_chromium or template.qa.replay == "always":
        from harvester.browser import setup

        setup.ensure()
    elif template.renders:
        from harvester.browser import umbra

        umbra.check(template.browser.umbra)


def _choose(workspace: Workspace, request: CrawlRequest, template: Template) -> Crawl:
    database = workspace.database
    for job_id in jobs.unfinished(database):
        if lifecycle.finish_if_cancelled(database, job_id).state == JobState.FINISHED:
            continue
        if not request.fresh:
            crawl = _resumed(workspace, job_id, request, template)
            with database.editing():
                request.describe(database, job_id)
            return crawl
        jobs.finish(database, job_id, lambda _: ABANDONED)
    for job_id in jobs.unreported(database):
        if not request.fresh and jobs.get(database, job_id).reason not in (lifecycle.CANCELLED, ABANDONED):
            # The job was stopped after its last URL, so the same command writes its reports and starts no new crawl.
            with contextlib.suppress(InputError):
                return _resumed(workspace, job_id, request, template)
        _report(workspace, job_id)
    if not request.seeds:
        raise _no_seeds(workspace)
    with database.editing():
        job_id = lifecycle.create(database, template, request.seeds)
        request.describe(database, job_id)
    jobs.set_asked(database, job_id, lifecycle.changeable(template))
    return Crawl(workspace, _config(workspace, job_id, request, template), resumed=False, seeds=len(request.seeds))


def _no_seeds(workspace: Workspace) -> InputError:
    return InputError(f"no seeds were given, and {workspace.folder} holds no job to resume")


def _resumed(workspace: Workspace, job_id: int, request: CrawlRequest, template: Template) -> Crawl:
    plan = jobs.plan(workspace.database, job_id)
    begun = load.from_stored(plan.template)
    stored = f"{begun.name}@{begun.version}" if begun.version else None
    is_bare = not request.seeds and request.template is None
    if is_bare:
        # The job holds no passwords, but a stored template does.
        known = secrets.written_in(_template(workspace, request, stored)[0]) if stored else {}
        with contextlib.suppress(InputError):  # Without the key, the values of its headers are asked for below.
            known |= Vault(is_shared=False).open_secrets(plan.secrets)
        template = load.changed(secrets.restored(begun, {**known, **request.passwords}), request.settings)
    elif str(request.template or "default") == (begun.name or template.name) and template.version != begun.version:
        # A job keeps the version that it began with, which may be the built-in template of that name.
        built_in = builtin.path_of(template.name)
        template = _template(workspace, request, stored or (built_in if built_in.exists() else template.name))[0]
    if template.scope.max_hops is None and begun.scope.max_hops == 25 and "scope.max_hops" not in request.settings:
        # Earlier releases gave a job 25 hops where the command named no number. The job keeps them.
        template = load.changed(template, {"scope.max_hops": 25})
    if template.browser.enabled == "auto" and not begun.browser.enabled and "browser.enabled" not in request.settings:
        # A job that began without a browser, as all did by default in earlier releases, goes on without one.
        template = load.changed(template, {"browser.enabled": False})
    seeds = {seed.url for seed in plan.seeds if seed.parent_id is None}
    changes = lifecycle.forbidden_changes(plan.template, template)
    added = steering.added_seeds(workspace.database, job_id)
    if request.seeds and {seed.url for seed in request.seeds} | added != seeds:
        changes.insert(0, "the seeds")
    if changes:
        raise InputError(
            f"{workspace.folder} holds an unfinished job that differs in {', '.join(changes[:5])}", Problem.JOB_DIFFERS
        )
    _check_renderer(template)
    before, asked = lifecycle.changeable(begun), lifecycle.changeable(template)
    asked_before = jobs.asked(workspace.database, job_id) or before
    kept = {} if is_bare else lifecycle.steered(before, asked_before, asked)
    template = load.changed(template, kept) if kept else template
    config, after = _config(workspace, job_id, request, template), asked | kept
    if jobs.get(workspace.database, job_id).state != JobState.FINISHED:
        lifecycle.resume(workspace.database, job_id, template)
    keys = trees.differences(before, after)
    to_remember = asked_before | {key: asked.get(key) for key in keys} if is_bare else asked
    jobs.set_asked(workspace.database, job_id, to_remember)
    changed = [f"{key} from {load.shown(key, before.get(key))} to {load.shown(key, after.get(key))}" for key in keys]
    own = [f"{key} = {load.shown(key, value)}" for key, value in kept.items()]
    return Crawl(workspace, config, resumed=True, seeds=len(seeds), changed=changed, kept=own)


def _config(workspace: Workspace, job_id: int, request: CrawlRequest, template: Template) -> WorkerConfig:
    # Each process would log in for itself, and so send a wrong password that many more times.
    # It would also have its own Chromiums, which use every core as it is.
    by_default = 1 if template.logins or template.renders else min(cores.usable(), local_workers.MOST)
    most = min(request.workers or by_default, lifecycle.max_shifts(template))
    workers = most if request.workers else local_workers.at_start(jobs.get(workspace.database, job_id), most)
    return WorkerConfig(
        workspace.folder, job_id, template, workers, most, request.networks, request.lookup, _secrets(template)
    )


def _report(workspace: Workspace, job_id: int, template: Template | None = None) -> Summary:
    workspace.close_jobs()
    summary = write_reports(workspace.database, job_id, workspace.folder_of(job_id), workspace.storage)
    if template and template.mirror.enabled and summary.finished and not jobs.get(workspace.database, job_id).patch_of:
        from harvester.postcrawl.export.mirror import export as mirror

        folder = mirror.folder_for(template.mirror, workspace.folder / "mirror")
        mirror.export(workspace.database, workspace.storage, job_id, folder, template.mirror)
        summary = dataclasses.replace(summary, mirror=folder)
    jobs.mark_reported(workspace.database, job_id)
    return summary
