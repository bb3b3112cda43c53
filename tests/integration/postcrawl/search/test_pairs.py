"""The embedded index finds and ranks a phrase from its pairs of common words as it would from positions."""

import itertools
import random

import pytest

from harvester.postcrawl.search import embedded, pairs, tantivy_queries
from harvester.postcrawl.search.conditions import All, Between, Merit, Phrase, StartsWith
from harvester.postcrawl.search.engine import Indexed

WORDS = "abcde"
PHRASES = [Phrase("words", run) for length in (2, 3) for run in itertools.product(WORDS, repeat=length)]


@pytest.fixture
def index(tmp_path, monkeypatch):
    """The second file has no pairs, and the others differ in their common words.

    The first is indexed twice, which leaves deleted records.
    """
    monkeypatch.setattr(pairs, "_COMMON", 3)
    monkeypatch.setattr(pairs, "_FIRST_UNPAIRED", 30)
    monkeypatch.setattr(pairs, "_SAMPLE", 200)
    chance, engine, texts = random.Random(1), embedded.Embedded(tmp_path), {}
    for files in ([1, 2, 3, 4], [1]):
        with engine.writer() as writer:
            for file in files:
                writer.clear(file)
                weights = chance.sample(range(1, 6), 5)
                for page in range(100 * file, 100 * file + 25):
                    texts[page] = " ".join(["¶", *chance.choices(WORDS, weights, k=chance.randint(1, 15))])
                    writer.add({"file": file, "page": page, "place": page, "words": texts[page]})
                writer.finish(file, Indexed(1, 1, 0))
            writer.commit()
    with engine.reader() as reader:
        yield reader, texts


def pages(reader, condition):
    return set(reader.counts(condition, {"page": 1000})["page"])


def test_a_phrase_is_found_and_left_out_whichever_files_have_its_pairs(index):
    reader, texts = index
    assert len(pages(reader, StartsWith("words", ("&",)))) > 50
    for phrase in PHRASES:
        expected = {page for page, text in texts.items() if " ".join(phrase.words) in text}
        assert pages(reader, phrase) == expected
        assert pages(reader, All([Between("place", 0)], [phrase])) == texts.keys() - expected
        assert set(reader.best_pages(phrase, [Merit([phrase], 1.0)], 1000)) == expected


def test_a_pair_scores_about_as_its_phrase_does(index):
    reader, _ = index
    for phrase in PHRASES:
        by_pairs, by_positions = (
            {(at.segment_ord, at.doc): score for score, at in reader._searcher.search(query, 1000).hits}
            for query in (reader._query(phrase), tantivy_queries.of_condition(phrase))
        )
        assert by_pairs == pytest.approx(by_positions, rel=0.3)
