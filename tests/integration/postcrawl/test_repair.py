"""What follows when `verify` finds damage: one true line, no more revisits to the file, and its repair."""

import contextlib
import json
import shutil
import sqlite3

import pytest

from tests.support.crawling import Crawler, command, crawl_arguments
from tests.support.web import links, prose

SEED = "http://a.test/"
SITE = {"/": links("/long", "/a", "/b"), "/long": prose(0, 40_000), "/a": prose(1), "/b": prose(2)}


@pytest.fixture
def web(serve):
    return serve(SITE)


def flip_a_bit_in_the_long_page(crawl, path):
    """Returns the offset of its record."""
    with contextlib.closing(sqlite3.connect(crawl.folder / "harvester.db")) as database:
        query = "SELECT record_offset, record_length FROM captures WHERE url LIKE '%/long' ORDER BY id"
        offset, length = database.execute(query).fetchone()
    data = bytearray(path.read_bytes())
    data[offset + length // 2] ^= 16
    path.write_bytes(data)
    return offset


def verify(crawl, *arguments):
    return json.loads(command("verify", "--workspace", crawl.folder, "--json", *arguments).stdout)


def revisits_of_a_new_crawl(crawl, web):
    """By the command, since `crawl` audits the archive afterwards and would stop at the damage."""
    return json.loads(command(*crawl_arguments(crawl.folder, web, SEED, "--json")).stdout)["revisits"]


@pytest.mark.parametrize("compress", [True, False])
def test_one_flipped_bit_gives_one_line_with_the_offset_of_its_record(crawl, web, compress):
    [path] = crawl(SEED, via=web, settings={"warc.compress": compress}).files
    offset = flip_a_bit_in_the_long_page(crawl, path)
    done = command("verify", "--workspace", crawl.folder)
    fault, summary = done.stdout.splitlines()
    assert fault.startswith(f"{path.name}: its SHA-256 checksum is not the one that it was sealed with")
    assert f"the record at offset {offset} " in fault
    assert summary.endswith(": 1 fault")
    assert done.stderr == ""


def test_an_export_stops_with_one_line_that_has_the_same_offset(crawl, web, tmp_path):
    [path] = crawl(SEED, via=web).files
    offset = flip_a_bit_in_the_long_page(crawl, path)
    for form in ("wacz", "bag"):
        done = command("export", form, 1, "--to", tmp_path / "package", "--workspace", crawl.folder)
        [line] = done.stderr.splitlines()
        assert f"{path.name} has changed since it was sealed: the record at offset {offset} is damaged" in line


def test_a_damaged_file_is_no_original_until_it_is_repaired(crawl, web, tmp_path):
    [path] = crawl(SEED, via=web).files
    sound = path.read_bytes()
    (second := tmp_path / "second/2027").mkdir(parents=True)
    (second / "renamed").write_bytes(sound)
    flip_a_bit_in_the_long_page(crawl, path)
    shutil.copy(path, second)
    verify(crawl)
    settings = ["--set", "dedup.originals=false"]
    done = command(*crawl_arguments(crawl.folder, web, SEED, "--json", *settings))
    assert json.loads(done.stdout)["revisits"] == 0

    verdict = verify(crawl, "--repair-from", second.parent)
    assert verdict["repaired"] == [path.name]
    assert verdict["faults"] == []
    assert path.read_bytes() == sound
    assert (second / "renamed").read_bytes() == sound
    assert revisits_of_a_new_crawl(crawl, web) == len(SITE)


def test_a_missing_original_is_put_back_even_from_outside_the_selection(crawl, web, tmp_path):
    [path] = crawl(SEED, via=web).files
    crawl(SEED, via=web)
    (second := tmp_path / "second").mkdir()
    shutil.move(path, second)
    verdict = verify(crawl, "--job", 2, "--repair-from", second)
    assert verdict["repaired"] == [path.name]
    assert verdict["faults"] == []


def test_a_whole_archive_is_put_back_with_its_indexes_and_pruned_rows(crawl, web, tmp_path):
    warcs = crawl(SEED, via=web).files[0].parent
    command("db", "prune", "--older-than", "0s", "--workspace", crawl.folder)
    before = {path.name: path.read_bytes() for path in warcs.iterdir()}
    warcs.rename(tmp_path / "second")
    assert verify(crawl, "--repair-from", tmp_path / "second")["faults"] == []
    assert {path.name: path.read_bytes() for path in warcs.iterdir()} == before


def test_damaged_rows_of_a_pruned_job_are_replaced_only_with_a_whole_copy(crawl, web, tmp_path):
    warcs = crawl(SEED, via=web).files[0].parent
    command("db", "prune", "--older-than", "0s", "--workspace", crawl.folder)
    [log] = warcs.glob("*-crawl.log.gz")
    sound = log.read_bytes()
    log.write_bytes(sound[:-1])
    for folder, data in (("cut", sound[:-9]), ("empty", b""), ("whole", sound)):
        (tmp_path / "second" / folder).mkdir(parents=True)
        (tmp_path / "second" / folder / log.name).write_bytes(data)
    next(warcs.glob("*-misses.jsonl.gz")).unlink()  # The first release wrote none.
    assert [fault["file"] for fault in verify(crawl)["faults"]] == [log.name]
    verdict = verify(crawl, "--repair-from", tmp_path / "second")
    assert verdict["repaired"] == [log.name]
    assert verdict["unrepaired"] == []
    assert log.read_bytes() == sound


def test_a_copy_with_another_checksum_is_not_used(crawl, web, tmp_path):
    [path] = crawl(SEED, via=web).files
    (second := tmp_path / "second").mkdir()
    flip_a_bit_in_the_long_page(crawl, path)
    shutil.move(path, second)
    done = command("verify", "--workspace", crawl.folder, "--repair-from", second)
    assert done.returncode == 1
    assert f"{path.name}: no sound copy was found in {second}" in done.stdout
    assert not path.exists()
    done = command("verify", "--workspace", crawl.folder, "--repair-from", tmp_path / "nowhere")
    assert done.returncode == 2
    assert "nowhere: No such file or directory" in done.stderr


def test_a_damaged_import_is_no_original_until_it_is_imported_again(crawl, web, tmp_path):
    [path] = crawl(SEED, via=web).files
    sound, new = path.read_bytes(), Crawler(tmp_path / "new")
    command("dedup", "import", path, "--workspace", new.folder)
    assert revisits_of_a_new_crawl(new, web) == len(SITE)
    flip_a_bit_in_the_long_page(crawl, path)
    assert len(verify(new)["faults"]) == 1
    assert new(SEED, via=web, settings={"dedup.originals": False}).revisits == 0
    path.write_bytes(sound)
    command("dedup", "import", path, "--workspace", new.folder)
    assert revisits_of_a_new_crawl(new, web) == len(SITE)
