"""The parameters, paging and look-ups that all services share."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from harvester.errors import InputError, NotFound

T = TypeVar("T")

Id = Annotated[int, Field(ge=1, le=2**62)]
Name = Annotated[str, Field(max_length=300)]
Text = Annotated[str, Field(max_length=8000)]
Limit = Annotated[int, Field(ge=1, le=1000)]
After = Annotated[str, Field(max_length=1100, description="The `next` of the page before")]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class SeedsAdded(TypedDict):
    added: int
    known: int
    bad_rows: list[str]


@dataclass
class Page(Generic[T]):
    items: list[T]
    next: str | None


@dataclass(frozen=True)
class Paging:
    """Which part of a list is wanted. The defaults are those of the API and the pages."""

    after: After = ""
    limit: Limit = 50

    @property
    def number(self) -> int | None:
        if self.after and not re.fullmatch(r"[0-9]{1,15}", self.after):
            raise InputError("after: must be the `next` of an earlier answer")
        return int(self.after) if self.after else None

    def by_position(self, found: Iterable[T]) -> Page[T]:
        """Cut a page from a list that is short enough to be made whole."""
        start = self.number or 0
        return self.by_key(itertools.islice(found, start, None), lambda _: start + self.limit)

    def by_key(self, found: Iterable[T], key: Callable[[T], object]) -> Page[T]:
        """Cut a page from items that begin after the cursor, and are in the order of `key`."""
        items = list(itertools.islice(found, self.limit + 1))
        return Page(items[: self.limit], str(key(items[self.limit - 1])) if len(items) > self.limit else None)


EVERYTHING = Paging(limit=10**12)


@contextlib.contextmanager
def looking_up() -> Iterator[None]:
    """Mark a bad name as the subject of the request, for which the API answers 404 and not 400."""
    try:
        yield
    except InputError as error:
        raise NotFound(str(error), error.cause, **error.facts) from None
