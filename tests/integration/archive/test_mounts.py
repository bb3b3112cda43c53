"""An archive whose disk is not mounted is waited for, and never made anew on the disk below."""

import shutil

import pytest

from harvester.archive import mounts
from harvester.archive.storage import FolderStorage
from harvester.errors import StorageError
from tests.support.shifts import new_job, run_shifts
from tests.support.web import tree

pytestmark = pytest.mark.parametrize("empty_database", ["sqlite"], indirect=True)


@pytest.fixture
def used(database, tmp_path, serve):
    run_shifts(database, tmp_path, new_job(database, ["http://a.test/0"], **{"http.proxy": serve(tree(1)).url}), 1)
    return FolderStorage(tmp_path / "warcs")


def test_a_new_fleet_makes_its_folder(database, tmp_path):
    mounts.prepare(database, FolderStorage(tmp_path / "archive"))
    assert (tmp_path / "archive").is_dir()


@pytest.mark.parametrize("below", ["archive", "deeper/archive"])
def test_no_folder_is_made_below_an_empty_mount_point(database, tmp_path, below):
    (mount_point := tmp_path / "mnt").mkdir()
    with pytest.raises(StorageError, match="mount its disk"):
        mounts.prepare(database, FolderStorage(mount_point / below))
    assert list(mount_point.iterdir()) == []


def test_a_folder_that_has_held_files_is_not_made_again(database, used):
    shutil.rmtree(used.folder)
    mounts.prepare(database, used)
    assert not used.folder.exists()


def test_an_empty_mount_point_is_not_taken_for_the_archive(database, used):
    shutil.rmtree(used.folder)
    used.folder.mkdir()
    with pytest.raises(StorageError, match="mount its disk"):
        mounts.check(database, used)


def test_an_archive_whose_files_have_been_moved_on_is_still_used(database, used):
    mounts.check(database, used)
    for path in used.folder.glob("*.gz"):
        path.unlink()
    mounts.check(database, used)
    assert list(used.listing()) == [mounts.MARK]
