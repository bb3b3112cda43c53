"""Patterns for the classes, ids and roles of a page's parts, and for the labels that tie one block to the next."""

CLOCK_NAMES = (
    rb"(?<!fa-)(?<!bi-)(?<!icon-)clock|timestamp|(?:last)?updated|lastmod|generated"
    rb"|(?:current|server|local)[_-]?(?:date|time)+"
)
COUNTER_NAMES = rb"(?:(?:page)?views|hits)(?![_-])|v?(?:view|hit|visit|visitor)s?[_-]?count(?:er)?"
# Outside a footer, these may count signatures or a museum's guests.
FOOTER_COUNTER_NAMES = rb"(?<![_-])(?:counter|visit(?:or)?s)(?![_-])"
FOOTER_NAMES = rb"(?<![_-])(?:(?:site|page|main|global)[_-]{0,2})?(?:footer|contentinfo|colophon|debug|top[_-]?bar)"
# A "page-header" has the title of the page's own subject.
HEADER_NAMES = rb"(?<![_-])(?:(?:site|main|global)[_-]{0,2})?(?:header|masthead|navbar)"

UNFINISHED = r"(?::|\b(?:is|on|at|by|er|den|am|ist))$"
FIELDS_OF_EVENTS = r"(?:date|when|where|place|venue|location|dato|sted|datum|ort|日付|場所) ?:"
