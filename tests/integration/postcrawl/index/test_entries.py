"""The index's rows, on both databases."""

import random

from harvester.archive.records import digest_of
from harvester.urls.index_keys import pywb_key
from harvester_db.archive import entries
from harvester_db.archive.entries import Entry


def invented(chance, number):
    pieces = ["a", "B", "/", "%2F", "æ", "?x=1", "&", ")", ",", "a.test/", " ", "z" * 700]
    host = chance.choice(["a.test", "www.a.test", "b.a.test:81", "[::1]", "A.test"])
    url = f"{chance.choice(['http', 'https', 'ftp'])}://{host}/{''.join(chance.choices(pieces, k=chance.randrange(5)))}"
    digest = chance.choice([digest_of(chance.randbytes(4)), f"sha256:{chance.randbytes(32).hex()}", "-", ""])
    key = pywb_key(url)[: entries.MAX_KEY]
    return Entry(key, chance.randrange(5), chance.randrange(3), number * 2**31, 9, url, 200, "text/html", digest)


def test_entries_come_back_whole_and_in_order_from_any_position(database, monkeypatch):
    monkeypatch.setattr(entries, "_PAGE", 7)
    chance = random.Random(1)
    made = sorted(invented(chance, number) for number in range(300))
    with database.write() as connection:
        entries.insert(connection, [entries.packed(entry) for entry in chance.sample(made, len(made))])
    assert list(entries.in_range(database, "", "\x7f")) == made
    for place in chance.sample(range(len(made)), 5):
        assert list(entries.in_range(database, "", "\x7f", after=made[place].position)) == made[place + 1 :]
    assert list(entries.in_range(database, "", "\x7f", 1, 3)) == [entry for entry in made if 1 <= entry.time < 3]
