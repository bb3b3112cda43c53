"""What indexes and packages offer, and what an export leaves behind."""

import json
import os
import signal
import struct
import subprocess
import sys
import zipfile

import pytest

from harvester.cli.support.hints import hinted
from harvester.errors import StorageError
from harvester.postcrawl.export import packages
from harvester.postcrawl.export.mirror import export as mirror
from harvester.postcrawl.qa import review
from harvester.postcrawl.records import index_files, scratch
from harvester.postcrawl.verify import index_check
from harvester.reports.job import pruning
from harvester.template import load
from harvester_db.planning import runs
from tests.integration.engine.failures.test_outages import Away
from tests.support import archive
from tests.support.crawling import OWN, command
from tests.support.samples.flawed_archives import (
    index_fields,
    patch,
    revisits_as_first_released,
    supersede,
    wacz_index,
    wacz_pages,
    zstd_compress,
)
from tests.support.web import Reply, in_turn, links, redirect, tree, tree_urls

SEED = "http://a.test/"
REFUSAL = Reply("no", status=403)


def run(place, web=None, seeds=(SEED,), options=""):
    if web:
        place.apply(f'name = "news"\nseeds = {json.dumps(seeds)}\n', web, options)
    return runs.jobs_of(place.database, place.run("news").id)[0].id


def export(place, kind, job_id, name="package", with_originals=True):
    getattr(packages, kind)(place.database, place.workspace.storage, job_id, place.folder / name, with_originals)
    return place.folder / name


def beside_the_files(place):
    paths = sorted(place.workspace.warcs.glob("*.cdxj"))
    return index_fields(line for path in paths for line in path.read_text().splitlines())


def offered(index):
    return sorted((line["url"].removeprefix(SEED), line["status"]) for line in index if "robots" not in line["url"])


def checked(place, *job_ids):
    return index_check.check(place.database, place.workspace.storage, list(job_ids), ())


def rebuild(place):
    return index_files.rebuild(place.database, place.workspace.storage, None)


def prune(place, job_id):
    pruning.prune(place.database, place.workspace.storage, place.folder, job_id, True)


def titled(title, *targets):
    return links(*targets, text=f"<title>{title}</title>")


def test_no_index_offers_what_was_mended_spoilt_or_superseded_even_after_pruning(place, serve):
    site = {
        "/": links("down", "spoilt", text="<img src=mended><img src=signed><img src=hopeless>"),
        "/mended": in_turn(REFUSAL, "picture"),
        "/signed": in_turn(redirect("/cdn?1"), redirect("/cdn?2")),
        "/cdn?1": REFUSAL,
        "/cdn?2": "picture",
        "/hopeless": REFUSAL,
        "/spoilt": in_turn("page", REFUSAL),
        "/down": "Back soon",
    }
    job_id = run(place, serve(site))
    supersede(place.database, job_id, f"{SEED}down")
    patches = [patch(place, job_id), patch(place, job_id, urls=[f"{SEED}spoilt"])]
    standing = [("", "200"), ("cdn?1", "403"), ("cdn?2", "200"), ("hopeless", "403"), ("hopeless", "403")]
    standing += [("mended", "200"), ("signed", "302"), ("spoilt", "200")]
    before = beside_the_files(place)
    assert offered(before) == standing

    for stage in ("whole", "pruned"):
        package = export(place, "wacz", job_id, f"{stage}.wacz")
        assert offered(wacz_index(package)) == standing
        assert [page["url"] for page in wacz_pages(package)] == [SEED, f"{SEED}spoilt"]
        in_bag = export(place, "bag", job_id, stage) / "data/index.cdxj"
        assert offered(index_fields(in_bag.read_text().splitlines())) == standing
        assert checked(place, job_id) == ([], [])
        assert rebuild(place) == index_files.Rebuilt(3, {})
        assert beside_the_files(place) == before
        for member in (job_id, *patches):
            prune(place, member)


def test_a_patch_that_is_redirected_to_a_firewall_spoils_no_mirror(place, serve):
    job_id = run(place, serve({"/": in_turn("the page", redirect("/firewall")), "/firewall": REFUSAL}))
    patch(place, job_id, urls=[SEED])
    mirror.export(place.database, place.workspace.storage, job_id, place.folder / "mirror", load.load().mirror)
    assert (place.folder / "mirror/a.test/index.html").read_text() == "the page"


def test_the_answers_of_an_outage_are_in_no_index_or_list_of_pages(crawl, serve, clock, tmp_path):
    site = Away(tree(30), Reply("<title>Maintenance</title>Back soon"), clock, seconds=10)
    job_id = crawl(f"{SEED}0", via=serve(site), settings={"http.retry_waits": OWN, "http.patience": OWN}).job
    notices = {record.fields["WARC-Payload-Digest"] for record in crawl.records if b"Back soon" in record.block}
    assert notices
    for words in (("verify",), ("export", "wacz", job_id, "--to", tmp_path / "job.wacz")):
        assert command(*words, "--workspace", crawl.folder).returncode == 0
    [beside] = (crawl.folder / "warcs").glob("*.cdxj")
    for index in (wacz_index(tmp_path / "job.wacz"), index_fields(beside.read_text().splitlines())):
        assert notices.isdisjoint(line["digest"] for line in index)
    assert sorted(page["title"] for page in wacz_pages(tmp_path / "job.wacz")) == sorted(tree_urls(["a.test"], 30))


def test_a_superseded_revisit_does_not_bring_its_original_into_a_package(place, serve):
    run(place, serve({"/": links("down"), "/down": "Back soon"}))
    job_id = run(place)
    supersede(place.database, job_id, f"{SEED}down")
    assert {line["url"] for line in wacz_index(export(place, "wacz", job_id))} == {SEED, f"{SEED}robots.txt"}


def test_a_page_that_redirected_to_itself_to_set_a_cookie_is_offered_without_the_loop(place, serve):
    site = {"/": lambda hit: "page" if "cookie" in hit.headers else redirect("/set")}
    job_id = run(place, serve(site | {"/set": redirect("/", **{"Set-Cookie": "a=1"})}))
    assert [status for path, status in offered(wacz_index(export(place, "wacz", job_id))) if not path] == ["200"]


def test_a_wacz_lists_every_page_with_its_title_the_seeds_first(place, serve):
    odd = ("untyped", "mistyped", "notes")
    site = {
        SEED: titled("Front [page](x)", "story", "untitled", "gone", "paper.pdf", "framing", *odd),
        "/untyped": b"HTTP/1.1 200 OK\r\n\r\n<title>Untyped</title>",
        "/mistyped": Reply("<html><title>Mistyped</title>", kind="application/octet-stream"),
        "/notes": Reply("How to write a <title>title</title>", kind="text/plain"),
        "/story": Reply(zstd_compress("<title>Œuvre</title>".encode()), headers={"Content-Encoding": "zstd"}),
        "/untitled": "text",
        "/paper.pdf": Reply("%PDF", kind="application/pdf"),
        "/framing": "<title>Framing</title><iframe src=advert></iframe>",
        "/advert": titled("Advert"),
        "http://moved.test/": redirect("/home"),
        "/home": titled("Home"),
        "http://rejected.test/": titled("Rejected", "below"),
        "/below": titled("Below"),
    }
    seeds = [SEED, "http://rejected.test/", "http://failed.test/", "http://moved.test/"]
    first, second = run(place, serve(site), seeds), run(place)
    for job_id, with_originals in ((first, True), (second, True), (second, False)):
        review.decide(place.database, None, job_id, "reject", ["rejected.test"], "", "curator")
        package = export(place, "wacz", job_id, f"{job_id}-{with_originals}", with_originals)
        pages = [(page["url"], page["title"]) for page in wacz_pages(package)]
        assert pages[:2] == [(SEED, "Front [page](x)"), ("http://moved.test/", "Home")]
        assert sorted(pages[2:]) == [
            (f"{SEED}framing", "Framing"),
            (f"{SEED}mistyped", "Mistyped"),
            (f"{SEED}story", "Œuvre"),
            (f"{SEED}untitled", f"{SEED}untitled"),
            (f"{SEED}untyped", "Untyped"),
            ("http://moved.test/home", "Home"),
        ]
    about = json.loads(zipfile.ZipFile(package).read("datapackage.json"))
    assert r"- [Front \[page\]\(x\)](#view=pages&url=http%3A%2F%2Fa.test%2F&ts=" in about["metadata"]["description"]


def test_a_seed_that_refreshes_to_a_missing_page_is_still_listed_first(place, serve):
    site = {"/": "<title>Start</title><meta http-equiv=refresh content='9;url=gone'>"}
    [page] = wacz_pages(export(place, "wacz", run(place, serve(site))))
    assert page["title"] == "Start"
    assert page["seed"] is True


def test_a_bag_keeps_a_coded_response_as_it_came_and_indexes_a_decoded_stand_in(place, serve):
    coded = zstd_compress(b"the text")
    bag = export(place, "bag", run(place, serve({"/": Reply(coded, headers={"Content-Encoding": "zstd"})})))
    kept, stand_in = archive.captures(archive.read(bag))
    assert kept.block.endswith(coded)
    assert stand_in.block == b"HTTP/1.1 200 OK\r\ncontent-type: text/html\r\ncontent-length: 8\r\n\r\nthe text"
    assert stand_in.fields["WARC-Concurrent-To"] == kept.fields["WARC-Record-ID"]
    index = index_fields((bag / "data/index.cdxj").read_text().splitlines())
    assert [line["filename"] for line in index if line["url"] == SEED] == [stand_in.file]


@pytest.fixture
def revisited(place, serve):
    """Runs a harvest whose page is repeated, and whose picture is not modified."""
    fresh, unchanged = Reply("GIF", kind="image/gif", headers={"ETag": "1"}), Reply(status=304, headers={"Age": "7"})
    site = {"/": "<img src=logo>", "/logo": lambda hit: unchanged if "if-none-match" in hit.headers else fresh}
    run(place, serve(site), options="set.dedup.conditional_embeds = true\nset.warc.metadata = false\n")
    return lambda: run(place)


def test_revisits_follow_section_6_7_of_the_standard(place, revisited):
    revisited()
    written = place.audit()  # This checks the fields that refer to the original, and the payload digest.
    repeated, not_modified = (record for record in written if record.type == "revisit")
    assert repeated.fields["WARC-Profile"] == "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"
    assert repeated.fields["WARC-Truncated"] == "length"
    assert repeated.block.endswith(b"Content-Length: 14\r\n\r\n")
    assert not_modified.fields["WARC-Profile"] == "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
    assert not_modified.fields["Content-Length"] == "0"
    [note] = (record for record in written if record.type == "metadata")
    assert note.fields["WARC-Concurrent-To"] == not_modified.fields["WARC-Record-ID"]
    assert note.block.startswith(b"responseHead: HTTP/1.1 304 Status\r\n")
    assert note.block.endswith(b"responseHead: Age: 7\r\n")


def test_the_line_of_an_old_304_leads_to_its_original_and_pruning_changes_no_index(place, revisited):
    with revisits_as_first_released():
        old = revisited()
    new = revisited()
    index = beside_the_files(place)
    original, of_old, of_new = (line for line in index if line["url"].endswith("logo"))
    assert of_old == original
    assert of_new["mime"] == "warc/revisit"
    assert of_new["status"] == "200"
    for job_id in (1, old, new):
        prune(place, job_id)
    rebuild(place)
    assert beside_the_files(place) == index


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (None, "cannot read"),
        (lambda lines: lines[1:], "lacks 1 line, such as that for test,a)/;"),
        (lambda lines: [lines[0].replace(b"test,a", b"test,\xff"), *lines[1:]], "has 1 wrong line"),
        (lambda lines: [lines[0].replace(b'"offset": "', b'"offset": "1'), *lines[1:]], "has 1 wrong line"),
        (lambda lines: lines[::-1], "out of order"),
    ],
)
def test_a_damaged_index_is_found_and_written_again(place, serve, damage, fault):
    job_id = run(place, serve({"/": links("a"), "/a": "text"}))
    [index] = place.workspace.warcs.glob("*.cdxj")
    sound = index.read_bytes()
    index.unlink()
    if damage:
        index.write_bytes(b"".join(damage(sound.splitlines(keepends=True))))
    [(_, name, text)] = checked(place, job_id).faults
    assert name == index.name
    assert fault in hinted(text)
    rebuild(place)
    assert index.read_bytes() == sound


def test_verify_names_a_missing_index_and_the_command_that_writes_it(place, serve):
    job_id = run(place, serve({"/": "text"}))
    [index] = place.workspace.warcs.glob("*.cdxj")
    index.unlink()
    assert f"harvester index rebuild --job {job_id}" in place.cli("verify", status=1).stdout
    assert place.json("index", "rebuild", "--job", job_id) == {"indexes": 1, "failures": {}}
    assert place.json("verify")["faults"] == []


def test_an_index_of_the_first_release_is_outdated_rather_than_damaged(place, serve):
    job_id = run(place, serve({"/": "<img src=img//b.png>"}))
    [index] = place.workspace.warcs.glob("*.cdxj")
    index.write_text(index.read_text().replace("test,a)/img/b.png", "test,a)/img//b.png"))
    assert checked(place, job_id) == ([], [index.name])


def test_the_index_of_a_damaged_file_is_not_replaced(place, serve):
    job_id = run(place, serve({"/": links("a"), "/a": "text"}))
    prune(place, job_id)
    index = beside_the_files(place)
    damaged = place.workspace.warcs / index[0]["filename"]
    os.truncate(damaged, max(int(line["offset"]) for line in index))
    assert list(rebuild(place).failures) == [damaged.name]
    assert beside_the_files(place) == index


def test_an_export_names_the_offset_of_a_damaged_record_and_leaves_nothing(place, serve, capfd):
    job_id = run(place, serve({"/": "text"}))
    line = beside_the_files(place)[0]
    data = bytearray((path := place.workspace.warcs / line["filename"]).read_bytes())
    data[int(line["offset"]) + 40] ^= 1
    path.write_bytes(data)
    with pytest.raises(StorageError, match=f"offset {line['offset']} is damaged"):
        export(place, "wacz", job_id)
    assert not capfd.readouterr().err
    assert not list(place.folder.glob("*package*"))


@pytest.mark.parametrize("size", [10, 499, 501, 960, 1000, 1001, 5000])
def test_no_zip_entry_has_an_extra_field_in_its_local_header_alone(tmp_path, monkeypatch, size):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1000)
    with zipfile.ZipFile(tmp_path / "zip", "w") as package:
        packages._add_to_zip(package, "file", size, [bytes(size)])
    [entry] = zipfile.ZipFile(tmp_path / "zip").infolist()
    [local_extra] = struct.unpack_from("<H", (tmp_path / "zip").read_bytes(), 28)
    assert bool(local_extra) == bool(entry.extra)


KILLED_AT_WORK = """
import os, pathlib, signal, sys
from harvester.postcrawl.records import scratch
with scratch.folder("other.wacz", pathlib.Path(sys.argv[1])) as folder:
    (folder / "package").write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_an_export_clears_what_killed_ones_left_and_nothing_else(place, serve):
    job_id, out = run(place, serve({"/": "text"})), place.folder / "out"
    for name in (".job.wacz.ab_de123/package", ".job.wacz.mynotes1/notes", "mine.partial/notes"):
        (out / name).parent.mkdir(parents=True)
        (out / name).touch()
    with scratch.folder("running.wacz", out) as running:
        assert subprocess.run([sys.executable, "-c", KILLED_AT_WORK, out]).returncode == -signal.SIGKILL
        assert len(list(out.glob("other.wacz.*.partial/package"))) == 1
        export(place, "wacz", job_id, "out/job.wacz")
        assert {path.name for path in out.iterdir()} == {".job.wacz.mynotes1", "mine.partial", running.name, "job.wacz"}


def test_pruning_does_not_make_the_index_of_an_uncompressed_file_look_wrong(place, serve):
    job_id = run(place, serve({"/": "text"}), options="set.warc.compress = false\n")
    prune(place, job_id)
    assert checked(place, job_id) == ([], [])


KILLED_IN_A_MIRROR = """
import os, pathlib, signal, sys
from harvester.postcrawl.export.mirror import export as mirror
from harvester.local.workspace import Workspace
from harvester.postcrawl.export.mirror import folder
from harvester.template import load
folder.hashlib.file_digest = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
workspace, settings = Workspace(pathlib.Path(sys.argv[1])), load.load().mirror.model_copy(update={"verify": True})
mirror.export(workspace.database, workspace.storage, 1, pathlib.Path(sys.argv[2]), settings)
"""


def test_a_mirror_clears_what_a_killed_export_left(place, serve):
    job_id, root = run(place, serve({"/": "text"})), place.folder / "mirror"
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_A_MIRROR, place.workspace.folder, root])
    assert killed.returncode == -signal.SIGKILL
    mirror.export(place.database, place.workspace.storage, job_id, root, load.load().mirror)
    left = {str(path.relative_to(root)) for path in root.rglob("*")}
    assert left == {"SHA256SUMS", "index.html", "a.test", "a.test/index.html"}
