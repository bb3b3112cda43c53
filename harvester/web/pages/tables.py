"""Marks the cells of a table, so that the style sheet can stack them where there is no room for columns."""

from __future__ import annotations

import re
from collections.abc import Sequence

from markupsafe import Markup

_CELL = re.compile(r"<td\b")


def labelled(rows: Markup, headings: Sequence[str]) -> Markup:
    """Give each cell its column's heading. All text in `rows` is escaped, so only a template can have opened a cell."""
    named = [heading for heading in headings if heading]
    main = next((heading for heading in named if heading.startswith("*")), named[0])
    marks = [
        " data-main" if heading == main else Markup(' data-label="{}"').format(heading.lstrip("#"))
        for heading in headings
    ]

    def marked(row: str) -> str:
        left = iter(marks)
        return _CELL.sub(lambda _: f"<td{next(left, '')}", row)

    return Markup("</tr>".join(map(marked, str(rows).split("</tr>"))))
