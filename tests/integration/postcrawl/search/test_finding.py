"""What a query finds, in which order, and how it is shown and counted."""

import pytest
import sqlalchemy as sa

from harvester.errors import InputError
from harvester.postcrawl.index.view import Selection
from harvester.postcrawl.search import hiding
from harvester.services.reading import search
from harvester.services.reading.captures import selection_of
from tests.support.indexes import view_of
from tests.support.searching import archive_of, ask, caller_of, harvest, marked, names, page
from tests.support.web import Reply, links, prose

LANGUAGES = {
    "en": page("Libraries", "The town's libraries are collecting old maps. A cart brings them. Send an e-mail.", "en"),
    "da": page(
        "Biblioteket",
        "Bibliotekerne i København og Århus får nye bøger om miljøet, og æblerne på øen bliver høstet hele året.",
        "da",
    ),
    "de": page(
        "Häuser", "Die Häuser an der Hauptstraße gehören Frau Müller, und die Biblio&shy;theken sind größer.", "de"
    ),
    "ar": page(
        "المكتبة الوطنية",
        "تحتفظ الْمَكْتَبَاتُ بالمخطوطات وكتاب قديم عن اللغة العـــربية في أرشيف الوزارة منذ ١٩٥٢ بـLinux",
        "ar",
    ),
    "ja": page(
        "国立国会図書館",
        "東京の図書館で猫が本を読んだ。ｶﾞｲﾄﾞとコンピュータはＰＤＦ２０２７にあります。寿司を食べました。",
        "ja",
    ),
    "ja2": page("京都の旅", "関東、京都、そして大阪を訪れて、高校の先生と食事をしました。読者の皆さんもどうぞ。", "ja"),
}
POLITICS = {
    "wort": page("Rede", "Sie sprach lange über die Stadt, über ihre Schulen und am Ende auch über die Politik.", "de"),
    "titel": page("Klimapolitik", "Die Klimapolitik der Regierung ist umstritten, wie jede Klimapolitik.", "de"),
    "tekst": page("Nyt", "Regeringen har i dag fremlagt sine planer for klimapolitikken i de kommende år.", "da"),
}
LANGUAGES |= POLITICS
TOWN = {
    "titled": page("Harbour plans", f"The council met on Monday. {prose(1, 80)} It spoke of the harbour."),
    "often": page("Minutes", f"The harbour and the harbour wall and the harbour lights. {prose(2, 80)}"),
    "once": page("Notes", f"{prose(3, 900)} the town hall stands by the harbour ferry {prose(4, 300)}"),
    "apart": page("Town", "Hall after hall was empty in the old town, but not the one with the clock."),
    "plain.txt": Reply("The harbour is closed for the winter, and so is the road that leads to it.", kind="text/plain"),
    "lost": Reply("The harbour page is not here.", status=404),
    "style.css": Reply(".harbour {}", kind="text/css"),
    "robots.txt": Reply("# harbour", kind="text/plain"),
    **{f"list{number}": page("Item", f"catalogue {prose(number, 5 + number)}") for number in range(12)},
}
SITE = {f"http://world.test/{name}": reply for name, reply in LANGUAGES.items()}
SITE |= {f"http://www.town.test/{name}": reply for name, reply in TOWN.items()}
SITE |= {"http://world.test/": links(*LANGUAGES), "http://www.town.test/": links(*TOWN)}
SITE["http://port.test/news"] = page("News", "The harbour has reopened after the storm, and the boats are back.")
MARCH_2020, JUNE_2020 = 1584000000, 1592000000


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """The port's page is captured in March and June of 2020, and all else once, in June."""
    with archive_of(tmp_path_factory.mktemp("archive"), SITE) as (place, web):
        harvest(place, web, "port", ["http://port.test/news"])
        harvest(place, web, "all", ["http://world.test/", "http://www.town.test/"])
        for name in ("port", "port", "all"):
            place.run(name)
        view_of(place)
        first = "file_id IN (SELECT id FROM files WHERE job_id = 1)"
        place.database.write_one(sa.text(f"UPDATE entries SET time = iif({first}, {MARCH_2020}, {JUNE_2020})"))
        yield place


@pytest.fixture(autouse=True)
def _engine(shared_engine, use):
    use(shared_engine)


# Each has a query, the one page that it finds, and what is marked there.
FOUND = [
    ("LIBRARY collect", "en", ["libraries", "collecting"]),
    ("e-mail", "en", ["e-mail"]),
    ("town’s map", "en", ["town's", "maps"]),
    ("bibliotek", "da", ["Bibliotekerne"]),
    ("æble miljø år", "da", ["miljøet", "æblerne", "året"]),
    ("Koebenhavn Aarhus", "da", ["København", "Århus"]),
    ("A\u030arhus", "da", ["Århus"]),
    ("»nye bøger«", "da", ["nye bøger"]),
    ("Haus Bibliothek", "de", ["Häuser", "Bibliotheken"]),
    ("HAUPTSTRASSE mueller groß", "de", ["Hauptstraße", "Müller", "größer"]),
    ("„Frau Müller“", "de", ["Frau Müller"]),
    ("Haupt* -Hauptstadt*", "de", ["Hauptstraße"]),
    ("KØB* biblio* -bibliothek*", "da", ["Bibliotekerne", "København"]),
    ("Straße", "de", ["Hauptstraße"]),
    ("Hauptstraße -Straße", "de", ["Hauptstraße"]),
    ("bog", "da", ["bøger"]),
    ("أرش* linux", "ar", ["أرشيف", "Linux"]),
    ("مكتبة", "ar", ["الْمَكْتَبَاتُ"]),
    ("مَخْطُوطَة الكتاب", "ar", ["بالمخطوطات", "وكتاب"]),
    ("لغة عربي", "ar", ["اللغة", "العـــربية"]),
    ("الارشيف وزارة 1952", "ar", ["أرشيف", "الوزارة", "١٩٥٢"]),
    ("猫", "ja", ["猫"]),
    ("東京", "ja", ["東京"]),
    ("図書館\u3000本", "ja", ["図書館", "本"]),
    ("猫と東京", "ja", ["東京", "猫"]),
    ("ガイド pdf2027", "ja", ["ｶﾞｲﾄﾞ", "ＰＤＦ２０２７"]),
    ("ｺﾝﾋﾟｭｰﾀｰ", "ja", ["コンピュータ"]),
    ("読む 食べる", "ja", ["読ん", "食べま"]),
    ("「猫が本を」", "ja", ["猫が本を"]),
    ("京 -猫", "ja2", ["京"]),
    ('"town hall"', "once", ["town hall"]),
    ("“town hall”", "once", ["town hall"]),
    ("‘town hall’", "once", ["town hall"]),
    ('hall town -"town hall"', "apart", ["Hall", "hall", "town"]),
    ("hall −ferries", "apart", ["Hall", "hall"]),
    ("(clock)^ [empty]~* \\", "apart", ["empty", "clock"]),
]


def test_a_query_finds_its_page_in_any_inflection_and_spelling(archive):
    found = [(words, names(results := ask(archive, words)), *map(marked, results.items)) for words, _, _ in FOUND]
    assert [
        (words, its, *[[m.replace("\xad", "") for m in marks] for marks in rest]) for words, its, *rest in found
    ] == [(words, [name], marks) for words, name, marks in FOUND]


def test_a_query_finds_no_other_word(archive):
    for words in (
        "Carter",
        "far",
        "Haup",
        '"Haupt"',
        "Häuser -haupt*",
        '"library"',
        "高い",
        '"書図"',
        "猫 大阪",
        '"Town Hall after"',
        "title:harbour",
        "a OR b",
    ):
        assert names(ask(archive, words)) == [], words


def test_a_title_counts_for_more_than_the_text_and_only_pages_are_found(archive):
    found = ask(archive, "harbours")
    assert names(found)[0] == "titled"
    assert names(found)[-1] == "once"
    assert sorted(names(found)) == ["news", "often", "once", "plain.txt", "titled"]
    assert (found.items[0].title, found.items[0].title_marks) == ("Harbour plans", [(0, 7)])


def test_a_title_counts_for_more_also_if_only_its_beginning_is_asked_for(archive):
    assert names(ask(archive, "harb*"))[0] == "titled"
    assert ask(archive, "harb*").counts == ask(archive, "harbour").counts


def test_a_word_finds_the_compounds_that_have_it_after_the_pages_that_have_the_word_itself(archive):
    found = ask(archive, "politik")
    assert names(found) == ["wort", "titel", "tekst"]
    assert [marked(hit)[0] for hit in found.items] == ["Politik", "Klimapolitik", "klimapolitikken"]
    assert found.counts.captures == 3
    assert names(ask(archive, "klima")) == ["titel", "tekst"]
    assert names(ask(archive, '"politik"')) == names(ask(archive, "politik -klimapolitik")) == ["wort"]


def test_a_url_is_one_hit_with_its_versions(archive):
    [hit] = ask(archive, "storm").items
    assert (hit.captures, hit.time, hit.harvest, hit.job) == (2, "2020-06-12T22:13:20Z", "port", 2)
    assert [version.replay for version in hit.versions] == [
        f"/replay?url=http%3A%2F%2Fport.test%2Fnews&time={time}" for time in ("20200612221320", "20200312080000")
    ]


def test_each_count_is_what_its_filter_finds(archive):
    counts = ask(archive, "harbour").counts
    listed = {
        name: {its.value: its.captures for its in found} for name, found in vars(counts).items() if name != "captures"
    }
    assert counts.captures == sum(listed["language"].values()) == 6
    assert listed["harvest"] == {"all": 4, "port": 2}
    assert listed["domain"] == {"town.test": 4, "port.test": 2}
    assert listed["type"] == {"html": 5, "text": 1}
    assert listed["time"] == {"2020-03": 1, "2020-04": 0, "2020-05": 0, "2020-06": 5}
    for name, found in listed.items():
        for value, count in found.items():
            chosen = {"since": value, "until": value} if name == "time" else {name: value}
            assert ask(archive, "harbour", **chosen).counts.captures == count
    assert names(ask(archive, "harbour", type="Text/Plain", language="EN-gb", domain="test")) == ["plain.txt"]


def test_pages_of_hits_follow_each_other(archive):
    paged, after = [], ""
    while after is not None:
        found = ask(archive, "catalogue", after=after, limit=5)
        paged, after = paged + names(found), found.next
    assert paged == names(ask(archive, "catalogue"))
    assert len(set(paged)) == 12
    with pytest.raises(InputError, match="only the first 1,000 hits"):
        ask(archive, "catalogue", after="1000")


def test_hits_keep_their_order_however_many_are_asked_for_and_whatever_leaves_out_the_best(archive):
    for words in ("catalogue", "the", "the -harbour", "the harbour", '"the harbour"', "har* -wall"):
        for filters in ({}, {"domain": "port.test"}, {"type": "html"}):
            ranked = names(ask(archive, words, **filters))
            for limit in (1, 2, 3):
                assert names(ask(archive, words, limit=limit, **filters)) == ranked[:limit], (words, filters)


def test_an_export_gets_every_capture_a_few_at_a_time(archive, monkeypatch):
    monkeypatch.setattr(hiding, "_PAGE", 5)
    caller, view = caller_of(archive), view_of(archive)
    expected = [entry for entry in view.captures(Selection()) if "/list" in entry.url]
    assert list(search.matching_entries(caller, view, "catalogue", Selection())) == expected
    some = selection_of(caller, "town.test/list1", "prefix", job=3)
    assert list(search.matching_entries(caller, view, "catalogue", some)) == [e for e in expected if "/list1" in e.url]
    assert not list(search.matching_entries(caller, view, "catalogue", selection_of(caller, job=1)))
