import pytest

from harvester.policy.completeness.precedence import Contender, needed_to_judge, outdone

ANSWERS = {
    "good": (200, "", None),
    "unchanged": (304, "", None),
    "refused": (403, "", None),
    "gone": (404, "", None),
    "challenge": (200, "challenge-page", None),
    "cut": (200, "truncated:disconnect", None),
    "to good": (302, "", "/good"),
    "to refusal": (302, "", "/refused"),
    "to nothing": (302, "", "/nothing"),
    "to itself": (302, "", "/cookie"),
}
OTHERS = [
    Contender((9, 1), "/good", 200, "", None),
    Contender((9, 2), "/refused", 403, "", None),
    Contender((9, 3), "/cookie", 302, "", "/page"),
]


@pytest.mark.parametrize(
    ("worse", "better"),
    [
        ("refused", "good"),
        ("refused", "unchanged"),
        ("challenge", "good"),
        ("cut", "good"),
        ("refused", "cut"),
        ("refused", "to good"),
        ("refused", "to nothing"),
        ("to refusal", "good"),
        ("to refusal", "to good"),
        ("to nothing", "good"),
        ("to itself", "good"),
    ],
)
def test_the_worse_capture_gives_way_whichever_came_first(worse, better):
    rivals = [Contender((1, 0), "/page", *ANSWERS[worse]), Contender((2, 0), "/page", *ANSWERS[better])]
    assert outdone([*rivals, *OTHERS]) == {(1, 0)}
    assert outdone([*OTHERS, *reversed(rivals)]) == {(1, 0)}


@pytest.mark.parametrize(("first", "second"), [("good", "good"), ("refused", "gone"), ("to good", "good")])
def test_captures_of_equal_worth_both_stand(first, second):
    rivals = [Contender((1, 0), "/page", *ANSWERS[first]), Contender((2, 0), "/page", *ANSWERS[second])]
    assert outdone([*rivals, *OTHERS]) == set()


def test_only_patched_urls_and_chains_of_redirects_need_judging():
    redirects = {"/patched": {"/target"}, "/moved": {"/elsewhere"}, "/page": {"/cookie"}, "/cookie": {"/page"}}
    assert needed_to_judge(["/patched"], redirects) == {"/patched", "/target", "/page", "/cookie"}
