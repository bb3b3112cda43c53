"""Which columns describe a seed, and what their embargoes mean."""

import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from harvester import seeds
from harvester.policy.scheduling.schedule import Interval
from harvester.seeds import dublin_core
from harvester_db.model import embargoes
from harvester_db.model.embargoes import Embargo

DAY = 86400
IN_COPYRIGHT = "http://rightsstatements.org/vocab/InC/1.0/"


@pytest.mark.parametrize(
    ("field", "headings"),
    {
        "title": "Title, TITLE:, dc:title, DC.Title, dcterms:title, dc_title, dc.title[en_US], Título, Title (da)",
        "subject": "Subjects, Subject 2, Subject.1, Subject (AB), Keywords, dc.subject.lcsh, Dublin Core: Subject",
        "creator": "Author, dc.contributor.author",
        "date": "dcterms:issued, DC.Date.Created",
        "rights": "Rights, dcterms:rights, Rights statement, dc.rights.uri, Copyright, Rättigheter",
        "rightsHolder": "dcterms:rightsHolder, Rights holder",
        None: "Nominator, Notes, Subject librarian, Rights contact, Description (internal), dc.description.provenance, "
        "Date nominated, Created, Title of nominator, dc.gov, Embargo, B, dc, " + "1" * 70 + "x",
    }.items(),
)
def test_only_listed_headings_give_a_field(field, headings):
    assert {dublin_core.field_of(heading) for heading in headings.split(", ")} == {field}


def test_values_are_split_only_where_the_field_is_a_list():
    columns = {"Title": "Home | News; more || Hjem", "Subject": "a; b|c", "Subject (D)": "c||d, e", "By": "Ann"}
    assert dublin_core.fields_of(columns) == {
        "title": ["Home | News; more", "Hjem"],
        "subject": ["a", "b", "c", "d, e"],
    }


def test_setting_fields_keeps_their_headings_and_the_other_columns():
    columns = {"DC.Title": "Old", "Subject": "a", "Subject 2": "b", "Rights": "Ours", "By": "Ann"}
    changed = dublin_core.with_fields(
        columns, {"title": ["New", "Ny"], "subject": ["a", "b"], "rights": [], "date": []}
    )
    assert changed == {"DC.Title": "New || Ny", "Subject": "a", "Subject 2": "b", "By": "Ann"}


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "header",
    [
        "DC.Title URL DC.Date DC.Rights",
        "dc.title dc.identifier dc.date.issued dc.rights.uri",
        "dc:title Address dcterms:date dcterms:rights",
        "Title Where Date Rights",
    ],
)
def test_headings_and_rights_that_look_like_addresses_are_not_crawled(header, delimiter):
    rows = [header.split(), ["One", "a.test", "2020", IN_COPYRIGHT], ["Two", "b.test", "", IN_COPYRIGHT]]
    found = seeds.from_bytes("\n".join(map(delimiter.join, rows)).encode(), "sheet")
    assert ([seed.url for seed in found.seeds], found.bad_rows) == (["http://a.test/", "http://b.test/"], [])
    fields = dublin_core.fields_of(found.metadata["http://a.test/"])
    assert fields == {"title": ["One"], "date": ["2020"], "rights": [IN_COPYRIGHT]}


@pytest.mark.parametrize(
    ("texts", "embargo"),
    {
        "90 days/90d/P90D/90 dage/for 90 days after capture/90-day embargo": Embargo(90 * DAY),
        "6 months/6m/6 mo./Six Months/0,5 years": Embargo(184 * DAY),
        "1 year/a year/12 months/1 år": Embargo(366 * DAY),
        "1 year and 6 months/1y6m/P1Y6M/1.5 years": Embargo(550 * DAY),
        "2s": Embargo(2),
        "2030-12-31/until 2030-12-31/2030-12-31 00:00:00": Embargo(until=datetime(2031, 1, 1, tzinfo=UTC).timestamp()),
        "Permanent": Embargo(),
        "None/no/0/0 days/-": None,
    }.items(),
)
def test_an_embargo_is_read_as_people_write_it(texts, embargo):
    assert {embargoes.read(text) for text in texts.split("/")} == {embargo}


@pytest.mark.parametrize(
    "text", ["yes", "ask legal", "12", "01/02/2030", "2030-02-30", "1,000 days", "-1 day", "1-2 y"]
)
def test_an_embargo_that_cannot_be_read_has_no_end_and_is_reported(text):
    assert embargoes.of({"Embargo": text}) == ({Embargo()}, [text])
    assert any("stay closed" in note for note in seeds.from_bytes(f"URL\tEmbargo\na.test\t{text}".encode(), "s").notes)


@pytest.mark.parametrize("text", ["31/12/2030", "12/31/2030", "31.12.2030", "31 Dec 2030", "December 31st, 2030"])
def test_a_date_with_one_reading_is_taken(text):
    assert embargoes.read(text) == embargoes.read("2030-12-31")


def test_a_heading_gives_its_unit_and_a_note_counts_only_alone():
    assert embargoes.of({"Embargo (days)": "12", "Embargo reason": "A court case"}) == ({Embargo(12 * DAY)}, [])
    assert embargoes.of({"Embargo note": "A court case"})[0] == {Embargo()}
    assert embargoes.of(embargoes.with_embargo({"Embargo note": "A court case"}, "")) == (set(), [])


def test_months_never_end_before_the_calendar_says():
    chance = random.Random(1)
    for _ in range(3000):
        months, start = chance.randint(1, 130), chance.uniform(1e9, 2e9)
        by_calendar = Interval(months=months).after(start, 1, ZoneInfo("UTC")) - start
        assert -1 < embargoes.read(f"{months} months").seconds - by_calendar < 5 * DAY + 1
