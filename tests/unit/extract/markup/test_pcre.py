"""Searching with PCRE2."""

import pcre2
import pytest

from harvester.extract.markup import pcre


@pytest.mark.parametrize("may_compile", [True, False])
def test_a_search_is_the_same_where_pcre2_cannot_compile(monkeypatch, may_compile):
    if not may_compile:
        monkeypatch.setattr(pcre, "compiled", lambda _: pcre2.compile(b"("))
    assert pcre.has_match(rb"<\w++>", b"\xff<main>")
    assert not pcre.has_match(rb"<\w++>", b"<m\xe5in>")
