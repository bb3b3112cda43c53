"""Reading a query, and marking what it finds."""

import contextlib

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from harvester.errors import InputError
from harvester.postcrawl.search import snippets, timeline, words
from harvester.postcrawl.search.query import parse

ODD_TEXT = st.text(st.sampled_from('ab -"„“‘’「」、。のる読ｶﾞーِالـ½ßİ\u00ad\u0301\n') | st.characters(), max_size=30)


def runs(terms):
    return [" ".join(term.runs[0]) for term in terms]


@pytest.mark.parametrize(
    ("typed", "wanted", "excluded"),
    [
        ('A "b  c" -d -"e f"', ["a", "b c"], ["d", "e f"]),
        ("«a b» „c d“ ”e f” ‚g h‘ –i", ["a b", "c d", "e f", "g h"], ["i"]),
        ("a - b x-y", ["a", "b", "x y"], []),
        ("‘tis the dogs’ dog’s", ["tis the dogs", "dog s"], []),
        ('a"b c"d ""', ["a", "b c", "d"], []),
        ("東京、京都 －大阪", ["東 京", "京 都"], ["大 阪"]),
        ("e-mailの作成とDebianパッケージ", ["e mail", "作 成", "debian パ ッ ケ ー ジ"], []),
        ("a AND (b* OR c:d~2)", ["a", "and", "b", "or", "c d 2"], []),
    ],
)
def test_words_phrases_and_exclusions(typed, wanted, excluded):
    query = parse(typed)
    assert (runs(query.wanted), runs(query.excluded)) == (wanted, excluded)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ('a "b c', 'the phrase that begins "b c has no closing'),
        (" *? 。", "give a word to look for$"),
        ("-a", "not only words to leave out"),
        ("a " * 33, "at most 32 words"),
        ("猫" * 151, "150 words in all"),
        ("a" * 1001, "at most 1,000 characters"),
    ],
)
def test_a_malformed_query_is_refused_with_its_cause(typed, cause):
    with pytest.raises(InputError, match=cause):
        parse(typed)


@pytest.mark.parametrize(
    ("language", "inflections"),
    [
        ("da", "by byen byer byerne"),
        ("da", "cykel cyklen cykler cyklerne"),
        ("da", "træ træet træer træerne"),
        ("da", "bog bogen bøger bøgerne"),
        ("da", "bro broen broer broerne"),
        ("da", "uge ugen uger ugerne"),
        ("da", "æg ægget"),
        ("da", "idé ide idéen ideer"),
        ("da", "center centret centre centrene"),
        ("da", "museum museet museer museerne"),
        ("de", "Auto Autos"),
        ("de", "Thema Themas Themen"),
        ("de", "Museum Museums Museen"),
        ("de", "Ärztin Ärztinnen"),
        ("de", "studieren studiert studierte"),
        ("ar", "إلكتروني الإلكتروني الكترونية"),
        ("ar", "مسؤول مسئول المسئولين"),
        ("de", "Stadt Städte Städten Staedte"),
        ("ar", "معلم المعلم معلمون والمعلمين للمعلمات"),
    ],
)
def test_each_inflection_finds_the_others(language, inflections):
    for typed in inflections.split():
        assert len(snippets.whole(inflections, language, parse(typed)).marks) == len(inflections.split()), typed


@pytest.mark.parametrize(
    ("language", "typed", "found", "others"),
    [
        ("da", "traeet", "træ træerne", "tre"),
        ("de", "Klima*", "Klima Klimapolitik KLIMAZIELE", "Raumklima Klinik"),
        ("de", "Groess*", "Größenordnung", "grob"),
        ("de", "ab*", "ab", "aber"),
        ("de", '"Klima*"', "Klima", "Klimapolitik"),
        ("de", "Politik", "Klimapolitik Arbeitsmarktpolitik Klimapolitiken Xylophonpolitik", "Polizei"),
        ("de", "Buch", "Schulbuch Kinderbücher Buchhandlung", "Bucht"),
        ("de", "Schule", "Schulbuch Grundschulen", "Schulter Schulden"),
        ("de", "Wahl", "Bundestagswahlkampf", "Wal"),
        ("de", "Reis", "Reis", "Strompreis Landkreis"),
        ("de", "Ende", "Wochenende", "folgende spannende"),
        ("de", "Tisch", "Küchentisch", "dramatische praktisch"),
        ("de", "Ester", "Ester", "Schwester Semester"),
        ("da", "bog", "børnebog børnebøgerne boghandel", "bøge"),
        ("da", "bil", "elbil lastbiler", "stabil mobil billede"),
        ("da", "råd", "byråd rådhuset", "område tråd"),
        ("da", "dag", "arbejdsdagen", "opdage"),
        ("da", "bil", "bilulykke", "billetter"),
        ("da", "sko", "sko", "skoven"),
        ("da", "tog", "togstation", "deltog"),
        ("da", "fred", "fred", "Frederiksen Frederik"),
        ("da", "mission", "mission", "kommissionen"),
        ("da", "børn", "børnehave", "bjørn"),
        ("da", "skat", "skattelettelser", "skatollet"),
        ("da", "pleje", "sygeplejerske ældrepleje", "leje"),
        ("de", "Zug", "Atemzug", "zugelassen zugeben"),
        ("de", "Tier", "Tierarzt", "profitieren"),
        ("de", "Aktion", "Aktion", "Redaktion"),
        ("de", "Teller", "Teller", "Schriftsteller Antragsteller"),
        ("de", "Rauch", "Rauch", "Gebrauch Verbrauch"),
        ("de", "Fahrrad", "Fahrradweg", "Fahrer"),
        ("de", "Kraftwerk", "Atomkraftwerk", "Netzwerk"),
        ("de", "Pflicht", "Impfpflicht", "Licht"),
        ("en", "politik", "politik", "Klimapolitik"),
        ("de", "Komma", "Kommas", "kommen"),
        ("ar", "كتاب", "كتابنا كتابكم كتاباً فكتاب وبكتابك", "كاتب"),
        ("ar", "مدرسة", "مدرستها مدرستنا ومدرستان", "درس"),
        ("ar", "الله", "لله والله", "له"),
        ("ja", "インストールする", "インストールし", "インストーラ"),
        ("ja", "ユーザーアカウント", "ユーザアカウント ユーザーアカウント", "ユーザ"),
        ("ja", "ビール", "ビール", "ビル"),
    ],
)
def test_a_word_finds_its_longer_forms_and_no_others(language, typed, found, others):
    marked = snippets.whole(f"{found} {others}", language, parse(typed))
    assert [marked.text[start:end] for start, end in marked.marks] == found.split()


def test_a_function_word_is_found_only_as_it_is_spelt():
    text = "sich sicher Sicherheiten"
    assert snippets.whole(text, "de", parse("Sicherheit")).marks[0][0] > 0
    assert snippets.whole(text, "de", parse("sich")).marks[0] == (0, 4)


@given(ODD_TEXT)
def test_any_text_is_refused_or_gives_terms_that_an_engine_does_not_split(typed):
    with contextlib.suppress(InputError):
        query = parse(typed)
        for term in query.wanted + query.excluded:
            assert term.runs
            assert all(run and all(word.split() == [word] for word in run) for run in term.runs)


@given(ODD_TEXT, st.sampled_from(["", "da", "de", "ar", "ja"]))
@example("a\ud800b", "da")
def test_a_text_is_marked_by_the_terms_that_it_is_indexed_by_and_finds_itself(text, language):
    found = [word for _, _, word, _ in words.words_in(text, language)]
    assert found == words.terms_of(text, language).plain.split()
    if set(found) - {words.BREAK} and not set(text) & set('"“”„‟«»＂「」『』｢｣〝〞〟'):
        assert snippets.whole(text, language, parse(f'"{text}"')).marks


@pytest.mark.parametrize("before", range(1900, 2300, 37))
def test_a_snippet_is_the_passage_with_the_most_words_wherever_that_is(before):
    text = f"a harbour {'x ' * (before // 2)}the old town hall by the harbour {'y ' * 3000}"
    snippet = snippets.passage(text, "en", parse('harbours "town hall"'))
    assert [snippet.text[start:end] for start, end in snippet.marks] == ["town hall", "harbour"]
    assert snippet.text.startswith("… x x")
    assert snippet.text.endswith("y y …")
    assert len(snippet.text) < 250


def test_hits_over_time_are_by_the_day_the_month_or_the_year():
    assert timeline.periods({0: 1, 2: 5}) == {"1970-01-01": 1, "1970-01-02": 0, "1970-01-03": 5}
    assert timeline.periods({0: 1, 1: 2, 70: 5}) == {"1970-01": 3, "1970-02": 0, "1970-03": 5}
    assert timeline.periods({364: 1, 2600: 5}) == {str(year): 0 for year in range(1970, 1978)} | {"1970": 1, "1977": 5}


def test_a_danish_page_that_was_taken_for_norwegian_keeps_its_inflections():
    assert words.possible_forms("færge") & set(words.terms_of("Vi støtter færgerne", "no").forms.split())
