"""Small documents of each format, written out by hand or by libraries other than those that read them."""

import io
import zipfile

import openpyxl
import xlwt

LINK = "http://b.test/report"
_OOXML = "http://schemas.openxmlformats.org"
_RELATIONSHIPS = f"{_OOXML}/officeDocument/2006/relationships"
_ODF = "urn:oasis:names:tc:opendocument:xmlns"
_DC = 'xmlns:dc="http://purl.org/dc/elements/1.1/"'


def pdf(*lines, title="", trailer=""):
    """The first line is a link."""
    shown = " T* ".join(f"({line}) Tj" for line in lines)
    return _pdf(shown, title, trailer)


def pdf_of_glyphs(*lines, has_spans=False):
    """Each line lists from left to right the text of its glyphs. Chromium puts that text in a span around each."""
    glyphs = dict.fromkeys(glyph for line in lines for glyph in line)
    codes = {glyph: (f"<{0x41 + number:x}>", glyph.encode("utf-16-be").hex()) for number, glyph in enumerate(glyphs)}
    form = "/Span<</ActualText<feff{1}>>>BDC {0} Tj EMC" if has_spans else "{0} Tj"
    shown = " T* ".join(" ".join(form.format(*codes[glyph]) for glyph in line) for line in lines)
    meanings = " ".join(f"{code} <{text}>" for code, text in codes.values())
    return _pdf(shown, to_unicode=f"{len(codes)} beginbfchar {meanings} endbfchar")


def pdf_of_clusters(*clusters):
    """Like Chromium, draw from the left, and put the marks of a letter before it and above it, in a span with it."""
    codes = {letter: f"<{0x41 + number:x}>" for number, letter in enumerate(dict.fromkeys("".join(clusters)))}
    shown = []
    for letter, *marks in reversed(clusters):
        drawn = [f"10 Ts 10 Tz {codes[mark]} Tj" for mark in marks]
        drawn.append(f"0 Ts 100 Tz {codes[letter]} Tj")
        actual = "".join([letter, *marks]).encode("utf-16-be").hex()
        shown += [f"/Span<</ActualText<feff{actual}>>>BDC", *drawn, "EMC"] if marks else drawn
    meanings = " ".join(f"{code} <{letter.encode('utf-16-be').hex()}>" for letter, code in codes.items())
    return _pdf(" ".join(shown), to_unicode=f"{len(codes)} beginbfchar {meanings} endbfchar")


def _pdf(shown, title="", trailer="", to_unicode=""):
    content = f"BT /F 12 Tf 20 TL 50 700 Td {shown} ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Annots[5 0 R]/Resources<</Font<</F 6 0 R>>>>>>",
        f"<</Length {len(content)}>>\nstream\n{content}\nendstream",
        f"<</Type/Annot/Subtype/Link/Rect[45 695 590 715]/A<</S/URI/URI({LINK})>>>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding/ToUnicode 8 0 R>>",
        f"<</Title({title})>>",
        f"<</Length {len(to_unicode)}>>\nstream\n{to_unicode}\nendstream",
    ]
    body, table = "%PDF-1.4\n", "xref\n0 9\n0000000000 65535 f \n"
    for number, text in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{text}\nendobj\n"
    ending = f"trailer\n<</Size 9/Root 1 0 R/Info 7 0 R{trailer}>>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + ending).encode("cp1252")


def zipped(parts):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as package:
        for name, text in parts.items():
            package.writestr(name, text, zipfile.ZIP_STORED if name == "mimetype" else None)
    return buffer.getvalue()


def _relationships(*relations):
    rows = "".join(
        f'<Relationship Id="r{number}" Type="{_RELATIONSHIPS}/{kind}" Target="{target}"'
        + (' TargetMode="External"/>' if "://" in target else "/>")
        for number, (kind, target) in enumerate(relations)
    )
    return f'<Relationships xmlns="{_OOXML}/package/2006/relationships">{rows}</Relationships>'


def _ooxml(main, kind, title, parts):
    override = f'<Override PartName="/{main}" ContentType="application/vnd.openxmlformats-officedocument.{kind}+xml"/>'
    return zipped(
        {
            "[Content_Types].xml": f'<Types xmlns="{_OOXML}/package/2006/content-types">{override}</Types>',
            "_rels/.rels": _relationships(("officeDocument", main)),
            "docProps/core.xml": f"<coreProperties {_DC}><dc:title>{title}</dc:title></coreProperties>",
            **parts,
        }
    )


def docx(first, second, title="", margins=()):
    runs = f"<w:r><w:t>{first[:2]}</w:t></w:r><w:r><w:t>{first[2:]}</w:t></w:r>"  # Word cuts words into runs.
    table = f"<w:tbl><w:tr><w:tc><w:p><w:r><w:t>{second}</w:t></w:r></w:p></w:tc></w:tr></w:tbl>"
    body = f'<w:body><w:p><w:hyperlink r:id="r0">{runs}</w:hyperlink></w:p>{table}</w:body>'
    spaces = f'xmlns:w="{_OOXML}/wordprocessingml/2006/main" xmlns:r="{_RELATIONSHIPS}"'
    parts = {
        "word/document.xml": f"<w:document {spaces}>{body}</w:document>",
        "word/_rels/document.xml.rels": _relationships(("hyperlink", LINK)),
    }
    for (name, tag), text in zip((("header1", "hdr"), ("footer2", "ftr")), margins, strict=False):
        field = "<w:r><w:instrText>PAGE</w:instrText></w:r>"
        runs = f"<w:r><w:t>{text[:2]}</w:t></w:r><w:r><w:t>{text[2:]}</w:t><w:tab/><w:t>1</w:t></w:r>"
        parts[f"word/{name}.xml"] = f"<w:{tag} {spaces}><w:p>{runs}{field}</w:p></w:{tag}>"
    return _ooxml("word/document.xml", "wordprocessingml.document.main", title, parts)


def pptx(first, second, title=""):
    spaces = f'xmlns:p="{_OOXML}/presentationml/2006/main" xmlns:a="{_OOXML}/drawingml/2006/main"'
    spaces += f' xmlns:r="{_RELATIONSHIPS}"'
    lines = f'<a:p><a:r><a:rPr><a:hlinkClick r:id="r0"/></a:rPr><a:t>{first}</a:t></a:r></a:p>'
    lines += f"<a:p><a:r><a:t>{second}</a:t></a:r></a:p>"
    slides, shape = (
        '<p:sldIdLst><p:sldId id="256" r:id="r0"/></p:sldIdLst>',
        f"<p:sp><p:txBody>{lines}</p:txBody></p:sp>",
    )
    parts = {
        "ppt/presentation.xml": f"<p:presentation {spaces}>{slides}</p:presentation>",
        "ppt/_rels/presentation.xml.rels": _relationships(("slide", "slides/slide1.xml")),
        "ppt/slides/slide1.xml": f"<p:sld {spaces}><p:cSld><p:spTree>{shape}</p:spTree></p:cSld></p:sld>",
        "ppt/slides/_rels/slide1.xml.rels": _relationships(("hyperlink", LINK)),
    }
    return _ooxml("ppt/presentation.xml", "presentationml.presentation.main", title, parts)


def odt(first, second, title="", margins=()):
    spaces = f'xmlns:office="{_ODF}:office:1.0" xmlns:text="{_ODF}:text:1.0" xmlns:xlink="http://www.w3.org/1999/xlink"'
    lines = f'<text:p><text:a xlink:href="{LINK}">{first}</text:a></text:p><text:p>{second}</text:p>'
    body = f"<office:body><office:text>{lines}</office:text></office:body>"
    page = "".join(
        f"<style:{tag}><text:p>{text[:2]}<text:span>{text[2:]}</text:span><text:tab/>1</text:p></style:{tag}>"
        for tag, text in zip(("header", "footer"), margins, strict=False)
    )
    page += '<style:header-left style:display="false"><text:p>Hidden</text:p></style:header-left>'
    styles = f'<office:master-styles xmlns:style="{_ODF}:style:1.0"><style:master-page>{page}</style:master-page>'
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.text",
            "content.xml": f"<office:document-content {spaces}>{body}</office:document-content>",
            "styles.xml": f"<office:document-styles {spaces}>{styles}</office:master-styles></office:document-styles>",
            "meta.xml": f"<office:document-meta {spaces} {_DC}><dc:title>{title}</dc:title></office:document-meta>",
        }
    )


def xlsx(first, second, title=""):
    book = openpyxl.Workbook()
    book.properties.title = title
    book.active.append([first, second])
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def xls(first, second):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sheet")
    sheet.write(0, 0, first)
    sheet.write(1, 0, second)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()
