"""The fields and the conditions of a search, in Tantivy's terms."""

from __future__ import annotations

import functools
from collections.abc import Callable

import tantivy
from tantivy import Occur, Query

from harvester.postcrawl.search.conditions import All, Between, Condition, Either, OneOf, Phrase, StartsWith
from harvester.postcrawl.search.engine import FIELDS, Kind

_OPTIONS = {Kind.TERMS: "basic", Kind.COUNTED_TERMS: "freq", Kind.PLACED_TERMS: "position"}


def unscored(query: Query) -> Query:
    return Query.const_score_query(query, 0)


def of_word(field: str, word: str) -> Query:
    return Query.term_query(schema(), field, word, "freq")


def of_phrase(field: str, words: tuple[str, ...]) -> Query:
    return Query.phrase_query(schema(), field, list(words))


def of_condition(condition: Condition, phrase: Callable[[str, tuple[str, ...]], Query] = of_phrase) -> Query:
    match condition:
        case OneOf(field, values):
            if len(values) == 1:
                return Query.term_query(schema(), field, next(iter(values)), "basic")
            return Query.term_set_query(schema(), field, list(values)) if values else Query.empty_query()
        case Between(field, first, beyond):
            return Query.range_query(schema(), field, tantivy.FieldType.Integer, first, beyond, True, beyond is None)
        case StartsWith(field, prefixes):
            return _starting_with(field, prefixes)
        case Phrase(field, [word]):
            return of_word(field, word)
        case Phrase(field, words):
            return phrase(field, tuple(words))
        case Either(parts):
            return Query.boolean_query([(Occur.Should, of_condition(part, phrase)) for part in parts])
        case All(parts, but_not):
            clauses = [(Occur.Must, part) for part in parts] + [(Occur.MustNot, part) for part in but_not]
            return Query.boolean_query([(occur, of_condition(part, phrase)) for occur, part in clauses])


@functools.lru_cache(1000)  # Compiling takes longer than searching, and the access rules seldom change.
def _starting_with(field: str, prefixes: tuple[str, ...]) -> Query:
    escaped = ("".join(c if c.isalnum() else f"\\x{{{ord(c):x}}}" for c in prefix) for prefix in prefixes)
    rest = "[ -~]*" if FIELDS[field] == Kind.KEYS else ".*"  # The first leaves more states for the prefixes.
    return Query.regex_query(schema(), field, f"({'|'.join(escaped)}){rest}")


@functools.cache
def schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for name, kind in FIELDS.items():
        if kind == Kind.NUMBER:
            builder.add_integer_field(name, indexed=True, fast=True)
        elif kind == Kind.STORED:
            builder.add_bytes_field(name, stored=True)
        elif kind in _OPTIONS:
            builder.add_text_field(name, tokenizer_name="whitespace", index_option=_OPTIONS[kind])
        else:
            builder.add_text_field(name, fast=kind == Kind.LABEL, tokenizer_name="raw", index_option="basic")
    return builder.build()
