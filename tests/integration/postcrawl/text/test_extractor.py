"""The process that reads payloads, and its limits."""

import gzip
import signal
import sys

import pytest

from harvester.errors import HarvesterError
from harvester.postcrawl.text.document import Document
from harvester.postcrawl.text.extractor import Extractor, Limits
from harvester.postcrawl.text.payload import Payload
from tests.support.samples import documents


def read(extractor, content, *more):
    return Document.unpacked(extractor.read(Payload("http://a.test/", content, "text/html", *more)), "")


def test_a_page_that_takes_too_long_costs_only_itself():
    with Extractor(Limits(seconds=0.5)) as extractor:
        assert read(extractor, b"<div>" * 1_000_000).problem == "it takes more than 0.5 s to read"
        assert read(extractor, b"<p>Next").text == "Next"
        assert read(extractor, b"%PDF-1.7 and no more").problem == "it is damaged"
    assert extractor.unreadable == {"it takes more than 0.5 s to read": 1, "it is damaged": 1}


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS does not enforce a limit on memory")
def test_a_page_that_takes_too_much_memory_costs_only_itself():
    with Extractor(Limits(memory=300_000_000)) as extractor:
        assert "memory" in read(extractor, gzip.compress(b"<br>" * 3_000_000), "gzip").problem
        assert read(extractor, documents.pdf("Next")).text == "Next"


def test_one_process_reads_all_and_its_death_is_not_held_against_a_payload():
    with Extractor(Limits()) as extractor:
        read(extractor, b"<p>First")
        process = extractor._process
        assert (read(extractor, documents.docx("Second", "line")).text, extractor._process) == ("Second\nline", process)
        process.send_signal(signal.SIGKILL)
        assert read(extractor, b"<p>Third").text == "Third"
        process = extractor._process
    assert process.returncode is not None


@pytest.mark.parametrize("library", ["fasttext", "pypdfium2"])
def test_a_broken_installation_is_an_error_and_no_verdict(library, tmp_path, monkeypatch):
    (tmp_path / f"{library}.py").write_text(f"raise ImportError('{library} is broken')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with Extractor(Limits()) as extractor, pytest.raises(HarvesterError, match=f"cannot run: .*{library} is broken"):
        read(extractor, documents.pdf("Text"))
