"""Counts are exact, however an index is divided."""

from harvester.postcrawl.search import engine as engines
from harvester.postcrawl.search.conditions import Between


def test_a_value_is_counted_also_in_a_part_of_the_index_where_it_is_rare(engine, monkeypatch):
    monkeypatch.setattr(engines, "_CANDIDATES", 2)
    for file, domains in enumerate(["aaaaaaaab", "abbbccdd"], 1):
        with engine.writer() as writer:
            for number, domain in enumerate(domains):
                writer.add({"file": file, "place": 100 * file + number, "domain": domain})
            writer.commit()
    with engine.reader() as reader:
        assert reader.counts(Between("place", 0), {"domain": 2}) == {"domain": {"a": 9, "b": 4}}
