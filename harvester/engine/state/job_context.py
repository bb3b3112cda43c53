"""A job's template and seeds, in the forms in which a job runner uses them."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Iterable

from harvester import extract, urls
from harvester.engine.state.worker_env import WorkerEnv
from harvester.fetch.client import user_agent
from harvester.fetch.cookies import Cookies
from harvester.policy.failures import outages
from harvester.policy.limits.site_quotas import SiteQuotas
from harvester.policy.politeness.restraints import Restraints
from harvester.policy.politeness.robots import Robots
from harvester.policy.politeness.robots_groups import rules_for
from harvester.policy.privacy import trust
from harvester.policy.privacy.secret_headers import SecretHeaders
from harvester.policy.scope.link_judge import LinkJudge
from harvester.policy.scope.removals import Removals
from harvester.system.vault import Vault
from harvester.template import builtin, load, secrets
from harvester.template.cookies_file import FileCookie
from harvester.template.model import ExtractSettings, Template
from harvester.template.saved_logins import Storage
from harvester.urls.address_guard import Guard
from harvester.urls.domains import registered_domain
from harvester.urls.proxies import Proxy
from harvester_db.crawl import trap_states
from harvester_db.crawl.outages import circumstances
from harvester_db.model import Job, JobSeed, JobSnapshot, TakeOrder
from harvester_db.planning import jobs, restraints, steering

_DRIFT = 0.005


class JobContext:
    """A job's settings, scope, secrets and operator's rules, read again whenever its revision changes."""

    def __init__(self, env: WorkerEnv, job_id: int) -> None:
        self.job_id = job_id
        self.clock = env.clock
        self._clock_offset = -math.inf if env.database.is_remote else 0.0  # Our clock plus this is the database's.
        self._env = env
        self._seeds: list[JobSeed] = []
        self._snapshot = env.run_query(jobs.plan, job_id)
        self.circumstances = env.run_query(circumstances, job_id)
        self._crawled_for = 0.0
        self._adopt(self._snapshot, new_template=True)
        self._operator_rules = self._read_operator_rules()

        known = env.secrets or Vault(env.database.is_remote).open_secrets(self._snapshot.secrets)
        whole = secrets.restored(self.template, known)
        self.logins, self.secret_cookies = whole.logins, _secret_cookies(whole, known.get(secrets.COOKIES))
        self.saved_storage: dict[str, Storage] = json.loads(known.get(secrets.STORAGE, "{}"))
        for origin in self.saved_storage:
            self.secret_cookies.setdefault(registered_domain(urls.split(origin).host), Cookies())
        self.secret_headers = SecretHeaders(secrets.with_usable_headers(whole))
        self.trusts = trust.Trusts(self.logins)
        self._name_own_sites(self._seeds)
        self.broker = whole.browser.umbra
        self.proxy = named = Proxy.parse(whole.http.proxy) if whole.http.proxy else None
        typed = (urls.split(seed.url).host for seed in self._seeds if seed.parent_id is None)
        self.guard = Guard(env.networks, typed if env.trusts_jobs else ())
        # The proxy has a guard of its own, so that trusting its address opens that address to no page.
        self.proxy_guard = Guard(env.networks, [named.url.host] if named and env.trusts_jobs else ())

    @property
    def min_free_disk(self) -> int:
        own = self._env.min_free_disk
        return self.template.limits.min_free_disk if own is None else own

    @functools.cached_property
    def logged_in(self) -> set[str]:
        """The registered domains whose HTTP requests carry a secret."""
        servers = (server for login in self.logins if login.has_password for server in trust.servers_of(login))
        hosts = (server.host for server in servers if server.scheme != "ftp")
        return {*self.secret_cookies, *map(registered_domain, hosts)}

    @property
    def patience(self) -> float:
        return outages.patience(self.template.http.patience, self.circumstances.is_harvest)

    def patient_until(self) -> float:
        """Return when a wait begun now must end. A fleet's job is not timed while it waits, but its limit holds."""
        now, limit = self.now(), self.template.limits.time
        of_job = None if limit is None else now + max(limit - self._crawled_for, 0)
        # The wait ends a moment past the limits, so that a timed job ends with its URLs queued rather than failed.
        ends = [end + outages.SHORTEST_GAP for end in (of_job, self.circumstances.deadline) if end is not None]
        return max(min([now + self.patience, *ends]), now + outages.MOMENT)

    def robots(self, text: str, of_site: str | None = None) -> Robots:
        """Parse robots.txt for the job's User-Agent, or for the one that a site sets."""
        return rules_for(text, self.template.robots, of_site or user_agent(self.template.http))

    def extraction(self, template: Template) -> extract.Options:
        return _extraction(template.extract, template.robots.agent, bool(template.browser.enabled))

    def now(self) -> float:
        """Return the time by the database's clock, which is used for every time that another shift will read."""
        return self.clock.time() + self._clock_offset

    def set_clock(self, job: Job) -> None:
        """Update the offset of the database's clock. A slow query reads it late, so the offset falls only slowly."""
        self._crawled_for = job.elapsed
        if self._env.database.is_remote:
            self._clock_offset = max(job.now - self.clock.time(), self._clock_offset - _DRIFT)

    @property
    def revision(self) -> int:
        return self._snapshot.revision

    def refresh(self) -> bool:
        """Read the job again if its revision has changed, and return whether loaded URLs must be judged anew."""
        if self._env.run_query(jobs.revision, self.job_id) == self._snapshot.revision:
            return False
        snapshot, old_rules = self._env.run_query(jobs.plan, self.job_id, self._seeds[-1].id), self._operator_rules
        self._operator_rules, is_new = self._read_operator_rules(), snapshot.template != self._snapshot.template
        self._snapshot = snapshot
        self._adopt(snapshot, is_new)
        self._name_own_sites(snapshot.seeds)
        if self._env.trusts_jobs:
            self.guard.trust(urls.split(seed.url).host for seed in snapshot.seeds if seed.parent_id is None)
        return is_new or old_rules != self._operator_rules

    def _name_own_sites(self, seeds: Iterable[JobSeed]) -> None:
        for seed in seeds:
            self.secret_headers.add_seed(seed.url, is_given=seed.parent_id is None)

    def _read_operator_rules(self) -> object:
        standing = self._env.run_query(steering.removals_for, self.job_id)
        self.removals, self.decisions = Removals(standing), self._env.run_query(trap_states.decisions, self.job_id)
        restrained = self._env.run_query(restraints.standing)
        self.restraints = Restraints(restrained)
        return standing, self.decisions, restrained

    def _adopt(self, snapshot: JobSnapshot, new_template: bool) -> None:
        self._seeds += snapshot.seeds
        if new_template:
            self.template = template = load.from_stored(snapshot.template)
            extract.check_installed(template.extract.plugins)
            self.may_render = template.may_render
            self.link_judge = LinkJudge(template, builtin.lists())
            self.site_quotas = SiteQuotas(template, self.link_judge.overlays)
            by_site = any("frontier" in site.set for site in template.sites)
            self.take_order: TakeOrder = "begun" if template.frontier.queue_order == "finish" else "turns"
            if self.link_judge.selection.policy.longest_queue_first:
                self.take_order = "longest"
            self.is_ranked = bool(template.frontier.priorities) or by_site or self.take_order != "turns"
        for seed in self._seeds if new_template else snapshot.seeds:
            self.link_judge.add_seed(seed)


@functools.lru_cache(maxsize=64)
def _extraction(wanted: ExtractSettings, agent: str, renders: bool) -> extract.Options:
    switches = wanted.model_dump(exclude={"frames", "max_size", "max_failed_guesses", "favicon"})
    return extract.Options(
        **switches, frames_are_links=wanted.frames == "link", max_bytes=wanted.max_size, agent=agent, routes=renders
    )


def _secret_cookies(template: Template, from_file: str | None) -> dict[str, Cookies]:
    """Make a jar for each registered domain whose cookies are as good as a password. These are never stored."""
    jars: dict[str, Cookies] = {}
    for login in (login for login in template.logins if login.is_form):
        for server in trust.servers_of(login):
            jars[registered_domain(server.host)] = Cookies()
    for cookie in map(FileCookie._make, json.loads(from_file or "[]")):
        jars.setdefault(registered_domain(cookie.host), Cookies()).add(cookie)
    return jars
