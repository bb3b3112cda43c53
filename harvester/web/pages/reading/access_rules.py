"""Withdrawals, embargoes, and the harvests that are open to visitors."""

from __future__ import annotations

from typing import Annotated

from fastapi import Form, Request, Response

from harvester.policy.access import networks
from harvester.services.common import After, Id, Paging, Text
from harvester.services.reading import access_rules
from harvester.services.reading.captures import Reach
from harvester.web.access import CurrentCaller
from harvester.web.pages.asking import Routes, confirm
from harvester.web.pages.rendering import Checkbox, Field, go, page

routes = Routes()


@routes("GET /access", "viewer")
def show_access(
    request: Request, caller: CurrentCaller, address: Text = "", ended: bool = False, after: After = ""
) -> Response:
    found, opened = access_rules.list_rules(caller, ended, Paging(after)), access_rules.list_openings(caller).items
    return page(request, "access.html", found=found, opened=opened, typed=address, ended=ended)


@routes("POST /access/withdrawals", "curator")
def withdraw(
    request: Request,
    caller: CurrentCaller,
    address: Annotated[Text, Form()] = "",
    match: Annotated[Reach, Form()] = "prefix",
    reason: Field = "",
    since: Annotated[Text, Form()] = "",
    until: Annotated[Text, Form()] = "",
    expires: Annotated[Text, Form()] = "",
) -> Response:
    given = access_rules.Withdrawal(
        address=address, match=match, reason=reason, since=since, until=until, expires=expires
    )
    made = access_rules.withdraw(caller, given)
    return go(request, "/access", f"Rule {made['id']} is in force. {access_rules.effect_of(made)}.")


@routes("POST /access/withdrawals/{rule}/lift", "curator")
def lift(request: Request, caller: CurrentCaller, rule: Id) -> Response:
    # The question comes last and undoes the change, so that nobody is asked about one that would be refused.
    with caller.database.editing():
        lifted = access_rules.lift_rule(caller, rule)
        lost = [f"{lifted['hides']} ({lifted['by']}: {lifted['reason']})"]
        confirm(request, "Readers would get these captures again.", "Lift it", lost)
    return go(request, "/access", f"Rule {rule} is lifted.")


@routes("POST /openings", "admin")
def open_harvest(
    request: Request,
    caller: CurrentCaller,
    harvest: Field = "",
    addresses: Field = "",
    everyone: Checkbox = False,
    reason: Field = "",
) -> Response:
    wanted = [networks.read(word) for word in addresses.replace(",", " ").replace(";", " ").split()]
    given = access_rules.Audiences.model_construct(networks=wanted, everyone=everyone, reason=reason)
    with caller.database.editing():
        opened = access_rules.open_harvest(caller, harvest.strip(), given).items
        if everyone:
            text = f"Anyone who can reach this server could read {opened[0]['harvest']}, with no account."
            confirm(request, text, "Open it to everyone")
    return go(request, "/access", f"{opened[0]['harvest']} is open.")


@routes("POST /openings/{name}/close", "admin")
def close_harvest(request: Request, caller: CurrentCaller, name: str, network: Field = "") -> Response:
    access_rules.close_harvest(caller, name, [network] if network else [])
    return go(request, "/access", "That opening has ended.")
