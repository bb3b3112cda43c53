"""The difference between two texts."""

import random

from harvester.policy.recrawl.differences import lines


def version(*passages):
    return [(text, text.encode()) for text in passages]


def shown(before, now):
    marks = {"same": "{}", "added": "[+{}]", "removed": "[-{}]"}
    return ["".join(marks[piece.mark].format(piece.text) for piece in line) for line in lines(before, now)]


def test_an_edit_is_shown_by_words_after_the_passage_before_it():
    before = version("Menu", "Transport", "We support the new bridge.", "Schools", "Free lunch.", "Footer")
    now = version("Menu", "Transport", "We oppose the new bridge.", "Schools", "Footer", "New.")
    edited = "We[- support][+ oppose] the new bridge."
    assert shown(before, now) == ["Transport", edited, "Schools", "[-Free lunch.]", "Footer", "[+New.]"]
    assert shown(version("橋に賛成します"), version("橋に反対します")) == ["橋に[-賛成][+反対]します"]


def test_every_passage_that_only_one_version_has_is_shown():
    chance = random.Random(1)
    for _ in range(300):
        before, now = ([" ".join(chance.choices("abc", k=3)) for _ in range(chance.randrange(12))] for _ in range(2))
        found = list(lines(version(*before), version(*now)))
        for side, other, left_out in ((before, now, "added"), (now, before, "removed")):
            said = {"".join(piece.text for piece in line if piece.mark != left_out) for line in found}
            assert set(side) - set(other) <= said <= {"", *side}


def test_a_repeated_passage_is_shown_where_it_was_removed():
    before = version("Bridge", "Yes", "Ferry", "Yes", "Tunnel", "Yes")
    assert shown(before, before[:1] + before[2:]) == ["Bridge", "[-Yes]"]


def test_an_edit_is_found_beside_a_removed_passage_and_in_a_long_one():
    before, now = version("Free lunch.", "We support the bridge."), version("Welcome!", "We oppose the bridge.")
    assert shown(before, now) == ["[-Free lunch.]", "[+Welcome!]", "We[- support][+ oppose] the bridge."]
    filler = "港の党は活動しています。" * 200
    assert shown(version(f"{filler}賛成{filler}"), version(f"{filler}反対{filler}")) == [
        f"{filler}[-賛成][+反対]{filler}"
    ]
