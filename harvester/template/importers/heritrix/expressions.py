"""Spring's expressions in Heritrix 3 files, such as #{systemEnvironment['MAX_HOPS'] ?: 20}.

Each is read as if no variable or property were set. None is looked up, since a file may come from anyone.
"""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from harvester.patterns import many

_STRING = "|".join(quote + many(f"[^{quote}]", 2 * quote) + quote for quote in "'\"")
_EXPRESSION = re.compile(rf"""#\{{((?>(?:{_STRING}|[^'"{{}}])+))\}}""")
_PLACEHOLDER = re.compile(r"\$\{[\w.-]++:([^{}]*+)\}")
_SOURCE = r"@?(?:systemEnvironment|systemProperties|environment)"
_LOOKUP = (
    rf"{_SOURCE}(?:\[\s*(?:{_STRING}|\w+)\s*\]|\.(?:get|getProperty)\(\s*(?:{_STRING})\s*\)|\.\w+)"
    rf"|T\((?:java\.lang\.)?System\)\.(?:getenv|getProperty)\(\s*(?:{_STRING})\s*\)"
)
_TERM = rf"{_LOOKUP}|{_STRING}|[\w.*\s-]++"
_UNSET = re.compile(rf"(?:{_LOOKUP}|null)\s*\?:\s*")
_IF_SET = re.compile(rf"(?:{_LOOKUP})\s*!=\s*null\s*\?\s*(?:{_TERM})\s*:(.+)", re.DOTALL)
_IF_UNSET = re.compile(rf"(?:{_LOOKUP})\s*==\s*null\s*\?\s*({_TERM})\s*:.+", re.DOTALL)
_NUMBER = re.compile(r"(-?\d+(?:\.\d+)?)[LlDdFf]?")
_PRODUCT = re.compile(r"\d{1,18}[Ll]?(?:\s*\*\s*\d{1,18}[Ll]?){1,8}")
_UNKNOWN = "\0"  # No XML file can hold this character.


class Evaluated(NamedTuple):
    text: str
    is_whole: bool  # This is false if a line was left out, because an expression in it has no known value.


def evaluate(text: str, has_placeholders: bool = False) -> Evaluated:
    """Replace expressions by their defaults. With `has_placeholders`, ${name:default} is filled in as well."""
    if has_placeholders:
        text = _PLACEHOLDER.sub(lambda found: found[1], text)
    text = _EXPRESSION.sub(lambda found: _value_of(found[1].strip()), text)
    if _UNKNOWN not in text:
        return Evaluated(text, True)
    return Evaluated("\n".join(line for line in text.split("\n") if _UNKNOWN not in line), False)


def _value_of(expression: str) -> str:
    if choice := _IF_SET.fullmatch(expression) or _IF_UNSET.fullmatch(expression):
        return _constant(choice[1].strip())
    start = 0
    while unset := _UNSET.match(expression, start):
        start = unset.end()
    default = expression[start:]
    # Files have defaults without quotes, such as localhost. A word that stands alone names a bean.
    if start and re.fullmatch(r"[A-Za-z]\w*", default) and default != "null":
        return default
    return _constant(default)


def _constant(term: str) -> str:
    if re.fullmatch(_STRING, term):
        quote = term[0]
        return term[1:-1].replace(2 * quote, quote)
    if number := _NUMBER.fullmatch(term):
        return number[1]
    if _PRODUCT.fullmatch(term):
        return str(math.prod(map(int, re.findall(r"\d+", term))))
    return term if term.lower() in ("true", "false") else _UNKNOWN
