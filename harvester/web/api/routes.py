"""Each route of the API, with the least role that may use it and the service that answers it."""

from collections.abc import Callable

from fastapi import Request
from typing_extensions import TypedDict

from harvester.postcrawl.compare.changes import Kind
from harvester.reports import explain
from harvester.reports.attention import Concern
from harvester.services import accounts, archive, complaints, frontier, jobs, overview, qa, webhooks
from harvester.services.common import Id, Name, Page, Text
from harvester.services.planning import descriptions, domains, harvests, runs, seeds, templates, trap_lists
from harvester.services.reading import access_rules, annual, comparisons, history, replay, search
from harvester.services.revisions import Subject
from harvester.web.access import Admitted, CurrentCaller, Routes
from harvester.web.api import downloads, protocols
from harvester.web.api.common import Paged, serve


class Replay(TypedDict):
    url: str


# These need what only a server keeps between requests.
def get_overview(caller: CurrentCaller) -> overview.Overview:
    """Show what needs attention, the newest unfinished jobs, the throughput, and the fleet's machines."""
    return overview.get_overview(caller, attention=caller.site.attention, flower=caller.site.flower)


def dismiss_alert(caller: CurrentCaller, alert: Name) -> Concern:
    """Hide the alert with this id from everybody, for a week or until its text changes."""
    return overview.dismiss(caller, alert, attention=caller.site.attention)


def list_changes(
    caller: CurrentCaller,
    job: Id,
    paging: Paged,
    earlier: Id | None = None,
    seed: Text = "",
    change: Kind | None = None,
) -> Page[comparisons.ChangedUrl]:
    """List the URLs that are new, changed or gone since the run before. The first page comes when all are compared."""
    found, _ = caller.site.comparisons.get(caller, comparisons.sides_of(caller, job, earlier), wait=None)
    return paging.by_position(comparisons.shown(caller, found, seed, change))


def list_failed_seeds(caller: CurrentCaller, job: Id, paging: Paged) -> Page[jobs.FailedSeed]:
    """List those among a job's first 1,000 seeds that failed. The seeds report has them all."""
    return jobs.list_failed_seeds(caller, job, paging, attention=caller.site.attention)


def get_replay(request: Request, caller: CurrentCaller, job: Id, url: Text = "") -> Replay:
    """Give the address at which a seed, or this URL, can be browsed. One that signs the caller in works once."""
    collection = replay.collection_of(caller, job)
    ending = replay.first_page(caller, replay.audience_in(caller, collection), explain.as_url(url) if url else None)
    return {"url": caller.site.replays.link(caller, collection, ending, request.url.hostname or "")}


_BY_TAG: dict[str, list[tuple[str, Admitted, Callable[..., object]]]] = {
    "overview": [
        ("GET /overview", "viewer", get_overview),
        ("PUT /dismissals/{alert}", "curator", dismiss_alert),
        ("DELETE /dismissals", "curator", overview.restore_alerts),
        ("GET /channels", "viewer", overview.list_channels),
        ("GET /reports", "viewer", overview.get_report),
        ("GET /reports/annual", "viewer", annual.get_annual_report),
        ("GET /explain", "viewer", overview.explain_url),
        ("POST /scope-checks", "viewer", overview.try_url),
    ],
    "archive": [
        ("GET /captures", "visitor", history.list_captures),
        ("GET /search", "visitor", search.search_archive),
    ],
    "harvests": [
        ("GET /harvests", "viewer", harvests.list_harvests),
        ("POST /harvests", "curator", harvests.apply_harvest),
        ("GET /harvests/{name}", "viewer", harvests.get_harvest),
        ("PATCH /harvests/{name}", "curator", harvests.change_harvest),
        ("DELETE /harvests/{name}", "curator", harvests.delete_harvest),
        ("POST /harvests/{name}/rename", "curator", harvests.rename_harvest),
        ("POST /harvests/{name}/copy", "curator", harvests.copy_harvest),
        ("GET /harvests/{name}/seeds", "viewer", seeds.list_seeds),
        ("POST /harvests/{name}/seeds", "curator", seeds.add_seeds),
        ("PATCH /harvests/{name}/seeds", "curator", seeds.change_columns),
        ("POST /harvests/{name}/seeds/replace", "curator", seeds.replace_seed),
        ("POST /harvests/{name}/seeds/remove", "curator", seeds.remove_seeds),
        ("POST /harvests/{name}/domains", "curator", seeds.add_harvest_domain),
        ("DELETE /harvests/{name}/domains/{domain}", "curator", seeds.remove_harvest_domain),
        ("POST /seed-checks", "curator", seeds.check_seeds),
        ("POST /harvests/{name}/runs", "curator", runs.start_run),
        ("GET /runs", "viewer", runs.list_runs),
        ("GET /runs/{run}", "viewer", runs.get_run),
        ("POST /runs/{run}/actions/{action}", "curator", runs.steer_run),
        ("DELETE /runs/{run}", "curator", runs.discard_run),
        ("POST /submissions", "curator", harvests.submit),
        ("GET /submissions/{submission}", "viewer", harvests.get_submission),
    ],
    "descriptions": [
        ("GET /harvests/{name}/description", "viewer", descriptions.get_description),
        ("PATCH /harvests/{name}/description", "curator", descriptions.describe_harvest),
        ("GET /harvests/{name}/description/history", "viewer", descriptions.list_history),
        ("GET /jobs/{job}/description", "viewer", descriptions.get_job_description),
        ("PATCH /jobs/{job}/description", "curator", descriptions.describe_job),
        ("GET /jobs/{job}/description/history", "viewer", descriptions.list_job_history),
        ("GET /jobs/{job}/description/seeds", "viewer", descriptions.list_job_descriptions),
    ],
    "jobs": [
        ("GET /jobs", "viewer", jobs.list_jobs),
        ("GET /jobs/{job}", "viewer", jobs.get_job),
        ("PATCH /jobs/{job}", "curator", jobs.change_job),
        ("GET /jobs/{job}/progress", "viewer", jobs.get_job_progress),
        ("GET /jobs/{job}/summary", "viewer", jobs.get_summary),
        ("GET /jobs/{job}/failed-seeds", "viewer", list_failed_seeds),
        ("GET /jobs/{job}/log", "viewer", jobs.search_log),
        ("GET /jobs/{job}/edits", "viewer", jobs.list_edits),
        ("GET /jobs/{job}/files", "viewer", jobs.list_files),
        ("POST /jobs/{job}/actions/{action}", "curator", jobs.steer_job),
    ],
    "frontier": [
        ("GET /jobs/{job}/frontier", "viewer", frontier.get_frontier),
        ("POST /jobs/{job}/seeds", "curator", frontier.add_job_seeds),
        ("GET /removals", "viewer", frontier.list_removals),
        ("POST /removals", "curator", frontier.remove),
        ("DELETE /removals/{removal}", "curator", frontier.undo),
        ("GET /jobs/{job}/findings", "viewer", frontier.list_findings),
        ("POST /findings/{finding}/confirm", "curator", frontier.confirm),
        ("POST /findings/{finding}/release", "curator", frontier.release),
    ],
    "quality": [
        ("GET /jobs/{job}/qa", "viewer", qa.get_qa),
        ("GET /jobs/{job}/comparison", "viewer", list_changes),
        ("GET /jobs/{job}/difference", "viewer", comparisons.get_difference),
        ("GET /jobs/{job}/misses", "viewer", qa.list_misses),
        ("POST /jobs/{job}/verdicts", "curator", qa.judge),
        ("POST /jobs/{job}/patches", "curator", qa.patch_job),
        ("GET /jobs/{job}/replay-check", "viewer", qa.get_replay_check),
        ("POST /jobs/{job}/replay-check", "curator", qa.ask_for_replay_check),
        ("POST /verifications", "curator", archive.verify),
        ("POST /jobs/{job}/indexes", "curator", archive.rebuild_indexes),
        ("GET /jobs/{job}/replay", "viewer", get_replay),
        ("GET /webhooks", "admin", webhooks.list_webhooks),
        ("POST /webhooks", "admin", webhooks.add_webhook),
        ("POST /webhooks/{webhook}/retry", "admin", webhooks.retry_webhook),
        ("DELETE /webhooks/{webhook}", "admin", webhooks.remove_webhook),
    ],
    "domains": [
        ("GET /domains", "viewer", domains.list_domains),
        ("POST /domains", "curator", domains.import_domains),
        ("GET /domains/{name}", "viewer", domains.get_domain),
        ("PATCH /domains/{name}", "curator", domains.change_domain),
        ("GET /trap-lists", "viewer", trap_lists.list_trap_lists),
        ("GET /trap-lists/{name}", "viewer", trap_lists.get_trap_list),
        ("PUT /trap-lists/{name}", "curator", trap_lists.put_trap_list),
        ("PATCH /trap-lists/{name}", "curator", trap_lists.switch_trap_list),
        ("DELETE /trap-lists/{name}", "curator", trap_lists.delete_trap_list),
    ],
    "complaints": [
        ("GET /domains/{name}/report", "viewer", complaints.get_domain_report),
        ("POST /domains/{name}/slow", "curator", complaints.slow_domain),
        ("POST /domains/{name}/block", "curator", complaints.block_domain),
        ("POST /domains/{name}/release", "curator", complaints.release_domain),
        ("GET /restraints", "viewer", complaints.list_restraints),
    ],
    "access": [
        ("GET /access-rules", "viewer", access_rules.list_rules),
        ("POST /access-rules", "curator", access_rules.withdraw),
        ("POST /access-rules/{rule}/lift", "curator", access_rules.lift_rule),
        ("GET /openings", "viewer", access_rules.list_openings),
        ("POST /openings/{name}", "admin", access_rules.open_harvest),
        ("DELETE /openings/{name}", "admin", access_rules.close_harvest),
    ],
    "templates": [
        ("GET /templates", "viewer", templates.list_templates),
        ("POST /template-checks", "curator", templates.check_template),
        ("GET /templates/{name}", "viewer", templates.get_template),
        ("PUT /templates/{name}", "curator", templates.put_template),
        ("POST /templates/{name}/restore", "curator", templates.restore_template),
    ],
    "accounts": [
        ("GET /me", "reader", accounts.get_me),
        ("PUT /me/password", "reader", accounts.change_password),
        ("GET /tokens", "reader", accounts.list_tokens),
        ("POST /tokens", "reader", accounts.create_token),
        ("DELETE /tokens/{token}", "reader", accounts.revoke_token),
        ("GET /users", "admin", accounts.list_users),
        ("POST /users", "admin", accounts.create_user),
        ("GET /users/{name}", "admin", accounts.get_user),
        ("PATCH /users/{name}", "admin", accounts.change_user),
        ("GET /audit", "admin", accounts.list_events),
    ],
}

_WITH_ETAG: dict[Callable[..., object], Callable[..., Subject]] = {
    accounts.get_user: accounts.subject,
    descriptions.get_description: descriptions.subject,
    descriptions.get_job_description: descriptions.job_subject,
    domains.get_domain: domains.subject,
    harvests.get_harvest: harvests.subject,
    jobs.get_job: jobs.subject,
    templates.get_template: templates.subject,
    trap_lists.get_trap_list: trap_lists.subject,
}
_WITH_IF_MATCH: set[Callable[..., object]] = {
    accounts.change_user,
    descriptions.describe_harvest,
    descriptions.describe_job,
    domains.change_domain,
    harvests.apply_harvest,
    harvests.change_harvest,
    harvests.copy_harvest,
    harvests.delete_harvest,
    harvests.rename_harvest,
    jobs.change_job,
    jobs.steer_job,
    seeds.add_harvest_domain,
    seeds.add_seeds,
    seeds.change_columns,
    seeds.remove_harvest_domain,
    seeds.remove_seeds,
    seeds.replace_seed,
    templates.put_template,
    templates.restore_template,
    trap_lists.delete_trap_list,
    trap_lists.put_trap_list,
    trap_lists.switch_trap_list,
}

ALL = [
    *(serve(tag, table, _WITH_ETAG, _WITH_IF_MATCH) for tag, table in _BY_TAG.items()),
    downloads.add_to(Routes("downloads")),
    protocols.routes,
]
