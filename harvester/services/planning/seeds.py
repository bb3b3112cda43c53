"""What a harvest collects: its seeds with their columns, and its registered domains."""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from harvester import seeds
from harvester.errors import InputError, NotFound
from harvester.formatting import counted, one_line
from harvester.planning import harvest_sources, uploads
from harvester.planning.descriptions import history
from harvester.services.caller import Caller, InputFile
from harvester.services.common import After, Limit, Name, Paging, Request, SeedsAdded, Text
from harvester.services.planning import describing, harvests
from harvester.services.planning.harvests import ListedSeed
from harvester.services.revisions import State, Subject, as_lines, auditor, editing, listed
from harvester_db.model import embargoes
from harvester_db.planning import harvest_seeds
from harvester_db.planning.harvests import Harvest, HarvestSeed
from harvester_db.reporting import dashboard

Search = Annotated[str, Field(description="Words, each of which a seed's URL or columns must hold")]

_LONGEST_SEARCH = 500


class Selection(Request):
    """Some of a harvest's seeds: either `urls`, or all that match `search`. An empty search matches every seed."""

    urls: list[str] | None = None
    search: Search | None = None
    dry_run: bool = False


class ColumnChange(Selection):
    rename: dict[str, str] = Field({}, description="The new name of each column")
    values: dict[str, str] = Field({}, description="The value for each column. Empty text removes the column")


class SeedReplacement(Request):
    url: str
    new_url: str
    metadata: dict[str, str]


class ChosenDomain(Request):
    domain: Text
    configuration: Text = Field("", description="If this is empty, each run takes the domain's default")


@dataclass
class SeedPage:
    items: list[ListedSeed]
    next: str | None
    total: int  # This many seeds match the search, on all pages.


class SeedsChanged(TypedDict):
    seeds: int
    lost: list[str]


class CheckedRow(TypedDict):
    source: str
    line: int
    verdict: str
    text: str
    note: str
    metadata: dict[str, str]


class CheckedSeeds(TypedDict):
    counts: dict[str, int]
    notes: list[str]
    items: list[CheckedRow]
    next: str | None


def list_seeds(caller: Caller, name: Name, paging: Paging, search: Search = "") -> SeedPage:
    """List a harvest's seeds, or those that match a search, and count them."""
    _check_search(search)
    harvest_id, start = harvests.named(caller, name, or_deleted=True).id, paging.number or 0
    found = harvest_seeds.matching(caller.database, harvest_id, search, start, paging.limit).values()
    total, end = harvest_seeds.count(caller.database, harvest_id, search), start + paging.limit
    return SeedPage([*map(harvests.listed_seed, found)], str(end) if end < total else None, total)


def get_seed(caller: Caller, name: str, url: str) -> HarvestSeed:
    [seed] = selected(caller, harvests.named(caller, name), Selection(urls=[url])).values()
    return seed


def seed_subject(caller: Caller, name: str, url: str, new_url: str = "") -> Subject:
    """Return one seed, which has a revision of its own as it has a form. It is followed to its `new_url`."""

    def read() -> State | None:
        harvest_id, database = harvests.named(caller, name).id, caller.database
        found = harvest_seeds.among(database, harvest_id, [url]) or harvest_seeds.among(database, harvest_id, [new_url])
        return next((_state_of(seed) for seed in found.values()), None)

    return Subject(f"the seed {url}", read)


def check_seeds(
    caller: Caller, file: InputFile, column: Text = "", after: After = "", limit: Limit = 1000
) -> CheckedSeeds:
    """Give each row's verdict: new, known (to some harvest), repaired, duplicate or rejected. Nothing is stored."""
    return verdicts(caller, seeds.from_bytes(file.data, file.label, column, keeps_rows=True), Paging(after, limit))


def verdicts(caller: Caller, given: seeds.SeedList, paging: Paging, harvest: str = "") -> CheckedSeeds:
    """Give each row its verdict, the rejected and the repaired first. A known seed names `harvest`, if it is there."""
    known, found = dashboard.harvests_with(caller.database, [seed.url for seed in given.seeds], harvest), []
    for source, line, verdict, text, note, columns in given.rows:
        if verdict == seeds.Verdict.NEW and text in known:
            verdict, note = seeds.Verdict.KNOWN, f"in {known[text]}"
        found.append(CheckedRow(source=source, line=line, verdict=verdict, text=text, note=note, metadata=columns))
    found.sort(key=lambda row: (row["verdict"] != seeds.Verdict.REJECTED, row["verdict"] != seeds.Verdict.REPAIRED))
    page, counts = paging.by_position(found), Counter(row["verdict"] for row in found)
    return {"counts": counts, "notes": given.notes, "items": page.items, "next": page.next}


def columns_replaced_by(caller: Caller, name: str, given: seeds.SeedList) -> list[str]:
    """Describe the values in a harvest's seeds' columns that adding these seeds would replace."""
    stored = harvest_seeds.among(caller.database, harvests.named(caller, name).id, given.metadata).values()
    lost = []
    for seed in stored:
        new = given.metadata[seed.url]
        lost += _values_lost(
            seed, new if embargoes.columns_of(new) else new | embargoes.columns_of(seed.metadata or {})
        )
    return lost


def add_seeds(caller: Caller, name: Name, given: seeds.SeedList) -> SeedsAdded:
    """Add seeds from a list, a CSV file or a workbook. Those that the harvest has already get their columns updated."""
    with editing(caller, harvests.subject(caller, name)):
        harvest = harvests.named(caller, name)
        if caller.is_on_web:
            uploads.check_harvest_seeds(caller.database, harvest, (seed.url for seed in given.seeds))
        lost = columns_replaced_by(caller, name, given)
        added = harvest_sources.add_seeds(caller.database, harvest, given)
        describing.harvest_loaded(caller, harvest.id, [seed.url for seed in given.seeds])
    caller.did(f"added {counted(added, 'seed')} to the harvest {name}{f', replacing {listed(lost)}' if lost else ''}")
    return {"added": added, "known": len(given.seeds) - added, "bad_rows": [*map(str, given.bad_rows)]}


def replace_seed(caller: Caller, name: Name, given: SeedReplacement, *, part: Subject | None = None) -> ListedSeed:
    """Give one seed another address and other columns. It keeps its place in the list."""
    url, is_guessed = harvest_sources.seed_of(given.new_url)
    columns = {column: value for column, value in harvest_sources.checked_columns(given.metadata).items() if value}
    new = HarvestSeed(url, is_guessed, columns or None)
    with editing(caller, part or harvests.subject(caller, name)):
        harvest = harvests.named(caller, name)
        [(number, old)] = selected(caller, harvest, Selection(urls=[given.url])).items()
        if url != old.url and harvest_seeds.among(caller.database, harvest.id, [url]):
            raise InputError(f"{name} has the seed {url} already; edit that one, and remove this one")
        if caller.is_on_web:
            uploads.check_harvest_seeds(caller.database, harvest, [url])
        if url != old.url:
            [new] = history.keeping_embargoes(caller.database, harvest.id, [new])
        did = auditor(caller, seed_subject(caller, name, old.url, url))
        harvest_sources.replace_seeds(caller.database, harvest, {number: new})
        did(f"changed the seed {old.url} of the harvest {name}")
        describing.harvest_edited(caller, harvest.id, [old.url, url])
    return harvests.listed_seed(new)


def warnings_about(columns: Mapping[str, str]) -> list[str]:
    """Say which embargoes in a seed's columns cannot be read."""
    return embargoes.warnings(columns)


def change_columns(caller: Caller, name: Name, change: ColumnChange) -> SeedsChanged:
    """Rename, set or remove columns of some seeds. The answer counts those that changed, and lists the values lost."""
    values = harvest_sources.checked_columns(change.values)
    renamed = {old: new for old, typed in change.rename.items() for new in harvest_sources.checked_columns({typed: ""})}
    if not values and not renamed:
        raise InputError("name a column to set, to remove or to rename")
    changed, lost = {}, []
    with editing(caller, harvests.subject(caller, name)):
        harvest = harvests.named(caller, name)
        for number, seed in selected(caller, harvest, change).items():
            if (new := harvest_sources.with_columns(seed, renamed, values)) != seed:
                changed[number] = new
                lost += _values_lost(harvest_sources.with_columns(seed, renamed, {}), new.metadata or {})
        if change.dry_run or not changed:
            return {"seeds": len(changed), "lost": lost}
        harvest_sources.replace_seeds(caller.database, harvest, changed)
        describing.harvest_edited(caller, harvest.id, [seed.url for seed in changed.values()])
    steps = [f"renamed {old} to {new}" for old, new in renamed.items()]
    steps += [
        f"set {column} to {one_line(value, 80)}" if value else f"removed {column}" for column, value in values.items()
    ]
    before = f", from {listed(lost)}" if lost else ""
    caller.did(
        f"changed the columns of {counted(len(changed), 'seed')} of the harvest {name}: {', '.join(steps)}{before}"
    )
    return {"seeds": len(changed), "lost": lost}


def remove_seeds(caller: Caller, name: Name, selection: Selection) -> SeedsChanged:
    """Remove some seeds, and list them with their columns. What was captured from them stays in the archive."""
    with editing(caller, harvests.subject(caller, name)):
        harvest = harvests.named(caller, name)
        found = selected(caller, harvest, selection)
        lost = [harvests.seed_in_words(seed) for seed in found.values()]
        if found:
            harvest_sources.check_some_are_left(caller.database, harvest, seeds_removed=len(found))
        if selection.dry_run or not found:
            return {"seeds": len(found), "lost": lost}
        harvest_sources.remove_seeds(caller.database, harvest, list(found))
        describing.harvest_edited(caller, harvest.id, [seed.url for seed in found.values()])
    caller.did(f"removed {counted(len(found), 'seed')} from the harvest {name} {listed(lost)}")
    return {"seeds": len(found), "lost": lost}


def domains_subject(caller: Caller, name: str) -> Subject:
    def read() -> State:
        members = harvests.get_definition(caller, name)["definition"].get("domains", ())
        return State([", ".join(as_lines(member)) for member in members])

    return Subject(f"the list of domains of {name}", read)


def add_harvest_domain(
    caller: Caller, name: Name, chosen: ChosenDomain, *, part: Subject | None = None
) -> harvests.DefinedHarvest:
    """Let a harvest take a registered domain, with one of its configurations."""
    with editing(caller, part or harvests.subject(caller, name)):
        harvest = harvests.named(caller, name)
        member = harvest_sources.add_domain(
            caller.database, harvest, chosen.domain, chosen.configuration, caller.is_on_web
        )
    caller.did(f"added the domain {member.name} ({member.configuration or 'its default'}) to the harvest {name}")
    return harvests.get_definition(caller, name)


def remove_harvest_domain(
    caller: Caller, name: Name, domain: Name, configuration: Text = ""
) -> harvests.DefinedHarvest:
    """Take a domain out of a harvest, with the options that it has there. The domain stays registered."""
    with editing(caller, harvests.subject(caller, name)):
        did = auditor(caller, domains_subject(caller, name))
        member = harvest_sources.remove_domain(caller.database, harvests.named(caller, name), domain, configuration)
        did(f"removed the domain {member.name} from the harvest {name}")
    return harvests.get_definition(caller, name)


def selected(caller: Caller, harvest: Harvest, selection: Selection) -> dict[int, HarvestSeed]:
    if (selection.urls is None) == (selection.search is None):
        raise InputError("choose the seeds either by their URLs or by a search")
    if selection.urls is None:
        _check_search(search := selection.search or "")
        return harvest_seeds.matching(caller.database, harvest.id, search)
    # A stored URL is taken as it is, and anything else is read as a seed that somebody has typed.
    found = harvest_seeds.among(caller.database, harvest.id, [url for url in selection.urls if url.isascii()])
    stored = {seed.url for seed in found.values()}
    if typed := [harvest_sources.seed_of(url).url for url in selection.urls if url not in stored]:
        found |= harvest_seeds.among(caller.database, harvest.id, typed)
    if absent := set(typed) - {seed.url for seed in found.values()}:
        raise NotFound(f"{harvest.name} has no seed {min(absent)}, so nothing was changed")
    return found


def _check_search(search: str) -> None:
    if len(search) > _LONGEST_SEARCH or any(unicodedata.category(character) == "Cs" for character in search):
        raise InputError(f"a search must be text of up to {_LONGEST_SEARCH} characters")


def _state_of(seed: HarvestSeed) -> State:
    return State([f"address: {seed.url}", *as_lines(seed.metadata or {})], seed.scheme_guessed)


def _values_lost(seed: HarvestSeed, new: Mapping[str, str]) -> list[str]:
    old = seed.metadata or {}
    return [f"{seed.url}, {column}: {value}" for column, value in old.items() if value and new.get(column) != value]
