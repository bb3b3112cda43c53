"""Provides the building block that keeps this package's regular expressions linear in time and constant in memory."""


def many(*alternatives: bytes) -> bytes:
    """Return a possessive pattern for any number of the alternatives, which never backtracks."""
    # Before Python 3.11.5 a possessive group keeps the position of its last, failed round.
    # An alternative that fails at once puts the position right.
    return b"(?:" + b"|".join(alternatives) + b"|(?!))*+"
