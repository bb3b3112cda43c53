"""Listing and fetching stored files, in the terms of WASAPI, the Data Transfer API that archives' tools speak."""

import re
from collections.abc import Callable
from datetime import UTC
from typing import Annotated

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from harvester.errors import Forbidden, InputError, NotFound
from harvester.formatting import iso_time, one_line, read_moment
from harvester.planning.harvests import store
from harvester.services.caller import Caller
from harvester.services.common import Id, Name
from harvester.services.reading import captures
from harvester_db.archive import stored_files, transfers
from harvester_db.archive.stored_files import StoredFile

Moment = Annotated[str, Field(max_length=50)]
Choices = Annotated[str, Field(max_length=1000, description="With semicolons between, if there are several")]

WebdataFile = TypedDict(
    "WebdataFile",
    {
        "filename": str,
        "filetype": str,
        "checksums": dict[str, str],
        "size": int,
        "collection": int | None,
        "collection-name": str | None,
        "crawl": int,
        "crawl-time": str,
        "crawl-start": str,
        "locations": list[str],
    },
)


class WebdataQuery(BaseModel):
    filename: Choices = ""
    filetype: Choices = ""
    collection: Annotated[list[Name], Field(max_length=100, description="A harvest's number or name")] = []
    crawl: Annotated[list[Id], Field(max_length=100, description="A job, with its patches")] = []
    time_after: Moment = Field("", alias="crawl-time-after")
    time_before: Moment = Field("", alias="crawl-time-before")
    start_after: Moment = Field("", alias="crawl-start-after")
    start_before: Moment = Field("", alias="crawl-start-before")
    page: Annotated[int, Field(ge=1, le=10**9)] = 1
    page_size: Annotated[int, Field(ge=1, le=2000)] = 100


def list_webdata(caller: Caller, query: WebdataQuery, locate: Callable[[str], str]) -> tuple[list[WebdataFile], int]:
    """Return one page of files, and how many there are in all. `locate` gives the address of a file with this name."""
    types = [f"*.{kind}{packing}" for kind in _choices(query.filetype) for packing in ("", ".gz")]
    wanted = transfers.Wanted(
        names=(_choices(query.filename), types),
        harvest_ids=[_harvest_id(caller, name) for name in query.collection if name],
        job_ids=query.crawl,
        begun=(_moment(query.time_after), _moment(query.time_before)),
        job_started=(_moment(query.start_after), _moment(query.start_before)),
    )
    found = transfers.listed(caller.database, wanted, (query.page - 1) * query.page_size, query.page_size)
    return [_as_data(dated, locate) for dated in found], transfers.count(caller.database, wanted)


def file_to_fetch(caller: Caller, name: str) -> StoredFile:
    file = permitted_file(caller, name)
    caller.read(f"downloaded {name}")
    return file


def permitted_file(caller: Caller, name: str) -> StoredFile:
    """Find a stored file, and refuse it if this caller may not have the whole of it."""
    if not (file := stored_files.named(caller.database, name)):
        raise NotFound(f"there is no stored file named {one_line(name, 300)}")
    if (screen := captures.screen_for(caller)) and screen.holds_hidden(file):
        raise Forbidden(f"{name} may hold records that access rules hide, so only an admin can download it")
    return file


def _as_data(dated: transfers.DatedFile, locate: Callable[[str], str]) -> WebdataFile:
    file = dated.file
    return {
        "filename": file.name,
        "filetype": file.name.lower().removesuffix(".gz").rpartition(".")[2],
        "checksums": {"sha256": file.sha256},
        "size": file.length,
        "collection": file.harvest_id,
        "collection-name": file.harvest,
        "crawl": file.main_job_id,
        "crawl-time": iso_time(dated.begun_at),
        "crawl-start": iso_time(dated.job_started_at),
        "locations": [locate(file.name)],
    }


def _choices(text: str) -> list[str]:
    return [choice.strip() for choice in text.split(";") if choice.strip()]


def _harvest_id(caller: Caller, given: str) -> int:
    return int(given) if re.fullmatch(r"[0-9]{1,15}", given) else store.named(caller.database, given).id


def _moment(typed: str) -> float | None:
    """A year, a month or a day stands for its first moment. A zone's plus sign often arrives as a space."""
    text = re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", typed.strip())
    if re.fullmatch(r"\d{4}(-\d\d)?", text):
        text = f"{text}-01-01"[:10]
    try:
        return read_moment(text, UTC) if text else None
    except (ValueError, OverflowError):
        raise InputError(f"{one_line(typed, 50)!r} is not a time such as 2027-01-31 or 2027-01-31T12:00:00Z") from None
