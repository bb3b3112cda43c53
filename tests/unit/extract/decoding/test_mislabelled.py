"""Bodies that a browser uses although their label or status is wrong, and bodies that cannot be read to the end."""

import gzip

import pytest

from tests.support.extraction import SITE, links, read


@pytest.mark.parametrize("kind", [None, "text/plain", "text/html", "application/octet-stream"])
def test_a_sheet_or_script_with_a_fallback_type_is_known_by_its_extension(kind):
    assert links("a{background:url(/bg.png)}", kind, url=f"{SITE}/main.CSS?v=2") == "E:/bg.png"
    assert links('import "./part.js"', kind, url=f"{SITE}/app.mjs") == "E:/part.js"


def test_a_page_whose_name_ends_like_a_script_is_still_a_page():
    assert links('<!doctype html><a href="/a">', url=f"{SITE}/wiki/Node.js") == "L:/a"


def test_a_list_of_multiple_choices_is_a_page():
    assert links('<a href="/a">', status=300) == "L:/a"


@pytest.mark.parametrize("kind", ["text/html", "application/json"])
def test_too_many_content_codings_are_noted(kind):
    body = b"{}"
    for _ in range(4):
        body = gzip.compress(body)
    assert "links-cut:depth" in read(body, kind, [("content-encoding", "gzip, gzip, gzip, gzip")]).notes


def test_pdf_objects_behind_an_unread_filter_are_noted():
    pdf = b"%PDF-1.5\n1 0 obj\n<</Type/ObjStm/Filter/LZWDecode>>stream\n\x80\x0b\nendstream"
    assert read(pdf, "application/pdf").notes == ["links-cut:filter"]
