"""Registered domains, the unit of politeness and of quota."""

from __future__ import annotations

import functools
import re
from pathlib import Path

from publicsuffixlist import PSLFILE, PublicSuffixList

_IPV4 = re.compile(r"\d+\.\d+\.\d+\.\d+")


def is_address(host: str) -> bool:
    """Whether the host of a resolved URL is an IP address rather than a name."""
    return host.startswith("[") or _IPV4.fullmatch(host) is not None


@functools.lru_cache(maxsize=8192)
def registered_domain(host: str) -> str:
    """Return the name one label below the public suffix. An address, or a name without one, is returned as it is.

    Private suffixes count, so each site under a host such as github.io is a domain of its own.
    """
    if is_address(host):
        return host
    name = host.removesuffix(".")
    if name.count(".") == 1 and name.islower():  # Two labels are the answer, even if they are a public suffix.
        return name
    return str(_suffixes(name.rpartition(".")[2]).privatesuffix(name) or name)


def is_public_suffix(host: str) -> bool:
    """Whether the host is a public suffix such as co.uk, or a name without a dot."""
    name = host.removesuffix(".")
    label, _, top_level = name.partition(".")
    # A registry's millions of names are settled by two look-ups.
    if label and top_level.isalpha() and name.isascii() and name.islower() and "xn--" not in label:
        rules = _rule_set(top_level)
        if f"*.{top_level}" not in rules:
            return name in rules or f"*.{name}" in rules
    return (
        registered_domain(host) == name
        and not is_address(host)
        and not _suffixes(name.rpartition(".")[2]).is_private(name)
    )


def host_and_parents(host: str) -> list[str]:
    """Return the host and each domain above it: a.b.test, b.test and test."""
    if is_address(host):
        return [host]
    labels = host.removesuffix(".").split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]


@functools.lru_cache(maxsize=2048)
def _suffixes(top_level: str) -> PublicSuffixList:
    """Parse only one top-level domain's rules, since the whole list takes as long as fifty fetches."""
    return PublicSuffixList(_rules().get("xn--" if top_level.startswith("xn--") else top_level, ()))


@functools.lru_cache(maxsize=2048)
def _rule_set(top_level: str) -> frozenset[str]:
    return frozenset(_rules().get(top_level, ()))


@functools.cache
def _rules() -> dict[str, list[str]]:
    by_top_level: dict[str, list[str]] = {}
    for rule in re.findall(r"^[^/\s]\S*", Path(PSLFILE).read_text("utf-8"), re.MULTILINE):
        top_level = rule.rpartition(".")[2]
        by_top_level.setdefault(top_level if top_level.isascii() else "xn--", []).append(rule)
    return by_top_level
