"""The proxies and brokers that operators have named, which are the only ones that stored passwords may pass."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_templates = sa.table("templates", sa.column("name"), sa.column("version"), sa.column("template", sa.JSON))
_harvests = sa.table("harvests", sa.column("name"), sa.column("definition", sa.JSON))


def upgrade() -> None:
    table = op.create_table("trusted_routes", sa.Column("address", sa.Text(), nullable=False))
    addresses = {address for tree in _from_the_command_line(op.get_bind()) for address in _routes_in(tree)}
    op.bulk_insert(table, [{"address": address} for address in sorted(addresses)])


def _from_the_command_line(connection: sa.Connection) -> Iterator[dict[str, Any]]:
    """The settings of the stored templates and harvests, apart from those that the audit log shows to be uploads."""
    events = sa.text("SELECT DISTINCT text FROM audit WHERE text LIKE '%the harvest %' OR text LIKE '%the template %'")
    uploads = {tuple(text.split()) for text in connection.scalars(events)}

    def is_logged(text: str) -> bool:
        return tuple(text.split()) in uploads

    for name, version, template in connection.execute(sa.select(_templates)):
        if not is_logged(f"stored version {version} of the template {name}"):
            yield template
    for name, definition in connection.execute(sa.select(_harvests).where(_harvests.c.name.is_not(None))):
        if is_logged(f"created the harvest {name}") or is_logged(f"updated the harvest {name}"):
            continue
        if isinstance(definition.get("template"), dict):
            yield definition["template"]
        for part in (definition, *definition.get("domains", ())):
            options = part.get("options", {})
            yield options.get("set", {})
            yield {"http": {"proxy": options.get("proxy")}}


def _routes_in(settings: dict[str, Any]) -> list[str]:
    addresses = (settings.get("http", {}).get("proxy"), settings.get("browser", {}).get("umbra"))
    return [address for address in addresses if address]
