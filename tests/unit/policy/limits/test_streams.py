"""The choice of a stream's renditions, and the pace of its segments."""

import random

import pytest

from harvester.policy.politeness import delays
from harvester.policy.scope import renditions
from harvester.policy.scope.renditions import Rendition, ReplayLimits
from harvester.template import load


@pytest.mark.parametrize("is_hls", [True, False])
def test_of_any_ladder_with_sizes_one_rendition_is_taken_and_it_is_the_highest_allowed(is_hls):
    chance = random.Random(1)
    for _ in range(500):
        heights = chance.choices([144, 360, 720, 1080, 2160], k=chance.randint(2, 6))
        group = [Rendition(n, 2 * height**2, height, chance.randint(2, 10**7)) for n, height in enumerate(heights)]
        most = chance.choice([100, 480, 720, 5000])
        [[place]], limits = renditions.choose([group], most, is_hls)
        assert heights[place] == max([height for height in heights if height <= most] or [min(heights)])
        assert renditions.by_pywb(group, limits).place == place


@pytest.mark.parametrize("text", ["", "[]", '{"maxRes": 1}', '{"adaptive_max_resolution": Infinity}'])
def test_other_metadata_in_a_record_gives_no_limits(text):
    assert ReplayLimits.from_json(text) is None


@pytest.mark.parametrize(
    ("plays", "crawl_delay", "rest", "gap"),
    [(2, 0, 0.4, 0.4), (2, 3, 0.4, 3), (10, 0, 2.4, 1), (0, 0, 0, 0.2), (7200, 0, 14.9, 1)],
)
def test_the_gap_after_a_segment_goes_by_how_long_it_plays(plays, crawl_delay, rest, gap):
    settings = load.load().politeness
    politeness = delays.politeness_for("a.test", settings)
    assert delays.rest_after_segment(plays, settings.stream_speed, 0.1) == pytest.approx(rest)
    assert delays.segment_gap(settings, politeness, 1, rest, crawl_delay) == gap
