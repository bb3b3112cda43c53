"""XML with line numbers. Nothing is fetched, and no entity is expanded beyond XML's own five."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from harvester.template.text import Malformed

_MAX_DEPTH = 100


@dataclass
class Element:
    tag: str  # The tag has no namespace prefix.
    attributes: dict[str, str]
    line: int
    children: list[Element] = field(default_factory=list)
    # These are the pieces of its own text, each with its line.
    pieces: list[tuple[int, str]] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(piece for _, piece in self.pieces)


def parse(text: str) -> Element:
    """Return the root element. Raises Malformed."""
    parser, open_elements = expat.ParserCreate(), [Element("", {}, 0)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(open_elements) > _MAX_DEPTH:
            raise Malformed(parser.CurrentLineNumber, "the elements are nested too deeply")
        element = Element(tag.rpartition(":")[2], attributes, parser.CurrentLineNumber)
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def refuse_entity(name: str, *_: object) -> None:
        raise Malformed(parser.CurrentLineNumber, f"entities are not expanded; write out what &{name}; stands for")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = lambda piece: open_elements[-1].pieces.append((parser.CurrentLineNumber, piece))
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    # The text is decoded already, and an editor may have put blank lines above the declaration.
    text = re.sub(r"\A\s*<\?xml\s[^>]*>", lambda found: "\n" * found[0].count("\n"), text)
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        inner = open_elements[-1]
        is_unclosed = inner.tag and expat.errors.messages[error.code] in ("mismatched tag", "no element found")
        hint = f"; <{inner.tag}> of line {inner.line} is not closed" if is_unclosed else ""
        raise Malformed(error.lineno, f"not well-formed XML: {expat.errors.messages[error.code]}{hint}") from None
    return open_elements[0].children[0]
