"""macOS's full sync, played by a stand-in since the tests run on Linux."""

import errno
import fcntl
import os

import pytest

from harvester.system.disk import sync_file

FULL_SYNC = 51


@pytest.fixture
def calls(monkeypatch):
    made = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", FULL_SYNC, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: made.append(command))
    monkeypatch.setattr(os, "fsync", lambda _: made.append("fsync"))
    return made


def refuse_with(monkeypatch, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "fcntl", refuse)


def test_the_drive_is_told_to_empty_its_cache(calls):
    sync_file(0)
    assert calls == [FULL_SYNC]


def test_a_file_system_that_cannot_do_that_gets_a_plain_sync(calls, monkeypatch):
    refuse_with(monkeypatch, errno.ENOTSUP)
    sync_file(0)
    assert calls == ["fsync"]


@pytest.mark.usefixtures("calls")
def test_a_failing_disk_is_not_passed_over(monkeypatch):
    refuse_with(monkeypatch, errno.EIO)
    with pytest.raises(OSError, match="Input/output"):
        sync_file(0)
