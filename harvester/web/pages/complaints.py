"""Answering a webmaster."""

from __future__ import annotations

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import Form, Request, Response
from fastapi.responses import PlainTextResponse

from harvester.formatting import counted, one_line
from harvester.reports.complaints import in_words, lines
from harvester.services import complaints, jobs
from harvester.services.caller import Caller
from harvester.services.common import After, Paging, Text
from harvester.services.reading import access_rules
from harvester.web.access import CurrentCaller
from harvester.web.api.downloads import attachment
from harvester.web.pages import asking, slips
from harvester.web.pages.rendering import Field, go, looked_up, page

routes = asking.Routes()


@routes("GET /complaints", "viewer")
def show_complaints(
    request: Request, caller: CurrentCaller, site: Text = "", since: Text = "", until: Text = "", after: After = ""
) -> Response:
    report, refusal = looked_up(
        lambda: complaints.get_domain_report(caller, site, since, until) if site.strip() else None
    )
    found = complaints.list_restraints(caller, paging=Paging(after))
    return page(
        request,
        "complaints.html",
        refusal=refusal,
        report=report,
        is_blocked=report and any(not old["delay"] for old in complaints.standing_on(caller, site)),
        can_be_released=report and complaints.can_be_released(caller, site),
        withdrawals=access_rules.withdrawals_in(caller, report["site"]) if report else [],
        found=found,
        site=site,
        since=since,
        until=until,
        in_words=in_words,
    )


@routes("GET /complaints/extract", "viewer")
def save_extract(caller: CurrentCaller, site: Text = "", since: Text = "", until: Text = "") -> Response:
    report = complaints.get_domain_report(caller, site, since, until)
    text = "".join(f"{one_line(line)}\n" for line in lines(report))
    return PlainTextResponse(text, headers=attachment(f"{report['site']}-report.txt"))


@routes("POST /complaints", "curator")
def restrain(
    request: Request,
    caller: CurrentCaller,
    action: Annotated[Literal["slow", "block", "withdraw", "release"], Form()] = "release",
    site: Field = "",
    reason: Field = "",
    expires: Field = "",
    delay: Field = "10s",
) -> Response:
    pressed = asking.action_asked_about(request) or action
    lost = [f"{in_words(old)} ({old['by']}: {old['reason']})" for old in complaints.standing_on(caller, site)]

    def confirm() -> None:
        if lost:
            asking.confirm(request, "This ends what was decided about the site.", f"{pressed.capitalize()} it", lost)

    if pressed == "release":
        confirm()
        released = complaints.release_domain(caller, site, complaints.Release(reason=reason))
        site = released["site"]
        said = f"{site} is released.{_after_release(caller, released['urls'])}"
    elif pressed == "withdraw":
        made_rule = access_rules.withdraw_site(caller, site, reason, expires)
        said = f"The site's captures are withdrawn. {access_rules.effect_of(made_rule)}."
    else:
        slips.check("expires", expires)
        given = complaints.Block(reason=reason, expires=expires.strip() or None)
        made = complaints.restrain(caller, site, given, delay if pressed == "slow" else None, confirm)
        site, said = made["site"], f"{in_words(made)}."
    return go(request, f"/complaints?{urlencode({'site': site})}", said)


def _after_release(caller: Caller, urls_by_job: dict[int, int]) -> str:
    """Say what becomes of the URLs that a block kept out. A job that has finished does not fetch them by itself."""
    ended = [job for job, count in urls_by_job.items() if count and jobs.get_job_progress(caller, job)["ended"]]
    queued = sum(count for job, count in urls_by_job.items() if job not in ended)
    said = f" {counted(queued, 'URL')} queued again." if queued else ""
    if ended:
        left, names = sum(urls_by_job[job] for job in ended), ", ".join(f"job {job}" for job in ended[:5])
        said += f" Finished jobs lack {counted(left, 'URL')} of it; press “Fetch what it missed” on {names}."
    return said
