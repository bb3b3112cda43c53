"""The errors that Harvester raises on purpose. Each message is one line that says what is wrong.

A message names no command, flag or button. It carries a `Problem` instead, for which each front end words a hint.
"""

import contextlib
from collections.abc import Iterator
from enum import Enum, auto

NEEDS_EXTRA = "this needs more packages; install them with: pip install 'harvester[{}]'"


class Problem(Enum):
    """The cause of an error or a notice, where a front end can say what to do about it."""

    ARCHIVE_DAMAGED = auto()
    FILE_EXISTS = auto()
    FILE_MOVED = auto()
    FILE_UNKNOWN = auto()
    FLEET_NOT_SET = auto()
    INDEX_DAMAGED = auto()
    INVALID_ARGUMENT = auto()  # Its facts are the `key` of a service's argument, and the `fault`.
    INVALID_LINE = auto()  # Its facts are the `key` in a harvest's file, and the `fault`.
    INVALID_SETTING = auto()  # Its facts are the `key` in a template, and the `fault`.
    JOB_AT_LIMIT = auto()
    JOB_DIFFERS = auto()
    JOB_FINISHED = auto()
    JOB_PRUNED = auto()
    JOB_UNFINISHED = auto()
    NO_DOMAINS = auto()
    NO_SCHEDULER = auto()
    NO_WORKER = auto()
    NOT_RESTRAINED = auto()
    NOTHING_CAPTURED = auto()
    NOTHING_TO_PATCH = auto()
    ONLY_TEST_RUNS = auto()
    PASSWORDS_NOT_KEPT = auto()
    PORT_IN_USE = auto()
    PRIVATE_ADDRESS = auto()
    REMOVAL_WITHOUT_TARGET = auto()
    RUN_PAUSED = auto()
    RUN_UNFINISHED = auto()
    SITE_BLOCKED = auto()
    TEMPLATE_EXISTS = auto()
    UNKNOWN_DOMAIN = auto()
    UNKNOWN_HARVEST = auto()
    UNKNOWN_SEED = auto()
    UNKNOWN_TEMPLATE = auto()
    URL_REMOVED = auto()
    URL_TRAPPED = auto()


class Notice(str):
    """Text in a result that carries a cause as an error does, such as what a job is waiting for."""

    cause: Problem | None
    facts: dict[str, object]

    def __new__(cls, text: str, cause: Problem | None = None, **facts: object) -> "Notice":
        notice = super().__new__(cls, text)
        notice.cause, notice.facts = cause, facts
        return notice


class HarvesterError(Exception):
    """The work could not go on. What was captured is safe, and the job can be resumed."""

    def __init__(self, message: str = "", cause: Problem | None = None, **facts: object) -> None:
        super().__init__(message)
        self.cause, self.facts = cause, facts


class InputError(HarvesterError):
    """A seed list, template or option is wrong."""


class NotFound(InputError):
    """The thing that a request is about does not exist."""


class NameTaken(InputError):
    """Something else has the name already."""


class Forbidden(InputError):
    """The caller's role does not allow it."""


class StorageError(HarvesterError):
    """The disk is full or cannot be written.

    This is not an OSError, so that no network code can mistake it for a fault of the server.
    """


def invalid_argument(key: str, fault: object) -> InputError:
    """Return an error that a front end can show under its own name for the argument: a flag, or a form's label."""
    return InputError(f"{key}: {fault}", Problem.INVALID_ARGUMENT, key=key, fault=str(fault))


@contextlib.contextmanager
def reading_argument(key: str) -> Iterator[None]:
    """Turn a ValueError in the block into the error of this argument."""
    try:
        yield
    except ValueError as error:
        raise invalid_argument(key, error) from None
