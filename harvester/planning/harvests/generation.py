"""Groups a run's domains into jobs: by template, limits and channel, and then by expected size."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from harvester.errors import InputError
from harvester.planning import option_headers, routes
from harvester.planning.definition import Definition, settings_of
from harvester.planning.domains import domain_caps, trap_lists
from harvester.planning.harvests.harvest_file import NO_CONTACT
from harvester.planning.harvests.targets import Target, caps_of
from harvester.planning.jobs import lifecycle
from harvester.planning.templates import Store
from harvester.policy.scheduling import job_sizes
from harvester.template import load, secrets
from harvester.template.model import Template
from harvester_db.core.database import Database
from harvester_db.crawl.continuation import Carry
from harvester_db.model import JobTerms
from harvester_db.planning.jobs import NewJob

TEST_DOMAINS, TEST_OBJECTS, TEST_SECONDS = 20, 100, 600.0


class JobKind(NamedTuple):
    """What the domains of one job have in common."""

    template: str
    objects: int | None
    bytes: int | None
    channel: str  # The channel is empty if none is named.
    options: str  # The options are JSON.


class JobPlan(NamedTuple):
    """The domains that will share a job, with their template and the expected number of objects."""

    name: str  # This is the name of the template.
    template: Template
    channel: str
    targets: Sequence[Target]
    expected: int


class JobGenerator:
    """Turns the domains of one run into jobs."""

    def __init__(
        self, database: Database, definition: Definition, known: secrets.Secrets, is_test: bool = False
    ) -> None:
        """Take the secrets that were gathered when the harvest was applied, as `known`."""
        self._database, self._definition, self._known, self._is_test = database, definition, known, is_test
        self._traps = [*trap_lists.active(database), *definition.traps]
        self._templates: dict[JobKind, Template] = {}

    def plans(self, targets: Iterable[Target]) -> Iterator[JobPlan]:
        groups = defaultdict[tuple[JobKind, int], list[Target]](list)
        turns = Counter[tuple[JobKind, str]]()
        for target in targets:
            member, chosen = target.member, target.configuration
            channel = (member and member.channel) or self._definition.channel or ""
            options = option_headers.restored(member.options, self._known, member) if member else {}
            kind = JobKind(chosen.template, chosen.objects, chosen.bytes, channel, json.dumps(options))
            # A job has one queue for a domain, so two configurations of the same one go into different jobs.
            turn = turns[kind, target.domain] if self._definition.domains else 0
            groups[kind, turn].append(target)
            if self._definition.domains:
                turns[kind, target.domain] += 1
        for (kind, _), group in groups.items():
            yield from self._cut(kind, group)

    def new_job(self, plan: JobPlan, info: dict[str, str]) -> NewJob:
        targets = plan.targets
        by_domain = {target.domain: target.traps for target in targets if target.traps}
        template = trap_lists.added_to(plan.template, self._traps, by_domain)
        info = {"harvestInfo.templateName": plan.name, **info, **template.warc.info}
        logins = (*template.logins, *(login for target in targets for login in target.logins))
        warc = template.warc.model_copy(update={"info": info})
        template = template.model_copy(update={"logins": logins, "warc": warc})
        found = secrets.written_in(template)
        if template.http.cookies_file:
            of_file = self._known if self._known.get(secrets.COOKIES) else secrets.gather(template)
            found |= {key: of_file[key] for key in (secrets.COOKIES, secrets.STORAGE) if key in of_file}
        stored, sealed = lifecycle.stored_and_sealed(self._database, template, found)
        terms = JobTerms(stored, sealed, plan.channel, self._definition.priority)
        carried = {
            target.domain: Carry(target.last.job_id, target.last.queue_id, target.last.objects, target.last.bytes)
            for target in targets
            if target.continues and target.last
        }
        return lifecycle.new_job(terms, [seed for target in targets for seed in target.seeds])._replace(carried=carried)

    def _cut(self, kind: JobKind, group: list[Target]) -> Iterator[JobPlan]:
        template = self._templates.get(kind) or self._templates.setdefault(kind, self._template(kind))
        routes.check_domains(self._database, template, (target.domain for target in group if target.logins))
        objects, size = template.quota.domain.objects, template.quota.domain.bytes
        usual, sized = job_sizes.expected_objects(None, objects, size), []
        for target in group:
            if not (last := target.last):
                sized.append((usual, target))
            elif not (target.continues and (_reaches(last.objects, objects) or _reaches(last.bytes, size))):
                expected = job_sizes.expected_objects((last.objects, last.bytes, last.is_complete), objects, size)
                already_fetched = last.objects if target.continues else 0
                sized.append((max(expected - already_fetched, 1), target))
        sized.sort(key=lambda pair: -pair[0])
        expected_all = [expected for expected, _ in sized]
        # A limit for the whole job would be multiplied by splitting it.
        has_limit = template.limits.objects is not None or template.limits.bytes is not None
        is_whole = (
            sized and self._definition.kind != "snapshot" and (has_limit or self._definition.kind == "continuous")
        )
        name = kind.template or (own if isinstance(own := self._definition.template, str) else "its own")
        channel = lifecycle.channel_for(template, kind.channel, self._definition.usual_channel)
        for places in [range(len(sized))] if is_whole else job_sizes.cuts(expected_all):
            targets = [sized[place][1] for place in places]
            its_template = domain_caps.added_to(template, caps_of(targets))
            yield JobPlan(name, its_template, channel, targets, sum(expected_all[place] for place in places))

    def _template(self, kind: JobKind) -> Template:
        definition, source = self._definition, kind.template or self._definition.template
        if isinstance(source, str):
            base = Store(self._database).named(source)
        else:
            base = secrets.restored(load.from_stored(source), self._known)
        settings = settings_of(option_headers.restored(definition.options, self._known))
        for key in settings.keys() & {secrets.PROXY, secrets.BROKER}:
            settings[key] = self._known.get(key, settings[key])
        settings |= (of_member := settings_of(json.loads(kind.options)))
        template = load.changed(base, settings)
        if isinstance(source, str):
            routes.check_options(self._database, base, template, settings)
        changes: dict[str, object] = {"http.wait_for_resolver": True}
        for name, own in (("objects", kind.objects), ("bytes", kind.bytes)):
            key, given = f"quota.domain.{name}", getattr(template.quota.domain, name)
            if own is not None:
                changes[key] = min(own, given) if key in settings and given is not None else own
        if "limits.time" in settings and "limits.time" not in of_member:  # The harvest's option limits its run.
            changes["limits.time"] = None
        if definition.kind == "snapshot" and template.browser.enabled == "auto" and "browser.enabled" not in settings:
            changes["browser.enabled"] = False  # A whole country's empty pages would keep its browsers busy for years.
        if kind.template and not template.http.has_contact:
            # Who is crawling does not change with a domain's template.
            harvests = self._template(JobKind("", None, None, kind.channel, "{}")).http
            if harvests.has_contact:
                changes |= {"http.contact": harvests.contact}
                changes |= {} if harvests.contact else {"http.user_agent": harvests.user_agent}
        elif definition.kind == "snapshot" and not template.http.has_contact:
            raise InputError(NO_CONTACT)
        if definition.kind == "snapshot":
            # Dead domains are common here, and are no sign that the crawl has stalled.
            changes |= {"frontier.queue_by": "seed", "limits.stall": None}
            if template.scope.seed_redirects != "nowhere":
                changes["scope.seed_redirects"] = "domain"
        template = load.changed(template, changes)
        return self._for_test(template) if self._is_test else template

    @staticmethod
    def _for_test(template: Template) -> Template:
        most = template.quota.domain.objects
        small = {"quota.domain.objects": TEST_OBJECTS if most is None else min(most, TEST_OBJECTS)}
        apart = {"dedup.match": "off", "dedup.originals": False, "dedup.only_new": False, "http.keep_cookies": False}
        return load.changed(template, {**small, **apart, "warc.prefix": "test", "arc.prefix": "test"})


def _reaches(used: int, cap: int | None) -> bool:
    return cap is not None and used >= cap
