"""Which files are taken, under which names, and what is left after a crash."""

import gzip
import os
import shutil
import signal
import subprocess
import sys
import threading
import zipfile

import pytest

from harvester.local.workspace import Workspace
from harvester.postcrawl.importing import locating
from harvester_db.archive import origins
from harvester_db.planning import jobs, runs
from tests.support.crawling import command
from tests.support.samples.foreign import arc, response, wacz, warc

A, B = "http://a.test/", "http://a.test/b"


def test_nothing_is_taken_twice_under_any_name_or_wrapping(library):
    records = response(A, b"one"), response(B, b"two")
    data = warc(*records)
    assert library.take(library.save("first/a.warc.gz", data)).captures == 2
    library.save("renamed.WARC.GZ", data)
    library.save("packed.wacz", wacz({"archive/x.warc.gz": data}))
    library.save("plain.warc", gzip.decompress(data))
    library.save("merged.warc.gz", warc(records[0], response(f"{A}new", b"three")))
    done = library.take()
    assert (done.files, done.captures, done.known_files, done.known_captures) == (1, 1, 4, 1)
    assert [body for _, _, body in library.shown()] == [b"one", b"two", b"three"]
    assert not library.faults()


def test_two_crawls_of_one_second_in_files_of_one_name_are_both_kept(own):
    contents = [warc(response(A, b"same")) for _ in range(2)]
    for number, data in enumerate(contents):
        own.save(f"{number}/crawl.warc.gz", data)
    assert len(own.take().jobs) == 2
    assert [own.storage.open(file.name, 0).read() for file in origins.listed(own.database, None)] == contents
    assert own.shown() == [(A, 2015, b"same")] * 2
    assert runs.get(own.database, 1).jobs == 2


def test_a_name_cannot_leave_the_archive_or_lie_about_its_file(library):
    names = [
        "../../up.warc.gz",
        "/etc/root.warc",
        "a\nb\x1b[2J*?.warc.gz",
        "-rf é 日本.arc",
        f"{'x' * 300}.warc",
        ".warc",
    ]
    members = {name: warc(response(f"{A}{number}", b"x")) for number, name in enumerate(names)}
    library.save("names.wacz", wacz(members | {"__MACOSX/._a.warc": b"litter"}))
    library.save(os.fsdecode(b"caf\xe9.warc.warc.gz"), arc((B, b"arc")))
    library.save("._litter.warc.gz", b"litter")
    unfinished = library.save("busy.warc.gz.open", b"")
    (library.inbox / "circle").symlink_to(library.inbox)
    os.mkfifo(library.inbox / "pipe.warc")
    done = library.take()
    assert done.damaged == {str(library.inbox / "pipe.warc"): "it is not a regular file"}
    assert [*done.notes] == [str(unfinished)]
    stored = {file.name.partition("-")[2] for file in origins.listed(library.database, None)}
    stems = ["up", "root", "a_b_2J", "rf_e", "x" * 120, "file"]
    assert stored == {"caf__warc.arc", *(f"{stem}.warc.gz" for stem in stems)}
    assert not library.faults()


def test_a_file_that_is_compressed_as_a_whole_is_stored_decompressed(own):
    plain = warc(response(A, b"one"), response(B, b"two"), compressed=False)
    path = own.save("whole.warc.gz", gzip.compress(plain))
    assert "decompressed" in own.take(in_place=True).notes[str(path)]
    [file] = origins.listed(own.database, None)
    assert (own.storage.open(file.name, 0).read(), file.member, file.left_at) == (plain, "whole.warc", None)
    assert own.shown() == [(A, 2015, b"one"), (B, 2015, b"two")]
    assert own.take().known_files == 1


def test_files_that_are_left_in_place_can_move_and_be_copied_in_later(library):
    library.save("a.warc.gz", warc(response(A, b"one")))
    library.save("b.wacz", wacz({"in.wacz": wacz({"archive/b.warc.gz": warc(response(B, b"two"))})}))
    library.save("c.wacz", wacz({"c.warc": warc(response(f"{A}c", b"three"))}, compression=zipfile.ZIP_DEFLATED))
    library.take(in_place=True)
    whole = [(A, 2015, b"one"), (B, 2015, b"two"), (f"{A}c", 2015, b"three")]
    assert (library.shown(), library.faults()) == (whole, [])
    assert sum(name.endswith(".warc.gz") for name in library.storage.listing()) == 1

    moved = library.inbox.rename(library.folder / "moved")
    (moved / "a.warc.gz").rename(moved / "renamed.warc.gz")
    assert ["No such file" in fault for fault in library.faults()] == [True, True]
    done = locating.locate(library.database, library.storage, sorted(moved.iterdir()), library.folder)
    assert (len(done.found), done.unknown) == (2, 1)
    assert (library.shown(), library.faults()) == (whole, [])

    assert library.take(moved).files == 0
    shutil.rmtree(moved)
    assert (library.shown(), library.faults()) == (whole, [])
    assert not any(file.left_at for file in origins.listed(library.database, None))


def test_a_changed_file_is_a_fault_and_importing_it_again_mends_it(own):
    own.take(own.save("a.warc", warc(response(A, b"sound"), compressed=False)))
    [path] = own.storage.folder.glob("*.warc")
    path.write_bytes(path.read_bytes().replace(b"sound", b"Sound"))
    [fault] = own.faults()
    assert "checksum" in fault
    own.take()
    assert (own.shown(), own.faults()) == ([(A, 2015, b"sound")], [])


def test_two_imports_at_once_take_each_capture_once(library):
    for number in range(8):
        data = warc(response(f"{A}{number}", b"x"))
        library.save(f"one/{number}.warc.gz", data)
        library.save(f"two/{'other' * (number % 2)}{number}.warc.gz", data)
    results = []
    threads = [
        threading.Thread(target=lambda name=name: results.append(library.take(library.inbox / name)))
        for name in ("one", "two", "one")
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [done.files + done.known_files for done in results] == [8, 8, 8]
    assert sum(done.captures for done in results) == len(library.shown()) == 8
    assert (len(library.storage.listing()), library.faults()) == (16, [])


# This imports into a new workspace for each step, and dies at that step. Forking spares the start of an interpreter.
DYING = """
import itertools, os, signal, sys
from harvester.archive.storage import FolderStorage
from harvester.cli.root import main
from harvester.postcrawl.importing import importer
from harvester_db.archive import import_jobs

def dying(function):
    def call(*arguments):
        result = function(*arguments)
        if next(steps) == last:
            os.kill(os.getpid(), signal.SIGKILL)
        return result
    return call

FolderStorage.store = dying(FolderStorage.store)
import_jobs.FileTransaction.add = dying(import_jobs.FileTransaction.add)
importer.Importer._record = dying(importer.Importer._record)
importer.StagedFile = dying(importer.StagedFile)
for last in range(10):
    if not os.fork():
        steps = itertools.count()
        main(["import", sys.argv[1], "--workspace", str(last)])
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def test_an_import_that_is_killed_at_any_step_is_finished_by_the_next(own, library_at, tmp_path):
    own.save("a.warc.gz", warc(response(A, b"one")))
    own.save("b.warc.gz", warc(response(B, b"two")))
    ran = subprocess.run([sys.executable, "-c", DYING, own.inbox], cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout.split() == [str(-signal.SIGKILL)] * 10, ran.stderr
    for step in range(10):
        library = library_at(Workspace(tmp_path / str(step)))
        library.take()
        assert (library.shown(), library.faults()) == ([(A, 2015, b"one"), (B, 2015, b"two")], [])
        assert [(job.objects, job.closed) for job in jobs.latest(library.database, 9)] == [(2, True)]
        assert len(library.storage.listing()) == 4
        library.database.close()


@pytest.mark.parametrize("arguments", [["absent"], ["."], ["a.warc", "--harvest", "a/b"], []])
def test_a_slip_makes_no_workspace(tmp_path, arguments):
    if "a.warc" in arguments:
        (tmp_path / "a.warc").touch()
    ran = command("import", *arguments, cwd=tmp_path)
    assert (ran.returncode, len(ran.stderr.splitlines())) == (2, 1)
    assert not (tmp_path / "harvest").exists()


def test_the_command_names_damaged_files_and_lists_origins(place, own):
    good, bad = own.save("good.warc.gz", warc(response(A, b"x"))), own.save("bad.warc.gz", b"junk")
    ran = place.cli("import", own.inbox, "--harvest", "Old crawls", status=2)
    assert f"{bad}: it is not a WARC" in ran.stderr
    assert "harvest Old crawls: job 1" in ran.stdout
    [listed] = place.json("import", "--list")
    assert (listed["origin"], listed["harvest"], listed["bytes"]) == (str(good), "Old crawls", good.stat().st_size)
