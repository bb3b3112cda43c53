"""Tells a library's table of names, such as that of emoji, from the files that a site's own script uses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from harvester import lazy_re
from harvester.extract.common import guesses

# More names than this make a table. A page uses a few of its files at most, and joins them to a base of its own.
MAX_NAMED_PATHS = 50
MAX_NAMED_URLS = 250  # Whole URLs at least exist.
MAX_BARE_IMAGES = 500  # These have a key such as `image`, but no folder.
MAX_EMOJI = 20

_OF_EMOJI = lazy_re.compile(
    r"(?:^|/)(?:emojis?|twemoji|emoticons|smilies|smileys|unicode)/[^?#]*\.(?:png|gif|svg|webp)"
)
_KEY = lazy_re.compile(rb"""[{,]\s*["']?([^"'\s{},:]+)["']?\s*:\Z""")


def _is_emoji(text: str) -> bool:
    return _OF_EMOJI.search(text, 0, guesses.MAX_LENGTH) is not None and guesses.is_likely(text)


class Emoji:
    """Holds back the images in a folder of emoji, of which a long list is a table whatever its form."""

    def __init__(self) -> None:
        self._images: set[str] = set()

    def holds(self, text: str) -> bool:
        if not _is_emoji(text):
            return False
        if not self.are_table:
            self._images.add(text)
        return True

    @property
    def are_table(self) -> bool:
        return len(self._images) > MAX_EMOJI

    def others(self) -> list[str]:
        """Return the images if they have proved to be in no table."""
        return [] if self.are_table else sorted(self._images)


class Tables:
    """Holds back the guesses of a script that may be in a table, until all of the script is read."""

    def __init__(self, is_inline: bool) -> None:
        self._is_inline = is_inline
        self._paths_by_name = defaultdict[bytes, list[str]](list)
        self._urls_by_name = defaultdict[bytes, list[str]](list)
        self._meant: list[str] = []
        self._bases: list[str] = []
        self._emoji = Emoji()

    def holds(self, text: str, before: bytes, seems_meant: bool) -> bool:
        """A guess `seems_meant` if it has a name such as `src` or `image`. But a table may have `thumbsup` too."""
        # Emoji count by their names too, since their table may have a few entries in other folders.
        is_named = self._holds_by_name(text, before, seems_meant)
        return self._emoji.holds(text) or is_named

    def _holds_by_name(self, text: str, before: bytes, seems_meant: bool) -> bool:
        is_absolute = guesses.is_absolute(text)
        key = _KEY.search(before)
        if self._is_inline and (is_absolute or not key):  # A page's own script may well list the page's own files.
            return False
        if is_absolute and text.endswith("/") and not seems_meant:
            self._bases.append(text)
            return True
        if (text.startswith("/") and not is_absolute) or not guesses.is_file(text):
            return False
        if key and seems_meant:
            self._meant.append(text)
        elif not (seems_meant or "/" in text or self._is_inline):  # A file without a folder is its own name.
            self._paths_by_name[text.encode()].append(text)
        elif key:
            by_name = self._urls_by_name if is_absolute else self._paths_by_name
            by_name[key[1]].append(text)
        else:
            return False
        return True

    def others(self) -> Iterator[str]:
        """Yield the guesses that have proved to be in no table."""
        yield from (text for text in self._others_by_name() if not _is_emoji(text))
        yield from self._emoji.others()

    def _others_by_name(self) -> Iterator[str]:
        folders: set[str] = set()
        for by_name, most in ((self._paths_by_name, MAX_NAMED_PATHS), (self._urls_by_name, MAX_NAMED_URLS)):
            files = (text for texts in by_name.values() for text in texts)
            if len(by_name) > most:
                folders.update(text.rpartition("/")[0] for text in files)
            else:
                yield from files
        if not self._is_inline and sum("/" not in text for text in self._meant) > MAX_BARE_IMAGES:
            folders.add("")
        yield from (text for text in self._meant if text.rpartition("/")[0] not in folders)
        yield from () if folders or self._emoji.are_table else self._bases
