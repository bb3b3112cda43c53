"""Tells a library's table of names, such as that of emoji, from the files that a site's own script uses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from harvester import lazy_re
from harvester.extract.common import guesses

# More names than this make a table. A page uses a few of its files at most, and joins them to a base of its own.
MAX_NAMED_PATHS = 50
MAX_NAMED_URLS = 250  # Whole URLs at least exist.

_KEY = lazy_re.compile(rb"""[{,]\s*["']?([^"'\s{},:]+)["']?\s*:\Z""")


class Tables:
    """Holds back the guesses of a script that may be in a table, until all of the script is read."""

    def __init__(self) -> None:
        # These go by whether the files are whole URLs, and then by name.
        self._named: dict[bool, dict[bytes, list[str]]] = {False: defaultdict(list), True: defaultdict(list)}
        self._meant: list[str] = []
        self._bases: list[str] = []

    def holds(self, text: str, before: bytes, seems_meant: bool) -> bool:
        """A guess `seems_meant` if it has a name such as `src` or `image`. But a table may have `thumbsup` too."""
        is_absolute = guesses.is_absolute(text)
        if is_absolute and text.endswith("/") and not seems_meant:
            self._bases.append(text)
            return True
        if (text.startswith("/") and not is_absolute) or not guesses.is_file(text):
            return False
        key = _KEY.search(before)
        if key and seems_meant:
            self._meant.append(text)
        elif key or not (seems_meant or "/" in text):  # In a list, a file without a folder is its own name.
            self._named[is_absolute][key[1] if key else text.encode()].append(text)
        else:
            return False
        return True

    def others(self) -> Iterator[str]:
        """Yield the guesses that have proved to be in no table."""
        folders: set[str] = set()
        for is_absolute, most in ((False, MAX_NAMED_PATHS), (True, MAX_NAMED_URLS)):
            files = (text for texts in self._named[is_absolute].values() for text in texts)
            if len(self._named[is_absolute]) > most:
                folders.update(text.rpartition("/")[0] for text in files)
            else:
                yield from files
        yield from (text for text in self._meant if text.rpartition("/")[0] not in folders)
        yield from () if folders else self._bases
