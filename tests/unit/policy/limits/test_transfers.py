import pytest

from harvester.policy.limits.transfers import HOUR, STREAM_TIME, is_endless

RADIO, MB = {"icy-name": "Jazz"}, 1_000_000


@pytest.mark.parametrize(
    ("headers", "kind", "size", "rate"),
    [
        ({}, "audio/mpeg", None, 2000),
        ({}, "video/mp2t", None, MB),
        ({"etag": "x"}, "text/html", None, MB),
        ({}, "application/octet-stream", None, 40_000),
        ({}, "unknown", None, 16_000),
        ({}, "application/json", None, 2000),
        ({}, "multipart/x-mixed-replace", None, MB),
        (RADIO | {"accept-ranges": "bytes"}, "audio/aac", None, 16_000),
        (RADIO, "audio/mpeg", 1000 * MB, 16_000),
        ({}, "audio/mpeg", 2**31 - 1, 16_000),
        ({}, "application/pdf", 10**12, MB),
    ],
)
def test_a_stream_is_cut_when_it_is_first_judged(headers, kind, size, rate):
    assert is_endless(headers, kind, size, rate * STREAM_TIME, STREAM_TIME)


@pytest.mark.parametrize(("headers", "size", "rate"), [({}, 150 * MB, 2000), (RADIO, 50 * MB, 16_000)])
def test_a_file_that_states_its_length_is_never_cut_at_a_pace_that_will_end(headers, size, rate):
    moments = range(int(STREAM_TIME), size // rate, 100)
    assert not any(is_endless(headers, "audio/mpeg", size, rate * seconds, seconds) for seconds in moments)


def test_a_slow_page_that_is_a_file_compressed_on_the_way_gets_an_hour():
    headers = {"etag": 'W/"x"', "content-encoding": "gzip"}
    assert not is_endless(headers, "text/html", None, 2000 * (HOUR - 1), HOUR - 1)
    assert is_endless(headers, "text/html", None, 2000 * HOUR, HOUR)
    assert is_endless({}, "text/html", None, 2000 * STREAM_TIME, STREAM_TIME)


def test_xml_that_is_made_while_it_is_sent_gets_an_hour():
    assert not is_endless({}, "text/xml", None, 2000 * (HOUR - 1), HOUR - 1)
    assert is_endless({}, "application/rss+xml", None, 2000 * HOUR, HOUR)


def test_a_file_that_slows_down_is_cut_within_a_day():
    assert is_endless({}, "application/pdf", 100 * MB, 100 * MB - 1, 24 * HOUR)


@pytest.mark.parametrize(
    ("headers", "kind", "rate"),
    [
        ({}, "application/pdf", 2000),
        ({}, "application/x-tar", 2000),
        ({}, "application/octet-stream", 200_000),
        ({"content-disposition": "Attachment; filename=a.mp3"}, "audio/mpeg", 2000),
        ({"etag": "x"}, "video/mp4", 2000),
    ],
)
def test_a_file_without_a_length_gets_six_hours(headers, kind, rate):
    assert not is_endless(headers, kind, None, rate * 5 * HOUR, 5 * HOUR)
    assert is_endless(headers, kind, None, rate * 6 * HOUR, 6 * HOUR)
