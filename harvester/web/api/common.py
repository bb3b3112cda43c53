"""How a service becomes a route: where in a request each kind of parameter is found."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, NamedTuple, get_origin

from fastapi import Body, Depends, Header, HTTPException, Query, Response
from typing_extensions import TypedDict

from harvester import seeds
from harvester.services.caller import Caller, InputFile
from harvester.services.common import Paging, Text, looking_up
from harvester.services.reading.search import Filters
from harvester.services.revisions import Stale, Subject
from harvester.web.access import Admitted, CurrentCaller, Routes

File = Annotated[bytes, Body(media_type="application/octet-stream", description="The file, as it was saved")]
IfMatch = Annotated[str | None, Header(description="An ETag. If it is no longer current, nothing is changed")]
Paged = Annotated[Paging, Depends(Paging)]
SearchFilters = Annotated[Filters, Depends(Filters)]


class Error(TypedDict):
    code: str
    message: str


class Failure(TypedDict):
    error: Error


def uploaded(file: File) -> InputFile:
    return InputFile(file, "the upload")


def uploaded_seeds(file: File, column: Text = "") -> seeds.SeedList:
    return seeds.from_bytes(file, "that was sent", column)


_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_FROM_REQUEST = {
    Caller: CurrentCaller,
    Paging: Paged,
    Filters: SearchFilters,
    InputFile: Annotated[InputFile, Depends(uploaded)],
    seeds.SeedList: Annotated[seeds.SeedList, Depends(uploaded_seeds)],
}


class Route(NamedTuple):
    """A service at a method and a path, with the least role that may use it."""

    line: str
    role: Admitted
    service: Callable[..., object]
    etag: Callable[..., Subject] | None = None  # The answer's ETag is the revision of this subject.
    if_match: bool = False


def serve(tag: str, table: Iterable[Route]) -> Routes:
    routes = Routes(tag)
    for line, role, service, etag, if_match in table:
        endpoint = _endpoint(service)
        if etag:
            endpoint = _with_etag(endpoint, etag)
        if if_match:
            endpoint = _with_if_match(endpoint)
        routes(line, role, name=service.__name__, description=inspect.getdoc(service))(endpoint)
    return routes


def _with_etag(inner: Callable[..., object], subject: Callable[..., Subject]) -> Callable[..., object]:
    def endpoint(response: Response, **arguments: Any) -> object:
        with looking_up():
            response.headers["ETag"] = f'"{subject(**arguments).revision()}"'
        return inner(**arguments)

    return _extended(endpoint, inner, inspect.Parameter("response", _KEYWORD, annotation=Response))


def _with_if_match(inner: Callable[..., object]) -> Callable[..., object]:
    def endpoint(caller: Caller, if_match: str | None, **arguments: Any) -> object:
        # A proxy that compresses an answer marks its ETag as weak, though it names the same revision.
        tags = None if if_match is None else [tag.strip().removeprefix("W/").strip('"') for tag in if_match.split(",")]
        try:
            return inner(caller=dataclasses.replace(caller, expected_revisions=tags), **arguments)
        except Stale as stale:
            raise HTTPException(412, str(stale)) from None

    return _extended(endpoint, inner, inspect.Parameter("if_match", _KEYWORD, default=None, annotation=IfMatch))


def _extended(
    endpoint: Callable[..., object], inner: Callable[..., object], parameter: inspect.Parameter
) -> Callable[..., object]:
    """Give an endpoint the signature of the one that it wraps, with one more parameter."""
    signature = inspect.signature(inner)
    extended = signature.replace(parameters=[*signature.parameters.values(), parameter])
    endpoint.__signature__ = extended  # type: ignore[attr-defined]
    return endpoint


def _endpoint(service: Callable[..., object]) -> Callable[..., object]:
    """Wrap a service in a signature from which FastAPI reads the parameters and the answer."""

    def endpoint(**arguments: Any) -> object:
        return service(**arguments)

    signature, parameters = inspect.signature(service), []
    for parameter in signature.parameters.values():
        if parameter.kind != parameter.KEYWORD_ONLY:
            kind = parameter.annotation
            source = Annotated[kind, Query()] if get_origin(kind) is Sequence else _FROM_REQUEST.get(kind, kind)
            parameters.append(parameter.replace(annotation=source))
    endpoint.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return endpoint
