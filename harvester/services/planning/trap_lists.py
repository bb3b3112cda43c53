"""Lists of traps, in NetarchiveSuite's format."""

from typing_extensions import TypedDict

from harvester.errors import InputError, NotFound, reading_argument
from harvester.formatting import counted, iso_time
from harvester.planning.definition import check_name
from harvester.planning.domains import trap_lists
from harvester.services.caller import Caller, InputFile
from harvester.services.common import EVERYTHING, Name, Page, Paging, Request
from harvester.services.planning import domains
from harvester.services.revisions import State, Subject, audited, editing
from harvester_db.planning import trap_lists as stored


class Switch(Request):
    active: bool


class TrapListState(TypedDict):
    name: str
    active: bool
    changed: str


class ListedTrapList(TrapListState):
    patterns: int


class TrapList(TrapListState):
    patterns: list[str]


class StoredTrapList(TrapList):
    faults: list[str]


def list_trap_lists(caller: Caller, paging: Paging = EVERYTHING) -> Page[ListedTrapList]:
    return paging.by_position({**_state(row), "patterns": len(row.patterns)} for row in stored.every(caller.database))


def subject(caller: Caller, name: str) -> Subject:
    def read() -> State | None:
        found = next((row for row in stored.every(caller.database) if row.name == name), None)
        return State([*found.patterns, f"switched {'on' if found.active else 'off'}"]) if found else None

    return Subject(f"the trap list {name}", read)


def get_trap_list(caller: Caller, name: Name) -> TrapList:
    if not (found := next((row for row in stored.every(caller.database) if row.name == name), None)):
        raise NotFound(f"there is no trap list named {name}")
    return {**_state(found), "patterns": found.patterns}


def put_trap_list(caller: Caller, name: Name, file: InputFile, active: bool | None = None) -> StoredTrapList:
    """Store a Java pattern on each line. By default a new list is active, and an old one stays as it was."""
    with reading_argument("name"):
        name = check_name(name)
    patterns, faults = trap_lists.read(file.data, file.label)
    with audited(caller, subject(caller, name)) as did:
        stored.put(caller.database, name, patterns, active)
        did(f"stored the trap list {name}, of {counted(len(patterns), 'pattern')}")
    return {**get_trap_list(caller, name), "faults": faults}


def edit_trap_list(caller: Caller, name: str, text: str) -> TrapList:
    """Store a list's own patterns as they have been edited. A bad line is refused, so that it can be corrected."""
    with audited(caller, subject(caller, name)) as did:
        patterns, faults = trap_lists.parse(text, set(get_trap_list(caller, name)["patterns"]))
        if faults or not patterns:
            raise InputError(f"nothing was saved; {faults[0]}" if faults else "a list needs at least one pattern")
        stored.put(caller.database, name, patterns, None)
        did(f"edited the trap list {name}, now of {counted(len(patterns), 'pattern')}")
    return get_trap_list(caller, name)


def delete_trap_list(caller: Caller, name: Name) -> TrapList:
    """Delete a list, and return it as it was. Jobs that have been made keep its patterns."""
    with audited(caller, subject(caller, name)) as did:
        found = get_trap_list(caller, name)
        stored.remove(caller.database, name)
        did(f"deleted the trap list {name}, of {counted(len(found['patterns']), 'pattern')}")
    return found


def add_to_domain(caller: Caller, name: str, file: InputFile) -> StoredTrapList:
    """Add the patterns of a file to a domain's own traps, which are always active."""
    patterns, faults = trap_lists.read(file.data, file.label)
    changed = domains.change_domain(caller, name, domains.DomainChange(add_traps=patterns))["changes"][-1]["at"]
    return {"name": name, "active": True, "changed": changed, "patterns": patterns, "faults": faults}


def switch_trap_list(caller: Caller, name: Name, switch: Switch) -> TrapList:
    with editing(caller, subject(caller, name)):
        stored.switch(caller.database, get_trap_list(caller, name)["name"], switch.active)
    caller.did(f"{'activated' if switch.active else 'deactivated'} the trap list {name}")
    return get_trap_list(caller, name)


def _state(row: stored.TrapList) -> TrapListState:
    return {"name": row.name, "active": row.active, "changed": iso_time(row.changed_at)}
