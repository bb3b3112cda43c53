"""Templates as plain values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from typing_extensions import TypedDict

from harvester.formatting import iso_time
from harvester.template import builtin, toml
from harvester.template.formats import ReadTemplate
from harvester_db.core.database import Database
from harvester_db.planning import templates

VERDICTS = {"applied": "Applied", "irrelevant": "No meaning here", "unsupported": "Unsupported"}


class TemplateVersion(TypedDict):
    name: str
    version: int | None
    format: str
    created_at: str | None
    description: str


class CheckedSetting(TypedDict):
    line: int | None
    setting: str
    text: str
    affects_scope: bool


class TemplateCheck(TypedDict, total=False):
    format: str
    warnings: Sequence[str]
    applied: list[CheckedSetting]
    irrelevant: list[CheckedSetting]
    unsupported: list[CheckedSetting]


def listed(database: Database | None, with_versions: bool = False) -> Iterator[TemplateVersion]:
    stored = templates.versions(database) if database else []
    latest = {row.name: row for row in stored}
    for name, version, kind, at, description in stored if with_versions else latest.values():
        yield TemplateVersion(name=name, version=version, format=kind, created_at=iso_time(at), description=description)
    for name in (name for name in builtin.names() if name not in latest):
        description = toml.parse(builtin.path_of(name).read_text("utf-8"))["description"]
        yield TemplateVersion(name=name, version=None, format="built in", created_at=None, description=description)


def checked(read: ReadTemplate) -> TemplateCheck:
    check = TemplateCheck(
        format=read.format, warnings=read.template.warnings, applied=[], irrelevant=[], unsupported=[]
    )
    for found in read.findings:
        check[found.verdict].append(
            CheckedSetting(
                line=found.line or None, setting=found.setting, text=found.text, affects_scope=found.affects_scope
            )
        )
    return check
