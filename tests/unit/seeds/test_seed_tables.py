"""Seeds from delimited text."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvester import seeds
from harvester.errors import InputError

A, B, C = "http://a.test/", "http://b.test/", "http://c.test/"


def load(text, column=None):
    return seeds.from_bytes(text.encode(), "s.csv", column)


def found(result):
    return [seed.url for seed in result.seeds]


@pytest.mark.parametrize(
    "text",
    [
        "Valg 2026;;\r\n\r\nNavn;URL;Note\r\nBlå;a.test;ny\r\n;;\r\nRød;http://b.test/;\r\n",
        *(f"Name{each}URL\nAnn{each}{A}\nBo{each}b.test" for each in ",;\t|^~:"),
        "sep=!\nName!Where\nAnn!a.test\nBo!b.test",
        "Ann,a.test\nBo,b.test",
        f"{A},Ann\n{B},Bo",
        "a.test;;\nb.test;;",
        "Nimi;Osoite\nAnn, Al and Co;a.test\nBo, Ltd;b.test",
        "Website list\nExported,2026\n\nURL,Name\na.test,Ann\nURL,Name\nb.test,Bo",
        "#,URL\n1,a.test\n# to do\n2,b.test",
        'Name, URL\n"Ann ""A"", Ltd", "a.test"\nBo, b.test',
        'Name,URL\n"Ann,a.test\nBo,b.test\n"Cy",a.test',
        "ann@c.test,report.pdf,3.14,1.2.3.4,notes.md,a.test\nbo@c.test,x.zip,2.72,1.2.3.5,run.py,b.test",
        f"Name,Seed URL\nc.test,{A}\nd.test,{B}",
        'Name,URL\nAnn,"a.test\nb.test"',
        "Name,URL\nAnn,a.test; b.test",
        f'Name,URL\nAnn,"=HYPERLINK(""{A}"",""Ann"")"\nBo,b.test',
        f"Name,Note\nAnn,see {A}\nBo,see {B}",
    ],
)
def test_shapes_of_table(text):
    result = load(text)
    assert found(result) == [A, B]
    assert result.bad_rows == []


def test_bad_rows_are_reported_by_the_line_they_start_on():
    result = load('Name,URL\nAl,no website\n"Ann\nand Al",a.test\nBo,sftp://b.test/\nCy,\nDi,,c.test\nEd,b.test')
    assert found(result) == [A, B]
    assert [(row.line, row.text) for row in result.bad_rows] == [
        (2, "no website"),
        (5, "sftp://b.test/"),
        (6, "Cy"),
        (7, "c.test"),
    ]


def test_a_broken_first_url_is_not_taken_for_a_header():
    assert [row.line for row in load("Ann,http://a..test\nBo,b.test\nCy,c.test").bad_rows] == [1]


def test_urls_that_were_not_read_are_pointed_out():
    result = load(f"From {C}\nURL,Copy\na.test,{C}a\nb.test,{C}b")
    assert found(result) == [A, B]
    assert result.notes == [
        's.csv: read column A ("URL")',
        f"s.csv line 1: skipped a title or comment with a URL: {C}",
        's.csv: did not read column B ("Copy"), which has URLs in 2 rows from line 3; '
        "name B as the seed column to read it",
    ]


def test_a_table_without_urls_gives_no_seeds():
    result = load("Who,File\nann@a.test,notes.md\nbo@a.test,report.pdf")
    assert result.seeds == []
    assert len(result.bad_rows) == 3


@pytest.mark.parametrize("path", ["1,2,a.html", "a,b", "?ids=1,2", ";jsessionid=1", "Paris,_Texas"])
def test_commas_in_urls_do_not_make_a_table(path):
    listed = [A + path, B + path, C + path]
    result = load("\n".join(listed))
    assert found(result) == listed
    assert "name the seed column" in result.notes[0]


def test_commas_in_notes_do_not_make_a_table():
    assert found(load(f"{A} news, sport\n{B} # old, slow\n{C}x,y")) == [A, B, C + "x,y"]


def test_deep_urls_in_the_first_column_with_no_header():
    assert found(load(f"{A}x,Ann\n{B}x,Bo\n{C}x,Cy")) == [A + "x", B + "x", C + "x"]
    assert found(load(f"{A}x,Ann", "1")) == [A + "x"]


def test_an_unquoted_comma_in_the_last_column_stays_in_the_url():
    assert found(load(f"Name,URL\nAnn,{A}map/1,2\nBo,{B}")) == [A + "map/1,2", B]


@pytest.mark.parametrize("column", ["Old address", " old_ADDRESS ", "C", "c", "3"])
def test_choosing_the_column(column):
    result = load("Title\nName;URL;Old address\nAnn;a.test;b.test", column)
    assert found(result) == [B]
    assert result.bad_rows == []


def test_a_header_comes_before_a_letter():
    assert found(load("B,A\na.test,b.test", "A")) == [B]


@pytest.mark.parametrize("column", ["Link", "Z", "0", "3"])
def test_a_missing_column_lists_the_others(column):
    with pytest.raises(InputError, match=r'no column .* A \("Name"\), B \("URL"\)'):
        load("Name,URL\nAnn,a.test", column)


def test_rows_past_the_sample_are_read():
    assert len(load("Name,URL\n" + "".join(f"x,{n}.test\n" for n in range(5000))).seeds) == 5000


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.text('ab ,;|\t"\n', max_size=8), min_size=2, max_size=2), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(0, 2),
)
def test_whatever_the_csv_module_writes_is_read_back(others, delimiter, quoting, position):
    wanted = [f"{A}{n},x;y" for n in range(len(others))]
    file = io.StringIO()
    for url, row in zip(["URL", *wanted], [["Name", "Note"], *others], strict=True):
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerow([*row[:position], url, *row[position:]])
    result = load(file.getvalue())
    assert found(result) == wanted
    assert result.bad_rows == []


def test_a_header_alone():
    assert load("Name,URL\n") == seeds.SeedList(notes=["s.csv: found no column of URLs"])


def test_a_markdown_table():
    result = load("```\n| Name | URL |\n| --- | --- |\n| Ann | a.test |\n| Bo | <http://b.test/> |\n```")
    assert found(result) == [A, B]
    assert result.bad_rows == []


@pytest.mark.parametrize("name", ["Old URL", "OldURL", "Link to the page", "Address"])
@pytest.mark.parametrize("delimiter", [",", ", ", ";", "; ", "\t", " | "])
def test_a_header_that_only_mentions_urls_makes_a_table(name, delimiter):
    for place, start, end in [("Moved", "", "\n"), ("the archive", "\ufeff", "\r\n"), (f"{C}new", "", "\n")]:
        rows = [(name, "New place"), (f"{A}old", place), (f"{B}old", place), (f"{A}gone", "")]
        result = load(start + "".join(delimiter.join(row) + end for row in rows))
        assert found(result) == [f"{A}old", f"{B}old", f"{A}gone"]
        assert result.metadata[f"{A}old"] == {"New place": place}
        assert not result.bad_rows


def test_rejected_rows_keep_their_other_columns_even_if_no_row_is_good():
    result = seeds.from_bytes(b"From,URL,Password\nMaps,sftp://a.test/,s3cret\nPrints,,\n", "s.csv", keeps_rows=True)
    assert [(row.line, row.columns) for row in result.rows] == [(2, {"From": "Maps"}), (3, {"From": "Prints"})]


@pytest.mark.parametrize("first", ["Some links, from Ann", "sftp://a.test/map/0,1"])
def test_a_first_line_that_is_no_header_does_not_cut_urls_that_all_have_commas(first):
    assert found(load(f"{first}\n{A}map/1,2\n{B}map/3,4")) == [f"{A}map/1,2", f"{B}map/3,4"]


def test_a_title_with_a_comma_does_not_cut_the_urls_of_a_plain_list():
    assert found(load(f"Some links, from Ann\n{A}map/1,2\n{B}")) == [f"{A}map/1,2", B]
