"""How a service becomes a route: where in a request each kind of parameter is found."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, get_origin

from fastapi import Body, Depends, Query
from typing_extensions import TypedDict

from harvester import seeds
from harvester.accounts.users import Role
from harvester.services.caller import Caller, InputFile
from harvester.services.common import Paging, Text
from harvester.web.access import CurrentCaller, Routes

File = Annotated[bytes, Body(media_type="application/octet-stream", description="The file, as it was saved")]
Paged = Annotated[Paging, Depends(Paging)]


class Error(TypedDict):
    code: str
    message: str


class Failure(TypedDict):
    error: Error


def uploaded(file: File) -> InputFile:
    return InputFile(file, "the upload")


def uploaded_seeds(file: File, column: Text = "") -> seeds.SeedList:
    return seeds.from_bytes(file, "that was sent", column)


_FROM_REQUEST = {
    Caller: CurrentCaller,
    Paging: Paged,
    InputFile: Annotated[InputFile, Depends(uploaded)],
    seeds.SeedList: Annotated[seeds.SeedList, Depends(uploaded_seeds)],
}


def serve(tag: str, table: Iterable[tuple[str, Role, Callable[..., object]]]) -> Routes:
    routes = Routes(tag)
    for line, role, service in table:
        routes(line, role, name=service.__name__, description=inspect.getdoc(service))(_endpoint(service))
    return routes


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
