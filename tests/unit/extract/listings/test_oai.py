from xml.etree import ElementTree

import pytest

from tests.support.extraction import SITE, hops, read
from tests.support.samples.shared import shared_data

LIST = f"{SITE}/oai?verb=ListRecords&metadataPrefix=oai_dc"


def answer(inside, url=LIST, **options):
    return read(
        f"<OAI-PMH><request>http://internal.test/oai</request>{inside}</OAI-PMH>", "text/xml", url=url, **options
    )


def record(metadata, status=""):
    header = f"<header{status}><identifier>{SITE}/id</identifier><datestamp>2020-01-01T00:00:00Z</datestamp></header>"
    return f"<record>{header}<metadata>{metadata}</metadata></record>"


def test_records_in_any_format_but_not_deleted_ones():
    found = answer(
        "<ListRecords>"
        + record(f"<dc:identifier>{SITE}/gone</dc:identifier>", ' status="deleted"')
        + record(
            f'<dc xmlns="{SITE}/ns" xsi:schemaLocation="{SITE}/dc.xsd"><identifier>{SITE}/my thesis.pdf</identifier>'
            f"<format>application/pdf {SITE}/f</format><identifier>urn:nbn:1</identifier></dc>"
        )
        + record(f'<record><subfield code="u">{SITE}/marc</subfield></record><FLocat xlink:href="{SITE}/mets"/>')
        + '<resumptionToken cursor="0"/></ListRecords>'
    )
    assert hops(found) == "L:/f L:/marc L:/mets L:/my%20thesis.pdf"
    assert {link.modified for link in found.links} == {1577836800}
    assert found.notes == ["list:oai", "oai:end", "oai:deleted:1"]


def test_a_token_replaces_the_other_arguments_and_outlasts_the_limit_on_links():
    records = "".join(record(f"<identifier>{SITE}/{n}</identifier>") for n in range(3))
    url = f"{SITE}/index.php?page=oai&verb=ListRecords&set=a&metadataPrefix=x&from=2020-01-01"
    found = answer(
        f"<ListRecords>{records}<resumptionToken>\n a+b/&amp;=%\n</resumptionToken></ListRecords>", url, max_links=1
    )
    assert hops(found) == "L:/0 N:/index.php?page=oai&verb=ListRecords&resumptionToken=a%2Bb%2F%26%3D%25"
    assert found.notes == ["list:oai", "links-cut:count"]


@pytest.mark.parametrize("end", ["", "<resumptionToken>ab"])
def test_an_answer_that_is_cut_short_is_not_the_end(end):
    found = read(f"<OAI-PMH><ListRecords>{record('')}{end}", "text/xml", url=LIST)
    assert found.links == []
    assert found.notes == ["list:oai"]


@pytest.mark.parametrize(("query", "inside"), [("", '<error code="badVerb"/>'), ("?verb=Identify", "<Identify/>")])
def test_the_address_of_a_repository_is_enough(query, inside):
    assert [link.url for link in answer(inside, f"{SITE}/oai{query}").links] == [LIST]


def test_an_unknown_error_stays_out_of_the_log():
    assert answer('<error code="a, b"/>').notes == ["list:oai", "oai:error:unknown"]


def test_real_answers_agree_with_a_strict_parser():
    paths = list(shared_data("oai-pmh").glob("*/*.xml"))
    assert len(paths) >= 14
    for path in paths:
        root, found = ElementTree.parse(path).getroot(), read(path.read_bytes(), "text/xml", url=LIST)
        named = {
            element.text
            for element in root.iterfind(".//{*}metadata//{*}identifier")
            if element.text.startswith("http")
        }
        assert named <= {link.url for link in found.links if link.modified}, path.name
        token, error = root.findtext(".//{*}resumptionToken"), root.find("{*}error")
        assert [link.url.rpartition("=")[2] for link in found.links if link.hop == "N"] == [token] * bool(token)
        is_last = root[-1].tag.rpartition("}")[2].startswith("List") and not token
        assert ("oai:end" in found.notes) == (is_last or path.stem == "noRecordsMatch"), path.name
        assert ("oai:error:badResumptionToken" in found.notes) == (error is not None and "bad" in path.stem)
        assert found.listing.answered
