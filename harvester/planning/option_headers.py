"""The secret headers that a harvest sets in its own options, or in those of its domains."""

from __future__ import annotations

from collections.abc import Mapping

from harvester.planning.definition import Definition, Member
from harvester.template import headers
from harvester.template.trees import Tree


def written_in(definition: Definition) -> dict[str, str]:
    found = headers.written_in(definition.options.get("set", {}), _prefix(None))
    for member in definition.domains:
        found |= headers.written_in(member.options.get("set", {}), _prefix(member))
    return found


def keys_of(member: Member) -> set[str]:
    """Return the keys under which the harvest's secrets hold the headers that are set for this domain alone."""
    return set(headers.secret_values(member.options.get("set", {}), _prefix(member)))


def all_hidden(definition: Definition) -> Definition:
    members = tuple(member.model_copy(update={"options": hidden(member.options)}) for member in definition.domains)
    return definition.model_copy(update={"options": hidden(definition.options), "domains": members})


def check_whole(definition: Definition) -> None:
    """Raise InputError if a header's value is only the placeholder from an export."""
    headers.check_whole(definition.options.get("set", {}), _prefix(None))
    for member in definition.domains:
        headers.check_whole(member.options.get("set", {}), _prefix(member))


def restored(options: Tree, secrets: Mapping[str, str], member: Member | None = None) -> Tree:
    if "set" not in options:
        return options
    return options | {"set": headers.restored(options["set"], secrets, _prefix(member))}


def hidden(options: Tree) -> Tree:
    return options | {"set": headers.hidden(options["set"])} if "set" in options else options


def shown(stored: Tree | None) -> Tree | None:
    """Return a stored definition with its secret headers hidden. Earlier releases stored them in clear."""
    if stored is None:
        return None
    result = dict(stored)
    if isinstance(stored.get("template"), dict):
        result["template"] = headers.hidden(stored["template"])
    if "options" in stored:
        result["options"] = hidden(stored["options"])
    if "domains" in stored:
        result["domains"] = [
            member | {"options": hidden(member["options"])} if "options" in member else member
            for member in stored["domains"]
        ]
    return result


def _prefix(member: Member | None) -> str:
    return f"domains.{member.name}.{member.configuration}." if member else "options."
