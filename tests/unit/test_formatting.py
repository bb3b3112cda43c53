import pytest

from harvester.formatting import compact_time, iso_time


@pytest.mark.parametrize(
    ("moment", "iso", "compact"),
    [
        (0, "1970-01-01T00:00:00.000Z", "19700101000000000"),
        (1_798_761_599.9999998, "2026-12-31T23:59:59.999Z", "20261231235959999"),
        (1_798_761_600.0625, "2027-01-01T00:00:00.062Z", "20270101000000062"),
    ],
)
def test_times_are_cut_off_at_the_millisecond(moment, iso, compact):
    assert iso_time(moment) == iso
    assert compact_time(moment) == compact
