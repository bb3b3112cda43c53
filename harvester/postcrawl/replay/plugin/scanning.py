"""Finds the few places in a script that replay must change, and passes over its strings, comments and patterns."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

GLOBALS = ("window", "self", "globalThis", "document", "location", "top", "parent", "frames", "opener")

SPECIFIER = "specifier"  # This is the string that names an imported module.
COMPUTED_IMPORT = "computed import"  # This is the keyword of an import() whose argument is more than a string.
DECLARED = "declared"  # The module may be declaring a variable here, outside any function, with a name in GLOBALS.
NAVIGATION = "navigation"  # The script has `location =` here.
MESSAGE = "message"  # This is the name in `.postMessage(`.

_STRING = r""""[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'"""
_TOKEN = re.compile(
    rf"(//[^\n]*|/\*.*?(?:\*/|\Z))|[\w$#\x80-\xff]+|{_STRING}|[\"'][^\n]*|=>|\.\.\.|\+\+|--|[=!]==?|\S", re.S | re.A
)
_PATTERN = re.compile(r"(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*\]?)*/?")
_TEMPLATE = re.compile(r"[^`\\$]*(?:(?:\\.|\$(?!\{))[^`\\$]*)*(`|\$\{)?", re.S)
_CALL = re.compile(r"\s*\(")
_METHOD = re.compile(r"\s*\([^()]{0,500}\)[ \t]*\{")
_PLAIN_ARGUMENT = re.compile(r"""\s*\(\s*("[^"\\\n]*"|'[^'\\\n]*'|`[^`\\$]*`)\s*[,)]""")
_ASSIGNED = re.compile(r"\s*=(?![=>])")
_END_OF_NAME = re.compile(r"\s*(?:=(?![=>])|[,;}\]]|\Z)|[ \t\r]*\n")

_DECLARING = {"var", "let", "const", "function", "class", "import", "as"}
_CONTROL = {"if", "for", "while", "switch", "catch", "with", "await"}
_BEFORE_BLOCK = {"", ";", "{", "}", ")", "=>", "else", "try", "catch", "finally", "do"}
_BEFORE_PATTERN = {"var", "let", "const", "import", ","}
_BEFORE_OPERAND = {*"([{},;:?=<>+-*/%&|^~!", "", "=>", "...", "==", "===", "!=", "!==", "${"} | {
    *("return", "typeof", "case", "in", "of", "void", "delete", "throw", "else", "do", "yield", "await", "default")
}


class Place(NamedTuple):
    kind: str
    start: int
    end: int


class _Bracket(NamedTuple):
    opener: str
    before: str
    is_in_function: bool
    is_block: bool = False
    is_pattern: bool = False  # It may hold the names of an import or of a destructuring.


_TOP = _Bracket("", "", is_in_function=False, is_block=True)


def places(script: str, computes_every_import: bool = False) -> Iterator[Place]:
    """Yield the places in their order. It takes any text, in one pass."""
    brackets, closed, last, position = [_TOP], _TOP, "", 0
    while found := _TOKEN.search(script, position):
        token, start, position = found[0], found.start(), found.end()
        if found[1]:
            continue
        inside = brackets[-1]
        if token == "`" or (token == "}" and inside.opener == "${"):
            if token == "}":
                brackets.pop()
            rest = _TEMPLATE.match(script, position)
            assert rest
            token, position = rest[1] or "`", rest.end()
            if token == "${":
                brackets.append(_Bracket(token, last, inside.is_in_function))
        elif token in ("(", "[", "{"):
            brackets.append(_opened(token, last, inside, closed))
        elif token in (")", "]", "}"):
            closed = brackets.pop() if len(brackets) > 1 else _TOP
        elif token == "/" and _begins_operand(last, closed):
            rest = _PATTERN.match(script, position)
            assert rest
            token, position = "/./", rest.end()
        elif last == ".":
            if token == "postMessage" and _CALL.match(script, position):
                yield Place(MESSAGE, start, position)
            token = "property"  # It is no keyword, whatever its name.
        elif token == "import":
            if not computes_every_import and (argument := _PLAIN_ARGUMENT.match(script, position)):
                yield Place(SPECIFIER, argument.start(1), argument.end(1))
            elif _CALL.match(script, position) and not _METHOD.match(script, position):
                yield Place(COMPUTED_IMPORT, start, position)
        elif token[0] in "\"'":
            if last in ("import", "from") and inside is _TOP:
                yield Place(SPECIFIER, start, position)
        elif token in GLOBALS:
            if _may_declare(last, inside, is_whole=bool(_END_OF_NAME.match(script, position))):
                yield Place(DECLARED, start, position)
            elif token == "location" and _is_statement(last, inside) and (sign := _ASSIGNED.match(script, position)):
                yield Place(NAVIGATION, start, sign.end())
        # The star of a generator stands between the keyword and the name.
        last = last if (last, token) == ("function", "*") else token


def _opened(opener: str, last: str, inside: _Bracket, closed: _Bracket) -> _Bracket:
    is_body = opener == "{" and (last == "=>" or (last == ")" and closed.before not in _CONTROL))
    is_pattern = opener != "(" and (inside.is_pattern or (last in _BEFORE_PATTERN and _holds_statements(inside)))
    is_block = opener == "{" and last in _BEFORE_BLOCK
    return _Bracket(opener, last, inside.is_in_function or is_body, is_block, is_pattern)


def _holds_statements(bracket: _Bracket) -> bool:
    return bracket.is_block or (bracket.opener == "(" and bracket.before == "for")


def _begins_operand(last: str, closed: _Bracket) -> bool:
    """Tell the slash that begins a regular expression from the one that divides."""
    if last == ")":
        return closed.before in _CONTROL and closed.before != "await"
    return closed.is_block if last == "}" else last in _BEFORE_OPERAND


def _may_declare(last: str, inside: _Bracket, is_whole: bool) -> bool:
    """In doubt the answer is yes, since a name that is declared twice would stop the whole module."""
    if inside.is_in_function:
        return False
    if last in _DECLARING:
        return inside is _TOP or inside.is_pattern or last == "var"
    if inside.is_pattern:
        return is_whole and last in ("{", "[", ",", ":", "...")
    return is_whole and last == "," and _holds_statements(inside)


def _is_statement(last: str, inside: _Bracket) -> bool:
    """Tell an assignment from a declaration, a default value and a class's field."""
    if last == "(":
        return inside.before in ("&", "|")
    return last in ("=>", "?") or (inside.is_block and last not in _DECLARING and last != ",")
