"""Provides the building block that keeps regular expressions linear in time and constant in memory."""

from typing import AnyStr


def many(*alternatives: AnyStr) -> AnyStr:
    """Return a possessive pattern for any number of the alternatives, which never backtracks."""
    # Before Python 3.11.5 a possessive group keeps the position of its last, failed round. Debian 12 has 3.11.2.
    # An alternative that fails at once puts the position right.
    if isinstance(alternatives[0], bytes):
        return b"(?:" + b"|".join(alternatives) + b"|(?!))*+"
    return "(?:" + "|".join(alternatives) + "|(?!))*+"
