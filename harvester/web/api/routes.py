"""Each route of the API, with the least role that may use it and the service that answers it."""

from fastapi import Request
from typing_extensions import TypedDict

from harvester.postcrawl.compare.changes import Kind
from harvester.reports import explain
from harvester.reports.attention import Concern
from harvester.services import accounts, archive, complaints, frontier, jobs, overview, qa, webhooks
from harvester.services.common import Id, Name, Page, Text
from harvester.services.planning import descriptions, domains, harvests, runs, seeds, templates, trap_lists
from harvester.services.reading import access_rules, annual, comparisons, history, replay, search
from harvester.web.access import CurrentCaller, Routes
from harvester.web.api import downloads, protocols
from harvester.web.api.common import Paged, Route, serve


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


_BY_TAG: dict[str, list[Route]] = {
    "overview": [
        Route("GET /overview", "viewer", get_overview),
        Route("PUT /dismissals/{alert}", "curator", dismiss_alert),
        Route("DELETE /dismissals", "curator", overview.restore_alerts),
        Route("GET /channels", "viewer", overview.list_channels),
        Route("GET /reports", "viewer", overview.get_report),
        Route("GET /reports/annual", "viewer", annual.get_annual_report),
        Route("GET /explain", "viewer", overview.explain_url),
        Route("POST /scope-checks", "viewer", overview.try_url),
    ],
    "archive": [
        Route("GET /captures", "visitor", history.list_captures),
        Route("GET /search", "visitor", search.search_archive),
    ],
    "harvests": [
        Route("GET /harvests", "viewer", harvests.list_harvests),
        Route("POST /harvests", "curator", harvests.apply_harvest, if_match=True),
        Route("GET /harvests/{name}", "viewer", harvests.get_harvest, etag=harvests.subject),
        Route("PATCH /harvests/{name}", "curator", harvests.change_harvest, if_match=True),
        Route("DELETE /harvests/{name}", "curator", harvests.delete_harvest, if_match=True),
        Route("POST /harvests/{name}/rename", "curator", harvests.rename_harvest, if_match=True),
        Route("POST /harvests/{name}/copy", "curator", harvests.copy_harvest, if_match=True),
        Route("GET /harvests/{name}/seeds", "viewer", seeds.list_seeds),
        Route("POST /harvests/{name}/seeds", "curator", seeds.add_seeds, if_match=True),
        Route("PATCH /harvests/{name}/seeds", "curator", seeds.change_columns, if_match=True),
        Route("POST /harvests/{name}/seeds/replace", "curator", seeds.replace_seed, if_match=True),
        Route("POST /harvests/{name}/seeds/remove", "curator", seeds.remove_seeds, if_match=True),
        Route("POST /harvests/{name}/domains", "curator", seeds.add_harvest_domain, if_match=True),
        Route("DELETE /harvests/{name}/domains/{domain}", "curator", seeds.remove_harvest_domain, if_match=True),
        Route("POST /seed-checks", "curator", seeds.check_seeds),
        Route("POST /harvests/{name}/runs", "curator", runs.start_run),
        Route("GET /runs", "viewer", runs.list_runs),
        Route("GET /runs/{run}", "viewer", runs.get_run),
        Route("POST /runs/{run}/actions/{action}", "curator", runs.steer_run),
        Route("DELETE /runs/{run}", "curator", runs.discard_run),
        Route("POST /submissions", "curator", harvests.submit),
        Route("GET /submissions/{submission}", "viewer", harvests.get_submission),
    ],
    "descriptions": [
        Route("GET /harvests/{name}/description", "viewer", descriptions.get_description, etag=descriptions.subject),
        Route("PATCH /harvests/{name}/description", "curator", descriptions.describe_harvest, if_match=True),
        Route("GET /harvests/{name}/description/history", "viewer", descriptions.list_history),
        Route("GET /jobs/{job}/description", "viewer", descriptions.get_job_description, etag=descriptions.job_subject),
        Route("PATCH /jobs/{job}/description", "curator", descriptions.describe_job, if_match=True),
        Route("GET /jobs/{job}/description/history", "viewer", descriptions.list_job_history),
        Route("GET /jobs/{job}/description/seeds", "viewer", descriptions.list_job_descriptions),
    ],
    "jobs": [
        Route("GET /jobs", "viewer", jobs.list_jobs),
        Route("GET /jobs/{job}", "viewer", jobs.get_job, etag=jobs.subject),
        Route("PATCH /jobs/{job}", "curator", jobs.change_job, if_match=True),
        Route("GET /jobs/{job}/progress", "viewer", jobs.get_job_progress),
        Route("GET /jobs/{job}/summary", "viewer", jobs.get_summary),
        Route("GET /jobs/{job}/failed-seeds", "viewer", list_failed_seeds),
        Route("GET /jobs/{job}/log", "viewer", jobs.search_log),
        Route("GET /jobs/{job}/edits", "viewer", jobs.list_edits),
        Route("GET /jobs/{job}/files", "viewer", jobs.list_files),
        Route("POST /jobs/{job}/actions/{action}", "curator", jobs.steer_job, if_match=True),
    ],
    "frontier": [
        Route("GET /jobs/{job}/frontier", "viewer", frontier.get_frontier),
        Route("POST /jobs/{job}/seeds", "curator", frontier.add_job_seeds),
        Route("GET /removals", "viewer", frontier.list_removals),
        Route("POST /removals", "curator", frontier.remove),
        Route("DELETE /removals/{removal}", "curator", frontier.undo),
        Route("GET /jobs/{job}/findings", "viewer", frontier.list_findings),
        Route("POST /findings/{finding}/confirm", "curator", frontier.confirm),
        Route("POST /findings/{finding}/release", "curator", frontier.release),
    ],
    "quality": [
        Route("GET /jobs/{job}/qa", "viewer", qa.get_qa),
        Route("GET /jobs/{job}/comparison", "viewer", list_changes),
        Route("GET /jobs/{job}/difference", "viewer", comparisons.get_difference),
        Route("GET /jobs/{job}/misses", "viewer", qa.list_misses),
        Route("POST /jobs/{job}/verdicts", "curator", qa.judge),
        Route("POST /jobs/{job}/patches", "curator", qa.patch_job),
        Route("GET /jobs/{job}/replay-check", "viewer", qa.get_replay_check),
        Route("POST /jobs/{job}/replay-check", "curator", qa.ask_for_replay_check),
        Route("POST /verifications", "curator", archive.verify),
        Route("POST /jobs/{job}/indexes", "curator", archive.rebuild_indexes),
        Route("GET /jobs/{job}/replay", "viewer", get_replay),
        Route("GET /webhooks", "admin", webhooks.list_webhooks),
        Route("POST /webhooks", "admin", webhooks.add_webhook),
        Route("POST /webhooks/{webhook}/retry", "admin", webhooks.retry_webhook),
        Route("DELETE /webhooks/{webhook}", "admin", webhooks.remove_webhook),
    ],
    "domains": [
        Route("GET /domains", "viewer", domains.list_domains),
        Route("POST /domains", "curator", domains.import_domains),
        Route("GET /domains/{name}", "viewer", domains.get_domain, etag=domains.subject),
        Route("PATCH /domains/{name}", "curator", domains.change_domain, if_match=True),
        Route("GET /trap-lists", "viewer", trap_lists.list_trap_lists),
        Route("GET /trap-lists/{name}", "viewer", trap_lists.get_trap_list, etag=trap_lists.subject),
        Route("PUT /trap-lists/{name}", "curator", trap_lists.put_trap_list, if_match=True),
        Route("PATCH /trap-lists/{name}", "curator", trap_lists.switch_trap_list, if_match=True),
        Route("DELETE /trap-lists/{name}", "curator", trap_lists.delete_trap_list, if_match=True),
    ],
    "complaints": [
        Route("GET /domains/{name}/report", "viewer", complaints.get_domain_report),
        Route("POST /domains/{name}/slow", "curator", complaints.slow_domain),
        Route("POST /domains/{name}/block", "curator", complaints.block_domain),
        Route("POST /domains/{name}/release", "curator", complaints.release_domain),
        Route("GET /restraints", "viewer", complaints.list_restraints),
    ],
    "access": [
        Route("GET /access-rules", "viewer", access_rules.list_rules),
        Route("POST /access-rules", "curator", access_rules.withdraw),
        Route("POST /access-rules/{rule}/lift", "curator", access_rules.lift_rule),
        Route("GET /openings", "viewer", access_rules.list_openings),
        Route("POST /openings/{name}", "admin", access_rules.open_harvest),
        Route("DELETE /openings/{name}", "admin", access_rules.close_harvest),
    ],
    "templates": [
        Route("GET /templates", "viewer", templates.list_templates),
        Route("POST /template-checks", "curator", templates.check_template),
        Route("GET /templates/{name}", "viewer", templates.get_template, etag=templates.subject),
        Route("PUT /templates/{name}", "curator", templates.put_template, if_match=True),
        Route("POST /templates/{name}/restore", "curator", templates.restore_template, if_match=True),
    ],
    "accounts": [
        Route("GET /me", "reader", accounts.get_me),
        Route("PUT /me/password", "reader", accounts.change_password),
        Route("GET /tokens", "reader", accounts.list_tokens),
        Route("POST /tokens", "reader", accounts.create_token),
        Route("DELETE /tokens/{token}", "reader", accounts.revoke_token),
        Route("GET /users", "admin", accounts.list_users),
        Route("POST /users", "admin", accounts.create_user),
        Route("GET /users/{name}", "admin", accounts.get_user, etag=accounts.subject),
        Route("PATCH /users/{name}", "admin", accounts.change_user, if_match=True),
        Route("GET /audit", "admin", accounts.list_events),
    ],
}

ALL = [
    *(serve(tag, table) for tag, table in _BY_TAG.items()),
    downloads.add_to(Routes("downloads")),
    protocols.routes,
]
