from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvester.planning.definition import Schedule
from harvester.policy.scheduling import job_sizes

ZONE = "Europe/Copenhagen"


def firings(count, **keys):
    table = Schedule(timezone=ZONE, **keys).timetable(0)
    found = [table.first(table.anchor - 10)]
    while len(found) < count and (due := table.next_after(found[-1])):
        found.append(due)
    return [datetime.fromtimestamp(due, ZoneInfo(ZONE)).strftime("%m-%d %H:%M%z")[:-2] for due in found]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"every": "1d", "start": "2027-03-27T06:00"}, "03-27 06:00+01, 03-28 06:00+02, 03-29 06:00+02"),
        ({"every": "24h", "start": "2027-03-27T06:00"}, "03-27 06:00+01, 03-28 07:00+02, 03-29 07:00+02"),
        ({"every": "1 day", "start": "2027-03-27T02:30"}, "03-27 02:30+01, 03-28 03:30+02, 03-29 02:30+02"),
        ({"every": "1d", "start": "2027-10-30T02:30"}, "10-30 02:30+02, 10-31 02:30+02, 11-01 02:30+01"),
        ({"every": "1h", "start": "2027-10-31T01:30"}, "10-31 01:30+02, 10-31 02:30+02, 10-31 02:30+01"),
        ({"every": "1 month", "start": "2028-01-31"}, "01-31 00:00+01, 02-29 00:00+01, 03-31 00:00+02"),
        ({"cron": "30 2 * * *", "start": "2027-03-27"}, "03-27 02:30+01, 03-28 03:00+02, 03-29 02:30+02"),
        ({"cron": "30 2 * * *", "start": "2027-10-30"}, "10-30 02:30+02, 10-31 02:30+02, 11-01 02:30+01"),
        ({"cron": "0 0 L * *", "start": "2027-01-31"}, "01-31 00:00+01, 02-28 00:00+01, 03-31 00:00+02"),
        ({"cron": "0 6 * * *", "start": "2027-05-01", "end": "2027-05-02"}, "05-01 06:00+02, 05-02 06:00+02"),
        ({"every": "Weekly", "start": "2027-03-21T06:00"}, "03-21 06:00+01, 03-28 06:00+02, 04-04 06:00+02"),
        ({"cron": "@yearly", "start": "2027-03-21", "end": "2028-12-31"}, "01-01 00:00+01"),
        ({"start": "2027-05-01T06:00:00Z"}, "05-01 08:00+02"),
    ],
)
def test_firings_across_clock_changes_and_short_months(keys, expected):
    assert ", ".join(firings(3, **keys)) == expected


@given(
    st.sampled_from(
        [{"every": interval} for interval in ("7s", "90m", "1d", "2w", "1mo", "1y")] + [{"cron": "15 2 * * *"}]
    ),
    st.floats(1.6e9, 1.7e9),
    st.floats(0, 1e9),
)
def test_the_next_firing_is_the_first_one_after_any_moment(keys, anchor, later):
    table, moment = Schedule(timezone=ZONE, **keys).timetable(anchor), anchor + later
    due = table.next_after(moment)
    assert moment < due == table.next_after((moment + due) / 2 - 0.001) < table.next_after(due) - 6


def test_expectations_follow_history_and_never_pass_a_cap():
    cases = [(None, None, None), (None, 100, None), (None, None, 380_000), ((200, 9000, True), None, None)]
    assert [job_sizes.expected_objects(*case) for case in cases] == [5000, 100, 10, 220]
    assert job_sizes.expected_objects((10_000, 10**7, False), None, 2 * 10**7) == 20_000


@given(st.lists(st.sampled_from([1, 30, 3000, 500_000, 9_000_000]), max_size=60))
def test_every_domain_is_in_one_job_with_others_of_its_size(sizes):
    sizes.sort(reverse=True)
    jobs = [[sizes[place] for place in places] for places in job_sizes.cuts(sizes)]
    assert [size for job in jobs for size in job] == sizes
    for job in jobs:
        assert len(job) == 1 or (sum(job) <= job_sizes.MAX_OBJECTS and job[0] <= max(100 * job[-1], job[-1] + 2000))
